"""Local search over node orders, after BOSS and FLOP.

An order gives each node the parents that grow-shrink picks from its earlier candidates. A node
slides past its neighbours one by one. Each pass changes the choice of two nodes only, and needs
a refit only if one loses a parent or the other gains from its new candidate.
"""

from typing import NamedTuple

import numpy as np

from skdag._kernels.compile import inlined, kernel, subkernel
from skdag._kernels.full_score import Compute, FullScore, cached_score
from skdag._kernels.parents import SIZE, Lists, assign, find, index_of, insert, remove
from skdag._kernels.quick_score import QuickScore, gains_if_added, gains_if_dropped
from skdag._kernels.random import gumbel, mix, uniform

_LEAST_GAIN = 1e-6


class Ordering(NamedTuple):
    """An order, the graph that it gives, and what a search over orders may use."""

    positions: np.ndarray  # real numbers, so that a node can move without shifting the rest
    graph: np.ndarray
    scores: np.ndarray
    n_required: np.ndarray
    candidates: Lists  # each node's optional parents
    neighbors: Lists  # the nodes that it can be joined to, either way


class Slide(NamedTuple):
    """Scratch space. Step ``i`` of a slide passes ``path[i]``."""

    path: np.ndarray
    graphs: np.ndarray  # [i, 0] are the sliding node's parents after step i, [i, 1] the other's
    scores: np.ndarray  # likewise
    earlier: np.ndarray
    gains: np.ndarray


@subkernel
def _gains_if_added(
    score: QuickScore,
    compute: Compute | None,
    full: FullScore | None,
    node: int,
    parents: np.ndarray,
    variables: np.ndarray,
    out: np.ndarray,
) -> None:
    gains_if_added(score, node, parents, variables, out)
    if full is not None:
        total = cached_score(compute, full, node, parents)
        for index in range(len(variables)):
            if out[index] > -np.inf:
                insert(parents, full.model.n_required[node], variables[index])
                out[index] = cached_score(compute, full, node, parents) - total
                remove(parents, index_of(parents, variables[index]))


@subkernel
def _gains_if_dropped(
    score: QuickScore,
    compute: Compute | None,
    full: FullScore | None,
    node: int,
    parents: np.ndarray,
    out: np.ndarray,
) -> float:
    if full is None:
        return gains_if_dropped(score, node, parents, out)
    total = cached_score(compute, full, node, parents)
    for index in range(full.model.n_required[node], parents[SIZE]):
        parent = parents[index]
        remove(parents, index)
        out[index] = cached_score(compute, full, node, parents) - total
        insert(parents, full.model.n_required[node], parent)
    return total


@subkernel
def _best(gains: np.ndarray, start: int, stop: int) -> int:
    """Return the place of the largest gain, or -1 if none is positive."""
    best, largest = -1, _LEAST_GAIN
    for index in range(start, stop):
        if gains[index] > largest:
            best, largest = index, gains[index]
    return best


@subkernel
def _grow_shrink(
    score: QuickScore,
    compute: Compute | None,
    full: FullScore | None,
    state: Ordering,
    slide: Slide,
    node: int,
    parents: np.ndarray,
) -> float:
    """Improve a parent set within the node's earlier candidates, and return its score."""
    count = 0
    for slot in range(state.candidates.starts[node], state.candidates.starts[node + 1]):
        other = state.candidates.items[slot]
        if state.positions[other] < state.positions[node] and index_of(parents, other) < 0:
            slide.earlier[count] = other
            count += 1
    while count > 0:
        _gains_if_added(score, compute, full, node, parents, slide.earlier[:count], slide.gains)
        best = _best(slide.gains, 0, count)
        if best < 0:
            break
        insert(parents, state.n_required[node], slide.earlier[best])
        count -= 1
        slide.earlier[best] = slide.earlier[count]
    while True:
        total = _gains_if_dropped(score, compute, full, node, parents, slide.gains)
        best = _best(slide.gains, state.n_required[node], parents[SIZE])
        if best < 0:
            return total
        remove(parents, best)


