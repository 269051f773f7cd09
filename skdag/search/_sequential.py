"""The orientation stage of sirDAG (Ha and Sun, 2020)."""

import math
from collections.abc import Iterator
from itertools import islice
from numbers import Real

import numpy as np
from scipy.sparse import csr_array, triu
from scipy.sparse.csgraph import connected_components
from scipy.special import softmax
from sklearn.utils import check_scalar

from skdag._graph.consensus import likeliest_dag
from skdag._graph.sparse import from_arrows, lookup, to_arrows
from skdag._kernels.orientation import UNDIRECTED, Component, Scorer, complete, count_equivalent
from skdag._parallel import batches
from skdag.data import Dataset
from skdag.search._base import Problem, Search, Structure
from skdag.search._skeleton import apply_constraints, find_skeleton

MAX_GRAPHS = 1024  # completed for each component
_N_SWEEPS = 8192  # among equivalent graphs, shared out by weight
_EDGES_PER_CALL = 50_000


class SequentialAveraging(Search):
    """Orient the PenPC skeleton by averaging over likely DAGs, as sirDAG does.

    In each connected component, the edges that touch a node with an instrument are oriented in
    every way if there are at most 10, and otherwise drawn from their local posteriors. The other
    edges get their likelier local direction, outward from such a node. Up to 1,024 graphs are
    completed so and weighted by their scores. Each then shares its weight with the graphs that
    the data cannot tell from it.

    Parameters
    ----------
    prior : {"map", "normal-gamma"}, default="map"
        A node scores its maximised log-likelihood, or its log marginal likelihood under
        Zellner's prior with ``g = n`` and ``nu = delta = 1``. A categorical node is scored as a
        linear regression of its indicators.
    cutoff : float, default=1.2
        How many times likelier than its reverse a direction must be to count as settled.

    Examples
    --------
    >>> from skdag import SurrogateInterventionDAG
    >>> from skdag.datasets import make_eqtl_dag
    >>> from skdag.independence import FisherZTest
    >>> from skdag.neighborhood import LogPenaltySelector
    >>> from skdag.search import SequentialAveraging
    >>> study = make_eqtl_dag(random_state=0)
    >>> model = SurrogateInterventionDAG(
    ...     study.instruments,
    ...     selector=LogPenaltySelector(),
    ...     ci_test=FisherZTest(),
    ...     search=SequentialAveraging(),
    ...     alpha=0.01,
    ... ).fit(study.frame)
    >>> bool((model.adjacency_ + model.adjacency_.T == model.skeleton_).all())
    True
    """

    def __init__(self, prior: str = "map", cutoff: float = 1.2) -> None:
        self.prior = prior
        self.cutoff = cutoff

    def search(self, problem: Problem) -> Structure:
        """Find the skeleton, and the probability of each direction of its edges."""
        check_scalar(self.cutoff, "cutoff", Real, min_val=1)
        data, seed = problem.data, np.uint64(problem.seed)
        score = self._power_and_ridge(data.n_rows)
        skeleton = find_skeleton(problem)
        pairs, known = apply_constraints(skeleton.pairs, problem.constraints)

        components = list(_components(data, pairs, known))
        draws = [_batches_of_draws(component) for component in components]
        pieces = [(one, run) for one, runs in zip(components, draws, strict=True) for run in runs]
        results = iter(problem.workers.map("Orienting", _complete, pieces, data, score, seed))
        arrows, shares = [np.empty((0, 2), dtype=np.int64)], [np.empty(0)]
        for component, runs in zip(components, draws, strict=True):
            orientations, scores = zip(*islice(results, len(runs)), strict=True)
            forward = _average(component, np.vstack(orientations), np.hstack(scores), seed)
            arrows += [
                component.variables[ends] for ends in (component.ends, component.ends[:, ::-1])
            ]
            shares += [forward, 1 - forward]

        posteriors = from_arrows(np.vstack(arrows), data.n_nodes, np.hstack(shares))
        posteriors.eliminate_zeros()
        dag = likeliest_dag(posteriors, pairs, problem.constraints)
        return Structure(dag, posteriors, *skeleton, direction_cutoff=1 - 1 / (1 + self.cutoff))

    def _power_and_ridge(self, n: int) -> tuple[float, float]:
        """Write the prior's score as in ``Scorer``, less terms that all orientations share."""
        if self.prior == "map":
            return n / 2, 0.0
        if self.prior == "normal-gamma":
            # S + delta = n g / (g + 1) * (residual variance + ridge)
            nu, delta, g = 1, 1, n
            return (nu + n) / 2, (1 + delta * (g + 1) / n) / g
        raise ValueError(f"prior must be 'map' or 'normal-gamma'; got {self.prior!r}.")


