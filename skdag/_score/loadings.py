"""What a family gains if some hidden factors need not act on its node.

The scores of the factors are covariates, so each regression has them all. But a factor acts on only
a share of the nodes, and reaches others through their parents. The right parents leave such a
loading at zero, and a reversed arrow does not: the factor serves as an instrument would. Each
loading therefore adds the Savage-Dickey ratio of its spike, weighed by the factor's share. A factor
that acts on all nodes adds nothing.
"""

import math
from typing import NamedTuple

import numpy as np

from skdag._linear.lambdas import GramWork, factorize_family
from skdag._numba.compile import detached
from skdag._numba.structs import struct
from skdag.data import Dataset

_RIDGE = 1e-6  # a column may be all but a factor


@struct
class Loadings(NamedTuple):
    """The factors' side of any regression among the adjusted columns, and its prior."""

    totals: np.ndarray  # (n_factors, n_columns): a column's slopes, in its residual deviations
    variances: np.ndarray  # by factor: the sampling variance of those
    shares: np.ndarray  # by factor: of the loadings that are not zero
    slabs: np.ndarray  # by factor: the variance of such a loading
    projections: np.ndarray  # scratch, for each column

    @classmethod
    def none(cls) -> "Loadings":
        """Return those of a table without factors."""
        return cls(np.zeros((0, 0)), *np.zeros((4, 0)))

    @classmethod
    def of(
        cls, data: Dataset, given: Dataset, scores: np.ndarray, prior: tuple[np.ndarray, np.ndarray]
    ) -> "Loadings":
        """Regress a table's columns on scores. ``given`` is what those leave of it."""
        weights = data.row_weights / data.size
        scores = scores.T - (weights @ scores)[:, None]
        scores -= (scores * weights) @ data.adjusters.T @ data.adjusters
        precision = np.linalg.pinv((scores * weights) @ scores.T)
        totals = precision @ ((scores * weights) @ data.design.T)
        for own in map(slice, data.starts, data.starts[1:]):
            left = (given.design[own] * weights) @ data.design[own].T
            totals[:, own] = totals[:, own] @ np.linalg.inv(left + _RIDGE * np.eye(len(left)))
        variances = precision.diagonal().clip(_RIDGE) / given.size
        return cls(totals, variances, *prior, np.zeros(len(data.design)))


@detached
def weigh_loadings(work: GramWork, loadings: Loadings, node: int, parents: np.ndarray) -> float:
    """Return the log Bayes factor of loadings that may be zero, against ones that may not."""
    n_given, size = factorize_family(work, 0, node, parents)
    total, projections = 0.0, loadings.projections
    for factor in range(len(loadings.shares)):
        share, slab = loadings.shares[factor], loadings.slabs[factor]
        variance = loadings.variances[factor]
        for row in range(size):  # the slope of what the earlier columns leave of each
            slope = loadings.totals[factor, work.columns[row]]
            for column in range(row):
                slope -= work.factor[row, column] * projections[column]
            slope = projections[row] = slope / work.factor[row, row]
            if row >= n_given:
                exponent = slope**2 / 2 * (1 / (variance + slab) - 1 / variance)
                ratio = math.sqrt(1 + slab / variance) * math.exp(exponent)
                total += math.log(share + (1 - share) * ratio)
            variance += slope**2 / work.sizes[0]
    return total
