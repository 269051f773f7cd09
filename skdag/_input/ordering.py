"""Order columns and levels by their contents.

A seeded search visits variables by number. If the numbers depend only on what the columns hold,
then renaming, reordering, rescaling or relabelling cannot change the graph. Every key below is a
smooth function of the cells, so that rounding them rarely changes the order.
"""

import numpy as np


def sort_keys(values: np.ndarray, codes: np.ndarray) -> tuple[np.ndarray, list[np.ndarray]]:
    """Return a key for each continuous, then each categorical column, and the order of levels.

    ``values`` holds one standardised column a row, and ``codes`` one column of level codes a row,
    with -1 where missing. Levels are ordered from the commonest.
    """
    magnitudes = np.abs(values)
    magnitudes[np.isnan(magnitudes)] = -1
    weights = _row_weights(magnitudes, codes)
    keys, level_orders = list(magnitudes @ weights / len(weights)), []
    for column in codes + 1:
        counts = np.bincount(column)[1:]
        means = np.bincount(column, weights)[1:] / counts
        keys.append(counts @ counts / len(column) ** 2 + means.std())
        level_orders.append(np.lexsort((means, -counts)))
    return np.array(keys), level_orders


def _row_weights(magnitudes: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Give each row a number of its own, which tells columns with equal marginals apart."""
    weights = magnitudes.sum(axis=0)
    for column in codes + 1:
        weights += np.sqrt(np.bincount(column) / len(column))[column]
    weights /= len(magnitudes) + len(codes)
    # Only a perfectly symmetric table is left for the order of its rows to decide.
    return weights + 1e-7 * np.random.default_rng(0).random(len(weights))
