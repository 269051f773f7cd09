"""Decide which hidden factors a table has.

A graph imitates a factor with a dense web of edges, and a factor imitates a hub or a cluster of
edges, so neither gives way to the other in small steps. Each move here therefore changes the
factors, searches the graph anew, and is kept if the score of both together rises.

A factor that the graph lacks leaves a sign. If it acts on many nodes, no sparse graph
absorbs it, and the residuals have an eigenvalue above those of noise. If it acts on few, the graph
joins them all to each other. With few rows and nodes it may do neither, but then the graph is
hardly better than a few principal components, or than the factors of the precision matrix.
"""

from dataclasses import replace
from operator import attrgetter

import numpy as np
from scipy.sparse.csgraph import connected_components

from skdag._graph.parents import SIZE
from skdag._hidden import Factors
from skdag._hidden.components import low_rank_of_precision, varimax
from skdag._score.space import arrows_of, degrees_of, to_dag
from skdag.search._base import Problem
from skdag.search._order.joint import FIRST_SIZE, Joint

# Noise passes the Marchenko-Pastur edge by this much in about one table in a hundred.
_SPIKE = 1.02
_PAIR = 1.6  # the eigenvalue that one strong edge gives; later looks leave smaller ones to edges
_MAX_NEW = 60  # factors in one move
_ROWS_PER_FACTOR = 5
_MAX_ROUNDS, _MAX_LOOKS = 4, 3
# A factor is as good as known from this many nodes or fewer, if a hub or a cluster made it.
_FEW_NODES = 12
_MAX_TRIALS = 8  # of dropping factors, after one move
# A factor that one column tells this much of is that column. The score cannot say so: it sums
# over doubtful loadings, but counts only the edges that are in the graph.
_HUB = 0.7
# A web of edges often ties with the factor that it imitates, and of several trials one wins by
# luck. A cluster's own few edges win by far more than this for each.
_WEB = 1.0
_LARGE_CLUSTER = 12
# A cluster's factor settles in so many steps of EM. One that turns into a column never does.
_CLUSTER_STEPS = 16
# Components gained 0.77 to 1.03 of what the graph did on questionnaires, 0.52 to 0.8 with factors
# on top of a graph, and up to 0.7 without. On a wider table, no graph absorbs all the spikes.
_CLOSE, _FAIR, _NARROW = 0.72, 0.5, 80
_CLEAR = 3.0  # for each node: several times what a further search adds to the score of a first one
_MANY_NEIGHBORS = 8  # a node that stood in for a part of a factor had 10 to 60
# With fewer nodes no precision matrix is sparse, and on real tables its factors won only ties.
_LEAST_PURSUED = 16
_VERY_NARROW = 40  # columns, past which the other signs missed no simulated factor
_SCORE = attrgetter("score")


def has_signs_of_factors(problem: Problem, graph: np.ndarray) -> bool:
    """Tell, at a small part of the cost of a search, whether a graph may have missed a factor."""
    if not _most_factors(problem):
        return False
    joint = Joint(problem, graph)
    if joint.model.spikes(1)[0][0] > _SPIKE or (share := _share_of_components(joint)) > _CLOSE:
        return True
    if share > _FAIR and _precision_comes_close(joint):
        return True
    clusters = _cliques(graph)
    return any(len(own) >= _LARGE_CLUSTER or _cluster_factors(joint, own).size for own in clusters)


def find_factors(
    problem: Problem, n_factors: int | None = None, graph: np.ndarray | None = None
) -> Factors | None:
    """Return the factors of the best model, or None if it has none. A number fixes how many.

    Those of the table's last completion are a start that needs no rival.
    """
    if problem.last_factors is None:
        best = _from_scratch(problem, graph)
    else:
        joint = Joint(problem)
        joint.model.add(problem.last_factors.weights)
        best = _grow(joint.admit_edges().settle())
    best = _add_clusters(best)
    if n_factors is not None:
        best = _resize(best, n_factors)
    return best.model.factors() if best.model.n_factors else None


def _from_scratch(problem: Problem, graph: np.ndarray | None) -> Joint:
    """Start with factors, and then with edges.

    A first ``graph`` may spare the search without factors, which is slow where they are strong.
    """
    first, second = _add_spikes(Joint(problem)), _from_precision(problem)
    starts = [first, second and _shed(second.search(FIRST_SIZE).admit_edges().settle(), 0)]
    found = [_restart(_grow(own)) for own in starts if own and own.model.n_factors]
    best = max(found, key=_SCORE, default=None)
    bar = np.inf if graph is None else Joint(problem, graph).score + _CLEAR * problem.data.n_nodes
    if best is None or best.score < bar:
        classical = Joint(problem).search()
        if best is None or _edges_win(classical, best):
            best = _restart(_grow(classical))
    return best


