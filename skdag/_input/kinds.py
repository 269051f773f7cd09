"""Decide what kind each column is."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from skdag._input import ratings
from skdag._input.counts import find_counts
from skdag._input.limits import MAX_LEVELS
from skdag._input.names import check_names, listing, warn
from skdag._input.piles import are_sparse_amounts
from skdag._input.roles import Roles
from skdag._input.table import Table
from skdag._input.text import MAX_CODES, MAX_REPEATED, case_slips

_HAS_LEVELS = {"continuous": False, "categorical": True, "ordinal": True, "count": False}


class Kinds:
    """The kinds of a table's columns, as far as the user has said them and the cells show them.

    Parameters
    ----------
    categorical_features, kinds
        As the estimators take them.
    names : sequence
        The columns of the table.
    survival_columns : iterable of int
        Those that stand for survival nodes, and are continuous until then.

    Attributes
    ----------
    listed : set of int or None
        The columns in ``categorical_features``, or None if it is "auto".
    declared : dict of int to str
        The columns in ``kinds``.
    has_levels : dict of int to bool
        The columns that are settled, whatever ``listed`` says.
    is_categorical, counts
        Masks over all columns, which :meth:`guess` sets.
    """

    def __init__(
        self,
        categorical_features: Any,
        kinds: Any,
        names: Sequence[Hashable],
        survival_columns: Iterable[int],
    ) -> None:
        self.listed = declared_columns(categorical_features, names)
        self.declared = _declared_kinds(kinds, names)
        self.declared |= dict.fromkeys(survival_columns, "continuous")
        self.has_levels = {column: _HAS_LEVELS[kind] for column, kind in self.declared.items()}

    def said_to_have_levels(self) -> set[int]:
        """Return the columns that the user calls categorical or ordinal."""
        return {column for column in self._settled() if self.has_levels.get(column, True)}

    def _settled(self) -> list[int]:
        return [*self.has_levels, *(self.listed or ())]

    def guess(self, table: Table, roles: Roles, is_residual: np.ndarray) -> None:
        """Tell levels, counts and other numbers apart."""
        if self.listed is None:  # the few values of a residual are no levels, but show its batch
            residuals = np.flatnonzero(is_residual).tolist()
            self.has_levels = dict.fromkeys(residuals, False) | self.has_levels
        self._scales = ratings.find_scales(table)
        no_counts = [*(self.listed or ()), *ratings.unlike_counts(table, self._scales)]
        settled = dict.fromkeys(no_counts, "") | self.declared
        self.counts = find_counts(table, roles.is_node, settled)
        self.is_categorical = find_categorical(table, self.listed, self.has_levels)
        self.is_categorical &= ~roles.is_instrument & ~self.counts.is_count

    def find_ratings(self, table: Table, nodes: np.ndarray, guess: bool) -> dict[int, bool]:
        """Give levels to the nodes that may be ordinal. Tell for each whether that is known."""
        is_known = ratings.find_declared(table, nodes, self.declared)
        if guess:
            free = np.setdiff1d(nodes[~self.counts.is_count[nodes]], self._settled())
            is_known |= ratings.find_possible(
                table, free, self.is_categorical, self._scales, self.listed is None
            )
        self.is_categorical[list(is_known)] = True
        return is_known

    def plain_name(self, column: int) -> str:
        """Return "categorical" for a column with levels, and "continuous" for any other."""
        return "categorical" if self.is_categorical[column] else "continuous"

    def warn_of_slips(self, table: Table, columns: np.ndarray) -> None:
        """Name those of some columns that may not mean what they are taken for."""
        _warn_of_case_slips(table, columns)
        if self.listed is None:
            is_plain = ~(self.is_categorical | self.counts.is_count)
            guessed = np.setdiff1d(columns[is_plain[columns]], list(self.declared))
            warn_of_possible_codes(table, guessed)


def _declared_kinds(kinds: Any, names: Sequence[Hashable]) -> dict[int, str]:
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


def warn_of_possible_codes(table: Table, continuous: np.ndarray) -> None:
    """Name the continuous columns whose whole numbers might stand for categories."""
    n_distinct, (low, high) = table.n_distinct, table.extremes
    is_numbering = np.isin(low, (0, 1)) & (high == low + n_distinct - 1)
    are_few = n_distinct <= np.where(is_numbering, MAX_LEVELS, MAX_CODES)
    suspects = continuous[(are_few & (2 * n_distinct <= table.n_observed))[continuous]]
    names = [table.names[column] for column in suspects if not np.any(table.levels(column) % 1)]
    if names:
        warn(
            f"These columns hold a few whole numbers and are treated as continuous: "
            f"{listing(names)}. If any holds codes of categories, give it the category dtype, or "
            "say so in kinds or categorical_features."
        )


def _warn_of_case_slips(table: Table, columns: Iterable[int]) -> None:
    """Name the labels that look like one level typed in two ways."""
    for column in columns:
        if column in table.labels and (slips := case_slips(table.labels[column].spellings)):
            warn(
                f"Column {table.names[column]!r} has labels that differ only in case: "
                f"{listing(slips)}. They are separate levels; merge them with .str.lower() if "
                "they mean the same."
            )
