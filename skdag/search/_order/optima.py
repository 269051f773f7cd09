"""Search over orders from several starts, and ask the selector again between the rounds."""

from collections.abc import Sequence

import numpy as np

from skdag._graph.parents import SIZE
from skdag._score.evidence import Prior
from skdag._score.prior import edge_costs
from skdag._score.scoring import Fits
from skdag.search._base import Problem
from skdag.search._order.orders import Start, anneal
from skdag.search._order.proposals import Proposals

_MAX_CLIMBS = 20
_LEAST_GAIN = 0.5  # for each node, from one sweep, that keeps the climb going


class Optima:
    """Graphs that are each the best under some order, improved round by round.

    The searches start from random orders, and share only the selector's proposals.
    """

    def __init__(
        self, problem: Problem, proposals: Proposals, n_graphs: int, rng: np.random.Generator
    ) -> None:
        self.problem, self._proposals, self._rng = problem, proposals, rng
        self.graphs = [proposals.space.empty] * n_graphs
        self.priors: list[Prior | None] = [None] * n_graphs
        # No edge is known yet: expect about one for each node.
        costs = edge_costs(problem.data, self.graphs[0])
        self._costs = costs._replace(edge=float(np.log(problem.data.n_nodes / 2 + 1)))

    def climb(self, is_last: bool = False) -> None:
        """Sweep with little noise until a sweep gains little, and ask around for any next step."""
        total = -np.inf
        for _ in range(_MAX_CLIMBS):
            previous, total = total, self.anneal([0.3])
            if total - previous < _LEAST_GAIN * self.problem.data.n_nodes:
                break
        if not is_last:
            self._proposals.ask_around(self.graphs[0])

    def resume(self, graph: np.ndarray) -> None:
        """Start from a graph that was found on similar data, in place of a climb."""
        self.graphs = [graph] * len(self.graphs)
        self._costs = edge_costs(self.problem.data, graph)
        self._proposals.include(graph)
        self._proposals.ask([graph])
        self._proposals.ask_around(graph)

    def anneal(self, noises: Sequence[float], fits: Fits | None = None) -> float:
        """Sweep once at each level of noise, and return the graphs' mean score.

        The score is the quick one, unless ``fits`` and ``priors`` define the full one.
        """
        data, costs = self.problem.data, self._costs
        seeds = self._rng.integers(2**62, size=len(self.graphs)).tolist()
        starts = list(map(Start, self.graphs, self.priors, seeds))
        shared = data, self._proposals.space, costs, fits, noises
        found = self.problem.workers.map("Searching orders", anneal, starts, *shared)
        self.graphs = [graph for graph, _ in found]
        self._proposals.ask(self.graphs)
        self._costs = edge_costs(data, self.graphs[0])
        change = costs.edge - self._costs.edge  # so that the next round's score is comparable
        return float(np.mean([score + change * graph[:, SIZE].sum() for graph, score in found]))
