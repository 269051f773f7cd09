"""Search over orders from several starts, and ask the selector again between the rounds."""

from collections.abc import Sequence

import numpy as np

from skdag._posterior.crossover import cross
from skdag._posterior.orders import anneal
from skdag._posterior.prior import edge_costs
from skdag._posterior.scoring import Weighting
from skdag.search._base import Problem
from skdag.search._proposals import Proposals

_MAX_CLIMBS = 20
SETTLED = 0.5  # the gain for each node at which climbing ends
COOLING = [(1.5, 1.0, 0.5)]


class Optima:
    """Graphs that are good under some order, improved round by round."""

    def __init__(self, problem: Problem, n_graphs: int, rng: np.random.Generator) -> None:
        self.problem, self.rng = problem, rng
        self.proposals = Proposals(problem)
        self.graphs = [self.proposals.space.empty] * n_graphs
        # No edge is known yet: expect one for each node.
        stray_cost = edge_costs(problem.data, self.graphs[0])[1]
        self._costs = float(np.log(problem.data.n_nodes / 2 + 1)), stray_cost

    def climb(self) -> None:
        """Sweep with little noise until a sweep gains little."""
        total = -np.inf
        for _ in range(_MAX_CLIMBS):
            previous, total = total, self.anneal([0.3])
            if total - previous < SETTLED * self.problem.data.n_nodes:
                break

    def anneal(self, noises: Sequence[float], weighting: Weighting | None = None) -> float:
        """Sweep once at each level of noise, and return the worst graph's score.

        The score is the quick one, unless a ``weighting`` defines the full one.
        """
        data, space = self.problem.data, self.proposals.space
        starts = [(graph, int(self.rng.integers(2**62))) for graph in self.graphs]
        shared = data, space, self._costs, weighting, noises
        found = self.problem.workers.map("Searching orders", anneal, starts, *shared)
        self.graphs = cross(found, margin=CM + 2 * noises[-1])
        self.proposals.ask(self.graphs)
        # Totals are compared between rounds, so they leave out the cost of edges, which changes.
        n_edges = min(found, key=lambda scored: scored[1].sum())[0][:, -1].sum()
        total = min(scores.sum() for _, scores in found)
        costs, self._costs = self._costs, edge_costs(data, self.graphs[0])
        return total + n_edges * (costs[0] - self._costs[0])
CM = 5.
