"""Search among the rates that counts are readings of.

A noisy reading of a mediator does not block its path, so each chain would get an edge from end to
end. Let the rates have the precision matrix ``K`` of some graph, and the readings add noise of the
known covariance ``N``. Then ``(I + N K) ** -0.5`` maps the readings to columns with exactly the
covariance of the rates, as covariance-preserving factor scores do (ten Berge et al., 1999). Those
columns are a sample from the graph, so an edge that it lacks has just the evidence that chance
gives. Graph and map are found in turn.

The depth of a row is noise too, shared by its reads. Their rates may also share broad factors,
which ``K`` allows for, since a web of edges in their place would outlast them.
"""

from copy import copy
from dataclasses import replace
from itertools import chain

import numpy as np
from scipy.linalg import cholesky, solve_triangular

from skdag._families.rates import counts_of, estimate_rates, without_counts
from skdag._linear.regression import whiten
from skdag._parallel import Workers, batches
from skdag._score.space import parent_tuples
from skdag.data import Dataset
from skdag.independence import FisherZTest
from skdag.neighborhood import ScreeningSelector
from skdag.search._base import Problem
from skdag.search._order.optima import Optima
from skdag.search._order.proposals import Proposals

_N_GRAPHS, _N_STEPS = 4, 6
_FIRST_SIZE = 200
_CAUTION = 0.7  # a typical reliability: the share of the rows that an edge in the graph is worth
# A step takes an eigendecomposition. With fewer rows than nodes, that buys too little.
_FEW_NODES, _MAX_NODES = 300, 2500
# Edges in the graph get more evidence than the readings hold, by a factor that this bounds.
_MAX_NOISE = 0.8
_MAX_DEPTH_CAUSES = 20
# The weak edges that a first graph lacks left eigenvalues up to 1.2 above those of noise. Normal
# loadings rest on a third of the nodes, and a sparse graph's clusters on a few.
_SPIKE, _BROAD, _FEW_NODES_OF_FACTOR = 1.8, 0.15, 12
_FIRST_DOUBT = 0.1  # the variance of a score that its component leaves open
_BATCH_ROWS, _BATCH_COLUMNS = 4000, 100  # of the temporary arrays

Graph = list[tuple[int, ...]]


def among_rates(problem: Problem) -> Problem:
    """Return the problem with rates in place of counts, if those are noisy readings.

    Reads always are. Other counts are if a graph of their rates scores better than a graph of the
    counts themselves, as when it saves edges.
    """
    data = problem.data
    nodes, has_reads = counts_of(data), bool(counts_of(data, reads_only=True))
    if not nodes or not 2 < data.n_nodes <= np.clip(data.size, _FEW_NODES, _MAX_NODES):
        return problem
    readings = _Readings(data, nodes)
    gram, n_edges = readings.first_gram, 0
    if not has_reads:
        graph = _quick_graph(problem, readings.start, gram, data.size)
        to_beat, n_edges = readings.score(gram, graph, is_noisy=False), sum(map(len, graph))
        degrees = np.bincount(np.fromiter(chain(*graph), np.intp), minlength=data.n_variables)
        degrees[: len(graph)] += list(map(len, graph))
        if n_edges < 3 or degrees[nodes].max() < 2:  # no count is a mediator with an edge past it
            return problem
    # False edges that make up for a poor map would keep it poor. So strong edges come first.
    graph = [()] * data.n_nodes
    for step, size in enumerate(np.geomspace(min(_FIRST_SIZE, data.size), data.size, _N_GRAPHS)):
        gram = readings.fit(gram, graph)
        graph = _quick_graph(problem, readings.start, readings.given_factors(gram), size * _CAUTION)
        if has_reads and step == 0 and readings.start_factors(gram, graph):
            graph = [()] * data.n_nodes
    gram = readings.fit(gram, graph)
    if not has_reads:
        graph = _quick_graph(problem, readings.start, gram, data.size)
        gram = readings.fit(gram, graph)
        if sum(map(len, graph)) >= n_edges or readings.score(gram, graph, True) < to_beat:
            return problem
    return replace(problem, data=readings.rates())


