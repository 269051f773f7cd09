"""The predictive distribution given a table with holes: the mean of its completions' networks."""

from collections.abc import Iterable, Mapping
from typing import cast

import numpy as np
from scipy.sparse import csr_array
from scipy.special import logsumexp

from skdag._graph.sparse import parent_lists
from skdag._network.conditioning import sample_given
from skdag._network.expectation import Decoder, Question, expect
from skdag._network.hidden import HiddenNetwork
from skdag._network.network import Network
from skdag._network.weak_links import WeakLinks
from skdag.data import Dataset


class Mixture:
    """Equally likely networks with one graph. The methods are those of :class:`Network`."""

    def __init__(
        self,
        completions: Iterable[Dataset],
        graph: csr_array,
        n_factors: int = 0,
        pairs: csr_array | None = None,
    ) -> None:
        self.networks: list[Network | HiddenNetwork] = [
            HiddenNetwork(data, graph, n_factors, pairs)
            if n_factors
            else Network(data, graph, pairs=pairs)
            for data in completions
        ]
        self.n_nodes = self.networks[0].n_nodes
        # Completions differ by less than the estimates' own error, so one serves for conditioning.
        self.typical, self.parents = self.networks[0], parent_lists(graph)[: self.n_nodes]
        self._weak_links: WeakLinks | None = None

    def allow_for_weak_links(self, data: Dataset, missing: np.ndarray) -> None:
        """Let predictions use what a learned graph leaves out. ``data`` is the first completion."""
        network = self.typical
        nodes = network.given_factors if isinstance(network, HiddenNetwork) else network
        self._weak_links = WeakLinks.find(data, missing, nodes, network.n_visible)

    def log_densities(self, values: np.ndarray, is_cut: np.ndarray | None = None) -> np.ndarray:
        """Return the log density of each row's observed nodes, given its instruments."""
        each = [network.log_densities(values, is_cut) for network in self.networks]
        return logsumexp(each, axis=0) - np.log(len(each))

    def with_factors(self, values: np.ndarray) -> tuple[Network, np.ndarray]:
        """Return the node models, and a standardised table with hidden variables at their mean."""
        network = self.typical
        if isinstance(network, HiddenNetwork):
            values, network = (
                np.hstack([values, network.posterior.mean(values)]),
                network.given_factors,
            )
        table = network._standardize(values)
        table[network.n_visible :] = 0.0
        return network, table

    def factor_scores(self, values: np.ndarray) -> np.ndarray:
        """Return each row's expected hidden factors."""
        hidden = [each for each in self.networks if isinstance(each, HiddenNetwork)]
        scores = [network.posterior.mean(values) for network in hidden]
        return np.mean(scores, axis=0) if hidden else np.empty((len(values), 0))

    def typical_scores(self, values: np.ndarray) -> np.ndarray:
        """Return hidden factors that can stand for the true ones in a regression among nodes."""
        return cast(HiddenNetwork, self.networks[0]).posterior.typical(values)

    def expect(
        self, question: Question, n_levels: np.ndarray, decode: Decoder
    ) -> dict[int, np.ndarray]:
        """Return the level probabilities or the expected numbers of the wanted cells."""
        rng = np.random.default_rng(0)
        if isinstance(self.typical, HiddenNetwork):
            answers = self.typical.expect(question, n_levels, decode, rng)
        else:
            answers = expect(self.typical, question, n_levels, decode, rng)
        if self._weak_links:
            self._weak_links.adjust(answers, question, decode)
        return answers

    def typical_rows(self, n_rows: int) -> tuple[Network, np.ndarray]:
        """Return the node models, and a standardised table of draws, with one variable a row."""
        network, rng = self.typical, np.random.default_rng(0)
        fixed = {}
        if isinstance(network, HiddenNetwork):
            fixed, network = network.draw_factors(n_rows, rng), network.given_factors
        return network, np.nan_to_num(network._standardize(network.sample(n_rows, fixed, rng)))

    def sample(
        self,
        n_rows: int,
        fixed: Mapping[int, float | np.ndarray],
        rng: np.random.Generator,
        given: Mapping[int, float | np.ndarray] | None = None,
    ) -> np.ndarray:
        """Draw rows in which some variables are held at fixed values, and others are given."""
        if given and isinstance(self.typical, HiddenNetwork):
            return self.typical.sample_given(n_rows, fixed, given, rng)
        if given and isinstance(self.typical, Network):
            return sample_given(self.typical, n_rows, fixed, given, rng)
        chosen = rng.integers(len(self.networks), size=n_rows)
        values = np.empty((n_rows, self.networks[0].n_visible))
        for number in np.unique(chosen):
            rows = chosen == number
            own = {v: np.broadcast_to(value, n_rows)[rows] for v, value in fixed.items()}
            values[rows] = self.networks[number].sample(rows.sum(), own, rng)
        return values
