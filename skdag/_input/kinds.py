"""Decide what kind each column is, and which hold nothing to model."""

import re
from collections.abc import Hashable, Iterable, Mapping, Sequence
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from skdag._input.limits import MAX_LEVELS, MIN_ROWS
from skdag._input.names import check_names, listing, warn
from skdag._input.piles import are_sparse_amounts
from skdag._input.table import Table
from skdag._input.text import MAX_CODES, MAX_REPEATED, case_slips

_INDEX_NAME = re.compile(
    r"|Unnamed: \d+|level_0|__index_level_0__|.*[a-z]I[Dd]"
    r"|(?i:index|(?:.*[_ .-])?id|(?:row|sample|subject|patient)[_ .]?(?:id|names?|number|n[or])?)"
)

_HAS_LEVELS = {"continuous": False, "categorical": True, "ordinal": True, "count": False}


def declared_kinds(kinds: Any, names: Sequence[Hashable]) -> dict[int, str]:
    """Return the kind that ``kinds`` gives to the column at each position."""
    if not isinstance(kinds, Mapping | pd.Series | None):
        raise TypeError(
            f"kinds must map columns to kinds, such as {{'stage': 'ordinal'}}. Got {kinds!r}."
        )
    given = {} if kinds is None else dict(kinds)
    for name, kind in given.items():
        if not isinstance(kind, str) or kind not in _HAS_LEVELS:
            raise ValueError(f"kinds calls {name!r} {kind!r}. Choose among {listing(_HAS_LEVELS)}.")
    check_names(given, names, "kinds")
    return {column: given[name] for column, name in enumerate(names) if name in given}


def have_levels(kinds: Mapping[int, str]) -> dict[int, bool]:
    """Tell for each of some columns whether its kind has levels."""
    return {column: _HAS_LEVELS[kind] for column, kind in kinds.items()}


def declared_columns(categorical_features: Any, names: Sequence[Hashable]) -> set[int] | None:
    """Return the positions that ``categorical_features`` picks, or None if it is "auto"."""
    if isinstance(categorical_features, str) and categorical_features == "auto":
        return None
    if isinstance(categorical_features, str) or not isinstance(categorical_features, Iterable):
        raise ValueError(
            "categorical_features must be 'auto', a list of column names or indices, or a boolean "
            f"mask; got {categorical_features!r}."
        )
    given = list(categorical_features)
    if given and all(isinstance(item, bool | np.bool_) for item in given):
        if len(given) != len(names):
            raise ValueError(
                f"categorical_features is a mask of {len(given)} entries, but X has "
                f"{len(names)} columns. Give one entry for each column."
            )
        return set(np.flatnonzero(given).tolist())
    positions = {name: position for position, name in enumerate(names)}
    are_indices = all(isinstance(k, Integral) and -len(names) <= int(k) < len(names) for k in given)
    if are_indices and not positions.keys() >= set(given):
        return {int(index) % len(names) for index in given}
    check_names(given, names, "categorical_features")
    return {positions[name] for name in given}


def find_categorical(
    table: Table, declared: set[int] | None, has_levels: Mapping[int, bool] | None = None
) -> np.ndarray:
    """Tell for each column whether it has levels. Labels always do."""
    if declared is None:
        repeats = table.n_distinct <= np.maximum(table.n_observed // 2, 2)
        is_categorical = (table.n_distinct <= MAX_REPEATED) & repeats & (table.n_distinct > 0)
        is_categorical[is_categorical] = ~are_sparse_amounts(table, np.flatnonzero(is_categorical))
    else:
        is_categorical = np.isin(np.arange(len(table.names)), list(declared))
    for column, own in (has_levels or {}).items():
        is_categorical[column] = own
    is_categorical[list(table.labels)] = True
    return is_categorical


def find_uninformative(table: Table, is_categorical: np.ndarray) -> dict[int, str]:
    """Return the columns that cannot be modelled, each with the reason."""
    low, high = table.extremes
    is_constant = high / 2 - low / 2 <= 4 * np.spacing(np.abs(low))  # up to rounding
    is_unique = table.n_distinct == table.n_observed
    barely_repeats = (table.n_distinct > MAX_CODES) & (2 * table.n_distinct >= table.n_observed)
    is_identifier = is_categorical & (is_unique | barely_repeats)
    for column in np.flatnonzero(is_unique).tolist():
        name = table.names[column]
        if isinstance(name, str) and _INDEX_NAME.fullmatch(name.strip()):
            is_identifier[column] |= _are_whole(table.levels(column))
    faults = {
        "empty": table.n_observed == 0,
        "constant": is_constant,
        f"fewer than {MIN_ROWS} values": table.n_observed < MIN_ROWS,
        "identifiers": is_identifier,
    }
    reasons = np.select(list(faults.values()), list(faults), default="")
    return {int(column): str(reasons[column]) for column in np.flatnonzero(reasons)}


def warn_of_possible_codes(table: Table, continuous: np.ndarray) -> None:
    """Name the continuous columns whose whole numbers might stand for categories."""
    n_distinct, (low, high) = table.n_distinct, table.extremes
    is_numbering = np.isin(low, (0, 1)) & (high == low + n_distinct - 1)
    are_few = n_distinct <= np.where(is_numbering, MAX_LEVELS, MAX_CODES)
    suspects = continuous[(are_few & (2 * n_distinct <= table.n_observed))[continuous]]
    names = [table.names[column] for column in suspects if _are_whole(table.levels(column))]
    if names:
        warn(
            f"These columns hold a few whole numbers and are treated as continuous: "
            f"{listing(names)}. If any holds codes of categories, give it the category dtype, or "
            "say so in kinds or categorical_features."
        )


def warn_of_case_slips(table: Table, columns: Iterable[int]) -> None:
    """Name the labels that look like one level typed in two ways."""
    for column in columns:
        if column in table.labels and (slips := case_slips(table.labels[column].spellings)):
            warn(
                f"Column {table.names[column]!r} has labels that differ only in case: "
                f"{listing(slips)}. They are separate levels; merge them with .str.lower() if "
                "they mean the same."
            )


def _are_whole(numbers: np.ndarray) -> bool:
    return bool(np.all(numbers == np.round(numbers)))
