"""Local search over node orders, after BOSS and FLOP.

An order gives each node the parents that grow-shrink picks from its earlier candidates. A node
slides past its neighbours one by one, and each pass changes the choice of those two nodes only.
"""

from typing import Any, NamedTuple

import numpy as np

from skdag._graph.parents import SIZE, Lists, assign, index_of
from skdag._numba.compile import inlined, kernel, subkernel
from skdag._numba.random import gumbel, mix, uniform
from skdag._numba.structs import struct
from skdag._score.quick import QuickScore
from skdag.search._order.grow_shrink import Choice, Score, grow_shrink, refit

_PATIENCE = 15.0  # the loss in score, for each of a node's parents, at which its slide gives up


@struct
class Ordering(NamedTuple):
    """The graph that an order gives, and scratch space for a slide past ``path[0], path[1]...``."""

    graph: np.ndarray
    scores: np.ndarray
    neighbors: Lists  # the nodes that each can be joined to, either way
    path: np.ndarray
    step_parents: np.ndarray  # [i, 0] are the sliding node's after step i, and [i, 1] the other's
    step_scores: np.ndarray  # likewise


@subkernel
def _sort_neighbors(
    neighbors: Lists, positions: np.ndarray, node: int, path: np.ndarray
) -> tuple[int, int]:
    """List a node's neighbours by position. Return how many there are, and how many precede it."""
    count = n_earlier = 0
    for slot in range(neighbors.starts[node], neighbors.starts[node + 1]):
        other, index = neighbors.items[slot], count
        while index > 0 and positions[path[index - 1]] > positions[other]:
            path[index] = path[index - 1]
            index -= 1
        path[index] = other
        count += 1
        n_earlier += positions[other] < positions[node]
    return count, n_earlier


@subkernel
def _place(positions: np.ndarray, node: int, path: np.ndarray, gap: int, fraction: float) -> None:
    """Put a node after the first ``gap`` of its neighbours and before the rest."""
    low = positions[path[gap - 1]] if gap > 0 else positions[path[0]] - 1
    high = positions[path[gap]] if gap < len(path) else positions[path[gap - 1]] + 1
    positions[node] = low + fraction * (high - low)


@subkernel
def _are_tied(graph: np.ndarray, n_required: np.ndarray, node: int, other: int) -> bool:
    """Tell whether a required arrow fixes the order of two nodes."""
    return (n_required[node] > 0 and 0 <= index_of(graph[node], other) < n_required[node]) or (
        n_required[other] > 0 and 0 <= index_of(graph[other], node) < n_required[other]
    )


@inlined
def _slide(
    score: Score, choice: Choice, state: Ordering, node: int, noise: float, key: np.uint64
) -> None:
    """Move a node to its best place, up to noise, among those that it reaches with little loss."""
    count, home = _sort_neighbors(state.neighbors, choice.positions, node, state.path)
    path, sets = state.path[:count], state.step_parents
    patience = _PATIENCE * (2 + state.graph[node, SIZE]) + 4 * noise
    best_gap, best_gain = home, noise * gumbel(key, home)
    for direction in range(-1, 2, 2):
        parents, total, gain = state.graph[node], state.scores[node], 0.0
        step = home + min(direction, 0)
        while 0 <= step < count and gain > -patience:
            other, gap = path[step], step + max(direction, 0)
            if _are_tied(state.graph, choice.n_required, node, other):
                break
            _place(choice.positions, node, path, gap, 0.5)
            assign(sets[step, 0], parents)
            assign(sets[step, 1], state.graph[other])
            own = refit(score, choice, node, sets[step, 0], total, other)
            theirs = refit(score, choice, other, sets[step, 1], state.scores[other], node)
            state.step_scores[step, 0], state.step_scores[step, 1] = own, theirs
            gain += own - total + theirs - state.scores[other]
            noisy = gain + noise * gumbel(key, gap)
            if noisy > best_gain:
                best_gap, best_gain = gap, noisy
            parents, total, step = sets[step, 0], own, step + direction

    if count > 0:
        _place(choice.positions, node, path, best_gap, 0.25 + uniform(key, count + 1) / 2)
    for step in range(min(best_gap, home), max(best_gap, home)):
        assign(state.graph[path[step]], sets[step, 1])
        state.scores[path[step]] = state.step_scores[step, 1]
    if best_gap != home:
        last = best_gap - (best_gap > home)
        assign(state.graph[node], sets[last, 0])
        state.scores[node] = state.step_scores[last, 0]


@kernel
def improve(
    quick: QuickScore,
    full: Any,
    choice: Choice,
    state: Ordering,
    nodes: np.ndarray,
    noise: float,
    seed: int,
) -> None:
    """Slide each of the nodes in turn. With no noise, only fit their parents to the order."""
    score = (quick, full)
    for index in range(len(nodes)):
        node = nodes[index]
        if noise > 0:
            _slide(score, choice, state, node, noise, mix(np.uint64(seed), node))
        else:
            state.scores[node] = grow_shrink(score, choice, node, state.graph[node])
