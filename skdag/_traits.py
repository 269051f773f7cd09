"""Estimate the traits behind ratings, so that a search can hold them fixed.

A rating reads its trait coarsely. Holding the rating fixed leaves part of the trait free, so its
neighbours stay dependent, and with enough rows a search joins them. Polychoric correlations have
no such bias, but they vary more than those of as many complete rows, which makes edges of noise.

Under a graph, the traits have a correlation matrix ``R``, and the ratings' normal scores have
another, ``C``, by Mehler's formula. Take the linear map ``A`` nearest to the identity with
``A C A' = R``, as for correlation-preserving factor scores. The mapped columns have the traits'
correlations, and the sampling error of as many complete rows. Whatever the graph lacks still shows
in them, with the evidence that the ratings hold for it. Searching them gives a better graph.

Some levels act themselves, as a dose or a genotype does. Those separate their neighbours as they
are, and are left so.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from skdag._families.ordinal import Ordinal, normal_scores, trait_thresholds
from skdag._families.rates import at_equal_depth
from skdag._graph.constraints import Constraints
from skdag._graph.sparse import parent_lists
from skdag._parallel import Workers
from skdag._score.space import to_dag
from skdag.data import Dataset, Sample
from skdag.independence import FisherZTest
from skdag.neighborhood import ScreeningSelector
from skdag.search import Problem
from skdag.search._order.search import quick_graph

_N_TERMS = 16  # of Mehler's series; at a correlation of 0.9 the rest is below 0.002
_N_SEARCHES, _MAX_STEPS = 3, 8
_MAX_TRAITS, _N_PARTNERS = 300, 10
_VISIBLE = 0.5  # standard errors. A smaller bias hardly changes how often noise passes for an edge.
_EDGE_COST = 6.0  # about what the search charges for an edge that would explain a dependence away
_LOG_ODDS_TO_CHANGE = 2.0


def with_traits(data: Dataset) -> Dataset:
    """Return a table as a search should see it, with a continuous column for each ordinal node."""
    ratings = [v for v, family in data.families.items() if isinstance(family, Ordinal)]
    if not ratings:
        return data
    whole = data.unadjusted
    design, columns = whole.design.copy(), whole.starts[ratings]
    series = np.zeros((len(design), _N_TERMS))
    series[:, 0] = 1
    series[columns] = [_hermite_series(whole.level_shares[v]) for v in ratings]
    coarse, near = _coarse_columns(whole, columns, series[columns, 0])
    if len(coarse):
        ranks = design.copy()
        ranks[columns] = whole.codes[whole.code_rows[ratings]]
        parts = design[near], ranks[near], np.isin(near, coarse), series[near]
        design[near] = _Ratings(*parts, whole.sample).sparsest().data.design
    values, n_levels = whole.values(), whole.n_levels.copy()
    values[:, ratings], n_levels[ratings] = design[columns].T, 0
    n_covariates = whole.n_variables - data.n_variables
    roles = whole.names, data.instruments, data.sample, n_covariates
    traits = Dataset(values, n_levels, *roles, data.families)
    traits.raw_scales = traits.unadjusted.raw_scales = whole.raw_scales
    traits.observed = data.observed
    return at_equal_depth(traits)


def _hermite_series(shares: np.ndarray) -> np.ndarray:
    """Return the correlations of a rating's scores with its trait's Hermite polynomials."""
    thresholds, densities = trait_thresholds(shares)
    polynomials = np.polynomial.hermite_e.hermevander(thresholds, _N_TERMS - 1)
    norms = np.sqrt(np.cumprod(np.arange(1.0, _N_TERMS + 1)))
    return (np.diff(normal_scores(shares)) * densities) @ polynomials / norms


def _coarse_columns(
    data: Dataset, columns: np.ndarray, loadings: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the ratings whose coarseness could show, and those with their closest partners."""
    if len(data.design) < 3:
        return columns[:0], columns[:0]
    closeness = np.abs(data.gram[columns])
    closeness[np.arange(len(columns)), columns] = 0
    count = min(_N_PARTNERS, len(data.design))
    partners = np.argpartition(closeness, -count, axis=1)[:, -count:]
    closeness = np.take_along_axis(closeness, partners, axis=1)
    closeness[closeness**2 * data.size < 2 * np.log(len(data.design))] = 0  # as close as by chance
    strongest = np.sort(closeness, axis=1)[:, -2:]
    biases = (loadings**-2 - 1) * np.prod(strongest / np.sqrt(1.001 - strongest**2), axis=1)
    chosen = np.argsort(-biases, kind="stable")[:_MAX_TRAITS]
    chosen = chosen[biases[chosen] * np.sqrt(data.size) > _VISIBLE]
    return columns[chosen], np.union1d(columns[chosen], partners[chosen][closeness[chosen] > 0])


class _Reading(NamedTuple):
    """Some columns, with some ratings read as traits and the others as levels, and their graph."""

    is_trait: np.ndarray
    data: Dataset
    dag: csr_array


