"""Regressions of one outcome on many designs, each on the rows where its design is complete.

A design has shape (n_columns, n_rows) and standardised columns. A redundant column, or one that
separates the outcome, leaves the other columns' estimates as they would be without it. Its own
standard error is NaN.
"""

import math
from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dtrtri

from skdag._kernels.cox import CoxWork, FollowUp, concordance, fit_cox
from skdag._kernels.least_squares import fit_least_squares
from skdag._kernels.logit import LogitWork, fit_logit

# The information of a redundant or diverging coefficient vanishes. Below this, none is left.
_LEAST_INFORMATION = 1e-2
_LEAST_UNEXPLAINED_SHARE = 1e-10


class Fit(NamedTuple):
    """The estimates of a regression, without its intercept."""

    coefficients: np.ndarray  # meaningless where the standard error is NaN
    standard_errors: np.ndarray
    n_rows: int
    degrees_of_freedom: float = np.inf
    intercept: float = 0.0
    failure: str = ""  # why a coefficient may have no estimate

    def has_estimate(self, column: int) -> bool:
        """Tell whether the data determine a column's coefficient."""
        return not math.isnan(self.standard_errors[column])


class Regression(ABC):
    """A model of one outcome."""

    failure: str

    def fit(self, design: np.ndarray) -> Fit:
        """Fit on the rows without missing cells."""
        rows = self._usable_rows(design)
        if len(rows) <= len(design) + 1:
            return _failed(len(design), len(rows))._replace(failure="too few complete rows")
        return self._fit(design.take(rows, axis=1), rows)._replace(failure=self.failure)

    def _usable_rows(self, design: np.ndarray) -> np.ndarray:
        return complete_rows(design)

    @abstractmethod
    def _fit(self, design: np.ndarray, rows: np.ndarray) -> Fit: ...


class LinearRegression(Regression):
    """Least squares. The outcome may have missing cells too."""

    failure = "constant or collinear"

    def __init__(self, outcome: np.ndarray) -> None:
        observed = outcome[~np.isnan(outcome)]
        self._scale = observed.std()
        self._outcome = outcome / self._scale

    def _usable_rows(self, design: np.ndarray) -> np.ndarray:
        return complete_rows(np.concatenate([design, [self._outcome]]))

    def _fit(self, design: np.ndarray, rows: np.ndarray) -> Fit:
        size, n_rows = design.shape
        factor, coefficients = np.zeros((size + 1, size + 1)), np.zeros(size)
        fit_least_squares(np.concatenate([design, [self._outcome[rows]]]), factor, coefficients)
        rank = np.count_nonzero(factor.diagonal()[:size] ** 2 > _LEAST_UNEXPLAINED_SHARE)
        degrees_of_freedom = n_rows - 1 - rank
        noise = self._scale * factor[size, size] / math.sqrt(degrees_of_freedom)
        errors = noise * _standard_errors(factor[:size, :size], _LEAST_UNEXPLAINED_SHARE)
        return Fit(self._scale * coefficients, errors, n_rows, degrees_of_freedom)


class LogisticRegression(Regression):
    """Maximum likelihood for an outcome of 0 and 1."""

    failure = "constant, collinear, or separates the outcome"

    def __init__(self, outcome: np.ndarray) -> None:
        self._codes = outcome.astype(np.int32)

    def _fit(self, design: np.ndarray, rows: np.ndarray) -> Fit:
        size, n_rows = design.shape
        codes, work = self._codes[rows], LogitWork.allocate(size, 2, size + 1)
        if not 0 < codes.sum() < n_rows:
            return _failed(size, n_rows)
        # As in a Dataset, so that the kernel is compiled once.
        design.flags.writeable = codes.flags.writeable = False
        fit_logit(work, design, np.arange(size), codes, 0.0, True)
        errors = _standard_errors(work.information, _LEAST_INFORMATION)
        return Fit(work.coefficients[1:], errors[1:], n_rows, intercept=work.coefficients[0])


class CoxRegression(Regression):
    """Maximum partial likelihood."""

    failure = "constant, collinear, or separates the events"

    def __init__(self, follow_up: FollowUp) -> None:
        self._follow_up = follow_up

    def _fit(self, design: np.ndarray, rows: np.ndarray) -> Fit:
        work = CoxWork.allocate(len(design))
        if not fit_cox(work, design, self._subset(rows)):
            return _failed(*design.shape)
        errors = _standard_errors(work.information, _LEAST_INFORMATION)
        return Fit(work.coefficients, errors, len(rows))

    def concordance(self, design: np.ndarray, train: np.ndarray, test: np.ndarray) -> float:
        """Fit on the training rows and rank the test rows. Both must be sorted and complete."""
        work = CoxWork.allocate(len(design))
        if not fit_cox(work, design.take(train, axis=1), self._subset(train)):
            return np.nan
        # Summing column by column gives equal rows exactly equal risks, which BLAS may not.
        risks = (work.coefficients[:, None] * design.take(test, axis=1)).sum(axis=0)
        return concordance(risks, self._subset(test))

    def _subset(self, rows: np.ndarray) -> FollowUp:
        return FollowUp(*(column[rows] for column in self._follow_up))


def regression_for(outcome: np.ndarray, is_binary: bool) -> Regression:
    """Return the model of a continuous or binary outcome."""
    return LogisticRegression(outcome) if is_binary else LinearRegression(outcome)


def complete_rows(design: np.ndarray) -> np.ndarray:
    """Return the numbers of the rows that have no missing cell."""
    return (~np.isnan(design.sum(axis=0))).nonzero()[0]


def _standard_errors(factor: np.ndarray, least_information: float) -> np.ndarray:
    """Return the roots of the diagonal of ``inverse(factor @ factor.T)``."""
    variances = np.square(np.tril(dtrtri(factor, lower=True)[0])).sum(axis=0)
    return np.sqrt(np.where(variances * least_information < 1, variances, np.nan))


def _failed(size: int, n_rows: int) -> Fit:
    return Fit(np.zeros(size), np.full(size, np.nan), n_rows)
