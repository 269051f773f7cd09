"""Find the precision to which numbers were saved. Arrays hold one column a row."""

import numpy as np

from skdag._input.text import MAX_CODES

_MAX_DIGITS = 9  # enough to print any float32
_SINGLE, _DOUBLE = 2.0**-23, 2.0**-46  # relative errors; the second allows for some arithmetic


def rounding_steps(numbers: np.ndarray) -> np.ndarray:
    """Return the spacing of the grid that each cell lies on.

    A column may have fixed decimals, fixed significant digits, or single precision.
    """
    sizes = np.nan_to_num(np.abs(numbers))
    with np.errstate(over="ignore"):
        is_single = (sizes == sizes.astype(np.float32)).all(axis=1, keepdims=True)
    tolerances = sizes * np.where(is_single, _SINGLE, _DOUBLE)
    decades = 10 ** np.floor(np.log10(sizes, out=np.full_like(sizes, -99), where=sizes > 1e-99))
    decimals, digits = (
        _coarsest_grid(sizes, units, tolerances) for units in (np.ones_like(sizes), decades)
    )
    is_short = is_single | digits.any(axis=1, keepdims=True)
    floating = 4 * np.where(is_short, _SINGLE, _DOUBLE) * sizes
    return np.maximum(np.maximum(decimals, digits), floating)


def relation_steps(numbers: np.ndarray) -> np.ndarray:
    """Like :func:`rounding_steps`, for the columns of one relation.

    Whole numbers are exact counts, unless all the columns are whole and take many values. Or the
    noise of a real measurement would pass for the rounding of its causes.
    """
    steps = rounding_steps(numbers)
    is_whole = (numbers == np.round(numbers)).all(axis=1)
    if not (is_whole.all() and all(len(np.unique(own)) > MAX_CODES for own in numbers)):
        steps[is_whole] = _DOUBLE * np.abs(numbers[is_whole])
    return steps


def _coarsest_grid(sizes: np.ndarray, units: np.ndarray, tolerances: np.ndarray) -> np.ndarray:
    """Divide the units by ten until a column's cells are multiples of them; 0 if none are."""
    steps = np.zeros_like(sizes)
    for digits in reversed(range(_MAX_DIGITS)):
        grid = units / 10**digits
        with np.errstate(over="ignore"):
            fits = (np.abs(sizes - np.round(sizes / grid) * grid) <= tolerances).all(axis=1)
        steps[fits] = grid[fits]
    return steps
