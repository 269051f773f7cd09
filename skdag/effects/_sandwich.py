"""Standard errors that allow for survey weights and for groups of dependent rows.

A coefficient's error is a sum of one term for each group, and the sandwich estimator adds up their
squares. That is too small and too noisy where a few groups, or a few heavy rows, carry most of the
information. So each group's residuals are first inflated by its leverage (CR2, which for single
rows is HC2), and each coefficient gets Satterthwaite's degrees of freedom (Bell and McCaffrey,
2002; Pustejovsky and Tipton, 2018).
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

# Below this leverage, inflating a group's rows one by one changes its variance by at most 2%.
_SLIGHT_LEVERAGE = 0.02
_ROUNDING = 1e-10


class Linearization(NamedTuple):
    """A weighted fit near its optimum. The columns are the intercept and then the predictors."""

    coefficients: np.ndarray
    scores: np.ndarray  # (n_rows, n_columns): each row's term of the gradient
    information: np.ndarray  # minus the Hessian
    regressors: np.ndarray  # (n_rows, n_columns): the design of the equivalent least squares


def inverse_root(matrix: np.ndarray) -> np.ndarray:
    """Return a factor of the pseudo-inverse of a symmetric matrix."""
    values, vectors = np.linalg.eigh(matrix)
    kept = values > _ROUNDING * values[-1]
    return vectors[:, kept] / np.sqrt(values[kept])


def sandwich_errors(
    fit: Linearization, weights: np.ndarray, groups: np.ndarray, columns: slice
) -> tuple[np.ndarray, np.ndarray]:
    """Return the standard errors of some coefficients, and their degrees of freedom."""
    return contrast_errors(fit, weights, groups, np.eye(len(fit.coefficients))[columns])


def contrast_errors(
    fit: Linearization, weights: np.ndarray, groups: np.ndarray, contrasts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the standard errors of ``contrasts @ coefficients``, and their degrees of freedom.

    The error is NaN if a coefficient rests on one group alone, which leaves nothing to compare.
    """
    from statsmodels.stats.sandwich_covariance import cov_cluster

    groups = np.unique(groups, return_inverse=True)[1]
    members = csr_array((np.ones(len(groups)), (groups, np.arange(len(groups)))))
    # In these coordinates the regressors are orthonormal, and a row's leverage is its square.
    whitener, root = inverse_root(fit.regressors.T @ fit.regressors), inverse_root(fit.information)
    basis = fit.regressors @ whitener
    bread = (contrasts @ root @ root.T) @ np.linalg.pinv(whitener.T)

    scores, inflated = _inflate(np.stack([fit.scores @ whitener, basis]), basis, members)
    covariance = cov_cluster((scores @ bread.T, np.eye(len(bread))), groups, use_correction=False)
    influences = (inflated @ bread.T).T
    # Inflation only adds to an influence, but for the part that lies within a single group.
    is_compared = np.square(influences).sum(axis=1) > 0.99 * np.square(bread).sum(axis=1)
    degrees = [_satterthwaite(own, basis, weights, members) for own in influences]
    return np.sqrt(np.where(is_compared, covariance.diagonal(), np.nan)), np.array(degrees)


def _inflate(values: np.ndarray, basis: np.ndarray, members: csr_array) -> np.ndarray:
    """Multiply each group's rows by ``(I - leverage) ** -0.5``, where leverage is a matrix."""
    leverages = np.square(basis).sum(axis=1)
    inflated = values * _inflation(leverages)[:, None]
    is_heavy = (members @ leverages > _SLIGHT_LEVERAGE) & (np.diff(members.indptr) > 1)
    for group in np.flatnonzero(is_heavy):
        rows = members.indices[members.indptr[group] : members.indptr[group + 1]]
        shares, axes = np.linalg.eigh(basis[rows].T @ basis[rows])
        inflated[:, rows] = values[:, rows] @ (axes * _inflation(shares)) @ axes.T
    return inflated


def _inflation(leverages: np.ndarray) -> np.ndarray:
    """A leverage of 1, such as that of a group's own indicator, leaves no residual to inflate."""
    return (leverages < 1 - 1e-6) / np.sqrt(np.maximum(1 - leverages, 1e-6))


def _satterthwaite(
    influence: np.ndarray, basis: np.ndarray, weights: np.ndarray, members: csr_array
) -> float:
    """Return ``trace(M) ** 2 / trace(M @ M)``, for the covariance ``M`` of the groups' terms.

    It is taken under independent errors of one variance. The residuals are those errors less their
    projection on the basis, so ``M`` is a diagonal plus ``left @ right.T`` of low rank.
    """
    diagonal = members @ (weights * influence**2)
    plain, weighted = (members @ (own[:, None] * basis) for own in [influence, weights * influence])
    left = np.hstack([plain, weighted])
    right = np.hstack([plain @ ((basis.T * weights) @ basis) - weighted, -plain])
    low_rank, product = (left * right).sum(axis=1), right.T @ left
    squares = diagonal @ (diagonal + 2 * low_rank) + (product * product.T).sum()
    return max((diagonal + low_rank).sum() ** 2 / squares, 1.0) if squares > 0 else 1.0
