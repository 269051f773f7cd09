"""Regressions of one outcome on many designs, each on the rows where its design is complete.

A design has shape (n_columns, n_rows) and standardised columns. A redundant column, or one that
separates the outcome, leaves the other columns' estimates as they would be without it. Its own
standard error is NaN.

Independent rows of equal weight go through the compiled kernels. Others get sandwich errors.
"""

import math
from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dtrtri
from scipy.stats import rankdata

from skdag._families.cox import CoxWork, FollowUp, concordance, fit_cox
from skdag._families.logit import LogitWork, fit_logit
from skdag._families.newton import Newton
from skdag._families.proportional_odds import fit_odds
from skdag._input.sampling import Sampling
from skdag.effects._least_squares import fit_least_squares
from skdag.effects._linearization import linearize_cox, linearize_glm, linearize_odds
from skdag.effects._sandwich import Linearization, sandwich_errors

# The information of a redundant or diverging coefficient vanishes. Below this, none is left.
_LEAST_INFORMATION = 1e-2
_LEAST_UNEXPLAINED_SHARE = 1e-10
_FAINT_RIDGE = 1e-6  # keeps thresholds finite where a column separates the levels


class Fit(NamedTuple):
    """The estimates of a regression, without its intercept."""

    coefficients: np.ndarray  # meaningless where the standard error is NaN
    standard_errors: np.ndarray
    n_rows: int
    degrees_of_freedom: float | np.ndarray = np.inf  # for all columns, or for each
    intercept: float = 0.0
    failure: str = ""  # why a coefficient may have no estimate
    design: np.ndarray | None = None  # if the caller cannot know it

    def has_estimate(self, column: int) -> bool:
        """Tell whether the data determine a column's coefficient."""
        return not math.isnan(self.standard_errors[column])

    def degrees(self, column: int) -> float:
        """Return the degrees of freedom of a column's t statistic."""
        degrees = self.degrees_of_freedom
        return degrees[column] if isinstance(degrees, np.ndarray) else degrees


class Regression(ABC):
    """A model of one outcome."""

    failure: str

    def __init__(self, sampling: Sampling) -> None:
        self.sampling = sampling

    def fit(self, design: np.ndarray, n_terms: int) -> Fit:
        """Fit on the rows without missing cells. Only the first ``n_terms`` errors are needed."""
        rows = self._usable_rows(design)
        if len(rows) <= len(design) + 1:
            return _failed(len(design), len(rows))._replace(failure="too few complete rows")
        if self.sampling.is_simple:
            return self._fit(design.take(rows, axis=1), rows)._replace(failure=self.failure)
        return self._fit_sampled(design.take(rows, axis=1), rows, n_terms)

    def _fit_sampled(self, design: np.ndarray, rows: np.ndarray, n_terms: int) -> Fit:
        given, groups, are_counts = self.sampling.take(rows)
        weights = np.ones(len(rows)) if given is None else given / given.mean()
        n_rows = round(given.sum()) if are_counts and given is not None else len(rows)
        fit = self._linearize(design, rows, weights)
        if fit is None:
            return _failed(len(design), n_rows)._replace(failure=self.failure)
        terms, failure = slice(1, 1 + n_terms), self.failure
        values, vectors = np.linalg.eigh(fit.information)
        variances = np.square(vectors[terms]) @ (1 / np.maximum(values, 1e-15 * values[-1]))
        is_determined = variances * self._least_total_information(len(rows)) < 1
        if are_counts and groups is None:  # independent observations, so the model's own errors
            errors = np.sqrt(variances * self._dispersion(fit, weights) * len(rows) / n_rows)
            degrees = np.full(n_terms, np.inf)
        else:
            units = np.arange(len(rows)) if groups is None else groups
            errors, degrees = sandwich_errors(fit, weights, units, terms)
            failure = "rests on a single row or group" if is_determined.all() else failure
        errors = np.where(is_determined, errors, np.nan)
        return Fit(fit.coefficients[1:], errors, n_rows, degrees, fit.coefficients[0], failure)

    def _least_total_information(self, n_rows: int) -> float:
        return _LEAST_INFORMATION

    def _dispersion(self, fit: Linearization, weights: np.ndarray) -> float:
        return 1.0

    def _usable_rows(self, design: np.ndarray) -> np.ndarray:
        return complete_rows(design)

    @abstractmethod
    def outcome_columns(self) -> list[np.ndarray]:
        """Return columns that describe the outcome, for use as predictors."""

    @abstractmethod
    def _fit(self, design: np.ndarray, rows: np.ndarray) -> Fit: ...

    @abstractmethod
    def _linearize(
        self, design: np.ndarray, rows: np.ndarray, weights: np.ndarray
    ) -> Linearization | None: ...


