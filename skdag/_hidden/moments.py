"""A table reduced to its Gram matrix, which is all that a search for factors reads."""

from collections.abc import Hashable, Sequence
from itertools import pairwise

import numpy as np

from skdag.data import Dataset, Sample

_ROUNDING = 1e-12


class Moments(Dataset):
    """Variables with no rows: enough for the quick score and the default selector."""

    def __init__(
        self,
        gram: np.ndarray,
        widths: np.ndarray,
        names: Sequence[Hashable],
        instruments: Sequence[Sequence[int]],
        size: float,
        root: np.ndarray | None = None,
        skewness: np.ndarray | None = None,
    ) -> None:
        self.gram, self.size, self._root = gram, size, root
        self.is_sparse = skewness is not None
        self.skewness = np.zeros(len(widths)) if skewness is None else skewness
        self.sample, self.n_rows = Sample(round(size)), round(size)
        self.design = self.adjusters = self.predictors = np.empty((0, 0))
        self.n_nodes, self.n_variables = len(instruments), len(widths)
        self.instruments = [tuple(own) for own in instruments]
        self.names = list(names)
        self.widths, self.starts = widths, np.concatenate([[0], np.cumsum(widths)])
        self._blocks = [range(*ends) for ends in pairwise(self.starts.tolist())]
        self._freeze()

    @classmethod
    def of(cls, data: Dataset) -> "Moments":
        """Reduce a table. Groups of rows are pooled, as they are in its ``gram``."""
        is_plain = data.sample.is_independent and data.sample.weights is None
        root = data.design if is_plain and 2 * data.n_rows < len(data.gram) else None
        skewness = data.skewness if data.is_sparse else None
        return cls(data.gram, data.widths, data.names, data.instruments, data.size, root, skewness)

    def times(self, weights: np.ndarray) -> np.ndarray:
        """Return ``gram @ weights``, by way of the rows if they are few."""
        if self._root is None:
            return self.gram @ weights
        return self._root @ (self._root.T @ weights / self._root.shape[1])

    def given(self, covariances: np.ndarray, variables: np.ndarray | None = None) -> "Moments":
        """Return what white factors with these covariances leave of all or some variables.

        ``variables`` is sorted, and holds the instruments of its nodes.
        """
        if variables is None:
            gram, widths, instruments = self.gram, self.widths, self.instruments
        else:
            columns, nodes = self.columns(*variables), variables[variables < self.n_nodes]
            gram, covariances = self.gram[np.ix_(columns, columns)], covariances[columns]
            widths = self.widths[variables]
            instruments = [tuple(variables.searchsorted(self.instruments[v])) for v in nodes]
        left = covariances @ -covariances.T
        left += gram
        _whiten_blocks(left, widths)
        skewness = self.skewness[slice(None) if variables is None else variables]
        size = self.size - covariances.shape[1]
        names = self.names if variables is None else [self.names[v] for v in variables]
        return Moments(
            left, widths, names, instruments, size, None, skewness if self.is_sparse else None
        )


def _whiten_blocks(gram: np.ndarray, widths: np.ndarray) -> None:
    scales = gram.diagonal().clip(_ROUNDING) ** -0.5
    gram *= scales
    gram *= scales[:, None]
    for end, width in zip(np.cumsum(widths)[widths > 1], widths[widths > 1], strict=True):
        block = slice(end - width, end)
        variances, axes = np.linalg.eigh(gram[block, block])
        whitener = axes / np.sqrt(variances.clip(_ROUNDING))
        gram[block] = whitener.T @ gram[block]
        gram[:, block] = gram[:, block] @ whitener
