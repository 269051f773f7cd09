"""What a search has learned about a table's hidden factors."""

from dataclasses import dataclass

import numpy as np

from skdag._score.loadings import Loadings
from skdag.data import Dataset

_MAX_MATCHED = 300  # columns; the others tell too little about any factor to matter


@dataclass(frozen=True, eq=False)
class Factors:
    """Hidden causes of unit variance, in terms of a table's design columns."""

    weights: np.ndarray  # (n_columns, n_factors); a row's expected scores are `row @ weights`
    uncertainty: np.ndarray  # the covariance of a row's scores about those
    loadings: np.ndarray  # (the nodes' columns, n_factors)
    inclusions: np.ndarray  # likewise: the probability that each loading is not zero
    leverages: np.ndarray  # likewise; 0 for a factor whose owner is known
    slabs: np.ndarray  # by factor: the variance of a loading, over that of its node's noise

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
        importances = np.append(np.square(self.weights).sum(axis=1), [np.inf] * len(data.adjusters))
        roots = np.sqrt(data.row_weights / data.size)
        return self._scores(data, matched_noise(data.predictors, importances, roots, len(self)))

    def adjust(self, data: Dataset, scores: np.ndarray) -> Dataset:
        """Return the table given scores, with what the full score must know of the loadings."""
        given = data.adjusted(scores)
        if data.sample.is_independent:  # or each stratum has loadings of its own
            shares = (self.inclusions.sum(axis=0) + 0.5) / (len(self.inclusions) + 1)
            given.loadings = Loadings.of(data, given, scores, (shares, self.slabs))
        return given

    def _scores(self, data: Dataset, noise: np.ndarray) -> np.ndarray:
        return data.design.T @ self.weights + noise @ np.linalg.cholesky(self.uncertainty).T


def matched_noise(
    columns: np.ndarray, importances: np.ndarray, roots: np.ndarray, count: int
) -> np.ndarray:
    """Return white noise that is exactly uncorrelated with the most important of some columns.

    ``columns`` has one a row, and the squares of ``roots`` are row weights that sum to one.
    """
    n_rows = len(roots)
    # A plain seed could repeat the very numbers that a simulated table was made of.
    noise = np.random.default_rng(0).spawn(100)[-1].normal(size=(n_rows, count))
    n_matched = np.clip(n_rows // 2 - count, 0, _MAX_MATCHED)
    known = np.vstack([np.ones(n_rows), columns[np.argsort(-importances)[:n_matched]]]) * roots
    noise -= known.T @ np.linalg.lstsq(known @ known.T, known @ noise)[0]
    left, _, right = np.linalg.svd(noise, full_matrices=False)
    return left @ right / roots[:, None]
