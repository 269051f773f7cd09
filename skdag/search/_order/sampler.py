"""A Markov chain over DAGs that visits each candidate arrow in turn."""

import math

import numpy as np

from skdag._graph.parents import SIZE, Lists, assign, find, index_of
from skdag._numba.compile import inlined, kernel, subkernel
from skdag._numba.random import log_bound, mix, uniform
from skdag._score.full import FullScore, cached_score
from skdag._score.quick import QuickScore, gains_if_added
from skdag.search._order.moves import (
    Chain,
    propose_adding,
    propose_dropping,
    propose_reallocation,
    propose_swapping,
)

_SWAP, _TOGGLE, _REALLOCATE = range(3)
# A move becomes active if its quick gain is this close to 0, or if it is this near to acceptance.
# Waiting for an acceptance would cut short the first stay of each unlikely arrow.
_CLOSE, _NEAR = 3.0, 1.5


@subkernel
def _count_arrows(
    degrees: np.ndarray, weights: np.ndarray, node: int, parents: np.ndarray, change: int
) -> float:
    """Count a node's incoming arrows in or out, and return the change in log prior."""
    total = 0.0
    for index in range(parents[SIZE]):
        if parents[index] < len(degrees):
            for side in range(2):
                own = degrees[node if side else parents[index]]
                total -= weights[side, own[side]] + weights[2, own[0] + own[1]]
                own[side] += change
                total += weights[side, own[side]] + weights[2, own[0] + own[1]]
    return total


@inlined
def _commit(chain: Chain, node: int, parents: np.ndarray, score: float) -> None:
    assign(chain.graph[node], parents)
    chain.scores[node] = score
    for slot in range(chain.candidates.starts[node], chain.candidates.starts[node + 1]):
        chain.slot_gains[slot] = math.nan


@subkernel
def _owns_pair(graph: np.ndarray, candidates: Lists, node: int, other: int) -> bool:
    """Tell whether two nodes are joined, and this is the slot that their reallocations belong to.

    It is the lower node's whichever way the arrow points, so that the same move can undo one.
    """
    if other >= len(graph) or max(index_of(graph[node], other), index_of(graph[other], node)) < 0:
        return False
    return node < other or find(candidates, other, node) < 0


@inlined
def _propose(
    quick: QuickScore, chain: Chain, move: int, node: int, slot: int, key: np.uint64
) -> tuple[float, int, int]:
    """Return a move's threshold and the nodes that it changes; the second may be -1."""
    threshold, first, second = math.inf, node, -1
    other = chain.candidates.items[slot]
    is_held = index_of(chain.graph[node], other) >= 0
    if move == _SWAP:
        threshold = propose_swapping(quick, chain, node, key)
    elif move == _TOGGLE and is_held:
        threshold = propose_dropping(quick, chain, node, slot, math.log(uniform(key, 0)))
    elif move == _TOGGLE:
        if math.isnan(chain.slot_gains[slot]):
            _update_gains(quick, chain, node, slot, slot + 1)
        if chain.slot_gains[slot] > log_bound(uniform(key, 0)):
            threshold = propose_adding(quick, chain, node, slot, math.log(uniform(key, 0)))
    elif _owns_pair(chain.graph, chain.candidates, node, other):
        first, second = (other, node) if is_held else (node, other)
        threshold = propose_reallocation(quick, chain, first, second, key)
    return threshold, first, second


@inlined
def _update_gains(quick: QuickScore, chain: Chain, node: int, first: int, stop: int) -> None:
    others, gains = chain.candidates.items[first:stop], chain.slot_gains[first:stop]
    gains_if_added(quick, node, chain.graph[node], others, gains)


@inlined
def _decide(full: FullScore, chain: Chain, threshold: float, first: int, second: int) -> float:
    """Accept the trial parent sets if they raise the log posterior by more than the threshold.

    Return by how much more they do.
    """
    nodes, n_changed, rise = (first, second), 1 + (second >= 0), 0.0
    weights, scores = full.model.prior.degree_weights, chain.gains[0]
    for side in range(n_changed):
        node, parents = nodes[side], chain.trial[side]
        scores[side] = cached_score(full, node, parents)
        rise += scores[side] - chain.scores[node]
        rise += _count_arrows(chain.degrees, weights, node, chain.graph[node], -1)
        rise += _count_arrows(chain.degrees, weights, node, parents, 1)
    for side in range(n_changed):
        node = nodes[side]
        if rise > threshold:
            _commit(chain, node, chain.trial[side], scores[side])
        else:
            _count_arrows(chain.degrees, weights, node, chain.trial[side], -1)
            _count_arrows(chain.degrees, weights, node, chain.graph[node], 1)
    return rise - threshold


@kernel
def advance(
    quick: QuickScore,
    full: FullScore,
    chain: Chain,
    seed: int,
    thoroughness: float,
    turns: tuple[int, int],
    visits: np.ndarray,
) -> None:
    """Give the nodes turns, round and round. After each sweep, count the slots that are held.

    Most moves are never accepted. So a turn tries all of a node's moves only with the chance
    ``thoroughness``, and otherwise the active ones, which have stood a chance.
    """
    starts, items = chain.candidates.starts, chain.candidates.items
    for turn in range(turns[0], turns[1]):
        node, turn_key = turn % len(chain.graph), mix(np.uint64(seed), turn)
        first, stop = starts[node], starts[node + 1]
        is_thorough = first < stop and uniform(turn_key, -2) < thoroughness
        if is_thorough:
            _update_gains(quick, chain, node, first, stop)
        for slot in range(first, stop):
            moves = chain.active_moves[slot]
            if is_thorough:
                moves = 1 << _TOGGLE | 1 << _REALLOCATE | (slot == first) << _SWAP
                chain.active_moves[slot] |= (abs(chain.slot_gains[slot]) < _CLOSE) << _TOGGLE
            for move in range(3 if moves else 0):
                key = mix(turn_key, 3 * items[slot] + move)
                if moves >> move & 1 and key >> np.uint64(61):  # rest 1 in 8, to avoid a rhythm
                    threshold, changed, second = _propose(quick, chain, move, node, slot, key)
                    if threshold < math.inf:
                        margin = _decide(full, chain, threshold, changed, second)
                        chain.active_moves[slot] |= (margin > -_NEAR) << move
        if node == len(chain.graph) - 1:
            for child in range(len(chain.graph)):
                for index in range(chain.n_required[child], chain.graph[child, SIZE]):
                    visits[find(chain.candidates, child, chain.graph[child, index])] += 1
