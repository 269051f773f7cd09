"""Total effects on a continuous or binary outcome."""

from collections.abc import Collection, Hashable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, stdtr, stdtrit

from skdag._columns import columns_of, read_column, read_columns
from skdag.effects._adjustment import Adjustments, node_adjustments, read_model_frame
from skdag.effects._regressions import Fit, Regression, complete_rows, regression_for
from skdag.effects._report import Row, largest_first, tabulate, upper_quantile
from skdag.effects._variables import Predictor, read_outcome, stack

_COLUMNS = (
    *("effect", "standard_error", "ci_low", "ci_high", "p_value", "fdr", "bound_low", "bound_high"),
    *("level", "scale", "parents", "n_parent_sets", "all_parent_sets", "n_rows", "failure"),
)


def total_effects(
    model: Any,
    X: Any,
    outcome: Any,
    *,
    covariates: Any = None,
    pos_label: Any = None,
    confidence_level: float = 0.95,
    max_parent_sets: int = 1024,
) -> pd.DataFrame:
    """Estimate how setting each node would change an outcome.

    The outcome is regressed on the node and the node's parents, which blocks confounding and
    leaves every path from the node open. Where some of a node's edges are unsettled, this is
    repeated for each set of parents that makes no new v-structure or cycle (IDA).

    Parameters
    ----------
    model : fitted graph
        A ``MixedDAG``, ``SurrogateInterventionDAG`` or ``BootstrapDAG``.
    X : DataFrame or array-like of shape (n_rows, n_columns)
        A table with the model's columns. Each regression uses the rows that are complete for it.
    outcome : column name or array-like of shape (n_rows,)
        Continuous or binary. If it is not a node, it is taken to cause no node.
    covariates : column names or table, default=None
        Further columns to adjust for, of any kind. No node should cause them.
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
            ``level`` against the first level, given ``parents``.
        ci_low, ci_high, p_value, fdr
            An interval that spans those of all parent sets, the matching p-value, and its
            Benjamini-Hochberg adjustment.
        bound_low, bound_high
            The least and the greatest effect over the parent sets.
        level, scale
            The level, or None; and the standard deviation of the node, or of the level's
            indicator given those of the other levels.
        parents, n_parent_sets, all_parent_sets
            The parents in ``adjacency_``, the number of sets fitted, and whether that was all.
        n_rows, failure
            The rows used, and why there is no estimate, or "".
        risk_difference, pos_label
            For a binary outcome: the effect on the probability of ``pos_label``, averaged over
            the rows.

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
    frame = read_model_frame(model, X)
    column, background = (
        read_column(outcome, frame, "outcome"),
        read_columns(covariates, frame, "covariates"),
    )
    outcomes, (values, pos_label) = columns_of(frame, column), read_outcome(column, pos_label)
    known, is_binary = ~np.isnan(values), pos_label is not None
    regression = regression_for(values[known], is_binary)

    rows = (
        row
        for own in node_adjustments(
            model, frame[known], background[known], outcomes, max_parent_sets
        )
        for row in _node_rows(own, regression, outcomes, quantile, is_binary)
    )
    table = tabulate(rows, "node", [*_COLUMNS, "risk_difference"] if is_binary else _COLUMNS)
    if is_binary:
        table["pos_label"] = pos_label
    return largest_first(table, table["effect"] * table["scale"])


def _node_rows(
    adjustments: Adjustments,
    regression: Regression,
    outcomes: Collection[Hashable],
    quantile: float,
    is_binary: bool,
) -> Iterator[Row]:
    node, parent_sets, always, _ = adjustments
    if node.fault:
        yield adjustments.describe(0, 0) | {"n_rows": 0, "failure": node.fault}
        return
    fits = [
        _no_effect(node)
        if any(parent.name in outcomes for parent in parents)
        else regression.fit(stack([node, *parents, *always]))
        for parents in parent_sets
    ]
    for term, (level, scale) in enumerate(zip(node.levels, node.scales, strict=True)):
        usable = [fit for fit in fits if fit.has_estimate(term)]
        row = {"level": level, "scale": scale, "n_rows": fits[0].n_rows}
        row |= adjustments.describe(0, len(usable))
        if not fits[0].has_estimate(term):
            yield row | {"failure": fits[0].failure}
            continue
        if is_binary:
            design = stack([node, *parent_sets[0], *always])
            row["risk_difference"] = _risk_difference(fits[0], design, node, term)
        yield row | _summarize(usable, term, scale, quantile) | {"failure": ""}


def _no_effect(node: Predictor) -> Fit:
    """A node cannot act on its own parent."""
    zeros = np.zeros(len(node.columns))
    return Fit(zeros, zeros, len(complete_rows(node.columns)))


def _summarize(fits: list[Fit], term: int, scale: float, quantile: float) -> Row:
    """Combine the fits of a node's parent sets, of which the first is the graph's."""
    effects = [fit.coefficients[term] / scale for fit in fits]
    errors = [fit.standard_errors[term] / scale for fit in fits]
    lows, highs, p_values = [], [], []
    for effect, error, fit in zip(effects, errors, fits, strict=True):
        margin = error * stdtrit(fit.degrees_of_freedom, quantile)
        lows.append(effect - margin)
        highs.append(effect + margin)
        agrees = effect * effects[0] > 0  # or every interval that spans both holds zero
        p_values.append(2 * stdtr(fit.degrees_of_freedom, -abs(effect) / error) if agrees else 1.0)
    return {
        "effect": effects[0],
        "standard_error": errors[0],
        "ci_low": min(lows),
        "ci_high": max(highs),
        "p_value": max(p_values),
        "bound_low": min(effects),
        "bound_high": max(effects),
    }


def _risk_difference(fit: Fit, design: np.ndarray, node: Predictor, term: int) -> float:
    """Average the slope of the probability, or its change from the first level to this one."""
    if fit.coefficients[term] == 0:
        return 0.0
    design, width = design[:, complete_rows(design)], len(node.columns)
    log_odds = fit.intercept + fit.coefficients @ design
    effect = fit.coefficients[term] / node.scales[term]
    if node.levels[term] is None:
        return effect * np.mean(expit(log_odds) * expit(-log_odds))
    at_first_level = np.nanmin(node.columns, axis=1)[:, None]
    log_odds += fit.coefficients[:width] @ (at_first_level - design[:width])
    return np.mean(expit(log_odds + effect) - expit(log_odds))
