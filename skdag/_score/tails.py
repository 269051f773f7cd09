"""What an edge between two sparse columns must gain beyond the usual cost.

No monotone map makes a column normal that is mostly one value. If two such columns happen to be off
it in the same few rows, a Gaussian likelihood sees a strong relation. A chance correlation has the
skewness ``g``, the product of its columns' over the root of the rows, and lies ``z`` standard
errors out with a log probability of about ``-((1 + g z) log(1 + g z) - g z) / g**2``, as in
Bennett's inequality. An edge pays what it takes to make it as rare by chance as between normal
columns. The cost is the same both ways and for any other parents, so it hides no independence.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.special import lambertw

from skdag._numba.compile import subkernel
from skdag._numba.structs import struct
from skdag.data import Dataset

_N_STEPS = 256
_LEAST_UNEXPLAINED = 1e-13  # below what a Gram matrix resolves, so that no fit can pay this


@struct
class Tails(NamedTuple):
    """The cost of an edge by the product of its ends' ``roots``. Empty for most tables."""

    roots: np.ndarray  # by variable: of its skewness, in steps
    costs: np.ndarray

    @classmethod
    def of(cls, data: Dataset) -> "Tails":
        """Tabulate the costs of a table."""
        if not data.is_sparse:
            return cls(np.zeros(0), np.zeros(0))
        roots = np.sqrt(np.abs(data.skewness))
        roots *= np.sqrt(_N_STEPS) / max(roots.max(), 1e-9)
        largest = max(np.abs(data.skewness).max() ** 2, 1e-9) / np.sqrt(data.size)
        rarity = np.log(data.n_nodes * data.n_variables / 2 + 1) + 1  # of a false edge in the table
        return cls(roots, _costs(largest, rarity, data.size))


@lru_cache(maxsize=4)  # each run of each chain asks
def _costs(largest: float, rarity: float, n_rows: float) -> np.ndarray:
    """Return the gain of the correlation that has the log probability ``-rarity``, less that."""
    skews = np.maximum(largest * np.linspace(0, 1, _N_STEPS + 1)[1:] ** 2, 1e-3)
    reach = np.expm1(1 + lambertw((skews**2 * rarity - 1) / np.e).real) / skews
    squares = -np.expm1(-2 * rarity / n_rows) * reach**2 / (2 * rarity)
    return np.r_[0.0, -n_rows / 2 * np.log(np.maximum(1 - squares, _LEAST_UNEXPLAINED)) - rarity]


@subkernel
def tail_cost(tails: Tails, parent: int, node: int) -> float:
    """Return the further cost of an edge."""
    if max(parent, node) >= len(tails.roots):
        return 0.0
    return tails.costs[math.floor(tails.roots[parent] * tails.roots[node] + 0.5)]
