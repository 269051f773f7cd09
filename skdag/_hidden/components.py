"""Principal components and their rotation, from which factors start."""

from collections.abc import Callable

import numpy as np

_DEPTH, _SPARE = 6, 3  # they find an eigenvalue at the edge of the bulk to about 1%
_VARIMAX_STEPS = 30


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


def varimax(loadings: np.ndarray) -> np.ndarray:
    """Return the rotation that makes loadings sparsest, by Kaiser's criterion."""
    rotation = np.eye(loadings.shape[1])
    for _ in range(_VARIMAX_STEPS):
        rotated = loadings @ rotation
        squares = rotated**2
        left, _, right = np.linalg.svd(loadings.T @ (rotated * (squares - squares.mean(axis=0))))
        rotation = left @ right
    return rotation
