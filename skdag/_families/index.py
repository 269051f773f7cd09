"""What the kernels share whose likelihood depends on the parents through one linear index.

The coefficients are one of the family's own, the intercept, and the slopes. A family passes over
the rows in blocks: ``compute_index`` fills ``work.rows[0]``, the family overwrites both rows with
each row's derivative in the index and minus its second, and ``accumulate`` adds those up.
"""

import math

import numpy as np

from skdag._families.logit import LogitWork
from skdag._families.newton import Newton
from skdag._families.summary import (
    EFFECTS,
    GAIN,
    LOG_TAU,
    VOLUME,
    Fitter,
    list_predictors,
    summarize_least_squares,
)
from skdag._graph.parents import SIZE
from skdag._linear.lambdas import GramWork
from skdag._numba.compile import subkernel
from skdag._numba.linalg import column_product, invert, log_det

INTERCEPT = 1
RIDGE = 0.05  # only steadies a fit
SEARCH_TOLERANCE = 0.05  # nats


@subkernel
def begin_summary(
    work: GramWork, fitter: Fitter, node: int, parents: np.ndarray, out: np.ndarray
) -> tuple[int, int]:
    """List the predictors in ``work.columns``. Return their number, and the parents' first slope.

    The number is 0 if ``out`` is final: without parents, or without room for their slopes.
    """
    n_given, _ = summarize_least_squares(work, node, parents, out)
    if n_given == 0:
        return 0, 0
    n_adjusters = list_predictors(work, fitter.rows, n_given)
    out[GAIN] = -math.inf
    if n_adjusters + n_given + 2 > len(fitter.logit.newton.information):
        return 0, 0
    return n_adjusters + n_given, n_adjusters + 2


@subkernel
def clear(newton: Newton, n_slopes: int) -> None:
    """Set the derivatives to zero."""
    for index in range(n_slopes + 2):
        newton.gradient[index] = 0.0
        for other in range(index + 1):
            newton.information[index, other] = 0.0


@subkernel
def compute_index(
    work: LogitWork, design: np.ndarray, columns: np.ndarray, start: int, size: int
) -> None:
    """Load the predictors of ``size`` rows, and write their index."""
    for row in range(size):
        work.rows[0, row] = work.newton.coefficients[INTERCEPT]
    for place in range(len(columns)):
        values, slope = design[columns[place], start:], work.newton.coefficients[place + 2]
        for row in range(size):
            work.predictors[place + 1, row] = values[row]
            work.rows[0, row] += slope * values[row]


@subkernel
def accumulate(work: LogitWork, n_slopes: int, size: int) -> None:
    """Add a block's rows to the gradient and the information."""
    weighted = work.levels[0]
    for first in range(n_slopes + 1):
        total = 0.0
        for row in range(size):
            total += work.rows[0, row] * work.predictors[first, row]
            weighted[row] = work.rows[1, row] * work.predictors[first, row]
        work.newton.gradient[INTERCEPT + first] += total
        for second in range(first + 1):
            total = 0.0
            for row in range(size):
                total += weighted[row] * work.predictors[second, row]
            work.newton.information[INTERCEPT + first, INTERCEPT + second] += total


@subkernel
def add_ridge(newton: Newton, n_slopes: int, ridge: float) -> float:
    """Give the slopes a normal prior of this precision, and return the penalty."""
    penalty = 0.0
    for index in range(2, n_slopes + 2):
        newton.gradient[index] -= ridge * newton.coefficients[index]
        newton.information[index, index] += ridge
        penalty += ridge * newton.coefficients[index] ** 2 / 2
    return penalty


@subkernel
def summarize_index(
    newton: Newton,
    starts: np.ndarray,
    parents: np.ndarray,
    first: int,
    n_rows: float,
    out: np.ndarray,
) -> None:
    """Summarise a finished fit, whose factor this inverts. The parents' slopes start at ``first``.

    Effects are in the unit in which an average row has an information of one, as a Gaussian has.
    """
    size = first
    for index in range(parents[SIZE]):
        size += starts[parents[index] + 1] - starts[parents[index]]
    unit = newton.information[INTERCEPT, INTERCEPT] ** 2 / n_rows
    log_precision = log_det(newton.information, first, size)
    out[VOLUME] = ((size - first) * (LOG_TAU + math.log(unit)) - log_precision) / 2
    invert(newton.information, size)
    for index in range(parents[SIZE]):
        width = starts[parents[index] + 1] - starts[parents[index]]
        effect = variance = 0.0
        for column in range(first, first + width):
            effect += newton.coefficients[column] ** 2
            variance += column_product(newton.information, column, column, 0, size)
        out[EFFECTS + 2 * index] = unit * effect
        out[EFFECTS + 2 * index + 1] = unit * variance / width
        first += width
