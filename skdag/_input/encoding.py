"""The map between a user's table and the variables of a model."""

from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
import pandas as pd

from skdag._families import Family
from skdag._input.coding import Coding
from skdag._input.follow_up import Endpoints
from skdag._input.frames import read_frame
from skdag._input.interventions import Interventions
from skdag._input.missing_codes import MissingCodes
from skdag._input.one_hot import Block, merge_blocks
from skdag._input.selection import Selection
from skdag._input.table import Labels, Table, nearest, read_cells, read_like


class Encoding:
    """Turn rows into standardised values and level codes, and back.

    ``TableEncoder`` learns the attributes.
    """

    given_names: pd.Index  # the columns of X
    names: pd.Index  # the same with the survival nodes in their places, and then the indicators
    endpoints: Endpoints
    interventions: Interventions  # whose indicators count as instruments
    coding: Coding

    nodes: list[Hashable]  # every column without another role, in the order of X
    kinds: list[str]  # of those
    covariates: dict[Hashable, str]  # the kind of each, in the order of X
    sources: dict[Hashable, list[Hashable]]  # what determines each redundant column
    blocks: list[Block]
    variable_of: dict[Hashable, Hashable]  # the head of each column's one-hot block
    level_counts: dict[int, np.ndarray]  # by the head of a block: the rows at each level

    # The modelled nodes, the instruments, then the covariates, each group ordered by its contents.
    variables: list[Hashable]
    n_covariates: int
    positions: np.ndarray  # the index in ``nodes`` of each modelled node
    n_levels: np.ndarray  # 0 for a continuous variable
    families: dict[int, Family]  # of those that are neither plainly continuous nor categorical
    raw_scales: dict[int, tuple[np.ndarray, np.ndarray]]  # see ``Coding.raw_scales``
    # 1 if a variable's value rises with the user's number, or from the first to the second of two
    # sorted labels; -1 if it falls; NaN for more than two levels.
    signs: np.ndarray
    shares: list[np.ndarray]  # sets that add up to a constant, with a column that is left out
    instruments: list[tuple[int, ...]]  # of each modelled node
    # The user's pairs by name, each with the variable that stands for the instrument: its own,
    # that of an identical one, or -1 if the pair is not modelled.
    instrument_pairs: list[tuple[Hashable, Hashable, int]]

    _is_node: np.ndarray
    _is_instrument: np.ndarray
    _by_level: np.ndarray  # by node
    _labels: dict[int, Labels]
    _dtypes: dict[int, Any]  # of the columns with levels or labels
    _codes: MissingCodes
    _selection: Selection

    def transform(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        """Return values and log Jacobians, both of shape (n_rows, n_variables).

        A missing cell or an unseen level has the value NaN and the log Jacobian 0. Columns are
        taken by name if X has the names seen in fitting, and otherwise by position.
        """
        given_frame = self.interventions.expand(self.align(read_frame(X)))
        frame, blocks = self.endpoints.merge(given_frame), self.blocks
        columns = np.unique(np.concatenate([self.coding.columns, *(b.columns for b in blocks)]))
        numbers = read_like(frame.iloc[:, columns], self.labels_of(columns))
        self._codes.take(columns).clear_new(numbers, self.names[columns].tolist())
        place = columns.searchsorted
        for block in blocks:
            numbers[place(block.head)] = block.levels(numbers[place(block.columns)])
        values, log_jacobian = self.coding.encode(numbers[place(self.coding.columns)])
        for node, own in self.endpoints.items():
            variable = self.variables.index(node)
            values[variable], log_jacobian[variable] = own.encode(given_frame), 0.0
        return values.T, log_jacobian.T

    def nodes_by_level(self) -> set[int]:
        """Return the nodes whose effects are told level by level: all but long numeric scales."""
        return set(np.flatnonzero(self._by_level).tolist())

    def align(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Return a frame with the columns of X: by name if it has them, or else by position."""
        names = self.given_names
        if frame.shape[1] != len(names):
            raise ValueError(
                f"X has {frame.shape[1]} features, but skdag is expecting {len(names)} "
                "features as input. Pass the columns that it was fitted on."
            )
        by_name = frame.columns.get_indexer(names)
        return (frame.iloc[:, by_name] if by_name.min() >= 0 else frame).set_axis(names, axis=1)

    def read_nodes(self, frame: pd.DataFrame) -> Table:
        """Read the nodes of any frame as they were read in fitting, but in their own units."""
        table = read_cells(self.endpoints.with_nodes(frame)[self.nodes], self.nodes_by_level())
        self._codes.take(np.flatnonzero(self._is_node)).clear_new(table.numbers, self.nodes)
        names = self.names.tolist()
        return merge_blocks(table, [b.renumbered(names, self.nodes) for b in self.blocks])

    def labels_of(self, columns: Iterable[int]) -> dict[int, Labels]:
        """Return the labels of those of some columns that have any, by their place among them."""
        return {k: self._labels[c] for k, c in enumerate(columns) if c in self._labels}

    def inverse_transform(
        self, values: np.ndarray, rng: np.random.Generator, are_draws: bool = False
    ) -> pd.DataFrame:
        """Return every column of X, in its own labels and units, for complete values.

        Columns that are not modelled follow those that they repeat, or are drawn with ``rng``.
        Draws are kept to the numbers that each column can hold.
        """
        numbers = np.empty((len(self.names), len(values)))
        decode = self.coding.decode_draws if are_draws else self.coding.decode
        numbers[self.coding.columns] = decode(np.asarray(values, dtype=np.float64).T)
        self._selection.fill_in(numbers, rng)
        dosages = numbers[self._is_instrument]
        whole = np.floor(dosages + 0.5)
        numbers[self._is_instrument] = np.where(np.abs(dosages - whole) < 1e-12, whole, dosages)
        restored = {
            column: _restore(numbers[column], self._labels.get(column), dtype)
            for column, dtype in self._dtypes.items()
        }
        plain = pd.DataFrame(numbers.T, copy=False).drop(columns=list(restored))
        frame = pd.concat([plain, pd.DataFrame(restored, index=plain.index)], axis=1)
        frame = frame.sort_index(axis=1).set_axis(self.names, axis=1)
        follow_ups = {node: values[:, self.variables.index(node)] for node in self.endpoints}
        return self.endpoints.split(frame, follow_ups) if follow_ups else frame


def _restore(numbers: np.ndarray, labels: Labels | None, dtype: Any) -> pd.Series:
    if labels is None:
        return pd.Series(numbers).astype(dtype)
    if not labels.spellings:
        return pd.Series([None] * len(numbers), dtype=dtype)
    return pd.Series(labels.originals[nearest(numbers, labels.numbers)], dtype=dtype)
