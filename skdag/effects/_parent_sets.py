"""The sets of parents that a node may have where some directions are unsettled.

This is the local method of IDA (Maathuis et al. 2009): any of a node's undirected edges may point
into it, as long as that makes no new v-structure at the node and closes no cycle.

IDA takes every edge and collider of the graph as certain. A fitted graph also leaves an edge
unsettled because it doubts those, so more sets are added until each unsettled edge at the node has
been tried both ways. Likewise the outcome is a parent in all sets, which makes the effect surely
zero, only if no path of settled and unsettled edges can lead from the node to it.
"""

from collections.abc import Collection, Hashable, Iterator
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse.csgraph import breadth_first_order

from skdag._graph.sparse import descendant_bits, from_arrows, parent_lists

MODERATE = 0.25  # a standardised effect. Real tables often give a weaker edge the wrong direction.


class ParentSets(NamedTuple):
    """A node's possible parents, by number. The first set is that of the fitted graph."""

    sets: list[list[int]]
    is_complete: bool


class PartlyDirectedGraph:
    """The settled and unsettled edges of a fitted model."""

    def __init__(self, model: Any, outcomes: Collection[Hashable] = ()) -> None:
        nodes, edges = {name: k for k, name in enumerate(model.nodes_)}, model.edges_
        ends = [[nodes[name] for name in edges[end]] for end in ["source", "target"]]
        arrows = np.array(ends, dtype=np.int64).T
        is_settled = edges["directed"].to_numpy(dtype=bool)
        dag, settled = from_arrows(arrows, len(nodes)), from_arrows(arrows[is_settled], len(nodes))
        unsettled = dag > settled
        self._fitted_parents = [set(own) for own in parent_lists(dag)]
        self._neighbors = [set(own) for own in parent_lists(dag + dag.T)]
        self._parents = parent_lists(settled)
        self._undecided = parent_lists(unsettled + unsettled.T)
        self._descendants = descendant_bits(self._parents)
        self._outcomes = {nodes[name] for name in outcomes if name in nodes}
        if "effect" in edges:  # who asks about an outcome expects it to come last
            for parent, child in arrows[~is_settled & (edges["effect"].abs() < MODERATE)].tolist():
                self._fitted_parents[child] -= self._outcomes & {parent}
        backward = dag.T + unsettled
        self._possible_causes = {
            int(node)
            for outcome in self._outcomes
            for node in breadth_first_order(backward, outcome, return_predecessors=False)
        }
        if "evidence" in edges:  # the user's word is not doubted
            known = arrows[edges["evidence"].to_numpy() == "knowledge"].tolist()
            self._possible_causes -= {child for parent, child in known if parent in self._outcomes}

    def parent_sets(self, node: int, limit: int) -> ParentSets:
        """Return up to ``limit`` sets: the fitted one, and then the others from the smallest."""
        fitted = sorted(self._fitted_parents[node])
        candidates = (sorted(self._parents[node] + more) for more in self._additions(node))
        others = list(islice((own for own in candidates if own != fitted), limit))
        acyclic = [own for own in others[: limit - 1] if not self._closes_cycle(node, own)]
        sets = [fitted, *acyclic]
        sets += self._reversals(node, sets)
        if node in self._possible_causes and all(self._outcomes.intersection(own) for own in sets):
            sets.append([parent for parent in self._parents[node] if parent not in self._outcomes])
        return ParentSets(sets[:limit], is_complete=len(others) < limit and len(sets) <= limit)

    def _reversals(self, node: int, sets: list[list[int]]) -> list[list[int]]:
        """Return the fitted set with one edge reversed, for each that all sets direct alike."""
        fitted = self._fitted_parents[node]
        tried = set().union(*(fitted.symmetric_difference(own) for own in sets))
        return [sorted(fitted ^ {other}) for other in self._undecided[node] if other not in tried]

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
