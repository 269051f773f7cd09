"""Read the two columns of each survival node as one, and write them back."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from skdag._families.survival import martingale_residuals, pack, unpack
from skdag._input.missing_codes import warn_of_codes
from skdag._input.names import check_names, listing
from skdag._input.outcomes import evident_event, find_label, labels_of
from skdag._input.table import nearest, read_cells, read_like, read_table

_MIN_EVENTS = 2


def check_times(times: np.ndarray, name: Hashable) -> None:
    """Refuse a negative time."""
    if (times < 0).any():
        raise ValueError(
            f"Column {name!r} holds a negative time ({np.nanmin(times)}). Give times since the "
            "start of follow-up, with NaN where they are unknown."
        )


class Endpoint:
    """A column of times and one of events, as one survival node reads them."""

    def __init__(
        self, frame: pd.DataFrame, time: Hashable, event: Hashable, label: Any = None
    ) -> None:
        self.time, self.event = time, event
        times, events = read_cells(frame[[time]], (), {0: False}), read_table(frame[[event]], None)
        times.clear_codes()
        warn_of_codes(times.coded)
        self._codes, self._labels = (times.codes, events.codes), events.labels
        self._dtypes = frame[time].dtype, frame[event].dtype
        self._times = times.levels(0)
        check_times(self._times, time)
        self.longest = float(self._times.max(initial=0))

        labels, levels = labels_of(events, 0), events.levels(0)
        label = evident_event(events) if label is None else label
        place = find_label(labels, label)
        if place is None:
            raise ValueError(
                f"Column {event!r} holds {listing(labels, limit=6) or 'nothing'}. Say which is the "
                f"event, as in survival={{name: ({time!r}, {event!r}, label)}}; got {label!r}."
            )
        self.label, self._level = labels[place], levels[place]
        counts = np.sum(events.numbers[0] == levels[:, None], axis=1) * (levels != self._level)
        self._outcomes = np.array([labels[counts.argmax()], self.label], dtype=object)
        n_events = np.sum(self.encode(frame) > 0) if len(self._times) > 1 else 0
        if n_events < _MIN_EVENTS:
            raise ValueError(
                f"Columns {time!r} and {event!r} need times that vary, and at least "
                f"{_MIN_EVENTS} events with a time."
            )

    def encode(self, frame: pd.DataFrame) -> np.ndarray:
        """Return the node's value in each row; NaN if either half is missing."""
        times = read_like(frame[[self.time]], {})
        events = read_like(frame[[self.event]], self._labels)
        for codes, numbers, name in zip(
            self._codes, (times, events), (self.time, self.event), strict=True
        ):
            codes.clear_new(numbers, [name])
        check_times(times, self.time)
        is_event = np.where(np.isnan(events[0]), np.nan, events[0] == self._level)
        return pack(times[0] / self.longest, is_event)

    def decode(self, values: np.ndarray) -> tuple[pd.Series, pd.Series]:
        """Return the two columns."""
        shares, events = unpack(values)
        times = pd.Series(self._times[nearest(shares * self.longest, self._times)])
        if self._dtypes[0].kind in "iuf":
            times = times.astype(self._dtypes[0])
        return times, pd.Series(self._outcomes[events.astype(np.intp)]).astype(self._dtypes[1])


class Endpoints(dict[Hashable, Endpoint]):
    """The survival nodes of a table. Each takes the place of one of its columns."""

    @classmethod
    def read(cls, survival: Any, frame: pd.DataFrame) -> "Endpoints":
        """Read the estimators' ``survival``."""
        given = {} if survival is None else survival
        if not isinstance(given, Mapping) or not all(
            isinstance(own, tuple | list) and len(own) in (2, 3) for own in given.values()
        ):
            raise TypeError(
                "survival must map each node's name to its time and event columns, such as "
                f"{{'os': ('time', 'status')}}. Got {survival!r}."
            )
        times, events = ([own[k] for own in given.values()] for k in range(2))
        check_names(times + events, frame.columns.tolist(), "survival")
        if shared := [name for name in events if name in times or events.count(name) > 1]:
            raise ValueError(f"survival uses {shared[0]!r} twice. Give each node its own events.")
        for node, (time, event, *_) in given.items():
            if node in frame.columns and node != event and (node != time or times.count(time) > 1):
                raise ValueError(f"survival names a node {node!r}, as X does a column. Rename one.")
        return cls({node: Endpoint(frame, *own) for node, own in given.items()})

    def places(self) -> dict[Hashable, Hashable]:
        """Return the node that takes the place of each of some columns."""
        return {node if node == own.time else own.event: node for node, own in self.items()}

    def hidden(self) -> set[Hashable]:
        """Return the columns that are no nodes."""
        return {name for own in self.values() for name in (own.time, own.event)} - self.keys()

    def check_not_named(self, names: Iterable[Hashable], source: str) -> None:
        """Refuse another role for a survival node's columns."""
        for name in self.hidden().intersection(names):
            node = next(k for k, own in self.items() if name in (own.time, own.event))
            raise ValueError(
                f"{source} names {name!r}, which is part of the survival node {node!r}."
            )

    def with_nodes(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Add a blank column for each node that has none, for what reads all nodes as causes."""
        absent = [node for node in self if node not in frame]
        return frame.reindex(columns=[*frame.columns, *absent], fill_value=0.0) if absent else frame

    def rename(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Give each node's name to the column whose place it takes."""
        return frame.rename(columns=self.places()) if self else frame

    def merge(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Put each node in its place, as a column of martingale residuals."""
        if not self:
            return frame
        merged = self.rename(frame)
        for node, own in self.items():
            values = own.encode(frame)
            is_known = ~np.isnan(values)
            values[is_known] = martingale_residuals(values[is_known], np.ones(is_known.sum()))
            merged[node] = values
        return merged

    def split(self, frame: pd.DataFrame, values: Mapping[Hashable, np.ndarray]) -> pd.DataFrame:
        """Undo :meth:`merge`, given each node's values. The first of competing events counts."""
        frame = frame.rename(columns={node: column for column, node in self.places().items()})
        for node, own in self.items():
            rivals = np.array([values[k] for k, other in self.items() if other.time == own.time])
            first = np.abs(rivals).min(axis=0)
            has_event = (values[node] > 0) & (unpack(values[node])[0] == unpack(first)[0])
            frame[own.time], frame[own.event] = own.decode(np.where(has_event, first, -first))
        return frame
