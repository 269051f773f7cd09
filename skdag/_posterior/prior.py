"""Learn the prior from sampled graphs: sparsity, degrees, effect sizes and node models.

Each part is an empirical Bayes estimate, shrunk towards a neutral choice, so that a small graph
is scored by BIC and a density of edges alone.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import gammaln, softmax

from skdag._graph.constraints import Constraints
from skdag._graph.sparse import descendant_bits
from skdag._kernels.cells import N_VARIANTS
from skdag._kernels.evidence import SHELL_RATIO, Prior, Votes
from skdag._posterior.scoring import EdgeCosts
from skdag._posterior.space import Space, arrows_of, node_arrows, parent_tuples
from skdag.data import Dataset

_FEW_EDGES = 10  # too few to learn more than their density from
_WEAKEST = 2.5  # the smallest shell, in standard errors: weaker effects look like none
_STRONGEST = 1e6
_PSEUDO_COUNT = 3.0  # the edges or nodes that a neutral choice is worth
_EMPTY_PAIRS = 20  # imagined pairs with no edge, so that a tiny graph is expected to be sparse too
_NEUTRAL_MODELS = (1.4, 0.2, 0.2, 0.2)  # pseudo-counts of the additive model and the cell models


def _radii(n_rows: int) -> np.ndarray:
    weakest = _WEAKEST / np.sqrt(n_rows)
    return weakest * SHELL_RATIO ** np.arange(np.log(_STRONGEST / weakest) / np.log(SHELL_RATIO))


def bic_prior(data: Dataset, space: Space) -> Prior:
    """Return the prior under which the score is the additive models' BIC."""
    radii = _radii(data.n_rows)
    return Prior(
        size_weights=np.zeros(space.empty.shape[1]),
        child_weights=np.zeros(data.n_nodes + 1),
        stray_weight=0.0,
        radii=radii,
        shell_shares=_shell_shares(radii, np.zeros(len(radii))),
        model_shares=np.tile(np.eye(1, N_VARIANTS + 1), (2, 1)),
        trust=0.0,
    )


def edge_costs(data: Dataset, graph: np.ndarray) -> EdgeCosts:
    """Return the log odds against an edge between nodes, and against a stray instrument."""
    parents = arrows_of(graph)[:, 0]
    n_edges, n_pairs = np.sum(parents < data.n_nodes), data.n_nodes * (data.n_nodes - 1) / 2
    n_stray = len(parents) - n_edges - sum(map(len, data.instruments))
    n_chances = (data.n_variables - data.n_nodes) * data.n_nodes
    edge_cost = np.log((n_pairs - n_edges + 1) / (n_edges + 1))
    stray_cost = np.log((n_chances + _EMPTY_PAIRS) / (n_stray + 0.5))
    return EdgeCosts(max(float(edge_cost), 0.0), float(stray_cost))


def learn_prior(
    data: Dataset, constraints: Constraints, graphs: Sequence[np.ndarray], votes: Sequence[Votes]
) -> Prior:
    """Estimate the prior from graphs, and from the votes that they cast under the last one."""
    arrows = [node_arrows(graph) for graph in graphs]
    n_children, n_parents = (
        np.array([np.bincount(own[:, end], minlength=data.n_nodes) for own in arrows])
        for end in range(2)
    )
    n_possible = np.array([_n_possible_parents(graph, constraints) for graph in graphs])
    trust = max(1 - _FEW_EDGES / max(n_parents.sum() / len(graphs), 1), 0.0)
    radii = _radii(data.n_rows)
    shell_votes, model_votes = np.zeros(len(radii)), np.zeros((2, N_VARIANTS + 1))
    for cast in votes:
        shell_votes += cast.shells[0] / len(votes)
        model_votes += cast.models.reshape(2, -1) / len(votes)
    model_votes += _NEUTRAL_MODELS
    return Prior(
        size_weights=_size_weights(n_parents, n_possible, graphs[0].shape[1], trust),
        child_weights=trust * _child_weights(n_children),
        stray_weight=-float(np.mean([edge_costs(data, graph).stray for graph in graphs])),
        radii=radii,
        shell_shares=_shell_shares(radii, shell_votes),
        model_shares=model_votes / model_votes.sum(axis=1, keepdims=True),
        trust=float(trust),
    )


def _shell_shares(radii: np.ndarray, votes: np.ndarray) -> np.ndarray:
    neutral = (1 + np.log(radii / 0.4) ** 2 / 3) ** -2  # heavy tails around a moderate effect
    counts = votes + _PSEUDO_COUNT * neutral / neutral.sum()
    return counts / counts.sum()


def _n_possible_parents(graph: np.ndarray, constraints: Constraints) -> np.ndarray:
    """Count for each node the others that are allowed as its parents and close no cycle."""
    below = descendant_bits(parent_tuples(graph))
    tiers = np.nan_to_num(constraints.tiers, nan=np.inf)
    counts = np.zeros(len(below), dtype=np.int64)
    for tier in np.unique(tiers):
        allowed = ~(constraints.is_sink | (constraints.tiers > tier))
        bits = int.from_bytes(np.packbits(allowed, bitorder="little").tobytes(), "little")
        nodes = np.flatnonzero((tiers == tier) & ~constraints.is_root)
        counts[nodes] = [(bits & ~below[node]).bit_count() for node in nodes.tolist()]
    return counts


def _size_weights(degrees: np.ndarray, possible: np.ndarray, room: int, trust: float) -> np.ndarray:
    """Fit the log weight of a parent set of each size by maximum pseudo-likelihood.

    Given the rest of the graph, a node with ``m`` possible parents has ``k`` of them with a chance
    in proportion to ``weight[k] * C(m, k)``. The weights start from independent edges, and each
    gets a factor of its own under a gamma prior of mean one.
    """
    n_graphs = len(degrees)
    n_edges, n_chances = degrees.sum() / n_graphs, possible.sum() / n_graphs
    sizes = np.arange(room)
    weights = sizes * min(np.log((n_edges + 0.5) / (n_chances - n_edges + _EMPTY_PAIRS)), 0.0)

    seen = sizes[: degrees.max() + 3]
    counts = np.bincount(degrees.ravel(), minlength=len(seen)) / n_graphs
    distinct, repeats = np.unique(possible, return_counts=True)
    log_chances = (
        weights[seen] - gammaln(seen + 1) - gammaln((distinct[:, None] - seen + 1).clip(0))
    )
    chances, factors = softmax(log_chances, axis=1), np.ones(len(seen))
    for _ in range(20):
        exposure = (repeats / (chances @ factors)) @ chances / n_graphs
        factors = (counts + _PSEUDO_COUNT) / (exposure + _PSEUDO_COUNT)
    weights[seen] += trust * np.log(factors)
    return weights


def _child_weights(degrees: np.ndarray) -> np.ndarray:
    """Return how much likelier a node is to gain a child, by the number that it has.

    If nodes attract children at gamma-distributed rates, that is linear in the number, with a
    slope that follows from how much more the numbers vary than Poisson counts do.
    """
    mean = max(degrees.mean(), 1e-9)
    slope = np.clip((degrees.var() - mean) / mean**2, 0.0, 1.0)
    return np.log((1 + slope * np.arange(degrees.shape[1] + 1)) / (1 + slope * mean))
