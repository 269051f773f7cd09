"""Path diagrams as the kernels hold them.

A slot is one neighbour of one node. Its mark says what that neighbour is to the node.
"""

from typing import NamedTuple

import numpy as np

from skdag._graph.parents import Lists, find, index_of, insert, remove
from skdag._numba.compile import subkernel
from skdag._numba.structs import struct

NONE, PARENT, SIBLING, CHILD = range(4)


@struct
class Slots(NamedTuple):
    """The diagrams that a chain may visit."""

    neighbors: Lists
    mirrors: np.ndarray  # the same pair's slot at its other end; -1 for an instrument
    allowed: np.ndarray  # a bit for each mark
    scales: np.ndarray  # the share of the stand-in columns' gain that the node models confirm
    leaks: np.ndarray  # the correlation that noisy variables would leave; positive if seen
    costs: np.ndarray  # of a pair, beyond its prior odds
    n_required: np.ndarray  # by node


@struct
class Diagram(NamedTuple):
    """Where a chain stands."""

    marks: np.ndarray
    graph: np.ndarray  # the parents again, as the score takes them
    degrees: np.ndarray  # each node's numbers of children and of parent nodes


@subkernel
def mark_between(slots: Slots, marks: np.ndarray, node: int, other: int) -> int:
    """Return what another variable is to a node."""
    slot = find(slots.neighbors, node, other)
    return marks[slot] if slot >= 0 else NONE


@subkernel
def set_mark(
    slots: Slots, diagram: Diagram, weights: np.ndarray, node: int, slot: int, mark: int
) -> float:
    """Change a mark, which is not ``CHILD``. Return the change in the degrees' log weights."""
    other, mirror, parents = slots.neighbors.items[slot], slots.mirrors[slot], diagram.graph[node]
    step = (mark == PARENT) - (diagram.marks[slot] == PARENT)
    diagram.marks[slot] = mark
    if step > 0:
        insert(parents, slots.n_required[node], other)
    elif step < 0:
        remove(parents, index_of(parents, other))
    change = 0.0
    if mirror >= 0:
        diagram.marks[mirror] = CHILD if mark == PARENT else mark
        for side in range(2):
            own = diagram.degrees[node if side else other]
            change -= weights[side, own[side]] + weights[2, own[0] + own[1]]
            own[side] += step
            change += weights[side, own[side]] + weights[2, own[0] + own[1]]
    return change
