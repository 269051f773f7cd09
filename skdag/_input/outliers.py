"""Find rows that lie far out in many columns at once, and pull them in.

One such row, a failed sample or a line of totals, correlates every pair of those columns. Shrinking
all its continuous values by one factor only lowers its weight: it bends no linear relation. Arrays
hold one column a row.
"""

from itertools import product

import numpy as np
from scipy.special import ndtr, ndtri, pdtrc

from skdag._input.warp import quantiles

_CHANCE = 0.02  # of a normal column having a wild cell on a given side
_MAX_OUTLIERS = 5  # on a side; more rows than that are a group, and part of the distribution
_MIN_DISTANCE = 6  # standard deviations, along the row's own direction
_LONG_TAIL = 4  # how many times as far out as any other cell the last of a skewed column may lie


def find_wild_cells(numbers: np.ndarray, ordered: np.ndarray) -> dict[int, np.ndarray]:
    """Return each outlying row with the columns in which it is wild."""
    center, below, above = _center_and_spreads(ordered)
    reach = -ndtri(_CHANCE / numbers.shape[1])
    is_wild = (numbers < center - reach * below) | (numbers > center + reach * above)
    is_suspect = _has_too_many(is_wild)

    # Correlated columns have their extremes in the same rows. Those rows are not far out once
    # the columns' sum is measured by its own spread.
    wild_cells = {}
    for row in np.flatnonzero(is_suspect).tolist():
        columns = np.flatnonzero(is_wild[:, row])
        deviations = np.nan_to_num((numbers[columns] - center[columns]) / (below + above)[columns])
        sums = np.sign(deviations[:, row]) @ np.clip(deviations, -1e6, 1e6)
        if sums[row] > _MIN_DISTANCE * sums[~is_suspect].std() and not _continues_a_trend(
            deviations[:, ~is_suspect], deviations[:, row]
        ):
            wild_cells[row] = columns
    return wild_cells


def _continues_a_trend(others: np.ndarray, own: np.ndarray) -> bool:
    """Tell whether a row is one cell in a long tail, and what the other rows predict from it."""
    if len(own) > _MAX_OUTLIERS:
        return False
    for leader, degree in product(range(len(own)), (1, 2)):
        if abs(own[leader]) > _LONG_TAIL * np.abs(others[leader]).max():
            continue
        powers = np.vander(np.append(others[leader], own[leader]), degree + 1)
        fitted = powers @ np.linalg.lstsq(powers[:-1], others.T)[0]
        spreads = (others.T - fitted[:-1]).std(axis=0)
        is_related = fitted[:-1].std(axis=0) * np.sqrt(others.shape[1]) > _MIN_DISTANCE * spreads
        if np.all(is_related & (abs(own - fitted[-1]) < 3 * spreads + abs(fitted[-1]) / 4)):
            return True
    return False


def find_stray_levels(codes: np.ndarray) -> np.ndarray:
    """Mark the cells of rows that have a level to themselves in too many columns for chance.

    ``codes`` is -1 where missing. Each column keeps at least two levels without those cells.
    """
    is_alone = np.zeros(codes.shape, dtype=bool)
    for k, column in enumerate(codes + 1):
        counts = np.bincount(column)
        if np.count_nonzero(counts[1:] > 1) >= 2:
            is_alone[k] = (counts[column] == 1) & (column > 0)
    return is_alone & _has_too_many(is_alone)


def _has_too_many(is_wild: np.ndarray) -> np.ndarray:
    """Tell for each row whether it has far more wild cells than the other rows do."""
    n_columns, n_rows = is_wild.shape
    counts = np.count_nonzero(is_wild, axis=0)
    usual = (counts.sum() - counts) / (n_rows - 1) + 2 * _CHANCE * n_columns / n_rows
    return (counts > np.maximum(5 * usual, 1)) & (pdtrc(counts - 1, usual) < 0.01 / n_rows)


def _center_and_spreads(ordered: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return medians, and the standard deviations that the lower and the upper tail suggest."""
    n_rows = ordered.shape[1]
    far = -ndtri(min((_MAX_OUTLIERS + 0.5) / n_rows, ndtr(-1)))
    cuts = quantiles(ordered, np.array([-far, -2 / 3, 0, 2 / 3, far]))
    low, first, center, third, high = cuts.T[..., None]
    middle = np.where(high > low, (third - first) * 3 / 4, np.inf)
    below = np.maximum((center - low) / far, middle)
    above = np.maximum((high - center) / far, middle)
    return center, np.where(below > 0, below, above), np.where(above > 0, above, below)


def pull_in(values: np.ndarray, wild_cells: dict[int, np.ndarray], is_free: np.ndarray) -> None:
    """Shrink each outlying row of standardised values, and the wilder it is the further."""
    for row, columns in wild_cells.items():
        values[is_free, row] /= max(np.mean(values[columns, row] ** 2), 1)
