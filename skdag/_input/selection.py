"""Decide which columns are modelled, tell the user of the others, and fill them in for samples."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from skdag._input import kinds, limits
from skdag._input.copies import find_copies, is_recoding
from skdag._input.names import abridged, listing, warn
from skdag._input.one_hot import find_one_hot_blocks
from skdag._input.table import Table, nearest


@dataclass(frozen=True)
class _Echo:
    """A redundant column as a function of the sum of the columns that it repeats."""

    sources: list[int]
    keys: np.ndarray
    numbers: np.ndarray
    is_discrete: bool

    @classmethod
    def fit(cls, table: Table, column: int, sources: list[int], is_discrete: bool) -> "_Echo":
        keys, numbers = table.numbers[sources].sum(axis=0), table.numbers[column]
        is_shared = ~np.isnan(keys + numbers)
        keys, firsts = np.unique(keys[is_shared], return_index=True)
        return cls(sources, keys, numbers[is_shared][firsts], is_discrete)

    def predict(self, numbers: np.ndarray) -> np.ndarray:
        keys = numbers[self.sources].sum(axis=0)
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
    is_categorical, is_instrument : ndarray of bool
    pairs : sequence of (int, int)
        The columns of each gene and instrument.
    named : collection of int
        Columns to keep in preference to their copies, after instruments and their genes.

    Attributes
    ----------
    columns : ndarray
        The modelled nodes and the instruments in use, in the order of the table.
    stand_ins : list of int
        For each pair, the column that serves as its instrument, or -1 if none does.
    """

    def __init__(
        self,
        table: Table,
        is_categorical: np.ndarray,
        is_instrument: np.ndarray,
        pairs: Sequence[tuple[int, int]],
        named: Collection[int],
    ) -> None:
        faults = kinds.find_uninformative(table, is_categorical)
        every = np.arange(len(table.names))
        is_gene, is_named = np.isin(every, [gene for gene, _ in pairs]), np.isin(every, list(named))
        is_mostly_missing = 2 * table.n_observed < table.numbers.shape[1]
        ranked = np.lexsort((is_mostly_missing, ~is_named, ~is_gene, ~is_instrument))
        ranked = ranked[~np.isin(ranked, list(faults))]
        for column in ranked[is_categorical[ranked]]:
            limits.check_levels(
                table.names[column], table.n_distinct[column], table.example(column)
            )

        originals = find_copies(table, ranked, is_categorical, is_instrument)
        repeats = {column: [original] for column, original in originals.items()}
        nodes = ranked[~is_instrument[ranked] & ~np.isin(ranked, list(repeats))]
        for block in find_one_hot_blocks(table, nodes):
            repeats |= spare_indicators(table, block, nodes[is_categorical[nodes]])
        kept = set(nodes.tolist()) - repeats.keys()
        if not kept:
            raise _nothing_left(table, faults)
        self.stand_ins = [
            originals.get(snp, snp) if gene in kept and snp not in faults else -1
            for gene, snp in pairs
        ]
        self.columns = np.array(sorted(kept.union(self.stand_ins) - {-1}))
        widths = np.where(is_categorical, table.n_distinct - 1, 1)
        limits.check_width(widths[self.columns].sum())

        _warn_of_faults(table, faults)
        _warn_of_repeats(table, repeats, is_instrument)
        self._echoes = {
            column: _Echo.fit(
                table, column, sources, bool(is_categorical[column] or len(sources) > 1)
            )
            for column, sources in repeats.items()
        }
        unrelated = np.setdiff1d(every, [*self.columns, *repeats]).tolist()
        self._observed = {
            c: table.ordered[c, : max(table.n_observed[c], 1)].copy() for c in unrelated
        }

    def fill_in(self, numbers: np.ndarray, rng: np.random.Generator) -> None:
        """Given the modelled columns, derive the redundant ones and draw the rest at random."""
        for column, observed in self._observed.items():
            numbers[column] = rng.choice(observed, numbers.shape[1])
        for column, echo in reversed(self._echoes.items()):  # a copy may repeat a spare indicator
            numbers[column] = echo.predict(numbers)


def spare_indicators(
    table: Table, block: list[int], categorical: np.ndarray
) -> dict[int, list[int]]:
    """Give up a block's last column, or all of it if the column that it encodes is there too."""
    levels = table.numbers[block] == table.extremes[1][block, None]
    for column in categorical[table.n_distinct[categorical] == len(block)].tolist():
        is_shared = levels.any(axis=0) & ~np.isnan(table.numbers[column])
        is_mostly_shared = 2 * is_shared.sum() > levels.sum()
        if is_mostly_shared and is_recoding(
            levels.argmax(axis=0)[is_shared], table.numbers[column, is_shared]
        ):
            return {indicator: [column] for indicator in block}
    return {block[-1]: block[:-1]}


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


def _warn_of_repeats(
    table: Table, repeats: dict[int, list[int]], is_instrument: np.ndarray
) -> None:
    nodes: list[str] = []
    instruments: list[str] = []
    for column, sources in sorted(repeats.items()):
        relation = "repeats" if len(sources) == 1 else "completes a one-hot block with"
        phrase = f"{table.names[column]!r} {relation} {listing(table.names[s] for s in sources)}"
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