def _components(data: Dataset, pairs: csr_array, known: csr_array) -> Iterator[Component]:
    """Yield the connected components that have an edge."""
    edges = to_arrows(triu(pairs))
    known_sides = np.select([lookup(known, *edges.T[::-1]), lookup(known, *edges.T)], [0, 1], -1)
    labels = connected_components(pairs)[1][edges[:, 0]]
    order = np.argsort(labels, kind="stable")
    for members in np.split(order, np.flatnonzero(np.diff(labels[order])) + 1):
        if len(members):
            yield _component(data, edges[members], known_sides[members])


def _component(data: Dataset, edges: np.ndarray, known_sides: np.ndarray) -> Component:
    variables, ends = np.unique(edges, return_inverse=True)
    own = [data.instruments[variable] for variable in variables]
    has_instrument, is_free = np.array([bool(each) for each in own]), known_sides < 0
    is_symmetric = np.array([set(own[first]) == set(own[second]) for first, second in ends])
    return Component(
        variables=variables,
        ends=ends,
        edge_starts=np.cumsum([0, *np.bincount(ends.ravel())]),
        edges=np.argsort(ends.ravel(), kind="stable") // 2,
        instrument_starts=np.cumsum([0, *map(len, own)]),
        instruments=np.array([one for each in own for one in each], dtype=np.int64),
        known_heads=np.where(is_free, UNDIRECTED, ends[np.arange(len(ends)), known_sides]),
        starting_edges=np.flatnonzero(is_free & has_instrument[ends].any(axis=1)),
        origins=np.flatnonzero(has_instrument | ~has_instrument.any()),
        symmetric_edges=np.flatnonzero(is_free & is_symmetric),
    )


def _batches_of_draws(component: Component) -> list[range]:
    n_edges = len(component.ends)
    n_graphs = min(MAX_GRAPHS, 16 << n_edges)  # a tiny component has few orientations to find
    return list(batches(range(n_graphs), math.ceil(_EDGES_PER_CALL / n_edges)))


def _complete(
    data: Dataset, score: tuple[float, float], seed: np.uint64, piece: tuple[Component, range]
) -> tuple[np.ndarray, np.ndarray]:
    """Return some completed graphs, as which edges point to their second end, and their scores."""
    component, numbers = piece
    n_nodes, widths = len(component.variables), data.widths[component.variables]
    neighbours = np.bincount(component.ends.ravel(), widths[component.ends[:, ::-1]].ravel())
    size = int((neighbours + widths + np.diff(component.instrument_starts)).max())
    scorer = Scorer(
        data.gram, data.starts, *score, np.empty(size, np.int64), np.empty((size, size))
    )
    heads, scores = np.tile(component.known_heads, (len(numbers), 1)), np.zeros(len(numbers))
    scratch = np.zeros((4, n_nodes), dtype=np.int64)
    complete(component, scorer, seed, numbers.start, heads, scores, scratch)
    return heads == component.ends[:, 1], scores


def _average(
    component: Component, orientations: np.ndarray, scores: np.ndarray, seed: np.uint64
) -> np.ndarray:
    """Return the probability that each edge points to its second end."""
    distinct = list({row.tobytes(): index for index, row in enumerate(orientations)}.values())
    forward, total = np.zeros(len(component.ends)), 0.0
    for index, weight in zip(distinct, softmax(scores[distinct]).tolist(), strict=True):
        if weight > 1e-12:
            heads = np.where(orientations[index], component.ends[:, 1], component.ends[:, 0])
            n_parents = np.bincount(heads, minlength=len(component.variables))
            n_sweeps, counts = math.ceil(weight * _N_SWEEPS), np.zeros(len(heads), dtype=np.int64)
            count_equivalent(component, heads, seed + np.uint64(index), n_sweeps, counts, n_parents)
            forward += weight * (counts / n_sweeps)
            total += weight
    return forward / total
