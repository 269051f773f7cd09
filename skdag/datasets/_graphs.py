"""Random DAGs, as each node's list of parents. Parents have lower numbers than their child."""

from numbers import Integral

import numpy as np
from sklearn.utils import check_scalar


def random_parents(
    graph: str, n_nodes: int, n_edges: int | None, rng: np.random.Generator
) -> list[list[int]]:
    """Draw a DAG of the named family with exactly ``n_edges`` edges, or one for each node."""
    families = {"uniform": _uniform_parents, "hub": _hub_parents}
    if graph not in families:
        raise ValueError(f"graph must be 'uniform' or 'hub', got {graph!r}.")
    check_scalar(n_nodes, "n_nodes", Integral, min_val=2)
    if n_edges is None:
        n_edges = min(n_nodes, _n_pairs(n_nodes))
    check_scalar(n_edges, "n_edges", Integral, min_val=0, max_val=_n_pairs(n_nodes))
    return families[graph](n_nodes, n_edges, rng)


def _n_pairs(n_nodes: int) -> int:
    return n_nodes * (n_nodes - 1) // 2


def _uniform_parents(n_nodes: int, n_edges: int, rng: np.random.Generator) -> list[list[int]]:
    """Erdos-Renyi: every pair is as likely as any other."""
    # Pairs are numbered child by child, so that they can be drawn without being listed.
    pairs = np.sort(rng.choice(_n_pairs(n_nodes), n_edges, replace=False))
    firsts = [_n_pairs(node) for node in range(n_nodes)]
    by_child = np.split(pairs, np.searchsorted(pairs, firsts[1:]))
    return [(own - first).tolist() for own, first in zip(by_child, firsts, strict=True)]


def _hub_parents(n_nodes: int, n_edges: int, rng: np.random.Generator) -> list[list[int]]:
    """Barabasi-Albert: a node attracts children in proportion to one more than it has."""
    parents: list[list[int]] = [[]]
    urn, n_placed = [0], 0
    for node in range(1, n_nodes):
        n_due = min(n_edges * node // (n_nodes - 1), _n_pairs(node + 1))
        own: set[int] = set()
        while n_placed + len(own) < n_due:
            own.add(urn[rng.integers(len(urn))])
        parents.append(sorted(own))
        urn += [*parents[node], node]
        n_placed = n_due
    return parents
