"""Gram matrices, and the adjustments to columns that precede them. Arrays hold one column a row."""

from itertools import combinations_with_replacement

import numpy as np
from joblib import Parallel, delayed

from skdag.data._sample import Stratum

_TILE = 1000
_ROUNDING = 1e-10  # the variance that is left of a standardised column that others determine
# A stratum may have fewer rows than a node has parents. Two imagined rows of unrelated values,
# the least that an inverse Wishart prior needs, then keep its likelihood bounded.
_PRIOR_ROWS = 2.0


def compute_gram(design: np.ndarray, n_jobs: int | None) -> np.ndarray:
    """Compute the Gram matrix in tiles that do not depend on ``n_jobs``, so nor do its bits."""
    gram = np.empty((len(design), len(design)))

    def fill(rows: slice, columns: slice) -> None:
        tile = design[rows] @ design[columns].T
        tile /= design.shape[1]
        gram[rows, columns], gram[columns, rows] = tile, tile.T

    cuts = [slice(start, start + _TILE) for start in range(0, len(design), _TILE)]
    Parallel(n_jobs if len(cuts) > 1 else 1, prefer="threads", require="sharedmem")(
        delayed(fill)(*tile) for tile in combinations_with_replacement(cuts, 2)
    )
    return gram


def stratum_grams(
    design: np.ndarray, adjusters: np.ndarray, starts: np.ndarray, strata: list[Stratum]
) -> tuple[np.ndarray, list[float]]:
    """Return the Gram matrix and the size of each stratum, given the adjusters."""
    grams, sizes = [], []
    for transform, size in strata:
        basis = orthonormal_basis(transform(adjusters))
        left = residualize(transform(design), basis, starts)
        sizes.append(max(size - len(basis), 1.0))
        shrinkage = sizes[-1] / (sizes[-1] + _PRIOR_ROWS * (len(strata) > 1))
        grams.append(complete_blocks(compute_gram(left, 1) * shrinkage, starts))
    return np.array(grams), sizes


def _principal_axes(columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the directions in which columns vary, and their standard deviations."""
    variances, axes = np.linalg.eigh(columns @ columns.T / columns.shape[1])
    return axes[:, variances > _ROUNDING], np.sqrt(variances[variances > _ROUNDING])


def whitening_map(columns: np.ndarray) -> np.ndarray:
    """Return the weights of uncorrelated combinations of centred columns, of unit variance."""
    axes, spreads = _principal_axes(columns)
    return axes / spreads


def orthonormal_basis(columns: np.ndarray) -> np.ndarray:
    """Return as many columns of identity covariance as the rank of these, with the same span."""
    return whitening_map(columns).T @ columns


def residualize(columns: np.ndarray, basis: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Take an orthonormal basis out of columns, and whiten each block of them again."""
    left = (columns @ basis.T / -basis.shape[1]) @ basis
    left += columns
    variances = np.vecdot(left, left) / left.shape[1]
    left *= np.where(variances > _ROUNDING, np.maximum(variances, _ROUNDING) ** -0.5, 0)[:, None]
    for variable in np.flatnonzero(np.diff(starts) > 1):
        block = left[starts[variable] : starts[variable + 1]]
        axes, spreads = _principal_axes(block)
        block[:] = axes / spreads @ axes.T @ block
    return left


def complete_blocks(gram: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Set the diagonal blocks to the identity, so that what does not vary explains nothing."""
    np.fill_diagonal(gram, 1.0)
    for variable in np.flatnonzero(np.diff(starts) > 1):
        own = slice(starts[variable], starts[variable + 1])
        gram[own, own] = np.eye(own.stop - own.start)
    return gram
