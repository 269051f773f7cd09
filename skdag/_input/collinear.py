"""Propose sets of columns of which one may be a linear combination of the others.

The cost is bounded: both methods use a sample of the rows, and the second a sample of the columns.
Arrays hold one standardised column a row.
"""

from collections.abc import Iterator

import numpy as np
from scipy.linalg import cho_factor, cho_solve, lapack

from skdag._input.rounding import rounding_steps

MAX_UNEXPLAINED = 0.02  # of a column's variance; past it, rounding is too coarse to tell
SPARE_ROWS = 10  # beyond the number of coefficients
_MIN_T = 5  # of a coefficient that belongs to a relation
_SLACK = 4  # times the variance of rounding, both being estimated from few rows
_RIDGE = 1e-11  # keeps a singular correlation matrix positive definite
_N_ROWS, _MAX_DRAWN = 400, 10_000  # the most complete of the rows drawn are used
_MAX_COLUMNS, _MAX_PAIRS, _MAX_TERMS = 2000, 1_000_000, 12


def propose(numbers: np.ndarray, columns: np.ndarray) -> Iterator[np.ndarray]:
    """Yield sets of ``columns``. The last of each is nearly a function of the others."""
    n_rows = numbers.shape[1]
    drawn = np.random.default_rng(0).choice(n_rows, min(n_rows, _MAX_DRAWN), replace=False)
    n_gaps = np.count_nonzero(np.isnan(numbers[np.ix_(columns, drawn)]), axis=0)
    rows = drawn[np.argsort(n_gaps, kind="stable")]
    n_complete = int(np.sum(n_gaps == 0))
    if len(columns) <= min(n_complete - SPARE_ROWS, _MAX_COLUMNS):
        method, rows = _regress_on_all, rows[: min(len(columns) + _N_ROWS, n_complete)]
    else:
        method, rows = _select_forward, rows[:_N_ROWS]
    for members in method(numbers[np.ix_(columns, rows)]):
        yield columns[members]


def standardize(numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return values with 0 where missing or constant, and the standard deviations."""
    is_seen = ~np.isnan(numbers)
    counts = np.maximum(is_seen.sum(axis=1, keepdims=True), 1)
    values = np.where(is_seen, numbers, 0)
    units = np.maximum(np.abs(values).max(axis=1, keepdims=True), 1e-305)  # squares may overflow
    values /= units
    values -= values.sum(axis=1, keepdims=True) / counts
    values *= is_seen
    scales = np.sqrt(np.vecdot(values, values)[:, None] / counts)
    scales[scales < 1e-15] = 1
    return values / scales, (scales * units)[:, 0]


def _rounding_variances(numbers: np.ndarray, scales: np.ndarray) -> np.ndarray:
    steps = np.minimum(rounding_steps(numbers[:, :32]), 4 * scales[:, None]) / scales[:, None]
    return np.mean(steps**2, axis=1) / 12 + _RIDGE


def _regress_on_all(numbers: np.ndarray) -> Iterator[np.ndarray]:
    """Regress each complete column on all those before it, through one Cholesky factor."""
    values, scales = standardize(numbers)
    size, n_rows = values.shape
    gram = values @ values.T / n_rows + _RIDGE * np.eye(size)
    weights = lapack.dtrtri(np.linalg.cholesky(gram), lower=True)[0]  # residuals of variance 1
    is_exact = _SLACK * weights**2 @ _rounding_variances(numbers, scales) > 1
    is_exact &= (np.abs(weights).max(axis=1) ** -2 < MAX_UNEXPLAINED) & values.any(axis=1)
    basis = np.flatnonzero(~is_exact & values.any(axis=1))
    if not is_exact.any() or not len(basis):
        return
    factor = cho_factor(gram[np.ix_(basis, basis)])
    inflations = np.diag(cho_solve(factor, np.eye(len(basis))))
    for target in np.flatnonzero(is_exact).tolist():
        slopes = cho_solve(factor, gram[basis, target])
        noise = np.mean((values[target] - slopes @ values[basis]) ** 2) + _RIDGE
        matters = slopes**2 * (n_rows - len(basis)) > _MIN_T**2 * noise * inflations
        yield np.append(basis[matters], target)


def _select_forward(numbers: np.ndarray) -> Iterator[np.ndarray]:
    """Explain columns by adding the best other column at a time, on the rows that all have.

    In a wide table only the columns at either end are explained, which is where totals are put.
    """
    values, scales = standardize(numbers)
    is_seen, single = ~np.isnan(numbers), values.astype(np.float32)
    places = np.arange(len(values))
    targets = places[np.minimum(places, places[::-1]) < _MAX_PAIRS / len(values) / 2]
    members, residuals = targets[:, None], values[targets]
    for size in range(1, min(_MAX_TERMS + 1, len(values))):
        products = np.abs(residuals.astype(np.float32) @ single.T)
        np.put_along_axis(products, members, -1, axis=1)
        members = np.column_stack([products.argmax(axis=1), members])
        before = np.vecdot(residuals, residuals) / np.count_nonzero(residuals, axis=1).clip(1)

        is_shared = is_seen[members].all(axis=1)
        counts = is_shared.sum(axis=1).clip(1)
        cells = values[members] * is_shared[:, None]
        cells -= cells.sum(axis=2, keepdims=True) / counts[:, None, None] * is_shared[:, None]
        grams = cells @ cells.mT / counts[:, None, None] + _RIDGE * np.eye(size + 1)
        slopes = np.linalg.solve(grams[:, :-1, :-1], grams[:, :-1, -1:])
        residuals = cells[:, -1] - (slopes.mT @ cells[:, :-1])[:, 0]
        noise = np.vecdot(residuals, residuals) / counts

        has_rows = counts > size + SPARE_ROWS
        is_exact = has_rows & (noise < MAX_UNEXPLAINED * grams[:, -1, -1])
        close = members[is_exact].ravel()
        rounding = _rounding_variances(numbers[close], scales[close]).reshape(-1, size + 1)
        expected = np.vecdot(slopes[is_exact, :, 0] ** 2, rounding[:, :-1]) + rounding[:, -1]
        is_exact[is_exact] = noise[is_exact] < _SLACK * expected
        yield from members[is_exact]
        # One of the parts that are left explains at least its share of what is left.
        goes_on = has_rows & ~is_exact & (noise < before * (1 - 1 / _MAX_TERMS))
        members, residuals = members[goes_on], residuals[goes_on]
        if not len(members):
            return
