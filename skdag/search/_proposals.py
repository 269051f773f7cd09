"""Ask a selector again as the nodes' parents change."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array

from skdag._graph.sparse import descendant_bits, from_arrows
from skdag._posterior.space import Space, parent_tuples, to_dag
from skdag.neighborhood._base import Request
from skdag.search._base import Problem


class Proposals:
    """All that a problem's selector has proposed so far, and the space of graphs it allows."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._asked: set[tuple] = set()
        self._proposed = from_arrows([], problem.data.n_variables)
        self._extend([Request(node, own) for node, own in enumerate(problem.data.instruments)])

    @property
    def neighborhoods(self) -> csr_array:
        """The nodes proposed for each node."""
        n_nodes = self._problem.data.n_nodes
        return self._proposed[:n_nodes, :n_nodes]

    def ask(self, graphs: Sequence[np.ndarray]) -> None:
        """Select for each node given its parents in each graph."""
        requests: list[Request] = []
        for graph in graphs:
            below = descendant_bits(to_dag(graph))
            requests += map(Request, range(len(graph)), parent_tuples(graph), below)
        self._extend(requests)

    def _extend(self, requests: list[Request]) -> None:
        problem, data = self._problem, self._problem.data
        new = {request[:2]: request for request in requests if request[:2] not in self._asked}
        if not new:
            return
        self._asked.update(new)
        found = problem.selector.propose(data, new.values(), problem.workers)
        pairs = self._proposed = self._proposed + from_arrows(found, data.n_variables)
        if problem.selector.rule == "and":  # instruments are never asked, so they always agree
            pairs = pairs.multiply(pairs.T) + pairs * (np.arange(data.n_variables) >= data.n_nodes)
        self.space = Space.within(csr_array(pairs), data, problem.constraints)
