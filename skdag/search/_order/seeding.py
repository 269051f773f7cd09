"""Give a graph the parents that act only together, which no step of one arrow would find."""

from collections.abc import Sequence

import numpy as np

from skdag._graph.parents import SIZE
from skdag._graph.sparse import descendant_bits
from skdag._score.full import FullScore
from skdag._score.scoring import score_sets
from skdag._score.space import Space, parent_tuples


def add_pairs_of_parents(
    graph: np.ndarray,
    triples: Sequence[tuple[int, ...]],
    space: Space,
    scorer: FullScore,
    rng: np.random.Generator,
) -> np.ndarray:
    """Return the graph with two of each triple as parents of the third, where that pays.

    The child is drawn by its posterior weight, since the three often fit equally well.
    """
    graph, n_required = np.array(graph), space.n_required()
    for triple in triples:
        parents = parent_tuples(graph)
        below, nodes = descendant_bits(parents), np.array(triple)
        trials = graph[nodes]
        for trial, node in zip(trials, triple, strict=True):
            new = set(triple) - {node, *parents[node]}
            is_allowed = all(space.choices[node, v] and not below[node] >> v & 1 for v in new)
            if is_allowed and trial[SIZE] + len(new) < len(trial) - 1:
                optional = sorted(new.union(parents[node][n_required[node] :]))
                trial[SIZE] += len(new)
                trial[n_required[node] : trial[SIZE]] = optional
        gains = score_sets(scorer, nodes, trials)[0] - score_sets(scorer, nodes, graph[nodes])[0]
        best = np.argmax(gains + rng.gumbel(size=len(nodes)))
        if gains[best] > 0:
            graph[nodes[best]] = trials[best]
    return graph
