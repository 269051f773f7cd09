"""Node models that differ from cell to cell, a cell being one combination of parents' levels.

Each corrects an additive model, towards which it is shrunk, so an empty cell predicts as the
additive model does. ``log_gain`` is the log Bayes factor of the correction, at the best of a few
prior strengths.
"""

from copy import copy
from itertools import combinations_with_replacement
from typing import Self

import numpy as np
from scipy.special import gammaln

from skdag._families.cells import MAX_SLOPES, SLOPE_ROWS, TABLE_ROWS, VARIANCE_ROWS
from skdag._network.distributions import Discrete, Normal, Student
from skdag._network.nodes import LinearNode, LogitNode, draw_log_shares
from skdag.data import Dataset

# The prior strengths that the search scores by.
_TABLE_ROWS, _SLOPE_ROWS, _VARIANCE_ROWS = np.array([TABLE_ROWS, SLOPE_ROWS, VARIANCE_ROWS])


class _Cells:
    """Numbers the cells of an additive model's categorical parents."""

    def __init__(self, data: Dataset, given: list[int], n_parents: int) -> None:
        self.given, self.n_parents = given, n_parents  # the rest are covariates
        sizes = np.maximum(data.n_levels[given], 1)
        sizes[n_parents:] = 1
        self.n_cells = int(sizes.prod())
        self.strides = np.cumprod(sizes) / sizes * (sizes > 1)

    def cells(self, inputs: np.ndarray) -> np.ndarray:
        return (inputs @ self.strides).astype(np.intp)


class TableNode(_Cells):
    """A probability table for a categorical node whose parents are all categorical."""

    is_discrete = True

    def __init__(self, data: Dataset, node: int, additive: LogitNode) -> None:
        super().__init__(data, additive.given, len(additive.given))
        sizes, n_levels = data.n_levels[self.given], data.n_levels[node]
        each_cell = np.column_stack(np.unravel_index(np.arange(self.n_cells), sizes, order="F"))
        self.support, log_expected = additive.predict(each_cell)
        entries = self.cells(_inputs(data, self.given)) * n_levels + data.column(node)
        counts = np.bincount(entries, data.row_weights, minlength=log_expected.size).reshape(
            -1, n_levels
        )

        prior = _TABLE_ROWS[:, None, None] * np.exp(log_expected)
        evidence = (_log_beta(prior + counts) - _log_beta(prior)).sum(axis=1)
        self.log_gain = evidence.max() - (counts * log_expected).sum()
        self.posterior = prior[evidence.argmax()] + counts
        self.log_table = np.log(self.posterior / self.posterior.sum(axis=1, keepdims=True))

    def draw(self, data: Dataset, rng: np.random.Generator) -> Self:
        drawn = copy(self)
        drawn.log_table = draw_log_shares(self.posterior, rng)
        return drawn

    def predict(self, inputs: np.ndarray) -> Discrete:
        return Discrete(self.support, self.log_table[self.cells(inputs)])


class CellRegressionNode(_Cells):
    """An intercept, slopes and a variance in each cell, for a linear model's residuals."""

    is_discrete = False

    def __init__(self, data: Dataset, node: int, additive: LinearNode, n_parents: int) -> None:
        super().__init__(data, additive.given, n_parents)
        self.node, self.additive = node, additive
        continuous = np.flatnonzero(self.strides[:n_parents] == 0)
        self.sloped = continuous if len(continuous) <= MAX_SLOPES else continuous[:0]
        inputs = _inputs(data, self.given)
        residuals = data.column(node) - additive.predict(inputs).mean
        self.unit = np.sqrt(additive.variance)
        columns = np.vstack([self._regressors(inputs).T, residuals / self.unit])
        cells, last = self.cells(inputs), len(columns) - 1
        sums = np.empty((self.n_cells, last + 1, last + 1))
        for i, j in combinations_with_replacement(range(last + 1), 2):
            sums[:, i, j] = sums[:, j, i] = np.bincount(
                cells, data.row_weights * columns[i] * columns[j], self.n_cells
            )

        # Normal-inverse-gamma regressions; the axes are prior, cell, row and column.
        priors = np.column_stack([*[_SLOPE_ROWS] * last, _VARIANCE_ROWS])
        factors = np.linalg.cholesky(sums + priors[:, None, :, None] * np.eye(last + 1))
        log_pivots = np.log(np.einsum("pcii->pci", factors))
        prior_df = _VARIANCE_ROWS[:, None]
        df = prior_df + sums[:, 0, 0]
        evidence = (
            (np.log(priors[:, None, :last]) / 2 - log_pivots[..., :last]).sum(axis=-1)
            + (prior_df / 2 * np.log(prior_df) - df * log_pivots[..., last])
            + (gammaln(df / 2) - gammaln(prior_df / 2))
        ).sum(axis=1)
        best = evidence.argmax()
        self.log_gain = evidence[best] + (data.size * np.log(2) + sums[:, last, last].sum()) / 2
        self.whiteners, self.df = np.linalg.inv(factors[best]), df[best]

    def draw(self, data: Dataset, rng: np.random.Generator) -> Self:
        """Draw the additive model, and then each cell's correction to it."""
        drawn = type(self)(data, self.node, self.additive.draw(data, rng), self.n_parents)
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


def _inputs(data: Dataset, given: list[int]) -> np.ndarray:
    return np.array([data.column(variable) for variable in given], dtype=np.float64).T


def _log_beta(weights: np.ndarray) -> np.ndarray:
    """Return the log normalising constant of a Dirichlet distribution along the last axis."""
    return gammaln(weights).sum(axis=-1) - gammaln(weights.sum(axis=-1))
