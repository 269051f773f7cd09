"""Search over orders from several starts, and ask the selector again between the rounds."""

from collections.abc import Sequence

import numpy as np

from skdag._kernels.parents import SIZE
from skdag._posterior.crossover import cross
from skdag._posterior.orders import anneal
from skdag._posterior.prior import edge_costs
from skdag._posterior.scoring import Weighting
from skdag.search._base import Problem
from skdag.search._proposals import Proposals

_MAX_CLIMBS = 20
_LEAST_GAIN = 0.5  # for each node, from one sweep, that keeps the climb going


class Optima:
    """Graphs that are each the best under some order, improved round by round."""

    def __init__(self, problem: Problem, n_graphs: int, rng: np.random.Generator) -> None:
        self._problem, self._rng = problem, rng
        self.proposals = Proposals(problem)
        self.graphs = [self.proposals.space.empty] * n_graphs
        # No edge is known yet: expect about one for each node.
        costs = edge_costs(problem.data, self.graphs[0])
        self._costs = costs._replace(edge=float(np.log(problem.data.n_nodes / 2 + 1)))

    def climb(self) -> None:
        """Sweep with little noise until a sweep gains little."""
        total = -np.inf
        for _ in range(_MAX_CLIMBS):
            previous, total = total, self.anneal([0.3])
            if total - previous < _LEAST_GAIN * self._problem.data.n_nodes:
                break
        self.proposals.ask_around(self.graphs[0])

    def anneal(self, noises: Sequence[float], weighting: Weighting | None = None) -> float:
        """Sweep once at each level of noise, and return the worst graph's score.

        The score is the quick one, unless a ``weighting`` defines the full one.
        """
        data, costs = self._problem.data, self._costs
        starts = [(graph, int(self._rng.integers(2**62))) for graph in self.graphs]
        shared = data, self.proposals.space, costs, weighting, noises
        found = self._problem.workers.map("Searching orders", anneal, starts, *shared)
        self.graphs = cross(found)
        self.proposals.ask(self.graphs)
        self._costs = edge_costs(data, self.graphs[0])
        change = costs.edge - self._costs.edge  # so that the next round's score is comparable
        return min(scores.sum() + change * graph[:, SIZE].sum() for graph, scores in found)
