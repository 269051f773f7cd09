"""A regression and a variance in each cell, for the residuals of a continuous node's linear model.

Both are shrunk towards that model, so an empty cell predicts as it does.
"""

import math
from itertools import combinations_with_replacement
from typing import Self

import numpy as np

from skdag._families.cells import MAX_SLOPES, N_VARIANTS, Cells, CellWork, Rows
from skdag._families.distributions import Normal, Student
from skdag._families.linear import LinearNode
from skdag._families.summary import Fitter
from skdag._graph.parents import SIZE
from skdag._linear.lambdas import GramWork
from skdag._numba.compile import subkernel
from skdag._numba.linalg import cholesky, log_det
from skdag.data import Dataset

# The strength of each variant's prior, in rows. Regressions come in three kinds: variances only,
# everything nearly free, and everything a little different.
VARIANCES_ONLY = 0
SLOPE_ROWS = (1e6, 0.3, 30.0)
VARIANCE_ROWS = (8.0, 2.0, 30.0)
# The log density of a standardised value in a cell where all are equal, as structural zeros are.
# A normal density would grow without bound there, and outweigh all other evidence.
_CONSTANT_DENSITY = 1.5


@subkernel
def _shared_parameter(n_rows: float, n_cells: int, prior_rows: float) -> float:
    """Return the evidence regained because cells that differ pin a shared parameter less."""
    return math.log1p(n_rows / (n_cells * prior_rows)) / 2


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
def _regression_evidence(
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


@subkernel
def regress_by_cell(
    work: GramWork, fitter: Fitter, parents: np.ndarray, size: int, n_cells: int, out: np.ndarray
) -> None:
    """Write the cell regressions' evidence, given the inverted factor of the additive fit."""
    residuals, n_slopes = fitter.cells.residuals, 0
    for index in range(parents[SIZE]):
        if fitter.rows.n_levels[parents[index]] == 0 and parents[index] < fitter.rows.n_variables:
            if n_slopes == MAX_SLOPES:
                return
            work.others[n_slopes] = work.starts[parents[index]]
            n_slopes += 1
    for row in range(len(residuals)):
        residuals[row] = 0.0
    for column in range(size):
        weight, values = work.factor[size - 1, column], fitter.rows.predictors[work.columns[column]]
        for row in range(len(residuals)):
            residuals[row] += weight * values[row]
    response, deviation = work.columns[size - 1], 1 / work.factor[size - 1, size - 1]
    slopes = work.others[:n_slopes]
    _regression_evidence(fitter.cells, fitter.rows, response, slopes, deviation, n_cells, out)


class CellRegressionNode(Cells):
    """An intercept, slopes and a variance in each cell, for a linear model's residuals."""

    is_discrete = False

    def __init__(
        self, data: Dataset, node: int, additive: LinearNode, n_parents: int, variant: int
    ) -> None:
        super().__init__(data, additive.given, n_parents)
        self.node, self.additive, self.variant = node, additive, variant
        self.sloped = np.flatnonzero(self.strides[:n_parents] == 0)
        inputs = self.training_inputs(data)
        residuals = data.column(node) - additive.predict(inputs).mean
        self.unit = np.sqrt(additive.variance)
        columns = np.vstack([self._regressors(inputs).T, residuals / self.unit])
        cells, last = self.cells(inputs), len(columns) - 1
        sums = np.empty((self.n_cells, last + 1, last + 1))
        for i, j in combinations_with_replacement(range(last + 1), 2):
            sums[:, i, j] = sums[:, j, i] = np.bincount(
                cells, data.row_weights * columns[i] * columns[j], self.n_cells
            )

        # A normal-inverse-gamma regression in each cell.
        prior = np.diag([*[SLOPE_ROWS[variant]] * last, VARIANCE_ROWS[variant]])
        self.whiteners = np.linalg.inv(np.linalg.cholesky(sums + prior))
        self.df = VARIANCE_ROWS[variant] + sums[:, 0, 0]

    def draw(self, data: Dataset, rng: np.random.Generator) -> Self:
        """Draw the additive model, and then each cell's correction to it."""
        drawn = type(self)(
            data, self.node, self.additive.draw(data, rng), self.n_parents, self.variant
        )
        whiteners = drawn.whiteners
        # The last row is the residual in units of its spread: Bartlett's decomposition draws it.
        row = rng.normal(size=whiteners.shape[:2])
        row[:, -1] = np.sqrt(rng.chisquare(drawn.df))
        whiteners[:, -1] = np.einsum("ci,cij->cj", row, whiteners)
        return drawn

    def predict(self, inputs: np.ndarray) -> Normal | Student:
        additive, cells = self.additive.predict(inputs), self.cells(inputs)
        whiteners = self.whiteners[cells]
        whitened = np.einsum("...ij,...j->...i", whiteners[..., :-1], self._regressors(inputs))
        spread = 1 / whiteners[..., -1, -1]
        mean = additive.mean - self.unit * spread * whitened[..., -1]
        if self.additive.is_drawn:
            return Normal(mean, self.unit * spread)
        leverage = np.square(whitened[..., :-1]).sum(axis=-1)
        scale = additive.scale * spread * np.sqrt((1 + leverage) / self.df[cells])
        return Student(mean, scale, self.df[cells])

    def _regressors(self, inputs: np.ndarray) -> np.ndarray:
        return np.concatenate([np.ones_like(inputs[..., :1]), inputs[..., self.sloped]], axis=-1)
