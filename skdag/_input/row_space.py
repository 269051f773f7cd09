"""Recognise residuals that come without a record, as from a file or another program.

Residuals are orthogonal to their covariates. So where the columns outnumber the degrees of freedom
that are left, the directions that no column reaches are those of the covariates.

Arrays hold one column a row.
"""

import numpy as np

_MAX_ROWS = 1000  # with more, covariates take too small a share to be worth the cubic cost
_MIN_SURPLUS = 5  # columns beyond the rank; fewer may be totals or shares
_GAP = 1e-3  # between the variance that rounding leaves and the least true one


def find_unspanned(numbers: np.ndarray) -> np.ndarray:
    """Return the directions among the rows, one a column, that centred columns all avoid."""
    n_rows = numbers.shape[1]
    none = np.empty((n_rows, 0))
    if n_rows > _MAX_ROWS or 4 * len(numbers) < n_rows:
        return none
    some = numbers[:: len(numbers) // (2 * n_rows) + 1]
    with np.errstate(all="ignore"):
        some = some / np.abs(some).max(axis=1, keepdims=True)
        some = some[np.abs(some.mean(axis=1)) < 1e-3 * some.std(axis=1)]
    if 4 * len(some) < n_rows:
        return none
    rank = _rank(some)
    if not n_rows / 4 <= rank <= min(len(some) - _MIN_SURPLUS, n_rows - 2):
        return none
    # Residuals are in general position. Copies and one-hot blocks, which lower a rank too, are not.
    if _rank(some[np.random.default_rng(0).permutation(len(some))[: rank + 1]]) < rank:
        return none
    return np.linalg.eigh(some.T @ some)[1][:, : n_rows - rank] * np.sqrt(n_rows)


def _rank(columns: np.ndarray) -> int:
    gram = columns @ columns.T if len(columns) < columns.shape[1] else columns.T @ columns
    variances = np.linalg.eigvalsh(gram)[::-1]
    variances = np.maximum(variances, 1e-13 * variances[0])
    ratios = variances[1:] / variances[:-1]
    return int(ratios.argmin()) + 1 if ratios.min(initial=1) < _GAP else len(variances)
