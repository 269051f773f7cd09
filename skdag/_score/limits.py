"""How large a node's parent set may be, and the nodes that would take more."""

import math

import numpy as np
from scipy.sparse import csr_array

from skdag._families.cells import MAX_CELLS
from skdag._graph.sparse import descendant_bits, parent_lists
from skdag._linear.wilks import log_wilks
from skdag._score.space import MAX_COLUMNS, Space
from skdag.data import Dataset

# A logit's cost is its rows times its squared coefficients. Past these, tables stand in for it.
_MAX_LOGIT_COST, _MIN_COEFFICIENTS, _MAX_COEFFICIENTS = 1e8, 40, 80


def max_columns(data: Dataset) -> int:
    """Return the number of columns that optional parents may bring a node's parents to."""
    return min(MAX_COLUMNS, data.n_rows // 2, len(data.gram))


def max_coefficients(n_rows: int) -> int:
    """Return the size of the largest logit that a search fits."""
    return int(np.sqrt(_MAX_LOGIT_COST / n_rows).clip(_MIN_COEFFICIENTS, _MAX_COEFFICIENTS))


def crowded_nodes(data: Dataset, space: Space, dag: csr_array) -> tuple[int, ...]:
    """Return the nodes that have no room for a candidate parent that BIC would add."""
    lists, widths = parent_lists(dag), data.widths
    n_columns = dag.T @ widths[: data.n_nodes] + [widths[list(i)].sum() for i in data.instruments]
    of_logit = max_coefficients(data.n_rows) // widths[: data.n_nodes] - 1
    most = np.where(data.n_levels[: data.n_nodes], of_logit, MAX_COLUMNS).clip(0, max_columns(data))
    suspects = np.flatnonzero(n_columns + widths.max() > most).tolist()
    if not suspects:
        return ()
    below, candidates = descendant_bits(lists), parent_lists(space.choices.T)

    def is_crowded_out(other: int, node: int) -> bool:
        given = [*data.instruments[node], *lists[node]]
        if other in given or below[node] >> other & 1 or _has_room(data, node, [*given, other]):
            return False
        penalty = widths[node] * widths[other] * math.log(data.n_rows) + 2 * math.log(data.n_nodes)
        return -data.n_rows * log_wilks(data, other, node, given) > penalty

    return tuple(v for v in suspects if any(is_crowded_out(other, v) for other in candidates[v]))


def _has_room(data: Dataset, node: int, parents: list[int]) -> bool:
    n_columns = int(data.widths[parents].sum())
    has_logit = (n_columns + 1) * data.widths[node] <= max_coefficients(data.n_rows)
    has_table = math.prod(np.maximum(data.n_levels[parents], 1).tolist()) <= MAX_CELLS
    has_model = has_logit or has_table or not data.is_categorical(node)
    return has_model and n_columns <= max_columns(data)
