"""Decide which columns are modelled, tell the user of the others, and fill them in for samples."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from skdag._input import limits
from skdag._input.combinations import Combination, find_combinations
from skdag._input.copies import find_copies, is_recoding
from skdag._input.covariates import find_fixed
from skdag._input.names import abridged, listing, warn
from skdag._input.one_hot import Block, find_exclusive_sets, find_one_hot_blocks
from skdag._input.roles import Roles
from skdag._input.table import Table, nearest
from skdag._input.uninformative import find_uninformative
from skdag.data._interventions import Indicator


@dataclass(frozen=True)
class _Echo:
    """A redundant column as a function of the column that it repeats."""

    source: int
    keys: np.ndarray
    numbers: np.ndarray
    is_discrete: bool

    @classmethod
    def fit(cls, table: Table, column: int, source: int, is_discrete: bool) -> "_Echo":
        keys, numbers = table.numbers[[source, column]]
        is_shared = ~np.isnan(keys + numbers)
        keys, firsts = np.unique(keys[is_shared], return_index=True)
        return cls(source, keys, numbers[is_shared][firsts], is_discrete)

    def predict(self, numbers: np.ndarray) -> np.ndarray:
        keys = numbers[self.source]
        if self.is_discrete:
            return self.numbers[nearest(keys, self.keys)]
        slope = (self.numbers[-1] - self.numbers[0]) / (self.keys[-1] - self.keys[0])
        beyond = keys - np.clip(keys, self.keys[0], self.keys[-1])
        return np.interp(keys, self.keys, self.numbers) + slope * beyond


class Selection:
    """The columns of a table that are worth modelling.

    Parameters
    ----------
    table : Table
    roles : Roles
    is_categorical : ndarray of bool
    named : collection of int
        Columns to keep in preference to their copies, after instruments and their genes.
    causes : collection of int
        Columns that the user holds to be causes in their own right.

    Attributes
    ----------
    columns : ndarray
        The modelled nodes, and the instruments and covariates in use, in the order of the table.
    stand_ins : list of int
        For each pair, the column that serves as its instrument, or -1 if none does.
    blocks : list of Block
        The one-hot blocks that are modelled, each as one variable in the place of its head.
    combinations : dict of int to Combination
        The columns that are computed from others.
    """

    def __init__(
        self,
        table: Table,
        roles: Roles,
        is_categorical: np.ndarray,
        named: Collection[int],
        causes: Collection[int],
    ) -> None:
        _, is_instrument, is_covariate, is_ignored, pairs, _ = roles
        faults = find_uninformative(table, is_categorical)
        faults |= find_fixed(table, is_categorical, is_covariate, faults)
        faults = {column: why for column, why in faults.items() if not is_ignored[column]}
        every = np.arange(len(table.names))
        is_gene, is_named = np.isin(every, [gene for gene, _ in pairs]), np.isin(every, list(named))
        is_mostly_missing = 2 * table.n_observed < table.numbers.shape[1]
        ranked = np.lexsort((is_mostly_missing, ~is_named, ~is_gene, ~is_instrument))
        ranked = ranked[~np.isin(ranked, list(faults)) & ~is_ignored[ranked]]
        covariates, ranked = ranked[is_covariate[ranked]], ranked[~is_covariate[ranked]]
        for column in ranked[is_categorical[ranked]]:
            limits.check_levels(
                table.names[column], table.n_distinct[column], table.example(column)
            )

        originals = find_copies(table, ranked, is_categorical, is_instrument)
        nodes = ranked[~is_instrument[ranked] & ~np.isin(ranked, list(originals))]
        self.blocks, indicated, exclusive_pairs = _find_blocks(
            table, nodes[~is_gene[nodes]], nodes[is_categorical[nodes]], causes
        )
        repeats = originals | indicated
        levels = [column for block in self.blocks for column in block.columns]
        nodes = np.setdiff1d(nodes, [*indicated, *levels])
        self.combinations = find_combinations(
            table, np.setdiff1d(nodes, list(table.labels)), {*causes, *(gene for gene, _ in pairs)}
        )
        kept = {*nodes.tolist(), *(block.head for block in self.blocks)} - self.combinations.keys()
        if not kept:
            raise _nothing_left(table, faults)
        self.stand_ins = [
            originals.get(snp, snp) if gene in kept and snp not in faults else -1
            for gene, snp in pairs
        ]
        self.columns = np.array(sorted(kept.union(self.stand_ins, covariates.tolist()) - {-1}))
        widths = np.where(is_categorical, table.n_distinct - 1, 1)
        limits.check_width(widths[self.columns].sum())

        _warn_of_faults(table, faults)
        _warn_of_repeats(table, repeats, is_instrument)
        _warn_of_blocks(table, self.blocks, exclusive_pairs)
        _warn_of_combinations(table, self.combinations)
        self._echoes = {
            column: _Echo.fit(table, column, source, is_categorical[column] or column in indicated)
            for column, source in repeats.items()
        }
        unrelated = np.setdiff1d(every, [*self.columns, *repeats, *levels, *self.combinations])
        is_label = [isinstance(table.names[c], Indicator) for c in unrelated]
        unrelated = unrelated[~(np.array(is_label, bool) & (table.n_distinct[unrelated] > 1))]
        self._observed = {
            c: table.ordered[c, : max(table.n_observed[c], 1)].copy() for c in unrelated.tolist()
        }

    def fill_in(self, numbers: np.ndarray, rng: np.random.Generator) -> None:
        """Given the modelled columns, derive the redundant ones and draw the rest at random."""
        for column, observed in self._observed.items():
            numbers[column] = rng.choice(observed, numbers.shape[1])
        for block in self.blocks:
            numbers[block.columns] = block.indicators(numbers[block.head])
        for column, combination in reversed(self.combinations.items()):
            numbers[column] = combination.predict(numbers)
        for column, echo in reversed(self._echoes.items()):  # a copy may repeat an indicator
            numbers[column] = echo.predict(numbers)

    @property
    def sources(self) -> dict[int, list[int]]:
        """For each redundant column, the columns that determine it."""
        return (
            {column: [echo.source] for column, echo in self._echoes.items()}
            | {c: [block.head] for block in self.blocks for c in block.columns if c != block.head}
            | {column: own.sources for column, own in self.combinations.items()}
        )


def _find_blocks(
    table: Table, columns: np.ndarray, categorical: np.ndarray, causes: Collection[int]
) -> tuple[list[Block], dict[int, int], list[list[int]]]:
    """Return the blocks to model, the indicators of columns that are there too, and doubtful pairs.

    Two columns that are never on together may as well be a cause and its effect, such as being
    male and being pregnant.
    """
    found = find_one_hot_blocks(table, columns)
    rest = columns[~np.isin(columns, [column for own in found for column in own])]
    found += find_exclusive_sets(table, rest, causes)
    blocks, pairs = [], []
    indicated: dict[int, int] = {}
    for own in found:
        block = Block.of(table, own)
        if (original := _encoded_column(table, block, categorical)) is not None:
            indicated |= dict.fromkeys(own, original)
        elif len(own) > 2:
            blocks.append(block)
        else:
            pairs.append(own)
    return blocks, indicated, pairs


def _encoded_column(table: Table, block: Block, categorical: np.ndarray) -> int | None:
    """Return the column that a block was made from, if it is there too."""
    levels = block.levels(table.numbers[block.columns])
    is_alike = np.isin(table.n_distinct[categorical] - len(block.columns), (0, 1))
    for column in np.setdiff1d(categorical[is_alike], block.columns).tolist():
        is_shared = ~np.isnan(levels + table.numbers[column])
        is_mostly_shared = 2 * is_shared.sum() > np.count_nonzero(~np.isnan(levels))
        if is_mostly_shared and is_recoding(levels[is_shared], table.numbers[column, is_shared]):
            return column
    return None


def _describe(table: Table, faults: dict[int, str]) -> str:
    return abridged([f"{table.names[column]!r} ({why})" for column, why in faults.items()], ", ")


def _nothing_left(table: Table, faults: dict[int, str]) -> ValueError:
    reasons = f": {_describe(table, faults)}" if faults else ""
    return ValueError(
        f"X has no column that can be a node{reasons}. Pass columns that vary and are not "
        "instruments. If X came from a file, check the sep= and header= that it was read with."
    )


def _warn_of_faults(table: Table, faults: dict[int, str]) -> None:
    if faults:
        warn(
            "These columns hold nothing to model, so they get no edges: "
            f"{_describe(table, faults)}. Drop them to silence this warning."
        )


def _warn_of_repeats(table: Table, repeats: dict[int, int], is_instrument: np.ndarray) -> None:
    nodes: list[str] = []
    instruments: list[str] = []
    for column, source in sorted(repeats.items()):
        phrase = f"{table.names[column]!r} repeats {table.names[source]!r}"
        (instruments if is_instrument[column] else nodes).append(phrase)
    if nodes:
        warn(
            f"These columns are redundant, so they get no edges: {abridged(nodes, '; ')}. Keep "
            "one column for each variable to silence this warning."
        )
    if instruments:
        warn(
            "These instruments are identical to another, so each set acts as one instrument that "
            f"its genes share: {abridged(instruments, '; ')}."
        )


def _warn_of_blocks(table: Table, blocks: list[Block], exclusive_pairs: list[list[int]]) -> None:
    if blocks:
        phrases = [
            f"{table.names[own.head]!r} stands for {listing(table.names[c] for c in own.columns)}"
            for own in blocks
        ]
        warn(
            "Each of these one-hot blocks is one categorical variable, whose edges are listed "
            f"under one of its columns: {abridged(phrases, '; ')}. Pass each variable as a single "
            "column to silence this warning (see pd.from_dummies)."
        )
    if exclusive_pairs:
        phrases = [f"{table.names[a]!r} and {table.names[b]!r}" for a, b in exclusive_pairs]
        warn(
            f"These columns are never on together: {abridged(phrases, '; ', 10)}. If a pair "
            "indicates levels of one variable, an edge between them means nothing: pass that "
            "variable as a single column."
        )


def _warn_of_combinations(table: Table, combinations: dict[int, Combination]) -> None:
    phrases = [
        f"{table.names[column]!r} follows from {listing((table.names[s] for s in own.sources), 10)}"
        for column, own in sorted(combinations.items())
    ]
    if phrases:
        warn(
            "These columns are linear combinations of others, up to rounding, so they get no "
            f"edges: {abridged(phrases, '; ')}. If another column of a set is the computed one, "
            "drop that one from X."
        )
