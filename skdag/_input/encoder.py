"""Encode a user's table as the variables of a model."""

from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
import pandas as pd

from skdag._input import kinds, limits, ordering
from skdag._input.frames import read_frame
from skdag._input.instruments import convert_to_dosages, read_instruments
from skdag._input.names import abridged, check_names, listing, warn
from skdag._input.scaling import Standardizer
from skdag._input.table import Table, read_like, read_table


class TableEncoder:
    """Learn how to turn a table into standardised values and level codes, and back.

    Parameters
    ----------
    categorical_features : "auto", or names, indices or a mask of columns
    instruments : mapping of gene to column or columns, gene/SNP table, or None
    named : iterable
        Columns to keep in preference to their copies.

    Attributes
    ----------
    nodes, kinds : list
        Every column but the instruments, in the order of X, and the kind it was given.
    variables : list
        The modelled nodes, then the instruments, each group ordered by its contents.
    n_levels : ndarray of shape (n_variables,)
        0 for a continuous variable.
    signs : ndarray of shape (n_variables,)
        1 if a variable's value rises with the user's number, or from the first to the second of
        two sorted labels; -1 if it falls; NaN for more than two levels.
    instruments : list of tuple of int
        The variables that are the instruments of each modelled node.
    instrument_pairs : list of (gene, instrument, int)
        The user's pairs by name, each with the variable that stands for the instrument: its own,
        that of an identical one, or -1 if the pair is not modelled.
    positions : ndarray
        The index in ``nodes`` of each modelled node.
    """

    def __init__(
        self,
        categorical_features: Any = "auto",
        instruments: Any = None,
        named: Iterable[Hashable] = (),
    ) -> None:
        self._categorical_features = categorical_features
        self._given_instruments = instruments
        self._named = set(named)

    def fit_transform(self, X: Any) -> np.ndarray:
        """Learn the encoding, and return values of shape (n_rows, n_variables), NaN if missing."""
        frame = read_frame(X)
        limits.check_rows(len(frame))
        limits.check_width(frame.shape[1])
        self._names = frame.columns.tolist()
        position = {name: column for column, name in enumerate(self._names)}
        given = read_instruments(self._given_instruments, frame)
        pairs = [(position[gene], position[snp]) for gene in given for snp in given[gene]]
        is_instrument = np.isin(np.arange(len(position)), [snp for _, snp in pairs])

        declared = kinds.declared_columns(self._categorical_features, self._names)
        table = read_table(frame, declared)
        convert_to_dosages(table, np.flatnonzero(is_instrument).tolist())
        self._dtypes, self._labels = table.dtypes, table.labels
        is_categorical = kinds.find_categorical(table, declared) & ~is_instrument
        self._is_discrete = is_categorical | np.isin(np.arange(len(position)), list(self._labels))
        self.nodes = [self._names[column] for column in np.flatnonzero(~is_instrument)]
        self.kinds = np.where(is_categorical, "categorical", "continuous")[~is_instrument].tolist()

        left_out = kinds.find_uninformative(table, is_categorical)
        stand_ins = {snp: snp for _, snp in pairs if snp not in left_out}
        used = {stand_ins[snp] for gene, snp in pairs if gene not in left_out and snp in stand_ins}
        columns = np.array([c for c in range(len(position)) if c not in left_out and (not is_instrument[c] or c in used)], dtype=int)
        if not len(columns):
            raise ValueError("No column of X can be modelled.")
        if left_out:
            warn("Isolated: " + abridged([f"{self._names[c]!r} ({why})" for c, why in left_out.items()], ", "))
        self._spare = {c: table.numbers[c].copy() for c in set(range(len(position))) - set(columns)}
        self._fit_variables(table, columns, is_categorical, is_instrument)

        variable = {column: k for k, column in enumerate(self._columns.tolist())}
        self.instrument_pairs = [
            (self._names[g], self._names[s], variable.get(stand_ins.get(s, -1), -1) if g in variable else -1)
            for g, s in pairs
        ]
        modelled = self._columns[~is_instrument[self._columns]]
        self.positions = (np.cumsum(~is_instrument) - 1)[modelled]
        own: list[set[int]] = [set() for _ in modelled]
        for (gene, _), (_, _, instrument) in zip(pairs, self.instrument_pairs, strict=True):
            if instrument >= 0:
                own[variable[gene]].add(instrument)
        self.instruments = [tuple(sorted(found)) for found in own]
        return self._encode(table.numbers[self._columns])[0]

    def _fit_variables(self, table: Table, columns: np.ndarray, is_categorical: np.ndarray, is_instrument: np.ndarray) -> None:
        continuous, categorical = columns[~is_categorical[columns]], columns[is_categorical[columns]]
        numbers = table.numbers[continuous]
        magnitudes = np.nan_to_num(np.abs(Standardizer.fit(numbers).forward(numbers)), nan=-1)
        levels = {c: table.levels(c) for c in categorical}
        codes = np.array([_codes(table.numbers[c], levels[c]) for c in categorical], dtype=int).reshape(-1, numbers.shape[1])
        weights = ordering.row_weights(magnitudes, codes)
        keys = np.zeros(len(self._names))
        keys[continuous] = ordering.continuous_keys(magnitudes, weights)
        for c, own in zip(categorical, codes, strict=True):
            order, keys[c] = ordering.order_levels(own, weights)
            levels[c] = levels[c][order]
        self._columns = columns[np.lexsort((keys[columns], is_instrument[columns]))]
        self.variables = [self._names[c] for c in self._columns]
        self._levels = {k: levels[c] for k, c in enumerate(self._columns) if c in levels}
        self.n_levels = np.where(is_categorical, table.n_distinct, 0)[self._columns]
        self.signs = np.ones(len(columns))
        for k, own in self._levels.items():
            self.signs[k] = np.sign(own[1] - own[0]) if len(own) == 2 else np.nan
        self._scaler = Standardizer.fit(table.numbers[self._columns[self.n_levels == 0]])

    def transform(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        """Return values, NaN where missing or unseen, and log Jacobians, 0 there."""
        frame = read_frame(X)
        if set(frame.columns) == set(self._names):
            frame = frame[self._names]
        labels = {k: self._labels[c] for k, c in enumerate(self._columns) if c in self._labels}
        return self._encode(read_like(frame.iloc[:, self._columns], labels))

    def _encode(self, numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        values, log_jacobian = np.empty_like(numbers), np.zeros_like(numbers)
        values[self.n_levels == 0] = self._scaler.forward(numbers[self.n_levels == 0])
        log_jacobian[self.n_levels == 0] = -np.log(self._scaler.scales)
        for k, levels in self._levels.items():
            codes = _codes(numbers[k], levels)
            values[k] = np.where(codes < 0, np.nan, codes)
        log_jacobian[np.isnan(values)] = 0
        return values.T, log_jacobian.T

    def inverse_transform(self, values: np.ndarray, rng: np.random.Generator) -> pd.DataFrame:
        """Return every column of X, in its own labels and units."""
        values = np.asarray(values, dtype=float).T
        numbers = np.empty((len(self._names), values.shape[1]))
        numbers[self._columns[self.n_levels == 0]] = self._scaler.backward(values[self.n_levels == 0])
        for k, levels in self._levels.items():
            numbers[self._columns[k]] = levels[values[k].astype(int)]
        for column, cells in self._spare.items():
            numbers[column] = rng.choice(cells, values.shape[1])
        frame = pd.DataFrame(numbers.T, columns=self._names)
        for c in np.flatnonzero(self._is_discrete):
            cells = numbers[c]
            if c in self._labels:
                cells = np.append(self._labels[c].originals, None)[_codes(cells, self._labels[c].numbers)]
            frame.isetitem(c, pd.Series(cells).astype(self._dtypes[c]))
        return frame

    def encode_value(self, name: Hashable, value: Any) -> float:
        """Return the value or level code of one cell of a variable."""
        check_names([name], self.variables, "do")
        k = self.variables.index(name)
        c = self._columns[k]
        numbers = np.full((len(self.variables), 1), np.nan)
        numbers[k] = read_like(pd.DataFrame({name: [value]}), {0: self._labels[c]} if c in self._labels else {})
        encoded = self._encode(numbers)[0][0, k]
        if np.isnan(encoded):
            raise ValueError(f"{name!r} cannot be set to {listing([value])}.")
        return float(encoded)


def _codes(numbers: np.ndarray, levels: np.ndarray) -> np.ndarray:
    gaps = np.abs(numbers[:, None] - levels)
    return np.where(gaps.min(axis=1) <= 1e-6, gaps.argmin(axis=1), -1)
