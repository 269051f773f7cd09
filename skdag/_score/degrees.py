"""Learn the prior over graphs, which depends on the nodes' degrees alone."""

from collections.abc import Sequence

import numpy as np
from scipy.special import gammaln, softmax

from skdag._graph.constraints import Constraints
from skdag._graph.sparse import descendant_bits
from skdag._score.space import degrees_of, parent_tuples

PSEUDO_COUNT = 3.0  # the edges or nodes that a neutral choice is worth
EMPTY_PAIRS = 20  # imagined pairs with no edge, so that a tiny graph is expected to be sparse too


def learn_degrees(
    graphs: Sequence[np.ndarray], constraints: Constraints, learned_share: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return a ``Prior``'s ``size_weights`` and ``degree_weights``.

    With no ``learned_share``, they make all edges independent and equally likely.
    """
    n_children, n_parents = np.concatenate([degrees_of(graph) for graph in graphs]).T
    n_possible = np.concatenate([_n_possible_parents(graph, constraints) for graph in graphs])
    n_edges, n_chances = n_parents.sum() / len(graphs), n_possible.sum() / len(graphs)
    log_odds = min(np.log((n_edges + 0.5) / (n_chances - n_edges + EMPTY_PAIRS)), 0.0)
    degree_weights = learned_share * _degree_weights(n_children, len(graphs[0]))
    # The degree weights say which nodes attract children. They must not add to how many do.
    steps = np.diff(degree_weights)
    attraction = np.exp(steps[0, n_children] + steps[2, n_children + n_parents]).mean()
    size_weights = np.arange(graphs[0].shape[1]) * (log_odds - np.log(attraction))

    # Given the rest of the graph, a node has k of its m possible parents with a chance in
    # proportion to their weight times C(m, k).
    sizes = np.arange(len(size_weights))[: n_parents.max() + 3]
    log_chances = (
        size_weights[sizes]
        + degree_weights[1].take(sizes, mode="clip")
        + degree_weights[2].take(n_children[:, None] + sizes, mode="clip")
        - gammaln(sizes + 1)
        - gammaln((n_possible[:, None] - sizes + 1).clip(0))
    )
    factors = _size_factors(softmax(log_chances, axis=1), n_parents, len(graphs))
    size_weights[sizes] += learned_share * np.log(factors)
    return size_weights, degree_weights


def _degree_weights(n_children: np.ndarray, n_nodes: int) -> np.ndarray:
    """Return a node's log weight by its number of children, of parents, and of both.

    A graph is as likely as there are node orders that agree with it. One node with ``c`` children
    and ``p`` parents agrees with a share ``c! p! / (c + p + 1)!`` of them, and this multiplies
    those shares as if the graph were a tree.

    If nodes also attract children at gamma-distributed rates, as hubs do, the odds of one more
    are linear in the number so far. The slope is how much more the numbers vary than Poisson
    counts, less the third that the order alone accounts for.
    """
    counts, mean = np.arange(n_nodes + 2), max(n_children.mean(), 1e-9)
    one_side = gammaln(counts + 1) + counts * np.log(2)
    slope = np.clip((n_children.var() - mean) / mean**2 - 1 / 3, 0.0, 1.0)
    hub = np.cumulative_sum(np.log1p(slope * counts[:-1]), include_initial=True)
    return np.array(
        [one_side + hub - counts * np.log1p(slope * mean), one_side, -gammaln(counts + 2)]
    )


def _size_factors(chances: np.ndarray, n_parents: np.ndarray, n_graphs: int) -> np.ndarray:
    """Fit a factor on the chance of each number of parents, under a gamma prior of mean one."""
    pseudo_count = PSEUDO_COUNT * n_graphs
    counts = np.bincount(n_parents, minlength=chances.shape[1]) + pseudo_count
    factors = np.ones(len(counts))
    for _ in range(20):
        factors = counts / (np.reciprocal(chances.dot(factors)).dot(chances) + pseudo_count)
    return factors


def _n_possible_parents(graph: np.ndarray, constraints: Constraints) -> np.ndarray:
    """Count for each node the others that are allowed as its parents and close no cycle."""
    below = descendant_bits(parent_tuples(graph))
    tiers = np.fmin(constraints.tiers, np.inf)  # in place of NaN
    counts = np.zeros(len(below), dtype=np.int64)
    for tier in set(tiers.tolist()):
        allowed = ~(constraints.is_sink | (constraints.tiers > tier))
        bits = int.from_bytes(np.packbits(allowed, bitorder="little").tobytes(), "little")
        nodes = np.flatnonzero((tiers == tier) & ~constraints.is_root)
        counts[nodes] = [(bits & ~below[node]).bit_count() for node in nodes.tolist()]
    return counts
