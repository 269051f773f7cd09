"""Runs on a table with hidden factors. Where their scores are in doubt, each draws its own."""

from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from skdag._families.rates import without_counts
from skdag._hidden import Factors
from skdag._parallel import Workers
from skdag.search._base import Problem
from skdag.search._order.pruning import SeparatingSets, prune
from skdag.search._order.runs import Runs

_MAX_RUNS = 32  # each has a table of its own, so they share no fits
_MAX_CELLS = 20_000_000  # of all those tables together: about a second
# A draw adds to the variance of an edge's z statistic about the leverages of its ends, and those of
# all nodes sum to less than the number of factors. With more nodes than this, it is a twentieth
# for each end, and runs that share typical scores made as few errors in simulations.
_NODES_PER_FACTOR = 20


def given_factors(
    problem: Problem, factors: Factors, rng: np.random.Generator | None = None
) -> Problem:
    """Return the problem with typical scores as covariates, or with drawn ones."""
    scores = factors.typical(problem.data) if rng is None else factors.draw(problem.data, rng)
    # The factors are those of the stand-ins, and no two draws could share a count's fits.
    return replace(problem, data=factors.adjust(without_counts(problem.data), scores))


def are_doubtful(factors: Factors, problem: Problem) -> bool:
    """Tell whether the factors rest on so few nodes that their scores must be drawn."""
    return problem.data.n_nodes < _NODES_PER_FACTOR * len(factors)


class Draws:
    """Starts runs, which share the proposals of ``runs``, on the table given typical scores."""

    def __init__(self, problem: Problem, factors: Factors, runs: Runs) -> None:
        self._problem, self._factors, self._runs = problem, factors, runs
        self._rng = np.random.default_rng([problem.seed, len(factors)])
        runs.look_if_small()
        self.shares: list[csr_array] = []
        self.separating_sets: SeparatingSets = {}

    def n_more(self) -> int:
        """Return how many runs to add."""
        most = min(_MAX_RUNS, _MAX_CELLS // self._problem.data.design.size)
        room = most // self._problem.n_searches - len(self.shares)
        return max(min(self._runs.n_more(self.shares), room), 0)

    def sample(self, n_runs: int, n_sweeps: int) -> None:
        """Add runs, each pruned given its own scores."""
        for _ in self._problem.workers.track("Sampling graphs", range(n_runs), n_runs):
            self._add_run(n_sweeps)

    def _add_run(self, n_sweeps: int) -> None:
        problem = self._problem
        drawn = replace(
            given_factors(problem, self._factors, self._rng),
            seed=int(self._rng.integers(2**62)),
            workers=Workers(problem.workers.n_jobs),
        )
        runs = Runs(drawn, self._runs.nonlinearity, self._runs.proposals)
        sampled = runs.start(runs.climb(1)).sample(n_sweeps)
        shares, separating_sets = prune(runs.problem, sampled)
        self.shares += shares
        self.separating_sets |= separating_sets
