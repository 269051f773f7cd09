"""The proportional odds model (McCullagh, 1980), by Newton's method.

The log odds of a level above ``k`` are the linear predictor less threshold ``k``. The coefficients
are the thresholds and then the slopes. The log-likelihood is concave in both.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import logit

from skdag._families.newton import HAS_CONVERGED, Newton, restart, take_step
from skdag._numba.compile import kernel, subkernel


class OddsFit(NamedTuple):
    """A fitted model."""

    thresholds: np.ndarray
    slopes: np.ndarray
    information: np.ndarray  # of both, in that order
    has_converged: bool


def fit_odds(
    design: np.ndarray,
    levels: np.ndarray,
    weights: np.ndarray,
    ridge: float = 0.0,
    tolerance: float = 1e-9,
) -> OddsFit:
    """Regress levels ``0, 1, ...``, which all occur, on a design of shape (n_columns, n_rows).

    ``ridge`` is the precision of a normal prior on the slopes. The last step is the first that
    promises fewer nats than ``tolerance``.
    """
    below = np.cumsum(np.bincount(levels, weights))[:-1] / weights.sum()
    newton = Newton.allocate(len(below) + len(design))
    newton.coefficients[: len(below)] = logit(below)
    # Copies, so that the kernel has one signature.
    given = np.array(design.T, order="C"), levels.astype(np.int64), weights.copy()
    _maximize(newton, *given, ridge, tolerance)
    lower = np.tril(newton.information)
    thresholds, slopes = np.split(newton.coefficients, [len(below)])
    information = lower + np.tril(lower, -1).T
    return OddsFit(thresholds, slopes, information, bool(newton.progress[HAS_CONVERGED]))


def probabilities(thresholds: np.ndarray, predictors: np.ndarray) -> np.ndarray:
    """Return the probability of each level, along a new last axis."""
    # Levels come first in memory, as sums over a short last axis are slow.
    below = np.zeros((len(thresholds) + 2, *np.shape(predictors)))
    below[-1] = 1
    with np.errstate(over="ignore"):
        below[1:-1] = 1 / (1 + np.exp(np.add.outer(-thresholds, predictors)))
    return np.moveaxis(below[1:] - below[:-1], 0, -1)


@subkernel
def _evaluate(
    newton: Newton, rows: np.ndarray, levels: np.ndarray, weights: np.ndarray, ridge: float
) -> float:
    """Set the gradient and the information, and return the objective."""
    coefficients, gradient, information = newton.coefficients, newton.gradient, newton.information
    size, n_slopes = len(coefficients), rows.shape[1]
    first, objective = size - n_slopes, 0.0
    for index in range(size):
        precision = ridge * (index >= first)
        objective -= precision * coefficients[index] ** 2 / 2
        gradient[index] = -precision * coefficients[index]
        for other in range(index + 1):
            information[index, other] = precision * (other == index)
    for row in range(len(rows)):
        level, weight, predictor = levels[row], weights[row], 0.0
        for column in range(n_slopes):
            predictor += coefficients[first + column] * rows[row, column]
        low = coefficients[level - 1] if level > 0 else -math.inf
        high = coefficients[level] if level < first else math.inf
        up_to, down_to = 1 / (1 + math.exp(predictor - high)), 1 / (1 + math.exp(low - predictor))
        between = -math.expm1(low - high)
        if between <= 0:
            return -math.inf
        objective += weight * math.log(up_to * down_to * between)
        at_high, at_low = weight * up_to * (1 - up_to), weight * down_to * (1 - down_to)
        push = weight * (1 / between - 1)  # which keeps the two thresholds apart
        if level < first:
            gradient[level] += weight * (1 - up_to) + push
            information[level, level] += at_high + push / between
        if level > 0:
            gradient[level - 1] -= weight * (1 - down_to) + push
            information[level - 1, level - 1] += at_low + push / between
        if 0 < level < first:
            information[level, level - 1] -= push / between
        for column in range(n_slopes):
            value, index = rows[row, column], first + column
            gradient[index] += weight * (up_to - down_to) * value
            information[index, min(level, first - 1)] -= at_high * value
            information[index, max(level - 1, 0)] -= at_low * value
            for other in range(column + 1):
                information[index, first + other] += (at_high + at_low) * value * rows[row, other]
    return objective


@kernel
def _maximize(
    newton: Newton,
    rows: np.ndarray,
    levels: np.ndarray,
    weights: np.ndarray,
    ridge: float,
    tolerance: float,
) -> None:
    size = len(newton.coefficients)
    restart(newton)
    while take_step(newton, size, _evaluate(newton, rows, levels, weights, ridge), tolerance):
        pass
    _evaluate(newton, rows, levels, weights, ridge)