def _from_precision(problem: Problem) -> Joint | None:
    """Start the factors that the precision matrix shows, with no graph yet.

    On a narrow table, the principal components are as much the graph's as the factors'.
    """
    data = problem.data
    if data.n_nodes < _LEAST_PURSUED or data.starts[-1] > min(_NARROW, data.size / 2):
        return None
    weights = low_rank_of_precision(data.gram, data.widths, data.size)[:, : _most_factors(problem)]
    if not weights.size:
        return None
    joint = Joint(problem)
    joint.model.add(weights @ varimax(weights))
    return joint


def _precision_comes_close(joint: Joint) -> bool:
    """Tell whether one round from the precision's factors scores as well as a small graph."""
    is_very_narrow = joint.problem.data.starts[-1] <= _VERY_NARROW
    if not (is_very_narrow and (rival := _from_precision(joint.problem))):
        return False
    rival.model.max_steps = _CLUSTER_STEPS
    rival.search().model.fit()
    return bool(rival.model.n_factors) and rival.score > joint.score


def _most_factors(problem: Problem) -> int:
    """Return how many factors the rows can carry, and the nodes identify: Ledermann's bound."""
    n_nodes = problem.data.n_nodes
    identified = (2 * n_nodes + 1 - np.sqrt(8 * n_nodes + 1)) / 2 * (n_nodes > 3)
    return int(min(identified, problem.data.size / _ROWS_PER_FACTOR))


def _share_of_components(joint: Joint) -> float:
    """Return the likelihood that principal components gain, over what a small graph does."""
    if joint.problem.data.n_nodes > _NARROW:
        return 0.0
    bare = Joint(joint.problem).model
    by_graph = joint.model.bound - bare.bound
    return bare.gain_of_components(_most_factors(joint.problem)) / by_graph if by_graph > 0 else 0.0


def _grow(joint: Joint) -> Joint:
    """Add factors for as long as the score rises."""
    for _ in range(_MAX_ROUNDS):
        n_old, grown = joint.model.n_factors, _add_spikes(joint.copy())
        joint = grown if grown and grown.score > joint.score else joint
        if joint.model.n_factors <= n_old:
            break
    return joint


def _add_spikes(joint: Joint) -> Joint | None:
    """Start a factor at each outlying eigenvalue of the residuals, and keep those that pay.

    Strong factors hide weaker ones, so a first start looks again before edges can absorb those.
    """
    model, n_old = joint.model, joint.model.n_factors
    for look in range(1 if joint.is_searched else _MAX_LOOKS):
        room = min(_most_factors(joint.problem), n_old + _MAX_NEW) - model.n_factors
        if room <= 0:
            break
        values, vectors = model.spikes(room)
        least = max(_PAIR / model.noise_edge, 1) if look else 1
        if values[0] <= _SPIKE * least:
            break
        model.add_spikes(values[values > least], vectors[:, values > least])
        model.fit()
        if model.leverages().sum(axis=1).max() > _HUB:  # the spikes have reached the graph's own
            break
    if model.n_factors <= n_old:
        return None
    joint = _shed((joint if joint.is_searched else joint.admit_edges()).settle(), n_old)
    return joint if joint.model.n_factors else None


def _edges_win(with_edges: Joint, with_factors: Joint) -> bool:
    n_added = max(with_edges.graph[:, SIZE].sum() - with_factors.graph[:, SIZE].sum(), 0)
    return bool(with_edges.score > with_factors.score + _WEB * n_added)


