"""What a search doubts of a table whose node models fail their checks."""

from typing import NamedTuple

import numpy as np

from skdag._graph.parents import Lists, find
from skdag._numba.compile import subkernel
from skdag._numba.structs import struct


@struct
class Doubts(NamedTuple):
    """Further costs of arrows between nodes. Each part is empty where it is not needed."""

    is_general: bool  # then only correlations are scored, and the last four fields are filled
    node_costs: np.ndarray  # of each edge at a node
    fineness: np.ndarray  # by node
    direction_costs: np.ndarray  # by the target's fineness less the source's, around the middle
    rebated: Lists  # by node: parents that matter more than their correlation shows
    rebates: np.ndarray

    @classmethod
    def none(cls) -> "Doubts":
        floats, integers = np.zeros(0), np.zeros(0, dtype=np.int64)
        return cls(False, floats, integers, floats, Lists(integers, integers), floats)


@subkernel
def doubt_cost(doubts: Doubts, parent: int, node: int) -> float:
    """Return the further cost of an arrow."""
    if parent >= len(doubts.node_costs):
        return 0.0
    cost = doubts.node_costs[parent] + doubts.node_costs[node]
    if len(doubts.fineness):
        middle = len(doubts.direction_costs) // 2
        cost += doubts.direction_costs[middle + doubts.fineness[node] - doubts.fineness[parent]]
    place = find(doubts.rebated, node, parent) if len(doubts.rebates) else -1
    return cost if place < 0 else cost - doubts.rebates[place]
