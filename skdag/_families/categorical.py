"""Categorical nodes: a multinomial logit, or a probability table."""

import math
from collections.abc import Sequence
from copy import copy
from typing import Self

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg
from scipy.special import entr

from skdag._families.base import Family, NodeModel, Regression
from skdag._families.cells import number_cells
from skdag._families.distributions import Discrete, with_floor
from skdag._families.logit import LogitWork, level_covariance, maximize
from skdag._families.multinomial import fit_multinomial
from skdag._families.summary import (
    EFFECTS,
    GAIN,
    LOG_TAU,
    VOLUME,
    Fitter,
    list_predictors,
    summarize_least_squares,
)
from skdag._families.table import TableNode, tabulate
from skdag._graph.parents import SIZE
from skdag._linear.lambdas import GramWork
from skdag._numba.compile import detached, subkernel
from skdag._numba.linalg import column_product, invert, log_det
from skdag.data import Dataset

_RIDGE = 0.05  # only steadies a search's fit: the prior comes in when its summary is weighed
_TOLERANCE = 0.05
_LOGIT_RIDGE = 1.0  # for predictions, standardised log odds have a standard normal prior


@subkernel
def _summarize_logit(
    fit: LogitWork, starts: np.ndarray, parents: np.ndarray, width: int, first: int, out: np.ndarray
) -> None:
    """Summarise the effects of a finished logit fit, whose factor this inverts.

    The parents' coefficients start at ``first``. The adjusters' before them are in every fit, so
    have no part in the volume.
    """
    size = first
    for index in range(parents[SIZE]):
        size += (starts[parents[index] + 1] - starts[parents[index]]) * width
    log_precision = log_det(fit.newton.information, 0, width) + log_det(
        fit.newton.information, first, size
    )
    out[VOLUME] += ((size - first) * LOG_TAU - log_precision) / 2
    for level in range(width + 1):
        out[VOLUME] += (1 + (size - first) / width) * math.log(fit.shares[level]) / 2
    invert(fit.newton.information, size)
    for index in range(parents[SIZE]):
        count = (starts[parents[index] + 1] - starts[parents[index]]) * width
        effect = variance = 0.0
        for offset in range(first, first + count, width):
            for level in range(width):
                for other in range(width):
                    row, column = offset + level, offset + other
                    weight = level_covariance(fit.shares, level, other)
                    effect += (
                        weight * fit.newton.coefficients[row] * fit.newton.coefficients[column]
                    )
                    variance += weight * column_product(
                        fit.newton.information, row, column, 0, size
                    )
        out[GAIN] += _RIDGE * effect / 2
        out[EFFECTS + 2 * index], out[EFFECTS + 2 * index + 1] = effect, variance / count
        first += count


@subkernel
def _start_logit(fit: LogitWork, shares: np.ndarray, n_given: int) -> None:
    """Start from the fit without predictors."""
    width = len(shares) - 1
    for index in range((n_given + 1) * width):
        fit.newton.coefficients[index] = (
            math.log(shares[index + 1] / shares[0]) if index < width else 0.0
        )
    for level in range(width + 1):
        fit.shares[level] = shares[level]


@detached
def _summarize(
    work: GramWork, fitter: Fitter, node: int, parents: np.ndarray, out: np.ndarray
) -> float:
    """A logit with more coefficients than the fitter has room for leaves the tables to stand in."""
    rows, logit, n_levels = fitter.rows, fitter.logit, fitter.rows.n_levels[node]
    n_given, _ = summarize_least_squares(work, node, parents, out)
    if n_given == 0:
        return out[GAIN]
    n_adjusters, width = list_predictors(work, rows, n_given), n_levels - 1
    fits_logit = (1 + n_adjusters + n_given) * width <= len(logit.newton.information)
    if fits_logit:
        row, columns = rows.code_rows[node], work.columns[: n_adjusters + n_given]
        _start_logit(logit, fitter.shares[row, :n_levels], len(columns))
        best = maximize(
            logit, rows.predictors, columns, rows.codes[row], n_levels, _RIDGE, _TOLERANCE
        )
        out[GAIN], out[VOLUME] = best - fitter.baselines[node], width * math.log(rows.size) / 2
        _summarize_logit(logit, work.starts, parents, width, (1 + n_adjusters) * width, out)
    if fitter.has_tables:
        n_cells, all_categorical = number_cells(rows, parents, fitter.cells.cells)
        if n_cells > 0 and (all_categorical or not fits_logit):
            tabulate(work, fitter, node, parents, n_cells, out)
    if not fits_logit:
        out[GAIN] = -math.inf
    return out[GAIN]


class LogitNode(Regression):
    """A mildly shrunken multinomial logit, which rules no level out."""

    is_discrete = True

    def __init__(self, data: Dataset, node: int, given: Sequence[int]) -> None:
        super().__init__(data, given)
        self.fit = fit_multinomial(data, node, given, _LOGIT_RIDGE, is_rough=True)
        self.n_rows = data.size

    def draw(self, data: Dataset, rng: np.random.Generator) -> Self:
        """Draw from the Laplace approximation, without forming the information matrix.

        Noise whose covariance is the information, divided by the information, has its inverse
        as covariance.
        """
        block = data.block(*self.given)
        shares = np.exp(self.fit.log_probabilities(block))
        weighted = shares * data.row_weights[:, None]
        design = np.column_stack([np.ones(len(block)), block])
        shape = design.shape[1], shares.shape[1]

        def summed(changes: np.ndarray) -> np.ndarray:
            return (design.T @ (changes - shares * changes.sum(axis=1, keepdims=True))).ravel()

        def times_information(step: np.ndarray) -> np.ndarray:
            return summed(weighted * (design @ step.reshape(shape))) + _LOGIT_RIDGE * step

        noise = summed(np.sqrt(weighted) * rng.normal(size=shares.shape))
        noise += rng.normal(0, np.sqrt(_LOGIT_RIDGE), len(noise))
        information = LinearOperator((len(noise),) * 2, times_information, dtype=np.float64)
        errors = cg(information, noise, rtol=0.01)[0].reshape(shape)
        drawn = copy(self)
        drawn.fit = self.fit._replace(
            intercepts=self.fit.intercepts + errors[0],
            coefficients=self.fit.coefficients + errors[1:],
        )
        return drawn

    def predict(self, inputs: np.ndarray) -> Discrete:
        log_odds = self.fit.intercepts + self.design(inputs) @ self.fit.coefficients
        odds = np.exp(log_odds - log_odds.max(axis=-1, keepdims=True))
        return with_floor(odds / odds.sum(axis=-1, keepdims=True), self.n_rows)


class Categorical(Family):
    """Unordered levels."""

    name = "categorical"
    summarizer = staticmethod(_summarize)

    def baseline(self, data: Dataset, node: int) -> float:
        if not len(data.adjusters):
            return -data.size * float(entr(data.level_shares[node]).sum())
        fit = fit_multinomial(data, node, (), _RIDGE)
        return fit.log_likelihood - fit.penalty

    def fit(
        self,
        data: Dataset,
        node: int,
        parents: list[int],
        covariates: list[int],
        variant: int | None,
    ) -> NodeModel:
        # A table with continuous parents Gaussian given the levels is itself a logit in those.
        if variant is None or not data.n_levels[parents].all():
            return LogitNode(data, node, parents + covariates)
        return TableNode(data, node, parents, variant)
