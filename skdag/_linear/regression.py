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
    return whiten(data.gram, data.columns(*variables))


def whiten(gram: np.ndarray, columns: np.ndarray | None = None) -> np.ndarray:
    """Return the inverse Cholesky factor of all or some columns of a Gram matrix."""
    columns = np.arange(len(gram)) if columns is None else columns
    factor = np.zeros((len(columns), len(columns)))
    inverse_factor(gram, columns, factor)
    return factor


def gram_without(
    data: Dataset, variables: Sequence[int], rows: np.ndarray, centred: bool = False
) -> tuple[np.ndarray, float]:
    """Return some variables' Gram matrix in all rows but some, and what those left are worth."""
    columns = data.columns(*variables)
    block, weights = data.design[np.ix_(columns, rows)], data.row_weights[rows]
    size = max(data.size - weights.sum(), 1.0)
    gram = (data.size * data.gram[np.ix_(columns, columns)] - block * weights @ block.T) / size
    if centred:
        gram -= np.outer(block @ weights, block @ weights) / size**2
    gram.setflags(write=False)  # as ``data.gram`` is, or the kernels would compile again
    return gram, size
