"""Node models that differ from cell to cell, a cell being one combination of parents' levels.

A continuous node's residuals get a regression and a variance in each cell, shrunk towards those
of the additive model. A categorical node whose parents are all categorical gets a probability
table. Both priors are conjugate, so the evidence needs one pass over the rows.
"""

import math
from typing import NamedTuple

import numpy as np

from skdag._graph.parents import SIZE
from skdag._numba.compile import subkernel
from skdag._numba.linalg import cholesky, log_det
from skdag.data import Dataset

MAX_CELLS = 1024
MAX_SLOPES = 8

# The strength of each variant's prior, in rows. Regressions come in three kinds: variances only,
# everything nearly free, and everything a little different.
SLOPE_ROWS = (1e6, 0.3, 30.0)
VARIANCE_ROWS = (8.0, 2.0, 30.0)
TABLE_ROWS = (2.0, 8.0, 40.0)
# The log density of a standardised value in a cell where all are equal, as structural zeros are.
# A normal density would grow without bound there, and outweigh all other evidence.
_CONSTANT_DENSITY = 1.5
N_VARIANTS = 3


class Rows(NamedTuple):
    """The parts of a ``Dataset`` that models need beyond the Gram matrix."""

    predictors: np.ndarray  # the design, and then the adjusters
    codes: np.ndarray
    code_rows: np.ndarray
    n_levels: np.ndarray
    weights: np.ndarray
    size: float  # their sum

    @classmethod
    def of(cls, data: Dataset) -> "Rows":
        """Take the parts."""
        parts = data.predictors, data.codes, data.code_rows, data.n_levels, data.row_weights
        return cls(*parts, float(data.size))


class CellWork(NamedTuple):
    """Scratch space."""

    cells: np.ndarray  # of each row
    residuals: np.ndarray
    sums: np.ndarray  # [statistic, cell]
    ranges: np.ndarray  # [least or greatest value, cell]
    matrix: np.ndarray

    @classmethod
    def allocate(cls, n_rows: int, max_levels: int) -> "CellWork":
        """Make room for a table of this size."""
        size = MAX_SLOPES + 2
        return cls(
            cells=np.zeros(n_rows, dtype=np.uint32),
            residuals=np.zeros(n_rows),
            sums=np.empty((max(size**2, max_levels), MAX_CELLS + 8)),  # padded against aliasing
            ranges=np.empty((2, MAX_CELLS)),
            matrix=np.empty((size, size)),
        )


@subkernel
def number_cells(rows: Rows, parents: np.ndarray, cells: np.ndarray) -> tuple[int, bool]:
    """Write each row's cell.

    Return the number of cells, or 0 if there are too many, and whether all parents are categorical.
    """
    n_cells, all_categorical = 1, True
    for index in range(parents[SIZE]):
        n_levels = rows.n_levels[parents[index]]
        all_categorical &= n_levels > 0
        if n_levels > 0:
            if n_cells * n_levels > MAX_CELLS:
                return 0, False
            codes, keep = rows.codes[rows.code_rows[parents[index]]], n_cells > 1
            for row in range(len(cells)):
                cells[row] = cells[row] * keep + codes[row] * n_cells
            n_cells *= n_levels
    return n_cells, all_categorical


@subkernel
def _shared_parameter(n_rows: float, n_cells: int, prior_rows: float) -> float:
    """Return the evidence regained because cells that differ pin a shared parameter less."""
    return math.log1p(n_rows / (n_cells * prior_rows)) / 2


@subkernel
def _log_dirichlet_multinomial(counts: np.ndarray, cell: int, n_levels: int, rows: float) -> float:
    """Return the log marginal likelihood of a cell's counts, under an even prior of ``rows``."""
    total = size = 0.0
    empty = math.lgamma(rows / n_levels)
    for level in range(n_levels):
        if counts[level, cell] > 0:
            total += math.lgamma(rows / n_levels + counts[level, cell]) - empty
            size += counts[level, cell]
    return total + math.lgamma(rows) - math.lgamma(rows + size) if size > 0 else 0.0


