"""Find rows that lie far out in many columns at once, and pull them in.

One such row, a failed sample or a line of totals, correlates every pair of those columns. Shrinking
all its values by one factor only lowers its weight: it bends no linear relation. Arrays hold one
continuous column a row.
"""

import numpy as np
from scipy.special import ndtr, ndtri, pdtrc

from skdag._input.warp import quantiles

_CHANCE = 0.02  # of a normal column having a wild cell on a given side
_MIN_DISTANCE = 6  # standard deviations, along the row's own direction


def find_wild_cells(numbers: np.ndarray, ordered: np.ndarray) -> dict[int, np.ndarray]:
    """Return each outlying row with the columns in which it is wild."""
    n_columns, n_rows = numbers.shape
    center, below, above = _center_and_spreads(ordered)
    reach = -ndtri(_CHANCE / n_rows)
    is_wild = (numbers < center - reach * below) | (numbers > center + reach * above)
    counts = np.count_nonzero(is_wild, axis=0)
    usual = (counts.sum() - counts) / (n_rows - 1) + 2 * _CHANCE * n_columns / n_rows
    is_suspect = (counts > np.maximum(5 * usual, 1)) & (pdtrc(counts - 1, usual) < 0.01 / n_rows)

    # Correlated columns have their extremes in the same rows. Those rows are not far out once
    # the columns' sum is measured by its own spread.
    wild_cells = {}
    for row in np.flatnonzero(is_suspect).tolist():
        columns = np.flatnonzero(is_wild[:, row])
        deviations = np.nan_to_num((numbers[columns] - center[columns]) / (below + above)[columns])
        sums = np.sign(deviations[:, row]) @ np.clip(deviations, -1e6, 1e6)
        if sums[row] > _MIN_DISTANCE * sums[~is_suspect].std():
            wild_cells[row] = columns
    return wild_cells


def _center_and_spreads(ordered: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return medians, and the standard deviations that the lower and the upper tail suggest."""
    n_rows = ordered.shape[1]
    far = -ndtri(min((2.5 + min(n_rows // 200, 8)) / n_rows, ndtr(-1)))
    cuts = quantiles(ordered, np.array([-far, -2 / 3, 0, 2 / 3, far]))
    low, first, center, third, high = cuts.T[..., None]
    middle = np.where(high > low, (third - first) * 3 / 4, np.inf)
    below, above = (
        np.maximum((center - low) / far, middle),
        np.maximum((high - center) / far, middle),
    )
    return center, np.where(below > 0, below, above), np.where(above > 0, above, below)


def pull_in(values: np.ndarray, wild_cells: dict[int, np.ndarray], is_free: np.ndarray) -> None:
    """Shrink each outlying row of standardised values until its wild cells are ordinary."""
    for row, columns in wild_cells.items():
        values[is_free, row] /= max(np.sqrt(np.mean(values[columns, row] ** 2)), 1)
