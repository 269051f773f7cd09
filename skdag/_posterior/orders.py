"""Find a good graph by searching over node orders."""

from collections.abc import Sequence

import numpy as np

from skdag._graph.sparse import parents_first
from skdag._kernels.order import Ordering, Slide, improve
from skdag._parallel import batches
from skdag._posterior.crossover import Scored
from skdag._posterior.scoring import EdgeCosts, Weighting, quick_score
from skdag._posterior.space import Space, parent_tuples
from skdag.data import Dataset

_PATIENCE = 15.0  # the loss in score, for each of a node's parents, at which its slide gives up
_NODES_PER_CALL = 50  # few enough for Ctrl-C


def anneal(
    data: Dataset,
    space: Space,
    costs: EdgeCosts,
    weighting: Weighting | None,
    noises: Sequence[float],
    start: tuple[np.ndarray, int],
) -> Scored:
    """Slide every node once at each level of noise. ``start`` is a graph and a seed.

    The score is the quick one, unless a ``weighting`` defines the full one.
    """
    graph, rng = np.array(start[0]), np.random.default_rng(start[1])
    score = quick_score(data, space, costs)
    scorer = weighting.scorer(data, space, score.work) if weighting else (None, None)
    state = Ordering(
        positions=np.full(data.n_variables, -np.inf),  # instruments precede all nodes
        graph=graph,
        scores=np.zeros(data.n_nodes),
        n_required=space.n_required(),
        candidates=space.candidates(),
        neighbors=space.neighbors(),
    )
    longest = max(np.diff(state.candidates.starts).max(), np.diff(state.neighbors.starts).max())
    slide = Slide(
        path=np.zeros(longest, dtype=np.int64),
        graphs=np.empty((longest, 2, graph.shape[1]), dtype=np.int64),
        scores=np.zeros((longest, 2)),
        earlier=np.zeros(longest, dtype=np.int64),
        gains=np.zeros(longest + graph.shape[1]),
    )
    order = np.array(parents_first(parent_tuples(graph), rng.permutation(data.n_nodes).tolist()))
    # The first sweep moves nothing: it fits the parents to the order and the present candidates.
    for noise, patience in [(0.0, 0.0), *((noise, _PATIENCE) for noise in noises)]:
        state.positions[order] = np.arange(data.n_nodes)
        seed = int(rng.integers(2**62))
        for nodes in batches(rng.permutation(data.n_nodes), _NODES_PER_CALL):
            improve(score, *scorer, state, slide, nodes, noise, patience, seed)
        order = np.argsort(state.positions[: data.n_nodes], kind="stable")
    return graph, state.scores
