"""Weighted fits of the outcome models, with the row terms that sandwich errors need.

A design has shape (n_columns, n_rows) and no intercept. Weights have a mean of 1.
"""

import warnings

import numpy as np
import pandas as pd
from scipy.special import expit

from skdag._families.cox import FollowUp
from skdag._families.proportional_odds import OddsFit
from skdag.effects._sandwich import Linearization, inverse_root


def linearize_glm(
    design: np.ndarray, outcome: np.ndarray, weights: np.ndarray, family: str
) -> Linearization:
    """Fit a weighted regression of the "Gaussian", "Binomial" or "Poisson" family."""
    from statsmodels.genmod import families
    from statsmodels.genmod.generalized_linear_model import GLM
    from statsmodels.regression.linear_model import WLS

    exog = np.column_stack([np.ones(len(outcome)), design.T])
    whitener = inverse_root((exog.T * weights) @ exog)  # statsmodels wants no redundant column
    if family != "Gaussian":
        errors = getattr(families, family)()
        with warnings.catch_warnings(action="ignore"):  # separation is reported for each column
            fit = GLM(outcome, exog @ whitener, errors, var_weights=weights).fit()
        curvatures = weights * errors.variance(fit.fittedvalues)
    else:
        fit, curvatures = WLS(outcome, exog @ whitener, weights, hasconst=False).fit(), weights
    scores = exog * (weights * (outcome - fit.fittedvalues))[:, None]
    regressors = exog * np.sqrt(curvatures)[:, None]
    return Linearization(whitener @ fit.params, scores, regressors.T @ regressors, regressors)


def linearize_odds(
    design: np.ndarray, levels: np.ndarray, weights: np.ndarray, fit: OddsFit
) -> Linearization:
    """Return the efficient scores of a proportional odds model's slopes, given its thresholds.

    The intercept stands for a shift of all thresholds.
    """
    edges, rows = np.concatenate([[-np.inf], fit.thresholds, [np.inf]]), np.arange(len(levels))
    low, high, predictors = edges[levels], edges[levels + 1], fit.slopes @ design
    above, below, push = expit(predictors - high), expit(low - predictors), 1 / np.expm1(high - low)
    by_edge = np.zeros((len(levels), len(edges)))
    by_edge[rows, levels + 1], by_edge[rows, levels] = above + push, -below - push
    first, residuals = len(fit.thresholds), below - above
    across = fit.information[:first, first:]
    projection = np.linalg.solve(fit.information[:first, :first], across)
    efficient = design.T * residuals[:, None] - by_edge[:, 1:-1] @ projection
    scores = np.column_stack([residuals, efficient]) * weights[:, None]

    curvatures = weights * (above * (1 - above) + below * (1 - below))
    centred = design.T - np.average(design, axis=1, weights=curvatures)
    regressors = np.column_stack([np.ones(len(levels)), centred]) * np.sqrt(curvatures)[:, None]
    information = np.pad(fit.information[first:, first:] - across.T @ projection, (1, 0))
    information[0, 0] = curvatures.sum()
    return Linearization(np.append(0.0, fit.slopes), scores, information, regressors)


def linearize_cox(
    design: np.ndarray, follow_up: FollowUp, coefficients: np.ndarray, information: np.ndarray
) -> Linearization:
    """Return the score residuals of a fitted Cox model (Lin and Wei, 1989), with Efron's ties.

    A row scores its distance from the mean of each risk set that it is in, times its deaths less
    its expected deaths there. Leverages are those of the equivalent Poisson regression, whose
    intercept stands for the baseline hazard.
    """
    times, events, strata, weights = follow_up
    exog = np.column_stack([np.ones(len(times)), design.T])
    risks = weights * np.exp(coefficients @ design)
    is_last = np.append((np.diff(times) != 0) | (np.diff(strata) != 0), True)
    ends, ties = np.flatnonzero(is_last), np.cumsum(is_last) - is_last

    def sum_ties(values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values, np.append(0, ends[:-1] + 1))[ties]

    def accumulate(values: np.ndarray, step: int) -> np.ndarray:
        return pd.DataFrame(values[::step]).groupby(strata[::step]).cumsum().to_numpy()[::step]

    # Each death stands for one risk set, from which a share of the tied deaths has gone.
    n_tied = np.maximum(sum_ties(events * 1.0), 1)[:, None]
    gone = events[:, None] * (ends[ties] - np.arange(len(times)))[:, None] / n_tied
    moments = exog * risks[:, None]
    faced = accumulate(moments, 1)[ends[ties]] - gone * sum_ties(moments * events[:, None])
    means = events[:, None] * faced / faced[:, :1]
    hazards = means * sum_ties(weights * events)[:, None] / n_tied / faced[:, :1]

    lived = accumulate(hazards, -1)[np.append(0, ends[:-1] + 1)[ties]]
    exposure = risks[:, None] * (lived - events[:, None] * sum_ties(gone * hazards))
    centred = np.arange(exog.shape[1]) > 0  # the intercept's column stays as it is
    expected = exog * exposure[:, :1] - centred * exposure
    observed = (weights * events)[:, None] * (exog - centred * sum_ties(means) / n_tied)
    regressors = expected / np.sqrt(np.maximum(exposure[:, :1], np.finfo(float).tiny))

    padded = np.pad(information, (1, 0))
    padded[0, 0] = exposure[:, 0].sum()
    return Linearization(np.append(0.0, coefficients), observed - expected, padded, regressors)
