"""Cells, which are the combinations of a node's categorical parents' levels.

A family may offer a few variants of a model that differs from cell to cell. Their priors are
conjugate, so the evidence needs one pass over the rows.
"""

from typing import NamedTuple

import numpy as np

from skdag._graph.parents import SIZE
from skdag._numba.compile import subkernel
from skdag._numba.structs import struct
from skdag.data import Dataset

MAX_CELLS = 1024
MAX_SLOPES = 8

N_VARIANTS = 3  # of such a model, which differ in the strength of their prior


@struct
class Rows(NamedTuple):
    """The parts of a ``Dataset`` that models need beyond the Gram matrix."""

    predictors: np.ndarray  # the design, and then the adjusters
    codes: np.ndarray
    code_rows: np.ndarray
    n_levels: np.ndarray
    weights: np.ndarray
    size: float  # their sum
    n_variables: int  # any further ones are the columns of terms

    @classmethod
    def of(cls, data: Dataset) -> "Rows":
        """Take the parts."""
        wide = data.wide
        parts = wide.predictors, wide.codes, wide.code_rows, wide.n_levels, wide.row_weights
        return cls(*parts, float(data.size), int(data.n_variables))


@struct
class CellWork(NamedTuple):
    """Scratch space."""

    cells: np.ndarray  # of each row
    residuals: np.ndarray
    sums: np.ndarray  # [statistic, cell]
    ranges: np.ndarray  # [least or greatest value, cell]
    matrix: np.ndarray

    @classmethod
    def allocate(cls, n_rows: int, max_levels: int) -> "CellWork":
        """Make room for a table of this size."""
        size = MAX_SLOPES + 2
        return cls(
            cells=np.zeros(n_rows, dtype=np.uint32),
            residuals=np.zeros(n_rows),
            sums=np.empty((max(size**2, max_levels), MAX_CELLS + 8)),  # padded against aliasing
            ranges=np.empty((2, MAX_CELLS)),
            matrix=np.empty((size, size)),
        )


@subkernel
def number_cells(rows: Rows, parents: np.ndarray, cells: np.ndarray) -> tuple[int, bool]:
    """Write each row's cell.

    Return the number of cells, or 0 if there are too many, and whether all parents are categorical.
    """
    n_cells, all_categorical = 1, True
    for index in range(parents[SIZE]):
        n_levels = rows.n_levels[parents[index]]
        all_categorical &= n_levels > 0
        if n_levels > 0:
            if n_cells * n_levels > MAX_CELLS:
                return 0, False
            codes, keep = rows.codes[rows.code_rows[parents[index]]], n_cells > 1
            for row in range(len(cells)):
                cells[row] = cells[row] * keep + codes[row] * n_cells
            n_cells *= n_levels
    return n_cells, all_categorical


class Cells:
    """Numbers the cells of a model's inputs. Those from ``n_parents`` on are covariates."""

    def __init__(self, data: Dataset, given: list[int], n_parents: int) -> None:
        self.given, self.n_parents = given, n_parents
        sizes = np.maximum(data.n_levels[given], 1)
        sizes[n_parents:] = 1
        self.n_cells = int(sizes.prod())
        self.strides = np.cumprod(sizes) / sizes * (sizes > 1)

    def cells(self, inputs: np.ndarray) -> np.ndarray:
        """Return the cell of each row."""
        return (inputs @ self.strides).astype(np.intp)

    def training_inputs(self, data: Dataset) -> np.ndarray:
        """Return the inputs of the table's own rows."""
        columns = np.array([data.column(variable) for variable in self.given], dtype=np.float64)
        return columns.reshape(-1, data.n_rows).T
