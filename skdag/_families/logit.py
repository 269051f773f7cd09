"""Multinomial logistic regression by Newton's method.

Level 0 is the reference, so each predictor, the intercept first, has ``n_levels - 1``
coefficients ``b``. With ``S`` the covariance of the other levels' indicators, ``b @ S @ b`` is
the variance of a predictor's log odds across the levels, whichever the reference. The objective
is the log-likelihood less ``ridge / 2`` times that, summed over all predictors but the intercept.
"""

import math
from typing import NamedTuple

import numpy as np

from skdag._families.newton import MAXIMUM, Newton, restart, take_step
from skdag._numba.compile import kernel, subkernel
from skdag._numba.structs import struct

BLOCK = 512  # rows handled at a time, so that they stay in the processor's first cache


@struct
class LogitWork(NamedTuple):
    """The state of a fit, and scratch space."""

    newton: Newton
    shares: np.ndarray  # of the levels
    predictors: np.ndarray  # of a block of rows
    levels: np.ndarray  # a block's log odds, then its probabilities
    rows: np.ndarray  # two numbers for each row of a block
    weights: np.ndarray  # of all rows
    run: int  # how many rows on end have the same weight

    @classmethod
    def allocate(
        cls, newton: Newton, n_predictors: int, n_levels: int, weights: np.ndarray
    ) -> "LogitWork":
        """Make room for fits up to these sizes; ``n_predictors`` leaves out the intercept."""
        return cls(
            newton,
            shares=np.zeros(n_levels),
            predictors=np.ones((n_predictors + 1, BLOCK)),
            levels=np.zeros((n_levels, BLOCK)),
            rows=np.zeros((2, BLOCK)),
            weights=weights,
            run=1 if np.ptp(weights) else 64,
        )


@subkernel
def _exp(value: float) -> float:
    """Return ``exp(value)`` for ``value <= 0``. Unlike ``math.exp``, this vectorises."""
    x = max(value, -36.0) / 256
    series = 1 / 120 + x * (1 / 720 + x * (1 / 5040 + x / 40320))
    return (1 + x * (1 + x * (1 / 2 + x * (1 / 6 + x * (1 / 24 + x * series))))) ** 256


@subkernel
def level_covariance(shares: np.ndarray, first: int, second: int) -> float:
    """Return an entry of ``S``, whose rows are the levels from 1 on."""
    return shares[first + 1] * ((first == second) - shares[second + 1])


@subkernel
def _predict(
    work: LogitWork, codes: np.ndarray, weights: np.ndarray, n_predictors: int, n_levels: int
) -> float:
    """Set the probabilities of a block of rows, and return its log-likelihood."""
    size, levels, largest, total = len(codes), work.levels, work.rows[0], work.rows[1]
    for row in range(size):
        levels[0, row] = largest[row] = total[row] = 0.0
    log_likelihood = 0.0
    for level in range(1, n_levels):
        for row in range(size):
            levels[level, row] = 0.0
        for predictor in range(n_predictors + 1):
            coefficient = work.newton.coefficients[predictor * (n_levels - 1) + level - 1]
            for row in range(size):
                levels[level, row] += coefficient * work.predictors[predictor, row]
        for row in range(size):
            largest[row] = max(largest[row], levels[level, row])
            log_likelihood += weights[row] * levels[level, row] * (codes[row] == level)
    for level in range(n_levels):
        for row in range(size):
            levels[level, row] = _exp(levels[level, row] - largest[row])
            total[row] += levels[level, row]
    for start in range(0, size, work.run):  # one logarithm serves a whole run
        product, run = 1.0, total[start : min(start + work.run, size)]
        for row in range(len(run)):
            product *= run[row]
        log_likelihood -= weights[start] * math.log(product)
    for row in range(size):
        log_likelihood -= weights[row] * largest[row]
        total[row] = 1 / total[row]
    for level in range(1, n_levels):
        for row in range(size):
            levels[level, row] *= total[row]
    return log_likelihood


