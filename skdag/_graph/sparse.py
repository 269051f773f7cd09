"""Move between sparse arrays, lists of arrows and lists of parents."""

from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array


def from_arrows(arrows: ArrayLike, n_nodes: int, values: ArrayLike = True) -> csr_array:
    """Build a graph from one (source, target) a row. The values of repeated arrows add up."""
    sources, targets = np.asarray(arrows, dtype=np.int64).reshape(-1, 2).T
    entries = np.broadcast_to(values, sources.shape)
    return csr_array((entries, (sources, targets)), shape=(n_nodes, n_nodes))


def to_arrows(graph: csr_array) -> np.ndarray:
    """Return one (source, target) a row, sorted."""
    return np.column_stack(csr_array(graph).sorted_indices().nonzero()).astype(np.int64)


def lookup(graph: csr_array, sources: ArrayLike, targets: ArrayLike) -> np.ndarray:
    """Return the entry of each arrow."""
    sources, targets = np.asarray(sources), np.asarray(targets)
    # SciPy answers an empty index with a sparse array.
    return graph[sources, targets] if sources.size else np.zeros(0, dtype=graph.dtype)


def parent_lists(graph: csr_array) -> list[list[int]]:
    """Return each node's parents, sorted."""
    incoming = (graph != 0).tocsc().sorted_indices()
    sources = incoming.indices.tolist()
    return [sources[start:stop] for start, stop in pairwise(incoming.indptr.tolist())]


def descendant_bits(dag: csr_array) -> list[int]:
    """Return for each node an integer whose set bits are the node and its descendants."""
    children, below = parent_lists(dag.T), [1 << node for node in range(dag.shape[0])]
    for node in reversed(topological_order(dag)):
        for child in children[node]:
            below[node] |= below[child]
    return below


def topological_order(dag: csr_array) -> list[int]:
    """Return the nodes, parents first. Nodes on or below a cycle are left out."""
    children = parent_lists(dag.T)
    waiting = (dag != 0).sum(axis=0).tolist()
    order = [node for node, count in enumerate(waiting) if count == 0]
    for node in order:  # grows as nodes become ready
        for child in children[node]:
            waiting[child] -= 1
            if waiting[child] == 0:
                order.append(child)
    return order
