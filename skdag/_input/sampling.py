"""How the rows were sampled: their weights, and the groups that they come in."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from skdag._input.arguments import columns_of, read_column
from skdag._input.repeats import are_copies, merge_repeats
from skdag._input.table import read_like
from skdag._input.text import MAX_CODES

_MAX_REPEATED_ROWS = 200_000  # past this, the rows of a frequency table keep a weight
_MIN_SINGLETONS = 0.05  # a survey's weights may happen to include a 1, but not this often


class Sampling(NamedTuple):
    """The weight and the group of each row. None stands for equal weights, or no groups."""

    weights: np.ndarray | None = None
    groups: np.ndarray | None = None
    are_counts: bool = False  # a weight is then a number of observations

    @property
    def is_simple(self) -> bool:
        """Tell whether each row is one independent observation."""
        return self.weights is None and self.groups is None

    def take(self, rows: np.ndarray | slice) -> "Sampling":
        """Keep some of the rows."""
        weights, groups = (None if own is None else own[rows] for own in self[:2])
        return Sampling(weights, groups, self.are_counts)


def read_sampling(
    frame: pd.DataFrame, sample_weight: Any, groups: Any, variables: Sequence[pd.DataFrame]
) -> tuple[np.ndarray | slice, Sampling]:
    """Return the rows of ``frame`` to analyse, and how those were sampled.

    A row of weight zero is left out, and one of a frequency table is repeated. Rows that repeat
    beyond chance become one row with a weight. ``variables`` holds the columns that the analysis
    uses.
    """
    codes = None if groups is None else _read_groups(read_column(groups, frame, "groups"))
    rows, weights = np.arange(len(frame)), np.ones(len(frame))
    # Columns that the analysis does not use still tell two rows apart.
    is_used = np.logical_or.reduce([frame.columns.isin(own.columns) for own in variables])
    others = frame.loc[:, ~is_used]
    if sample_weight is not None:
        column = read_column(sample_weight, frame, "sample_weight")
        weights = _read_weights(column)
        rows = np.flatnonzero(weights)
        others = others.drop(columns=list(columns_of(others, column)))
        if not (weights % 1).any() and _are_counts(weights, variables, others):
            repeats = np.ceil(weights * min(_MAX_REPEATED_ROWS / weights.sum(), 1)).astype(int)
            rows, weights = np.repeat(rows, repeats[rows]), weights / np.maximum(repeats, 1)
            is_even = (weights[rows] == 1).all()
            return rows, Sampling(None if is_even else weights, codes, True).take(rows)
    if codes is None:  # or the groups already say what a repeat is worth
        rows, weights = merge_repeats([*variables, others], rows, weights)
    is_even = (weights[rows] == weights[rows[:1]]).all()
    kept = slice(None) if len(rows) == len(frame) else rows
    return kept, Sampling(None if is_even else weights / weights.max(), codes).take(rows)


def sampling_columns(frame: pd.DataFrame, sample_weight: Any, groups: Any) -> set[Hashable]:
    """Return the columns of ``frame`` that are the weights or the groups."""
    parameters = {"sample_weight": sample_weight, "groups": groups}.items()
    columns = (read_column(own, frame, source) for source, own in parameters if own is not None)
    return set().union(*(columns_of(frame, column) for column in columns))


def _read_weights(column: pd.DataFrame) -> np.ndarray:
    weights = read_like(column, labels={})[0]
    is_bad = ~(weights >= 0)
    if is_bad.any() or not weights.any():
        row = int(is_bad.argmax())
        raise ValueError(
            f"sample_weight (column {column.columns[0]!r}) holds {weights[row]} in row "
            f"{column.index[row]}. Give each row a weight of zero or more, and not all zero."
        )
    return weights


def _read_groups(column: pd.DataFrame) -> np.ndarray:
    codes, labels = pd.factorize(column.iloc[:, 0])
    if (codes < 0).any():
        raise ValueError(
            f"groups (column {column.columns[0]!r}) is missing in row "
            f"{column.index[codes.argmin()]}. Give such a row a group of its own, or drop it."
        )
    if len(labels) < 2:
        raise ValueError(
            f"groups (column {column.columns[0]!r}) holds a single group, and standard errors "
            "need at least two. Give the subject or cluster of each row."
        )
    return codes


def _are_counts(
    weights: np.ndarray, variables: Sequence[pd.DataFrame], others: pd.DataFrame
) -> bool:
    """Tell the counts of a frequency table from survey weights that are whole numbers.

    Counts belong to rows of categories, each listed once, or equally often if a column has been
    dropped. Either the rows fill so much of their table that a sample of individuals would have
    repeated some, or many were seen once and the rest as often as chance allows.
    """
    if any(codes is None for codes in _level_codes(variables)):
        return False
    columns = [codes for codes in _level_codes([*variables, others]) if codes is not None]
    cells = np.unique(columns, axis=0)
    n_listings = np.unique(cells, axis=1, return_counts=True)[1]
    evenness = np.mean(n_listings == n_listings.max())
    # With n ** 1.5 cells or fewer, n individuals repeat about sqrt(n) / 2 times or more.
    if np.log(cells.max(axis=1) + 1).sum() <= 1.5 * np.log(len(weights)) and evenness > 0.75:
        return True
    is_seen = weights > 0
    has_singletons = np.mean(weights[is_seen] == 1) >= _MIN_SINGLETONS
    return bool(
        has_singletons and evenness > 1 / 3 and not are_copies(cells[:, is_seen], weights[is_seen])
    )


def _level_codes(tables: Iterable[pd.DataFrame]) -> Iterator[np.ndarray | None]:
    """Yield the codes of each column, or None for one with too many numbers to be categories."""
    for table in tables:
        for _, cells in table.items():
            codes, levels = pd.factorize(cells, use_na_sentinel=False)
            is_few = len(levels) <= min(MAX_CODES, max(len(cells) / 2, 2))
            yield codes if is_few or cells.dtype.kind not in "iuf" else None
