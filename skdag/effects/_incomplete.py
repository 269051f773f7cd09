"""Regressions whose design has missing cells.

The complete rows give an unbiased estimate if being complete depends only on the design, even on
its missing values. If it depends on the outcome, they must be weighted by the inverse of their
chance of being complete, which in turn is biased in the first case. The data cannot tell the two
apart. So where complete rows differ from the rest in their outcome, an interval spans both fits.
"""

from copy import copy

import numpy as np
from scipy.special import expit, stdtr

from skdag._input.sampling import Sampling
from skdag.effects._regressions import Fit, LogisticRegression, Regression

# The bias is of second order in the difference, so one too slight to pass this does little harm.
_SIGNIFICANCE = 0.01


def fit_incomplete(regression: Regression, design: np.ndarray, n_terms: int) -> list[Fit]:
    """Return the fit on the complete rows and, if they may mislead, the reweighted one."""
    fit, sampling = regression.fit(design, n_terms), reweighted_sampling(regression, design)
    if sampling is None:
        return [fit]
    reweighted = copy(regression)
    reweighted.sampling = sampling
    return [fit, reweighted.fit(design, n_terms)]


def reweighted_sampling(regression: Regression, design: np.ndarray) -> Sampling | None:
    """Weight the rows by the inverse of their chance of being complete, if that matters."""
    is_missing = np.isnan(design)
    if not is_missing.any():
        return None
    is_complete, observed = ~is_missing.any(axis=0), design[~is_missing.any(axis=1)]
    if not (is_complete.any() and _differs_in_outcome(regression, is_complete, observed)):
        return None
    predictors = np.vstack([*map(_standardize, regression.outcome_columns()), observed])
    selection = LogisticRegression(is_complete, Sampling()).fit(predictors, 0)
    chances = expit(selection.intercept + selection.coefficients @ predictors)
    weights, groups, _ = regression.sampling
    inverse = 1 / np.where(is_complete, chances, 1.0)
    return Sampling(inverse if weights is None else weights * inverse, groups)


def _differs_in_outcome(regression: Regression, rows: np.ndarray, given: np.ndarray) -> bool:
    test = regression.fit(np.vstack([_standardize(rows), given]), 1)
    statistic = abs(test.coefficients[0] / test.standard_errors[0])
    return bool(2 * stdtr(test.degrees(0), -statistic) < _SIGNIFICANCE)


def _standardize(values: np.ndarray) -> np.ndarray:
    return (values - values.mean()) / (values.std() or 1.0)
