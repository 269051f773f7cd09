"""Ordinal nodes: ordered levels, which cut a normal trait at thresholds.

The search scores the trait's stand-in as a Gaussian node, so no direction rests on where the
thresholds happen to lie. Predictions come from a proportional odds model.
"""

from collections.abc import Sequence
from copy import copy
from typing import Self

import numpy as np
from scipy.special import ndtri

from skdag._families.base import Family, NodeModel, Regression
from skdag._families.categorical import Categorical
from skdag._families.distributions import Discrete, with_floor
from skdag._families.proportional_odds import fit_odds, probabilities
from skdag._families.summary import GAIN, Fitter, summarize_least_squares
from skdag._linear.lambdas import GramWork
from skdag._numba.compile import detached
from skdag.data import Dataset
from skdag.data._design import whitened_contrasts

_RIDGE = 0.1  # standardised log odds beyond 6 or so are only ever a sign of separation
_TOLERANCE = 0.05  # nats. Newton's step from there ends within a hundredth of a standard error.


@detached
def _summarize(
    work: GramWork, fitter: Fitter, node: int, parents: np.ndarray, out: np.ndarray
) -> float:
    """No cell regressions: how much a rating varies in a cell only tells where its mean lies."""
    summarize_least_squares(work, node, parents, out)
    return out[GAIN]


def trait_thresholds(shares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return where a standard normal trait is cut into such shares, and its density there."""
    thresholds = ndtri(np.cumsum(shares)[:-1].clip(max=1 - 1e-16))
    return thresholds, np.exp(-(thresholds**2) / 2) / np.sqrt(2 * np.pi)


def normal_scores(shares: np.ndarray) -> np.ndarray:
    """Return the trait's mean at each level, scaled to unit variance."""
    means = -np.diff(trait_thresholds(shares)[1], prepend=0, append=0) / shares
    return means / np.sqrt(shares @ means**2)


def trend_contrasts(shares: np.ndarray) -> np.ndarray:
    """Return whitened contrasts, of which the first holds the normal scores."""
    contrasts, scores = whitened_contrasts(shares), normal_scores(shares)
    rotation = np.linalg.qr(contrasts.T @ (shares * scores)[:, None], mode="complete").Q
    return np.column_stack([scores, contrasts @ rotation[:, 1:]])


class OrdinalNode(Regression):
    """A mildly shrunken proportional odds model, which rules no level out."""

    is_discrete = True

    def __init__(self, data: Dataset, node: int, given: Sequence[int]) -> None:
        super().__init__(data, given)
        design = data.block(*given).T
        self.fit = fit_odds(design, data.column(node), data.row_weights, _RIDGE, _TOLERANCE)
        self.n_rows = data.size

    def draw(self, data: Dataset, rng: np.random.Generator) -> Self:
        """Draw from the Laplace approximation."""
        values, vectors = np.linalg.eigh(self.fit.information)
        errors = vectors @ (rng.normal(size=len(values)) / np.sqrt(values.clip(_RIDGE)))
        shifts, tilts = np.split(errors, [len(self.fit.thresholds)])
        drawn = copy(self)
        drawn.fit = self.fit._replace(
            thresholds=np.sort(self.fit.thresholds + shifts), slopes=self.fit.slopes + tilts
        )
        return drawn

    def predict(self, inputs: np.ndarray) -> Discrete:
        predictors = self.design(inputs) @ self.fit.slopes
        return with_floor(probabilities(self.fit.thresholds, predictors), self.n_rows)


class Ordinal(Family):
    """Levels whose codes are in order, and whose relations all follow that order."""

    name = "ordinal"
    summarizer = staticmethod(_summarize)
    reads_rows = False

    def contrasts(self, shares: np.ndarray) -> np.ndarray:
        return normal_scores(shares)[:, None]

    def fit(
        self,
        data: Dataset,
        node: int,
        parents: list[int],
        covariates: list[int],
        variant: int | None,
    ) -> NodeModel:
        return OrdinalNode(data, node, parents + covariates)


class BentOrdinal(Categorical):
    """Ordered levels with a relation that does not follow the order, so each has its own effect."""

    name = "ordinal"

    def contrasts(self, shares: np.ndarray) -> np.ndarray:
        return trend_contrasts(shares)
