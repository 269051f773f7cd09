"""A Markov chain over DAGs that visits each candidate arrow in turn."""

import math

import numpy as np

from skdag._kernels.compile import inlined, kernel, subkernel
from skdag._kernels.full_score import Compute, FullScore, cached_score
from skdag._kernels.moves import (
    Chain,
    propose_adding,
    propose_dealing,
    propose_dropping,
    propose_swapping,
)
from skdag._kernels.parents import SIZE, assign, find, index_of
from skdag._kernels.quick_score import QuickScore, gains_if_added
from skdag._kernels.random import mix, uniform

# The chance of trying a move in a sweep. It is below 1, or sure moves would fall into a rhythm.
_LIVELY, _QUIET = 0.8, 0.2
_SWAP, _TOGGLE, _DEAL = range(3)


@subkernel
def _count_children(
    n_children: np.ndarray, weights: np.ndarray, parents: np.ndarray, change: int
) -> float:
    """Give each parent one child more or fewer, and return the change in log prior."""
    total = 0.0
    for index in range(parents[SIZE]):
        parent = parents[index]
        if parent < len(n_children):
            total += change * weights[n_children[parent] + min(change, 0)]
            n_children[parent] += change
    return total


@subkernel
def _commit(chain: Chain, node: int, parents: np.ndarray, score: float) -> None:
    for side in range(2):
        held, other = (parents, chain.graph[node]) if side else (chain.graph[node], parents)
        for index in range(chain.n_required[node], held[SIZE]):
            if index_of(other, held[index]) < 0:
                chain.is_lively[find(chain.candidates, node, held[index])] = True
    assign(chain.graph[node], parents)
    chain.scores[node], chain.is_stale[node] = score, True


@inlined
def _propose(
    quick: QuickScore, chain: Chain, move: int, node: int, slot: int, key: np.uint64
) -> tuple[float, int, int]:
    """Return a move's threshold and the nodes that it changes; the second may be -1."""
    if move == _SWAP:
        return propose_swapping(quick, chain, node, key), node, -1
    other = chain.candidates.items[slot]
    if move == _DEAL:
        source, target = (other, node) if index_of(chain.graph[node], other) >= 0 else (node, other)
        return propose_dealing(quick, chain, source, target, key), source, target
    log_draw = math.log(uniform(key, 0))
    if index_of(chain.graph[node], other) >= 0:
        return propose_dropping(quick, chain, node, slot, log_draw), node, -1
    if log_draw < chain.slot_gains[slot]:
        return propose_adding(chain, node, slot, log_draw), node, -1
    return math.inf, node, -1


@inlined
def _decide(compute: Compute, full: FullScore, chain: Chain, threshold: float, first: int, second: int) -> None:
    """Accept the trial parent sets if they raise the log posterior by more than the threshold."""
    nodes, n_changed, rise = (first, second), 1 + (second >= 0), 0.0
    weights, scores = full.model.prior.child_weights, chain.gains[0]
    for side in range(n_changed):
        node, parents = nodes[side], chain.trial[side]
        scores[side] = cached_score(compute, full, node, parents)
        rise += scores[side] - chain.scores[node]
        rise += _count_children(chain.n_children, weights, chain.graph[node], -1)
        rise += _count_children(chain.n_children, weights, parents, 1)
    for side in range(n_changed):
        if rise > threshold:
            _commit(chain, nodes[side], chain.trial[side], scores[side])
        else:
            _count_children(chain.n_children, weights, chain.trial[side], -1)
            _count_children(chain.n_children, weights, chain.graph[nodes[side]], 1)


@subkernel
def _is_due(chain: Chain, move: int, node: int, slot: int, key: np.uint64) -> bool:
    """Tell, at little cost, whether a move is worth proposing now."""
    draw = uniform(key, -2)
    if move == _SWAP:
        return draw < _QUIET
    other = chain.candidates.items[slot]
    is_held = index_of(chain.graph[node], other) >= 0
    if move == _TOGGLE:
        gain = chain.slot_gains[slot]
        if not is_held and gain < 0 and uniform(key, 0) * (1 - gain) ** 3 > 27 / math.e**2:
            return False  # a bound on exp(gain) refuses it without a logarithm
        return draw < (_LIVELY if chain.is_lively[slot] else _QUIET)
    # A pair is dealt from the slot of its lower node, whichever way its arrow points.
    if other >= len(chain.graph) or not (is_held or index_of(chain.graph[other], node) >= 0):
        return False
    if other < node and find(chain.candidates, other, node) >= 0:
        return False
    return draw < (_LIVELY if chain.is_lively[slot] else _QUIET)


@kernel
def advance(
    quick: QuickScore,
    compute: Compute, full: FullScore,
    chain: Chain,
    seed: int,
    first_turn: int,
    last_turn: int,
    visits: np.ndarray,
) -> None:
    """Give the nodes turns, round and round. After each sweep, count the slots that are held."""
    starts, items = chain.candidates
    for turn in range(first_turn, last_turn):
        node, turn_key = turn % len(chain.graph), mix(np.uint64(seed), turn)
        first, stop = starts[node], starts[node + 1]
        for step in range(2 * first - 1, 2 * stop):  # one swap, then two moves for each slot
            slot, move = step >> 1, (_TOGGLE + (step & 1) if step >= 2 * first else _SWAP)
            if chain.is_stale[node]:
                gains = chain.slot_gains[first:stop]
                gains_if_added(quick, node, chain.graph[node], items[first:stop], gains)
                chain.is_stale[node] = False
            key = mix(turn_key, 2 * items[slot] + move if move != _SWAP else 0)
            if _is_due(chain, move, node, slot, key):
                threshold, changed, second = _propose(quick, chain, move, node, slot, key)
                if threshold < math.inf:
                    _decide(compute, full, chain, threshold, changed, second)
        if node == len(chain.graph) - 1:
            for child in range(len(chain.graph)):
                for index in range(chain.n_required[child], chain.graph[child, SIZE]):
                    visits[find(chain.candidates, child, chain.graph[child, index])] += 1
