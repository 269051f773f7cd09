"""A network whose last variables are hidden factors, which are integrated out."""

from collections.abc import Mapping

import numpy as np
from scipy.sparse import csr_array
from scipy.special import logsumexp

from skdag._graph.sparse import to_arrows
from skdag._hidden.posterior import ScorePosterior
from skdag._network.network import Network
from skdag.data import Dataset

_N_POINTS = 8  # pairs of opposite draws; any one would do if all nodes were linear


class HiddenNetwork:
    """The methods of :class:`Network`, on values that have no columns for the factors.

    The last ``n_factors`` covariates of ``data`` are drawn scores.
    """

    def __init__(self, data: Dataset, graph: csr_array, n_factors: int) -> None:
        self.given_factors, self.n_nodes = Network(data, graph), data.n_nodes
        self.posterior = ScorePosterior(data, to_arrows(graph), n_factors)
        self.n_visible = data.unadjusted.n_variables - n_factors
        self._n_factors = n_factors

    def log_densities(self, values: np.ndarray, is_cut: np.ndarray | None = None) -> np.ndarray:
        """Return the log density of each row, by importance sampling from the scores' posterior."""
        points = np.random.default_rng(0).normal(size=(_N_POINTS, self._n_factors))
        points = np.vstack([points, -points])
        telling = values if is_cut is None else np.where(is_cut, np.nan, values)
        each = [
            self.given_factors.log_densities(np.hstack([values, scores]), is_cut) + log_weights
            for scores, log_weights in self.posterior.propose(telling, points)
        ]
        return logsumexp(each, axis=0) - np.log(len(each))

    def sample(
        self, n_rows: int, fixed: Mapping[int, float | np.ndarray], rng: np.random.Generator
    ) -> np.ndarray:
        """Draw rows, each with factors of its own."""
        scores = dict(enumerate(self.posterior.draw_prior(n_rows, rng).T, self.n_visible))
        return self.given_factors.sample(n_rows, {**fixed, **scores}, rng)[:, : self.n_visible]
