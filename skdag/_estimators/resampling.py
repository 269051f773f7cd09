"""Choose the rows of a resample so that they are as good as independent."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from skdag.data import Dataset

# How far the rows of a group may inflate the variance of a correlation between two columns.
_MAX_EXCESS_VARIANCE = 0.25


@dataclass(frozen=True, eq=False)
class Resampler:
    """Draws some of the groups, and at most ``rows_per_group`` rows of each."""

    groups: np.ndarray  # numbered from 0
    n_drawn: int
    rows_per_group: int
    replace: bool

    def draw(self, rng: np.random.Generator) -> np.ndarray:
        """Return the rows of one resample, sorted."""
        sizes = np.bincount(self.groups)
        drawn = rng.choice(len(sizes), self.n_drawn, replace=self.replace)
        shuffled = np.lexsort((rng.random(len(self.groups)), self.groups))
        place_in_group = np.arange(len(shuffled)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
        rows = np.sort(shuffled[place_in_group < self.rows_per_group])
        return np.repeat(rows, np.bincount(drawn, minlength=len(sizes))[self.groups[rows]])


def number_groups(groups: ArrayLike | None, n_rows: int) -> np.ndarray:
    """Number the groups from 0. Without any, each row is its own."""
    if groups is None:
        return np.arange(n_rows)
    labels = np.asarray(groups)
    if labels.shape != (n_rows,):
        raise ValueError(
            f"groups must hold one label for each of the {n_rows} rows, but has shape "
            f"{labels.shape}."
        )
    numbers = pd.factorize(labels)[0]
    if numbers.min() < 0:
        raise ValueError(f"groups is missing in row {numbers.argmin()}. Give every row a label.")
    return numbers


def rows_per_group(data: Dataset, groups: np.ndarray) -> int:
    """Return how many rows of one group can pass for independent.

    With ``k`` rows from each group, the variance of the correlation between two unrelated
    columns grows by ``k - 1`` times the product of their intraclass correlations.
    """
    sizes = np.bincount(groups)
    if len(sizes) in (1, data.n_rows):
        return data.n_rows
    members = csr_array((np.ones(data.n_rows), (groups, np.arange(data.n_rows))))
    between = (np.square(members @ data.design.T) / sizes[:, None]).sum(axis=0)
    within = (data.n_rows - between) / (data.n_rows - len(sizes))
    intraclass = np.maximum.reduceat(1 - within, data.starts[:-1]).clip(0, 1)
    product = np.sort(intraclass)[-2:].prod()
    return 1 + int(_MAX_EXCESS_VARIANCE / max(product, 1 / data.n_rows**2))
