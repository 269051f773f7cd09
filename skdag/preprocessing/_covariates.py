"""Regress many columns on the same covariates."""

from typing import Any

import numpy as np
import pandas as pd

from skdag._columns import read_covariates
from skdag._input.table import read_like
from skdag.data._gram import whitening_map

_TOLERANCE = 1e-10  # the least share of a direction's variance that counts as seen
_BATCH_CELLS = 4_000_000


class CovariateBasis:
    """An intercept and functions of the covariates, orthonormal over the training rows."""

    def __init__(self, covariates: pd.DataFrame, categorical_features: Any) -> None:
        table, is_categorical = read_covariates(covariates, categorical_features)
        self._labels, self._is_numeric = table.labels, ~is_categorical & (table.n_distinct > 1)
        self._codes = table.codes
        self._levels = {
            column: table.levels(column) for column in np.flatnonzero(is_categorical).tolist()
        }
        numeric = table.numbers[self._is_numeric]
        self._centers = np.nanmean(numeric, axis=1, keepdims=True)
        self._scales = np.nanstd(numeric, axis=1, keepdims=True)
        terms = self._expand(table.numbers)
        self._means = terms.mean(axis=0)
        self._whitener = whitening_map((terms - self._means).T)

    @classmethod
    def of(cls, covariates: pd.DataFrame) -> np.ndarray:
        """Return the basis of some covariates in their own rows."""
        return cls(covariates, "auto").evaluate(covariates)

    def evaluate(self, covariates: pd.DataFrame) -> np.ndarray:
        """Return the basis, of shape (n_rows, 1 + degrees of freedom)."""
        numbers = read_like(covariates, self._labels)
        self._codes.clear_new(numbers, covariates.columns.tolist())
        terms = self._expand(numbers)
        return np.column_stack([np.ones(len(terms)), (terms - self._means) @ self._whitener])

    def _expand(self, numbers: np.ndarray) -> np.ndarray:
        # With an indicator for every level, an unknown one gets the average of the levels' effects.
        indicators = [numbers[column] == levels[:, None] for column, levels in self._levels.items()]
        numeric = (numbers[self._is_numeric] - self._centers) / self._scales
        return np.vstack([np.nan_to_num(numeric), np.isnan(numeric), *indicators]).T


def project(numbers: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """Return the coefficients of each row of ``numbers``, fitted to its observed cells."""
    coefficients = numbers @ basis / len(basis)
    incomplete = np.flatnonzero(np.isnan(coefficients[:, 0]))
    step = max(_BATCH_CELLS // basis.size, 1)
    for start in range(0, len(incomplete), step):
        batch = incomplete[start : start + step]
        coefficients[batch] = _project_incomplete(numbers[batch], basis)
    return coefficients


def _project_incomplete(numbers: np.ndarray, basis: np.ndarray) -> np.ndarray:
    n_rows, size = basis.shape
    is_missing = np.isnan(numbers)
    means = np.nansum(numbers, axis=1) / np.maximum(n_rows - is_missing.sum(axis=1), 1)
    products = np.where(is_missing, 0.0, numbers - means[:, None]) @ basis
    # The basis is orthonormal, so only the few missing rows need to be multiplied out.
    lost = np.array([basis[gaps].T @ basis[gaps] for gaps in is_missing])
    grams = n_rows * (1 + _TOLERANCE) * np.eye(size) - lost
    coefficients = np.linalg.solve(grams, products[:, :, None])[:, :, 0]
    coefficients[:, 0] += means
    return coefficients
