"""Alternate between finding a graph and redrawing the missing cells from it.

Cells drawn from a graph agree with it, so a chance edge that got in would prove itself. The
network that fills the holes therefore keeps only the edges that the observed rows support.
"""

import math
from collections.abc import Iterator

import numpy as np
from scipy.sparse import csr_array

from skdag._findings.association import measure, other_parents
from skdag._findings.instruments import with_instruments
from skdag._graph.sparse import from_arrows, parent_lists, to_arrows
from skdag._missing.first_fill import first_fill
from skdag._network import Network
from skdag._parallel import Workers
from skdag._table import Table
from skdag.data import Dataset
from skdag.independence import WilksTest
from skdag.neighborhood import ScreeningSelector
from skdag.search import Problem
from skdag.search._order import quick_dag

_MAX_SWEEPS = 12


def complete(table: Table, seed: int, workers: Workers) -> Iterator[Dataset]:
    """Yield completed tables: one if few cells are missing, and up to five if many are."""
    worst_share = float(table.missing.mean(axis=0).max(initial=0))
    if worst_share == 0:
        yield table.dataset(table.values)
        return
    n_warm_up, n_completions, n_sweeps = _schedule(worst_share)
    rng = np.random.default_rng(seed)
    values = first_fill(table, rng)
    data = table.dataset(values)
    rounds = range(n_warm_up + n_completions)
    for step in workers.track("Filling missing cells", rounds, len(rounds)):
        # The default plug-ins are quick, and keep the filling the same whatever is being tuned.
        problem = Problem(
            data, ScreeningSelector(), WilksTest(), 0.05, table.constraints, seed + step, workers
        )
        graph = _supported(data, table.missing, quick_dag(problem))
        for _ in range(n_sweeps):
            values = Network(data, graph).redraw(values, table.missing, rng)
            data = table.dataset(values)
        if step >= n_warm_up:
            yield data


def _schedule(worst_share: float) -> tuple[int, int, int]:
    """Return the rounds to discard, the rounds to keep, and the Gibbs sweeps in each.

    After a sweep, a column remembers the last fill about in proportion to its missing share.
    """
    n_sweeps = int(np.clip(math.ceil(math.log(0.1, worst_share)), 2, _MAX_SWEEPS))
    if worst_share < 0.075:
        return int(worst_share >= 0.02), 1, n_sweeps
    return 2, 3 if worst_share < 0.25 else 5, n_sweeps


def _supported(data: Dataset, missing: np.ndarray, dag: csr_array) -> csr_array:
    """Return the arrows that pay their way in observed rows, and those from instruments."""
    arrows, parents = to_arrows(dag), parent_lists(with_instruments(data, dag))
    found = measure(data, missing, arrows, other_parents(arrows, parents))
    # An edge across a triangle is only as well observed as the node that might explain it.
    adjacent = [set(nodes) for nodes in parent_lists(dag + dag.T)]
    n_observed = data.n_rows - missing.sum(axis=0)
    across = [
        n_observed[list(adjacent[a] & adjacent[b])].min(initial=data.n_rows) for a, b in arrows
    ]
    n_rows = np.minimum(found.n_rows, across)

    sparsity = math.log1p(math.comb(data.n_nodes, 2) / max(len(arrows), 1))
    prices = data.widths[arrows].prod(axis=1) / 2 * np.log(np.maximum(n_rows, 2)) + sparsity
    kept = (n_rows * found.gains > prices) | (n_rows > 0.95 * data.n_rows)
    return with_instruments(data, from_arrows(arrows[kept], data.n_nodes))
