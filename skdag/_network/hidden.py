"""A network whose last variables are hidden factors, which are integrated out."""

from collections.abc import Mapping
from functools import partial

import numpy as np
from scipy.sparse import csr_array
from scipy.special import logsumexp

from skdag._graph.sparse import to_arrows
from skdag._hidden.posterior import ScorePosterior
from skdag._network.conditioning import Settings, sample_given
from skdag._network.expectation import Decoder, Question, expect
from skdag._network.network import Network
from skdag.data import Dataset

_N_POINTS = 8  # pairs of opposite draws; any one would do if all nodes were linear
_CELLS_AT_ONCE = 4000  # a small question can afford more draws


class HiddenNetwork:
    """The methods of :class:`Network`, on values that have no columns for the factors.

    The last ``n_factors`` covariates of ``data`` are drawn scores.
    """

    def __init__(
        self, data: Dataset, graph: csr_array, n_factors: int, pairs: csr_array | None = None
    ) -> None:
        self.given_factors, self.n_nodes = Network(data, graph, pairs=pairs), data.n_nodes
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
        scores = self.draw_factors(n_rows, rng)
        return self.given_factors.sample(n_rows, {**fixed, **scores}, rng)[:, : self.n_visible]

    def draw_factors(self, n_rows: int, rng: np.random.Generator) -> dict[int, np.ndarray]:
        """Draw each factor's scores, by its variable."""
        return dict(enumerate(self.posterior.draw_prior(n_rows, rng).T, self.n_visible))

    def sample_given(
        self, n_rows: int, fixed: Settings, given: Settings, rng: np.random.Generator
    ) -> np.ndarray:
        """Draw rows given evidence, with the scores' posterior as the proposal for them."""
        row = np.full((1, self.n_visible), np.nan)
        for variable, value in given.items():
            if np.ndim(value) == 0 and not fixed:  # a set node would pass for evidence
                row[0, variable] = value
        proposal = partial(self.posterior.draw, row)
        drawn = sample_given(self.given_factors, n_rows, fixed, given, rng, proposal)
        return drawn[:, : self.n_visible]

    def expect(
        self,
        question: Question,
        n_levels: np.ndarray,
        decode: Decoder,
        rng: np.random.Generator,
    ) -> dict[int, np.ndarray]:
        """Average the answers given the factors over opposite draws from their posterior."""
        values, wanted, is_cut = question
        n_pairs = np.clip(_CELLS_AT_ONCE // (2 * max(wanted.sum(), len(values))), 1, 64)
        points = rng.normal(size=(n_pairs, self._n_factors))
        points /= np.sqrt(np.mean(points**2, axis=0))
        proposed = self.posterior.propose(values, np.vstack([points, -points]))
        copies = np.vstack([np.hstack([values, scores]) for scores, _ in proposed])
        padding = (0, 0), (0, self._n_factors)
        marks = (np.tile(np.pad(own, padding), (2 * n_pairs, 1)) for own in (wanted, is_cut))
        found = expect(self.given_factors, Question(copies, *marks), n_levels, decode, rng)
        return {
            v: own.reshape(2 * n_pairs, len(values), -1).mean(axis=0) for v, own in found.items()
        }
