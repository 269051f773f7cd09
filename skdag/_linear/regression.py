"""The linear Gaussian node model, fitted from the Gram matrix."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from skdag._linear.gram import inverse_factor
from skdag.data import Dataset


class GaussianFit(NamedTuple):
    """Least squares on standardised values, so with no intercept."""

    coefficients: np.ndarray  # one for each design column of the predictors
    variance: float  # the mean squared residual
    log_likelihood: float


def fit_gaussian(data: Dataset, node: int, given: Sequence[int]) -> GaussianFit:
    """Regress a continuous variable on others."""
    last = whitener(data, *given, node)[-1]
    variance = float(last[-1] ** -2)
    log_likelihood = -data.size / 2 * (np.log(2 * np.pi * variance) + 1)
    return GaussianFit(-last[:-1] / last[-1], variance, float(log_likelihood))


def whitener(data: Dataset, *variables: int) -> np.ndarray:
    """Return the lower triangular matrix that makes the variables' columns orthonormal."""
    columns = data.columns(*variables)
    factor = np.zeros((len(columns), len(columns)))
    inverse_factor(data.gram, columns, factor)
    return factor
