"""Dense linear algebra on the leading ``size`` rows and columns of small work matrices."""

import math

import numpy as np

from skdag._numba.compile import subkernel

# The least share of a column's variance that others leave unexplained. It keeps collinear
# columns finite, and lies above the rounding error of a Gram matrix.
MIN_PIVOT = 1e-12


@subkernel
def cholesky(matrix: np.ndarray, size: int) -> None:
    """Overwrite the lower triangle with its Cholesky factor."""
    for column in range(size):
        scale = 0.0
        for row in range(column, size):
            rest = matrix[row, column]
            for inner in range(column):
                rest -= matrix[row, inner] * matrix[column, inner]
            if row > column:
                matrix[row, column] = rest * scale
            else:
                matrix[row, row] = math.sqrt(max(rest, MIN_PIVOT))
                if rest > 2 * MIN_PIVOT:  # a redundant column explains nothing more
                    scale = 1 / matrix[row, row]


@subkernel
def log_det(factor: np.ndarray, start: int, stop: int) -> float:
    """Return the log determinant of rows ``start:stop`` given the rows before them."""
    total, product = 0.0, 1.0
    for row in range(start, stop):
        product *= factor[row, row]
        if not 1e-100 < product < 1e100:  # one logarithm serves many rows
            total, product = total + math.log(product), 1.0
    return 2 * (total + math.log(product))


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
        for inner in range(row):  # along the rows, which vectorises
            weight, factor[row, inner] = -scale * factor[row, inner], 0.0
            for column in range(inner + 1):
                factor[row, column] += weight * factor[inner, column]
        factor[row, row] = scale


@subkernel
def column_product(lower: np.ndarray, first: int, second: int, start: int, stop: int) -> float:
    """Return the inner product of two columns of a lower triangle, over rows ``start:stop``."""
    total = 0.0
    for row in range(max(start, first, second), stop):
        total += lower[row, first] * lower[row, second]
    return total