class LinearRegression(Regression):
    """Least squares. The outcome may have missing cells too."""

    failure = "constant or collinear"

    def __init__(self, outcome: np.ndarray, sampling: Sampling) -> None:
        super().__init__(sampling)
        observed = outcome[~np.isnan(outcome)]
        self._scale = observed.std()
        self.values, self._outcome = outcome, outcome / self._scale

    def outcome_columns(self) -> list[np.ndarray]:
        return [self._outcome]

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

    def _linearize(
        self, design: np.ndarray, rows: np.ndarray, weights: np.ndarray
    ) -> Linearization:
        return linearize_glm(design, self._scale * self._outcome[rows], weights, "Gaussian")

    def _least_total_information(self, n_rows: int) -> float:
        return _LEAST_UNEXPLAINED_SHARE * n_rows

    def _dispersion(self, fit: Linearization, weights: np.ndarray) -> float:
        return float(np.mean(fit.scores[:, 0] ** 2 / weights))


class LogisticRegression(Regression):
    """Maximum likelihood for an outcome of 0 and 1."""

    failure = "constant, collinear, or separates the outcome"

    def __init__(self, outcome: np.ndarray, sampling: Sampling) -> None:
        super().__init__(sampling)
        self._codes = outcome.astype(np.int32)

    def outcome_columns(self) -> list[np.ndarray]:
        return [self._codes]

    def _fit(self, design: np.ndarray, rows: np.ndarray) -> Fit:
        size, n_rows = design.shape
        codes, weights = self._codes[rows], np.ones(n_rows)
        work = LogitWork.allocate(Newton.allocate(size + 1), size, 2, weights)
        if not 0 < codes.sum() < n_rows:
            return _failed(size, n_rows)
        # As in a Dataset, so that the kernel is compiled once.
        design.flags.writeable = codes.flags.writeable = weights.flags.writeable = False
        fit_logit(work, design, np.arange(size), codes, 0.0, True)
        errors = _standard_errors(work.newton.information, _LEAST_INFORMATION)
        return Fit(
            work.newton.coefficients[1:], errors[1:], n_rows, intercept=work.newton.coefficients[0]
        )

    def _linearize(
        self, design: np.ndarray, rows: np.ndarray, weights: np.ndarray
    ) -> Linearization | None:
        codes = self._codes[rows]
        return linearize_glm(design, codes, weights, "Binomial") if np.ptp(codes) else None


class PoissonRegression(Regression):
    """A log-linear mean for counts. Its errors are robust, so it may be overdispersed."""

    failure = "constant, collinear, or has only zeros"

    def __init__(self, outcome: np.ndarray, sampling: Sampling) -> None:
        super().__init__(sampling)
        self._counts = outcome

    def outcome_columns(self) -> list[np.ndarray]:
        return [np.log1p(self._counts)]

    def _fit(self, design: np.ndarray, rows: np.ndarray) -> Fit:
        return self._fit_sampled(design, rows, len(design))

    def _linearize(
        self, design: np.ndarray, rows: np.ndarray, weights: np.ndarray
    ) -> Linearization | None:
        counts = self._counts[rows]
        return linearize_glm(design, counts, weights, "Poisson") if counts.any() else None

    def _dispersion(self, fit: Linearization, weights: np.ndarray) -> float:
        return float(np.sum(fit.scores[:, 0] ** 2 / weights) / fit.information[0, 0])


