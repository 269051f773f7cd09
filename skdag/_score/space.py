"""The graphs that a search may visit, and how to read a graph as the kernels spell it."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.sparse import csr_array

from skdag._graph.constraints import Constraints
from skdag._graph.parents import SIZE, Lists
from skdag._graph.sparse import from_arrows, parent_lists, to_arrows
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
        arrows = to_arrows(pairs)
        arrows = np.concatenate([arrows, arrows[:, ::-1]])
        arrows = arrows[
            (arrows[:, 1] < n_nodes) & ~np.isin(arrows @ [size, 1], required @ [size, 1])
        ]
        from_node = arrows[:, 0] < n_nodes
        allowed = ~constraints.is_root[arrows[:, 1]]
        allowed[from_node] = constraints.allows(*arrows[from_node].T)
        arrows = arrows[allowed]
        choices = from_arrows(arrows[:, ::-1], size)
        choices.resize((n_nodes, size))
        joined = np.concatenate([arrows, required])
        joined = joined[joined[:, 0] < n_nodes]
        return cls(empty, choices, from_arrows(np.concatenate([joined, joined[:, ::-1]]), n_nodes))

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
        choices = self.choices
        shares = csr_array((slot_shares, choices.indices, choices.indptr), shape=choices.shape)
        return csr_array(shares[:, : len(self.empty)].T + to_dag(self.empty))


def _to_lists(rows: csr_array) -> Lists:
    return Lists(rows.indptr.astype(np.int64), rows.indices.astype(np.int64))


def arrows_of(graph: np.ndarray) -> np.ndarray:
    """Return one (parent, node) a row, instruments included."""
    sizes = graph[:, SIZE]
    nodes, places = np.nonzero(np.arange(sizes.max()) < sizes[:, None])
    return np.column_stack([graph[nodes, places], nodes])


def node_arrows(graph: np.ndarray) -> np.ndarray:
    """Return one (parent, node) a row, instruments left out."""
    arrows = arrows_of(graph)
    return arrows[arrows[:, 0] < len(graph)]


def degrees_of(graph: np.ndarray) -> np.ndarray:
    """Return each node's numbers of children and of parent nodes."""
    ends = node_arrows(graph).T
    return np.column_stack([np.bincount(nodes, minlength=len(graph)) for nodes in ends])


def to_dag(graph: np.ndarray) -> csr_array:
    """Return the arrows between nodes as a sparse array."""
    return from_arrows(node_arrows(graph), len(graph))


def parent_tuples(graph: np.ndarray) -> list[tuple[int, ...]]:
    """Return the variables in each parent set."""
    parents = tuple(arrows_of(graph)[:, 0].tolist())
    return [parents[start:stop] for start, stop in pairwise([0, *graph[:, SIZE].cumsum().tolist()])]
