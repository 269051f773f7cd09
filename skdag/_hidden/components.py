"""Principal components and their rotation, from which factors start."""

from collections.abc import Callable

import numpy as np

_DEPTH, _SPARE = 6, 3  # they find an eigenvalue at the edge of the bulk to about 1%
_VARIMAX_STEPS = 30
_PURSUIT_STEPS = 60
_LARGE, _SMALL = 0.1, 0.01  # partial correlations
_RIDGE = 1e-6


def leading_components(
    times: Callable[[np.ndarray], np.ndarray], size: int, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the largest eigenvalues, and their vectors, of a matrix known by its products.

    This is the block Krylov method. Its cost is fixed, where ARPACK would take long to tell
    apart the nearly equal eigenvalues of noise.
    """
    if size <= (count + _SPARE) * _DEPTH:
        basis = np.eye(size)
    else:
        blocks = [np.random.default_rng(0).normal(size=(size, count + _SPARE))]
        for _ in range(_DEPTH):
            blocks.append(np.linalg.qr(times(blocks[-1]))[0])
        basis = np.linalg.qr(np.hstack(blocks[1:]))[0]
    values, vectors = np.linalg.eigh(basis.T @ times(basis))
    return values[::-1][:count], basis @ vectors[:, ::-1][:, :count]


def low_rank_of_precision(gram: np.ndarray, widths: np.ndarray, n_rows: float) -> np.ndarray:
    """Return weights on the columns, one set for each factor that their precision matrix shows.

    That matrix is the graph's, which is sparse, less one of low rank (Chandrasekaran, Parrilo and
    Willsky, 2012). Principal component pursuit parts the two, at its usual penalty (Candes et al.,
    2011). Entries count by Huber's loss, whose bend comes down to the size of their noise.
    """
    precision = np.linalg.inv(gram + _RIDGE * np.eye(len(gram)))
    roots = np.sqrt(precision.diagonal())
    partial, owners = -precision / np.outer(roots, roots), np.repeat(range(len(widths)), widths)
    is_between, loadings = owners[:, None] != owners, np.zeros((len(gram), 0))
    for bend in np.geomspace(_LARGE, max(n_rows**-0.5, _SMALL), _PURSUIT_STEPS):
        low_rank = loadings @ loadings.T
        values, vectors = np.linalg.eigh(
            low_rank + is_between * (partial - low_rank).clip(-bend, bend)
        )
        values -= bend * np.sqrt(len(gram))
        loadings = vectors[:, values > 0] * np.sqrt(values[values > 0])
    return loadings[:, ::-1] * roots[:, None]


def varimax(loadings: np.ndarray) -> np.ndarray:
    """Return the rotation that makes loadings sparsest, by Kaiser's criterion."""
    rotation = np.eye(loadings.shape[1])
    for _ in range(_VARIMAX_STEPS):
        rotated = loadings @ rotation
        squares = rotated**2
        left, _, right = np.linalg.svd(loadings.T @ (rotated * (squares - squares.mean(axis=0))))
        rotation = left @ right
    return rotation
