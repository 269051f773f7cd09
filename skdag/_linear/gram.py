"""Least squares from the Gram matrix.

Everything follows from the Cholesky factor of the Gram matrix of some predictors followed by a
response: its last diagonal block factors the residual covariance, and the last rows of its
inverse hold the coefficients in units of the residual standard deviation.
"""

import numpy as np

from skdag._numba.compile import kernel, subkernel
from skdag._numba.linalg import cholesky, invert


@subkernel
def append_columns(starts: np.ndarray, variable: int, columns: np.ndarray, size: int) -> int:
    """Write a variable's design columns after the first ``size``, and return the new size."""
    for column in range(starts[variable], starts[variable + 1]):
        columns[size] = column
        size += 1
    return size


@subkernel
def factorize(gram: np.ndarray, columns: np.ndarray, size: int, factor: np.ndarray) -> None:
    """Fill ``factor`` with the Cholesky factor of the Gram matrix of the first columns."""
    for row in range(size):
        for column in range(row + 1):
            factor[row, column] = gram[columns[column], columns[row]]
    cholesky(factor, size)


@kernel
def inverse_factor(gram: np.ndarray, columns: np.ndarray, factor: np.ndarray) -> None:
    """Fill ``factor`` with the inverse Cholesky factor of the columns' Gram matrix."""
    factorize(gram, columns, len(columns), factor)
    invert(factor, len(columns))
