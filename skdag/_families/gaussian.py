"""Continuous nodes: a linear regression, or one that differs from cell to cell."""

import numpy as np

from skdag._families.base import Family, NodeModel
from skdag._families.cell_regression import CellRegressionNode, regress_by_cell
from skdag._families.cells import N_VARIANTS, number_cells
from skdag._families.linear import LinearNode
from skdag._families.summary import GAIN, VARIANTS, Fitter, summarize_least_squares
from skdag._linear.lambdas import GramWork
from skdag._numba.compile import detached
from skdag.data import Dataset


@detached
def _summarize(
    work: GramWork, fitter: Fitter, node: int, parents: np.ndarray, out: np.ndarray
) -> float:
    """A cell regression's Bayes factor is against the linear model."""
    _, size = summarize_least_squares(work, node, parents, out)
    if fitter.regresses_by_cell and fitter.rows.n_levels[node] == 0:
        n_cells, _ = number_cells(fitter.rows, parents, fitter.cells.cells)
        if n_cells > 1:
            regress_by_cell(work, fitter, parents, size, n_cells, out[VARIANTS:])
            for variant in range(N_VARIANTS):
                # Heavy tails alone make variances differ, by up to about this much.
                out[VARIANTS + variant] -= fitter.excess_kurtosis[node] * (n_cells + 8) / 4
    return out[GAIN]


class Gaussian(Family):
    """A normal distribution whose mean is linear in the parents' columns."""

    name = "continuous"
    summarizer = staticmethod(_summarize)
    reads_rows = False

    def fit(
        self,
        data: Dataset,
        node: int,
        parents: list[int],
        covariates: list[int],
        variant: int | None,
    ) -> NodeModel:
        linear = LinearNode(data, node, parents + covariates)
        if variant is None:
            return linear
        return CellRegressionNode(data, node, linear, len(parents), variant)
