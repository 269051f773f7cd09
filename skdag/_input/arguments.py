"""Read the columns that a parameter stands for, by name or by value."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_hashable, is_list_like

from skdag._input.frames import read_frame, read_series
from skdag._input.layout import check_columns
from skdag._input.names import check_names, listing, warn


def name_list(names: Any) -> list[Hashable]:
    """Return no name, one name or several as a list without repeats."""
    if names is None:
        return []
    return list(dict.fromkeys(names)) if is_list_like(names) else [names]


def column_names(names: Any, frame: pd.DataFrame) -> list[Hashable]:
    """Like :func:`name_list`, where a tuple may itself be the name of a column."""
    return [names] if _is_tuple_name(names, frame) else name_list(names)


def named_columns(names: Any, frame: pd.DataFrame, source: str) -> list[Hashable]:
    """Like :func:`column_names`, for a parameter that takes no values and no unknown names."""
    is_table = isinstance(names, pd.DataFrame | pd.Series | np.ndarray)
    if is_table and len(names) == len(frame):
        raise TypeError(
            f"{source} takes names of columns, so that their values follow the rows through "
            "splits. Join these values to X, and pass their names."
        )
    check_columns(found := column_names(names, frame), frame, source)
    return found


def _is_tuple_name(name: Any, frame: pd.DataFrame) -> bool:
    return isinstance(name, tuple) and is_hashable(name) and name in set(frame.columns)


def read_columns(given: Any, frame: pd.DataFrame, source: str) -> pd.DataFrame:
    """Return the columns of ``frame`` that a parameter names, or its own values row by row."""
    is_labelled = isinstance(given, pd.Series | pd.DataFrame)
    if not is_labelled and not (is_list_like(given) and _holds_values(given, frame)):
        names = column_names(given, frame)
        check_names(names, frame.columns.tolist(), source)
        return frame[names]
    if isinstance(given, pd.Series):
        given = given.to_frame(source if given.name is None else given.name)
    if is_labelled:
        return align_rows(read_frame(given), frame, source)
    if isinstance(given := read_series(given), pd.Series):
        given = given.to_frame(source)
    columns = read_frame(given) if np.ndim(given) == 2 else pd.DataFrame({source: list(given)})
    return match_by_position(columns, frame, source)


def read_column(given: Any, frame: pd.DataFrame, source: str) -> pd.DataFrame:
    """Like :func:`read_columns`, for a parameter that stands for one column."""
    columns = read_columns(given, frame, source)
    if columns.shape[1] != 1:
        raise ValueError(
            f"{source} must be one column of X, or one value for each row; got "
            f"{columns.shape[1]} columns."
        )
    return columns


def _holds_values(given: Any, frame: pd.DataFrame) -> bool:
    first = given[0] if isinstance(given, list | tuple | pd.Index) and len(given) else None
    if _is_tuple_name(given, frame) or _is_tuple_name(first, frame):
        return False
    if np.ndim(given) == 2 or len(given) == len(frame):
        return True
    # Values of the wrong length, which should not be reported as unknown names.
    items = list(given)
    return len(items) > frame.shape[1] or any(isinstance(item, float) for item in items)


def columns_of(frame: pd.DataFrame, columns: pd.DataFrame) -> set[Hashable]:
    """Return the names of the columns that come from ``frame`` unchanged."""
    return {name for name in columns if name in frame and frame[name].equals(columns[name])}


def align_rows(other: pd.DataFrame, frame: pd.DataFrame, source: str) -> pd.DataFrame:
    """Put the rows of ``other`` in the order of ``frame``, by label.

    Text labels may be absent from ``other``. Numbers may not: they are often mere row numbers,
    which one of the tables has had reset.
    """
    if other.index.equals(frame.index):
        return other
    is_found = frame.index.isin(other.index)
    if not is_found.any() and (_is_unlabelled(frame) or _is_unlabelled(other)):
        return match_by_position(other, frame, source)
    advice = "Give both tables the same index, or pass .to_numpy() to match rows by position."
    if not is_found.any() and other.columns.isin([*frame.index, *frame.columns]).mean() > 0.5:
        advice = "Each table needs one row for each sample: transpose any that has them as columns."
    absent = frame.index[~is_found].tolist()
    if not other.index.is_unique:
        repeated = other.index[other.index.duplicated()].unique().tolist()
        raise ValueError(f"{source} repeats the row labels {listing(repeated, 5)}. {advice}")
    if absent and (frame.index.dtype.kind in "iu" or not is_found.any()):
        raise ValueError(f"{source} has no rows labelled {listing(absent, 5)}. {advice}")
    if absent:
        warn(f"{source} has no rows labelled {listing(absent, 5)}; they count as missing.")
    return other.reindex(frame.index)


def _is_unlabelled(frame: pd.DataFrame) -> bool:
    return frame.index.equals(pd.RangeIndex(len(frame)))


def match_by_position(other: pd.DataFrame, frame: pd.DataFrame, source: str) -> pd.DataFrame:
    """Give the rows of ``other`` the labels of ``frame``."""
    if len(other) != len(frame):
        raise ValueError(
            f"{source} has {len(other):,} rows where {len(frame):,} are expected. "
            "Give one row for each sample."
        )
    return other.set_axis(frame.index)
