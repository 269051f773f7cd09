"""Ask a selector again as the nodes' parents change."""

import numpy as np
from scipy.sparse import csr_array

from skdag._graph.sparse import from_arrows
from skdag._posterior.space import Space, members
from skdag.search._base import Problem


class Proposals:
    """All that a problem's selector has proposed so far, and the space of graphs it allows."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._asked: set[tuple[int, tuple[int, ...]]] = set()
        self._proposed = from_arrows([], problem.data.n_variables)
        self._extend(dict(enumerate(problem.data.instruments)))

    @property
    def neighborhoods(self) -> csr_array:
        """The nodes proposed for each node."""
        n_nodes = self._problem.data.n_nodes
        return self._proposed[:n_nodes, :n_nodes]

    def ask(self, graph: np.ndarray) -> int:
        """Select given each node's parents, and return how many optional parents are new."""
        before = self.space.choices.nnz
        self._extend(dict(enumerate(map(members, graph))))
        return self.space.choices.nnz - before

    def _extend(self, given: dict[int, tuple[int, ...]]) -> None:
        problem, data = self._problem, self._problem.data
        new = dict(request for request in given.items() if request not in self._asked)
        if not new:
            return
        self._asked.update(new.items())
        found = problem.selector.propose(data, new, problem.workers)
        pairs = self._proposed = self._proposed + from_arrows(found, data.n_variables)
        if problem.selector.rule == "and":  # instruments are never asked, so they always agree
            pairs = pairs.multiply(pairs.T) + pairs * (np.arange(data.n_variables) >= data.n_nodes)
        self.space = Space.within(csr_array(pairs), data, problem.constraints)
