"""Allow for what a ``Residualizer`` took out of a table.

Residuals have fewer degrees of freedom than rows. And subtracting a covariate's effect from a
long-tailed column sorts its crowded values, such as the zeros of sparse counts, by that covariate,
so that any ranking or warp brings the covariate back. Such a column has to be restored, warped,
and only then adjusted.

Arrays of numbers hold one column a row.
"""

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from skdag._input.adjustments import Adjustment, adjustments_of, removed_degrees
from skdag._input.limits import MIN_ROWS
from skdag._input.row_space import find_unspanned
from skdag._input.scaling import Standardizer
from skdag._input.skew import has_long_tail
from skdag._input.warp import Warp
from skdag.data._gram import whitening_map


class Removal(NamedTuple):
    """What is known to be out of some rows and columns of a table."""

    basis: np.ndarray  # (n_rows, k), orthonormal and without the intercept
    lost_share: float  # of the rows' degrees of freedom, to covariates that the basis lacks
    is_residual: np.ndarray  # for each column
    restored_columns: np.ndarray  # those that are better warped before they are adjusted
    restored: np.ndarray  # their numbers before the adjustment

    def warped_first(self) -> np.ndarray:
        """Return the restored columns warped, then adjusted and standardised.

        One that is mostly a single value keeps its ties, which a search needs to see.
        """
        scores = Warp.fit(self.restored).forward(self.restored)[0]
        is_tied = scores == np.nanmedian(scores, axis=1, keepdims=True)
        is_spread = 2 * is_tied.sum(axis=1) <= np.count_nonzero(~np.isnan(scores), axis=1)
        scores[is_spread] = _residuals(scores[is_spread], self.basis)
        return Standardizer.fit(scores).forward(scores)


def read_removal(
    table: Any, index: pd.Index, names: Sequence[Hashable], numbers: np.ndarray
) -> Removal:
    """Find what was removed from ``numbers``, the given rows and columns of ``table``."""
    n_rows, adjustments = len(index), adjustments_of(table)
    is_residual, effects = np.zeros(len(numbers), dtype=bool), np.zeros(1)
    bases, n_unknown = [np.empty((n_rows, 0))], removed_degrees(table)
    for adjustment in reversed(adjustments):
        rows, own, known = _match(adjustment, index, names, numbers + effects)
        if len(own) and adjustment.basis.shape[1] + MIN_ROWS <= n_rows:
            bases.append(adjustment.basis[rows, 1:])
            n_unknown -= bases[-1].shape[1]
            effects = effects + np.zeros_like(numbers)
            effects[own] += adjustment.coefficients[known] @ adjustment.basis[rows].T
            is_residual[own] = True
    if len(bases) == 1 and (unspanned := find_unspanned(numbers)).size:
        bases, n_unknown = [unspanned], 0
    basis = basis_with_intercept(np.hstack(bases))
    n_adjusted = max([n_rows, *(len(adjustment.index) for adjustment in adjustments)])
    columns, restored = np.flatnonzero(is_residual), numbers[:0]
    if len(columns):
        columns, restored = _worth_restoring(numbers, effects, columns, basis)
    return Removal(basis[:, 1:], n_unknown / n_adjusted, is_residual, columns, restored)


def _match(
    adjustment: Adjustment, index: pd.Index, names: Sequence[Hashable], numbers: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the adjustment's rows, and the columns that still hold its residuals, here and there.

    Labels cannot be trusted, since ``attrs`` outlives a reset index and an overwritten column.
    """
    candidates = [np.arange(len(index))] if len(index) == len(adjustment.index) else []
    if adjustment.index.is_unique and (found := adjustment.index.get_indexer(index)).min() >= 0:
        candidates.append(found)
    places = adjustment.columns.get_indexer(pd.Index(names))
    if places.max() < 0 and len(places) == len(adjustment.columns):  # all were renamed
        places = np.arange(len(places))
    shared = np.flatnonzero(places >= 0)
    for rows in candidates:
        agrees = adjustment.is_positive[places[shared]][:, rows] == (numbers[shared] > 0)
        agrees |= np.isnan(numbers[shared])
        if len(own := shared[agrees.mean(axis=1) > 0.95]):
            return rows, own, places[own]
    return shared[:0], shared[:0], shared[:0]


def _worth_restoring(
    numbers: np.ndarray, effects: np.ndarray, columns: np.ndarray, basis: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Choose the long-tailed residuals whose covariates did not simply add to them."""
    columns = columns[
        np.fmax.reduce(numbers, axis=1)[columns] > np.fmin.reduce(numbers, 1)[columns]
    ]
    standardizer = Standardizer.fit(numbers[columns])
    residuals = standardizer.forward(numbers[columns])
    is_long = has_long_tail(residuals)
    columns, residuals = columns[is_long], residuals[is_long]
    # Rounding gives back the ties.
    restored = np.round((numbers[columns] + effects[columns]) / standardizer.scales[is_long], 9)
    ordered = np.sort(restored, axis=1)
    n_distinct = np.count_nonzero(ordered[:, 1:] > ordered[:, :-1], axis=1) + 1
    is_better = n_distinct < 0.9 * np.count_nonzero(~np.isnan(restored), axis=1)
    untied = ~is_better
    is_better[untied] = _fit(restored[untied], basis) > _fit(residuals[untied], basis)
    is_better &= n_distinct > 1
    return columns[is_better], restored[is_better]


def _fit(values: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """Return the log-likelihood of a row if each column is normal around the basis once warped."""
    scores, log_slopes = Warp.fit(values).forward(values)
    return np.nanmean(log_slopes, axis=1) - np.log(residual_spreads(scores, basis))


def residual_spreads(values: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """Return the standard deviation that an orthonormal basis leaves of each column."""
    return np.nanstd(_residuals(values, basis), axis=1)


def _residuals(values: np.ndarray, basis: np.ndarray) -> np.ndarray:
    centered = values - np.nanmean(values, axis=1, keepdims=True)
    return centered - np.nan_to_num(centered) @ basis @ basis.T / len(basis)


def basis_with_intercept(terms: np.ndarray) -> np.ndarray:
    """Return an intercept, and uncorrelated columns of unit variance that span the terms."""
    centered = terms - terms.mean(axis=0)
    return np.column_stack([np.ones(len(terms)), centered @ whitening_map(centered.T)])
