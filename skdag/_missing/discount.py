"""Take back the evidence that filled cells lend to an edge.

Cells drawn from a graph agree with it, so a chance edge that gets in proves itself. Its
probability is therefore scaled down to what the rows that observe it can support.
"""

import math
from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array
from scipy.special import log_expit

from skdag._findings.association import measure, other_parents
from skdag._findings.instruments import with_instruments
from skdag._graph.sparse import from_arrows, lookup, parent_lists, to_arrows
from skdag._table import EncodedTable
from skdag.data import Dataset
from skdag.search import Structure


def discount(structure: Structure, table: EncodedTable, data: Dataset) -> Structure:
    """Correct the result of a search on ``data``, a completion of ``table``."""
    if not table.missing.any():
        return structure
    arrows = to_arrows(structure.dag)
    parents = parent_lists(with_instruments(data, structure.dag))
    found = measure(data, table.missing, arrows, other_parents(arrows, parents))
    observed = np.minimum(found.n_rows, _rows_of_shared_neighbours(structure.dag, table.missing))
    sparsity = math.log1p(math.comb(data.n_nodes, 2) / max(len(arrows), 1))
    n_parameters = data.widths[arrows].prod(axis=1)

    def log_probability(n_rows: np.ndarray | int) -> np.ndarray:
        """Of each edge by BIC, if this many rows showed it."""
        return log_expit(n_rows * found.gains - n_parameters / 2 * np.log1p(n_rows) - sparsity)

    losses = -np.expm1(np.minimum(log_probability(observed) - log_probability(data.n_rows), 0))
    losses[table.constraints.requires(*arrows.T)] = 0
    lost = from_arrows(arrows, data.n_nodes, losses)
    posteriors = structure.posteriors - structure.posteriors.multiply(lost + lost.T)
    kept = (losses == 0) | (lookup(posteriors + posteriors.T, *arrows.T) > 0.5)
    return replace(structure, dag=from_arrows(arrows[kept], data.n_nodes), posteriors=posteriors)


def _rows_of_shared_neighbours(dag: csr_array, missing: np.ndarray) -> list[int]:
    """An edge across a triangle is only as well observed as the node that might explain it."""
    adjacent = [set(nodes) for nodes in parent_lists(dag + dag.T)]
    n_observed = (~missing).sum(axis=0).tolist()
    return [
        min((n_observed[node] for node in adjacent[a] & adjacent[b]), default=len(missing))
        for a, b in to_arrows(dag).tolist()
    ]
