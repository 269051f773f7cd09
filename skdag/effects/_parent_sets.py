"""The sets of parents that a node may have where some directions are unsettled.

This is the local method of IDA (Maathuis et al. 2009): any of a node's undirected edges may point
into it, as long as that makes no new v-structure at the node and closes no cycle.
"""

from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from skdag._graph.sparse import descendant_bits, from_arrows, parent_lists


class ParentSets(NamedTuple):
    """A node's possible parents, by number. The first set is that of the fitted graph."""

    sets: list[list[int]]
    is_complete: bool


class PartlyDirectedGraph:
    """The settled and unsettled edges of a fitted model."""

    def __init__(self, model: Any) -> None:
        nodes, edges = pd.Index(model.nodes_, tupleize_cols=False), model.edges_
        arrows = np.column_stack([nodes.get_indexer(edges[end]) for end in ["source", "target"]])
        is_settled = edges["directed"].to_numpy(dtype=bool)
        dag, settled = from_arrows(arrows, len(nodes)), from_arrows(arrows[is_settled], len(nodes))
        unsettled = dag > settled
        self._fitted_parents = [set(own) for own in parent_lists(dag)]
        self._neighbors = [set(own) for own in parent_lists(dag + dag.T)]
        self._parents = parent_lists(settled)
        self._undecided = parent_lists(unsettled + unsettled.T)
        self._descendants = descendant_bits(self._parents)

    def parent_sets(self, node: int, limit: int) -> ParentSets:
        """Return up to ``limit`` sets: the fitted one, and then the others from the smallest."""
        fitted = sorted(self._fitted_parents[node])
        candidates = (sorted(self._parents[node] + more) for more in self._additions(node))
        others = list(islice((own for own in candidates if own != fitted), limit))
        acyclic = [own for own in others[: limit - 1] if not self._closes_cycle(node, own)]
        return ParentSets([fitted, *acyclic], is_complete=len(others) < limit)

    def _additions(self, node: int) -> Iterator[list[int]]:
        """Yield each set of undecided neighbours that can point in with no new v-structure."""
        free = self._undecided[node]
        for parent in self._parents[node]:
            free = self._fitting(node, parent, free)
        queue: list[tuple[list[int], list[int]]] = [([], free)]
        yield []
        for chosen, remaining in queue:  # grows as sets are extended
            for position, neighbor in enumerate(remaining):
                yield [*chosen, neighbor]
                later = self._fitting(node, neighbor, remaining[position + 1 :])
                queue.append(([*chosen, neighbor], later))

    def _fitting(self, node: int, parent: int, others: list[int]) -> list[int]:
        """Keep those that may share ``node`` as a child: neighbours, or fitted co-parents."""
        adjacent, fitted = self._neighbors[parent], self._fitted_parents[node]
        co_parents = fitted if parent in fitted else set()
        return [other for other in others if other in adjacent or other in co_parents]

    def _closes_cycle(self, node: int, parents: list[int]) -> bool:
        mask = sum(1 << parent for parent in parents)
        children = self._neighbors[node].difference(parents)
        return any(self._descendants[child] & mask for child in children)
