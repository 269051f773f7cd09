"""The regressions of all the nodes' columns on their parents' columns, solved together."""

from copy import copy

import numpy as np
from scipy.sparse import csr_array

from skdag._hidden.updates import update_slopes
from skdag.data import Dataset

_RIDGE = 1e-9  # parents may be collinear


class Regressions:
    """One regression for each column of a node, in which the node's earlier columns take part.

    That leaves all the residuals uncorrelated, if the graph is right and nothing is hidden.
    ``arrows`` has one (variable, node) a row.
    """

    def __init__(self, data: Dataset, arrows: np.ndarray) -> None:
        self._shape = data.starts[data.n_nodes], data.starts[-1]
        responses, predictors = _column_pairs(data, arrows)
        counts = np.bincount(responses, minlength=self._shape[0])
        starts, places = (
            np.cumulative_sum(own, include_initial=True) for own in (counts, counts**2)
        )
        inverses = np.empty(places[-1])
        for count in np.unique(counts[counts > 0]):  # those of one size are inverted in one call
            columns = predictors[starts[:-1][counts == count, None] + np.arange(count)]
            grams = data.gram[columns[:, :, None], columns[:, None, :]] + _RIDGE * np.eye(count)
            slots = places[:-1][counts == count, None] + np.arange(count**2)
            inverses[slots] = np.linalg.inv(grams).reshape(slots.shape)
        # Where each response's slopes start; the predictor of each, and its product with the
        # response; and the inverse Gram matrices, end to end.
        self._layout = starts, predictors, data.gram[responses, predictors], inverses
        self._matrix = csr_array((np.zeros(len(predictors)), predictors, starts), shape=self._shape)

    def solve(
        self, covariances: np.ndarray, loadings: np.ndarray
    ) -> tuple[csr_array, np.ndarray, np.ndarray]:
        """Regress what some factors leave, given the columns' covariances with those.

        Return the slopes with a row for each response, the covariances of the factors with what
        the slopes leave, and the variances of that.
        """
        slopes = copy(self._matrix)  # SciPy's checks of a new array take longer than the rest
        slopes.data, left = np.empty((2, slopes.nnz))
        residuals, noise = np.empty(loadings.shape), np.empty(len(loadings))
        given = np.ascontiguousarray(covariances), np.ascontiguousarray(loadings)
        update_slopes(self._layout, *given, left, slopes.data, residuals, noise)
        return slopes, residuals, noise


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
