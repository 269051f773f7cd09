"""Let graphs take from each other the regions that they explain better.

In a large graph, each search gets stuck in a few places, and seldom in the same ones. A score is
a sum over nodes, so the regions where two graphs differ can be compared one by one.
"""

from collections.abc import Sequence

import numpy as np
from scipy.sparse.csgraph import connected_components

from skdag._graph.sparse import from_arrows, to_arrows
from skdag._posterior.space import to_dag

Scored = tuple[np.ndarray, np.ndarray]  # a graph, and each node's score in it


def cross(graphs: Sequence[Scored], margin: float) -> list[np.ndarray]:
    """Improve each graph wherever another is better by more than the margin."""
    best = graphs[0]
    for other in graphs[1:]:
        best = _adopt(best, other, 0.0)
    return [_adopt(own, best, margin)[0] for own in graphs]


def _adopt(own: Scored, donor: Scored, margin: float) -> Scored:
    n_nodes, gains = len(own[0]), donor[1] - own[1]
    changed = to_arrows(to_dag(own[0]) != to_dag(donor[0]))
    links = changed[np.isin(changed[:, 0], changed[:, 1])]
    _, regions = connected_components(from_arrows(links, n_nodes), directed=False)
    is_better = np.bincount(regions, gains) > margin
    while is_better.any():
        taken = is_better[regions]
        graph = np.where(taken[:, None], donor[0], own[0])
        _, loops = connected_components(to_dag(graph), connection="strong")
        on_cycle = np.bincount(loops)[loops] > 1
        if not on_cycle.any():
            return graph, np.where(taken, donor[1], own[1])
        is_better[regions[on_cycle]] = False
    return own
