"""The graphs that a search may visit, and how to read a graph as the kernels spell it."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy.sparse import csr_array

from skdag._graph.constraints import Constraints
from skdag._graph.parents import SIZE, Lists
from skdag._graph.sparse import distinct, from_arrows, from_keys, parent_lists, to_arrows
from skdag.data import Dataset

MAX_COLUMNS = 300  # of the parents of one node, unless they are required


def required_graph(data: Dataset, constraints: Constraints) -> np.ndarray:
    """Return the graph in which each node has its instruments and required parents only."""
    required = parent_lists(from_arrows(constraints.required, data.n_nodes))
    sets = [(*own, *parents) for own, parents in zip(data.instruments, required, strict=True)]
    room = min(MAX_COLUMNS + max(map(len, sets)), data.n_variables)
    graph = np.zeros((data.n_nodes, room + 2), dtype=np.int64)
    for node, parents in enumerate(sets):
        if parents:
            graph[node, : len(parents)], graph[node, SIZE] = parents, len(parents)
    return graph


@dataclass(frozen=True)
class Space:
    """Each node's required parents, and those it may choose from.

    Instruments are parents too: required by their own genes, and optional for others, so that a
    SNP that acts on a second gene needs no false edge to explain it.
    """

    empty: np.ndarray  # the required graph
    choices: csr_array  # [node, variable] is set for an optional parent
    links: csr_array  # the pairs of nodes that can be joined, either way

    @classmethod
    def within(cls, pairs: csr_array, empty: np.ndarray, constraints: Constraints) -> "Space":
        """Allow both directions of some pairs of variables, as far as the constraints do."""
        n_nodes, required = len(empty), arrows_of(empty)
        size = max(pairs.shape[0], required.max(initial=0) + 1)
        one, other = to_arrows(pairs).T
        keys = distinct(np.concatenate([one * size + other, other * size + one]))
        keys = keys[keys < n_nodes * size]
        keys = np.setdiff1d(keys, required @ [1, size], assume_unique=True)
        nodes, parents = np.divmod(keys, size)
        from_node, allowed = parents < n_nodes, ~constraints.is_root[nodes]
        allowed[from_node] = constraints.allows(parents[from_node], nodes[from_node])
        joined = np.array([parents, nodes]).T.compress(allowed & from_node, axis=0)
        joined = np.concatenate([joined, required[required[:, 0] < n_nodes]])
        links = from_arrows(np.concatenate([joined, joined[:, ::-1]]), n_nodes)
        return cls(empty, from_keys(keys[allowed], (n_nodes, size)), links)

    @cached_property
    def required(self) -> np.ndarray:
        """One (parent, node) a row."""
        return arrows_of(self.empty)

    def n_required(self) -> np.ndarray:
        """Return the number of required parents of each node."""
        return self.empty[:, SIZE].copy()

    def candidates(self) -> Lists:
        """Return each node's optional parents. A place in these lists is a slot."""
        return _to_lists(self.choices)

    def neighbors(self) -> Lists:
        """Return the nodes that each node can be joined to."""
        return _to_lists(self.links)

    def posteriors(self, slot_shares: np.ndarray) -> csr_array:
        """Return the probability of each arrow between nodes, given that of each slot."""
        slots, required = to_arrows(self.choices)[:, ::-1], node_arrows(self.empty)
        is_seen = (slot_shares > 0) & (slots[:, 0] < len(self.empty))
        shares = np.concatenate([slot_shares[is_seen], np.ones(len(required))])
        return from_arrows(np.concatenate([slots[is_seen], required]), len(self.empty), shares)


def _to_lists(rows: csr_array) -> Lists:
    return Lists(rows.indptr.astype(np.int64), rows.indices.astype(np.int64))


def arrows_of(graph: np.ndarray) -> np.ndarray:
    """Return one (parent, node) a row, instruments included."""
    sizes = graph[:, SIZE]
    nodes = np.arange(len(graph)).repeat(sizes)
    places = np.arange(len(nodes)) - (sizes.cumsum() - sizes)[nodes]
    return np.array([graph[nodes, places], nodes]).T


def node_arrows(graph: np.ndarray) -> np.ndarray:
    """Return one (parent, node) a row, instruments left out."""
    arrows = arrows_of(graph)
    return arrows.compress(arrows[:, 0] < len(graph), axis=0)


def degrees_of(graph: np.ndarray) -> np.ndarray:
    """Return each node's numbers of children and of parent nodes."""
    ends = node_arrows(graph).T
    return np.array([np.bincount(nodes, minlength=len(graph)) for nodes in ends]).T.copy()


def to_dag(graph: np.ndarray) -> csr_array:
    """Return the arrows between nodes as a sparse array."""
    return from_arrows(node_arrows(graph), len(graph))


def parent_tuples(graph: np.ndarray) -> list[tuple[int, ...]]:
    """Return the variables in each parent set."""
    parents = tuple(arrows_of(graph)[:, 0].tolist())
    return [parents[start:stop] for start, stop in pairwise([0, *graph[:, SIZE].cumsum().tolist()])]
