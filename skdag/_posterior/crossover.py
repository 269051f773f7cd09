"""Let graphs take from each other the regions that they explain better.

In a large graph, each search gets stuck in a few places, and seldom in the same ones. A score is
a sum over nodes, so the regions where two graphs differ can be compared one by one.
"""

from collections.abc import Sequence

import numpy as np
from scipy.sparse.csgraph import connected_components

from skdag._graph.sparse import from_arrows
from skdag._posterior.space import node_arrows, to_dag

Scored = tuple[np.ndarray, np.ndarray]  # a graph, and each node's score in it

# Regions that score within this of each other stay different, for the chains to average over.
_MARGIN = 5.0


def cross(graphs: Sequence[Scored]) -> list[np.ndarray]:
    """Improve each graph wherever another is clearly better."""
    best = graphs[0]
    for other in graphs[1:]:
        best = _adopt(best, other)
    return [best[0], *(_adopt(own, best)[0] for own in graphs[1:])]


def _adopt(own: Scored, donor: Scored) -> Scored:
    n_nodes, gains = len(own[0]), donor[1] - own[1]
    ours, theirs = (node_arrows(graph) @ [n_nodes, 1] for graph in (own[0], donor[0]))
    changed = np.column_stack(np.divmod(np.setxor1d(ours, theirs, assume_unique=True), n_nodes))
    links = changed[np.isin(changed[:, 0], changed[:, 1])]  # both ends have new parents
    _, regions = connected_components(from_arrows(links, n_nodes), directed=False)
    is_better = np.bincount(regions, gains) > _MARGIN
    while is_better.any():
        taken = is_better[regions]
        graph = np.where(taken[:, None], donor[0], own[0])
        _, loops = connected_components(to_dag(graph), connection="strong")
        on_cycle = np.bincount(loops)[loops] > 1
        if not on_cycle.any():
            return graph, np.where(taken, donor[1], own[1])
        is_better[regions[on_cycle]] = False
    return own
