"""Find one-hot blocks: binary columns, in any positions, that are the levels of one variable.

In a full block each row has just one column on, which is an exact cover of the rows. A block that
has lost its first level is a set of columns that are never on together. Sets of rows are the bits
of Python integers.
"""

from collections.abc import Collection, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import islice
from operator import or_

import numpy as np

from skdag._input.copies import log_arrangements
from skdag._input.limits import MAX_LEVELS
from skdag._input.table import Labels, Table

_MAX_STEPS = 2 * MAX_LEVELS  # of the search from one column
_ODDS = np.log(1000)  # against any block in the whole table arising by chance


@dataclass(frozen=True)
class Block:
    """Indicators as one variable. Level ``k`` has the k-th column on, and level 0 has none."""

    head: int  # the column that stands for the variable
    columns: list[int]
    off: np.ndarray  # the two numbers of each column, of shape (n_columns, 1)
    on: np.ndarray

    @classmethod
    def of(cls, table: Table, ranked: list[int]) -> "Block":
        """Describe some columns of a table, of which the first is to stand for all."""
        columns = sorted(ranked)
        off, on = (extreme[columns, None] for extreme in table.extremes)
        return cls(ranked[0], columns, off, on)

    def levels(self, indicators: np.ndarray) -> np.ndarray:
        """Return the level of each row, or NaN where the indicators leave it open."""
        is_on = indicators > self.off / 2 + self.on / 2
        n_on, is_complete = is_on.sum(axis=0), ~np.isnan(indicators).any(axis=0)
        conditions = [n_on == 1, (n_on == 0) & is_complete]
        return np.select(conditions, [is_on.argmax(axis=0) + 1, 0], np.nan)

    def indicators(self, levels: np.ndarray) -> np.ndarray:
        """Return the columns for some levels."""
        return np.where(levels == np.arange(len(self.columns))[:, None] + 1, self.on, self.off)

    def renumbered(self, old_names: Sequence[Hashable], names: Sequence[Hashable]) -> "Block":
        """Return the same block in a table with other columns."""
        head, *columns = (names.index(old_names[c]) for c in (self.head, *self.columns))
        return replace(self, head=head, columns=columns)


def merge_blocks(table: Table, blocks: Sequence[Block]) -> Table:
    """Return a table in which the head of each block holds its levels, named by their columns."""
    if not blocks:
        return table
    numbers, labels = table.numbers.copy(), dict(table.labels)
    for block in blocks:
        numbers[block.head] = levels = block.levels(table.numbers[block.columns])
        seen = np.unique(levels[~np.isnan(levels)])
        names = np.fromiter(["none", *(table.names[c] for c in block.columns)], dtype=object)
        own = names[seen.astype(int)]
        labels[block.head] = Labels(list(map(str, own)), own, seen)
    return Table(table.names, table.dtypes, numbers, labels, table.coded)


def find_exclusive_sets(
    table: Table, columns: np.ndarray, causes: Collection[int]
) -> list[list[int]]:
    """Return sets of 0/1 columns that are never on together, each in the order of ``columns``.

    Sets of ``causes`` are passed over: they are separate treatments, which cannot cause each other.
    """
    low, high = (extreme[columns] for extreme in table.extremes)
    is_indicator = (table.n_distinct[columns] == 2) & (low == 0) & (high == 1)
    binary = columns[is_indicator & ~np.isin(columns, list(table.labels))]
    if len(binary) < 2:
        return []
    is_on = table.numbers[binary] == 1
    row_sets, sizes, n_rows = [_as_bits(own) for own in is_on], is_on.sum(axis=1), is_on.shape[1]
    by_row = np.packbits(is_on.T, axis=1)
    observed = [_as_bits(own) for own in ~np.isnan(table.numbers[binary])]
    needed = _ODDS + 2 * np.log(len(binary))

    sets, is_unused = [], np.ones(len(binary), dtype=bool)
    for start in np.argsort(-sizes, kind="stable").tolist():
        # Without one pair that is plainly dependent, the search will not join the columns either.
        is_large = sizes * -np.log1p(-min(2 * sizes[start], n_rows - 1) / n_rows) > needed
        if not is_unused[start] or not is_large[start]:
            continue
        met = np.bitwise_or.reduce(by_row[np.flatnonzero(is_on[start])[:128]])
        partners = np.flatnonzero(is_unused & (np.unpackbits(met)[: len(binary)] == 0))
        members, rows, seen = [start], row_sets[start], observed[start]
        for k in partners[np.argsort(-sizes[partners], kind="stable")].tolist():
            if len(members) == 1 and not is_large[k]:
                break
            bar = needed if len(members) == 1 else np.log(20 * len(binary))
            if (
                not rows & row_sets[k]
                and _surprise(rows, row_sets[k], (seen | rows) & observed[k]) > bar
            ):
                members, rows, seen = [*members, k], rows | row_sets[k], seen & observed[k]
        is_unused[members] = False
        if 1 < len(members) < MAX_LEVELS and not set(binary[members].tolist()) <= set(causes):
            sets.append(binary[sorted(members)].tolist())
    return sets


