"""Sobel's test of mediation."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

from skdag._input import check_names, read_frame
from skdag._input.arguments import column_names, columns_of, read_column, read_columns
from skdag._input.sampling import read_sampling, sampling_columns
from skdag.effects._regressions import LinearRegression, Regression, regression_for
from skdag.effects._report import Row, tabulate, upper_quantile
from skdag.effects._variables import (
    Predictor,
    covariate_predictors,
    read_outcome,
    stack,
    typed_predictors,
)

_COLUMNS = (
    *("effect", "standard_error", "ci_low", "ci_high", "p_value", "fdr"),
    *("exposure_to_mediator", "mediator_to_outcome", "direct_effect", "level", "n_rows", "failure"),
)


def mediation(
    X: Any,
    exposure: Any,
    outcome: Any,
    mediators: Any = None,
    *,
    covariates: Any = None,
    sample_weight: Any = None,
    groups: Any = None,
    pos_label: Any = None,
    confidence_level: float = 0.95,
) -> pd.DataFrame:
    """Test exposure -> mediator -> outcome for each candidate mediator.

    The mediator is regressed on the exposure, which gives ``a``, and the outcome on both, which
    gives the mediator's ``b``. The indirect effect is ``a * b``, and Sobel's standard error is
    ``hypot(a * se(b), b * se(a))``.

    Parameters
    ----------
    X : DataFrame or array-like of shape (n_rows, n_columns)
        The table. Each mediator is tested on the rows that are complete for it.
    exposure : column name or array-like of shape (n_rows,)
        Numbers, such as dosages, or labels.
    outcome : column name or array-like of shape (n_rows,)
        Continuous or binary.
    mediators : column names, default=None
        The candidates, each numeric or binary. None takes every column without another role.
    covariates : column names or table, default=None
        Columns of any kind that both regressions adjust for.
    sample_weight : column name or array-like of shape (n_rows,), default=None
        Survey weights of any scale, or the counts of a frequency table of categories.
    groups : column name or array-like of shape (n_rows,), default=None
        The subject or cluster of each row. Only rows of different groups count as independent.
    pos_label : label, default=None
        The value of the outcome whose odds are modelled, as in :func:`total_effects`.
    confidence_level : float, default=0.95
        The coverage of the intervals.

    Returns
    -------
    tests : DataFrame
        Indexed by mediator, with the smallest p-value first. An exposure of labels gives a row
        for each level but its first.

        effect, standard_error, ci_low, ci_high
            The indirect effect on the outcome, or its log odds, of one unit of the exposure or
            of ``level`` against the first level.
        p_value, fdr
            Sobel's test, and the Benjamini-Hochberg adjustment.
        exposure_to_mediator, mediator_to_outcome, direct_effect
            ``a``, ``b``, and the effect of the exposure given the mediator.
        level, n_rows, failure
            The exposure's level or None, the rows used, and why there is no estimate, or "".
        pos_label
            For a binary outcome, the value whose odds are modelled.

    Examples
    --------
    >>> import numpy as np, pandas as pd
    >>> from skdag.effects import mediation
    >>> rng = np.random.default_rng(0)
    >>> X = pd.DataFrame(rng.normal(size=(500, 3)), columns=["probe1", "probe2", "trait"])
    >>> X["snp"] = rng.binomial(2, 0.3, size=500)
    >>> X["probe2"] += X["snp"]
    >>> X["trait"] += X["probe2"]
    >>> mediation(X, "snp", "trait").query("fdr < 0.05").index.tolist()
    ['probe2']
    """
    quantile = upper_quantile(confidence_level)
    frame = read_frame(X)
    exposure, outcome = (
        read_column(exposure, frame, "exposure"),
        read_column(outcome, frame, "outcome"),
    )
    covariates = read_columns(covariates, frame, "covariates")
    taken = set().union(*(columns_of(frame, own) for own in [exposure, outcome, covariates]))
    taken |= sampling_columns(frame, sample_weight, groups)
    names = frame.columns.tolist() if mediators is None else column_names(mediators, frame)
    check_names(names, frame.columns.tolist(), "mediators")

    variables = [
        exposure,
        outcome,
        covariates,
        frame[[name for name in names if name not in taken]],
    ]
    sampled, sampling = read_sampling(frame, sample_weight, groups, variables)
    exposure, outcome, covariates, mediators = (own.iloc[sampled] for own in variables)
    values, pos_label = read_outcome(outcome, pos_label)
    known = ~np.isnan(values)
    regression = regression_for(values[known], pos_label is not None, sampling.take(known))
    (cause,) = typed_predictors(exposure[known])
    if cause.fault:
        raise ValueError(f"The exposure {cause.name!r} cannot be used: {cause.fault}.")
    others = stack([cause, *covariate_predictors(covariates[known])])
    candidates = typed_predictors(mediators[known])

    rows = (
        row
        for own in candidates
        for row in _mediator_rows(own, cause, others, regression, quantile)
    )
    table = tabulate(rows, "mediator", _COLUMNS)
    if pos_label is not None:
        table["pos_label"] = pos_label
    return table.sort_values("p_value", kind="stable")


def _mediator_rows(
    mediator: Predictor,
    exposure: Predictor,
    others: np.ndarray,
    regression: Regression,
    quantile: float,
) -> Iterator[Row]:
    """Test one mediator. ``others`` holds the exposure's columns and then the covariates'."""
    if len(mediator.columns) != 1:
        failure = mediator.fault or "more than two levels"
        yield {"mediator": mediator.name, "n_rows": 0, "failure": failure}
        return
    sampling, width = regression.sampling, len(exposure.columns)
    first = LinearRegression(mediator.columns[0], sampling).fit(others, width)
    second = regression.fit(np.vstack([mediator.columns, others]), 1 + width)
    for term, (level, scale) in enumerate(zip(exposure.levels, exposure.scales, strict=True)):
        row = {"mediator": mediator.name, "level": level, "n_rows": second.n_rows}
        if not (first.has_estimate(term) and second.has_estimate(0)):
            yield row | {"failure": (first if second.has_estimate(0) else second).failure}
            continue
        a, b = first.coefficients[term] / scale, second.coefficients[0]
        error = np.hypot(a * second.standard_errors[0], b * first.standard_errors[term] / scale)
        # Sobel's test is asymptotic, but a few groups leave its standard error itself uncertain.
        degrees = np.inf if sampling.is_simple else min(first.degrees(term), second.degrees(0))
        margin = error * stdtrit(degrees, quantile)
        yield row | {
            "effect": a * b,
            "standard_error": error,
            "ci_low": a * b - margin,
            "ci_high": a * b + margin,
            "p_value": 2 * stdtr(degrees, -abs(a * b) / error),
            "exposure_to_mediator": a * mediator.scales[0],
            "mediator_to_outcome": b / mediator.scales[0],
            "direct_effect": second.coefficients[1 + term] / scale
            if second.has_estimate(1 + term)
            else np.nan,
            "failure": "",
        }
