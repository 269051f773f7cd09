"""The effect of one exposure on one outcome."""

from collections.abc import Hashable, Iterator
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from skdag._estimators.cells import Cells
from skdag._input import check_names
from skdag._input.arguments import column_names, columns_of
from skdag._input.names import listing, warn
from skdag._input.sampling import read_sampling
from skdag._model_columns import read_nodes, with_one_hot_blocks
from skdag.effects._adjustment import read_background, read_model_frame, read_target
from skdag.effects._backdoor import possible_effects
from skdag.effects._confounders import choose_confounders
from skdag.effects._curves import Widener
from skdag.effects._incomplete import reweighted_sampling
from skdag.effects._regressions import CoxRegression, Fit, complete_rows, regression_for
from skdag.effects._report import span, upper_quantile
from skdag.effects._standardization import IDENTITY, LOG, LOGIT, Study
from skdag.effects._survival import read_follow_up
from skdag.effects._variables import (
    Predictor,
    covariate_predictors,
    is_ordinal,
    read_outcome,
    read_predictors,
    stack,
    typed_predictors,
)

_COLUMNS = ["effect", "standard_error", "ci_low", "ci_high", "p_value"]


def causal_effect(
    model: Any,
    X: Any,
    exposure: Hashable,
    outcome: Any,
    *,
    event: Any = None,
    adjust_for: Any = None,
    covariates: Any = None,
    sample_weight: Any = None,
    groups: Any = None,
    pos_label: Any = None,
    confidence_level: float = 0.95,
) -> pd.DataFrame:
    """Estimate the average effect of setting one node on one outcome.

    For a categorical exposure the estimate is doubly robust: it and its interval hold if either
    the model of the outcome or that of the exposure is right. A continuous exposure gets the
    average slope of the outcome's model.

    Parameters
    ----------
    model : fitted graph
        A ``MixedDAG``, ``SurrogateInterventionDAG`` or ``BootstrapDAG``.
    X : DataFrame or array-like of shape (n_rows, n_columns)
        A table with the model's columns. The rows that are complete for the estimate are used.
    exposure : column name
        A node.
    outcome : column name or array-like of shape (n_rows,)
        Continuous, binary, a count, a survival node, or the time to an event. If it is not a node,
        it is taken to cause no node.
    event : column name or array-like of shape (n_rows,), default=None
        For a censored time: whether the event was seen.
    adjust_for : column names, default=None
        Replaces what the graph says to adjust for. None takes :func:`adjustment_set` and, if the
        graph was learned, each neighbour of the two that it would do no noticeable harm to add.
    covariates : column names or table, default=None
        Further columns to adjust for, besides ``model.covariates_``.
    sample_weight : column name or array-like of shape (n_rows,), default=None
        Survey weights of any scale, or the counts of a frequency table of categories.
    groups : column name or array-like of shape (n_rows,), default=None
        The subject or cluster of each row. Only rows of different groups count as independent.
    pos_label : label, default=None
        The value of a binary outcome, or of ``event``, that is the event.
    confidence_level : float, default=0.95
        The coverage of the intervals.

    Returns
    -------
    effects : DataFrame
        Indexed by level, with a row for each level of the exposure but the first. A continuous
        exposure has one row, for one of its units.

        effect, standard_error, ci_low, ci_high, p_value
            The effect against the ``reference`` level, with its interval and test.
        measure
            "mean difference", "risk difference" or "log hazard ratio".
        reference, adjusted_for, n_rows
            The first level or None, the columns that were adjusted for, and the rows used.

    Raises
    ------
    ValueError
        If the data or the user vouch for a hidden cause of the two, or for the outcome causing the
        exposure. Where doubtful edges leave no valid adjustment set, a warning names them, and the
        interval spans each set of parents that the exposure may have.

    Examples
    --------
    >>> import numpy as np, pandas as pd
    >>> from skdag import Knowledge, MixedDAG
    >>> from skdag.effects import causal_effect
    >>> age, noise, more_noise = np.random.default_rng(0).normal(size=(3, 4000))
    >>> X = pd.DataFrame({"age": age, "treated": age + 2 * noise > 0})
    >>> X["response"] = 2 * X["treated"] - age + more_noise / 2
    >>> model = MixedDAG(knowledge=Knowledge(roots=["age"], sinks=["response"])).fit(X)
    >>> causal_effect(model, X, "treated", "response")["effect"].round(1).to_dict()
    {1: 2.0}
    """
    quantile = upper_quantile(confidence_level)
    frame = read_model_frame(model, X, outcome)
    ends, outcomes, pos_label = read_target(model, frame, outcome, event, pos_label)
    sets = _choose_confounders(model, frame, exposure, outcomes, adjust_for)
    background = read_background(model, frame, covariates, outcomes)
    variables = [*ends, background, frame[list(model.nodes_)]]
    sampled, sampling = read_sampling(frame, sample_weight, groups, variables)
    is_disturbed, conditions = _read_experiments(model, frame, exposure, outcomes)
    ends[0], background = (
        ends[0].mask(is_disturbed[:, None]),
        pd.concat([background, conditions], axis=1),
    )
    ends = [column.iloc[sampled] for column in ends]

    if len(ends) == 1:
        values, pos_label = read_outcome(ends[0], pos_label, is_ordinal(model, ends[0], outcomes))
        rows = np.flatnonzero(~np.isnan(values))
        values, sampling, is_binary = values[rows], sampling.take(rows), pos_label is not None
        regression = regression_for(values, is_binary, sampling)
        measure = "risk difference" if is_binary else "mean difference"
        share = min(values.mean(), 1 - values.mean()) if is_binary else 1.0
        is_count = (values >= 0).all() and not (values % 1).any()
        links = [LOGIT] if is_binary else [IDENTITY, LOG] if is_count else [IDENTITY]
    else:
        rows, follow_up = read_follow_up(ends[0], ends[1], ends[0].iloc[:, :0], pos_label, sampling)
        regression = CoxRegression(follow_up, sampling.take(rows))
        measure, share = "log hazard ratio", follow_up.events.mean()

    frame, background = frame.iloc[sampled].iloc[rows], background.iloc[sampled].iloc[rows]
    predictors = _read_predictors(model, frame, [exposure, *chain(*sets)])
    cause, always = predictors[exposure], covariate_predictors(background)
    always += _factor_estimates(model, frame, exposure, outcomes) if adjust_for is None else []
    shared = columns_of(frame, background)
    choices = [[predictors[name] for name in own if name not in shared] for own in sets]
    widen = Widener(model)

    def estimate(confounders: list[Predictor]) -> Iterator[Fit]:
        width, design = len(cause.columns), stack([cause, *confounders, *always])
        if any(own.name in outcomes for own in confounders):  # nothing acts on its own cause
            yield Fit(np.zeros(width), np.zeros(width), len(frame))
            return
        complete = _check_rows(cause, design)
        terms = stack([cause, *widen(confounders)])[width:]
        for own in filter(None, [regression.sampling, reweighted_sampling(regression, design)]):
            study = Study(cause, design[width:], terms, own, complete, share * len(complete))
            if confounders is choices[0] and own is regression.sampling:
                _check_overlap(study)
            if isinstance(regression, CoxRegression):
                yield study.log_hazard_ratios(regression)
            else:
                yield study.mean_differences(values, links)

    fits = [fit for own in choices for fit in estimate(own)]
    if not all(map(fits[0].has_estimate, range(len(cause.levels)))):
        warn(
            f"An effect of {exposure!r} has no estimate: the columns that are adjusted for "
            "determine it, or it rests on a single row or group."
        )
    spans = [span(fits[0], fits, term, 1.0, quantile) for term in range(len(cause.levels))]
    table = pd.DataFrame(spans, pd.Index(cause.levels, dtype=object, name="level"), _COLUMNS)
    table.loc[table["standard_error"].isna().to_numpy()] = np.nan
    return table.assign(
        measure=measure,
        reference=[cause.reference] * len(table),
        adjusted_for=[tuple(own.name for own in choices[0] + always)] * len(table),
        n_rows=fits[0].n_rows,
    )


