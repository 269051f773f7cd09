"""Cheap summaries of residuals. Arrays hold one column a row."""

import numpy as np

CLIP = 3.0  # standard deviations, so that a few rows cannot decide


def spaced_rows(n_rows: int, wanted: float) -> slice:
    """Return about so many rows, evenly spaced."""
    return slice(None, None, max(round(n_rows / wanted), 1))


def standardize(columns: np.ndarray, clip: float = CLIP) -> np.ndarray:
    """Return the columns with mean zero and unit variance, clipped, in single precision."""
    columns = (columns - columns.mean(axis=1, keepdims=True)).astype(np.float32, copy=False)
    columns /= np.sqrt(np.vecdot(columns, columns) / columns.shape[1] + 1e-9)[:, None]
    return columns.clip(-clip, clip, out=columns)


def shape_statistic(columns: np.ndarray) -> np.ndarray:
    """Measure the skew and tails of standardised and clipped columns.

    Times the rows, it is a chi-square of two degrees of freedom if they are normal.
    """
    values = standardize(columns, np.inf)
    sizes = np.abs(values)
    # Both means have these moments for a standard normal sample that was clipped like this.
    skew = (values * sizes).mean(axis=1) / 0.655
    tails = (sizes.mean(axis=1) - 0.7991) / 0.203
    return skew**2 + tails**2
