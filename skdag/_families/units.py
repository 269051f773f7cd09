"""The way from a node's values back to the user's numbers, for likelihoods that are about those."""

from typing import NamedTuple, Protocol, Self

import numpy as np

from skdag.data import Dataset


class Map(Protocol):
    """An increasing map from a column's numbers to its values, for arrays of any shape."""

    def forward(self, numbers: np.ndarray) -> np.ndarray: ...

    def backward(self, values: np.ndarray) -> np.ndarray: ...


class Scores(Map, Protocol):
    """A map to normal scores."""

    def log_slopes(self, numbers: np.ndarray) -> np.ndarray: ...


class Units(NamedTuple):
    """The encoder's map of a column, and the standardisation that a table adds to it."""

    encoding: Map
    mean: float = 0.0
    scale: float = 1.0

    def standardized(self, data: Dataset, node: int) -> Self:
        """Return the units of ``data.column(node)``."""
        return self._replace(mean=data.means[node], scale=data.scales[node])

    def forward(self, numbers: np.ndarray) -> np.ndarray:
        return (self.encoding.forward(numbers) - self.mean) / self.scale

    def backward(self, values: np.ndarray) -> np.ndarray:
        return self.encoding.backward(values * self.scale + self.mean)
