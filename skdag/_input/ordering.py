"""Order columns and levels by their contents.

A seeded search visits variables by number. If the numbers depend only on what the columns hold,
then renaming, reordering, rescaling or relabelling cannot change the graph. Every key below is a
smooth function of the cells, so that rounding them rarely changes the order.
"""

from collections.abc import Iterator

import numpy as np

from skdag._parallel import batches

_BATCH_SIZE = 32


def sort_keys(values: np.ndarray, codes: np.ndarray) -> tuple[np.ndarray, list[np.ndarray]]:
    """Return a key for each continuous, then each categorical column, and the order of levels.

    ``values`` holds one standardised column a row, and ``codes`` one column of level codes a row,
    with -1 where missing. Levels are ordered from the commonest.
    """
    weights = _row_weights(values, codes)
    keys = [key for own in _magnitudes(values) for key in own @ weights / len(weights)]
    level_orders = []
    for column in codes + 1:
        counts = np.bincount(column)[1:]
        means = np.bincount(column, weights)[1:] / counts
        keys.append(counts @ counts / len(column) ** 2 + means.std())
        level_orders.append(np.lexsort((means, -counts)))
    return np.array(keys), level_orders


def _magnitudes(values: np.ndarray) -> Iterator[np.ndarray]:
    """Yield a few columns' absolute values at a time, with -1 where missing."""
    return (np.fmax(np.abs(own), -1) for own in batches(values, _BATCH_SIZE))


def _row_weights(values: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Give each row a number of its own, which tells columns with equal marginals apart."""
    weights = sum((own.sum(axis=0) for own in _magnitudes(values)), np.zeros(values.shape[1]))
    for column in codes + 1:
        weights += np.sqrt(np.bincount(column) / len(column))[column]
    weights /= len(values) + len(codes)
    # Only a perfectly symmetric table is left for the order of its rows to decide.
    return weights + 1e-7 * np.random.default_rng(0).random(len(weights))