@subkernel
def _add_gradient(
    work: LogitWork, codes: np.ndarray, weights: np.ndarray, n_predictors: int, width: int
) -> None:
    residuals = work.rows[0]
    for level in range(width):
        for row in range(len(codes)):
            surprise = (codes[row] == level + 1) - work.levels[level + 1, row]
            residuals[row] = weights[row] * surprise
        for predictor in range(n_predictors + 1):
            total = 0.0
            for row in range(len(codes)):
                total += residuals[row] * work.predictors[predictor, row]
            work.newton.gradient[predictor * width + level] += total


@subkernel
def _add_information(work: LogitWork, weights: np.ndarray, n_predictors: int, width: int) -> None:
    levels, predictors, weighted, size = work.levels, work.predictors, work.rows[0], len(weights)
    information = work.newton.information
    for level in range(width):
        for other in range(level + 1):
            same = 1.0 if level == other else 0.0
            for first in range(n_predictors + 1):
                for row in range(size):
                    weight = levels[level + 1, row] * (same - levels[other + 1, row])
                    weighted[row] = weights[row] * weight * predictors[first, row]
                for second in range(first + 1):
                    total = 0.0
                    for row in range(size):
                        total += weighted[row] * predictors[second, row]
                    information[first * width + level, second * width + other] += total
                    if level != other and first != second:
                        information[first * width + other, second * width + level] += total


@subkernel
def _evaluate(
    work: LogitWork,
    design: np.ndarray,
    columns: np.ndarray,
    codes: np.ndarray,
    n_levels: int,
    ridge: float,
    curvature: bool,
) -> tuple[float, float]:
    """Set the gradient, and the information if asked. Return log-likelihood and penalty."""
    n_predictors, width = len(columns), n_levels - 1
    for index in range((n_predictors + 1) * width):
        work.newton.gradient[index] = 0.0
        for other in range((index + 1) * curvature):
            work.newton.information[index, other] = 1e-9 if other == index else 0.0

    log_likelihood = 0.0
    for start in range(0, len(codes), BLOCK):
        block, weights = codes[start : start + BLOCK], work.weights[start : start + BLOCK]
        for predictor in range(n_predictors):
            values = design[columns[predictor], start:]
            for row in range(len(block)):
                work.predictors[predictor + 1, row] = values[row]
        log_likelihood += _predict(work, block, weights, n_predictors, n_levels)
        _add_gradient(work, block, weights, n_predictors, width)
        if curvature:
            _add_information(work, weights, n_predictors, width)

    penalty = 0.0
    for offset in range(width, (n_predictors + 1) * width, width):
        for level in range(width):
            for other in range(width):
                weight = ridge * level_covariance(work.shares, level, other)
                pull = weight * work.newton.coefficients[offset + other]
                work.newton.gradient[offset + level] -= pull
                penalty += pull * work.newton.coefficients[offset + level] / 2
                if curvature:
                    work.newton.information[offset + level, offset + other] += weight
    return log_likelihood, penalty


@subkernel
def maximize(
    work: LogitWork,
    design: np.ndarray,
    columns: np.ndarray,
    codes: np.ndarray,
    n_levels: int,
    ridge: float,
    tolerance: float,
) -> float:
    """Maximise the objective from the present coefficients, and return its maximum."""
    size = (len(columns) + 1) * (n_levels - 1)
    restart(work.newton)
    while True:
        log_likelihood, penalty = _evaluate(work, design, columns, codes, n_levels, ridge, True)
        if not take_step(work.newton, size, log_likelihood - penalty, tolerance):
            return work.newton.progress[MAXIMUM]


@kernel
def fit_logit(
    work: LogitWork,
    design: np.ndarray,
    columns: np.ndarray,
    codes: np.ndarray,
    ridge: float,
    optimize: bool,
) -> tuple[float, float]:
    """Set the gradient and return log-likelihood and penalty, at the optimum if asked."""
    if optimize:
        maximize(work, design, columns, codes, len(work.shares), ridge, 1e-8)
    return _evaluate(work, design, columns, codes, len(work.shares), ridge, False)
