"""Read the cells of a frame, whatever their dtypes, into one array of numbers."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype, is_hashable

from skdag._input import text
from skdag._input.missing_codes import MissingCodes, code_labels, warn_of_codes
from skdag._parallel import batches

_BATCH_CELLS = 2**18  # of a temporary array
_NUMERIC = {"floating", "integer", "mixed-integer-float", "decimal", "boolean", "empty"}
_TEMPORAL = {"datetime64", "datetime", "date", "timedelta64", "timedelta", "time", "period"}


class Labels(NamedTuple):
    """The levels of a column of labels, in sorted order."""

    spellings: list[str]
    originals: np.ndarray  # one of the user's own cells for each level
    numbers: np.ndarray  # the number that stands for each level


@dataclass
class Table:
    """A frame as numbers. Columns are known by their position in it."""

    names: list[Hashable]
    dtypes: list
    numbers: np.ndarray  # (n_columns, n_rows), NaN where missing
    labels: dict[int, Labels]
    coded: dict[float | str, list[Hashable]]  # each code for a missing cell, with its columns
    codes: MissingCodes = field(init=False)

    def clear_codes(
        self,
        genotypes: Collection[int] = (),
        categorical: Collection[int] = (),
        known: Collection[float] = (),
    ) -> None:
        """Make numeric codes missing. This must precede the cached summaries below."""
        self.codes = MissingCodes.clear(self.numbers, genotypes, categorical, known)
        self.coded |= self.codes.by_name(self.names)

    @cached_property
    def ordered(self) -> np.ndarray:
        """Each column sorted, with its missing cells last."""
        return np.sort(self.numbers, axis=1)

    @cached_property
    def n_observed(self) -> np.ndarray:
        return self.numbers.shape[1] - np.count_nonzero(np.isnan(self.numbers), axis=1)

    @cached_property
    def n_distinct(self) -> np.ndarray:
        steps = np.count_nonzero(self.ordered[:, 1:] > self.ordered[:, :-1], axis=1)
        return steps + (self.n_observed > 0)

    @cached_property
    def extremes(self) -> tuple[np.ndarray, np.ndarray]:
        """The least and the greatest number of each column."""
        columns = np.arange(len(self.names))
        return self.ordered[columns, 0], self.ordered[columns, self.n_observed - 1]

    @cached_property
    def is_whole(self) -> np.ndarray:
        """Whether each column holds whole numbers alone, and none so large that it must."""
        low, high = self.extremes
        is_whole = (low % 1 == 0) & (high % 1 == 0) & (np.maximum(-low, high) < 2.0**53)
        for column in np.flatnonzero(is_whole):
            is_whole[column] = not np.any(self.numbers[column] > np.floor(self.numbers[column]))
        return is_whole

    def levels(self, column: int) -> np.ndarray:
        """Return the distinct numbers of a column."""
        return np.unique(self.ordered[column, : self.n_observed[column]])

    def example(self, column: int) -> object:
        """Return one of a column's cells, for a message."""
        labels = self.labels.get(column)
        return labels.spellings[0] if labels else float(self.ordered[column, 0])