@subkernel
def _refit(
    score: QuickScore,
    compute: Compute | None,
    full: FullScore | None,
    state: Ordering,
    slide: Slide,
    node: int,
    parents: np.ndarray,
    total: float,
    other: int,
) -> float:
    """Update a parent set of score ``total`` after the node and ``other`` changed places."""
    if state.positions[other] > state.positions[node]:
        index = index_of(parents, other)
        if index < 0:
            return total
        remove(parents, index)
    else:
        slot = find(state.candidates, node, other)
        if slot < 0:
            return total
        _gains_if_added(
            score,
            compute,
            full,
            node,
            parents,
            state.candidates.items[slot : slot + 1],
            slide.gains,
        )
        if slide.gains[0] <= _LEAST_GAIN:
            return total
        insert(parents, state.n_required[node], other)
    return _grow_shrink(score, compute, full, state, slide, node, parents)


@subkernel
def _sort_neighbors(state: Ordering, node: int, path: np.ndarray) -> tuple[int, int]:
    """List a node's neighbours by position. Return how many there are, and how many precede it."""
    count = n_earlier = 0
    for slot in range(state.neighbors.starts[node], state.neighbors.starts[node + 1]):
        other, index = state.neighbors.items[slot], count
        while index > 0 and state.positions[path[index - 1]] > state.positions[other]:
            path[index] = path[index - 1]
            index -= 1
        path[index] = other
        count += 1
        n_earlier += state.positions[other] < state.positions[node]
    return count, n_earlier


@subkernel
def _place(state: Ordering, node: int, path: np.ndarray, gap: int, fraction: float) -> None:
    """Put a node after the first ``gap`` of its neighbours and before the rest."""
    low = state.positions[path[gap - 1]] if gap > 0 else state.positions[path[0]] - 1
    high = state.positions[path[gap]] if gap < len(path) else state.positions[path[gap - 1]] + 1
    state.positions[node] = low + fraction * (high - low)


@subkernel
def _is_required(state: Ordering, parent: int, node: int) -> bool:
    return 0 <= index_of(state.graph[node], parent) < state.n_required[node]


@inlined
def _slide(
    score: QuickScore,
    compute: Compute | None,
    full: FullScore | None,
    state: Ordering,
    slide: Slide,
    node: int,
    noise: float,
    patience: float,
    key: np.uint64,
) -> None:
    """Move a node to its best place, up to noise, among those it reaches with little loss."""
    count, home = _sort_neighbors(state, node, slide.path)
    if count == 0:
        return
    path = slide.path[:count]
    best_gap, best_gain = home, noise * gumbel(key, home)
    for direction in range(-1, 2, 2):
        parents, total, gain = state.graph[node], state.scores[node], 0.0
        step = home + min(direction, 0)
        while 0 <= step < count and gain > -patience:
            other, gap = path[step], step + max(direction, 0)
            if _is_required(state, other, node) or _is_required(state, node, other):
                break
            _place(state, node, path, gap, 0.5)
            assign(slide.graphs[step, 0], parents)
            assign(slide.graphs[step, 1], state.graph[other])
            parents = slide.graphs[step, 0]
            own = _refit(score, compute, full, state, slide, node, parents, total, other)
            before = state.scores[other]
            theirs = _refit(
                score, compute, full, state, slide, other, slide.graphs[step, 1], before, node
            )
            slide.scores[step, 0], slide.scores[step, 1] = own, theirs
            gain += own - total + theirs - before
            total = own
            noisy = gain + noise * gumbel(key, gap)
            if noisy > best_gain:
                best_gap, best_gain = gap, noisy
            step += direction

    _place(state, node, path, best_gap, 0.25 + uniform(key, count + 1) / 2)
    for step in range(min(best_gap, home), max(best_gap, home)):
        assign(state.graph[path[step]], slide.graphs[step, 1])
        state.scores[path[step]] = slide.scores[step, 1]
    if best_gap != home:
        last = best_gap - (best_gap > home)
        assign(state.graph[node], slide.graphs[last, 0])
        state.scores[node] = slide.scores[last, 0]


@kernel
def improve(
    score: QuickScore,
    compute: Compute | None,
    full: FullScore | None,
    state: Ordering,
    slide: Slide,
    nodes: np.ndarray,
    noise: float,
    patience: float,
    seed: int,
) -> None:
    """Slide each of the nodes in turn. With no ``patience``, only refit their parents."""
    for index in range(len(nodes)):
        node = nodes[index]
        if patience > 0:
            limit = patience * (2 + state.graph[node, SIZE]) + 4 * noise
            _slide(
                score, compute, full, state, slide, node, noise, limit, mix(np.uint64(seed), node)
            )
        else:
            parents = state.graph[node]
            state.scores[node] = _grow_shrink(score, compute, full, state, slide, node, parents)
