"""Find a good graph by searching over node orders."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from skdag._graph.sparse import parents_first
from skdag._parallel import batches
from skdag._score.evidence import Prior
from skdag._score.scoring import EdgeCosts, Fits, Weighting, quick_score
from skdag._score.space import Space, parent_tuples
from skdag.data import Dataset
from skdag.search._order.grow_shrink import Choice
from skdag.search._order.slide import Ordering, improve

_NODES_PER_CALL = 50  # few enough for Ctrl-C


class Start(NamedTuple):
    """What one search over orders does not share with the others."""

    graph: np.ndarray
    prior: Prior | None
    seed: int


def anneal(
    data: Dataset,
    space: Space,
    costs: EdgeCosts,
    fits: Fits | None,
    noises: Sequence[float],
    start: Start,
) -> tuple[np.ndarray, float]:
    """Slide every node once at each level of noise, and return the graph and its score.

    The score is the quick one, unless ``fits`` and the start's prior define the full one.
    """
    graph, rng = np.array(start.graph), np.random.default_rng(start.seed)
    quick = quick_score(data, space, costs, screens=fits is not None)
    weighting = Weighting(fits, start.prior) if fits and start.prior else None
    full = weighting.scorer(data, space, quick.work) if weighting else None
    choice, state = _allocate(space, graph, data.n_variables)
    order = np.array(parents_first(parent_tuples(graph), rng.permutation(data.n_nodes).tolist()))
    for noise in (0.0, *noises):  # first fit the parents to the order and the present candidates
        choice.positions[order] = np.arange(data.n_nodes)
        seed = int(rng.integers(2**62))
        for nodes in batches(rng.permutation(data.n_nodes), _NODES_PER_CALL):
            improve(quick, full, choice, state, nodes, noise, seed)
        order = np.argsort(choice.positions[: data.n_nodes], kind="stable")
    return graph, float(state.scores.sum())


def _allocate(space: Space, graph: np.ndarray, n_variables: int) -> tuple[Choice, Ordering]:
    candidates, neighbors, room = space.candidates(), space.neighbors(), graph.shape[1]
    longest = max(np.diff(candidates.starts).max(), np.diff(neighbors.starts).max())
    choice = Choice(
        positions=np.full(n_variables, -np.inf),  # instruments precede all nodes
        n_required=space.n_required(),
        candidates=candidates,
        earlier=np.zeros(longest, dtype=np.int64),
        gains=np.zeros(longest + room),
    )
    return choice, Ordering(
        graph,
        scores=np.zeros(len(graph)),
        neighbors=neighbors,
        path=np.zeros(longest, dtype=np.int64),
        step_parents=np.empty((longest, 2, room), dtype=np.int64),
        step_scores=np.zeros((longest, 2)),
    )
