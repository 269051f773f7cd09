"""How large a node's parent set may be, and the nodes that would take more."""

import math

import numpy as np
from scipy.sparse import csr_array

from skdag._families.cells import MAX_CELLS
from skdag._families.multinomial import MAX_LOGIT_COST
from skdag._graph.sparse import descendant_bits, parent_lists
from skdag._linear.wilks import log_wilks
from skdag._score.space import MAX_COLUMNS, Space
from skdag.data import Dataset

_MIN_COEFFICIENTS, _MAX_COEFFICIENTS = 40, 80  # of a logit, whatever its cost
_FEW_COLUMNS = 8


def max_columns(data: Dataset) -> int:
    """Return the number of columns that optional parents may bring a node's parents to."""
    return min(MAX_COLUMNS, int(data.size) // 2, len(data.gram))


def max_coefficients(n_rows: int) -> int:
    """Return the size of the largest logit that a search fits."""
    return int(np.sqrt(MAX_LOGIT_COST / n_rows).clip(_MIN_COEFFICIENTS, _MAX_COEFFICIENTS))


def has_tables(data: Dataset) -> bool:
    """Tell whether rows can be counted in probability tables, which adjust for nothing."""
    return data.sample.is_independent and not len(data.adjusters)


def has_stand_in(data: Dataset, n_coefficients: int) -> np.ndarray:
    """Tell for each variable whether it is categorical, but scored by its Gaussian stand-in.

    A logit needs independent rows. With no tables to fall back on, it also needs room for the
    adjusters, the widest parent and a few more.
    """
    n_columns = 1 + len(data.adjusters) + data.widths.max() + _FEW_COLUMNS
    has_logit = data.sample.is_independent & (n_columns * data.widths <= n_coefficients)
    return (data.n_levels > 0) & ~has_logit & (not has_tables(data))


def has_room_for_index(data: Dataset, n_coefficients: int) -> bool:
    """Tell whether a regression has room for the adjusters, the widest parent and a few more."""
    return bool(2 + len(data.adjusters) + data.widths.max() + _FEW_COLUMNS <= n_coefficients)


def crowded_nodes(data: Dataset, space: Space, dag: csr_array) -> tuple[int, ...]:
    """Return the nodes that have no room for a candidate parent that BIC would add."""
    lists, widths = parent_lists(dag), data.widths
    n_columns = dag.T @ widths[: data.n_nodes] + [widths[list(i)].sum() for i in data.instruments]
    of_logit = max_coefficients(data.n_rows) // widths[: data.n_nodes] - 1
    of_logit -= len(data.adjusters)
    most = np.where(data.n_levels[: data.n_nodes], of_logit, MAX_COLUMNS).clip(0, max_columns(data))
    suspects = np.flatnonzero(n_columns + widths.max() > most).tolist()
    if not suspects:
        return ()
    below, candidates = descendant_bits(lists), parent_lists(space.choices.T)

    def is_crowded_out(other: int, node: int) -> bool:
        given = [*data.instruments[node], *lists[node]]
        if other in given or below[node] >> other & 1 or _has_room(data, node, [*given, other]):
            return False
        penalty = widths[node] * widths[other] * math.log(data.size) + 2 * math.log(data.n_nodes)
        return -data.size * log_wilks(data, other, node, given) > penalty

    return tuple(v for v in suspects if any(is_crowded_out(other, v) for other in candidates[v]))


def _has_room(data: Dataset, node: int, parents: list[int]) -> bool:
    n_columns = int(data.widths[parents].sum())
    most = max_coefficients(data.n_rows)
    has_logit = (1 + len(data.adjusters) + n_columns) * data.widths[node] <= most
    n_cells = math.prod(np.maximum(data.n_levels[parents], 1).tolist())
    is_gaussian = not data.is_categorical(node) or has_stand_in(data, most)[node]
    has_model = is_gaussian or has_logit or (has_tables(data) and n_cells <= MAX_CELLS)
    return has_model and n_columns <= max_columns(data)
