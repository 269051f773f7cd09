"""Least squares on columns that have no Gram matrix yet."""

import numpy as np

from skdag._numba.compile import kernel
from skdag._numba.linalg import cholesky, solve


@kernel
def fit_least_squares(columns: np.ndarray, factor: np.ndarray, slopes: np.ndarray) -> None:
    """Regress the last row of ``columns`` on the others and an intercept.

    ``columns`` is centred in place, and ``factor`` is set to the Cholesky factor of its
    covariance, whose last entry is the root mean square of the residuals.
    """
    size, n_rows = columns.shape
    for first in range(size):
        total = 0.0
        for row in range(n_rows):
            total += columns[first, row]
        for row in range(n_rows):
            columns[first, row] -= total / n_rows
        for second in range(first + 1):
            total = 0.0
            for row in range(n_rows):
                total += columns[first, row] * columns[second, row]
            factor[first, second] = total / n_rows
    for index in range(size - 1):
        slopes[index] = factor[size - 1, index]
    cholesky(factor, size)
    solve(factor, size - 1, slopes)
