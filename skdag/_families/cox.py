"""Cox's proportional hazards model with Efron's treatment of ties, and Harrell's concordance.

At a time with ``d`` deaths, the ``l``-th of them faces the risk set less the share ``l / d`` of
each row that dies then. Each death adds its linear predictor to the log partial likelihood, and
takes away the log of the total risk that it faces, times the mean weight of the ``d``.
"""

import math
from typing import NamedTuple

import numpy as np

from skdag._families.newton import HAS_CONVERGED, Newton, restart, take_step
from skdag._numba.compile import kernel, subkernel
from skdag._numba.linalg import cholesky
from skdag._numba.structs import struct

TOLERANCE = 1e-9


class FollowUp(NamedTuple):
    """Rows sorted by stratum, then from the latest time to the earliest, then deaths last."""

    times: np.ndarray
    events: np.ndarray
    strata: np.ndarray
    weights: np.ndarray


@struct
class CoxWork(NamedTuple):
    """The state of a fit, and scratch space."""

    newton: Newton
    values: np.ndarray  # of the predictors, in one row
    means: np.ndarray  # of the predictors, weighted by risk
    # Lower triangles of the sum of risk * outer(z, z), where z is the predictors and then 1.
    at_risk: np.ndarray
    dying: np.ndarray

    @classmethod
    def allocate(cls, size: int) -> "CoxWork":
        """Start a fit of ``size`` coefficients from zero."""
        at_risk, dying = np.zeros((2, size + 1, size + 1))
        return cls(Newton.allocate(size), np.zeros(size), np.zeros(size), at_risk, dying)


@subkernel
def _clear(matrix: np.ndarray) -> None:
    for row in range(len(matrix)):
        for column in range(row + 1):
            matrix[row, column] = 0.0


@subkernel
def _add_moments(moments: np.ndarray, values: np.ndarray, risk: float) -> None:
    size = len(values)
    for first in range(size):
        weighted = risk * values[first]
        moments[size, first] += weighted
        for second in range(first + 1):
            moments[first, second] += weighted * values[second]
    moments[size, size] += risk


@subkernel
def _face_risk_set(work: CoxWork, share_gone: float, weight: float) -> float:
    """Add one death's risk set to the derivatives, and return its weighted log total risk."""
    size, at_risk, dying = len(work.means), work.at_risk, work.dying
    total = at_risk[size, size] - share_gone * dying[size, size]
    for first in range(size):
        work.means[first] = (at_risk[size, first] - share_gone * dying[size, first]) / total
        work.newton.gradient[first] -= weight * work.means[first]
        for second in range(first + 1):
            product = (at_risk[first, second] - share_gone * dying[first, second]) / total
            covariance = product - work.means[first] * work.means[second]
            work.newton.information[first, second] += weight * covariance
    return weight * math.log(total)


@subkernel
def _evaluate(
    work: CoxWork,
    design: np.ndarray,
    columns: np.ndarray,
    rows: np.ndarray,
    follow_up: FollowUp,
    ridge: float,
) -> float:
    """Set the gradient and the information, and return the penalised log partial likelihood."""
    times, events, strata, weights = follow_up
    size, n_rows, values = len(columns), len(rows), work.values
    _clear(work.dying)
    log_likelihood, n_deaths, dead_weight = 0.0, 0, 0.0
    for index in range(size):
        work.newton.gradient[index] = -ridge * work.newton.coefficients[index]
        log_likelihood -= ridge * work.newton.coefficients[index] ** 2 / 2
        for other in range(index + 1):
            work.newton.information[index, other] = ridge * (other == index)
    for row in range(n_rows):
        if row == 0 or strata[row] != strata[row - 1]:
            _clear(work.at_risk)
        log_risk = 0.0
        for index in range(size):
            values[index] = design[columns[index], int(rows[row])]
            log_risk += work.newton.coefficients[index] * values[index]
        risk = weights[row] * math.exp(log_risk)
        _add_moments(work.at_risk, values, risk)
        if events[row]:
            n_deaths += 1
            dead_weight += weights[row]
            log_likelihood += weights[row] * log_risk
            _add_moments(work.dying, values, risk)
            for index in range(size):
                work.newton.gradient[index] += weights[row] * values[index]
        is_tied = row + 1 < n_rows and times[row + 1] == times[row]
        if n_deaths and not (is_tied and strata[row + 1] == strata[row]):
            for death in range(n_deaths):
                log_likelihood -= _face_risk_set(work, death / n_deaths, dead_weight / n_deaths)
            _clear(work.dying)
            n_deaths, dead_weight = 0, 0.0
    return log_likelihood


