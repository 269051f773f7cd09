"""Edges that only a thin bridge of rows can show, as between two waves that share a few subjects.

A table completed without such an edge all but hides it from the quick search, so augmentation
would wait very long for it. The bridging rows are therefore asked directly.
"""

import numpy as np
from scipy.sparse import csr_array

from skdag._graph.sparse import from_arrows, parent_lists, topological_order
from skdag._linear.regression import whitener
from skdag._missing.overlap import rarely_together
from skdag._missing.schedule import edge_threshold
from skdag._missing.unseen import enough_rows
from skdag.data import Dataset

_THIN_SHARE = 0.1  # of the rows. From there on, augmentation finds the edges by itself.
_SURE = 3.0  # log odds. An edge that gets in stays, so it must deserve a probability near 1.


class Bridges:
    """The pairs of nodes that are observed together in few rows, but in enough to tell."""

    def __init__(self, missing: np.ndarray) -> None:
        pairs, n_rows = rarely_together(missing, _THIN_SHARE * len(missing))
        is_seen = n_rows >= enough_rows(len(missing))
        # With the sparser end first, one sparse column makes one row of products, not a square.
        self._pairs = _sorted_by(-missing.sum(axis=0), pairs[is_seen])
        self._missing, self._n_rows = missing, n_rows[is_seen]

    def extend(self, data: Dataset, graph: csr_array) -> csr_array:
        """Join the pairs whose residuals under ``graph`` surely correlate in the bridging rows."""
        if not len(self._pairs):
            return graph
        parents = parent_lists(graph)
        one, other = (_Ends(data, parents, self._missing, ends) for ends in self._pairs.T)
        spreads = (one.residuals**2 @ other.observed.T) * (one.observed @ other.residuals.T**2)
        squares = np.square(one.residuals @ other.residuals.T) / (spreads + 1e-12)
        by_node = np.add.reduceat(np.add.reduceat(squares, one.starts), other.starts, axis=1)

        widths = data.widths[self._pairs]
        rank = widths.min(axis=1)
        unexplained = np.maximum(1 - by_node[one.places, other.places] / rank, 1e-12)
        statistics = -self._n_rows * rank * np.log(unexplained)
        needed = edge_threshold(self._n_rows, data.n_nodes, widths.prod(axis=1)) + 2 * _SURE
        arrows = _sorted_by(np.argsort(topological_order(graph)), self._pairs[statistics > needed])
        return graph + from_arrows(arrows, data.n_variables)


class _Ends:
    """The whitened residuals of some nodes, which are zero where a node is missing."""

    def __init__(
        self, data: Dataset, parents: list[list[int]], missing: np.ndarray, ends: np.ndarray
    ) -> None:
        nodes, self.places = np.unique(ends, return_inverse=True)
        widths = data.widths[nodes]
        self.starts = np.cumsum(widths) - widths
        self.observed = np.repeat(~missing.T[nodes], widths, axis=0)
        families = [(*parents[node], node) for node in nodes.tolist()]
        self.residuals = self.observed * np.vstack(
            [
                whitener(data, *family)[-width:] @ data.block(*family).T
                for family, width in zip(families, widths, strict=True)
            ]
        )


def _sorted_by(keys: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """Put the end with the smaller key first in each pair."""
    return np.take_along_axis(pairs, np.argsort(keys[pairs], axis=1), axis=1)
