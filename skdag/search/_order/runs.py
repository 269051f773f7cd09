"""Independent runs of the default search, each from a random order to its own probabilities."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import cycle, islice

import numpy as np
from scipy.sparse import csr_array

from skdag._graph.parents import SIZE
from skdag._parallel import Workers
from skdag._score.prior import learn_prior
from skdag._score.scoring import Fits, Weighting, find_responsibilities
from skdag.search._base import Problem
from skdag.search._order.agreement import average, variance_per_edge
from skdag.search._order.chains import Chains, bulk
from skdag.search._order.checking import Pilot
from skdag.search._order.nonlinearity import Nonlinearity
from skdag.search._order.optima import Optima
from skdag.search._order.proposals import Proposals

_SMALL = 80  # nodes up to which more runs and slower cooling cost little
_MANY_NODES = 20
_MANY_SEARCHES = 8  # whose mean evens out what the seed does to each
# The share of nodes with a cell model past which first runs, and later ones, search the full score.
_MANY_CELLS, _SOME_CELLS = 0.15, 0.05
# The noise of each sweep over the order, in nats. The selector is asked again between groups.
_COOLING = (1.5, 1.0, 0.5)
_SLOW_COOLING = (6.0, 5.0, 4.0, 3.0, 3.0, 2.0, 2.0, *_COOLING)
_POLISHING = ((10.0, 10.0, 8.0), (6.0, 5.0, 4.0, 4.0), (3.0, 3.0, 2.0, 2.0, 1.0, 1.0, 0.5))

# The variance between runs, per edge, that two runs are enough for. Simulated tables have 0.001
# to 0.01, and real ones with many near-equal graphs 0.05 to 0.3.
_VARIANCE_OF_SMALL, _VARIANCE_OF_LARGE = 0.007, 0.02
_BUDGET = 220_000  # candidate arrows times parents a node, over all runs: about two seconds
_CELL_COST = 9  # of a run on the cell models of up to 2,000 rows, against one on the Gram matrix
_FORM_COST = 1.6  # of a run with curves, against one on the cell models
_MAX_RUNS = 256


class Runs:
    """Starts runs on one problem. They share the selector's proposals and cached fits."""

    def __init__(
        self, problem: Problem, nonlinearity: Nonlinearity, proposals: Proposals | None = None
    ) -> None:
        self._problem, self._rng = problem, np.random.default_rng(problem.seed)
        self.nonlinearity = nonlinearity
        self.proposals = proposals or Proposals(problem)
        # The logits would take most of an order search's time, so are left to the sampler.
        self._table_fits = Fits(problem.data, use_logit=False)

    @cached_property
    def fits(self) -> Fits:
        """What the full score shares. ``start`` may replace it by one with fewer models."""
        return Fits(self.problem.data, form_shares=self.nonlinearity.shares)

    @property
    def problem(self) -> Problem:
        """The problem, with any terms that the first runs saw signs of."""
        self._problem = self.nonlinearity.widen(self._problem)
        return self._problem

    def n_first(self) -> int:
        """Return how many runs to start with.

        Eight all miss a mode that holds half of the probability once in 256 times.
        """
        is_small = bulk(self._problem.data) <= _SMALL
        return max(8 * is_small // self._problem.n_searches, 2)

    def n_more(self, shares: Sequence[csr_array]) -> int:
        """Return how many runs to add to those whose probabilities are given.

        The error of the mean calls for runs in proportion to their variance. The square of it
        spares a table with one or two open questions, and spends most on those with many.
        """
        data = self._problem.data
        tolerated = _VARIANCE_OF_SMALL if bulk(data) <= _SMALL else _VARIANCE_OF_LARGE
        wanted = 2 * (variance_per_edge(shares) / tolerated) ** 2
        cost = self.proposals.space.choices.nnz * max(average(shares).sum() / data.n_nodes, 1)
        cost *= (bulk(data) / data.n_nodes) ** 2
        if self.fits.reads_rows.any() or self.nonlinearity.has_forms:
            cost *= _CELL_COST * max(data.n_rows / 2000, 1)
        cost *= _FORM_COST if self.nonlinearity.has_forms else 1
        n_runs = min(wanted, _BUDGET / max(cost, 1), _MAX_RUNS) / self._problem.n_searches
        return int(n_runs) - len(shares) if n_runs >= 1.5 * len(shares) else 0

    def climb(self, n_runs: int) -> Optima:
        """Return a first graph for each run, from a random order."""
        optima = Optima(self._problem, self.proposals, n_runs, self._rng)
        optima.climb()
        return optima

    def start(self, optima: Optima) -> Chains:
        """Improve first graphs, and return a chain at each that has learned its prior."""
        self._cool(optima)
        self._examine(partial(self.to_look_at, optima))
        optima.problem = self.problem
        if self.nonlinearity.doubts:  # which change the quick score
            self._table_fits = Fits(self.problem.data, use_logit=False)
            self._cool(optima)
        if self.nonlinearity.has_forms:
            self.nonlinearity.learn(optima, self.proposals, self._rng)
            shares = self.nonlinearity.shares
            self._table_fits = Fits(self.problem.data, use_logit=False, form_shares=shares)
        self.fits = self._choose_fits(optima.graphs[0])
        chains = self._chains(optima)
        chains.learn(self._problem.constraints, n_rounds=1)
        self._cell_share = chains.cell_share()
        if self._cell_share > _MANY_CELLS:  # then the quick score has misled the order search
            optima.graphs = [state.graph for state in chains.states]
            optima.priors = [state.prior for state in chains.states]
            self._polish(optima)
            chains = self._chains(optima)
        # The search for curves has had a round of its own.
        chains.learn(self._problem.constraints, n_rounds=1 if self.nonlinearity.has_forms else 2)
        self._priors = [state.prior for state in chains.states]
        return chains

    def start_more(self, n_runs: int) -> Chains:
        """Start runs where the first ones disagreed, from the priors that those learned."""
        optima = self.climb(n_runs)
        optima.priors = list(islice(cycle(self._priors), n_runs))
        if self._cell_share > _SOME_CELLS or self.nonlinearity.has_forms:  # or the scores are alike
            self._polish(optima)
        else:
            self._cool(optima)
        chains = self._chains(optima)
        chains.learn(self._problem.constraints, n_rounds=1)
        return chains

    def to_look_at(self, optima: Optima) -> np.ndarray:
        """Return the graph whose residuals say which models all runs get.

        The optima of a small table differ much, so there it comes from a search with no seed.
        """
        if bulk(self._problem.data) <= _SMALL and self._problem.n_searches < _MANY_SEARCHES:
            return self._unseeded
        # A poor order needs more edges, whose web looks like a factor's.
        return min(optima.graphs, key=lambda graph: graph[:, SIZE].sum())

    def look_if_small(self) -> None:
        """Look for nonlinearity here, before any run on a variation of this table does."""
        if bulk(self._problem.data) <= _SMALL:
            self._examine(lambda: self._unseeded)

    def _examine(self, optimum: Callable[[], np.ndarray]) -> None:
        self.nonlinearity.look(self._problem.data, optimum, self.proposals)
        self.nonlinearity.check(self.problem.data, optimum, self._run_pilot)

    def _run_pilot(self) -> Pilot:
        """Start one run with no seed, so that the table alone decides what is doubted."""
        quiet = Workers(self._problem.workers.n_jobs)
        runs = Runs(replace(self.problem, seed=0, workers=quiet), self.nonlinearity)
        graph = runs.start(runs.climb(1)).states[0].graph
        self.proposals.include(graph)
        return Pilot(graph, runs.proposals.space, runs.fits)

    @cached_property
    def _unseeded(self) -> np.ndarray:
        optima = Optima(self._problem, Proposals(self._problem), 1, np.random.default_rng(0))
        optima.climb()
        self._cool(optima)
        return optima.graphs[0]

    def _cool(self, optima: Optima) -> None:
        optima.anneal(_SLOW_COOLING if bulk(self._problem.data) <= _SMALL else _COOLING)

    def _polish(self, optima: Optima) -> None:
        """Repeat the order search on the full score."""
        for noises in _POLISHING:
            optima.anneal(noises, self._table_fits)

    def _chains(self, optima: Optima) -> Chains:
        self.nonlinearity.seed(optima, self.proposals.space, self.fits, self._rng)
        problem, starts = self._problem, list(zip(optima.graphs, optima.priors, strict=True))
        return Chains(
            problem.data, self.proposals.space, self.fits, starts, self._rng, problem.workers
        )

    def _choose_fits(self, graph: np.ndarray) -> Fits:
        """Leave out the costly cell regressions if many nodes could choose one, and none does."""
        data = self._problem.data
        make_fits = partial(Fits, data, form_shares=self.nonlinearity.shares)
        neutral = Weighting(make_fits(), learn_prior(data, self._problem.constraints, [graph], []))
        additive, *by_cell = find_responsibilities(
            data, self.proposals.space, neutral, graph
        ).models[0]
        is_unwanted = additive >= _MANY_NODES and sum(by_cell) < 1
        return make_fits(regress_by_cell=False) if is_unwanted else neutral.fits