class _Ratings(NamedTuple):
    """Some design columns, and what is known of the coarse ones among them."""

    scores: np.ndarray
    ranks: np.ndarray  # the same, but with evenly spaced levels
    is_coarse: np.ndarray
    series: np.ndarray
    sample: Sample

    def sparsest(self) -> _Reading:
        """Start from all traits or none, and change those that fit badly while that saves edges."""
        starts = self.read(self.is_coarse), self.read(np.zeros_like(self.is_coarse))
        best = min(starts, key=lambda reading: reading.dag.nnz)
        while (is_misread := self.misread(best)).any():
            changed = self.read(best.is_trait ^ is_misread)
            if changed.dag.nnz >= best.dag.nnz:
                break
            best = changed
        return best

    def read(self, is_trait: np.ndarray) -> _Reading:
        """Improve the traits and their graph in turn."""
        columns = np.where((self.is_coarse & ~is_trait)[:, None], self.ranks, self.scores)
        series = np.where(is_trait[:, None], self.series, np.eye(1, _N_TERMS))
        data = seen = Dataset(columns.T, sample=self.sample)
        mapping, dag = np.eye(len(columns)), _search(seen)
        for _ in range(_N_SEARCHES if is_trait.any() else 0):
            parents = parent_lists(dag)
            for _ in range(_MAX_STEPS):
                implied = _implied_correlations(mapping @ seen.gram @ mapping.T, parents)
                previous, mapping = mapping, _trait_map(implied, series, is_trait)
                if np.abs(mapping - previous).max() < 0.1 / np.sqrt(seen.size):
                    break
            data = Dataset((mapping @ seen.design).T, sample=self.sample)
            dag, before = _search(data), dag
            if not (dag + dag.T != before + before.T).nnz:
                break
        return _Reading(is_trait, data, dag)

    def misread(self, reading: _Reading) -> np.ndarray:
        """Tell which ratings would separate their neighbours better if read the other way."""
        reliabilities = self.series[:, 0] ** 2
        errors = np.where(reading.is_trait, 1 - 1 / reliabilities, 1 - reliabilities)
        log_odds = np.zeros(len(errors))
        for column in np.flatnonzero(self.is_coarse).tolist():
            log_odds[column] = _log_odds_as_is(reading.data, reading.dag, column, errors[column])
        return log_odds < -_LOG_ODDS_TO_CHANGE


def _search(data: Dataset) -> csr_array:
    """Find a sparse model of the correlations. Its seed is fixed, as it is part of the data."""
    constraints = Constraints.none(data.n_nodes)
    plug_ins = ScreeningSelector(), FisherZTest(), 0.05
    return to_dag(quick_graph(Problem(data, *plug_ins, constraints, 0, Workers(n_jobs=1))))


def _log_odds_as_is(data: Dataset, dag: csr_array, column: int, error: float) -> float:
    """Weigh how well a column separates its neighbours, against it with less variance of its own.

    Taking ``error`` out of its variance, or adding some, changes their precision matrix by a known
    amount. Each entry of that is either zero or an edge.
    """
    links = (dag + dag.T).tocsr()
    neighbors = links[[column]].indices
    further = np.setdiff1d(links[neighbors].indices, [column, *neighbors])
    local = np.concatenate([[column], neighbors, further])
    precision = np.linalg.pinv(data.gram[np.ix_(local, local)], hermitian=True)
    first, second = np.add(np.triu_indices(len(neighbors), 1), 1)
    found = precision[first, second]
    left = max(1 - error * precision[0, 0], 0.1)  # the share of its unexplained variance
    expected = -precision[0, first] * precision[0, second] * error / left
    variances = precision[first, first] * precision[second, second] / data.size
    as_is, changed = (
        np.logaddexp(-(misfit**2) / (2 * variances), -_EDGE_COST).sum()
        for misfit in (found, found - expected)
    )
    return as_is - changed


def _implied_correlations(covariances: np.ndarray, parents: list[list[int]]) -> np.ndarray:
    """Return the correlations of a graph that is fitted to some covariances."""
    residuals = np.eye(len(parents))
    for node, own in enumerate(parents):
        if own:
            among = covariances[own][:, own] + 1e-9 * np.eye(len(own))
            residuals[node, own] = -np.linalg.solve(among, covariances[own, node])
    noise = np.vecdot(residuals @ covariances, residuals).clip(1e-9)
    loadings = np.linalg.inv(residuals) * np.sqrt(noise)
    loadings /= np.linalg.norm(loadings, axis=1, keepdims=True)
    return loadings @ loadings.T


def _trait_map(correlations: np.ndarray, series: np.ndarray, is_trait: np.ndarray) -> np.ndarray:
    """Return the map that gives scores their traits' correlations, and leaves other columns."""
    own, others = np.flatnonzero(is_trait), np.flatnonzero(~is_trait)
    traits, across = correlations[np.ix_(own, own)], correlations[np.ix_(others, own)]
    scores = np.zeros_like(traits)
    for term in series[own].T[::-1]:  # Mehler's formula, by Horner's rule
        scores = (scores + np.outer(term, term)) * traits
    np.fill_diagonal(scores, 1)
    loadings = series[own, 0]
    scores /= np.outer(loadings, loadings)  # in which units a score is its trait plus an error

    slopes = np.linalg.solve(correlations[np.ix_(others, others)], across).T
    explained = slopes @ across
    root, inverse_root = _roots(scores - explained)
    shrinkage = inverse_root @ _roots(root @ (traits - explained) @ root)[0] @ inverse_root
    mapping = np.eye(len(correlations))
    mapping[np.ix_(own, own)] = shrinkage / loadings
    mapping[np.ix_(own, others)] = slopes - shrinkage @ slopes
    return mapping


def _roots(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the symmetric square root of a covariance matrix, and its inverse."""
    values, vectors = np.linalg.eigh(matrix)
    roots = np.sqrt(values.clip(1e-12))
    return vectors * roots @ vectors.T, vectors / roots @ vectors.T
