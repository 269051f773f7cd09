"""The orientation stage of sirDAG (Ha and Sun, 2020)."""

import math
from collections.abc import Iterator
from itertools import pairwise
from numbers import Real

import numpy as np
from scipy.sparse import csr_array, triu
from scipy.sparse.csgraph import connected_components
from scipy.special import softmax
from sklearn.utils import check_scalar

from skdag._graph.consensus import likeliest_dag
from skdag._graph.sparse import from_arrows, lookup, to_arrows
from skdag._parallel import batches
from skdag.data import Dataset
from skdag.search._base import Problem, Search, Structure
from skdag.search._orientation import UNDIRECTED, Component, Scorer, complete, resample
from skdag.search._skeleton import apply_constraints, find_skeleton

# The graphs completed for a component, and its Gibbs sweeps, are as many as visit about
# _EDGE_VISITS edges, within these bounds.
_GRAPH_BOUNDS = (64, 1024)
_SWEEP_BOUNDS = (256, 8192)
_EDGE_VISITS = 400_000
_EDGES_PER_CALL = 20_000

Score = tuple[float, float]


class SequentialAveraging(Search):
    """Orient the PenPC skeleton by averaging over likely DAGs, as sirDAG does.

    In each connected component, the edges that touch a node with an instrument are oriented in
    every way if there are at most 10, and otherwise drawn from their local posteriors. The other
    edges get their likelier local direction, outward from such a node. Up to 1,024 graphs are
    completed so and weighted by their scores. Gibbs sampling from them then spreads that weight
    to the graphs nearby, so that no direction is certain only because its reverse was not drawn.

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

    _guesses_kinds = False

    def __init__(self, prior: str = "map", cutoff: float = 1.2) -> None:
        self.prior = prior
        self.cutoff = cutoff

    def search(self, problem: Problem) -> Structure:
        """Find the skeleton, and the probability of each direction of its edges."""
        check_scalar(self.cutoff, "cutoff", Real, min_val=1)
        data, seed = problem.data, np.uint64(problem.seed)
        score = self._power_and_ridge(data.size)
        skeleton = find_skeleton(problem)
        pairs, known = apply_constraints(skeleton.pairs, problem.constraints)

        components = list(_components(data, pairs, known))
        shares = problem.workers.map("Orienting edges", _orient, components, data, score, seed)
        edges = np.vstack([np.empty((0, 2), int), *(one.variables[one.ends] for one in components)])
        forward = np.hstack([[], *shares])
        arrows = np.vstack([edges, edges[:, ::-1]])
        posteriors = from_arrows(arrows, data.n_nodes, np.hstack([forward, 1 - forward]))
        posteriors.eliminate_zeros()
        dag = likeliest_dag(posteriors, pairs, problem.constraints)
        return Structure(dag, posteriors, *skeleton, direction_cutoff=1 - 1 / (1 + self.cutoff))

    def _power_and_ridge(self, n: float) -> Score:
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
    )


def _orient(data: Dataset, score: Score, seed: np.uint64, component: Component) -> np.ndarray:
    """Return the probability that each edge points to its second end."""
    n_edges, scorer = len(component.ends), _scorer(data, score, component)
    scratch = np.zeros((4, len(component.variables)), dtype=np.int64)
    per_call = math.ceil(_EDGES_PER_CALL / n_edges)
    n_graphs = int(np.clip(_EDGE_VISITS // n_edges, *_GRAPH_BOUNDS))
    n_sweeps = int(np.clip(_EDGE_VISITS // n_edges, *_SWEEP_BOUNDS))

    graphs: dict[bytes, float] = {}  # the score of each distinct orientation
    for numbers in batches(range(n_graphs), per_call):
        heads, scores = np.tile(component.known_heads, (len(numbers), 1)), np.zeros(len(numbers))
        complete(component, scorer, seed, numbers[0], heads, scores, scratch)
        graphs.update(zip(map(bytes, heads == component.ends[:, 1]), scores, strict=True))

    # Each graph gets its share of the sweeps, to within one.
    limits = np.rint(np.cumsum([0, *softmax(list(graphs.values()))]) * n_sweeps).astype(int)
    forward = np.zeros(n_edges)
    for sides, sweeps in zip(graphs, pairwise(limits.tolist()), strict=True):
        heads = np.where(np.frombuffer(sides, dtype=bool), *component.ends.T[::-1])
        for run in batches(range(*sweeps), per_call):
            resample(component, scorer, heads, ~seed, (run[0], run[-1] + 1), forward, scratch)
    return forward / n_sweeps


def _scorer(data: Dataset, score: Score, component: Component) -> Scorer:
    widths, ends = data.widths[component.variables], component.ends
    neighbours = np.bincount(ends.ravel(), widths[ends[:, ::-1]].ravel())
    size = int((neighbours + widths + np.diff(component.instrument_starts)).max())
    return Scorer(data.gram, data.starts, *score, np.empty(size, np.int64), np.empty((size, size)))
