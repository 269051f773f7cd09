"""Learn how to encode a user's table as the variables of a model."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from skdag._families.survival import Survival
from skdag._input import limits
from skdag._input.coding import Coding
from skdag._input.covariates import complete_rows
from skdag._input.encoding import Encoding
from skdag._input.follow_up import Endpoints
from skdag._input.frames import read_frame
from skdag._input.instruments import convert_to_dosages, idle_instruments, read_instruments
from skdag._input.interventions import Interventions, group_rows
from skdag._input.kinds import Kinds
from skdag._input.missing_codes import warn_of_codes
from skdag._input.names import listing, warn
from skdag._input.one_hot import merge_blocks
from skdag._input.ratings import choose_families
from skdag._input.residuals import read_removal
from skdag._input.roles import Roles, assign_roles
from skdag._input.selection import Selection
from skdag._input.table import Table, read_cells
from skdag.data import Sample

_MAX_SHARES = 50  # more, such as genes in counts per million, are barely tied by their sum


class TableEncoder(Encoding):
    """Learn the encoding of a table.

    Parameters
    ----------
    categorical_features : "auto", or names, indices or a mask of columns
    instruments : mapping of gene to column or columns, gene/SNP table, or None
    named : iterable
        Columns to keep in preference to their copies.
    causes : iterable
        Columns that are neither computed from others nor mere levels of one variable.
    declared_kinds : mapping of column to str, or None
        The estimators' ``kinds``.
    covariates : iterable
        Columns that every node is adjusted for.
    ignored : iterable
        Columns that are neither nodes nor anything else, such as the weights.
    guesses_kinds : bool
        Whether a column that is not declared can be anything but continuous or categorical.
    endpoints : Endpoints or None
        The survival nodes.
    interventions : iterable
        The column that names the nodes set in each row, if there is one.
    aliases : mapping of str to str, or None
        Other names by which that column may call the nodes.

    Attributes
    ----------
    rows : ndarray or slice
        The rows that were encoded: those that have their covariates.
    removal : Removal
        What a ``Residualizer`` took out of them.
    sorted_totals : ndarray of shape (n, n_rows)
        Computed columns that the rows are sorted by, and that are no variables.
    """

    def __init__(
        self,
        categorical_features: Any = "auto",
        instruments: Any = None,
        named: Iterable[Hashable] = (),
        causes: Iterable[Hashable] = (),
        declared_kinds: Any = None,
        covariates: Iterable[Hashable] = (),
        ignored: Iterable[Hashable] = (),
        guesses_kinds: bool = False,
        interventions: Iterable[Hashable] = (),
        endpoints: Endpoints | None = None,
        aliases: Mapping[str, str] | None = None,
    ) -> None:
        self._categorical_features, self._declared_kinds = categorical_features, declared_kinds
        self._given_instruments = instruments
        self._named, self._causes = set(named), set(causes)
        self._covariates = set(covariates)
        self._guesses_kinds, self.endpoints = guesses_kinds, endpoints or Endpoints()
        self._ignored = {*ignored, *self.endpoints.hidden()}
        self._label_columns, self._aliases = list(interventions), aliases or {}

    def fit_transform(self, X: Any, source: Any = None) -> np.ndarray:
        """Learn the encoding, and return values of shape (n_rows, n_variables), NaN if missing.

        They are those of :meth:`transform`, except that outlying rows are pulled in, and that some
        residuals are warped before they are adjusted. ``source`` is what X was read from.
        """
        frame = read_frame(X)
        limits.check_rows(len(frame))
        limits.check_width(frame.shape[1])
        frame, roles = self._assign_roles(frame)
        survival_columns = (self.names.get_loc(node) for node in self.endpoints)
        kinds = Kinds(
            self._categorical_features, self._declared_kinds, list(frame), survival_columns
        )
        table = self._read_cells(frame, roles, kinds)
        self.rows = complete_rows(table.numbers[roles.is_covariate], self.names[roles.is_covariate])
        table.numbers, index = table.numbers[:, self.rows], frame.index[self.rows]
        follow_ups = {node: own.encode(frame)[self.rows] for node, own in self.endpoints.items()}
        del frame  # with indicators it is a copy, and a screen is large
        self.removal = read_removal(source, index, self.names, table.numbers)
        kinds.guess(table, roles, self.removal.is_residual)
        ratings = self._select(table, roles, kinds)

        table = merge_blocks(table, self.blocks)
        self.level_counts = {
            block.head: np.sum(table.numbers[block.head] == np.c_[: len(block.columns) + 1], axis=1)
            for block in self.blocks
        }
        indicators = roles.indicators[table.n_distinct[roles.indicators] > 1]
        columns = np.union1d(self._selection.columns, indicators)
        treatments = group_rows(table.numbers[indicators])
        self.coding = Coding()
        values = self.coding.fit_encode(table, columns, roles, kinds, treatments)
        self.variables = [table.names[column] for column in self.coding.columns]
        self.families, self.raw_scales = dict(self.coding.families), self.coding.raw_scales()
        variables = enumerate(self.coding.columns.tolist())
        self._ratings = {v: ratings[column] for v, column in variables if column in ratings}
        self._warp_first(values, roles.is_node & ~kinds.is_categorical)
        self._add_endpoints(values, follow_ups)
        self._describe_variables(table.names)
        self._describe_instruments(table.names, roles.pairs)
        self._warn_of_outliers(index, table.names)
        return values.T

    def order_levels(self, values: np.ndarray, sample: Sample) -> None:
        """Decide which variables are ordinal, and put their codes in order, in ``values`` too."""
        if not self._ratings:
            return
        levels, ranked = self.coding.levels, values.copy()
        for variable in self._ratings:
            is_seen, ranks = ~np.isnan(values[:, variable]), levels[variable].argsort().argsort()
            ranked[is_seen, variable] = ranks[values[is_seen, variable].astype(np.intp)]
        families = choose_families(ranked, self.n_levels, self._ratings, sample)
        self.families |= families
        for variable in self._ratings:
            if variable in families:
                values[:, variable] = ranked[:, variable]
                levels[variable].sort()
                self.kinds[self.positions[variable]], self.signs[variable] = "ordinal", 1.0
            else:
                self._by_level[self.positions[variable]] = True

    def _assign_roles(self, frame: pd.DataFrame) -> tuple[pd.DataFrame, Roles]:
        """Return the frame with the indicators of its interventions, and its columns' roles."""
        labels, instruments = self._label_columns, read_instruments(self._given_instruments, frame)
        taken = {*self._covariates, *(snp for own in instruments.values() for snp in own)}
        if both := [name for name in labels if name in taken or name in instruments]:
            raise ValueError(
                f"{listing(both)} names the interventions, so cannot also be among the covariates "
                "or in instruments. Give each column one role."
            )
        ignored = {*self._ignored, *idle_instruments(self._given_instruments, frame), *labels}
        nodes = set(frame.columns).difference(taken, ignored)
        self.interventions = Interventions(labels, frame, nodes, self._aliases)
        self.given_names, indicators = frame.columns, self.interventions.indicators
        frame = self.interventions.expand(frame)
        self.names = self.endpoints.rename(frame).columns
        ignored.update(indicators)
        roles = assign_roles(list(self.names), instruments, indicators, self._covariates, ignored)
        self._is_node, self._is_instrument = roles.is_node, roles.is_instrument
        return frame, roles

    def _read_cells(self, frame: pd.DataFrame, roles: Roles, kinds: Kinds) -> Table:
        """Return the frame as numbers, with NaN in place of its codes for missing cells."""
        frame = _as_codes(self.endpoints.merge(frame), roles.is_ignored)
        table = read_cells(frame, kinds.listed, kinds.has_levels)
        snps = {snp for _, snp in roles.pairs}
        convert_to_dosages(table, snps)
        with self.interventions.sparing_set_cells(table):
            table.clear_codes(genotypes=snps, categorical=kinds.said_to_have_levels())
        warn_of_codes(table.coded)
        self._codes, self._labels = table.codes, table.labels
        return table

    def _select(self, table: Table, roles: Roles, kinds: Kinds) -> dict[int, bool]:
        """Choose the columns to model, and settle their kinds. Return the possible ratings."""
        named, causes = (
            {column for column, name in enumerate(table.names) if name in own}
            for own in (self._named, self._causes)
        )
        self._selection = Selection(table, roles, kinds.is_categorical, named, causes)
        columns, self.blocks = self._selection.columns, self._selection.blocks
        heads = [block.head for block in self.blocks]
        kinds.is_categorical[heads] = True
        self._by_level = kinds.is_categorical[roles.is_node]
        modelled = np.setdiff1d(columns[roles.is_node[columns]], heads)
        ratings = kinds.find_ratings(table, modelled, guess=self._guesses_kinds)
        kinds.warn_of_slips(table, columns[~roles.is_instrument[columns]])

        nodes = np.flatnonzero(roles.is_node).tolist()
        covariates = np.flatnonzero(roles.is_covariate).tolist()
        self.nodes = [table.names[c] for c in nodes]
        self.kinds = [kinds.declared.get(c, kinds.plain_name(c)) for c in nodes]
        self.covariates = {table.names[c]: kinds.plain_name(c) for c in covariates}
        self.n_covariates = int(roles.is_covariate[columns].sum())
        with_levels = [*np.flatnonzero(kinds.is_categorical).tolist(), *table.labels]
        self._dtypes = {column: table.dtypes[column] for column in with_levels}
        totals = table.numbers[list(self._selection.combinations)]
        steps = np.diff(totals)
        self.sorted_totals = totals[(steps >= 0).all(axis=1) | (steps <= 0).all(axis=1)]
        return ratings

    def _add_endpoints(self, values: np.ndarray, follow_ups: dict[Hashable, np.ndarray]) -> None:
        """Give the survival nodes their own values, in place of their coded residuals."""
        for node, own in self.endpoints.items():
            if node not in self.variables:
                raise ValueError(
                    f"The survival node {node!r} repeats another, or has too few rows."
                )
            variable = self.variables.index(node)
            values[variable] = follow_ups[node]
            self.families[variable] = Survival(own.time, own.longest)

    def _warp_first(self, values: np.ndarray, is_free: np.ndarray) -> None:
        """Overwrite the residuals that a warp would sort by their covariates."""
        places = pd.Index(self.removal.restored_columns).get_indexer(self.coding.columns)
        variables = np.flatnonzero((places >= 0) & is_free[self.coding.columns])
        if len(variables):
            values[variables] = self.removal.warped_first()[places[variables]]
        self.removal = self.removal._replace(restored=np.empty(0))

    def _describe_variables(self, names: list[Hashable]) -> None:
        columns, is_node = self.coding.columns, self._is_node
        self.sources = {
            names[column]: [names[source] for source in own]
            for column, own in self._selection.sources.items()
        }
        self.shares = [
            np.flatnonzero(np.isin(columns, own.sources))
            for own in self._selection.combinations.values()
            if np.all(own.slopes < 0) and len(own.sources) < _MAX_SHARES
        ]
        self.variable_of = {
            names[column]: names[block.head] for block in self.blocks for column in block.columns
        }
        self.positions = (np.cumsum(is_node) - 1)[columns[is_node[columns]]]
        for variable, family in self.families.items():
            if variable < len(self.positions):
                self.kinds[self.positions[variable]] = family.name
        self.n_levels = np.zeros(len(columns), dtype=np.int64)
        self.signs = np.ones(len(columns))
        for variable, levels in self.coding.levels.items():
            self.n_levels[variable] = len(levels)
            self.signs[variable] = np.sign(levels[1] - levels[0]) if len(levels) == 2 else np.nan

    def _describe_instruments(self, names: list[Hashable], pairs: list[tuple[int, int]]) -> None:
        variable = {column: k for k, column in enumerate(self.coding.columns.tolist())}
        found: list[set[int]] = [set() for _ in self.positions]
        self.instrument_pairs = []
        for (gene, snp), stand_in in zip(pairs, self._selection.stand_ins, strict=True):
            self.instrument_pairs.append((names[gene], names[snp], variable.get(stand_in, -1)))
            if stand_in in variable:
                found[variable[gene]].add(variable[stand_in])
        numbers = {name: k for k, name in enumerate(self.variables)}
        for indicator, node in self.interventions.targets.items():
            if indicator in numbers and node in numbers:
                found[numbers[node]].add(numbers[indicator])
        self.instruments = [tuple(sorted(own)) for own in found]

    def _warn_of_outliers(self, index: pd.Index, names: list[Hashable]) -> None:
        """Name the rows that are wild in so many columns that they are probably mistakes."""
        n_continuous = np.count_nonzero(self.n_levels[: len(self.positions)] == 0)
        wild_cells = self.coding.wild_cells
        rows = [row for row, wild in wild_cells.items() if 2 * len(wild) > n_continuous]
        if rows:
            examples = listing((names[column] for column in wild_cells[rows[0]]), limit=3)
            warn(
                f"These rows lie far out in most columns (such as {examples}), so they are given "
                f"less weight: {listing(index[rows].tolist())}. Drop them if they are failed "
                "samples or totals."
            )


def _as_codes(frame: pd.DataFrame, is_ignored: np.ndarray) -> pd.DataFrame:
    """Number the labels of ignored columns, so that no date or odd word among them is refused."""
    frame = frame.copy(deep=False)
    for column in np.flatnonzero(is_ignored).tolist():
        if frame.dtypes.iloc[column].kind not in "biuf":
            frame.isetitem(column, pd.factorize(frame.iloc[:, column])[0])
    return frame
