"""Move between the cells of a user's table and the answers of a network."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from skdag._input import TableEncoder, read_frame
from skdag._input.frames import unpack
from skdag._input.names import check_names, listing

# Fine near the centre, and reaching 200 standard deviations. Decoding is linear in between.
_KNOTS = np.sinh(np.linspace(-6, 6, 601))


class Cells:
    """The columns of a fitted table, and the numbers and labels that encoded values stand for."""

    def __init__(self, encoder: TableEncoder) -> None:
        self.encoder = encoder
        self.names = encoder.given_names
        self.variables = {name: variable for variable, name in enumerate(encoder.variables)}
        grid = np.where(encoder.n_levels[:, None] > 0, 0.0, _KNOTS)
        self._numbers = encoder.coding.decode(grid)
        self._counts = {v for v, own in encoder.families.items() if own.name == "count"}
        # A warp's tails run past what a column can hold, such as below zero.
        self._limits = encoder.coding.decode_draws(grid[:, [0, -1]])
        for node, own in encoder.endpoints.items():  # whose number is its time
            self._numbers[self.variables[node]] = (np.abs(_KNOTS) - 1) * own.longest
            self._limits[self.variables[node]] = -np.inf, np.inf

    def decode(self, variable: int, values: np.ndarray) -> np.ndarray:
        """Return the table's numbers for a variable's values. Those of labels give their order."""
        if self.encoder.n_levels[variable]:
            return self.encoder.coding.levels[variable][values.astype(np.intp)]
        numbers = np.interp(values, _KNOTS, self._numbers[variable]).clip(*self._limits[variable])
        return numbers.round() if variable in self._counts else numbers

    def encode(self, variable: int, numbers: np.ndarray) -> np.ndarray:
        """Invert :meth:`decode` for a variable without levels."""
        return np.interp(numbers, self._numbers[variable], _KNOTS)

    def labels(self, variable: int, name: Hashable | None = None) -> pd.Series:
        """Return what a variable's column, or one that follows from it, holds at each level."""
        values = np.zeros((self.encoder.n_levels[variable], len(self.variables)))
        values[:, variable] = np.arange(len(values))
        return self.restore(values)[self.encoder.variables[variable] if name is None else name]

    def restore(self, values: np.ndarray) -> pd.DataFrame:
        """Return every column for complete values."""
        return self.encoder.inverse_transform(values, np.random.default_rng(0))

    def behind(self, name: Hashable) -> list[int]:
        """Return the variables that determine a column. One with nothing to model has none."""
        if name in self.variables:
            return [self.variables[name]]
        return [v for source in self.encoder.sources.get(name, []) for v in self.behind(source)]

    def read(self, X: Any, without: list[Hashable]) -> pd.DataFrame:
        """Return the fitted columns. Those that X lacks, and those in ``without``, are missing."""
        frame, names = read_frame(unpack(X, self.names.tolist())), self.names
        is_numbered = frame.columns.equals(pd.RangeIndex(frame.shape[1]))
        if is_numbered or not frame.columns.isin(names).any():
            shortened = names.drop(without[:1])
            if frame.shape[1] not in (len(names), len(shortened)):
                raise ValueError(
                    f"X has {frame.shape[1]} features, but skdag is expecting {len(names)} "
                    "features as input. Pass the columns that it was fitted on, or name them."
                )
            frame = frame.set_axis(names if frame.shape[1] == len(names) else shortened, axis=1)
        absent = [name for name in names if name not in frame and name not in without]
        if absent and (strays := frame.columns.difference(names, sort=False).tolist()):
            raise ValueError(
                f"X lacks the columns {listing(absent, 5)}, and has {listing(strays, 5)}, which "
                "were not seen in fit. Rename them, or drop them to leave the others unknown."
            )
        return frame.drop(columns=without, errors="ignore").reindex(columns=names)

    def hidden_with(self, name: Hashable) -> list[Hashable]:
        """Return a column, and then the others that would give it away."""
        if own := self.encoder.endpoints.get(name):
            return [own.time, own.event]
        self.encoder.endpoints.check_not_named([name], "node")
        check_names([name], self.names.tolist(), "node")
        if not self.behind(name):
            raise ValueError(f"{name!r} held nothing to model in fit, so it cannot be predicted.")
        heads = [self.encoder.variables[variable] for variable in self.behind(name)]
        # A total follows from its parts, which are predicted only where they are missing.
        heads = heads if len(heads) == 1 else []
        block = [column for column, head in self.encoder.variable_of.items() if head in heads]
        return list(dict.fromkeys([name, *heads, *block]))
