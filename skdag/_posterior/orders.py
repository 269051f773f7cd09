"""Find good graphs by searching over node orders."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import minimum_spanning_tree

from skdag._graph.sparse import topological_order
from skdag._kernels.order import Ordering, Slide, improve
from skdag._kernels.parents import SIZE
from skdag._parallel import batches
from skdag._posterior.scoring import Weighting, quick_score
from skdag._posterior.space import Space, arrows_of, to_dag
from skdag.data import Dataset

PATIENCE = 15.0  # the loss in score at which a slide gives up
_NODES_PER_CALL = 50


def anneal(
    data: Dataset,
    space: Space,
    costs: tuple[float, float],
    weighting: Weighting | None,
    noises: Sequence[float],
    start: tuple[np.ndarray, int],
) -> tuple[np.ndarray, np.ndarray]:
    """Slide every node once at each level of noise. ``start`` is a graph and a seed."""
    graph, rng = np.array(start[0]), np.random.default_rng(start[1])
    score = quick_score(data, space, *costs)
    full = weighting.scorer(data, space, score.work) if weighting else (None, None)
    state = Ordering(
        positions=np.full(data.n_variables, -np.inf),  # instruments precede all nodes
        graph=graph,
        scores=np.zeros(data.n_nodes),
        n_required=space.n_required(),
        candidates=space.candidates(),
        neighbors=space.neighbors(),
    )
    room = graph.shape[1]
    longest = max(np.diff(state.candidates.starts).max(), np.diff(state.neighbors.starts).max())
    slide = Slide(
        path=np.zeros(longest, dtype=np.int64),
        graphs=np.zeros((longest, 2, room), dtype=np.int64),
        scores=np.zeros((longest, 2)),
        earlier=np.zeros(longest, dtype=np.int64),
        gains=np.zeros(longest + room),
    )
    shuffled = rng.permutation(data.n_nodes)
    order = shuffled[topological_order(to_dag(graph)[shuffled][:, shuffled])]
    for noise, patience in [(0.0, 0.0), *((noise, PATIENCE) for noise in noises)]:
        state.positions[order] = np.arange(data.n_nodes)
        seed = int(rng.integers(2**62))
        for nodes in batches(rng.permutation(data.n_nodes), _NODES_PER_CALL):
            improve(score, *full, state, slide, nodes, float(noise), patience, seed)
        order = np.argsort(state.positions[: data.n_nodes])
    return graph, state.scores