def _shed(joint: Joint, n_old: int) -> Joint:
    """Drop the new factors that edges explain better, trying many at once and then fewer."""
    if not joint.model.n_factors:
        return joint
    leverages = joint.model.leverages()
    if (is_hub := leverages.sum(axis=1) > _HUB).any():
        joint.model.drop(np.unique(leverages[is_hub].argmax(axis=1)))
        joint.search().settle()
    n_spared, at_once = 0, joint.model.n_factors
    for _ in range(_MAX_TRIALS):
        leverages = joint.model.leverages()[:, n_old:]
        n_nodes = leverages.sum(axis=0) / leverages.max(axis=0, initial=1e-300)
        suspects = np.argsort(n_nodes)[n_spared : np.sum(n_nodes < _FEW_NODES)][:at_once]
        if not len(suspects):
            break
        trial = joint.copy()
        trial.model.drop(n_old + suspects)
        trial.search().settle(to_beat=joint.score)
        if _edges_win(trial, joint):
            joint = trial
        else:
            n_spared, at_once = n_spared + (len(suspects) == 1), max(len(suspects) // 2, 1)
    return joint


def _restart(joint: Joint) -> Joint:
    """Start as many factors afresh, and search before they can bend.

    Among spare factors, they may have kept a part of a hub or of a pair of neighbours. A hub of
    the graph may be making up for that, so then the first restart is without it.
    """
    if not (n_factors := joint.model.n_factors):
        return joint
    if degrees_of(joint.graph).sum(axis=1).max() >= _MANY_NEIGHBORS:
        bare = Joint(joint.problem)
        bare.model.add_spikes(*bare.model.spikes(n_factors))
        joint = max(joint, bare.search(FIRST_SIZE).admit_edges().settle(), key=_SCORE)
    beside = Joint(joint.problem, joint.graph)
    beside.is_searched = True
    beside.model.add_spikes(*beside.model.spikes(n_factors))
    return max(joint, beside.search().settle(), key=_SCORE)


def _add_clusters(joint: Joint) -> Joint:
    """Replace densely joined sets of nodes by factors, where that pays."""
    found = [(own, _cluster_factors(joint, own)) for own in _cliques(joint.graph)]
    found = [(own, weights) for own, weights in found if weights.size]
    if not found:
        return joint
    trial = joint.copy()
    trial.set_graph(_without_edges_within(joint, [own for own, _ in found]))
    trial.model.add(np.hstack([weights for _, weights in found]))
    return max(joint, trial.admit_edges().settle(), key=_SCORE)


def _cliques(graph: np.ndarray) -> list[np.ndarray]:
    """Return the connected sets in which every edge lies in two triangles: the 4-trusses."""
    joined = to_dag(graph).astype(np.int64)
    joined, n_before = joined + joined.T, -1
    while joined.nnz not in (0, n_before):
        n_before, joined = joined.nnz, ((joined @ joined).multiply(joined) >= 2).astype(np.int64)
    labels = connected_components(joined)[1]
    return [np.flatnonzero(labels == label) for label in np.flatnonzero(np.bincount(labels) > 1)]


def _cluster_factors(joint: Joint, cluster: np.ndarray) -> np.ndarray:
    """Return the weights of the factors that pay in a table of some nodes and their parents."""
    data, arrows = joint.problem.data, arrows_of(joint.graph)
    family = np.union1d(cluster, arrows[np.isin(arrows[:, 1], cluster), 0])
    nodes = family[family < data.n_nodes]
    variables = np.union1d(family, [own for v in nodes for own in data.instruments[v]]).astype(int)
    constraints = joint.problem.constraints.among(nodes)
    local = replace(joint.problem, data=joint.model.adjusted(variables), constraints=constraints)

    best = classical = Joint(local).search()
    start = _without_edges_within(classical, [nodes.searchsorted(cluster)])
    for count in range(1, min(_most_factors(local), len(cluster) // 2) + 1):
        trial = Joint(local, start)
        trial.model.max_steps = _CLUSTER_STEPS
        trial.model.add_spikes(*trial.model.spikes(count))
        # In the whole table a factor pays more for its choice of nodes.
        to_beat = best.score + np.log(data.n_nodes / len(nodes))
        trial.admit_edges().settle(to_beat=to_beat)
        if trial.model.n_factors < count or trial.score <= to_beat:
            break
        best = trial
    weights = np.zeros((data.starts[-1], best.model.n_factors))
    weights[data.columns(*variables)] = best.model.weights
    return weights


def _without_edges_within(joint: Joint, clusters: list[np.ndarray]) -> np.ndarray:
    graph = np.array(joint.graph)
    for cluster in clusters:
        for node in cluster:
            parents = graph[node, : graph[node, SIZE]]
            is_kept = ~np.isin(parents, cluster) | joint.problem.constraints.requires(parents, node)
            graph[node, SIZE] = is_kept.sum()
            graph[node, : is_kept.sum()] = parents[is_kept]
    return graph


def _resize(joint: Joint, n_factors: int) -> Joint:
    """Drop the least useful factors, or add the best further ones in place of webs of edges."""
    n_more = n_factors - joint.model.n_factors
    if n_more < 0:
        joint.model.drop(np.argsort(joint.model.gains)[:-n_more])
    elif n_more > 0:
        joint.set_graph(_without_edges_within(joint, _cliques(joint.graph)))
        joint.model.add_spikes(*joint.model.spikes(n_more))
        joint.admit_edges(at_least=n_factors)
    return joint.settle(at_least=n_factors) if n_more else joint
