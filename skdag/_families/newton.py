"""Newton's method with step halving, for any concave objective.

The caller owns the loop, so that the objective needs no common signature::

    restart(newton)
    while take_step(newton, size, evaluate(newton, ...), tolerance):
        pass

``evaluate`` returns the objective at ``newton.coefficients``, and sets the gradient and the lower
triangle of the information there.
"""

import math
from typing import NamedTuple

import numpy as np

from skdag._numba.compile import subkernel
from skdag._numba.linalg import cholesky, solve
from skdag._numba.structs import struct

_MAX_STEPS = 60
_FIRST_STEP = 2.0  # longer steps can land where the objective is too flat to lead back

# The entries of ``Newton.progress``.
MAXIMUM, HAS_CONVERGED, _N_STEPS = range(3)


@struct
class Newton(NamedTuple):
    """The state of a fit."""

    coefficients: np.ndarray
    gradient: np.ndarray
    step: np.ndarray
    information: np.ndarray  # minus the Hessian; its Cholesky factor once a fit has ended
    progress: np.ndarray

    @classmethod
    def allocate(cls, size: int, with_information: bool = True) -> "Newton":
        """Start a fit of up to ``size`` coefficients from zero."""
        coefficients, gradient, step = np.zeros((3, size))
        information = np.zeros((size * with_information,) * 2)
        return cls(coefficients, gradient, step, information, np.zeros(3))


@subkernel
def restart(newton: Newton) -> None:
    """Begin a fit at the present coefficients."""
    newton.progress[MAXIMUM] = -math.inf
    newton.progress[HAS_CONVERGED] = newton.progress[_N_STEPS] = 0


@subkernel
def _move(newton: Newton, size: int, scale: float, direction: float) -> None:
    """Scale the step, and go along it or back."""
    for index in range(size):
        newton.step[index] *= scale
        newton.coefficients[index] += direction * newton.step[index]


@subkernel
def _find_step(newton: Newton, size: int) -> tuple[float, float]:
    """Set the full step. Return the rise that it promises, and the share of it that is safe."""
    for index in range(size):
        newton.step[index] = newton.gradient[index]
    cholesky(newton.information, size)
    solve(newton.information, size, newton.step)
    promised, longest, limit = 0.0, 0.0, _FIRST_STEP
    for index in range(size):
        promised += newton.step[index] * newton.gradient[index] / 2
        longest = max(longest, abs(newton.step[index]))
        limit = max(limit, abs(newton.coefficients[index]) / 2)
    return promised, limit / max(longest, limit)


@subkernel
def take_step(newton: Newton, size: int, objective: float, tolerance: float) -> bool:
    """Move the coefficients, and tell whether to go on.

    The fit has converged when a step promises less than ``tolerance``. That step is taken, and
    counted in the maximum, without a check. Out of steps, it returns to the best point seen.
    """
    progress = newton.progress
    progress[_N_STEPS] += 1
    if math.isfinite(objective) and objective >= progress[MAXIMUM]:
        promised, share = _find_step(newton, size)
        _move(newton, size, share, 1.0)
        progress[HAS_CONVERGED] = promised < tolerance
        progress[MAXIMUM] = objective + promised * progress[HAS_CONVERGED]
    else:  # too far: go half the way back
        _move(newton, size, 0.5, -1.0)
        cholesky(newton.information, size * (progress[_N_STEPS] == _MAX_STEPS))
    if progress[_N_STEPS] == _MAX_STEPS and not progress[HAS_CONVERGED]:
        _move(newton, size, 1.0, -1.0)
    return progress[_N_STEPS] < _MAX_STEPS and not progress[HAS_CONVERGED]
