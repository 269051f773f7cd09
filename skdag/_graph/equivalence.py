"""Markov equivalence: which arrows of a DAG the independences alone determine.

Two DAGs imply the same independences exactly if they share their skeleton and their colliders,
the patterns ``a -> c <- b`` with ``a`` and ``b`` not adjacent. Meek's (1995) four rules then
direct each further edge whose reverse would make a cycle or a new collider.
"""

from collections import deque
from collections.abc import Iterable
from itertools import combinations

from scipy.sparse import csr_array

from skdag._graph.sparse import from_arrows, parent_lists, to_arrows


def collider_arrows(dag: csr_array) -> csr_array:
    """Return the arrows of a DAG that are part of a collider."""
    adjacent = [set(nodes) for nodes in parent_lists(dag + dag.T)]
    arrows = [
        (parent, child)
        for child, parents in enumerate(map(set, parent_lists(dag)))
        for parent in parents
        if len(parents & adjacent[parent]) < len(parents) - 1
    ]
    return from_arrows(arrows, dag.shape[0])


def apply_meek_rules(skeleton: csr_array, directed: csr_array) -> csr_array:
    """Return ``directed`` and all that it implies for the other edges of a symmetric skeleton."""
    return _PartlyDirectedGraph(skeleton, directed).arrows()


def direct_all_edges(skeleton: csr_array, directed: csr_array) -> csr_array:
    """Direct the other edges too, with no cycle and no new collider if that can be done."""
    graph = _PartlyDirectedGraph(skeleton, directed)
    for node, others in enumerate(graph.undirected):
        while others:
            graph.propagate(graph.direct(node, next(iter(others))))
    return graph.arrows()


def to_cpdag(dag: csr_array) -> csr_array:
    """Return a DAG's equivalence class, with both entries set where its members disagree."""
    dag = csr_array(dag, dtype=bool)
    skeleton = dag + dag.T
    return csr_array(skeleton > apply_meek_rules(skeleton, collider_arrows(dag)).T)


class _PartlyDirectedGraph:
    """Arrows and undirected edges, closed under Meek's rules from the start."""

    def __init__(self, skeleton: csr_array, directed: csr_array) -> None:
        self.adjacent = [set(nodes) for nodes in parent_lists(skeleton)]
        self.undirected = [set(nodes) for nodes in self.adjacent]
        self.parents: list[set[int]] = [set() for _ in self.adjacent]
        self.children: list[set[int]] = [set() for _ in self.adjacent]
        for source, target in to_arrows(directed).tolist():
            self._set_arrow(source, target)
        self.propagate(range(len(self.adjacent)))

    def direct(self, source: int, target: int) -> list[int]:
        """Direct an edge, and return the nodes at whose edges a rule may now apply."""
        self._set_arrow(source, target)
        return [target, *self.children[target]]

    def propagate(self, nodes: Iterable[int]) -> None:
        """Apply the rules to the edges of some nodes, and wherever that leads."""
        queue = deque(nodes)
        waiting = set(queue)
        while queue:
            node = queue.popleft()
            waiting.remove(node)
            for other in sorted(self.undirected[node]):
                for arrow in (node, other), (other, node):
                    if self._is_implied(*arrow):
                        affected = [near for near in self.direct(*arrow) if near not in waiting]
                        queue.extend(affected)
                        waiting.update(affected)
                        break

    def arrows(self) -> csr_array:
        """Return the directed part."""
        arrows = [(node, child) for node, own in enumerate(self.children) for child in own]
        return from_arrows(arrows, len(self.children))

    def _set_arrow(self, source: int, target: int) -> None:
        self.undirected[source].discard(target)
        self.undirected[target].discard(source)
        self.children[source].add(target)
        self.parents[target].add(source)

    def _is_implied(self, a: int, b: int) -> bool:
        """Tell whether one of the four rules, in Meek's order, turns ``a - b`` into ``a -> b``."""
        parents, adjacent, undirected = self.parents, self.adjacent, self.undirected
        return (
            not parents[a] <= adjacent[b]
            or not self.children[a].isdisjoint(parents[b])
            or any(c not in adjacent[d] for c, d in combinations(undirected[a] & parents[b], 2))
            or any(
                not (parents[c] & undirected[a]) <= adjacent[b] for c in parents[b] & adjacent[a]
            )
        )
