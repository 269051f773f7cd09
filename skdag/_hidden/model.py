"""A linear Gaussian graph with hidden factors, fitted by variational EM.

Each column of a node is ``x = slopes @ parents + loadings @ factors + noise``. The factors are
normal given their own parents, and may be correlated. A loading is zero or normal (a spike and
a slab), with a share and a variance that each factor learns, so a factor may act on five nodes or
on all. The posterior is approximated as a product over the rows' factor scores and the single
loadings, as in Wang and Stephens' empirical Bayes matrix factorisation. A row's expected scores
are linear in its columns, so every step needs the Gram matrix alone.
"""

from collections.abc import Callable

import numpy as np

from skdag._hidden.components import leading_components, varimax
from skdag._hidden.factors import Factors
from skdag._hidden.moments import Moments
from skdag._hidden.parents import FactorParents
from skdag._hidden.regressions import Regressions
from skdag._hidden.updates import update_loadings

_MIN_NOISE = 1e-8
_MIN_STEPS = 3
_TOLERANCE = 3e-4  # of the bound, for each loading
_CORRELATION = 0.3  # of two factors, typically
_FIRST_UNCERTAINTY = 0.1  # of the scores of a new factor


class FactorModel:
    """The parameters for one graph. Methods replace arrays, so that a shallow copy is a snapshot.

    Attributes
    ----------
    bound : float
        A lower bound on the log-likelihood, with scores and loadings integrated out.
    gains : ndarray of shape (n_factors,)
        How far the bound would fall without each factor, if nothing else were refitted.
    max_steps : int
        Of one call of :meth:`fit`.
    """

    max_steps = 100

    def __init__(self, data: Moments, parents: FactorParents, arrows: np.ndarray) -> None:
        self._data, self._parents = data, parents
        n_columns, n_responses = data.starts[-1], data.starts[data.n_nodes]
        # A row's scores have the mean `row @ weights` and the covariance `uncertainty`. With the
        # columns they have `covariances`, and with each other `moments`.
        self.weights = self._covariances = self._parent_slopes = np.zeros((n_columns, 0))
        self._uncertainty = self._moments = np.zeros((0, 0))
        self._loadings, self._noise = np.zeros((n_responses, 0)), np.ones(n_responses)
        self._shares = self._slabs = np.zeros(0)
        self.set_graph(arrows)

    @property
    def n_factors(self) -> int:
        return self.weights.shape[1]

    @property
    def noise_edge(self) -> float:
        """The largest eigenvalue that noise gives the residuals: the Marchenko-Pastur edge."""
        return (1 + np.sqrt(len(self._noise) / max(self._data.size - self.n_factors, 1))) ** 2

    def set_graph(self, arrows: np.ndarray) -> None:
        """Give the nodes new parents, with one (variable, node) a row."""
        self._regressions = Regressions(self._data, arrows)
        self._refit_nodes()

    def spikes(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the leading eigenvalues and eigenvectors of the residuals' correlations.

        The values are in units of ``noise_edge``.
        """
        n_responses, scales = len(self._noise), self._noise[:, None] ** -0.5
        explained, to_weights = scales * self._white(self._residual_covariances), self._to_weights()

        def times(vectors: np.ndarray) -> np.ndarray:
            products = self._data.times(to_weights(scales * vectors))
            products = scales * (products[:n_responses] - self._slopes @ products)
            return products - explained @ (explained.T @ vectors)

        values, vectors = leading_components(times, n_responses, count)
        return values / self.noise_edge, vectors

    def gain_of_components(self, at_most: int) -> float:
        """Return the log-likelihood that the :meth:`spikes` gain, as probabilistic PCA."""
        values = self.spikes(at_most)[0]
        values = values[values > 1] * self.noise_edge
        n_left = len(self._noise) - len(values)
        left = max((len(self._noise) - values.sum()) / n_left, _MIN_NOISE)
        return float(-self._data.size / 2 * (np.log(values).sum() + n_left * np.log(left)))

    def add_spikes(self, values: np.ndarray, vectors: np.ndarray) -> None:
        """Start a factor for each of some :meth:`spikes`, rotated to sparse loadings."""
        roots = np.sqrt(values.clip(_MIN_NOISE))
        rotated = vectors / roots @ varimax(vectors * roots)
        self.add(self._to_weights()(rotated * self._noise[:, None] ** -0.5))

    def add(self, weights: np.ndarray) -> None:
        """Start factors at what the present ones leave of some combinations of columns."""
        n_new = weights.shape[1]
        overlap = np.linalg.solve(self._moments, self._covariances.T @ weights)
        weights = weights - self.weights @ overlap
        covariances = self._data.times(weights)
        variances = np.sum(weights * covariances, axis=0).clip(_MIN_NOISE)
        scales = np.sqrt((1 - _FIRST_UNCERTAINTY) / variances)
        self.weights = np.hstack([self.weights, weights * scales])
        self._covariances = np.hstack([self._covariances, covariances * scales])
        self._uncertainty = np.pad(self._uncertainty, (0, n_new))
        self._uncertainty[-n_new:, -n_new:] = _FIRST_UNCERTAINTY * np.eye(n_new)
        self._moments = self.weights.T @ self._covariances + self._uncertainty
        self._parent_slopes = self._parents.regress(self._covariances, self._moments.diagonal())
        self._loadings = np.pad(self._loadings, ((0, 0), (0, n_new)))
        self._shares = np.append(self._shares, np.full(n_new, 0.5))
        self._slabs = np.append(self._slabs, 2 * np.mean((covariances * scales) ** 2, axis=0))
        self._refit_nodes()

    def drop(self, factors: np.ndarray) -> None:
        """Remove some factors."""
        kept = np.delete(np.arange(self.n_factors), factors)
        self.weights, self._covariances = self.weights[:, kept], self._covariances[:, kept]
        self._loadings, self._parent_slopes = self._loadings[:, kept], self._parent_slopes[:, kept]
        self._uncertainty = self._uncertainty[np.ix_(kept, kept)]
        self._moments = self._moments[np.ix_(kept, kept)]
        self._shares, self._slabs = self._shares[kept], self._slabs[kept]
        self._update_nodes()

    def fit(self, at_least: int = 0) -> None:
        """Run EM, and drop the factors that do not pay while there are more than ``at_least``."""
        for step in range(1, self.max_steps + 1):
            if not self.n_factors:
                break
            before = self.bound
            self._update_scores()
            self._update_nodes()
            if step < _MIN_STEPS:
                continue
            n_idle = min(np.sum(self.gains < 0), self.n_factors - at_least)
            if n_idle > 0:
                self.drop(np.argsort(self.gains)[:n_idle])
            elif abs(self.bound - before) < _TOLERANCE * self._loadings.size:
                break

    def slack(self) -> float:
        """Return about how far the bound lies below the likelihood.

        It takes a loading to be known as well as if the scores were, so charges too much for it.
        """
        unknown = np.minimum(self._uncertainty.diagonal() / self._moments.diagonal(), 0.5)
        return float(-np.log1p(-unknown) @ self._inclusions.sum(axis=0) / 2)

    def leverages(self) -> np.ndarray:
        """Return the share of what is known about each factor that each column tells."""
        return self._loadings * (self._loadings @ self._uncertainty) / self._noise[:, None]

    def adjusted(self, variables: np.ndarray | None = None) -> Moments:
        """Return the expected Gram matrix of all or some variables given the factors."""
        return self._data.given(self._white(self._covariances), variables)

    def factors(self) -> Factors:
        """Return the factors, strongest first, each less what its owners make of it."""
        owned = self._parents.owned_parts(self._parent_slopes, self._covariances)
        weights = self.weights - owned
        covariances = self._data.times(weights)
        scales = np.sqrt(np.sum(weights * covariances, axis=0) + self._uncertainty.diagonal())
        loadings = np.where(self._inclusions > 0.5, self._loadings * scales, 0.0)
        is_owner = (owned[: len(loadings)] != 0) & ~self._parents.is_root[:, None]
        loadings[is_owner] = (covariances[: len(loadings)] / scales)[is_owner]
        scales *= np.where((loadings**3).sum(axis=0) < 0, -1, 1)  # large loadings point up
        loadings *= np.sign(scales)
        order = np.argsort(-np.square(loadings).sum(axis=0), kind="stable")
        uncertainty = self._uncertainty / np.outer(scales, scales)
        squares = (1 / self._noise) @ (self._loadings**2 + self._variances) * scales**2
        return Factors(
            (weights / scales)[:, order],
            uncertainty[np.ix_(order, order)],
            loadings[:, order],
            self._inclusions[:, order],
            (self.leverages() * ~owned.any(axis=0))[:, order],
            (squares / (self._inclusions.sum(axis=0) + 1e-3))[order],
        )

    def _white(self, covariances: np.ndarray) -> np.ndarray:
        """Turn covariances with the factors into those with an orthonormal basis of them."""
        return covariances @ np.linalg.inv(np.linalg.cholesky(self._moments)).T

    def _to_weights(self) -> Callable[[np.ndarray], np.ndarray]:
        """Return the map from weights on the residuals to those on the columns."""
        transposed = self._slopes.T

        def to_weights(on_residuals: np.ndarray) -> np.ndarray:
            weights = -(transposed @ on_residuals)
            weights[: len(on_residuals)] += on_residuals
            return weights

        return to_weights

    def _prior_covariance(self) -> np.ndarray:
        """Return the covariance of what the factors' parents leave of them."""
        slopes = self._parent_slopes
        if not slopes.any():
            return self._moments
        used = np.flatnonzero(slopes.any(axis=1))
        slopes, shared = slopes[used], slopes.T @ self._covariances
        explained = slopes.T @ self._data.gram[np.ix_(used, used)] @ slopes
        return self._moments - shared - shared.T + explained

    def _update_scores(self) -> None:
        """Take the E step, and rescale the factors to their prior, which speeds EM up."""
        scaled = self._loadings / self._noise[:, None]
        precision = self._loadings.T @ scaled + np.diag((1 / self._noise) @ self._variances)
        prior_precision = np.linalg.inv(self._prior_covariance())
        precision += prior_precision
        uncertainty = np.linalg.inv(precision)
        weights = (self._parent_slopes @ prior_precision + self._to_weights()(scaled)) @ uncertainty
        covariances = self._data.times(weights)
        moments = weights.T @ covariances + uncertainty
        slopes = self._parents.regress(covariances, moments.diagonal())

        scales = np.sqrt(moments.diagonal() - np.sum(slopes * covariances, axis=0))
        self.weights, self._covariances = weights / scales, covariances / scales
        self._uncertainty = uncertainty / np.outer(scales, scales)
        self._moments = moments / np.outer(scales, scales)
        self._parent_slopes = slopes / scales
        self._loadings, self._slabs = self._loadings * scales, self._slabs * scales**2

    def _refit_nodes(self) -> None:
        """Let slopes and loadings adapt to each other before the scores follow them."""
        for _ in range(_MIN_STEPS if self.n_factors else 1):
            self._update_nodes()

    def _update_nodes(self) -> None:
        """Take the M step: slopes, loadings, and then noise."""
        size = self._data.size
        self._slopes, covariances, noise = self._regressions.solve(
            self._covariances, self._loadings
        )
        self._residual_covariances = covariances

        evidence, divergence = self._update_loadings(covariances)

        noise += np.vecdot(self._loadings, self._loadings @ self._moments - 2 * covariances)
        self._noise = (noise + self._variances @ self._moments.diagonal()).clip(_MIN_NOISE)

        # A factor pays for its parents, and for its share and its slab as BIC would charge.
        costs = np.count_nonzero(self._parent_slopes, axis=0) * self._parents.cost
        costs = costs + np.log(len(noise))
        prior = self._prior_covariance()
        prior_precision = np.linalg.inv(prior)
        # Its correlations pay for their size alone: the rotations that they allow are directions
        # in which the likelihood is flat, and for which the loadings have been charged already.
        costs += (np.square(prior).sum(axis=0) - 1) / (4 * _CORRELATION**2)
        precisions = np.linalg.inv(self._uncertainty).diagonal() / prior_precision.diagonal()
        self.gains = evidence - costs - size / 2 * np.log(precisions)
        log_volume = (
            np.linalg.slogdet(self._uncertainty @ prior_precision)[1] - np.log(self._noise).sum()
        )
        self.bound = float(size / 2 * log_volume - divergence - costs.sum())

    def _update_loadings(self, covariances: np.ndarray) -> tuple[np.ndarray, float]:
        """Update each factor's loadings in turn, and then their prior.

        Return each factor's log Bayes factor, and the loadings' divergence from the prior.
        """
        loadings, evidence = np.array(self._loadings, order="C"), np.zeros(self.n_factors)
        self._inclusions, squares = np.empty((2, *loadings.shape))
        if not self.n_factors:
            self._variances = squares
            return evidence, 0.0
        moments, information = np.ascontiguousarray(self._moments), self._data.size / self._noise
        given = covariances, moments, information, self._parents.is_root
        found = loadings, self._inclusions, squares, evidence
        divergence = update_loadings(*given, (self._shares, self._slabs), *found)
        self._loadings, self._variances = loadings, squares - loadings**2
        counts = self._inclusions.sum(axis=0)
        self._shares = (counts + 0.5) / (len(loadings) + 1)
        self._slabs = (squares.sum(axis=0) + 1e-6) / (counts + 1e-3)
        return evidence, divergence
