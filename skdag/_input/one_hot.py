"""Find full one-hot blocks: binary columns, in any positions, of which each row has just one on.

That is an exact cover of the rows. Sets of rows are the bits of Python integers.
"""

from collections.abc import Iterator
from functools import reduce
from itertools import islice
from operator import or_

import numpy as np

from skdag._input.copies import log_arrangements
from skdag._input.limits import MAX_LEVELS
from skdag._input.table import Table

_MAX_STEPS = 2 * MAX_LEVELS  # of the search from one column


def find_one_hot_blocks(table: Table, columns: np.ndarray) -> list[list[int]]:
    """Return the blocks among ``columns``, each in the order of ``columns``."""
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
        if block and len(block) > 2 and _is_beyond_chance(sizes[block], len(binary)):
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
    return bool(log_chance + log_blocks < np.log(0.001))
