"""The graphs that a search may visit."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from skdag._graph.constraints import Constraints
from skdag._graph.sparse import from_arrows, parent_lists, to_arrows
from skdag._kernels.parents import SIZE, Lists
from skdag.data import Dataset

MAX_PARENTS = 100


@dataclass(frozen=True)
class Space:
    """Each node's required parents, and those it may choose from.

    Instruments are parents too: required by their own genes, and optional for others.
    """

    empty: np.ndarray  # the graph of required parents only, as ``_kernels.parents`` spells it
    choices: csr_array  # [node, variable] is set for an optional parent

    @classmethod
    def within(cls, pairs: csr_array, data: Dataset, constraints: Constraints) -> "Space":
        """Allow both directions of the pairs of variables, as far as the constraints do."""
        own = [(snp, gene) for gene, snps in enumerate(data.instruments) for snp in snps]
        required = from_arrows([*own, *constraints.required], data.n_variables)
        sets = parent_lists(required)[: data.n_nodes]
        room = min(MAX_PARENTS + max(map(len, sets), default=0), data.n_variables)
        empty = np.zeros((data.n_nodes, room + 2), dtype=np.int64)
        for node, parents in enumerate(sets):
            empty[node, : len(parents)], empty[node, SIZE] = parents, len(parents)

        pairs = pairs.copy()
        pairs.resize(required.shape)
        arrows = to_arrows((pairs + pairs.T) > required)
        arrows = arrows[arrows[:, 1] < data.n_nodes]
        from_node = arrows[:, 0] < data.n_nodes
        allowed = ~constraints.is_root[arrows[:, 1]]
        allowed[from_node] = constraints.allows(*arrows[from_node].T)
        choices = from_arrows(arrows[allowed, ::-1], data.n_variables)[: data.n_nodes]
        return cls(empty, choices.sorted_indices())

    @property
    def n_nodes(self) -> int:
        return len(self.empty)

    def n_required(self) -> np.ndarray:
        """Return the number of required parents of each node."""
        return self.empty[:, SIZE].copy()

    def candidates(self) -> Lists:
        """Return each node's optional parents. A place in these lists is a slot."""
        return _to_lists(self.choices)

    def neighbors(self) -> Lists:
        """Return the nodes that each node can be joined to, either way."""
        joined = self.choices[:, : self.n_nodes] + to_dag(self.empty)
        return _to_lists((joined + joined.T).sorted_indices())

    def posteriors(self, slot_shares: np.ndarray) -> csr_array:
        """Return the probability of each arrow between nodes, given that of each slot."""
        shares = csr_array((slot_shares, *self.choices.nonzero()[1:], self.choices.indptr),
                           shape=self.choices.shape)
        return csr_array(shares[:, : self.n_nodes].T + to_dag(self.empty))


def _to_lists(rows: csr_array) -> Lists:
    return Lists(rows.indptr.astype(np.int64), rows.indices.astype(np.int64))


def arrows_of(graph: np.ndarray) -> np.ndarray:
    """Return one (parent, node) a row, instruments included."""
    sizes = graph[:, SIZE]
    nodes, places = np.nonzero(np.arange(sizes.max(initial=0)) < sizes[:, None])
    return np.column_stack([graph[nodes, places], nodes])


def to_dag(graph: np.ndarray) -> csr_array:
    """Return the arrows between nodes as a sparse array."""
    arrows = arrows_of(graph)
    return from_arrows(arrows[arrows[:, 0] < len(graph)], len(graph))


def members(parents: np.ndarray) -> tuple[int, ...]:
    """Return the variables in a parent set."""
    return tuple(parents[: parents[SIZE]].tolist())


def parent_tuples(graph: np.ndarray) -> list[tuple[int, ...]]:
    """Return the variables in each parent set."""
    sizes = graph[:, SIZE].tolist()
    rows = graph[:, : max(sizes)].tolist()
    return [tuple(row[:size]) for row, size in zip(rows, sizes, strict=True)]
