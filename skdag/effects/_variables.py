"""Turn columns into the outcomes and predictors of regressions."""

from collections.abc import Collection, Hashable, Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from skdag._columns import read_covariates
from skdag._input.counts import find_counts
from skdag._input.kinds import find_categorical
from skdag._input.limits import MIN_ROWS, check_levels
from skdag._input.names import listing
from skdag._input.outcomes import evident_event, find_label, labels_of
from skdag._input.ratings import is_ordered
from skdag._input.table import Table, read_cells, read_table
from skdag._input.uninformative import find_uninformative


class Predictor(NamedTuple):
    """A standardised column, or an indicator for each level but the first."""

    name: Hashable
    columns: np.ndarray  # (width, n_rows), NaN where missing
    scales: np.ndarray  # what each column was divided by
    levels: list  # the level of each column, or None
    fault: str = ""  # why it can have no effect estimated
    reference: Any = None  # the first level


class Outcome(NamedTuple):
    """Measurements, or 1 for ``pos_label`` and 0 for the other label. NaN where missing."""

    values: np.ndarray
    pos_label: Any = None


def read_predictors(
    table: Table, is_categorical: np.ndarray, weights: np.ndarray | None = None
) -> list[Predictor]:
    """Return one predictor for each column of a table, standardised under the rows' weights."""
    faults = find_uninformative(table, is_categorical)
    nothing = np.empty((0, table.numbers.shape[1]))
    return [
        Predictor(name, nothing, np.empty(0), [], faults[column])
        if column in faults
        else _read_predictor(table, column, is_categorical[column], weights)
        for column, name in enumerate(table.names)
    ]


def _read_predictor(
    table: Table, column: int, is_categorical: bool, weights: np.ndarray | None
) -> Predictor:
    name, numbers = table.names[column], table.numbers[column]
    is_missing = np.isnan(numbers)
    columns, reference, levels = numbers[None, :], None, [None]
    if is_categorical:
        reference, *levels = labels_of(table, column)
        check_levels(name, len(levels) + 1, levels[0])
        columns = np.where(is_missing, np.nan, numbers == table.levels(column)[1:, None])
    weights = None if weights is None else weights[~is_missing]
    means = np.average(columns[:, ~is_missing], axis=1, weights=weights)
    centred = columns - means[:, None]
    if is_categorical:
        scales = _contrast_scales(means)
    else:
        scales = np.sqrt(np.average(centred[:, ~is_missing] ** 2, axis=1, weights=weights))
    return Predictor(name, centred / scales[:, None], scales, levels, reference=reference)


def _contrast_scales(shares: np.ndarray) -> np.ndarray:
    """Return the standard deviation of each level's indicator, given the other indicators.

    Unlike the plain one, it is small where the first level is rare, so that noisy contrasts with
    such a level do not head a ranking.
    """
    first = 1 - shares.sum()
    return np.sqrt(first * shares / (first + shares))


def covariate_predictors(covariates: pd.DataFrame) -> list[Predictor]:
    """Return the covariates, each of the kind that an estimator would give it."""
    return read_predictors(*read_covariates(covariates))


def typed_predictors(frame: pd.DataFrame) -> list[Predictor]:
    """Read labels as categories, and numbers as numbers however few they are."""
    declared = {k for k, dtype in enumerate(frame.dtypes) if dtype.name == "category"}
    table = read_table(frame, declared)
    return read_predictors(table, find_categorical(table, declared))


def stack(predictors: Iterable[Predictor]) -> np.ndarray:
    """Return the design of a regression."""
    return np.concatenate([predictor.columns for predictor in predictors])


def is_ordinal(model: Any, column: pd.DataFrame, outcomes: Collection[Hashable]) -> bool:
    """Tell whether an outcome is an ordinal node, or an ordered category."""
    kinds = dict(zip(model.nodes_, model.kinds_, strict=True))
    found = [kinds[name] == "ordinal" for name in outcomes if name in kinds]
    return any(found) or is_ordered(column.dtypes.iloc[0])


def is_count(model: Any, column: pd.DataFrame, outcomes: Collection[Hashable]) -> bool:
    """Tell whether an outcome is a count, or would be if it were a node."""
    kinds = dict(zip(model.nodes_, model.kinds_, strict=True))
    if found := [kinds[name] == "count" for name in outcomes if name in kinds]:
        return any(found)
    return bool(find_counts(read_cells(column, None), np.array([True]), {}).is_count[0])


def read_outcome(column: pd.DataFrame, pos_label: Any, has_order: bool = False) -> Outcome:
    """Read a continuous, ordered or binary outcome."""
    table = read_table(column, None)
    name, numbers = table.names[0], table.numbers[0]
    if table.n_observed[0] < MIN_ROWS or table.n_distinct[0] < 2:
        raise ValueError(
            f"The outcome {name!r} has {table.n_observed[0]} values, of which "
            f"{table.n_distinct[0]} distinct. It must vary, and have at least {MIN_ROWS}."
        )
    if table.n_distinct[0] > 2 and (has_order or not table.labels) and pos_label is None:
        return Outcome(numbers)
    if pos_label is None and table.n_distinct[0] == 2:
        pos_label = labels_of(table, 0)[1]  # as for the signs in edges_
    return _dichotomize(table, pos_label)


def read_events(column: pd.DataFrame, pos_label: Any) -> np.ndarray:
    """Return 1 for an event and 0 for censoring. Sort order never decides which is which."""
    table = read_table(column, None)
    if not table.labels and not np.nansum(np.abs(table.numbers)):
        raise ValueError(f"Column {table.names[0]!r} holds no event. At least one is needed.")
    return _dichotomize(table, evident_event(table) if pos_label is None else pos_label).values


def _dichotomize(table: Table, pos_label: Any) -> Outcome:
    labels, numbers = labels_of(table, 0), table.numbers[0]
    if (place := find_label(labels, pos_label)) is None:
        raise ValueError(
            f"Column {table.names[0]!r} holds {listing(labels, limit=6)}. Set pos_label to the "
            f"one of these that is the event, to be compared with the rest; got {pos_label!r}."
        )
    is_positive = numbers == table.levels(0)[place]
    return Outcome(np.where(np.isnan(numbers), np.nan, is_positive), labels[place])
