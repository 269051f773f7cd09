"""Draw the noise of a skewed node from its own residuals.

A linear model with normal noise would give a positive, long-tailed column many negative values.
"""

import numpy as np
from scipy.special import ndtr

from skdag._families.base import NodeModel
from skdag._families.distributions import Distribution, Normal, Student
from skdag.data import Dataset

_MAX_QUANTILES = 4096
_LEAST_Z = 4.0


def skewed_nodes(data: Dataset) -> list[int]:
    """Return the nodes without levels whose skewness is beyond chance."""
    is_skewed = np.abs(data.skewness) * np.sqrt(data.size / 6) > _LEAST_Z
    return np.flatnonzero((is_skewed & (data.n_levels == 0))[: data.n_nodes]).tolist()


def residual_quantiles(model: NodeModel, data: Dataset, node: int) -> np.ndarray:
    """Return the means of equally likely runs of a node's standardised residuals."""
    inputs = np.array([data.column(v) for v in model.given], float).reshape(-1, data.n_rows).T
    predicted = model.predict(inputs)
    assert isinstance(predicted, Normal | Student)
    residuals = (data.column(node) - predicted.mean) / predicted.scale
    order = np.argsort(residuals)
    shares = np.r_[0, data.row_weights[order]] / data.size
    cuts = np.linspace(0, 1, min(data.n_rows, _MAX_QUANTILES) + 1)
    sums = np.interp(cuts, shares.cumsum(), np.cumsum(shares * np.r_[0, residuals[order]]))
    return np.diff(sums) / np.diff(cuts)


def draw_like(
    predicted: Distribution, quantiles: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Draw around the predicted means, between the quantiles."""
    assert isinstance(predicted, Normal | Student)
    places = ndtr(rng.normal(size=predicted.mean.shape)) * len(quantiles) - 0.5
    return predicted.mean + predicted.scale * np.interp(places, range(len(quantiles)), quantiles)
