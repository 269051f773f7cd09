"""Alternate between finding a graph and redrawing the missing cells from it."""

import math
from collections.abc import Iterator

import numpy as np

from skdag._findings.instruments import with_instruments
from skdag._missing.first_fill import first_fill
from skdag._network import Network
from skdag._parallel import Workers
from skdag._table import EncodedTable
from skdag.data import Dataset
from skdag.independence import FisherZTest
from skdag.neighborhood import ScreeningSelector
from skdag.search import Problem
from skdag.search._order import quick_dag

_MAX_SWEEPS = 12


def complete(table: EncodedTable, seed: int, workers: Workers) -> Iterator[Dataset]:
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
            data, ScreeningSelector(), FisherZTest(), 0.05, table.constraints, seed + step, workers
        )
        graph = with_instruments(data, quick_dag(problem))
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