def _choose_confounders(
    model: Any, frame: pd.DataFrame, exposure: Hashable, outcomes: list[Hashable], adjust_for: Any
) -> list[list[Hashable]]:
    """Return the set to report, and any others that the interval must span."""
    if adjust_for is not None:
        names = column_names(adjust_for, frame)
        check_names([exposure], list(model.nodes_), "exposure")
        check_names(names, frame.columns.tolist(), "adjust_for")
        if clashes := [name for name in names if name in (exposure, *outcomes)]:
            raise ValueError(f"adjust_for holds the exposure or outcome {listing(clashes)}.")
        return [names]
    nodes = [name for name in outcomes if name in set(model.nodes_)]
    return choose_confounders(model, exposure, nodes, len(frame))


def _read_experiments(
    model: Any, frame: pd.DataFrame, exposure: Hashable, outcomes: list[Hashable]
) -> tuple[np.ndarray, pd.DataFrame]:
    """Mark the rows in which a mediator or the outcome was set, and return any other treatments."""
    is_disturbed, conditions = np.zeros(len(frame), dtype=bool), frame.iloc[:, :0]
    experiments = getattr(getattr(model, "_encoder", None), "interventions", None)
    if experiments is None or not experiments.columns:
        return is_disturbed, conditions
    check_names(experiments.columns, frame.columns.tolist(), "model")
    cells = experiments.set_cells(frame)
    for node in cells.keys() & {*possible_effects(model, exposure), *outcomes}:
        is_disturbed[cells[node]] = True
    others = [own for own in experiments.indicators if own not in experiments.targets]
    conditions = experiments.expand(frame)[others]
    return is_disturbed, conditions.set_axis([own.label for own in others], axis=1)


