"""The interface of a neighbourhood selector."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from sklearn.base import BaseEstimator

from skdag._parallel import Workers, batches
from skdag.data import Dataset


class Request(NamedTuple):
    """One node to select for."""

    node: int
    given: Sequence[int]
    descendants: int = 0  # as bits; they depend on the node without being its parents


class NeighborhoodSelector(BaseEstimator, ABC):
    """Base class of the selectors, which propose the possible neighbours of each node.

    A subclass stores its parameters in ``__init__`` and implements :meth:`select`.

    Attributes
    ----------
    rule : {"or", "and"}
        Whether a pair needs to be proposed by either of its nodes, or by both.

    Examples
    --------
    >>> import numpy as np
    >>> from skdag.data import Dataset
    >>> from skdag.neighborhood import NeighborhoodSelector
    >>> class Correlated(NeighborhoodSelector):
    ...     def select(self, data, node, given):
    ...         others = [other for other in range(data.n_nodes) if other != node]
    ...         own = data.block(node).T / data.n_rows
    ...         return [other for other in others if np.linalg.norm(own @ data.block(other)) > 0.5]
    >>> Correlated().select(Dataset([[0, 0, 1], [1, 1, 0], [2, 3, 1]]), 0, given=())
    [1]
    """

    rule = "or"
    _batch_size = 16

    @abstractmethod
    def select(self, data: Dataset, node: int, given: Sequence[int]) -> Iterable[int]:
        """Return the variables that help to predict a node.

        Parameters
        ----------
        data : Dataset
            The encoded table.
        node : int
            The node to predict.
        given : sequence of int
            Variables already known to predict it: its instruments and, when a search asks
            again, its current parents. A selector may adjust for them or ignore them.

        Returns
        -------
        iterable of int
            The proposed neighbours.
        """

    def propose(self, data: Dataset, requests: Iterable[Request], workers: Workers) -> np.ndarray:
        """Answer many requests in parallel, and return one (node, neighbour) a row."""
        pieces = list(batches(list(requests), self._batch_size))
        found = workers.map("Selecting neighbours", self._select_in_strata, pieces, data)
        pairs = np.concatenate([np.empty((0, 2), dtype=np.int64), *found])
        return pairs[pairs[:, 0] != pairs[:, 1]]

    def _select_in_strata(self, data: Dataset, requests: Sequence[Request]) -> np.ndarray:
        return np.concatenate([self._select_batch(stratum, requests) for stratum in data.strata])

    def _select_batch(self, data: Dataset, requests: Sequence[Request]) -> np.ndarray:
        pairs = [
            (node, other) for node, given, _ in requests for other in self.select(data, node, given)
        ]
        return np.array(pairs, dtype=np.int64).reshape(-1, 2)
