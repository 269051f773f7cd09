"""Blur the value that most rows of a continuous column share, such as the zero of sparse counts.

No monotone map makes such a column normal. If two of them happen to be off their usual value in
the same few rows, a Gaussian model sees a strong relation. Noise in the tied cells takes that
away. It also weakens true relations, so a column gets only as much as it needs: none if the rows
are many or there is no second such column, and little if counts alone show that it has a partner.
"""

import numpy as np
from scipy.special import rel_entr

# The skewness of a chance correlation, times the log of the number of columns that may have one.
_MAX_SKEWNESS, _MAX_SKEWNESS_WITH_PARTNER = 0.35, 1.5
_BATCH_SIZE = 512


def tie_spreads(values: np.ndarray, is_continuous: np.ndarray) -> dict[int, np.ndarray]:
    """Return, for each column that needs noise, its size in each row, in standard deviations.

    ``values`` has shape (n_rows, n_columns). A size has the sign of the column's skewness, so
    that negating the column negates its noise.
    """
    columns = np.flatnonzero(is_continuous & (values[1:] == values[:-1]).any(axis=0))
    cells = values[:, columns]
    n_rows = np.count_nonzero(~np.isnan(cells), axis=0)
    is_tied = cells == np.sort(cells, axis=0)[n_rows // 2, np.arange(len(columns))]
    is_lumpy = 2 * is_tied.sum(axis=0) > n_rows
    if is_lumpy.sum() < 2:
        return {}
    columns, cells, n_rows, is_tied = (x[..., is_lumpy] for x in (columns, cells, n_rows, is_tied))

    cells = (cells - np.nanmean(cells, axis=0)) / np.nanstd(cells, axis=0)
    skewness, kurtosis = np.nanmean(cells**3, axis=0), np.nanmean(cells**4, axis=0) - 3
    has_partner = _has_partner(~is_tied & ~np.isnan(cells))
    # A chance correlation has the product of its columns' skewnesses over the root of the rows.
    allowed = np.where(has_partner, _MAX_SKEWNESS_WITH_PARTNER, _MAX_SKEWNESS)
    allowed *= np.sqrt(n_rows) / np.log(len(columns))
    inflation = np.maximum(np.cbrt(skewness**2 / allowed), np.sqrt(kurtosis.clip(0) / 2 / allowed))
    spreads = np.copysign(np.sqrt((inflation - 1).clip(0) / is_tied.mean(axis=0)), skewness)
    return {int(columns[k]): spreads[k] * is_tied[:, k] for k in np.flatnonzero(spreads)}


def _has_partner(is_off: np.ndarray) -> np.ndarray:
    """Tell which columns are off their tie in the same rows as another, beyond chance (G-test)."""
    n_rows, n_columns = is_off.shape
    shares = is_off.mean(axis=0)
    scaled = ((is_off - shares) / np.sqrt(shares * (1 - shares))).astype(np.float32)
    closest = np.empty(n_columns, dtype=np.intp)
    for start in range(0, n_columns, _BATCH_SIZE):
        closeness = scaled[:, start : start + _BATCH_SIZE].T @ scaled
        np.fill_diagonal(closeness[:, start:], -np.inf)
        closest[start : start + _BATCH_SIZE] = closeness.argmax(axis=1)
    gains = sum(
        rel_entr((own & other).mean(axis=0), own.mean(axis=0) * other.mean(axis=0))
        for own in (is_off, ~is_off)
        for other in (is_off[:, closest], ~is_off[:, closest])
    )
    return n_rows * gains > 2 * np.log(n_columns) + 2
