"""Runs on a table with hidden factors. Each draws its own scores, so that their doubt counts."""

from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from skdag._families.rates import without_counts
from skdag._hidden import Factors
from skdag._parallel import Workers
from skdag.search._base import Problem
from skdag.search._order.nonlinearity import Nonlinearity
from skdag.search._order.pruning import SeparatingSets, prune
from skdag.search._order.runs import Runs

_MAX_RUNS = 32  # each has a table of its own, so they share no fits


class Draws:
    """Starts runs, which share the selector's proposals on the table given typical scores."""

    def __init__(self, problem: Problem, factors: Factors, nonlinearity: Nonlinearity) -> None:
        # The factors are those of the stand-ins, and no two draws could share a count's fits.
        problem = replace(problem, data=without_counts(problem.data))
        self._problem, self._factors = problem, factors
        self._rng = np.random.default_rng([problem.seed, len(factors)])
        typical = replace(problem, data=problem.data.adjusted(factors.typical(problem.data)))
        self.runs = Runs(replace(typical, workers=Workers(problem.workers.n_jobs)), nonlinearity)
        self.runs.look_if_small()
        self.shares: list[csr_array] = []
        self.separating_sets: SeparatingSets = {}

    @property
    def typical(self) -> Problem:
        """The problem given typical scores."""
        return replace(self._problem, data=self.runs.problem.data)

    def n_more(self) -> int:
        """Return how many runs to add."""
        room = _MAX_RUNS // self._problem.n_searches - len(self.shares)
        return max(min(self.runs.n_more(self.shares), room), 0)

    def sample(self, n_runs: int, n_sweeps: int) -> None:
        """Add runs, each pruned given its own scores."""
        problem, data = self._problem, self._problem.data
        for _ in problem.workers.track("Sampling graphs", range(n_runs), n_runs):
            drawn = replace(
                problem,
                data=data.adjusted(self._factors.draw(data, self._rng)),
                seed=int(self._rng.integers(2**62)),
                workers=Workers(problem.workers.n_jobs),
            )
            runs = Runs(drawn, self.runs.nonlinearity, self.runs.proposals)
            sampled = runs.start(runs.climb(1)).sample(n_sweeps)
            shares, separating_sets = prune(runs.problem, sampled)
            self.shares += shares
            self.separating_sets |= separating_sets
