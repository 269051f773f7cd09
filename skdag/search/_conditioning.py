"""The conditioning sets that may separate a pair which neighbourhood selection has linked.

Selection finds the moral graph, which also links two parents of a common child. Such a pair is
separated by its neighbours in that graph, less the common children and their descendants (Ha, Sun
and Xie, 2016), and also by the parents of one of the two. Which nodes those are is not known, so
each function here yields the possibilities, the smallest changes first.
"""

from collections.abc import Iterator
from itertools import combinations, takewhile
from typing import NamedTuple

import numpy as np

from skdag._linear.wilks import log_wilks
from skdag.data import Dataset

MAX_GIVEN = 30  # nodes in one conditioning set
_MAX_REACHED = 500  # nodes explored before all around a pair are taken to be connected

Nodes = tuple[int, ...]
Neighbours = list[set[int]]


class Graphs(NamedTuple):
    """Each node's neighbours at three points of the skeleton stage."""

    moral: Neighbours
    dependent: Neighbours  # after the marginal tests
    current: Neighbours


def has_room(data: Dataset, nodes: Nodes) -> bool:
    """Tell whether a conditioning set is small enough to leave a test some power."""
    return len(nodes) <= MAX_GIVEN and 2 * len(data.columns(*nodes)) <= data.size


def empty_set(data: Dataset, graphs: Graphs, x: int, y: int, sizes: range) -> Iterator[Nodes]:
    """Yield the set of the marginal test."""
    yield ()


def blanket_sets(data: Dataset, graphs: Graphs, x: int, y: int, sizes: range) -> Iterator[Nodes]:
    """Yield the pair's moral neighbours, with ``sizes`` possible descendants left out."""
    around = _blanket(data, graphs.moral, x, y)
    if 0 in sizes:
        yield tuple(sorted(around))
    # A descendant depends on both marginally, and true edges join it to a common child.
    common = graphs.current[x] & graphs.current[y]
    related = around & (graphs.dependent[x] | graphs.dependent[y])
    optional = sorted(related & common) + sorted(_connected(graphs.current, x, y, related) - common)
    for size in filter(None, sizes):
        for left_out in takewhile(lambda nodes: nodes[0] in common, combinations(optional, size)):
            yield tuple(sorted(around.difference(left_out)))


def parent_sets(data: Dataset, graphs: Graphs, x: int, y: int, sizes: range) -> Iterator[Nodes]:
    """Yield sets of either node's current neighbours that leave out a possible common child."""
    common = graphs.current[x] & graphs.current[y]
    if not common:
        return
    for size in sizes:
        for own in sorted((graphs.current[x] - {y}, graphs.current[y] - {x}), key=len):
            for nodes in combinations(sorted(own - common) + sorted(common), size):
                if not common.issubset(nodes):
                    yield tuple(sorted(nodes))


def _blanket(data: Dataset, moral: Neighbours, x: int, y: int) -> set[int]:
    """Return the neighbours of both nodes or, if they are too many, of the one with fewer.

    One node's neighbours are enough in theory. If even those are too many, the ones most
    associated with the pair are kept.
    """
    for around in (moral[x] | moral[y]) - {x, y}, min(moral[x], moral[y], key=len) - {x, y}:
        if has_room(data, tuple(around)):
            return around
    ranked = np.array(sorted(around))
    unexplained = [log_wilks(data, node, x, ()) + log_wilks(data, node, y, ()) for node in ranked]
    nodes = tuple(ranked[np.argsort(unexplained)[:MAX_GIVEN]].tolist())
    while not has_room(data, nodes):
        nodes = nodes[:-1]
    return set(nodes)


def _connected(graph: Neighbours, x: int, y: int, nodes: set[int]) -> set[int]:
    """Return those of ``nodes`` that a path avoiding the pair joins to a common neighbour."""
    frontier = graph[x] & graph[y]
    reached = frontier | {x, y}
    while frontier and not nodes <= reached:
        if len(reached) > _MAX_REACHED:
            return nodes
        frontier = set().union(*(graph[node] for node in frontier)) - reached
        reached |= frontier
    return nodes & reached
