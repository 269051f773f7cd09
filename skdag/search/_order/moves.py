"""Metropolis-Hastings proposals over DAGs.

A proposal writes new parents for its node to ``chain.trial[0]``, and for a second node, if it has
one, to ``chain.trial[1]``. It returns the rise in log posterior above which it is accepted:
infinity if it is refused outright. The quick score screens proposals and shapes them, so that few
need the full score, and the threshold corrects for that exactly: delayed acceptance (Christen and
Fox, 2005). If a move passes the screen with chance ``a`` and its reverse with ``b``, it is accepted
where ``log(draw) < log(a)`` and ``log(draw) < rise + log(b)``, which keeps detailed balance.
"""

import math
from typing import NamedTuple

import numpy as np

from skdag._graph.parents import (
    SIZE,
    Lists,
    are_equal,
    assign,
    closes_cycle,
    find,
    has_detour,
    index_of,
    insert,
    remove,
)
from skdag._numba.compile import inlined, subkernel
from skdag._numba.random import gumbel, log_bound, uniform
from skdag._numba.structs import struct
from skdag._score.quick import QuickScore, gains_if_added, gains_if_dropped


@struct
class Chain(NamedTuple):
    """The state of a chain, and scratch space. A slot is one candidate parent of one node."""

    graph: np.ndarray
    scores: np.ndarray
    degrees: np.ndarray  # each node's numbers of children and of parent nodes
    n_required: np.ndarray
    candidates: Lists
    slot_gains: np.ndarray  # the quick gain of adding each slot's arrow; NaN if out of date
    active_moves: np.ndarray  # by slot: a bit for each kind of move that has stood a chance
    trial: np.ndarray  # four parent sets
    gains: np.ndarray  # a row for each of them
    movable: np.ndarray
    search: np.ndarray


@subkernel
def _log_chance_of_dropping(score: QuickScore, gain: float) -> float:
    """Screen leniently: the quick score can want an edge that the full score does not.

    Any bound is exact, and only sets the cost. No draw is below ``exp(-37)``, and the two scores
    differ by an amount that grows with the rows, here allowed a twentieth of a nat for each.
    """
    return min(40 + score.work.sizes[0] / 20 - gain, 0.0)


@inlined
def propose_adding(score: QuickScore, chain: Chain, node: int, slot: int, log_draw: float) -> float:
    """Add a slot's arrow."""
    parent = chain.candidates.items[slot]
    if chain.slot_gains[slot] <= log_draw or closes_cycle(chain.graph, parent, node, chain.search):
        return math.inf
    assign(chain.trial[0], chain.graph[node])
    insert(chain.trial[0], chain.n_required[node], parent)
    return log_draw - _log_chance_of_dropping(score, chain.slot_gains[slot])


@subkernel
def propose_dropping(
    score: QuickScore, chain: Chain, node: int, slot: int, log_draw: float
) -> float:
    """Drop a slot's arrow."""
    parent, parents = chain.candidates.items[slot : slot + 1], chain.trial[0]
    assign(parents, chain.graph[node])
    remove(parents, index_of(parents, parent[0]))
    gains_if_added(score, node, parents, parent, chain.gains[0])
    gain = chain.gains[0, 0]
    return (
        log_draw - min(gain, 0.0) if log_draw < _log_chance_of_dropping(score, gain) else math.inf
    )


@subkernel
def propose_swapping(score: QuickScore, chain: Chain, node: int, key: np.uint64) -> float:
    """Replace a random parent by a candidate drawn in proportion to its quick weight."""
    parents, gains, n_required = chain.trial[0], chain.gains[0], chain.n_required[node]
    assign(parents, chain.graph[node])
    if parents[SIZE] == n_required:
        return math.inf
    index = n_required + int(uniform(key, 0) * (parents[SIZE] - n_required))
    old = parents[index]
    remove(parents, index)
    first, stop = chain.candidates.starts[node], chain.candidates.starts[node + 1]
    others = chain.candidates.items[first:stop]
    gains_if_added(score, node, parents, others, gains)
    old_gain = gains[find(chain.candidates, node, old) - first]
    new, new_gain, best = old, old_gain, old_gain + gumbel(key, 2 + old)
    for place in range(len(others)):
        # Gumbel noise is below ``-log(1 - draw)``, which rules most out without a logarithm.
        if gains[place] - log_bound(1 - uniform(key, 2 + others[place])) > best:
            noisy = gains[place] + gumbel(key, 2 + others[place])
            if noisy > best and index_of(parents, others[place]) < 0:
                new, new_gain, best = others[place], gains[place], noisy
    if new == old or closes_cycle(chain.graph, new, node, chain.search):
        return math.inf
    insert(parents, n_required, new)
    return math.log(uniform(key, 1)) + new_gain - old_gain