def _surprise(first: int, second: int, observed: int) -> float:
    """Return minus the log of the chance that two sets of these sizes share no observed row."""
    n_rows, n_first, n_second = (
        (rows & observed).bit_count() for rows in (observed, first, second)
    )
    anywhere = log_arrangements(np.array([n_second, n_rows - n_second]))
    return anywhere - log_arrangements(np.array([n_second, n_rows - n_first - n_second]))


def find_one_hot_blocks(table: Table, columns: np.ndarray) -> list[list[int]]:
    """Return the full blocks among ``columns``, each in the order of ``columns``."""
    binary = columns[table.n_distinct[columns] == 2]
    if len(binary) < 3:
        return []
    numbers = table.numbers[binary]
    is_on, is_missing = numbers == table.extremes[1][binary, None], np.isnan(numbers)
    row_sets, sizes = [_as_bits(rows) for rows in is_on], is_on.sum(axis=1)
    heads = np.array([rows % 2**64 for rows in row_sets], dtype=np.uint64)
    is_unused = np.ones(len(binary), dtype=bool)
    blocks = []
    for start in np.flatnonzero(is_on[:, is_missing.sum(axis=0).argmin()]).tolist():
        partners = np.flatnonzero((heads & heads[start] == 0) & is_unused)
        partners = partners[table.n_observed[binary[partners]] == table.n_observed[binary[start]]]
        partners = partners[np.argsort(-sizes[partners], kind="stable")]
        uncovered = _as_bits(~(is_on[start] | is_missing[start]))
        steps = _covers(uncovered, partners.tolist(), row_sets, [start])
        block = next(filter(None, islice(steps, _MAX_STEPS)), None)
        if block and 2 < len(block) <= MAX_LEVELS and _is_beyond_chance(sizes[block], len(binary)):
            is_unused[block] = False
            blocks.append(binary[sorted(block)].tolist())
    return blocks


def _as_bits(is_member: np.ndarray) -> int:
    return int.from_bytes(np.packbits(is_member, bitorder="little").tobytes(), "little")


def _covers(
    uncovered: int, partners: list[int], row_sets: list[int], block: list[int]
) -> Iterator[list[int] | None]:
    """Extend a block depth first. Yield it if it is complete, and None at every other step."""
    yield None if uncovered else block
    partners = [k for k in partners if row_sets[k] & uncovered == row_sets[k]]
    if reduce(or_, (row_sets[k] for k in partners), 0) == uncovered:
        first_row = uncovered & -uncovered
        for k in partners:
            if row_sets[k] & first_row:
                yield from _covers(uncovered ^ row_sets[k], partners, row_sets, [*block, k])


def _is_beyond_chance(sizes: np.ndarray, n_binary: int) -> bool:
    """Tell whether independent columns of these sizes would hardly ever form any such block."""
    counts = np.column_stack([sizes, sizes.sum() - sizes])
    log_chance = log_arrangements(sizes) - sum(map(log_arrangements, counts))
    log_blocks = log_arrangements(np.array([len(sizes), n_binary - len(sizes)]))
    return bool(log_chance + log_blocks < -_ODDS)