def nearest(numbers: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """Return the index of the level that is closest to each number."""
    order = np.argsort(levels)
    halves = levels[order] / 2
    return order[np.searchsorted(halves[:-1] + halves[1:], numbers)]


def read_table(frame: pd.DataFrame, declared: Collection[int] | None) -> Table:
    """Read a frame for fitting. ``declared`` holds the columns that the user calls categorical."""
    table = read_cells(frame, declared)
    table.clear_codes(categorical=declared or ())
    warn_of_codes(table.coded)
    return table


def read_cells(
    frame: pd.DataFrame,
    declared: Collection[int] | None,
    has_levels: Mapping[int, bool] | None = None,
) -> Table:
    """Like :func:`read_table`, but with any numeric codes for missing cells left in.

    ``has_levels`` settles some columns, whatever ``declared`` says.
    """
    numbers, others = _read_numeric_columns(frame)
    labels = {}
    cleared: dict[float | str, list[Hashable]] = defaultdict(list)
    for column, cells in others.items():
        codes, spellings, originals = _factorize(cells)
        if gaps := code_labels(spellings):
            for gap in gaps:
                cleared[gap].append(cells.name)
            is_gap = np.isin(codes, [spellings.index(gap) for gap in gaps])
            codes, spellings, originals = _factorize(cells.mask(is_gap))
        if has_levels and column in has_levels:
            are_labels = has_levels[column]
        elif declared is not None and column in declared:
            are_labels = True
        else:
            are_labels = _are_labels(cells, codes, spellings, guess=declared is None)
        levels = np.arange(len(spellings)) if are_labels else _parse(cells.name, spellings)
        numbers[column] = np.append(levels, np.nan)[codes]
        if are_labels:
            labels[column] = Labels(spellings, originals, levels)
    names = frame.columns.tolist()
    _check_finite(names, numbers)
    return Table(names, frame.dtypes.tolist(), numbers, labels, dict(cleared))


def read_like(frame: pd.DataFrame, labels: dict[int, Labels]) -> np.ndarray:
    """Read new rows with the labels found in fitting. An unseen label is missing."""
    numbers, others = _read_numeric_columns(frame)
    for column in others.keys() | labels.keys():
        codes, spellings, _ = _factorize(frame.iloc[:, column])
        if column in labels:
            known = dict(zip(labels[column].spellings, labels[column].numbers, strict=True))
            levels = np.array([known.get(spelling, np.nan) for spelling in spellings])
        else:
            levels = _parse(frame.columns[column], spellings)
        numbers[column] = np.append(levels, np.nan)[codes]
    _check_finite(frame.columns.tolist(), numbers)
    return numbers


def _read_numeric_columns(frame: pd.DataFrame) -> tuple[np.ndarray, dict[int, pd.Series]]:
    """Return the numbers of the numeric and boolean columns, and the other columns as they are."""
    is_numeric = np.array([dtype.kind in "biuf" for dtype in frame.dtypes], dtype=bool)
    numbers = np.empty(frame.shape[::-1])
    for own in batches(np.flatnonzero(is_numeric), _BATCH_CELLS // max(len(frame), 1) + 1):
        numbers[own] = frame.iloc[:, own].to_numpy(np.float64, na_value=np.nan).T
    others = {}
    for column in np.flatnonzero(~is_numeric).tolist():
        cells = frame.iloc[:, column]
        if infer_dtype(cells) in _NUMERIC:
            numbers[column] = cells.to_numpy(np.float64, na_value=np.nan)
        else:
            others[column] = cells
    return numbers, others


def _factorize(cells: pd.Series) -> tuple[np.ndarray, list[str], np.ndarray]:
    """Return level codes (-1 for a missing or blank cell), spellings and original labels."""
    if getattr(getattr(cells.dtype, "pyarrow_dtype", None), "ordered", False):
        cells = cells.array.__arrow_array__().to_pandas().rename(cells.name)  # an ordered category
    _check_cell_types(cells)
    codes, distinct = cells.array.factorize()
    originals = np.asarray(distinct, dtype=object)
    spellings = [text.spelling(label) for label in originals]
    if isinstance(cells.dtype, pd.CategoricalDtype) and cells.dtype.ordered:
        keys = distinct.codes.tolist()
    elif all(map(text.is_number, spellings)):
        keys = [float(spelling) for spelling in spellings]
    else:
        keys = [(word.casefold() not in text.NEGATIVE_LABELS, word) for word in spellings]
    chosen: dict[str, int] = {}
    for k in sorted(range(len(keys)), key=lambda k: (keys[k], len(str(originals[k])))):
        if spellings[k]:
            chosen.setdefault(spellings[k], k)
    levels = {spelling: level for level, spelling in enumerate(chosen)}
    recoded = np.array([*(levels.get(spelling, -1) for spelling in spellings), -1])
    return recoded[codes], list(chosen), originals[list(chosen.values())]


def _check_cell_types(cells: pd.Series) -> None:
    kind = infer_dtype(cells)
    if (kind in _TEMPORAL or cells.dtype.kind in "mM") and cells.notna().any():
        raise text.date_error(cells.name, cells.dropna().iloc[0])
    if kind == "complex":
        raise ValueError(
            f"Complex data not supported: column {cells.name!r} holds {cells.iloc[0]}. Pass its "
            "real part or its modulus."
        )
    if kind.startswith(("mixed", "unknown")):
        for cell in cells:
            if not is_hashable(cell):
                raise TypeError(
                    f"Column {cells.name!r} holds {cell!r}, but each cell of the argument must be "
                    "a string, a boolean or a number. Split the column into several, or drop it."
                )


def _are_labels(cells: pd.Series, codes: np.ndarray, spellings: list[str], guess: bool) -> bool:
    """Tell labels from plain numbers written as text, and refuse what is neither."""
    counts = np.bincount(codes[codes >= 0], minlength=len(spellings))
    is_category = isinstance(cells.dtype, pd.CategoricalDtype)
    is_short = len(spellings) <= text.MAX_CODES
    if not all(map(text.is_number, spellings)):
        if not (is_category and is_short):
            text.check_labels(cells.name, spellings, counts)
        return True
    are_whole = all(spelling.lstrip("-").isdigit() for spelling in spellings)
    are_identifiers = are_whole and counts.sum() == len(spellings)
    are_few = len(spellings) <= text.MAX_REPEATED or (are_whole and is_short)
    return guess and (is_category or are_identifiers or are_few)


def _parse(name: Hashable, spellings: Sequence[str]) -> np.ndarray:
    for spelling in spellings:
        if not text.is_number(spelling):
            raise text.number_error(name, spelling)
    return np.array(spellings, dtype=np.float64)


def _check_finite(names: Sequence[Hashable], numbers: np.ndarray) -> None:
    if np.isinf(numbers).any():
        column, row = np.argwhere(np.isinf(numbers))[0]
        raise ValueError(
            f"Column {names[column]!r} holds an infinity ({numbers[column, row]} in row {row}). "
            "Replace it by a finite number or by NaN; if it is the log of zero, use np.log1p."
        )
