"""Data augmentation (Tanner and Wong, 1987) over the graph, its parameters and the missing cells.

Each is drawn given the other two. The completed tables are then draws from the posterior of the
missing cells, and the mean of their posteriors over graphs is the posterior given the observed
cells alone. Cells drawn from a graph agree with it, so one completion overstates every edge that
it was drawn with. The mean does not, if the chain runs long enough for doubtful edges to come
and go. The best graph of a quick search stands in for a draw of the graph.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from skdag._findings.imputations import Imputations
from skdag._findings.instruments import with_instruments, with_suspected_side_effects
from skdag._graph.constraints import Constraints
from skdag._missing.bridges import Bridges
from skdag._missing.first_fill import first_fill
from skdag._missing.schedule import Schedule
from skdag._network import Network
from skdag._parallel import Workers
from skdag._table import EncodedTable
from skdag.data import Dataset
from skdag.independence import FisherZTest
from skdag.neighborhood import ScreeningSelector
from skdag.search import Problem, Structure
from skdag.search._order.search import quick_dag


def complete(
    table: EncodedTable,
    constraints: Constraints,
    seed: int,
    workers: Workers,
    at_most: int | None = None,
) -> Iterator[Dataset]:
    """Yield completed tables to search, each drawn with a graph of its own."""
    if not table.missing.any():
        yield table.dataset(table.values)
        return
    searched = Schedule(table.missing).searched_rounds[:at_most]
    rng = np.random.default_rng(seed)
    chain = _Chain(table, first_fill(table, rng), rng)
    bridges = Bridges(table.missing[:, : chain.data.n_nodes])
    rounds, silent = range(searched[-1] + 1), Workers(workers.n_jobs)
    for step in workers.track("Filling missing cells", rounds, len(rounds)):
        # The default plug-ins are quick, and keep the filling the same whatever is being tuned.
        plug_ins = ScreeningSelector(), FisherZTest(), 0.05
        dag = quick_dag(Problem(chain.data, *plug_ins, constraints, seed + step, silent))
        graph = bridges.extend(chain.data, with_instruments(chain.data, dag))
        chain.sweep(graph, 1 + (step in searched))  # cells of one row depend on each other
        if step in searched:
            yield chain.data


def complete_with_terms(
    table: EncodedTable, data: Dataset, structure: Structure, seed: int
) -> Dataset:
    """Redraw a completion with the curves and products that a search has found.

    The quick graphs are linear, so the cells that they draw lie off the curves, and would join a
    curved parent's children.
    """
    values = np.where(table.missing, data.unadjusted.values(), table.values)
    chain = _Chain(replace(table, terms=structure.terms or ()), values, np.random.default_rng(seed))
    bridges = Bridges(table.missing[:, : data.n_nodes])
    graph = bridges.extend(data, with_instruments(data, structure.dag))
    chain.sweep(graph, 2 * Schedule(table.missing).n_sweeps)
    return table.dataset(chain.values)


def n_completions(table: EncodedTable, at_most: int | None = None) -> int:
    """Return how many tables :func:`complete` yields."""
    return len(Schedule(table.missing).searched_rounds[:at_most]) if table.missing.any() else 1


def impute(table: EncodedTable, data: Dataset, graph: csr_array, seed: int) -> Imputations:
    """Continue from the completion ``data`` with one graph, for inference about that graph."""
    if not table.missing.any():
        return Imputations(table, data)
    schedule = Schedule(table.missing)
    if schedule.n_imputations == 1:
        return Imputations(table, data)
    graph = with_suspected_side_effects(Imputations(table, data), graph)
    filled = data.unadjusted.values()
    chain = _Chain(
        table, np.where(table.missing, filled, table.values), np.random.default_rng(seed)
    )
    fills = []
    for _ in range(1 + schedule.n_imputations):
        chain.sweep(graph, schedule.n_sweeps)
        fills.append(chain.values[table.missing])
    # The first still remembers another graph, and the last is at hand.
    return Imputations(table, chain.data, fills[1:-1])


class _Chain:
    """The present completion of a table."""

    def __init__(self, table: EncodedTable, values: np.ndarray, rng: np.random.Generator) -> None:
        self.table, self.rng = table, rng
        self.draws_parameters = Schedule(table.missing).draws_parameters
        self.values, self.data = values, table.dataset(values)

    def sweep(self, graph: csr_array, n_sweeps: int) -> None:
        """Draw the parameters of the node models, and then each missing cell, again and again."""
        has_holes = self.table.missing[:, : graph.shape[0]].any(axis=0)
        is_needed = has_holes | (graph.T @ has_holes)
        for number in range(n_sweeps):
            if self.draws_parameters or not number:
                network = Network(self.data, graph, is_needed)
            if self.draws_parameters:
                network.draw_parameters(self.data, self.rng)
            self.values = network.redraw(self.values, self.table.missing, self.rng)
            if self.draws_parameters or number == n_sweeps - 1:
                self.data = self.table.dataset(self.values)
