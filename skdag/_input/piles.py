"""Find the continuous columns with a pile of cells at one value, such as zero."""

from dataclasses import dataclass

import numpy as np

from skdag._families.pile import Pile
from skdag._families.units import Units
from skdag._input.table import Table
from skdag._input.warp import Warp, log_secants

# A pile has this many times the cells of the third commonest value. The second may be a pile too.
_HEIGHT = 5


def find_piles(
    table: Table, columns: np.ndarray, treatments: np.ndarray | None
) -> dict[int, float]:
    """Return the value of the pile of each of some columns that has one.

    A value that only a few of the ``treatments`` of the rows show is what they set the column to.
    """
    n_distinct, n_observed = table.n_distinct[columns], table.n_observed[columns]
    piles = {}
    for column in columns[(n_distinct > 2) & (n_distinct + _HEIGHT - 1 <= n_observed)].tolist():
        cells = table.ordered[column, : table.n_observed[column]]
        starts = np.flatnonzero(np.r_[True, cells[1:] > cells[:-1]])
        sizes = np.diff(starts, append=len(cells))
        if sizes.max() >= _HEIGHT * np.partition(sizes, -3)[-3]:
            piles[column] = float(cells[starts[sizes.argmax()]])
    if treatments is None or not treatments.any():
        return piles
    n_treatments = len(np.unique(treatments))
    rows = {column: treatments[table.numbers[column] == value] for column, value in piles.items()}
    return {
        column: piles[column]
        for column, own in rows.items()
        if 2 * np.count_nonzero(np.bincount(own)) > min(n_treatments, len(own) / 2)
    }


def are_sparse_amounts(table: Table, columns: np.ndarray) -> np.ndarray:
    """Tell which of some columns are one value, but for a few fractions that never repeat."""
    is_sparse = (table.n_distinct[columns] > 2) & ~table.is_whole[columns]
    for place in np.flatnonzero(is_sparse).tolist():
        cells = table.ordered[columns[place], : table.n_observed[columns[place]]]
        is_sparse[place] = np.sum(np.unique_counts(cells).counts > 1) == 1
    return is_sparse


def pile_family(table: Table, column: int, value: float, units: Units) -> Pile:
    """Return the family of a column with a pile at ``value``."""
    cells = table.ordered[column, : table.n_observed[column]]
    amounts = cells[cells != value]
    low, high = amounts[0], amounts[-1]
    # A pile at one end is a floor or a ceiling. Elsewhere, draws may go a range further.
    bounds = (
        value if value < low else 2 * low - high,
        value if value > high else 2 * high - low,
    )
    scores = NormalScores(Warp.fit(amounts[None]), bool(table.is_whole[column]))
    return Pile(units, value, scores, bounds)


@dataclass(frozen=True)
class NormalScores:
    """The warp of one column, for arrays of any shape."""

    warp: Warp
    is_whole: bool

    def forward(self, numbers: np.ndarray) -> np.ndarray:
        return self.warp.forward(numbers.reshape(1, -1))[0].reshape(numbers.shape)

    def backward(self, values: np.ndarray) -> np.ndarray:
        return self.warp.backward(values.reshape(1, -1)).reshape(values.shape)

    def log_slopes(self, numbers: np.ndarray) -> np.ndarray:
        if self.is_whole:
            return log_secants(self.forward, numbers)
        return self.warp.forward(numbers.reshape(1, -1))[1].reshape(numbers.shape)
