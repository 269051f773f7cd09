"""Read the column that names what was done to each row."""

from collections.abc import Collection, Hashable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like
from scipy.sparse import csc_array, csr_array

from skdag._input import limits
from skdag._input.names import listing, warn
from skdag._input.scaling import Standardizer
from skdag._input.skew import has_long_tail
from skdag._input.table import Table
from skdag._input.targets import LabelReader, is_control
from skdag._input.text import spelling
from skdag.data._interventions import Indicator

_FEW_LABELS = 10
_MIN_GROUP = 10  # rows, to tell the shape of a column by
_ENOUGH_ROWS = 5000  # for the same


class Interventions:
    """The labels of a column of interventions, each of which becomes a column of its own.

    Attributes
    ----------
    columns : list
        The name of the column, or nothing if there is none.
    indicators : list of Indicator
        The labels that some rows bear and others do not.
    targets : dict of Indicator to column
        Those that name a node. The others are conditions.
    """

    def __init__(
        self,
        columns: list[Hashable],
        frame: pd.DataFrame,
        nodes: Collection[Hashable],
        aliases: Mapping[str, str],
    ) -> None:
        self.columns, self._names = columns, frame.columns
        self._nodes = {spelling(name): name for name in nodes} if columns else {}
        self._reader = LabelReader(self._nodes, aliases)
        labels, marks = self._read(frame)
        varies = marks.sum(axis=0) < len(frame)
        if everywhere := [label for label in labels[~varies] if not is_control(label)]:
            warn(
                f"Every row of {columns[0]!r} bears {listing(everywhere)}, so there is "
                "nothing to compare those with, and they are ignored. Add rows without them."
            )
        reference = self._reference(labels[varies], marks[:, np.flatnonzero(varies)])
        self.indicators = [Indicator(label, label == reference) for label in labels[varies]]
        self.targets = {i: self._nodes[i.label] for i in self.indicators if i.label in self._nodes}
        limits.check_width(frame.shape[1] + len(self.indicators))

    def _reference(self, labels: np.ndarray, marks: csc_array) -> str | None:
        """Return the control that the other labels are compared with, if no row is blank.

        What a drug moves, its control moves back, so only the word tells which of the two acts.
        Where many labels all differ from a control, the control is the simpler account.
        """
        if len(labels) > _FEW_LABELS or not marks.sum(axis=1).all():
            return None
        by_size = labels[np.argsort(-marks.sum(axis=0), kind="stable")]
        return next((own for own in by_size if is_control(own) and own not in self._nodes), None)

    def expand(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Return the frame with the labels blanked, and the indicators as its last columns."""
        if not self.columns:
            return frame
        labels, marks = self._read(frame)
        places = pd.Index(labels).get_indexer([own.label for own in self.indicators])
        known = np.zeros((len(places), len(frame)), dtype=bool)
        known[places >= 0] = marks[:, places[places >= 0]].T.toarray()
        added = pd.DataFrame(known.T, frame.index, pd.Index(self.indicators, dtype=object))
        expanded = pd.concat([frame, added], axis=1)
        expanded.isetitem(frame.columns.get_loc(self.columns[0]), np.zeros(len(frame)))
        return expanded

    def set_cells(self, frame: pd.DataFrame) -> dict[Hashable, np.ndarray]:
        """Return the rows in which each node was set, whether or not fitting saw it set."""
        labels, marks = self._read(frame)
        rows = np.split(marks.indices, marks.indptr[1:-1]) if len(labels) else []
        found = zip(labels, rows, strict=True)
        return {self._nodes[label]: own for label, own in found if label in self._nodes}

    def expand_settings(
        self, do: dict[Any, Any], variables: Collection[Hashable]
    ) -> dict[Any, Any]:
        """Return ``do`` with each modelled indicator off, but for those that it names."""
        labels = self._reader.split([do.get(column) for column in self.columns])
        known = [own.label for own in self.indicators]
        if unknown := [label for label in labels if label not in known]:
            raise ValueError(
                f"do repeats the interventions {listing(unknown)}, but fit saw only "
                f"{listing(known, limit=10)}. To predict a new one, give its node a value instead."
            )
        switches = {v: float(v.label in labels) for v in variables if isinstance(v, Indicator)}
        return {name: value for name, value in do.items() if name not in self.columns} | switches

    def collapse(self, expanded: pd.DataFrame, do: dict[Any, Any]) -> pd.DataFrame:
        """Undo :meth:`expand` for rows that were drawn under ``do``."""
        if not self.columns:
            return expanded
        nodes = [label for label, node in self._nodes.items() if node in do]
        labels = dict.fromkeys([*self._reader.split(do.get(self.columns[0])), *nodes])
        frame = expanded.iloc[:, : len(self._names)].set_axis(self._names, axis=1).copy()
        frame[self.columns[0]] = ";".join(labels) or None
        return frame

    def _read(self, frame: pd.DataFrame) -> tuple[np.ndarray, csc_array]:
        """Return the sorted labels, and which rows bear each."""
        if not self.columns:
            return np.empty(0, dtype=object), csc_array((len(frame), 0), dtype=bool)
        cells = [tuple(c) if is_list_like(c) else c for c in frame[self.columns[0]].tolist()]
        codes, distinct = pd.factorize(np.fromiter(cells, dtype=object), use_na_sentinel=False)
        lists = [self._reader.split(cell) for cell in distinct]
        flat = np.array([label for own in lists for label in own], dtype=object)
        numbers, labels = pd.factorize(flat, sort=True)
        owners = np.repeat(np.arange(len(lists)), list(map(len, lists)))
        marks = csr_array((np.ones(len(flat), bool), (owners, numbers)), (len(lists), len(labels)))
        return labels, marks[codes].tocsc()

    @contextmanager
    def sparing_set_cells(self, table: Table) -> Iterator[None]:
        """Hide the set cells while codes are sought: a knock-out at -9 is not a missing cell."""
        position = {name: column for column, name in enumerate(table.names)}
        cells = [
            (position[node], np.flatnonzero(table.numbers[position[indicator]]))
            for indicator, node in self.targets.items()
        ]
        hidden = [table.numbers[own] for own in cells]
        for own in cells:
            table.numbers[own] = np.nan
        yield
        for own, numbers in zip(cells, hidden, strict=True):
            table.numbers[own] = np.where(np.isin(numbers, [*table.codes.columns]), np.nan, numbers)


def group_rows(indicators: np.ndarray) -> np.ndarray | None:
    """Number the rows by their combination of labels, with 0 for none. None if there are none."""
    if not len(indicators):
        return None
    keys = [bytes(row) for row in np.ascontiguousarray(np.packbits(indicators > 0, axis=0).T)]
    return pd.factorize(np.array([bytes(len(keys[0])), *keys], dtype=object))[0][1:]


def has_own_tail(numbers: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Tell which columns have a long tail among rows that were treated alike.

    The response to an intervention is a tail too, but a warp would bend its linear relations.
    """
    counts = np.bincount(groups)
    largest = np.argsort(-counts, kind="stable")[: np.sum(counts >= _MIN_GROUP)]
    largest = largest[np.cumsum(counts[largest]) - counts[largest] < _ENOUGH_ROWS]
    if not len(largest):
        return np.zeros(len(numbers), dtype=bool)
    parts = []
    for group in largest:
        own = numbers[:, np.flatnonzero(groups == group)[:_ENOUGH_ROWS]]
        varies = np.fmax.reduce(own, axis=1) > np.fmin.reduce(own, axis=1)
        parts.append(np.full(own.shape, np.nan))
        parts[-1][varies] = Standardizer.fit(own[varies]).forward(own[varies])
    values = np.hstack(parts)
    has_tail = np.isnan(values).all(axis=1)  # a column that is nearly always the same
    has_tail[~has_tail] = has_long_tail(values[~has_tail])
    return has_tail
