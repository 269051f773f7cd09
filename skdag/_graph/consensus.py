"""Summarise the probabilities of arrows as one acyclic graph."""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from skdag._graph.constraints import Constraints
from skdag._graph.sparse import from_arrows, lookup, to_arrows


def median_dag(posteriors: csr_array, constraints: Constraints) -> csr_array:
    """Orient the pairs whose two directions sum to more than one half."""
    return likeliest_dag(posteriors, (posteriors + posteriors.T) > 0.5, constraints)


def likeliest_dag(posteriors: csr_array, pairs: csr_array, constraints: Constraints) -> csr_array:
    """Give each pair its likelier direction, surest first, unless that closes a cycle.

    Required arrows come first of all. A pair is left out if its only acyclic direction is not
    allowed.
    """
    n_nodes = posteriors.shape[0]
    ends = np.sort(np.vstack([to_arrows(pairs), constraints.required]), axis=1)
    arrows = to_arrows(from_arrows(ends[ends[:, 0] < ends[:, 1]], n_nodes))

    def preference(sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
        weight = lookup(posteriors, sources, targets) + 2 * constraints.requires(sources, targets)
        return np.where(constraints.allows(sources, targets), weight, -0.5)

    margins = preference(*arrows.T) - preference(*arrows.T[::-1])
    arrows = np.where(margins[:, None] < 0, arrows[:, ::-1], arrows)
    arrows = arrows[np.argsort(-np.abs(margins), kind="stable")]
    arrows = arrows[constraints.allows(*arrows.T)]

    # Cycles lie within strongly connected components, which are few and small. Arrows between
    # components stay, and no reversal within a component can close a cycle through them.
    dag = from_arrows(arrows, n_nodes)
    _, components = connected_components(dag, connection="strong")
    on_cycle = components[arrows[:, 0]] == components[arrows[:, 1]]
    if not on_cycle.any():
        return dag
    reversible = constraints.allows(*arrows[on_cycle].T[::-1])
    kept = _break_cycles(arrows[on_cycle], reversible)
    return from_arrows(np.concatenate([arrows[~on_cycle], kept]), n_nodes)


def _break_cycles(arrows: np.ndarray, reversible: np.ndarray) -> np.ndarray:
    """Add the arrows in order, and reverse or drop each that would close a cycle."""
    nodes, local = np.unique(arrows, return_inverse=True)
    reaches = np.eye(len(nodes), dtype=bool)
    kept = []
    for (source, target), may_reverse in zip(local.tolist(), reversible, strict=True):
        if not reaches[target, source]:
            reaches[reaches[:, source] & ~reaches[:, target]] |= reaches[target]
            kept.append((source, target))
        elif may_reverse:
            kept.append((target, source))
    return nodes[np.array(kept, dtype=np.int64).reshape(-1, 2)]
