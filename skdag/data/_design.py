"""The variables of a table: their roles, and the columns that stand for them in a regression."""

from collections.abc import Hashable, Mapping, Sequence
from itertools import pairwise
from types import MappingProxyType
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from skdag.data._sample import thinned

_BATCH_CELLS = 2**21
_ROUNDING = 1e-12
# The chance that two rows are equal in a column with two fifths of its cells at one value.
_SPARSE, _ROWS_FOR_TIES = 0.16, 200


class Design:
    """Numbered variables, each with a block of columns of mean zero and identity covariance.

    The nodes come first. The other variables are only ever parents. See :class:`Dataset` for the
    parameters and attributes.
    """

    # For each warped variable, some of its values and what they are on its own scale.
    raw_scales: Mapping[int, tuple[np.ndarray, np.ndarray]] = MappingProxyType({})

    def __init__(
        self,
        values: ArrayLike,
        n_levels: ArrayLike | None,
        names: Sequence[Hashable] | None,
        instruments: Sequence[Sequence[int]] | None,
        weights: np.ndarray | None,
        families: Mapping[int, Any] | None,
    ) -> None:
        table = np.asarray(values, dtype=np.float64).T
        self.n_variables, self.n_rows = table.shape
        self.n_levels = np.zeros(self.n_variables, dtype=np.int64)
        if n_levels is not None:
            self.n_levels[:] = n_levels
        self.names = list(range(self.n_variables) if names is None else names)
        if instruments is None:
            instruments = [()] * self.n_variables
        self.instruments = [tuple(map(int, own)) for own in instruments]
        self.n_nodes = len(self.instruments)

        is_categorical = self.n_levels > 0
        self.codes = np.ascontiguousarray(table[is_categorical], dtype=np.int32)
        self.code_rows = np.cumsum(is_categorical) - 1
        self.level_shares = {
            int(variable): np.bincount(codes, weights) / self.n_rows
            for variable, codes in zip(np.flatnonzero(is_categorical), self.codes, strict=True)
        }
        self.families = dict(families or {})
        self.contrasts = {
            v: (self.families[v].contrasts if v in self.families else whitened_contrasts)(shares)
            for v, shares in self.level_shares.items()
        }
        self.widths = np.ones(self.n_variables, dtype=np.int64)
        self.widths[is_categorical] = [own.shape[1] for own in self.contrasts.values()]
        self.starts = np.concatenate([[0], np.cumsum(self.widths)])
        self._blocks = [range(*ends) for ends in pairwise(self.starts.tolist())]
        self.means, self.scales = np.empty((2, self.n_variables))
        for own in self.batches():
            self.means[own] = np.average(table[own], axis=1, weights=weights)
            squares = np.square(table[own] - self.means[own, None])
            self.scales[own] = np.sqrt(np.average(squares, axis=1, weights=weights))
        self.given_values: dict[int, np.ndarray] = {}  # of the nodes that have other stand-ins
        self.design = self._stack_blocks(table, weights)

    def _stack_blocks(self, table: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
        """Return the design, which is the table itself if that is read-only and standardised."""
        stand_ins = {v: own.stand_in(table[v], weights) for v, own in self.families.items()}
        stand_ins = {v: column for v, column in stand_ins.items() if column is not None}
        is_standard = np.all(np.hypot(self.means, self.scales - 1) < _ROUNDING)
        is_shareable = table.flags.c_contiguous and not table.flags.writeable
        if is_standard and is_shareable and not (self.contrasts or stand_ins):
            return table
        design = np.empty((self.starts[-1], self.n_rows))
        for own in self.batches():
            design[self.starts[own]] = (table[own] - self.means[own, None]) / self.scales[own, None]
        for variable, contrasts in self.contrasts.items():
            design[self.columns(variable)] = contrasts.T[:, self.column(variable)]
        for variable, column in stand_ins.items():
            self.given_values[variable] = table[variable].copy()
            column -= np.average(column, weights=weights)
            spread = np.sqrt(np.average(column**2, weights=weights))
            design[self.starts[variable]] = column / (spread or 1.0)
        return design

    def batches(self) -> list[slice]:
        """Cut the variables into runs so short that a temporary copy of one costs little memory."""
        step, end = max(_BATCH_CELLS // self.n_rows, 1), self.n_variables
        return [slice(start, min(start + step, end)) for start in range(0, end, step)]

    def is_categorical(self, variable: int) -> bool:
        """Tell whether a variable has levels."""
        return bool(self.n_levels[variable])

    def column(self, variable: int) -> np.ndarray:
        """Return a variable's standardised values, or its level codes."""
        if self.is_categorical(variable):
            return self.codes[self.code_rows[variable]]
        return self.design[self.starts[variable]]

    def columns(self, *variables: int) -> np.ndarray:
        """Return the variables' indices into ``design`` and ``gram``."""
        return np.array([column for v in variables for column in self._blocks[v]], dtype=np.int64)

    def block(self, *variables: int) -> np.ndarray:
        """Return the variables' design columns, of shape (n_rows, total width)."""
        return self.design[self.columns(*variables)].T

    def values(self) -> np.ndarray:
        """Return the table in the units that it was given in, of shape (n_rows, n_variables)."""
        columns = np.array([self.column(variable) for variable in range(self.n_variables)]).T
        values = np.where(self.n_levels > 0, columns, columns * self.scales + self.means)
        for variable, given in self.given_values.items():
            values[:, variable] = given
        return values

    def _has_sparse_node(self) -> bool:
        """Tell whether some node without levels has one value in many of its rows."""
        cells = self.design[:, thinned(self.n_rows, _ROWS_FOR_TIES)]
        ties = np.mean(cells[:, 1:] == cells[:, :-1], axis=1)[self.starts[: self.n_nodes]]
        return bool(np.any(ties[self.n_levels[: self.n_nodes] == 0] > _SPARSE))

    def _append(self, count: int) -> None:
        """Number further standardised continuous variables, whose columns the caller adds."""
        first, zeros = self.starts[-1], np.zeros(count, dtype=np.int64)
        self.n_variables += count
        self.names = [*self.names, *[None] * count]
        self.starts = np.append(self.starts, first + 1 + np.arange(count))
        self._blocks = [*self._blocks, *(range(k, k + 1) for k in range(first, first + count))]
        fills = {"n_levels": 0, "widths": 1, "code_rows": -1, "means": 0, "scales": 1}
        for name, fill in fills.items():
            setattr(self, name, np.append(getattr(self, name), zeros + fill))

    def _keep_first(self, n_variables: int) -> None:
        """Forget the last variables."""
        self.n_variables, self.starts = n_variables, self.starts[: n_variables + 1]
        for name in "names", "n_levels", "widths", "code_rows", "means", "scales", "_blocks":
            setattr(self, name, getattr(self, name)[:n_variables])
        self.design = self.design[: self.starts[-1]]
        self.codes = self.codes[: np.count_nonzero(self.n_levels)]
        self.level_shares = {v: own for v, own in self.level_shares.items() if v < n_variables}
        self.contrasts = {v: self.contrasts[v] for v in self.level_shares}


def whitened_contrasts(shares: np.ndarray) -> np.ndarray:
    """Return Helmert contrasts with mean zero and identity covariance under the level shares."""
    later = np.cumsum(shares[::-1])[::-1]  # the share of each level and all after it
    own, rest, both = shares[:-1], later[1:], later[:-1]
    level, contrast = np.arange(len(shares))[:, None], np.arange(len(shares) - 1)
    signs = np.where(level == contrast, -rest, np.where(level > contrast, own, 0.0))
    return signs / np.sqrt(own * rest * both)
