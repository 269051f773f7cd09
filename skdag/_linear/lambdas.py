"""How much each variable adds to a regression, for many variables at once.

Wilks' lambda is the share of a node's generalised residual variance that is left when one more
variable joins its parents. It is symmetric in the two, so it is also the share of the variable's
residual variance that the node leaves, and one factor of parents and node serves all variables.
"""

import math
from typing import NamedTuple

import numpy as np

from skdag._graph.parents import SIZE
from skdag._linear.gram import append_columns, factorize
from skdag._numba.compile import subkernel
from skdag._numba.linalg import MIN_PIVOT, cholesky, column_product, log_det
from skdag._numba.structs import struct
from skdag.data import Dataset


@struct
class GramWork(NamedTuple):
    """The Gram matrix of each stratum of the rows, and scratch space for regressions."""

    grams: np.ndarray
    sizes: np.ndarray  # of the strata
    starts: np.ndarray  # of each variable's columns
    columns: np.ndarray  # of the parents, then of the node
    factor: np.ndarray
    others: np.ndarray  # the columns of the variables on trial
    projections: np.ndarray  # of those onto the orthonormalised columns
    lambdas: np.ndarray  # of the variables on trial
    blocks: np.ndarray  # two matrices as wide as a variable

    @classmethod
    def allocate(cls, data: Dataset, n_columns: int, n_others: int) -> "GramWork":
        """Make room for parents of ``n_columns`` columns, and ``n_others`` columns on trial."""
        widest = int(data.widths.max())
        size = n_columns + widest
        return cls(
            *data.stacked_strata(),
            data.starts,
            columns=np.zeros(size + len(data.adjusters), dtype=np.int64),
            factor=np.empty((size, size)),
            others=np.zeros(n_others, dtype=np.int64),
            projections=np.empty((size + 2, n_others)),
            lambdas=np.empty(n_others),
            blocks=np.empty((2, widest, widest)),
        )


@subkernel
def factorize_family(
    work: GramWork, stratum: int, node: int, parents: np.ndarray
) -> tuple[int, int]:
    """Factor the parents' columns followed by the node's, and return where each ends."""
    n_given = 0
    for index in range(parents[SIZE]):
        n_given = append_columns(work.starts, parents[index], work.columns, n_given)
    size = append_columns(work.starts, node, work.columns, n_given)
    factorize(work.grams[stratum], work.columns, size, work.factor)
    return n_given, size


@subkernel
def _determinant_ratio(blocks: np.ndarray, width: int) -> float:
    """Return the determinant of the second block over that of the first."""
    cholesky(blocks[0], width)
    cholesky(blocks[1], width)
    ratio = 1.0
    for index in range(width):
        ratio *= blocks[1, index, index] / blocks[0, index, index]
    return max(ratio**2, 1e-300)


@subkernel
def _add_products(
    out: np.ndarray, matrix: np.ndarray, first: int, start: int, stop: int, sign: float
) -> None:
    """Add the products of the columns from ``first`` with the last of them, over some rows."""
    for row in range(start, stop):
        values = matrix[np.uint64(row), first:]
        weight = sign * values[len(out) - 1]
        for column in range(len(out)):
            out[column] += weight * values[column]


@subkernel
def _lambda_of_block(work: GramWork, first: int, width: int, n_given: int, size: int) -> float:
    """Compare what the parents leave of a projected variable with what the node then leaves."""
    blocks = work.blocks
    for row in range(width):
        for column in range(row + 1):
            blocks[0, row, column] = row == column
        _add_products(blocks[0, row, : row + 1], work.projections, first, 0, n_given, -1.0)
        for column in range(row + 1):
            blocks[1, row, column] = blocks[0, row, column]
        _add_products(blocks[1, row, : row + 1], work.projections, first, n_given, size, -1.0)
    return _determinant_ratio(blocks, width)


@subkernel
def _lambda_of_wide(work: GramWork, first: int, width: int, n_given: int, size: int) -> float:
    """Find the same from what the variable leaves of parents and node, if those are narrower."""
    block = work.blocks[0]
    for row in range(size):
        for column in range(row + 1):
            one, other = work.projections[row, first:], work.projections[column, first:]
            left = 1.0 if row == column else 0.0
            for place in range(width):
                left -= one[place] * other[place]
            block[row, column] = left
    cholesky(block, size)
    return max(math.exp(log_det(block, n_given, size)), 1e-300)


@subkernel
def _project(work: GramWork, stratum: int, n_given: int, size: int, n_others: int) -> None:
    """Solve ``factor @ projections = gram[columns, others]``.

    The next two rows of ``projections`` get the variance left by the parents, and by the node too.
    """
    projections, left = work.projections, work.projections[size + 1]
    for other in range(n_others):
        left[other] = 1.0
    for row in range(size):
        if row == n_given:
            for other in range(n_others):
                projections[size, other] = left[other]
        products, own = work.grams[stratum, work.columns[row]], projections[row]
        for other in range(n_others):
            own[other] = products[np.uint64(work.others[other])]
        for earlier in range(row):
            weight = work.factor[row, earlier]
            for other in range(n_others):
                own[other] -= weight * projections[earlier, other]
        pivot = work.factor[row, row]
        scale = 1 / pivot if pivot**2 > 2 * MIN_PIVOT else 0.0
        for other in range(n_others):
            own[other] *= scale
            left[other] -= own[other] ** 2


@subkernel
def lambdas_if_added(
    work: GramWork, stratum: int, node: int, parents: np.ndarray, variables: np.ndarray
) -> int:
    """Fill ``work.lambdas``, and return the number of the parents' columns."""
    n_given, size = factorize_family(work, stratum, node, parents)
    n_others = 0
    for index in range(len(variables)):
        n_others = append_columns(work.starts, variables[index], work.others, n_others)
    _project(work, stratum, n_given, size, n_others)

    projections, out, first = work.projections, work.lambdas, 0
    for index in range(len(variables)):
        width = work.starts[variables[index] + 1] - work.starts[variables[index]]
        if width == 1:
            before, after = projections[size, first], projections[size + 1, first]
            out[index] = max(after, MIN_PIVOT) / max(before, MIN_PIVOT)
        elif width > size:
            out[index] = _lambda_of_wide(work, first, width, n_given, size)
        else:
            out[index] = _lambda_of_block(work, first, width, n_given, size)
        first += width
    return n_given


@subkernel
def lambda_of_parent(work: GramWork, first: int, width: int, n_given: int, size: int) -> float:
    """Return Wilks' lambda of the parent at columns from ``first``, given the inverted factor."""
    factor, blocks = work.factor, work.blocks
    if width == 1:
        before = column_product(factor, first, first, 0, n_given)
        return before / (before + column_product(factor, first, first, n_given, size))
    for row in range(width):
        own = first + row
        for column in range(row + 1):
            blocks[1, row, column] = 0.0
        _add_products(blocks[1, row, : row + 1], factor, first, own, n_given, 1.0)
        for column in range(row + 1):
            blocks[0, row, column] = blocks[1, row, column]
        _add_products(blocks[0, row, : row + 1], factor, first, n_given, size, 1.0)
    return _determinant_ratio(blocks, width)
