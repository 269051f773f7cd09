"""The encoded table that selectors, tests and searches work on."""

from collections.abc import Hashable, Sequence
from functools import cached_property
from itertools import combinations_with_replacement, pairwise
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from numpy.typing import ArrayLike

_TILE = 1000


class Dataset:
    """A complete numeric table whose variables are numbered: nodes first, then instruments.

    Each variable owns a block of design columns with mean zero and identity covariance: one
    column if it is continuous, and one fewer than its levels if it is categorical. No result
    that treats a block as a whole can depend on units or on a reference level.

    Parameters
    ----------
    values : array-like of shape (n_rows, n_variables)
        Finite measurements, or level codes ``0, 1, ...``. Every variable must vary, and every
        level must occur.
    n_levels : array-like of shape (n_variables,), default=None
        The number of levels, or 0 for a continuous variable. None makes all continuous.
    names : sequence, default=None
        The user's name for each variable. None numbers them.
    instruments : sequence of sequences of int, default=None
        For each node, the variables that are its instruments. Its length is the number of
        nodes. None makes every variable a node.

    Attributes
    ----------
    n_rows, n_nodes, n_variables : int
        The size of the table. Variables from ``n_nodes`` on are instruments.
    design : ndarray of shape (n_columns, n_rows)
        All blocks, stacked.
    starts : ndarray of shape (n_variables + 1,)
        Variable ``v`` owns ``design[starts[v]:starts[v + 1]]``.
    widths : ndarray of shape (n_variables,)
        The number of design columns of each variable.
    gram : ndarray of shape (n_columns, n_columns)
        ``design @ design.T / n_rows``.
    codes : ndarray of shape (n_categorical, n_rows)
        Level codes of the categorical variables; variable ``v`` has row ``code_rows[v]``.
    contrasts : dict of int to ndarray of shape (n_levels, n_levels - 1)
        For each categorical variable, the block's row for each level.

    Examples
    --------
    >>> from skdag.data import Dataset
    >>> data = Dataset([[0.5, 0], [1.5, 1], [2.5, 2], [3.5, 0]], n_levels=[0, 3])
    >>> data.block(0).shape, data.block(1).shape, data.block(0, 1).shape
    ((4, 1), (4, 2), (4, 3))
    >>> data.column(1).tolist()
    [0, 1, 2, 0]
    """

    def __init__(
        self,
        values: ArrayLike,
        n_levels: ArrayLike | None = None,
        names: Sequence[Hashable] | None = None,
        instruments: Sequence[Sequence[int]] | None = None,
    ) -> None:
        table = np.asarray(values, dtype=np.float64).T
        self.n_variables, self.n_rows = table.shape
        self.n_levels = np.zeros(self.n_variables, dtype=np.int64)
        if n_levels is not None:
            self.n_levels[:] = n_levels
        self.names = list(range(self.n_variables) if names is None else names)
        if instruments is None:
            instruments = [()] * self.n_variables
        self.instruments = [tuple(map(int, own)) for own in instruments]
        self.n_nodes = len(self.instruments)

        is_categorical = self.n_levels > 0
        self.widths = np.where(is_categorical, self.n_levels - 1, 1)
        self.starts = np.concatenate([[0], np.cumsum(self.widths)])
        self._blocks = [range(*ends) for ends in pairwise(self.starts.tolist())]
        self.codes = np.ascontiguousarray(table[is_categorical], dtype=np.int32)
        self.code_rows = np.cumsum(is_categorical) - 1
        self.contrasts = {
            int(variable): whitened_contrasts(np.bincount(codes) / self.n_rows)
            for variable, codes in zip(np.flatnonzero(is_categorical), self.codes, strict=True)
        }
        self.means, self.scales = table.mean(axis=1), table.std(axis=1)

        self.design = np.empty((self.starts[-1], self.n_rows))
        self.design[self.starts[:-1]] = (table - self.means[:, None]) / self.scales[:, None]
        for variable, contrasts in self.contrasts.items():
            self.design[self.columns(variable)] = contrasts.T[:, self.column(variable)]
        self._freeze()

    @cached_property
    def gram(self) -> np.ndarray:
        return _gram(self.design, n_jobs=1)

    def precompute_gram(self, n_jobs: int | None) -> None:
        """Compute ``gram`` on several threads, if it is not there yet."""
        if "gram" not in vars(self):
            self.gram = _gram(self.design, n_jobs)

    def is_categorical(self, variable: int) -> bool:
        """Tell whether a variable has levels."""
        return bool(self.n_levels[variable])

    def column(self, variable: int) -> np.ndarray:
        """Return a variable's standardised values, or its level codes."""
        if self.is_categorical(variable):
            return self.codes[self.code_rows[variable]]
        return self.design[self.starts[variable]]

    def columns(self, *variables: int) -> np.ndarray:
        """Return the variables' indices into ``design`` and ``gram``."""
        return np.array([column for v in variables for column in self._blocks[v]], dtype=np.int64)

    def block(self, *variables: int) -> np.ndarray:
        """Return the variables' design columns, of shape (n_rows, total width)."""
        return self.design[self.columns(*variables)].T

    def _freeze(self) -> None:
        # Process backends hand out read-only arrays. Making them read-only everywhere spares
        # the kernels a second compilation.
        for value in vars(self).values():
            if isinstance(value, np.ndarray):
                value.setflags(write=False)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._freeze()

    def __sizeof__(self) -> int:
        # joblib's Dask backend ships an argument once only if it looks large.
        return sum(value.nbytes for value in vars(self).values() if isinstance(value, np.ndarray))


def _gram(design: np.ndarray, n_jobs: int | None) -> np.ndarray:
    """Compute the Gram matrix in tiles that do not depend on ``n_jobs``, so nor do its bits."""
    gram = np.empty((len(design), len(design)))

    def fill(rows: slice, columns: slice) -> None:
        tile = design[rows] @ design[columns].T
        tile /= design.shape[1]
        gram[rows, columns], gram[columns, rows] = tile, tile.T

    cuts = [slice(start, start + _TILE) for start in range(0, len(design), _TILE)]
    Parallel(n_jobs if len(cuts) > 1 else 1, prefer="threads", require="sharedmem")(
        delayed(fill)(*tile) for tile in combinations_with_replacement(cuts, 2)
    )
    gram.setflags(write=False)
    return gram


def whitened_contrasts(shares: np.ndarray) -> np.ndarray:
    """Return Helmert contrasts with mean zero and identity covariance under the level shares."""
    later = np.cumsum(shares[::-1])[::-1]  # the share of each level and all after it
    own, rest, both = shares[:-1], later[1:], later[:-1]
    level, contrast = np.ogrid[: len(shares), : len(shares) - 1]
    signs = np.where(level == contrast, -rest, np.where(level > contrast, own, 0.0))
    return signs / np.sqrt(own * rest * both)
