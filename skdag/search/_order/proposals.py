"""Ask a selector again as the nodes' parents change."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from skdag._graph.sparse import descendant_bits, from_arrows, parent_lists, to_arrows
from skdag._score.space import Space, arrows_of, parent_tuples, required_graph, to_dag
from skdag.neighborhood._base import Request
from skdag.search._base import Problem

_MAX_CHILDREN = 10  # past which adjusting for them all costs too much


class Proposals:
    """All that a problem's selector has proposed so far, and the space of graphs it allows."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._asked: set[tuple] = set()
        self._proposed = from_arrows([], problem.data.n_variables)
        self._empty = required_graph(problem.data, problem.constraints)
        self._extend([Request(node, own) for node, own in enumerate(problem.data.instruments)])

    @cached_property
    def space(self) -> Space:
        """The graphs whose arrows have all been proposed."""
        problem, data, pairs = self._problem, self._problem.data, self._proposed
        if problem.selector.rule == "and":  # instruments are never asked, so they always agree
            pairs = pairs.multiply(pairs.T) + pairs * (np.arange(data.n_variables) >= data.n_nodes)
        return Space.within(pairs, self._empty, problem.constraints)

    @property
    def neighborhoods(self) -> csr_array:
        """The nodes proposed for each node."""
        n_nodes = self._problem.data.n_nodes
        return self._proposed[:n_nodes, :n_nodes]

    def ask_with(self, hints: csr_array) -> None:
        """Select for each node again, now that the table has hints of curves or products."""
        data = self._problem.data.with_terms([], hints)
        self._problem, self._asked = replace(self._problem, data=data), set()
        self._extend([Request(node, own) for node, own in enumerate(data.instruments)])

    def ask(self, graphs: Sequence[np.ndarray]) -> None:
        """Select for each node given its parents in each graph."""
        requests: list[Request] = []
        for graph in graphs:
            parents = parent_tuples(graph)
            if new := [family for family in enumerate(parents) if family not in self._asked]:
                below = descendant_bits(parents)
                requests += [Request(node, given, below[node]) for node, given in new]
        self._extend(requests)

    def ask_around(self, graph: np.ndarray) -> None:
        """Select for each node given its parents and its children.

        This finds the other parents of its children, and edges whose effects cancel. Either may be
        a parent under a better order.
        """
        families = zip(parent_tuples(graph), parent_lists(to_dag(graph).T), strict=True)
        self._extend(
            [
                Request(node, (*parents, *children))
                for node, (parents, children) in enumerate(families)
                if 0 < len(children) <= _MAX_CHILDREN
            ]
        )

    def include(self, graph: np.ndarray) -> None:
        """Propose the arrows of a graph that was found elsewhere."""
        arrows = arrows_of(graph)
        self._add(np.concatenate([arrows, arrows[:, ::-1]]))

    def _extend(self, requests: list[Request]) -> None:
        problem, data = self._problem, self._problem.data
        new = {request[:2]: request for request in requests if request[:2] not in self._asked}
        if not new:
            return
        self._asked.update(new)
        self._add(problem.selector.propose(data, new.values(), problem.workers))

    def _add(self, found: np.ndarray) -> None:
        known = to_arrows(self._proposed)
        proposed = from_arrows(np.concatenate([known, found]), self._problem.data.n_variables)
        if proposed.nnz > len(known):
            self._proposed = proposed
            vars(self).pop("space", None)