@subkernel
def _share_parents(score: QuickScore, chain: Chain, source: int, target: int) -> int:
    """Give two joined nodes all parents that either has and both may have, and list those.

    The source's set goes to ``trial[2]``, and the target's, without the source, to ``trial[3]``.
    Return the length of the list, or -1 if there is no room to join the nodes either way.
    """
    assign(chain.trial[2], chain.graph[source])
    assign(chain.trial[3], chain.graph[target])
    remove(chain.trial[3], index_of(chain.trial[3], source))
    count = 0
    for side in range(2):
        giver, taker = (source, target) if side == 0 else (target, source)
        taken = chain.trial[3 - side]
        for index in range(chain.n_required[giver], chain.graph[giver, SIZE]):
            parent = chain.graph[giver, index]
            if parent == taker or find(chain.candidates, taker, parent) < 0:
                continue
            if index_of(taken, parent) < 0:
                if taken[SIZE] >= len(taken) - 2:
                    return -1
                insert(taken, chain.n_required[taker], parent)
            elif side == 1:
                continue
            chain.movable[count] = parent
            count += 1
    starts = score.work.starts
    for side in range(2):
        other, parents = (target if side == 0 else source), chain.trial[2 + side]
        n_columns = starts[other + 1] - starts[other]
        for index in range(parents[SIZE]):
            n_columns += starts[parents[index] + 1] - starts[parents[index]]
        if n_columns > score.max_columns or parents[SIZE] >= len(parents) - 1:
            return -1
    return count


@subkernel
def _allocate_parents(
    score: QuickScore,
    chain: Chain,
    source: int,
    target: int,
    reverse: bool,
    count: int,
    key: np.uint64,
    draw: bool,
) -> float:
    """Allocate each shared parent to one node or both, and return the log chance of the allocation.

    Without ``draw`` it is the graph's. With it, called next, it is drawn into two trial sets.
    """
    for side in range(2):
        node, other = (source, target) if side == 0 else (target, source)
        assign(chain.trial[side], chain.trial[2 + side])
        if (side == 0) == reverse:
            insert(chain.trial[side], chain.n_required[node], other)
        if count > 0 and (reverse or not draw):  # or those of the way back still hold
            gains_if_dropped(score, node, chain.trial[side], chain.gains[side])
            for index in range(count):
                place = index_of(chain.trial[side], chain.movable[index])
                chain.gains[2 + side, index] = chain.gains[side, place]

    log_chance = 0.0
    for index in range(count):
        parent = chain.movable[index]
        # A chain leaves an allocation only as often as it would draw it, hence the floor.
        off_source = math.exp(max(chain.gains[2, index], -12.0))
        off_target = math.exp(max(chain.gains[3, index], -12.0))
        total = 1 + off_source + off_target
        if draw:
            point = uniform(key, 2 + parent) * total
            dropped = 0 if point < off_source else 1 if point < off_source + off_target else 2
            if dropped < 2:
                remove(chain.trial[dropped], index_of(chain.trial[dropped], parent))
        elif index_of(chain.graph[source], parent) < 0:
            dropped = 0
        else:
            dropped = 1 if index_of(chain.graph[target], parent) < 0 else 2
        log_chance += math.log((off_source, off_target, 1.0)[dropped] / total)
    return log_chance


@subkernel
def propose_reallocation(
    score: QuickScore, chain: Chain, source: int, target: int, key: np.uint64
) -> float:
    """Reverse an arrow, most times, and allocate the two nodes' parents between them anew.

    With no other path from source to target, no allocation can close a cycle.
    """
    reverse = uniform(key, 0) < 0.8
    if reverse and find(chain.candidates, source, target) < 0:
        return math.inf
    count = _share_parents(score, chain, source, target)
    if count < (0 if reverse else 1):
        return math.inf
    if chain.graph[target, SIZE] > 1 and has_detour(chain.graph, source, target, chain.search):
        return math.inf
    back = _allocate_parents(score, chain, source, target, False, count, key, False)
    forth = _allocate_parents(score, chain, source, target, reverse, count, key, True)
    if are_equal(chain.trial[0], chain.graph[source]) and are_equal(
        chain.trial[1], chain.graph[target]
    ):
        return math.inf
    return math.log(uniform(key, 1)) + forth - back
