"""Graphs as the kernels hold them.

A parent set is a row of integers whose last entry, ``parents[SIZE]``, counts its members. The
required parents come first and the others follow in increasing order, so that a set has one
spelling. A graph is a matrix with one such row for each node.
"""

from typing import NamedTuple

import numpy as np

from skdag._numba.compile import subkernel
from skdag._numba.random import mix
from skdag._numba.structs import struct

SIZE = -1


@struct
class Lists(NamedTuple):
    """One sorted list for each node: ``items[starts[node]:starts[node + 1]]``."""

    starts: np.ndarray
    items: np.ndarray


@subkernel
def find(lists: Lists, node: int, item: int) -> int:
    """Return where a node's list holds an item, as an index into ``items``, or -1."""
    low, high = lists.starts[node], lists.starts[node + 1]
    while low < high:
        middle = (low + high) // 2
        if lists.items[middle] == item:
            return middle
        if lists.items[middle] < item:
            low = middle + 1
        else:
            high = middle
    return -1


@subkernel
def index_of(parents: np.ndarray, variable: int) -> int:
    """Return a variable's place in a parent set, or -1."""
    for index in range(parents[SIZE]):
        if parents[index] == variable:
            return index
    return -1


@subkernel
def family_key(node: int, parents: np.ndarray) -> np.uint64:
    """Hash a node with its parents."""
    key = mix(np.uint64(0), node)
    for index in range(parents[SIZE]):
        key = mix(key, parents[index])
    return key


@subkernel
def are_equal(one: np.ndarray, other: np.ndarray) -> bool:
    """Tell whether two parent sets have the same members."""
    same = one[SIZE] == other[SIZE]
    for index in range(one[SIZE] if same else 0):
        same &= one[index] == other[index]
    return same


@subkernel
def assign(target: np.ndarray, source: np.ndarray) -> None:
    """Make one parent set equal to another."""
    for index in range(source[SIZE]):
        target[index] = source[index]
    target[SIZE] = source[SIZE]


@subkernel
def insert(parents: np.ndarray, n_required: int, variable: int) -> None:
    """Add an optional parent."""
    index = parents[SIZE]
    while index > n_required and parents[index - 1] > variable:
        parents[index] = parents[index - 1]
        index -= 1
    parents[index] = variable
    parents[SIZE] += 1


@subkernel
def remove(parents: np.ndarray, index: int) -> None:
    """Remove the parent at a place."""
    parents[SIZE] -= 1
    for later in range(index, parents[SIZE]):
        parents[later] = parents[later + 1]


@subkernel
def has_detour(graph: np.ndarray, source: int, target: int, scratch: np.ndarray) -> bool:
    """Tell whether a path of two or more arrows leads from ``source`` to ``target``.

    ``scratch`` has two rows, each as long as the graph. The second is zero before and after.
    """
    queue, seen = scratch[0], scratch[1]
    queue[0], seen[target] = target, 1
    head, tail, found = 0, 1, False
    while head < tail and not found:
        node = queue[head]
        head += 1
        for index in range(graph[node, SIZE]):
            parent = graph[node, index]
            if parent == source:
                found |= node != target
            elif parent < len(graph) and not seen[parent]:
                queue[tail], seen[parent] = parent, 1
                tail += 1
    for index in range(tail):
        seen[queue[index]] = 0
    return found


@subkernel
def closes_cycle(graph: np.ndarray, parent: int, node: int, scratch: np.ndarray) -> bool:
    """Tell whether a path leads from a node to a variable that is to be its parent."""
    return parent < len(graph) and (
        index_of(graph[parent], node) >= 0 or has_detour(graph, node, parent, scratch)
    )
