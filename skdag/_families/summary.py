"""Fit a node on its parents, and keep what the marginal likelihood needs under any prior.

A summary is a row of numbers, laid out by the constants below. Effects are standardised: in
residual standard deviations, or in log odds, for each standard deviation of the parent.
"""

import math
from typing import NamedTuple

import numpy as np

from skdag._families.cells import (
    MAX_SLOPES,
    N_VARIANTS,
    CellWork,
    Rows,
    number_cells,
    regression_evidence,
    table_evidence,
)
from skdag._families.logit import LogitWork, level_covariance, newton
from skdag._graph.parents import SIZE
from skdag._linear.gram import append_columns, factorize
from skdag._linear.lambdas import GramWork, factorize_family
from skdag._numba.compile import inlined, subkernel
from skdag._numba.linalg import column_product, invert, log_det

GAIN = 0  # the additive model's log-likelihood, less that of having no parents
VOLUME = 1  # the log volume of the effects' posterior, by Laplace's method
VARIANTS = 2  # log Bayes factors of the cell models: see ``summarize``
EFFECTS = VARIANTS + N_VARIANTS  # for each parent: squared effect size, and sampling variance

UNFIT = -1e7  # the score, for each parent, of a set too large for any model
RIDGE = 0.05
_TOLERANCE = 0.05
_LOG_TAU = math.log(2 * math.pi)


class Fitter(NamedTuple):
    """Data and scratch space for the fits."""

    rows: Rows
    shares: np.ndarray  # of each categorical variable's levels
    excess_kurtosis: np.ndarray  # by node; not below 0
    baselines: np.ndarray  # the objective of each categorical variable's logit without parents
    has_stand_in: np.ndarray  # by node: whether its indicators' Gaussian model is its only one
    regresses_by_cell: bool
    has_tables: bool
    logit: LogitWork
    cells: CellWork


@subkernel
def _summarize_gaussian(
    work: GramWork, n_rows: float, parents: np.ndarray, n_given: int, size: int, out: np.ndarray
) -> None:
    """Summarise least squares from the family's factor, which this inverts."""
    out[GAIN] = -n_rows / 2 * log_det(work.factor, n_given, size)
    spread = n_given * (_LOG_TAU - math.log(n_rows)) - log_det(work.factor, 0, n_given)
    out[VOLUME] = (size - n_given) * spread / 2
    invert(work.factor, size)
    first = 0
    for index in range(parents[SIZE]):
        width = work.starts[parents[index] + 1] - work.starts[parents[index]]
        effect = variance = 0.0
        for column in range(first, first + width):
            effect += column_product(work.factor, column, column, n_given, size)
            variance += column_product(work.factor, column, column, 0, n_given)
        out[EFFECTS + 2 * index] = effect
        out[EFFECTS + 2 * index + 1] = variance / (width * n_rows)
        first += width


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
    log_precision = log_det(fit.information, 0, width) + log_det(fit.information, first, size)
    out[VOLUME] += ((size - first) * _LOG_TAU - log_precision) / 2
    for level in range(width + 1):
        out[VOLUME] += (1 + (size - first) / width) * math.log(fit.shares[level]) / 2
    invert(fit.information, size)
    for index in range(parents[SIZE]):
        count = (starts[parents[index] + 1] - starts[parents[index]]) * width
        effect = variance = 0.0
        for offset in range(first, first + count, width):
            for level in range(width):
                for other in range(width):
                    row, column = offset + level, offset + other
                    weight = level_covariance(fit.shares, level, other)
                    effect += weight * fit.coefficients[row] * fit.coefficients[column]
                    variance += weight * column_product(fit.information, row, column, 0, size)
        out[GAIN] += RIDGE * effect / 2  # the ridge only steadies the fit: it is not the prior
        out[EFFECTS + 2 * index], out[EFFECTS + 2 * index + 1] = effect, variance / count
        first += count


@subkernel
def _start_logit(fit: LogitWork, shares: np.ndarray, n_given: int) -> None:
    """Start from the fit without predictors."""
    width = len(shares) - 1
    for index in range((n_given + 1) * width):
        fit.coefficients[index] = math.log(shares[index + 1] / shares[0]) if index < width else 0.0
    for level in range(width + 1):
        fit.shares[level] = shares[level]


