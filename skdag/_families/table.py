"""A probability table for a categorical node: its level shares in each cell, under BDeu."""

import math
from copy import copy
from typing import Self

import numpy as np

from skdag._families.cells import N_VARIANTS, Cells, CellWork
from skdag._families.distributions import Discrete, draw_log_shares
from skdag._families.summary import GAIN, VARIANTS, Fitter
from skdag._graph.parents import SIZE
from skdag._linear.gram import append_columns, factorize
from skdag._linear.lambdas import GramWork
from skdag._numba.compile import subkernel
from skdag._numba.linalg import log_det
from skdag.data import Dataset

TABLE_ROWS = (2.0, 8.0, 40.0)  # the strength of each variant's prior


@subkernel
def _log_dirichlet_multinomial(counts: np.ndarray, cell: int, n_levels: int, rows: float) -> float:
    """Return the log marginal likelihood of a cell's counts, under an even prior of ``rows``."""
    total = size = 0.0
    empty = math.lgamma(rows / n_levels)
    for level in range(n_levels):
        if counts[level, cell] > 0:
            total += math.lgamma(rows / n_levels + counts[level, cell]) - empty
            size += counts[level, cell]
    return total + math.lgamma(rows) - math.lgamma(rows + size) if size > 0 else 0.0


@subkernel
def _table_evidence(
    work: CellWork,
    codes: np.ndarray,
    weights: np.ndarray,
    n_levels: int,
    n_cells: int,
    out: np.ndarray,
) -> None:
    """Write each variant's BDeu score, less that of having no parents."""
    counts = work.sums
    for level in range(n_levels):
        for cell in range(n_cells + 1):
            counts[level, cell] = 0.0
    for row in range(len(codes)):
        counts[np.uint32(codes[row]), work.cells[row] * (n_cells > 1)] += weights[row]
    for level in range(n_levels):  # the column after the cells holds their sum
        for cell in range(n_cells):
            counts[level, n_cells] += counts[level, cell]
    jeffreys = _log_dirichlet_multinomial(counts, n_cells, n_levels, n_levels / 2)
    for variant in range(N_VARIANTS):
        rows = TABLE_ROWS[variant]
        # With the better baseline, a parent earns nothing for a prior that suits the level shares.
        out[variant] = -max(jeffreys, _log_dirichlet_multinomial(counts, n_cells, n_levels, rows))
        for cell in range(n_cells):
            out[variant] += _log_dirichlet_multinomial(counts, cell, n_levels, rows / n_cells)


@subkernel
def tabulate(
    work: GramWork, fitter: Fitter, node: int, parents: np.ndarray, n_cells: int, out: np.ndarray
) -> None:
    """Write the probability tables' evidence, given the summary of the Gaussian fit.

    It is against having no parents. Continuous parents add what they add to that fit, less BIC's
    penalty. By Bayes' rule this is the model in which they are Gaussian given the levels of the
    node and of its other parents.
    """
    rows, n_rows = fitter.rows, fitter.rows.size
    row, n_levels = rows.code_rows[node], rows.n_levels[node]
    _table_evidence(fitter.cells, rows.codes[row], rows.weights, n_levels, n_cells, out[VARIANTS:])
    n_given = n_continuous = 0
    for index in range(parents[SIZE]):
        if rows.n_levels[parents[index]] > 0:
            n_given = append_columns(work.starts, parents[index], work.columns, n_given)
        else:
            n_continuous += 1
    if n_continuous > 0:
        size = append_columns(work.starts, node, work.columns, n_given)
        factorize(work.grams[0], work.columns, size, work.factor)
        added = out[GAIN] + n_rows / 2 * log_det(work.factor, n_given, size)
        for variant in range(N_VARIANTS):
            out[VARIANTS + variant] += added - n_continuous * (n_levels - 1) * math.log(n_rows) / 2


class TableNode(Cells):
    """The posterior of one variant's table. All parents are categorical."""

    is_discrete = True

    def __init__(self, data: Dataset, node: int, given: list[int], variant: int) -> None:
        super().__init__(data, given, len(given))
        n_levels = int(data.n_levels[node])
        self.support = np.arange(n_levels, dtype=np.float64)
        entries = self.cells(self.training_inputs(data)) * n_levels + data.column(node)
        counts = np.bincount(entries, data.row_weights, self.n_cells * n_levels)
        self.posterior = (counts + TABLE_ROWS[variant] / len(counts)).reshape(-1, n_levels)
        self.log_table = np.log(self.posterior / self.posterior.sum(axis=1, keepdims=True))

    def draw(self, data: Dataset, rng: np.random.Generator) -> Self:
        drawn = copy(self)
        drawn.log_table = draw_log_shares(self.posterior, rng)
        return drawn

    def predict(self, inputs: np.ndarray) -> Discrete:
        return Discrete(self.support, self.log_table[self.cells(inputs)])