def _factor_estimates(
    model: Any, frame: pd.DataFrame, exposure: Hashable, outcomes: list[Hashable]
) -> list[Predictor]:
    """Return the hidden factors' expected scores, given only what the exposure cannot change.

    Scores that drew on the outcome or on a mediator would take part of the effect away.
    """
    if not getattr(model, "n_factors_", 0):
        return []
    later = with_one_hot_blocks(model, [*possible_effects(model, exposure), *outcomes])
    return typed_predictors(model.factor_scores(Cells(model._encoder).read(frame, later)))


def _read_predictors(
    model: Any, frame: pd.DataFrame, names: list[Hashable]
) -> dict[Hashable, Predictor]:
    found = {own.name: own for own in read_predictors(*read_nodes(model, frame))}
    others = [name for name in names if name not in found]
    check_names(others, frame.columns.tolist(), "model")
    return found | dict(zip(others, typed_predictors(frame[others]), strict=True))


def _check_rows(cause: Predictor, design: np.ndarray) -> np.ndarray:
    """Return the complete rows, if they can give an estimate."""
    if cause.fault:
        raise ValueError(f"The exposure {cause.name!r} can have no effect: {cause.fault}.")
    rows = complete_rows(design)
    is_on = cause.columns[:, rows] > 0
    has_all_levels = is_on.any(axis=1).all() and not is_on.any(axis=0).all()
    if len(rows) <= len(design) + 1 or not has_all_levels:
        raise ValueError(
            f"Only {len(rows)} rows hold {cause.name!r}, the outcome and all that is adjusted for, "
            "which is too few for each of its levels. Merge levels, or pass adjust_for."
        )
    return rows


def _check_overlap(study: Study) -> None:
    """Warn if a level is all but ruled out in many rows, whose outcome is then extrapolated."""
    shares = np.bincount(study.codes) / len(study.codes)
    share = np.mean((study.all_chances < 0.01 * shares).any(axis=1))
    if share > 0.05:
        warn(
            f"In {share:.0%} of the rows, the confounders all but rule out a level of "
            f"{study.exposure.name!r}. The estimate rests on the outcome's model there. Consider "
            "keeping only the rows in which every level is possible."
        )