@subkernel
def maximize(
    work: CoxWork,
    design: np.ndarray,
    columns: np.ndarray,
    rows: np.ndarray,
    follow_up: FollowUp,
    ridge: float,
    tolerance: float,
) -> None:
    """Run Newton's method on some columns of a design. ``rows`` are those of the follow-up."""
    restart(work.newton)
    while True:
        objective = _evaluate(work, design, columns, rows, follow_up, ridge)
        if not take_step(work.newton, len(columns), objective, tolerance):
            return


@kernel
def _fit(
    work: CoxWork,
    design: np.ndarray,
    columns: np.ndarray,
    rows: np.ndarray,
    follow_up: FollowUp,
    ridge: float,
) -> None:
    maximize(work, design, columns, rows, follow_up, ridge, TOLERANCE)
    _evaluate(work, design, columns, rows, follow_up, ridge)
    cholesky(work.newton.information, len(columns))


def fit_cox(work: CoxWork, design: np.ndarray, follow_up: FollowUp, ridge: float = 0.0) -> bool:
    """Fit a design of shape (size, n_rows), and tell whether the fit converged.

    ``ridge`` is the precision of a normal prior on the coefficients.
    """
    _fit(work, design, np.arange(len(design)), np.arange(design.shape[1]), follow_up, ridge)
    return work.newton.progress[HAS_CONVERGED] > 0


@subkernel
def _insert(tree: np.ndarray, rank: int, weight: float) -> None:
    """Add one rank to a Fenwick tree of weights."""
    while rank < len(tree):
        tree[rank] += weight
        rank |= rank + 1


@subkernel
def _weight_below(tree: np.ndarray, rank: int) -> float:
    total = 0.0
    while rank > 0:
        total += tree[rank - 1]
        rank &= rank - 1
    return total


@kernel
def _concordance(ranks: np.ndarray, follow_up: FollowUp, tree: np.ndarray) -> float:
    times, events, strata, weights = follow_up
    concordant = comparable = inserted = earlier_strata = 0.0
    start = n_inserted = 0
    for row in range(len(ranks)):
        if strata[row] != strata[start]:
            start = row
        if not events[row]:
            continue
        # Insert the rows that outlive this one, and the earlier strata, which all rank lower.
        while n_inserted < start or times[n_inserted] > times[row] or not events[n_inserted]:
            _insert(tree, ranks[n_inserted], weights[n_inserted])
            inserted += weights[n_inserted]
            if n_inserted < start:
                earlier_strata = inserted
            n_inserted += 1
        safer = (_weight_below(tree, ranks[row]) + _weight_below(tree, ranks[row] + 1)) / 2
        concordant += weights[row] * (safer - earlier_strata)
        comparable += weights[row] * (inserted - earlier_strata)
    return concordant / comparable if comparable else math.nan


def concordance(risks: np.ndarray, follow_up: FollowUp) -> float:
    """Return the share of comparable pairs whose riskier row fails first; NaN if there are none.

    A death is comparable with each row of its stratum that is known to outlive it. A pair
    counts with the product of its weights.
    """
    # Complex numbers sort by their real part first.
    ranks = np.unique(follow_up.strata + 1j * risks, return_inverse=True)[1]
    return _concordance(ranks, follow_up, np.zeros(len(ranks)))
