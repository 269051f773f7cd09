"""Dense linear algebra on the leading ``size`` rows and columns of small work matrices."""

import math

import numpy as np

from skdag._kernels.compile import subkernel

# The least share of a column's variance that others leave unexplained. It keeps collinear
# columns finite, and lies above the rounding error of a Gram matrix.
MIN_PIVOT = 1e-12


@subkernel
def cholesky(matrix: np.ndarray, size: int) -> None:
    """Overwrite the lower triangle with its Cholesky factor."""
    for row in range(size):
        for column in range(row + 1):
            rest = matrix[row, column]
            for inner in range(column):
                rest -= matrix[row, inner] * matrix[column, inner]
            if column == row:
                matrix[row, row] = math.sqrt(max(rest, MIN_PIVOT))
            elif matrix[column, column] ** 2 > 2 * MIN_PIVOT:
                matrix[row, column] = rest / matrix[column, column]
            else:  # a redundant column explains nothing more
                matrix[row, column] = 0.0


@subkernel
def log_det(factor: np.ndarray, start: int, stop: int) -> float:
    """Return the log determinant of rows ``start:stop`` given the rows before them."""
    total = 0.0
    for row in range(start, stop):
        total += math.log(factor[row, row])
    return 2 * total


@subkernel
def solve(factor: np.ndarray, size: int, vector: np.ndarray) -> None:
    """Overwrite ``vector`` with ``inverse(factor @ factor.T) @ vector``."""
    for row in range(size):
        rest = vector[row]
        for column in range(row):
            rest -= factor[row, column] * vector[column]
        vector[row] = rest / factor[row, row]
    for row in range(size - 1, -1, -1):
        vector[row] /= factor[row, row]
        for column in range(row):
            vector[column] -= factor[row, column] * vector[row]


@subkernel
def invert(factor: np.ndarray, size: int) -> None:
    """Overwrite a lower triangular matrix with its inverse."""
    for row in range(size):
        scale = 1 / factor[row, row]
        for column in range(row):
            total = 0.0
            for inner in range(column, row):
                total += factor[row, inner] * factor[inner, column]
            factor[row, column] = -total * scale
        factor[row, row] = scale


@subkernel
def column_product(lower: np.ndarray, first: int, second: int, start: int, stop: int) -> float:
    """Return the inner product of two columns of a lower triangle, over rows ``start:stop``."""
    total = 0.0
    for row in range(max(start, first, second), stop):
        total += lower[row, first] * lower[row, second]
    return total
