"""What a family's kernel keeps of a fit: all that the marginal likelihood needs under any prior.

A summary is a row of numbers, laid out by the constants below. Effects are standardised: in
residual standard deviations, or in log odds, for each standard deviation of the parent.
"""

import math
from typing import NamedTuple

import numpy as np

from skdag._families.cells import N_VARIANTS, CellWork, Rows
from skdag._families.logit import LogitWork
from skdag._graph.parents import SIZE, Lists
from skdag._linear.lambdas import GramWork, factorize_family
from skdag._numba.compile import subkernel
from skdag._numba.linalg import column_product, invert, log_det
from skdag._numba.structs import struct

GAIN = 0  # the additive model's log-likelihood, less that of having no parents
VOLUME = 1  # the log volume of the effects' posterior, by Laplace's method
VARIANTS = 2  # log Bayes factors of the family's variants; minus infinity for one not fitted
EFFECTS = VARIANTS + N_VARIANTS  # for each parent: squared effect size, and sampling variance

UNFIT = -1e7  # the score, for each parent, of a set too large for any model
LOG_TAU = math.log(2 * math.pi)


@struct
class Fitter(NamedTuple):
    """Data and scratch space for the fits."""

    rows: Rows
    shares: np.ndarray  # of each categorical variable's levels
    excess_kurtosis: np.ndarray  # by node; not below 0
    baselines: np.ndarray  # by node: see ``Family.baseline``
    responses: np.ndarray  # each ``Family.response``, stacked
    response_rows: np.ndarray  # by node: where its own begins
    reads_rows: np.ndarray  # by node: whether a fit is dear enough to cache
    set_rows: Lists  # by node: those of an intervention on it
    regresses_by_cell: bool
    has_tables: bool
    logit: LogitWork
    cells: CellWork


@subkernel
def summarize_factor(
    work: GramWork, n_rows: float, parents: np.ndarray, n_given: int, size: int, out: np.ndarray
) -> None:
    """Summarise least squares from the family's factor, which this inverts."""
    out[GAIN] = -n_rows / 2 * log_det(work.factor, n_given, size)
    spread = n_given * (LOG_TAU - math.log(n_rows)) - log_det(work.factor, 0, n_given)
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
def summarize_least_squares(
    work: GramWork, node: int, parents: np.ndarray, out: np.ndarray
) -> tuple[int, int]:
    """Summarise the Gaussian model of a node's stand-in columns, with no variants.

    Return the numbers of the parents' columns and of all. ``work`` keeps the inverted factor.
    """
    gain, n_given, size = 0.0, 0, 0
    for stratum in range(len(work.sizes)):
        n_given, size = factorize_family(work, stratum, node, parents)
        summarize_factor(work, work.sizes[stratum], parents, n_given, size, out)
        gain += out[GAIN]
    out[GAIN] = gain
    for variant in range(N_VARIANTS):
        out[VARIANTS + variant] = -math.inf
    return n_given, size


@subkernel
def list_predictors(work: GramWork, rows: Rows, n_given: int) -> int:
    """Put the adjusters before the parents' ``work.columns``, and return how many those are."""
    n_adjusters = len(rows.predictors) - work.starts[-1]
    for index in range(n_given - 1, -1, -1):
        work.columns[n_adjusters + index] = work.columns[index]
    for index in range(n_adjusters):
        work.columns[index] = work.starts[-1] + index
    return n_adjusters
