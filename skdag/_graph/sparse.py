"""Move between sparse arrays, lists of arrows and lists of parents."""

from collections.abc import Iterable, Sequence
from itertools import chain, pairwise

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array


def from_arrows(arrows: ArrayLike, n_nodes: int, values: ArrayLike = True) -> csr_array:
    """Build a graph from one (source, target) a row. The values of repeated arrows add up."""
    sources, targets = np.asarray(arrows, dtype=np.int64).reshape(-1, 2).T
    keys = sources * n_nodes + targets
    if values is True:
        return from_keys(distinct(keys), (n_nodes, n_nodes))
    order = keys.argsort(kind="stable")
    firsts = _is_first(keys[order]).nonzero()[0]
    entries = np.broadcast_to(values, keys.shape)[order]
    entries = np.add.reduceat(entries, firsts, dtype=entries.dtype)
    return from_keys(keys[order[firsts]], (n_nodes, n_nodes), entries)


def from_keys(
    keys: np.ndarray, shape: tuple[int, int], entries: np.ndarray | None = None
) -> csr_array:
    """Build an array from the increasing places of its entries, as ``ravel`` counts them.

    SciPy's way through a list of coordinates took a sixth of a small fit.
    """
    starts = keys.searchsorted(np.arange(shape[0] + 1) * shape[1])
    entries = np.ones(len(keys), dtype=bool) if entries is None else entries
    return csr_array((entries, keys % shape[1], starts), shape=shape)


def distinct(keys: np.ndarray) -> np.ndarray:
    """Return what ``np.unique`` does, several times sooner."""
    keys = np.sort(keys)
    return keys[_is_first(keys)]


def _is_first(keys: np.ndarray) -> np.ndarray:
    is_first = np.ones(len(keys), dtype=bool)
    is_first[1:] = keys[1:] != keys[:-1]
    return is_first


def to_arrows(graph: csr_array) -> np.ndarray:
    """Return one (source, target) a row, sorted."""
    rows = graph.tocsr()
    rows = rows if rows.has_sorted_indices else rows.sorted_indices()
    sources = np.arange(rows.shape[0]).repeat(rows.indptr[1:] - rows.indptr[:-1])
    return np.array([sources, rows.indices]).T.compress(rows.data != 0, axis=0)


def lookup(graph: csr_array, sources: ArrayLike, targets: ArrayLike) -> np.ndarray:
    """Return the entry of each arrow."""
    sources, targets = np.asarray(sources), np.asarray(targets)
    # SciPy answers an empty index with a sparse array.
    return graph[sources, targets] if sources.size else np.zeros(0, dtype=graph.dtype)


def parent_lists(graph: csr_array) -> list[list[int]]:
    """Return each node's parents, sorted."""
    arrows = to_arrows(graph)
    sources = arrows[np.argsort(arrows[:, 1], kind="stable"), 0].tolist()
    stops = np.bincount(arrows[:, 1], minlength=graph.shape[1]).cumsum().tolist()
    return [sources[start:stop] for start, stop in pairwise([0, *stops])]


def topological_order(dag: csr_array) -> list[int]:
    """Return the nodes, parents first. Nodes on or below a cycle are left out."""
    return parents_first(parent_lists(dag), range(dag.shape[0]))


def parents_first(parents: Sequence[Sequence[int]], nodes: Iterable[int]) -> list[int]:
    """Sort all the nodes topologically, roots in the given order. Instruments are ignored."""
    n_nodes, nodes = len(parents), list(nodes)
    children: list[list[int]] = [[] for _ in parents]
    waiting = [0] * n_nodes
    for node in nodes:
        for parent in parents[node]:
            if parent < n_nodes:
                children[parent].append(node)
                waiting[node] += 1
    order = [node for node in nodes if waiting[node] == 0]
    for node in order:  # grows as nodes become ready
        for child in children[node]:
            waiting[child] -= 1
            if waiting[child] == 0:
                order.append(child)
    return order


def descendant_bits(parents: Sequence[Sequence[int]]) -> list[int]:
    """Return for each node an integer whose set bits are the node and its descendants."""
    n_nodes = len(parents)
    below, waiting = [1 << node for node in range(n_nodes)], [0] * n_nodes
    for parent in chain.from_iterable(parents):
        if parent < n_nodes:
            waiting[parent] += 1
    complete = [node for node in range(n_nodes) if not waiting[node]]
    for node in complete:  # grows as nodes hear from their last child
        for parent in parents[node]:
            if parent < n_nodes:
                below[parent] |= below[node]
                waiting[parent] -= 1
                if waiting[parent] == 0:
                    complete.append(parent)
    return below
