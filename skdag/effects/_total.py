"""Total effects on an outcome of any kind."""

from collections.abc import Collection, Hashable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from skdag._input.sampling import Sampling, read_sampling
from skdag.effects._adjustment import (
    Adjustments,
    node_adjustments,
    read_background,
    read_model_frame,
    read_target,
    with_factors,
)
from skdag.effects._instrumental import fit_instrumented
from skdag.effects._regressions import (
    CoxRegression,
    Fit,
    LinearRegression,
    OrdinalRegression,
    PoissonRegression,
    Regression,
    complete_rows,
    regression_for,
)
from skdag.effects._report import (
    Row,
    fit_adjusted,
    largest_first,
    node_rows,
    tabulate,
    upper_quantile,
)
from skdag.effects._survival import read_follow_up
from skdag.effects._variables import Predictor, is_count, is_ordinal, read_outcome

_COLUMNS = (
    *("effect", "standard_error", "ci_low", "ci_high", "p_value", "fdr", "bound_low", "bound_high"),
    *("level", "scale", "parents", "n_parent_sets", "all_parent_sets", "n_rows", "failure"),
    "standardized_effect",
    "method",
)
_RATE_COLUMNS = ["rate_ratio", "rate_ratio_low", "rate_ratio_high"]


def total_effects(
    model: Any,
    X: Any,
    outcome: Any,
    *,
    covariates: Any = None,
    sample_weight: Any = None,
    groups: Any = None,
    pos_label: Any = None,
    confidence_level: float = 0.95,
    max_parent_sets: int = 1024,
) -> pd.DataFrame:
    """Estimate how setting each node would change an outcome.

    The outcome is regressed on the node and the node's parents, which blocks confounding and
    leaves every path from the node open. Where some of a node's edges are unsettled, this is
    repeated for each set of parents that they allow (IDA).

    Parameters
    ----------
    model : fitted graph
        A ``MixedDAG``, ``SurrogateInterventionDAG`` or ``BootstrapDAG``.
    X : DataFrame or array-like of shape (n_rows, n_columns)
        A table with the model's columns. Each regression uses the rows that are complete for it.
    outcome : column name or array-like of shape (n_rows,)
        Continuous, ordinal, binary, or a survival node. If it is not a node, it is taken to cause
        no node.
    covariates : column names or table, default=None
        Columns of any kind to adjust for, besides ``model.covariates_`` and the hidden
        factors. No node should cause them.
    sample_weight : column name or array-like of shape (n_rows,), default=None
        Survey weights of any scale, or the counts of a frequency table of categories.
    groups : column name or array-like of shape (n_rows,), default=None
        The subject or cluster of each row. Only rows of different groups count as independent.
    pos_label : label, default=None
        The value of the outcome whose odds are modelled, against all others. By default the
        second of two sorted values, where a word like "control" or "no" sorts first.
    confidence_level : float, default=0.95
        The coverage of the intervals.
    max_parent_sets : int, default=1024
        The most sets of parents to try for one node.

    Returns
    -------
    effects : DataFrame
        Indexed by node, with the largest ``abs(effect * scale)`` first. A categorical node has a
        row for each level but its first.

        effect, standard_error
            The change in the outcome, or in its log odds, for one unit of the node or for
            ``level`` against the first level, given ``parents``. The odds of an ordinal outcome
            are those of a higher level. For a survival node it is the log hazard ratio.
        ci_low, ci_high, p_value, fdr
            An interval that spans those of all parent sets, the matching p-value, and its
            Benjamini-Hochberg adjustment.
        bound_low, bound_high
            The least and the greatest effect over the parent sets.
        level, scale
            The level, or None; and the standard deviation of the node, or of the level's
            indicator given those of the other levels.
        standardized_effect
            ``effect * scale``, which is comparable between all rows.
        parents, n_parent_sets, all_parent_sets
            The parents in ``adjacency_``, the number of sets fitted, and whether that was all.
        method
            "adjustment", or "instrument" where the node's valid instruments contradict the
            adjusted estimate, so that the row holds the two-stage one.
        n_rows, failure
            The rows used, and why there is no estimate, or "".
        risk_difference, pos_label
            For a binary outcome: the effect on the probability of ``pos_label``, averaged over
            the rows.
        rate_ratio, rate_ratio_low, rate_ratio_high
            For a count: the factor by which its mean changes, and the interval of that.

    Examples
    --------
    >>> import numpy as np, pandas as pd
    >>> from skdag import Knowledge, MixedDAG
    >>> from skdag.effects import total_effects
    >>> dose, noise, more_noise = np.random.default_rng(0).normal(size=(3, 2000))
    >>> X = pd.DataFrame({"dose": dose, "level": 2 * dose + noise})
    >>> X["response"] = 1.5 * X["level"] + more_noise
    >>> model = MixedDAG(knowledge=Knowledge(roots=["dose"])).fit(X)
    >>> total_effects(model, X, "response")["effect"].round(1).to_dict()
    {'level': 1.5, 'dose': 3.0}
    """
    quantile = upper_quantile(confidence_level)
    frame = read_model_frame(model, X, outcome)
    ends, outcomes, pos_label = read_target(model, frame, outcome, None, pos_label)
    background = read_background(model, frame, covariates, outcomes)
    variables = [*ends, background, frame[list(model.nodes_)]]
    sampled, sampling = read_sampling(frame, sample_weight, groups, variables)
    background = with_factors(model, frame, background, outcomes)
    has_order, ends = is_ordinal(model, ends[0], outcomes), [own.iloc[sampled] for own in ends]
    known, regression, pos_label = _model_outcome(ends, has_order, pos_label, sampling)
    frame, background = frame.iloc[sampled].iloc[known], background.iloc[sampled].iloc[known]
    sampling, is_binary = regression.sampling, pos_label is not None

    def estimate(regression: Regression) -> pd.DataFrame:
        given = frame, background, outcomes, max_parent_sets, sampling.weights
        rows = (
            row
            for own in node_adjustments(model, *given)
            for row in _node_rows(own, regression, outcomes, quantile, is_binary)
        )
        return tabulate(rows, "node", [*_COLUMNS, "risk_difference"] if is_binary else _COLUMNS)

    table = estimate(regression)
    if isinstance(regression, LinearRegression) and is_count(model, ends[0], outcomes):
        rates = estimate(PoissonRegression(regression.values, sampling))
        with np.errstate(over="ignore"):
            table[_RATE_COLUMNS] = np.exp(rates[["effect", "ci_low", "ci_high"]].to_numpy(float))
    if is_binary:
        table["pos_label"] = pos_label
    return largest_first(table, table["effect"] * table["scale"])