@subkernel
def _regress_by_cell(
    work: GramWork, fitter: Fitter, parents: np.ndarray, size: int, n_cells: int, out: np.ndarray
) -> None:
    """Write the cell regressions' evidence, given the inverted factor of the additive fit."""
    residuals, n_slopes = fitter.cells.residuals, 0
    for index in range(parents[SIZE]):
        if fitter.rows.n_levels[parents[index]] == 0:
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
    regression_evidence(fitter.cells, fitter.rows, response, slopes, deviation, n_cells, out)


@subkernel
def _tabulate(
    work: GramWork, fitter: Fitter, node: int, parents: np.ndarray, n_cells: int, out: np.ndarray
) -> None:
    """Write the probability tables' evidence, given the summary of the Gaussian fit.

    Continuous parents add what they add to that fit, less BIC's penalty. By Bayes' rule this is
    the model in which they are Gaussian given the levels of the node and of its other parents.
    """
    rows, n_rows = fitter.rows, fitter.rows.size
    row, n_levels = rows.code_rows[node], rows.n_levels[node]
    table_evidence(fitter.cells, rows.codes[row], rows.weights, n_levels, n_cells, out[VARIANTS:])
    n_given = n_continuous = 0
    for index in range(parents[SIZE]):
        if rows.n_levels[parents[index]] > 0:
            n_given = append_columns(work.starts, parents[index], work.columns, n_given)
        else:
            n_continuous += 1
    if n_continuous > 0:
        size = append_columns(work.starts, node, work.columns, n_given)
        factorize(work.grams[0], work.columns, size, work.factor)
        added = out[GAIN] + n_rows / 2 * log_det(work.factor, n_given, size)
        for variant in range(N_VARIANTS):
            out[VARIANTS + variant] += added - n_continuous * (n_levels - 1) * math.log(n_rows) / 2


@inlined
def summarize(
    work: GramWork, fitter: Fitter, node: int, parents: np.ndarray, out: np.ndarray
) -> None:
    """Fit a node and write its summary.

    A probability table's Bayes factor is against having no parents, and a cell regression's is
    against the additive model. A model that is not fitted has minus infinity. A logit with more
    coefficients than the fitter has room for is not, and the tables stand in for it.
    """
    rows, n_levels = fitter.rows, fitter.rows.n_levels[node] * (not fitter.has_stand_in[node])
    gain, n_given, size = 0.0, 0, 0
    for stratum in range(len(work.sizes)):
        n_given, size = factorize_family(work, stratum, node, parents)
        _summarize_gaussian(work, work.sizes[stratum], parents, n_given, size, out)
        gain += out[GAIN]
    out[GAIN], n_cells, all_categorical = gain, 0, False
    if fitter.has_tables if rows.n_levels[node] > 0 else fitter.regresses_by_cell:
        n_cells, all_categorical = number_cells(rows, parents, fitter.cells.cells)
    for variant in range(N_VARIANTS):
        out[VARIANTS + variant] = -math.inf
    if n_levels == 0 and n_cells > 1:
        _regress_by_cell(work, fitter, parents, size, n_cells, out[VARIANTS:])
        for variant in range(N_VARIANTS):
            # Heavy tails alone make variances differ, by up to about this much.
            out[VARIANTS + variant] -= fitter.excess_kurtosis[node] * (n_cells + 8) / 4
    if n_levels == 0 or n_given == 0:
        return

    n_adjusters, width = len(rows.predictors) - work.starts[-1], n_levels - 1
    fits_logit = (1 + n_adjusters + n_given) * width <= len(fitter.logit.information)
    if fits_logit:
        row, columns = rows.code_rows[node], work.columns[: n_adjusters + n_given]
        for index in range(len(columns) - 1, -1, -1):
            is_adjuster = index < n_adjusters
            columns[index] = (
                work.starts[-1] + index if is_adjuster else columns[index - n_adjusters]
            )
        _start_logit(fitter.logit, fitter.shares[row, :n_levels], len(columns))
        best = newton(
            fitter.logit, rows.predictors, columns, rows.codes[row], n_levels, RIDGE, _TOLERANCE
        )
        out[GAIN], out[VOLUME] = best - fitter.baselines[row], width * math.log(rows.size) / 2
        _summarize_logit(fitter.logit, work.starts, parents, width, (1 + n_adjusters) * width, out)
    if n_cells > 0 and (all_categorical or not fits_logit):
        _tabulate(work, fitter, node, parents, n_cells, out)
    if not fits_logit:
        out[GAIN] = -math.inf
