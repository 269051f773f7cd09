"""Encode a user's table as the variables of a model."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from skdag._families import Family
from skdag._families.survival import Survival
from skdag._input import covariates, kinds, limits, ratings
from skdag._input.coding import Coding
from skdag._input.counts import find_counts
from skdag._input.follow_up import Endpoints
from skdag._input.frames import read_frame
from skdag._input.instruments import convert_to_dosages, idle_instruments, read_instruments
from skdag._input.interventions import Interventions, group_rows
from skdag._input.missing_codes import warn_of_codes
from skdag._input.names import check_names, listing, warn
from skdag._input.one_hot import merge_blocks
from skdag._input.residuals import read_removal
from skdag._input.selection import Selection
from skdag._input.table import Labels, Table, nearest, read_cells, read_like
from skdag.data import Sample

_MAX_SHARES = 50  # more, such as genes in counts per million, are barely tied by their sum


class TableEncoder:
    """Learn how to turn a table into standardised values and level codes, and back.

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
    nodes, kinds : list
        Every column without another role, in the order of X, and the kind it was given.
    covariates : dict of column to str
        The kind of each covariate, in the order of X.
    variables : list
        The modelled nodes, the instruments, then ``n_covariates`` covariates, each group ordered
        by its contents.
    interventions : Interventions
        Its indicators count as instruments, and as the last columns of X.
    rows : ndarray or slice
        The rows that were encoded: those that have their covariates.
    removal : Removal
        What a ``Residualizer`` took out of them.
    sorted_totals : ndarray of shape (n, n_rows)
        Computed columns that the rows are sorted by, and that are no variables.
    n_levels : ndarray of shape (n_variables,)
        0 for a continuous variable.
    families : dict of int to Family
        The variables that are neither plainly continuous nor plainly categorical.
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
    sources : dict of column to list of columns
        What determines each redundant column.
    shares : list of ndarray
        Sets of variables that add up to a constant, together with a column that is left out.
    variable_of : dict of column to column
        For each column of a one-hot block, the column that stands for the block.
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
        self._covariates, self._ignored = set(covariates), set(ignored)
        self._guesses_kinds, self.endpoints = guesses_kinds, endpoints or Endpoints()
        self._ignored |= self.endpoints.hidden()
        self._label_columns, self._aliases = list(interventions), aliases or {}

    def fit_transform(self, X: Any, source: Any = None) -> np.ndarray:
        """Learn the encoding, and return values of shape (n_rows, n_variables), NaN if missing.

        They are those of :meth:`transform`, except that outlying rows are pulled in, and that some
        residuals are warped before they are adjusted. ``source`` is what X was read from.
        """
        frame = read_frame(X)
        limits.check_rows(len(frame))
        limits.check_width(frame.shape[1])
        given = read_instruments(self._given_instruments, frame)
        self._ignored |= idle_instruments(self._given_instruments, frame)
        given_frame = self._add_indicators(frame, given)
        frame = self.endpoints.merge(given_frame)
        self._names, self._given_names = frame.columns, given_frame.columns
        names = frame.columns.tolist()
        position = {name: column for column, name in enumerate(names)}
        pairs = [(position[gene], position[snp]) for gene in given for snp in given[gene]]
        snps = {snp for _, snp in pairs}
        is_instrument = np.isin(np.arange(len(names)), list(snps))
        covariates.check_roles(self._covariates, {names[c] for pair in pairs for c in pair})
        is_covariate = np.array([name in self._covariates for name in names])
        is_ignored = np.array([name in self._ignored for name in names]) & ~is_covariate
        is_ignored[[column for pair in pairs for column in pair]] = False
        self._is_node = is_node = ~(is_instrument | is_covariate | is_ignored)

        declared = kinds.declared_columns(self._categorical_features, self._given_names.tolist())
        given_kinds = kinds.declared_kinds(self._declared_kinds, self._given_names.tolist())
        given_kinds |= {position[node]: "continuous" for node in self.endpoints}
        has_levels = kinds.have_levels(given_kinds)
        table = read_cells(_as_codes(frame, is_ignored), declared, has_levels)
        convert_to_dosages(table, snps)
        with_levels = {c for c in {*(declared or ()), *has_levels} if has_levels.get(c, True)}
        with self.interventions.sparing_set_cells(table):
            table.clear_codes(genotypes=snps, categorical=with_levels)
        warn_of_codes(table.coded)
        self._codes = table.codes
        self.rows = covariates.complete_rows(table.numbers[is_covariate], self._names[is_covariate])
        table.numbers, index = table.numbers[:, self.rows], frame.index[self.rows]
        timed = given_frame.iloc[self.rows] if self.endpoints else pd.DataFrame()
        del frame, given_frame  # with indicators they are a copy, and a screen is large
        self.removal = read_removal(source, index, self._names, table.numbers)
        if declared is None:  # the few values of a residual are no levels, but show its batch
            residuals = np.flatnonzero(self.removal.is_residual).tolist()
            has_levels = dict.fromkeys(residuals, False) | has_levels
        indicators = np.array([position[name] for name in self.interventions.indicators], int)
        is_instrument[indicators] = True
        is_categorical = kinds.find_categorical(table, declared, has_levels) & ~is_instrument
        scales = ratings.find_scales(table)
        no_counts = [*(declared or ()), *ratings.unlike_counts(table, scales)]
        counts = find_counts(table, is_node, dict.fromkeys(no_counts, "") | given_kinds)
        is_categorical &= ~counts.is_count
        self.nodes = [names[column] for column in np.flatnonzero(is_node)]
        self._labels, self._is_instrument = table.labels, is_instrument

        named, causes = (
            {position[name] for name in own if name in position}
            for own in (self._named, self._causes)
        )
        roles = is_instrument, is_covariate, is_ignored
        self._selection = Selection(table, is_categorical, *roles, pairs, named, causes)
        columns, blocks = self._selection.columns, self._selection.blocks
        is_categorical[[block.head for block in blocks]] = True
        self._by_level = is_categorical[is_node]
        nodes = np.setdiff1d(columns[is_node[columns]], [block.head for block in blocks])
        free = np.setdiff1d(nodes[~counts.is_count[nodes]], [*has_levels, *(declared or ())])
        ordered = ratings.find_declared(table, nodes, given_kinds)
        if self._guesses_kinds:
            ordered |= ratings.find_possible(table, free, is_categorical, scales, declared is None)
        is_categorical[list(ordered)] = True
        self._dtypes = {c: table.dtypes[c] for c in np.flatnonzero(is_categorical).tolist()}
        self._dtypes |= {c: table.dtypes[c] for c in table.labels}
        every_kind = np.where(is_categorical, "categorical", "continuous")
        self.kinds = [
            given_kinds.get(c, k) for c, k in enumerate(every_kind.tolist()) if is_node[c]
        ]
        self.covariates = {names[c]: str(every_kind[c]) for c in np.flatnonzero(is_covariate)}
        self.n_covariates = int(is_covariate[columns].sum())
        typed = columns[~is_instrument[columns]]
        kinds.warn_of_case_slips(table, typed)
        if declared is None:
            guessed = np.setdiff1d(
                typed[~(is_categorical | counts.is_count)[typed]], list(given_kinds)
            )
            kinds.warn_of_possible_codes(table, guessed)
        totals = table.numbers[list(self._selection.combinations)]
        steps = np.diff(totals)
        self.sorted_totals = totals[(steps >= 0).all(axis=1) | (steps <= 0).all(axis=1)]

        self._coding, table = Coding(), merge_blocks(table, blocks)
        self._level_counts = {
            block.head: np.sum(table.numbers[block.head] == np.c_[: len(block.columns) + 1], axis=1)
            for block in blocks
        }
        self.families: dict[int, Family] = {}
        indicators = indicators[table.n_distinct[indicators] > 1]
        columns, treatments = np.union1d(columns, indicators), group_rows(table.numbers[indicators])
        values = self._coding.fit_encode(
            table, columns, is_categorical, is_instrument, is_covariate, counts, treatments
        )
        self.families |= self._coding.families
        self.raw_scales = self._coding.raw_scales()
        self._warp_first(values, is_node & ~is_categorical)
        variables = enumerate(self._coding.columns.tolist())
        self._ordered = {v: ordered[column] for v, column in variables if column in ordered}
        self._add_endpoints(values, timed, names)
        self._describe_variables(names)
        self._describe_instruments(names, pairs)
        self._warn_of_outliers(index, names)
        return values.T

    def order_levels(self, values: np.ndarray, sample: Sample) -> None:
        """Decide which variables are ordinal, and put their codes in order, in ``values`` too."""
        if not self._ordered:
            return
        levels, ranked = self._coding.levels, values.copy()
        for variable in self._ordered:
            is_seen, ranks = ~np.isnan(values[:, variable]), levels[variable].argsort().argsort()
            ranked[is_seen, variable] = ranks[values[is_seen, variable].astype(np.intp)]
        families = ratings.choose_families(ranked, self.n_levels, self._ordered, sample)
        self.families |= families
        for variable in self._ordered:
            if variable in families:
                values[:, variable] = ranked[:, variable]
                levels[variable].sort()
                self.kinds[self.positions[variable]], self.signs[variable] = "ordinal", 1.0
            else:
                self._by_level[self.positions[variable]] = True

    def _add_indicators(self, frame: pd.DataFrame, instruments: Mapping[Any, Any]) -> pd.DataFrame:
        taken = {*self._covariates, *(snp for own in instruments.values() for snp in own)}
        if both := [name for name in self._label_columns if name in taken or name in instruments]:
            raise ValueError(
                f"{listing(both)} names the interventions, so cannot also be among the covariates "
                "or in instruments. Give each column one role."
            )
        nodes = set(frame.columns).difference(taken, self._ignored, self._label_columns)
        self.interventions = Interventions(self._label_columns, frame, nodes, self._aliases)
        self._ignored |= {*self._label_columns, *self.interventions.indicators}
        return self.interventions.expand(frame)

    def _add_endpoints(self, values: np.ndarray, frame: pd.DataFrame, names: list) -> None:
        """Give the survival nodes their own values, in place of their coded residuals."""
        variables = [names[column] for column in self._coding.columns] if self.endpoints else []
        for node, own in self.endpoints.items():
            if node not in variables:
                raise ValueError(
                    f"The survival node {node!r} repeats another, or has too few rows."
                )
            values[variables.index(node)] = own.encode(frame)
            self.families[variables.index(node)] = Survival(own.time, own.longest)

    def _warp_first(self, values: np.ndarray, is_free: np.ndarray) -> None:
        """Overwrite the residuals that a warp would sort by their covariates."""
        places = pd.Index(self.removal.restored_columns).get_indexer(self._coding.columns)
        variables = np.flatnonzero((places >= 0) & is_free[self._coding.columns])
        if len(variables):
            values[variables] = self.removal.warped_first()[places[variables]]
        self.removal = self.removal._replace(restored=np.empty(0))

    def _describe_variables(self, names: list[Hashable]) -> None:
        columns, is_node = self._coding.columns, self._is_node
        self.variables = [names[column] for column in columns]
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
            names[column]: names[block.head]
            for block in self._selection.blocks
            for column in block.columns
        }
        self.positions = (np.cumsum(is_node) - 1)[columns[is_node[columns]]]
        for variable, family in self.families.items():
            if variable < len(self.positions):
                self.kinds[self.positions[variable]] = family.name
        self.n_levels = np.zeros(len(columns), dtype=np.int64)
        self.signs = np.ones(len(columns))
        for variable, levels in self._coding.levels.items():
            self.n_levels[variable] = len(levels)
            self.signs[variable] = np.sign(levels[1] - levels[0]) if len(levels) == 2 else np.nan

    def _describe_instruments(self, names: list[Hashable], pairs: list[tuple[int, int]]) -> None:
        variable = {column: k for k, column in enumerate(self._coding.columns.tolist())}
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
        wild_cells = self._coding.wild_cells
        rows = [row for row, wild in wild_cells.items() if 2 * len(wild) > n_continuous]
        if rows:
            examples = listing((names[column] for column in wild_cells[rows[0]]), limit=3)
            warn(
                f"These rows lie far out in most columns (such as {examples}), so they are given "
                f"less weight: {listing(index[rows].tolist())}. Drop them if they are failed "
                "samples or totals."
            )

    def transform(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        """Return values and log Jacobians, both of shape (n_rows, n_variables).

        A missing cell or an unseen level has the value NaN and the log Jacobian 0. Columns are
        taken by name if X has the names seen in fitting, and otherwise by position.
        """
        given_frame = self.interventions.expand(self.align(read_frame(X)))
        frame, blocks = self.endpoints.merge(given_frame), self._selection.blocks
        columns = np.unique(np.concatenate([self._coding.columns, *(b.columns for b in blocks)]))
        numbers = read_like(frame.iloc[:, columns], self._labels_of(columns))
        self._codes.take(columns).clear_new(numbers, self._names[columns].tolist())
        place = columns.searchsorted
        for block in blocks:
            numbers[place(block.head)] = block.levels(numbers[place(block.columns)])
        values, log_jacobian = self._coding.encode(numbers[place(self._coding.columns)])
        for node, own in self.endpoints.items():
            variable = self.variables.index(node)
            values[variable], log_jacobian[variable] = own.encode(given_frame), 0.0
        return values.T, log_jacobian.T

    def nodes_by_level(self) -> set[int]:
        """Return the nodes whose effects are told level by level: all but long numeric scales."""
        return set(np.flatnonzero(self._by_level).tolist())

    def align(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Return a frame with the columns of X: by name if it has them, or else by position."""
        names = self._given_names[: len(self._names) - len(self.interventions.indicators)]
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
        names = self._names.tolist()
        return merge_blocks(
            table, [b.renumbered(names, self.nodes) for b in self._selection.blocks]
        )

    def _labels_of(self, columns: Iterable[int]) -> dict[int, Labels]:
        return {k: self._labels[c] for k, c in enumerate(columns) if c in self._labels}

    def encode_settings(
        self,
        settings: Mapping[Hashable, Any],
        n_rows: int,
        rng: np.random.Generator,
        source: str = "do",
    ) -> dict[int, Any]:
        """Return the values, by variable, that hold some columns fixed. Isolated ones hold none.

        Where a one-hot block is left several levels, each row draws one by their frequencies.
        """
        if held := [
            name for name in settings if name in {*self.endpoints, *self.endpoints.hidden()}
        ]:
            raise ValueError(f"{source} cannot hold {listing(held)}, which is a censored time.")
        skipped = set(self.nodes).difference(self.variables).union(self.variable_of)
        values = {
            k: self.encode_value(k, v, source) for k, v in settings.items() if k not in skipped
        }
        fixed: dict[int, Any] = {self.variables.index(name): v for name, v in values.items()}
        names = self._names.tolist()
        for block in self._selection.blocks:
            own = {names[c]: [settings.get(names[c])] for c in block.columns}
            if own.keys().isdisjoint(settings):
                continue
            wanted = read_like(pd.DataFrame(own), self._labels_of(block.columns))
            variable = self.variables.index(names[block.head])
            levels = self._coding.levels[variable]
            is_free = np.array([[name not in settings] for name in own])
            fits = (is_free | (block.indicators(levels) == wanted)).all(axis=0)
            counts = self._level_counts[block.head][levels.astype(int)] * fits
            if not counts.any():
                raise ValueError(
                    f"{source} sets the one-hot block {listing(own)} to no level that it has. Set "
                    "one of its columns on, or some of them off."
                )
            # A stream of its own keeps the other draws the same for any settings.
            fixed[variable] = rng.spawn(1)[0].choice(len(levels), n_rows, p=counts / counts.sum())
        return fixed

    def encode_value(self, name: Hashable, value: Any, source: str = "do") -> float:
        """Return the value or level code that stands for one cell of a variable."""
        check_names([name], self.variables, source)
        variable = self.variables.index(name)
        labels = self._labels_of([self._coding.columns[variable]])
        numbers = np.full((len(self.variables), 1), np.nan)
        numbers[variable] = read_like(pd.Series([value], name=name).to_frame(), labels)
        encoded = self._coding.encode(numbers)[0][variable, 0]
        if np.isnan(encoded):
            levels = sorted(self._coding.levels.get(variable, np.empty(0)).tolist())
            known = listing(labels[0].spellings if labels else levels) or "numbers"
            raise ValueError(f"{name!r} cannot be set to {value!r}. Its values are {known}.")
        return float(encoded)

    def inverse_transform(
        self, values: np.ndarray, rng: np.random.Generator, are_draws: bool = False
    ) -> pd.DataFrame:
        """Return every column of X, in its own labels and units, for complete values.

        Columns that are not modelled follow those that they repeat, or are drawn with ``rng``.
        Draws are kept to the numbers that each column can hold.
        """
        numbers = np.empty((len(self._names), len(values)))
        decode = self._coding.decode_draws if are_draws else self._coding.decode
        numbers[self._coding.columns] = decode(np.asarray(values, dtype=np.float64).T)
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
        frame = frame.sort_index(axis=1).set_axis(self._names, axis=1)
        follow_ups = {node: values[:, self.variables.index(node)] for node in self.endpoints}
        return self.endpoints.split(frame, follow_ups) if follow_ups else frame


def _as_codes(frame: pd.DataFrame, is_ignored: np.ndarray) -> pd.DataFrame:
    """Number the labels of ignored columns, so that no date or odd word among them is refused."""
    frame = frame.copy(deep=False)
    for column in np.flatnonzero(is_ignored).tolist():
        if frame.dtypes.iloc[column].kind not in "biuf":
            frame.isetitem(column, pd.factorize(frame.iloc[:, column])[0])
    return frame


def _restore(numbers: np.ndarray, labels: Labels | None, dtype: Any) -> pd.Series:
    if labels is None:
        return pd.Series(numbers).astype(dtype)
    if not labels.spellings:
        return pd.Series([None] * len(numbers), dtype=dtype)
    return pd.Series(labels.originals[nearest(numbers, labels.numbers)], dtype=dtype)