def _model_outcome(
    ends: list[pd.DataFrame], has_order: bool, pos_label: Any, sampling: Sampling
) -> tuple[np.ndarray, Regression, Any]:
    """Return the rows that have the outcome, its model, and the positive label if it is binary."""
    if len(ends) == 2:
        rows, follow_up = read_follow_up(ends[0], ends[1], ends[0].iloc[:, :0], pos_label, sampling)
        return rows, CoxRegression(follow_up, sampling.take(rows)), None
    values, pos_label = read_outcome(ends[0], pos_label, has_order)
    rows = np.flatnonzero(~np.isnan(values))
    if has_order and pos_label is None:
        return rows, OrdinalRegression(values[rows], sampling.take(rows)), None
    return rows, regression_for(values[rows], pos_label is not None, sampling.take(rows)), pos_label


def _node_rows(
    adjustments: Adjustments,
    regression: Regression,
    outcomes: Collection[Hashable],
    quantile: float,
    is_binary: bool,
) -> Iterator[Row]:
    node = adjustments.node

    def fit(number: int) -> list[Fit]:
        if any(parent.name in outcomes for parent in adjustments.parent_sets[number]):
            return [_no_effect(node)]
        return fit_adjusted(regression, adjustments, number)

    def describe(number: int, fit: Fit, term: int) -> Row:
        if not is_binary:
            return {}
        if fit.coefficients[term] == 0:
            return {"risk_difference": 0.0}
        by_width = {len(design): design for design in adjustments.designs(number)}
        design = by_width[len(fit.coefficients)] if fit.design is None else fit.design
        weights = regression.sampling.weights
        return {"risk_difference": _risk_difference(fit, design, weights, node, term)}

    follows_outcome = any(parent.name in outcomes for parent in adjustments.parent_sets[0])
    instrumented = [] if follows_outcome else fit_instrumented(regression, adjustments)
    return node_rows(adjustments, fit, lambda effects: 0, describe, quantile, True, instrumented)


def _no_effect(node: Predictor) -> Fit:
    """A node cannot act on its own parent, nor on anything else that it is adjusted for."""
    zeros = np.zeros(len(node.columns))
    return Fit(zeros, zeros, len(complete_rows(node.columns)))


def _risk_difference(
    fit: Fit, design: np.ndarray, weights: np.ndarray | None, node: Predictor, term: int
) -> float:
    """Average the slope of the probability, or its change from the first level to this one."""
    rows, width = complete_rows(design), len(node.columns)
    design, weights = design[:, rows], None if weights is None else weights[rows]
    log_odds = fit.intercept + fit.coefficients @ design
    effect = fit.coefficients[term] / node.scales[term]
    if node.levels[term] is None:
        return effect * np.average(expit(log_odds) * expit(-log_odds), weights=weights)
    at_first_level = np.nanmin(node.columns, axis=1)[:, None]
    log_odds += fit.coefficients[:width] @ (at_first_level - design[:width])
    return np.average(expit(log_odds + effect) - expit(log_odds), weights=weights)
