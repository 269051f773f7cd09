"""What a search has learned about a table's hidden factors."""

from dataclasses import dataclass

import numpy as np

from skdag.data import Dataset

_MAX_MATCHED = 300  # columns; the others tell too little about any factor to matter


@dataclass(frozen=True, eq=False)
class Factors:
    """Hidden causes of unit variance, in terms of a table's design columns."""

    weights: np.ndarray  # (n_columns, n_factors); a row's expected scores are `row @ weights`
    uncertainty: np.ndarray  # the covariance of a row's scores about those
    loadings: np.ndarray  # (the nodes' columns, n_factors)

    def __len__(self) -> int:
        return self.weights.shape[1]

    def draw(self, data: Dataset, rng: np.random.Generator) -> np.ndarray:
        """Draw the rows' scores from their posterior, of shape (n_rows, n_factors)."""
        return self._scores(data, rng.normal(size=(data.n_rows, len(self))))

    def typical(self, data: Dataset) -> np.ndarray:
        """Return scores whose covariances with the columns are the mean over all draws.

        The expected scores will not do. They are made of the columns, so that adjusting for them
        leaves those negatively correlated. Noise cures that, and need bring no chance with it.
        """
        noise = np.random.default_rng(0).normal(size=(data.n_rows, len(self)))
        roots = np.sqrt(data.row_weights / data.size)[:, None]
        telling = np.argsort(-np.square(self.weights).sum(axis=1), kind="stable")
        columns = data.design[telling[: min(data.n_rows // 2, _MAX_MATCHED)]].T
        known = np.column_stack([np.ones(data.n_rows), data.adjusters.T, columns]) * roots
        noise -= known @ np.linalg.lstsq(known.T @ known, known.T @ noise)[0]
        left, _, right = np.linalg.svd(noise, full_matrices=False)
        return self._scores(data, left @ right / roots)

    def _scores(self, data: Dataset, noise: np.ndarray) -> np.ndarray:
        return data.design.T @ self.weights + noise @ np.linalg.cholesky(self.uncertainty).T