def _quick_graph(problem: Problem, data: Dataset, gram: np.ndarray, size: float) -> Graph:
    """Search as if there were ``size`` rows, and they had some Gram matrix.

    The noise is part of the data, so neither the user's seed nor the plug-ins have a say.
    """
    view, spreads = copy(data), np.sqrt(gram.diagonal())
    view.gram = gram / np.outer(spreads, spreads)
    view.gram.setflags(write=False)
    view.sample, view.size = data.sample.marginal(), max(size, 5.0)
    plug_ins = ScreeningSelector(), FisherZTest(), 0.05
    own = Problem(view, *plug_ins, problem.constraints, 0, Workers(problem.workers.n_jobs))
    optima = Optima(own, Proposals(own), 1, np.random.default_rng(round(size)))
    optima.climb()
    optima.anneal((1.5, 1.0, 0.5))
    return parent_tuples(optima.graphs[0])


class _Readings:
    """The counts' columns, their noise, and the present map from all columns to the rates."""

    def __init__(self, data: Dataset, nodes: list[int]) -> None:
        self.nodes, self.noisy = nodes, data.starts[nodes]
        are_reads = data.depths is not None and all(data.families[v].is_read for v in nodes)
        columns = (rate.column for rate in estimate_rates(data, nodes))
        self.start = without_counts(data if are_reads else data.with_columns(nodes, columns))
        self.weights, self.design = data.row_weights / data.size, self.start.design
        self.first_gram = self._gram()
        self.observed = self.first_gram.copy()
        # What the covariates leave of a column holds all of its noise.
        rates = zip(estimate_rates(data, nodes), self.noisy, strict=True)
        kept, reliabilities, slopes = np.transpose(
            [(own * self.design[k] @ self.weights, *rest) for (own, *rest), k in rates]
        )
        left = np.square(kept).clip(1e-9)
        self.loadings, self.log_depths = np.zeros(len(self.design)), np.zeros(data.n_rows)
        self.noise = np.diag(np.clip((1 - reliabilities) / left, 0, _MAX_NOISE))
        if data.depths is not None:
            # A depth estimated from the reads took their mean with it, so it is put back.
            loadings = slopes / np.sqrt(left) * [data.families[v].is_read for v in nodes]
            log_depths = self._unexplained(np.log(data.depths), loadings)
            self.loadings[self.noisy], self.log_depths = loadings, log_depths
            variance, products = (
                log_depths**2 @ self.weights,
                self.design @ (log_depths * self.weights),
            )
            self.noise += np.outer(loadings, loadings) * variance
            added = np.outer(self.loadings, products + self.loadings * variance / 2)
            self.observed += added + added.T
        # A row's scores have the mean `row @ scoring` and the covariance `doubt`.
        self.scoring, self.doubt = np.zeros((len(self.design), 0)), np.zeros((0, 0))

    def start_factors(self, gram: np.ndarray, graph: Graph) -> bool:
        """Start a factor at each broad component that the strong edges leave. Tell if any."""
        innovations = self._innovations(gram, graph)
        values, vectors = np.linalg.eigh(innovations @ gram @ innovations.T)
        edge = (1 + np.sqrt(len(values) / self.start.size)) ** 2
        n_nodes = 1 / np.sum(vectors**4, axis=0)
        excess = (values - edge) * (n_nodes > max(_BROAD * len(values), _FEW_NODES_OF_FACTOR))
        # Beside a clear factor, a doubtful one does less harm in the model than out of it.
        is_broad = (excess > _SPIKE / 2) & (excess.max() > _SPIKE)
        self.scoring = innovations.T @ (vectors[:, is_broad] / np.sqrt(values[is_broad]))
        self.doubt = _FIRST_DOUBT * np.eye(is_broad.sum())
        return bool(is_broad.any())

    def given_factors(self, gram: np.ndarray) -> np.ndarray:
        """Return what the factors leave of a Gram matrix."""
        shared = gram @ self.scoring
        return gram - shared @ np.linalg.solve(self.scoring.T @ shared + self.doubt, shared.T)

    def _precision(self, gram: np.ndarray, graph: Graph) -> np.ndarray:
        """Fit the graph and the factors by a step of EM, and return the rates' rows of ``K``."""
        innovations, shared = (
            self._innovations(self.given_factors(gram), graph),
            gram @ self.scoring,
        )
        root = np.linalg.cholesky(self.scoring.T @ shared + self.doubt)
        loadings = innovations @ np.linalg.solve(root, shared.T).T
        self.doubt = np.linalg.inv(np.eye(len(root)) + loadings.T @ loadings)
        pulls = innovations.T @ loadings
        self.scoring = pulls @ self.doubt
        return innovations[:, self.noisy].T @ innovations - self.scoring[self.noisy] @ pulls.T

    def _unexplained(self, log_depths: np.ndarray, loadings: np.ndarray) -> np.ndarray:
        """Take from the log depths what other columns, such as a batch, do to the typical read."""
        data, reads = self.start, self.noisy[loadings > 0]
        log_depths = log_depths - log_depths @ self.weights
        log_depths -= (data.adjusters @ (log_depths * self.weights)) @ data.adjusters
        others = np.delete(np.arange(len(self.design)), reads)
        products = (self.design @ (log_depths * self.weights))[others]
        chosen = np.argsort(-np.abs(products), kind="stable")[:_MAX_DEPTH_CAUSES]
        chosen = chosen[np.abs(products[chosen]) > 3 * log_depths.std() / np.sqrt(data.size)]
        causes = self.design[others[chosen]]
        on_reads = ((causes * self.weights) @ self.design.T)[:, reads] / loadings[loadings > 0]
        typical = products[chosen] + np.median(on_reads, axis=1)
        slopes = np.linalg.lstsq((causes * self.weights) @ causes.T, typical)[0]
        return log_depths - slopes @ causes

    def _gram(self) -> np.ndarray:
        gram = 1e-9 * np.eye(len(self.design))
        for first in range(0, len(self.weights), _BATCH_ROWS):
            rows = slice(first, first + _BATCH_ROWS)
            weighted = self.design[:, rows] * np.sqrt(self.weights[rows])
            gram += weighted @ weighted.T
        return gram

    def _innovations(self, gram: np.ndarray, graph: Graph) -> np.ndarray:
        """Return the matrix that turns the columns into the nodes' whitened residuals."""
        rows = np.zeros((self.start.starts[len(graph)], len(gram)))
        gram = np.ascontiguousarray(gram).view()
        gram.setflags(write=False)  # as a table's is, or the kernel would compile again
        for node, parents in enumerate(graph):
            own, family = self.start.columns(node), self.start.columns(*parents, node)
            rows[own[:, None], family] = whiten(gram, family)[-len(own) :]
        return rows

    def fit(self, gram: np.ndarray, graph: Graph) -> np.ndarray:
        """Fit the graph to the rates' Gram matrix and renew the map, in turn. Return the matrix."""
        for _ in range(_N_STEPS):
            gram = self._step(gram, graph)
        return gram

    def _step(self, gram: np.ndarray, graph: Graph) -> np.ndarray:
        precision, noisy = self._precision(gram, graph), self.noisy
        factor = cholesky(precision[:, noisy], lower=True)
        values, vectors = np.linalg.eigh(factor.T @ self.noise @ factor)
        # Each reading moves toward what the noiseless columns predict of it.
        surprises = vectors.T @ solve_triangular(factor, precision, lower=True)
        shifts = vectors @ (((1 + values) ** -0.5 - 1)[:, None] * surprises)
        self.map = solve_triangular(factor, shifts, lower=True, trans="T")
        self.map[np.arange(len(noisy)), noisy] += 1
        gram, products = self.observed.copy(), self.map @ self.observed
        gram[noisy], gram[:, noisy] = products, products.T
        gram[np.ix_(noisy, noisy)] = products @ self.map.T + 1e-9 * np.eye(len(noisy))
        return gram

    def rates(self) -> Dataset:
        """Return the table with the columns of the last step."""
        columns = (
            column + (weights @ self.loadings) * self.log_depths
            for part in batches(self.map, _BATCH_COLUMNS)
            for column, weights in zip(part @ self.design, part, strict=True)
        )
        return self.start.with_columns(self.nodes, columns)

    def score(self, gram: np.ndarray, graph: Graph, is_noisy: bool) -> float:
        """Return the extended BIC of a graph fitted to a Gram matrix, for the readings."""
        innovations, size = self._innovations(gram, graph), self.start.size
        noisy, identity = innovations[:, self.noisy], np.eye(len(innovations))
        expected = identity + is_noisy * (noisy @ self.noise @ noisy.T)
        misfit = np.trace(np.linalg.solve(expected, innovations @ self.observed @ innovations.T))
        log_jacobian = np.linalg.slogdet(innovations[:, : len(innovations)])[1]
        log_likelihood = log_jacobian - (np.linalg.slogdet(expected)[1] + misfit) / 2
        edge_cost = np.log(size) / 2 + np.log(len(graph) / 2 + 1)
        return float(size * log_likelihood - edge_cost * sum(map(len, graph)))
