"""The prognostic ranking of Ha and Sun (2020)."""

from collections.abc import Iterator
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri
from sklearn.utils import check_random_state, check_scalar

from skdag._columns import columns_of, read_column, read_columns, read_numbers
from skdag._input.limits import check_rows
from skdag._input.table import read_table
from skdag._kernels.cox import FollowUp
from skdag.effects._adjustment import Adjustments, node_adjustments, read_model_frame
from skdag.effects._regressions import CoxRegression, complete_rows
from skdag.effects._report import Row, largest_first, tabulate, upper_quantile
from skdag.effects._variables import read_events, stack

_COLUMNS = (
    *("effect", "standard_error", "ci_low", "ci_high", "p_value", "fdr"),
    *("concordance", "concordance_sd", "bound_low", "bound_high", "level", "scale"),
    *("parents", "n_parent_sets", "all_parent_sets", "n_rows", "failure"),
)


def survival_effects(
    model: Any,
    X: Any,
    time: Any,
    event: Any,
    *,
    covariates: Any = None,
    strata: Any = None,
    pos_label: Any = None,
    cv: int | None = 10,
    confidence_level: float = 0.95,
    max_parent_sets: int = 1024,
    random_state: int | np.random.RandomState | None = 0,
) -> pd.DataFrame:
    """Rank the nodes by their effect on survival.

    Each node enters a Cox model with its parents, and ties are handled by Efron's method. Where
    some of its edges are unsettled, every set of parents that makes no new v-structure or cycle
    is fitted, and the effect smallest in size is kept.

    Parameters
    ----------
    model : fitted graph
        A ``MixedDAG``, ``SurrogateInterventionDAG`` or ``BootstrapDAG``.
    X : DataFrame or array-like of shape (n_rows, n_columns)
        A table with the model's columns. Each fit uses the rows that are complete for it.
    time : column name or array-like of shape (n_rows,)
        The time to the event or to censoring.
    event : column name or array-like of shape (n_rows,)
        Whether the event was seen: 0/1, 1/2, booleans, or labels.
    covariates : column names or table, default=None
        Further columns to adjust for, of any kind.
    strata : column names, table or array-like, default=None
        Each combination of their values has a baseline hazard of its own.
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
        Deals the rows into folds.

    Returns
    -------
    ranking : DataFrame
        Indexed by node, with the largest ``abs(effect)`` first. A categorical node has a row for
        each level but its first.

        effect, standard_error, ci_low, ci_high
            The log hazard ratio for one standard deviation, given ``parents``.
        p_value, fdr
            Its Wald test, and the Benjamini-Hochberg adjustment.
        concordance, concordance_sd
            The mean and standard deviation over folds of Harrell's C on held-out rows, for the
            model with the parents and covariates.
        bound_low, bound_high
            The least and the greatest effect over the parent sets.
        level, scale
            The level, or None; and the standard deviation of the node, or of the level's
            indicator given those of the other levels. ``effect / scale`` is the effect of one
            unit, or of the level against the first.
        parents, n_parent_sets, all_parent_sets
            The set that was kept, the number of sets fitted, and whether that was all.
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
    z = ndtri(upper_quantile(confidence_level))
    frame = read_model_frame(model, X)
    time, event = read_column(time, frame, "time"), read_column(event, frame, "event")
    background = read_columns(covariates, frame, "covariates")
    order, follow_up = _read_follow_up(
        time, event, read_columns(strata, frame, "strata"), pos_label
    )
    regression, folds = CoxRegression(follow_up), _deal_folds(follow_up, cv, random_state)

    outcomes = columns_of(frame, time) | columns_of(frame, event)
    rows = (
        row
        for own in node_adjustments(
            model, frame.iloc[order], background.iloc[order], outcomes, max_parent_sets
        )
        for row in _node_rows(own.without_parents(outcomes), regression, folds, z)
    )
    table = tabulate(rows, "node", _COLUMNS)
    return largest_first(table, table["effect"])


def _read_follow_up(
    time: pd.DataFrame, event: pd.DataFrame, strata: pd.DataFrame, pos_label: Any
) -> tuple[np.ndarray, FollowUp]:
    """Return the rows whose follow-up is known, in the order that the Cox kernel needs."""
    times, events = read_numbers(time)[0], read_events(event, pos_label)
    if (times < 0).any():
        raise ValueError(
            f"Column {time.columns[0]!r} holds a negative time ({np.nanmin(times)}). Give times "
            "since the start of follow-up, with NaN where they are unknown."
        )
    keys = read_table(strata, range(strata.shape[1])).numbers
    known = complete_rows(np.vstack([times, events, keys]))
    check_rows(len(known))
    order = known[np.lexsort([events[known], -times[known], *keys[:, known]])]
    stratum = np.cumsum(np.diff(keys[:, order], prepend=np.nan).any(axis=0))
    return order, FollowUp(times[order], events[order] == 1, stratum, np.ones(len(order)))


def _deal_folds(follow_up: FollowUp, cv: int | None, random_state: Any) -> np.ndarray | None:
    """Give each row a fold, with events and strata spread evenly."""
    if cv is None:
        return None
    check_scalar(cv, "cv", Integral, min_val=2)
    shuffled = check_random_state(random_state).permutation(len(follow_up.times))
    return np.argsort(np.lexsort([shuffled, follow_up.strata, follow_up.events])) % cv


def _node_rows(
    adjustments: Adjustments, regression: CoxRegression, folds: np.ndarray | None, z: float
) -> Iterator[Row]:
    node, parent_sets, always, _ = adjustments
    if node.fault:
        yield adjustments.describe(0, 0) | {"n_rows": 0, "failure": node.fault}
        return
    fits = [regression.fit(stack([node, *parents, *always])) for parents in parent_sets]
    concordances: dict[int, Row] = {}
    for term, (level, scale) in enumerate(zip(node.levels, node.scales, strict=True)):
        effects = {
            k: fit.coefficients[term] for k, fit in enumerate(fits) if fit.has_estimate(term)
        }
        kept = min(effects, key=lambda k: abs(effects[k]), default=0)
        row = {"level": level, "scale": scale, "n_rows": fits[kept].n_rows}
        row |= adjustments.describe(kept, len(effects))
        if not effects:
            yield row | {"failure": fits[kept].failure}
            continue
        if folds is not None and kept not in concordances:
            design = stack([node, *parent_sets[kept], *always])
            concordances[kept] = _cross_validate(regression, design, folds)
        effect, error = effects[kept], fits[kept].standard_errors[term]
        yield (
            row
            | concordances.get(kept, {})
            | {
                "effect": effect,
                "standard_error": error,
                "ci_low": effect - z * error,
                "ci_high": effect + z * error,
                "p_value": 2 * ndtr(-abs(effect) / error),
                "bound_low": min(effects.values()),
                "bound_high": max(effects.values()),
                "failure": "",
            }
        )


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