class OrdinalRegression(Regression):
    """Maximum likelihood for ordered values, under proportional odds."""

    failure = LogisticRegression.failure

    def __init__(self, outcome: np.ndarray, sampling: Sampling) -> None:
        super().__init__(sampling)
        self._ranks = rankdata(outcome)

    def outcome_columns(self) -> list[np.ndarray]:
        return [self._ranks]

    def _fit(self, design: np.ndarray, rows: np.ndarray) -> Fit:
        fit = self._linearize(design, rows, np.ones(len(rows)))
        if fit is None:
            return _failed(*design.shape)
        values, vectors = np.linalg.eigh(fit.information[1:, 1:])
        variances = np.square(vectors) @ (1 / values.clip(1e-12))
        errors = np.sqrt(np.where(variances * _LEAST_INFORMATION < 1, variances, np.nan))
        return Fit(fit.coefficients[1:], errors, len(rows))

    def _linearize(
        self, design: np.ndarray, rows: np.ndarray, weights: np.ndarray
    ) -> Linearization | None:
        levels = np.unique(self._ranks[rows], return_inverse=True)[1]
        if not levels.any():
            return None
        fit = fit_odds(design, levels, weights, _FAINT_RIDGE)
        return linearize_odds(design, levels, weights, fit) if fit.has_converged else None


class CoxRegression(Regression):
    """Maximum partial likelihood."""

    failure = "constant, collinear, or separates the events"

    def __init__(self, follow_up: FollowUp, sampling: Sampling) -> None:
        super().__init__(sampling)
        self._follow_up = follow_up

    def outcome_columns(self) -> list[np.ndarray]:
        times, events = self._follow_up[:2]
        return [events, times, rankdata(times)]

    def _fit(self, design: np.ndarray, rows: np.ndarray) -> Fit:
        work = CoxWork.allocate(len(design))
        if not fit_cox(work, design, self._subset(rows)):
            return _failed(*design.shape)
        errors = _standard_errors(work.newton.information, _LEAST_INFORMATION)
        return Fit(work.newton.coefficients, errors, len(rows))

    def _linearize(
        self, design: np.ndarray, rows: np.ndarray, weights: np.ndarray
    ) -> Linearization | None:
        work, follow_up = (
            CoxWork.allocate(len(design)),
            self._subset(rows)._replace(weights=weights),
        )
        if not (follow_up.events.any() and fit_cox(work, design, follow_up)):
            return None
        factor = np.tril(work.newton.information)
        return linearize_cox(design, follow_up, work.newton.coefficients, factor @ factor.T)

    def concordance(self, design: np.ndarray, train: np.ndarray, test: np.ndarray) -> float:
        """Fit on the training rows and rank the test rows. Both must be sorted and complete."""
        work = CoxWork.allocate(len(design))
        if not fit_cox(work, design.take(train, axis=1), self._subset(train)):
            return np.nan
        # Summing column by column gives equal rows exactly equal risks, which BLAS may not.
        risks = (work.newton.coefficients[:, None] * design.take(test, axis=1)).sum(axis=0)
        return concordance(risks, self._subset(test))

    def _subset(self, rows: np.ndarray) -> FollowUp:
        return FollowUp(*(column[rows] for column in self._follow_up))


def regression_for(outcome: np.ndarray, is_binary: bool, sampling: Sampling) -> Regression:
    """Return the model of a continuous or binary outcome."""
    return (LogisticRegression if is_binary else LinearRegression)(outcome, sampling)


def complete_rows(design: np.ndarray) -> np.ndarray:
    """Return the numbers of the rows that have no missing cell."""
    return (~np.isnan(design.sum(axis=0))).nonzero()[0]


def _standard_errors(factor: np.ndarray, least_information: float) -> np.ndarray:
    """Return the roots of the diagonal of ``inverse(factor @ factor.T)``."""
    variances = np.square(np.tril(dtrtri(factor, lower=True)[0])).sum(axis=0)
    return np.sqrt(np.where(variances * least_information < 1, variances, np.nan))


def _failed(size: int, n_rows: int) -> Fit:
    return Fit(np.zeros(size), np.full(size, np.nan), n_rows)
