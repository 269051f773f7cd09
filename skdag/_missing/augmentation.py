"""Data augmentation (Tanner and Wong, 1987) over the graph, its parameters and the missing cells.

Each is drawn given the other two. The completed tables are then draws from the posterior of the
missing cells, and the mean of their posteriors over graphs is the posterior given the observed
cells alone. Cells drawn from a graph agree with it, so one completion overstates every edge that
it was drawn with. The mean does not, if the chain runs long enough for doubtful edges to come
and go. The best graph of a quick search stands in for a draw of the graph.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property
from itertools import islice

import numpy as np
from scipy.sparse import csr_array

from skdag._findings.imputations import Imputations
from skdag._findings.instruments import with_instruments, with_suspected_side_effects
from skdag._graph.constraints import Constraints
from skdag._hidden import Factors
from skdag._missing.bridges import Bridges
from skdag._missing.first_fill import first_fill
from skdag._missing.schedule import Schedule
from skdag._network import Network
from skdag._parallel import Workers
from skdag._score.space import to_dag
from skdag._table import EncodedTable
from skdag.data import Dataset
from skdag.independence import FisherZTest
from skdag.neighborhood import ScreeningSelector
from skdag.search import Problem, Structure
from skdag.search._order.joint import Joint
from skdag.search._order.search import quick_graph


class Completions:
    """The completed tables to search, each drawn with a graph of its own.

    A complete table is its only one.
    """

    def __init__(
        self,
        table: EncodedTable,
        constraints: Constraints,
        seed: int,
        workers: Workers,
        at_most: int | None = None,
    ) -> None:
        self._table, self._constraints, self._workers = table, constraints, workers
        self._rng, self._count = np.random.default_rng(seed), 1
        if table.missing.any():
            self._schedule = Schedule(table.missing)
            self._bridges = Bridges(table.missing[:, : len(table.instruments)])
            self._count = len(self._schedule.searched_rounds[:at_most])

    def __len__(self) -> int:
        return self._count

    def first(self, look: Callable[[Dataset, Constraints], Factors | None]) -> Dataset:
        """Return a completion that has forgotten the start.

        A graph imitates hidden factors with a web of edges, and two rounds of cells drawn from
        that web can make it the better model. So ``look`` seeks them in the first fill, which no
        graph has touched, unless the holes are so few that one search will do.
        """
        if not self._table.missing.any():
            return self._table.dataset(self._table.values)
        self._values, rounds = first_fill(self._table, self._rng), self._schedule.searched_rounds
        factors = look(self._data(), self._constraints) if len(rounds) > 1 else None
        return self._run(rounds.start + 1, factors)

    def after(self, data: Dataset, found: Structure) -> Dataset:
        """Return the next completion, given the last one and what a search found in it.

        The quick graphs are linear. Cells that they draw lie off the curves, which joins a curved
        parent's children. And a search's factors are better than those of the first fill.
        """
        if not (found.terms or found.factors):
            return self._run(self._schedule.searched_rounds.step)
        chain = self._chain(self._table.given(found, data)[0])
        return self._sweep(chain, found.dag, 2 * self._schedule.n_sweeps)

    def is_off_curves(self, data: Dataset, found: Structure) -> bool:
        """Tell whether the first completion ignores curves so strong that it would show.

        The children of a curved parent stay correlated by about the share of the information that
        is lost, times the share of their variance that its curves explain. A search that doubts
        the node models has no curves to explain them with, however the table is completed.
        """
        if found.doubts_form or not (found.terms and self._table.missing.any()):
            return False
        curved = data.with_terms(found.terms)
        starts, n_columns = curved.wide.starts[curved.term_starts], len(data.design)
        squares = np.square(curved.wide.gram[:, :n_columns])
        explained = np.add.reduceat(squares, starts[:-1])
        return bool(self._schedule.lost * explained.max(initial=0) * np.sqrt(data.size) > 1)

    def _run(self, n_rounds: int, factors: Factors | None = None) -> Dataset:
        data, silent = self._data(), Workers(self._workers.n_jobs)
        # The default plug-ins are quick, and keep the filling the same whatever is being tuned.
        plug_ins = ScreeningSelector(), FisherZTest(), 0.05
        for step in self._workers.track("Filling missing cells", range(n_rounds), n_rounds):
            if factors is None:
                chain = _Chain(self._table, self._values, self._rng)
                chain.data = data
            else:
                chain = self._chain(self._table.with_covariates(factors.draw(data, self._rng)))
            seed = int(self._rng.integers(2**30))
            problem = Problem(chain.data, *plug_ins, self._constraints, seed, silent)
            graph, n_sweeps = quick_graph(problem), 1 + (step == n_rounds - 1)
            data = self._sweep(chain, to_dag(graph), n_sweeps)  # a row's cells depend on each other
            factors = factors and _refit(factors, replace(problem, data=data), graph)
        return data

    def _data(self) -> Dataset:
        return self._table.dataset(self._values)

    def _chain(self, table: EncodedTable) -> "_Chain":
        """Continue from the present cells, in a table that may have scores as more covariates."""
        scores = table.values[:, len(self._table.names) :]
        return _Chain(table, np.hstack([self._values, scores]), self._rng)

    def _sweep(self, chain: "_Chain", dag: csr_array, n_sweeps: int) -> Dataset:
        chain.sweep(self._bridges.extend(chain.data, with_instruments(chain.data, dag)), n_sweeps)
        self._values = chain.values[:, : len(self._table.names)]
        return self._data()


def _refit(factors: Factors, problem: Problem, graph: np.ndarray) -> Factors | None:
    """Fit the factors to a new completion.

    The first fill is a noisy reading of a hub with holes, which passes for a factor. Refitted in
    each round, that factor turns into the hub's own column, and the search then drops it.
    """
    model = Joint(problem, graph).model
    model.add(factors.weights)
    model.fit()
    return model.factors() if model.n_factors else None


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


def for_predictions(imputations: Imputations) -> Iterator[Dataset]:
    """Return as many of the completions as the node models gain from."""
    if len(imputations) == 1:
        return iter(imputations)
    schedule = Schedule(imputations.table.missing)
    return islice(imputations, schedule.n_networks(imputations.data.size))


class _Chain:
    """The present completion of a table."""

    def __init__(self, table: EncodedTable, values: np.ndarray, rng: np.random.Generator) -> None:
        self.table, self.rng = table, rng
        self._schedule, self.values = Schedule(table.missing), values

    @cached_property
    def data(self) -> Dataset:
        return self.table.dataset(self.values)

    def sweep(self, graph: csr_array, n_sweeps: int) -> None:
        """Draw the parameters of the node models, and then each missing cell, again and again."""
        has_holes = self.table.missing[:, : graph.shape[0]].any(axis=0)
        is_needed = has_holes | (graph.T @ has_holes)
        for number in range(n_sweeps):
            if self._schedule.draws_parameters or not number:
                network = Network(self._training_data(), graph, is_needed)
            if self._schedule.draws_parameters:  # which takes all rows
                network.draw_parameters(self.data, self.rng)
            self.values = network.redraw(self.values, self.table.missing, self.rng)
            vars(self).pop("data", None)

    def _training_data(self) -> Dataset:
        """Return as many random rows as the node models need, with every level among them."""
        table, count = self.table, self._schedule.n_fitted_rows
        if count >= len(self.values) or (table.sample and not table.sample.is_independent):
            return self.data
        shuffled = self.rng.permutation(len(self.values))
        levels = self.values.T[table.n_levels > 0][:, shuffled]
        firsts = (np.unique(own, return_index=True)[1] for own in levels)
        rows = np.unique(shuffled[np.concatenate([np.arange(count), *firsts])])
        taken, kept = replace(table, values=self.values).take(rows)
        if len(kept) < len(table.names):  # some column is constant but for a few rows
            return self.data
        return replace(taken, terms=table.terms).dataset(taken.values)
