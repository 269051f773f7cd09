"""Steps of regressions whose coefficients are penalised in groups, one group to a variable.

Coefficients and gradients have shape (n_responses, n_columns). A variable's columns are
orthonormal, so the best coefficients for one group, the others held, are a soft threshold.
A weight of 0 leaves a group unpenalised, and an infinite weight keeps it out.
"""

import math

import numpy as np

from skdag._linear.gram import append_columns
from skdag._numba.compile import kernel, subkernel

_MAX_UPDATES = 2e8  # of one call, so that it ends within a second
_MAX_SWEEPS = 2000


@subkernel
def _norm(values: np.ndarray, start: int, stop: int) -> float:
    total = 0.0
    for response in range(len(values)):
        for column in range(start, stop):
            total += values[response, column] ** 2
    return math.sqrt(total)


@subkernel
def _shrinkage(norm: float, threshold: float) -> float:
    """Return the factor by which a soft threshold scales a group."""
    return 1 - threshold / norm if norm > threshold else 0.0


@subkernel
def _update_group(
    gram: np.ndarray,
    coefficients: np.ndarray,
    gradient: np.ndarray,
    start: int,
    stop: int,
    threshold: float,
    tracked: np.ndarray,
) -> float:
    """Optimise a group, update the ``tracked`` columns' gradient, and return the largest move."""
    total = 0.0
    for response in range(len(gradient)):
        for column in range(start, stop):
            total += (coefficients[response, column] + gradient[response, column]) ** 2
    factor, largest = _shrinkage(math.sqrt(total), threshold), 0.0
    for response in range(len(gradient)):
        for column in range(start, stop):
            old = coefficients[response, column]
            move = factor * (old + gradient[response, column]) - old
            if move != 0:
                coefficients[response, column] = old + move if factor else 0.0
                largest = max(largest, abs(move))
                for other in tracked:
                    gradient[response, other] -= move * gram[column, other]
    return largest


@subkernel
def _refresh_gradient(
    gram: np.ndarray,
    targets: np.ndarray,
    coefficients: np.ndarray,
    gradient: np.ndarray,
    columns: np.ndarray,
) -> float:
    """Set each column's covariance with the residuals, and return their summed variance."""
    unexplained = float(len(targets))
    for response in range(len(targets)):
        for other in range(len(gram)):
            gradient[response, other] = targets[response, other]
        for column in columns:
            coefficient = coefficients[response, column]
            for other in range(len(gram)):
                gradient[response, other] -= coefficient * gram[column, other]
        for column in columns:
            covariances = targets[response, column] + gradient[response, column]
            unexplained -= coefficients[response, column] * covariances
    return unexplained


@kernel
def descend(
    gram: np.ndarray,
    starts: np.ndarray,
    weights: np.ndarray,
    targets: np.ndarray,
    coefficients: np.ndarray,
    gradient: np.ndarray,
    scratch: np.ndarray,
    lam: float,
    tau: float,
    tolerance: float,
) -> tuple[float, bool]:
    """Run coordinate descent for least squares, on the groups that are in or want to enter.

    The threshold of a group ``b`` is ``lam * weight / (1 + |b| / tau)``: the log penalty, and
    the lasso if ``tau`` is infinite. ``scratch`` has two rows of one integer for each column.
    Return the residual variance, summed over responses, and whether no other group wants to enter.
    """
    groups, columns = scratch[0], scratch[1]
    n_groups = n_columns = 0
    for group in range(len(weights)):
        start, stop = starts[group], starts[group + 1]
        if _norm(coefficients, start, stop) or _norm(gradient, start, stop) > lam * weights[group]:
            groups[n_groups] = group
            n_groups += 1
            n_columns = append_columns(starts, group, columns, n_columns)

    tracked = columns[:n_columns]
    for _ in range(min(1 + int(_MAX_UPDATES / (1 + len(targets) * n_columns**2)), _MAX_SWEEPS)):
        largest = 0.0
        for group in groups[:n_groups]:
            start, stop = starts[group], starts[group + 1]
            threshold = lam * weights[group] / (1 + _norm(coefficients, start, stop) / tau)
            move = _update_group(gram, coefficients, gradient, start, stop, threshold, tracked)
            largest = max(largest, move)
        if largest <= tolerance:
            break

    unexplained = _refresh_gradient(gram, targets, coefficients, gradient, tracked)
    for group in range(len(weights)):
        start, stop = starts[group], starts[group + 1]
        wants_in = _norm(gradient, start, stop) > lam * weights[group] + tolerance
        if wants_in and not _norm(coefficients, start, stop):
            return unexplained, False
    return unexplained, True


@kernel
def soft_threshold(values: np.ndarray, starts: np.ndarray, thresholds: np.ndarray) -> float:
    """Shrink each group in place, and return the sum of its new norm times its threshold."""
    penalty = 0.0
    for group in range(len(thresholds)):
        start, stop = starts[group], starts[group + 1]
        norm = _norm(values, start, stop)
        factor = _shrinkage(norm, thresholds[group])
        penalty += factor * norm * thresholds[group]
        for response in range(len(values)):
            for column in range(start, stop):
                values[response, column] *= factor
    return penalty
