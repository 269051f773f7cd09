"""Background knowledge in terms of node numbers."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike


@dataclass(frozen=True)
class Constraints:
    """Which arrows between nodes a graph may and must hold."""

    is_root: np.ndarray
    is_sink: np.ndarray
    tiers: np.ndarray  # NaN for a node in no tier
    required: np.ndarray  # one (source, target) a row; acyclic and allowed
    forbidden: np.ndarray  # likewise

    @classmethod
    def none(cls, n_nodes: int) -> "Constraints":
        """Allow every arrow and require none."""
        no_nodes, no_arrows = np.zeros(n_nodes, dtype=bool), np.empty((0, 2), dtype=np.int64)
        return cls(no_nodes, no_nodes, np.full(n_nodes, np.nan), no_arrows, no_arrows)

    def allows(self, sources: ArrayLike, targets: ArrayLike) -> np.ndarray:
        """Tell for each arrow whether it is allowed. The reverse of a required one is not."""
        sources, targets = np.asarray(sources), np.asarray(targets)
        return ~(
            (sources == targets)
            | self.is_sink[sources]
            | self.is_root[targets]
            | (self.tiers[sources] > self.tiers[targets])
            | self._among(self.forbidden, sources, targets)
            | self._among(self.required, targets, sources)
        )

    def requires(self, sources: ArrayLike, targets: ArrayLike) -> np.ndarray:
        """Tell for each arrow whether it is required."""
        return self._among(self.required, np.asarray(sources), np.asarray(targets))

    def among(self, nodes: np.ndarray) -> "Constraints":
        """Return the constraints on some sorted nodes, numbered anew."""
        required, forbidden = (
            nodes.searchsorted(arrows[np.isin(arrows, nodes).all(axis=1)])
            for arrows in (self.required, self.forbidden)
        )
        roots, sinks, tiers = self.is_root[nodes], self.is_sink[nodes], self.tiers[nodes]
        return Constraints(roots, sinks, tiers, required, forbidden)

    def _among(self, arrows: np.ndarray, sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
        if not len(arrows):
            return np.zeros(np.broadcast(sources, targets).shape, dtype=bool)
        n_nodes = np.int64(len(self.tiers))
        return np.isin(sources * n_nodes + targets, arrows[:, 0] * n_nodes + arrows[:, 1])