@subkernel
def table_evidence(
    work: CellWork,
    codes: np.ndarray,
    weights: np.ndarray,
    n_levels: int,
    n_cells: int,
    out: np.ndarray,
) -> None:
    """Write each variant's BDeu score, less that of having no parents."""
    counts = work.sums
    for level in range(n_levels):
        for cell in range(n_cells + 1):
            counts[level, cell] = 0.0
    for row in range(len(codes)):
        counts[np.uint32(codes[row]), work.cells[row] * (n_cells > 1)] += weights[row]
    for level in range(n_levels):  # the column after the cells holds their sum
        for cell in range(n_cells):
            counts[level, n_cells] += counts[level, cell]
    jeffreys = _log_dirichlet_multinomial(counts, n_cells, n_levels, n_levels / 2)
    for variant in range(N_VARIANTS):
        rows = TABLE_ROWS[variant]
        # With the better baseline, a parent earns nothing for a prior that suits the level shares.
        out[variant] = -max(jeffreys, _log_dirichlet_multinomial(counts, n_cells, n_levels, rows))
        for cell in range(n_cells):
            out[variant] += _log_dirichlet_multinomial(counts, cell, n_levels, rows / n_cells)


@subkernel
def _sum_products(work: CellWork, rows: Rows, slopes: np.ndarray, n_cells: int) -> None:
    """Sum, in each cell, the products of 1, the ``slopes`` columns and the residuals."""
    size = len(slopes) + 2
    for index in range(size * size):
        for cell in range(n_cells):
            work.sums[index, cell] = 0.0
    values = work.matrix[0]
    values[0] = 1.0
    for row in range(len(work.cells)):
        cell = work.cells[row]
        for index in range(len(slopes)):
            values[index + 1] = rows.predictors[np.uint64(slopes[index]), row]
        values[size - 1] = work.residuals[row]
        for first in range(size):
            weighted = rows.weights[row] * values[first]
            for second in range(first + 1):
                work.sums[np.uint64(first * size + second), cell] += weighted * values[second]


@subkernel
def _find_ranges(work: CellWork, values: np.ndarray, n_cells: int) -> None:
    for cell in range(n_cells):
        work.ranges[0, cell], work.ranges[1, cell] = math.inf, -math.inf
    for row in range(len(values)):
        cell = work.cells[row]
        if values[row] < work.ranges[0, cell]:
            work.ranges[0, cell] = values[row]
        if values[row] > work.ranges[1, cell]:
            work.ranges[1, cell] = values[row]


@subkernel
def regression_evidence(
    work: CellWork,
    rows: Rows,
    response: int,
    slopes: np.ndarray,
    deviation: float,
    n_cells: int,
    out: np.ndarray,
) -> None:
    """Write each variant's log Bayes factor against residuals that are standard normal.

    The residuals are those of the ``response`` column, divided by their standard ``deviation``.
    """
    _sum_products(work, rows, slopes, n_cells)
    _find_ranges(work, rows.predictors[response], n_cells)
    n_rows, last, matrix = rows.size, len(slopes) + 1, work.matrix
    for variant in range(N_VARIANTS):
        slope_rows, variance_rows = SLOPE_ROWS[variant], VARIANCE_ROWS[variant]
        total = n_rows / 2 * (math.log(2) + 1) + _shared_parameter(n_rows, n_cells, variance_rows)
        total += last * _shared_parameter(n_rows, n_cells, slope_rows)
        constant = (last * math.log(slope_rows) + variance_rows * math.log(variance_rows)) / 2
        constant -= math.lgamma(variance_rows / 2)
        for cell in range(n_cells):
            if work.sums[0, cell] > 1 and work.ranges[0, cell] == work.ranges[1, cell]:
                density = _CONSTANT_DENSITY + math.log(deviation * math.sqrt(math.pi))
                total += work.sums[0, cell] * density
            elif work.sums[0, cell] > 0:
                for first in range(last + 1):
                    for second in range(first + 1):
                        matrix[first, second] = work.sums[first * (last + 1) + second, cell]
                    matrix[first, first] += slope_rows if first < last else variance_rows
                cholesky(matrix, last + 1)
                shape = (variance_rows + work.sums[0, cell]) / 2
                total += constant + math.lgamma(shape) - log_det(matrix, 0, last) / 2
                total -= shape * log_det(matrix, last, last + 1)
        out[variant] = total
