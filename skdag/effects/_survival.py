"""The prognostic ranking of Ha and Sun (2020)."""

from collections.abc import Iterator
from functools import cache
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_random_state, check_scalar

from skdag._columns import read_numbers
from skdag._families.cox import FollowUp
from skdag._input.arguments import read_columns
from skdag._input.follow_up import check_times
from skdag._input.limits import check_rows
from skdag._input.sampling import Sampling, read_sampling
from skdag._input.table import read_table
from skdag.effects._adjustment import (
    Adjustments,
    node_adjustments,
    read_background,
    read_model_frame,
    read_target,
    with_factors,
)
from skdag.effects._instrumental import fit_instrumented
from skdag.effects._regressions import CoxRegression, Fit, complete_rows
from skdag.effects._report import (
    Row,
    fit_adjusted,
    largest_first,
    node_rows,
    tabulate,
    upper_quantile,
)
from skdag.effects._variables import read_events

_COLUMNS = (
    *("effect", "standard_error", "ci_low", "ci_high", "p_value", "fdr"),
    *("concordance", "concordance_sd", "bound_low", "bound_high", "level", "scale"),
    *("parents", "n_parent_sets", "all_parent_sets", "n_rows", "failure", "standardized_effect"),
    "method",
)


def survival_effects(
    model: Any,
    X: Any,
    time: Any,
    event: Any = None,
    *,
    covariates: Any = None,
    strata: Any = None,
    sample_weight: Any = None,
    groups: Any = None,
    pos_label: Any = None,
    cv: int | None = 10,
    confidence_level: float = 0.95,
    max_parent_sets: int = 1024,
    random_state: int | np.random.RandomState | None = 0,
) -> pd.DataFrame:
    """Rank the nodes by their effect on survival.

    Each node enters a Cox model with its parents, and ties are handled by Efron's method. Where
    some of its edges are unsettled, every set of parents that they allow is fitted. The effect
    smallest in size is kept, and its interval spans those of all sets.

    Parameters
    ----------
    model : fitted graph
        A ``MixedDAG``, ``SurrogateInterventionDAG`` or ``BootstrapDAG``.
    X : DataFrame or array-like of shape (n_rows, n_columns)
        A table with the model's columns. Each fit uses the rows that are complete for it.
    time : column name or array-like of shape (n_rows,)
        The time to the event or to censoring, or the name of a survival node.
    event : column name or array-like of shape (n_rows,), default=None
        Whether the event was seen: 0/1, 1/2, booleans, or labels. None for a survival node.
    covariates : column names or table, default=None
        Columns of any kind to adjust for, besides ``model.covariates_`` and the hidden factors.
    strata : column names, table or array-like, default=None
        Each combination of their values has a baseline hazard of its own.
    sample_weight : column name or array-like of shape (n_rows,), default=None
        Survey weights of any scale, or the counts of a frequency table of categories.
    groups : column name or array-like of shape (n_rows,), default=None
        The subject or cluster of each row. Only rows of different groups count as independent.
    pos_label : label, default=None
        The value of ``event`` that is the event; all others count as censoring. It is needed
        unless one of two labels is a word like "censored", "alive" or "no".
    cv : int or None, default=10
        The number of folds for the concordance. None skips it.
    confidence_level : float, default=0.95
        The coverage of the intervals.
    max_parent_sets : int, default=1024
        The most sets of parents to try for one node.
    random_state : int, RandomState or None, default=0
        Deals the rows, or the groups, into folds.

    Returns
    -------
    ranking : DataFrame
        Indexed by node, with the largest ``abs(standardized_effect)`` first. A categorical node
        has a row for each level but its first.

        effect, standard_error
            The log hazard ratio for one standard deviation of a continuous node, or for ``level``
            against the first level, given ``parents``.
        ci_low, ci_high, p_value, fdr
            An interval that spans those of all parent sets, the matching Wald test, and its
            Benjamini-Hochberg adjustment.
        concordance, concordance_sd
            The mean and standard deviation over folds of Harrell's C on held-out rows, for the
            model with the parents and covariates.
        bound_low, bound_high
            The least and the greatest effect over the parent sets.
        level, scale
            The level, or None; and the standard deviation of the node, or 1 for a level.
            ``effect / scale`` is the effect of one unit, or of the level against the first.
        standardized_effect
            The effect of one standard deviation of the node, or of the level's indicator given
            those of the other levels. It is comparable between all rows.
        parents, n_parent_sets, all_parent_sets
            The set that was kept, the number of sets fitted, and whether that was all.
        method
            "adjustment", or "instrument" where the node's valid instruments contradict the
            adjusted estimate, so that the row holds the two-stage one.
        n_rows, failure
            The rows used, and why there is no estimate, or "".

    Examples
    --------
    >>> import numpy as np
    >>> from skdag import SurrogateInterventionDAG
    >>> from skdag.datasets import make_eqtl_dag
    >>> from skdag.effects import survival_effects
    >>> data = make_eqtl_dag(n_nodes=10, instrumented_share=1, random_state=0)
    >>> model = SurrogateInterventionDAG(data.instruments).fit(data.frame)
    >>> time = np.random.default_rng(0).exponential(np.exp(-data.frame["g3"]))
    >>> ranking = survival_effects(model, data.frame, np.minimum(time, 2), time < 2)
    >>> ranking.index[0]
    'g3'
    """
    quantile = upper_quantile(confidence_level)
    frame = read_model_frame(model, X)
    ends, outcomes, pos_label = read_target(model, frame, time, event, pos_label, "time")
    if len(ends) == 1:
        raise TypeError("survival_effects needs event, unless time names a survival node.")
    time, event = ends
    strata = read_columns(strata, frame, "strata")
    background = read_background(model, frame, covariates, outcomes)
    variables = [time, event, strata, background, frame[list(model.nodes_)]]
    sampled, sampling = read_sampling(frame, sample_weight, groups, variables)
    order, follow_up = read_follow_up(
        time.iloc[sampled], event.iloc[sampled], strata.iloc[sampled], pos_label, sampling
    )
    background = with_factors(model, frame, background, outcomes)
    frame, background = frame.iloc[sampled].iloc[order], background.iloc[sampled].iloc[order]
    sampling = sampling.take(order)
    regression = CoxRegression(follow_up, sampling)
    folds = _deal_folds(follow_up, sampling.groups, cv, random_state)

    nodes = node_adjustments(model, frame, background, outcomes, max_parent_sets, sampling.weights)
    rows = (
        row
        for own in nodes
        for row in _node_rows(own.without_parents(outcomes), regression, folds, quantile)
    )
    table = tabulate(rows, "node", _COLUMNS)
    return largest_first(table, table["standardized_effect"])


