"""The regressions of all the nodes' columns on their parents' columns, solved together."""

import numpy as np
from scipy.sparse import csr_array

from skdag.data import Dataset

_RIDGE = 1e-9  # parents may be collinear


class Regressions:
    """One regression for each column of a node, in which the node's earlier columns take part.

    That leaves all the residuals uncorrelated, if the graph is right and nothing is hidden.
    ``arrows`` has one (variable, node) a row. Slopes are flat arrays, in which entry ``i`` is that
    of column ``responses[i]`` on column ``predictors[i]``.
    """

    def __init__(self, data: Dataset, arrows: np.ndarray) -> None:
        self._shape = data.starts[data.n_nodes], data.starts[-1]
        self.responses, self.predictors = _column_pairs(data, arrows)
        self.products = data.gram[self.responses, self.predictors]

        counts = np.bincount(self.responses, minlength=self._shape[0])
        self._starts = np.concatenate([[0], np.cumsum(counts)])
        self._groups = []  # regressions of one size are solved in one call
        for count in np.unique(counts[counts > 0]):
            slots = self._starts[:-1][counts == count, None] + np.arange(count)
            columns = self.predictors[slots]
            grams = data.gram[columns[:, :, None], columns[:, None, :]] + _RIDGE * np.eye(count)
            self._groups.append((slots, np.linalg.inv(grams)))

    def solve(self, products: np.ndarray) -> np.ndarray:
        """Return the slopes, given each predictor's product with what it is to predict."""
        slopes = np.empty(len(products))
        for slots, inverses in self._groups:
            slopes[slots] = (inverses @ products[slots, None])[..., 0]
        return slopes

    def total(self, values: np.ndarray) -> np.ndarray:
        """Sum one value for each slope over each regression."""
        return np.bincount(self.responses, values, minlength=self._shape[0])

    def matrix(self, slopes: np.ndarray) -> csr_array:
        """Return the slopes with a row for each response."""
        return csr_array((slopes, self.predictors, self._starts), shape=self._shape)


def _column_pairs(data: Dataset, arrows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the response and the predictor of each slope, sorted by response."""
    wide = np.flatnonzero(data.widths[: data.n_nodes] > 1)
    parents, nodes = np.concatenate([arrows, np.column_stack([wide, wide])]).T
    sizes = data.widths[parents] * data.widths[nodes]
    places = np.arange(sizes.sum()) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    parents, nodes = np.repeat(parents, sizes), np.repeat(nodes, sizes)
    responses = data.starts[nodes] + places // data.widths[parents]
    predictors = data.starts[parents] + places % data.widths[parents]
    kept = np.flatnonzero((parents != nodes) | (predictors < responses))
    kept = kept[np.argsort(responses[kept], kind="stable")]
    return responses[kept], predictors[kept]
