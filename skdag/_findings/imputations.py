"""Several completions of one table."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from skdag._table import EncodedTable
from skdag.data import Dataset


@dataclass(frozen=True, eq=False)
class Imputations:
    """One completion, and the filled cells of the others. A complete table is its only one.

    Iterating builds the others one at a time, so that their Gram matrices never pile up.
    """

    table: EncodedTable
    data: Dataset
    fills: Sequence[np.ndarray] = ()

    def __len__(self) -> int:
        return 1 + len(self.fills)

    def __iter__(self) -> Iterator[Dataset]:
        yield self.data
        for fill in self.fills:
            values = self.table.values.copy()
            values[self.table.missing] = fill
            yield self.table.dataset(values)