def read_follow_up(
    time: pd.DataFrame,
    event: pd.DataFrame,
    strata: pd.DataFrame,
    pos_label: Any,
    sampling: Sampling,
) -> tuple[np.ndarray, FollowUp]:
    """Return the rows whose follow-up is known, in the order that the Cox kernel needs."""
    times, events = read_numbers(time)[0], read_events(event, pos_label)
    check_times(times, time.columns[0])
    keys = read_table(strata, range(strata.shape[1])).numbers
    known = complete_rows(np.vstack([times, events, keys]))
    check_rows(len(known))
    order = known[np.lexsort([events[known], -times[known], *keys[:, known]])]
    stratum = np.cumsum(np.diff(keys[:, order], prepend=np.nan).any(axis=0))
    weights = np.ones(len(order)) if sampling.weights is None else sampling.weights[order]
    return order, FollowUp(times[order], events[order] == 1, stratum, weights / weights.mean())


def _deal_folds(
    follow_up: FollowUp, groups: np.ndarray | None, cv: int | None, random_state: Any
) -> np.ndarray | None:
    """Give each row a fold, with events and strata spread evenly, or with groups kept whole."""
    if cv is None:
        return None
    check_scalar(cv, "cv", Integral, min_val=2)
    if groups is not None:
        labels, numbers = np.unique(groups, return_inverse=True)
        return check_random_state(random_state).permutation(len(labels))[numbers] % cv
    shuffled = check_random_state(random_state).permutation(len(follow_up.times))
    return np.argsort(np.lexsort([shuffled, follow_up.strata, follow_up.events])) % cv


def _node_rows(
    adjustments: Adjustments, regression: CoxRegression, folds: np.ndarray | None, quantile: float
) -> Iterator[Row]:
    def fit(number: int) -> list[Fit]:
        return fit_adjusted(regression, adjustments, number)

    def smallest(effects: dict[int, float]) -> int:
        return min(effects, key=lambda number: abs(effects[number]))

    @cache
    def validate(number: int) -> Row:
        return (
            {} if folds is None else _cross_validate(regression, adjustments.design(number), folds)
        )

    has_levels = adjustments.node.reference is not None

    def describe(number: int, *_: object) -> Row:
        return validate(number) | ({"scale": 1.0} if has_levels else {})

    instrumented = fit_instrumented(regression, adjustments)
    return node_rows(adjustments, fit, smallest, describe, quantile, has_levels, instrumented)


def _cross_validate(regression: CoxRegression, design: np.ndarray, folds: np.ndarray) -> Row:
    rows = complete_rows(design)
    held_out = (folds[rows] == fold for fold in range(folds.max() + 1))
    scores = np.array(
        [regression.concordance(design, rows[~test], rows[test]) for test in held_out]
    )
    scores = scores[~np.isnan(scores)]  # a fold may hold no event
    if len(scores) < 2:
        return {}
    return {"concordance": scores.mean(), "concordance_sd": scores.std(ddof=1)}
