"""Order columns and levels by their contents.

A seeded search visits variables by number. If the numbers depend only on what the columns hold,
then renaming, reordering, rescaling or relabelling cannot change the graph. Every key below is a
smooth function of the cells, so that rounding them rarely changes the order.
"""

import numpy as np


def row_weights(magnitudes: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Give each row a number that tells columns with equal marginals apart.

    ``magnitudes`` holds the absolute standardised values of the continuous columns and ``codes``
    the level codes of the others, one column a row. Both are -1 where missing.
    """
    weights = magnitudes.sum(axis=0)
    for column in codes + 1:
        weights += np.sqrt(np.bincount(column) / len(column))[column]
    weights /= len(magnitudes) + len(codes)
    # Only a perfectly symmetric table is left for the order of its rows to decide.
    return weights + 1e-7 * np.random.default_rng(0).random(len(weights))


def continuous_keys(magnitudes: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the sort key of each continuous column."""
    return magnitudes @ weights / len(weights)


def order_levels(codes: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, float]:
    """Return a categorical column's levels, commonest first, and the column's sort key."""
    counts = np.bincount(codes + 1)[1:]
    means = np.bincount(codes + 1, weights)[1:] / counts
    return np.lexsort((means, -counts)), float(counts @ counts / len(codes) ** 2 + means.std())
