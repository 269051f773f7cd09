"""A graph and hidden factors, each improved given the other: structural EM (Friedman, 1997)."""

from copy import copy
from dataclasses import replace
from typing import Self

import numpy as np
from scipy.special import betaln, gammaln

from skdag._hidden.model import FactorModel
from skdag._hidden.moments import Moments
from skdag._hidden.parents import FactorParents
from skdag._parallel import Workers
from skdag._score.prior import edge_costs
from skdag._score.scoring import parameter_costs
from skdag._score.space import arrows_of, degrees_of, required_graph
from skdag.neighborhood import ScreeningSelector
from skdag.search._base import Problem
from skdag.search._order.optima import Optima
from skdag.search._order.proposals import Proposals

_COOLING = (1.0, 0.3)
_MAX_ROUNDS = 10
_HOPELESS = 50.0  # a gap in the score that further rounds seldom close
FIRST_SIZE = 100  # rows, with which only strong edges pay
_PLIABLE = 0.15  # the leverage of one node, past which its edges can bend a factor
_LEAST_GAIN = 0.1  # for each node, from one round, that keeps the rounds going


class Joint:
    """A graph with factors. It starts with none, from ``graph`` or the required arrows.

    It uses the default selector and no seed, so that the factors depend on the table alone.
    """

    def __init__(self, problem: Problem, graph: np.ndarray | None = None) -> None:
        data = problem.data if isinstance(problem.data, Moments) else Moments.of(problem.data)
        quiet = Workers(problem.workers.n_jobs)
        self.problem = replace(problem, data=data, selector=ScreeningSelector(), workers=quiet)
        self.graph = required_graph(data, problem.constraints) if graph is None else graph
        parents = FactorParents(data, problem.constraints)
        self.model = FactorModel(data, parents, arrows_of(self.graph))
        self.is_searched = False

    def copy(self) -> Self:
        """Return a twin that can be changed without changing this one."""
        twin = copy(self)
        twin.model = copy(self.model)
        return twin

    def set_graph(self, graph: np.ndarray) -> None:
        """Replace the graph, and refit the nodes."""
        self.graph = graph
        self.model.set_graph(arrows_of(graph))

    def search(self, size: float = np.inf) -> Self:
        """Search orders given the factors, as if there were at most ``size`` rows."""
        problem = self.problem
        if self.model.n_factors:
            data = self.model.adjusted()
            data.size = min(data.size, size)
            problem = replace(problem, data=data)
        optima = Optima(problem, Proposals(problem), 1, np.random.default_rng(0))
        if self.is_searched:
            optima.resume(self.graph)
        else:
            optima.climb()
        optima.anneal(_COOLING)
        self.is_searched = True
        self.set_graph(optima.graphs[0])
        return self

    def admit_edges(self, at_least: int = 0) -> Self:
        """Let new factors meet the strong edges first.

        A factor of few nodes bends to absorb an edge between two of them, which leaves weak
        associations between the rest. Edges for those would keep it bent.
        """
        self.model.fit(at_least)
        size = self.problem.data.size
        if size > FIRST_SIZE and self.model.leverages().max(initial=0) > _PLIABLE:
            n_stages = min(int(np.log2(size / FIRST_SIZE)) + 1, _MAX_ROUNDS)
            for fewer in np.geomspace(FIRST_SIZE, size, n_stages, endpoint=False):
                self.search(fewer).model.fit(at_least)
        return self

    def settle(self, at_least: int = 0, to_beat: float = -np.inf) -> Self:
        """Fit the factors and search the graph in turn, keeping ``at_least`` factors."""
        self.model.fit(at_least)
        for _ in range(_MAX_ROUNDS):
            before = self.score
            if before < to_beat - _HOPELESS:
                break
            self.search().model.fit(at_least)
            if self.score - before < _LEAST_GAIN * self.problem.data.n_nodes:
                break
        return self

    @property
    def score(self) -> float:
        """The log posterior, up to a constant."""
        data, arrows = self.problem.data, arrows_of(self.graph)
        n_children, n_parents = degrees_of(self.graph).T
        n_stray = len(arrows) - n_children.sum() - sum(map(len, data.instruments))
        cost = parameter_costs(data, data.widths[arrows].prod(axis=1)).sum()
        cost += n_stray * edge_costs(data, self.graph).stray
        return float(
            self.model.bound + self.model.slack() - cost + _log_prior(n_children, n_parents)
        )


def _log_prior(n_children: np.ndarray, n_parents: np.ndarray) -> float:
    """Return the log prior of a graph whose density is learned, and whether it has hubs.

    A factor learns its share of loadings, so a node must be as free to have many children. Their
    number is Poisson if edges are independent, and with hubs it is taken as geometric. A node with
    several parents pays for its place among them, which no equivalent graph shares.
    """
    n_edges, mean = n_children.sum(), n_children.mean()
    n_pairs = len(n_children) * (len(n_children) - 1) / 2
    n_rarer = min(n_edges, n_pairs / 2)  # the quick score never rewards an edge
    for_hubs = np.sum(gammaln(n_children + 1) + mean - (n_children + 1) * np.log1p(mean))
    for_skeleton = betaln(n_rarer + 1, n_pairs - n_rarer + 1)
    return float(for_skeleton + max(for_hubs, 0) - np.log(n_parents.clip(1)).sum())
