"""Ask a selector again as the nodes' parents change."""

import numpy as np
from scipy.sparse import csr_array

from skdag._graph.sparse import descendant_bits, from_arrows
from skdag._posterior.space import Space, members, to_dag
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

    def ask(self, graph: np.ndarray) -> int:
        """Select given each node's parents, and return how many optional parents are new."""
        before = self.space.choices.nnz
        below = descendant_bits(to_dag(graph))
        self._extend(list(map(Request, range(len(graph)), map(members, graph), below)))
        return self.space.choices.nnz - before

    def _extend(self, requests: list[Request]) -> None:
        problem, data = self._problem, self._problem.data
        new = [request for request in requests if request[:2] not in self._asked]
        if not new:
            return
        self._asked.update(request[:2] for request in new)
        found = problem.selector.propose(data, new, problem.workers)
        pairs = self._proposed = self._proposed + from_arrows(found, data.n_variables)
        if problem.selector.rule == "and":  # instruments are never asked, so they always agree
            pairs = pairs.multiply(pairs.T) + pairs * (np.arange(data.n_variables) >= data.n_nodes)
        self.space = Space.within(csr_array(pairs), data, problem.constraints)
