"""A Markov chain over path diagrams that visits each node in turn.

A node's weight is the full score of its parents, times a Bayes factor for each sibling. Given
the other nodes' errors, choosing its marks is variable selection in one regression.
"""

import math
from typing import NamedTuple

import numpy as np

from skdag._confounding.diagram import (
    CHILD,
    NONE,
    PARENT,
    SIBLING,
    Diagram,
    Slots,
    mark_between,
    set_mark,
)
from skdag._confounding.prior import PairPrior
from skdag._confounding.regression import Errors, Local, measure_siblings, refit, visit
from skdag._graph.parents import SIZE, has_detour
from skdag._numba.compile import inlined, kernel, subkernel
from skdag._numba.random import mix, uniform
from skdag._numba.structs import struct
from skdag._score.full import FullScore, cached_score

ERROR_SPREAD = 0.5  # between variables: the variance of an error's share, over its squared mean
_VISIBLE = 2.0  # standard errors
_HOPELESS = 15.0  # nats behind, past which a mark is not worth a search for cycles
_REVERSING = 0.3  # the share of turns that try to reverse an arrow, which costs three visits


@struct
class Chain(NamedTuple):
    """The state of a chain, and scratch space."""

    slots: Slots
    diagram: Diagram
    errors: Errors
    local: Local
    prior: PairPrior
    size: float
    max_columns: int
    gains: np.ndarray  # by slot: a sibling's gain for each row, when it was last measured
    unmeasured: np.ndarray  # likewise: the chance that its pair is no leak
    old_marks: np.ndarray  # [side, slot]: before the move on trial
    new_marks: np.ndarray
    weights: np.ndarray  # by mark
    search: np.ndarray


@subkernel
def _weigh_pair(chain: Chain, slot: int, df: int, is_closed: bool) -> float:
    """Return the log odds of a pair against nothing, from its gain.

    Its association is normal: around zero for a cause that was not measured, and around the leak
    for one that was measured with an error.
    """
    prior, gain = chain.prior, chain.size * chain.slots.scales[slot] * max(chain.gains[slot], 0.0)
    spread = chain.size * prior.variance / df  # in sampling variances
    unmeasured = gain * spread / (1 + spread) - df / 2 * math.log1p(spread)
    unmeasured += prior.closing_log_odds if is_closed else prior.log_odds

    expected = math.sqrt(chain.size) * chain.slots.leaks[slot]
    variance = 1 + ERROR_SPREAD * expected**2
    seen = math.sqrt(max(2 * gain - (df - 1), 0.0))  # less chance's part in the other directions
    leaked = (seen**2 - (seen - expected) ** 2 / variance - math.log(variance)) / 2
    # A leak too small to be seen is no different from nothing, which has a mark of its own.
    leaked += math.log(expected**2 / (expected**2 + _VISIBLE**2) + 1e-300)
    chain.unmeasured[slot] = 1 / (1 + math.exp(min(leaked - unmeasured, 700.0)))
    return max(unmeasured, leaked) + math.log1p(math.exp(-abs(unmeasured - leaked)))


@subkernel
def _weigh_siblings(chain: Chain, node: int) -> float:
    """Return the log Bayes factor and prior odds of a node's siblings, if there is room for all."""
    slots, marks, starts = chain.slots, chain.diagram.marks, chain.local.starts
    first, stop = slots.neighbors.starts[node], slots.neighbors.starts[node + 1]
    n_columns = n_siblings = 0
    for slot in range(first, stop):
        other = slots.neighbors.items[slot]
        n_columns += (starts[other + 1] - starts[other]) * (NONE < marks[slot] < CHILD)
        n_siblings += marks[slot] == SIBLING
    n_optional = chain.diagram.graph[node, SIZE] - slots.n_required[node]
    if n_columns > chain.max_columns and n_siblings + n_optional > 0:
        return -math.inf
    if n_siblings == 0:
        return 0.0
    measure_siblings(chain.local, slots, marks, node, chain.gains)
    total = 0.0
    for slot in range(first, stop):
        if marks[slot] == SIBLING:
            other = slots.neighbors.items[slot]
            df = (starts[other + 1] - starts[other]) * (starts[node + 1] - starts[node])
            is_closed = False
            for earlier in range(first, slot):
                if marks[earlier] == SIBLING:
                    third = slots.neighbors.items[earlier]
                    is_closed |= mark_between(slots, marks, other, third) == SIBLING
            total += _weigh_pair(chain, slot, df, is_closed) - slots.costs[slot]
    return total


@subkernel
def _weigh(full: FullScore, chain: Chain, node: int) -> float:
    """Return the log weight of a node's marks, but for the degrees' part."""
    siblings = _weigh_siblings(chain, node)
    if siblings == -math.inf:
        return siblings
    return siblings + cached_score(full, node, chain.diagram.graph[node])


@subkernel
def _closes_cycle(chain: Chain, node: int, slot: int) -> bool:
    other, graph = chain.slots.neighbors.items[slot], chain.diagram.graph
    return other < len(graph) and has_detour(graph, node, other, chain.search)


@subkernel
def _redraw(full: FullScore, chain: Chain, node: int, slot: int, draw: float, forced: int) -> float:
    """Draw one mark given all others, or set it to ``forced``. Return the log chance of it."""
    slots, diagram, weights = chain.slots, chain.diagram, chain.weights
    degree_weights, old = full.model.prior.degree_weights, diagram.marks[slot]
    change, best = 0.0, -math.inf
    for mark in (NONE, SIBLING, PARENT):
        weights[mark] = -math.inf
        if slots.allowed[slot] >> mark & 1:
            change += set_mark(slots, diagram, degree_weights, node, slot, mark)
            weight = change + _weigh(full, chain, node)
            is_new_arrow = mark == PARENT and old != PARENT
            if is_new_arrow and (weight < best - _HOPELESS or _closes_cycle(chain, node, slot)):
                continue
            weights[mark], best = weight, max(best, weight)
    total, drawn = 0.0, old
    for mark in range(CHILD if best > -math.inf else 0):
        total += math.exp(weights[mark] - best)
    left = draw * total
    for mark in range(CHILD if total > 0 else 0):
        left -= math.exp(weights[mark] - best)
        if left < 0:
            drawn = mark
            break
    drawn = forced if forced >= 0 else drawn
    set_mark(slots, diagram, degree_weights, node, slot, drawn)
    return weights[drawn] - best - math.log(total) if total > 0 else -math.inf


@subkernel
def _restore(full: FullScore, chain: Chain, node: int, marks: np.ndarray) -> float:
    """Give a node these parents and siblings. Return the change in the degrees' log weights."""
    slots, change = chain.slots, 0.0
    for slot in range(slots.neighbors.starts[node], slots.neighbors.starts[node + 1]):
        if chain.diagram.marks[slot] != marks[slot]:
            weights = full.model.prior.degree_weights
            change += set_mark(slots, chain.diagram, weights, node, slot, marks[slot])
    return change


@subkernel
def _switch(
    full: FullScore, chain: Chain, node: int, slot: int, key: np.uint64, side: int
) -> float:
    """Turn a parent into a sibling or back, and return the log ratio for Metropolis and Hastings.

    An arrow that stands for a pair needs further edges, which cancel what it passes on from its
    source's own causes. So the marks of those causes are drawn again in one Gibbs scan.
    """
    slots, marks = chain.slots, chain.diagram.marks
    first, stop = slots.neighbors.starts[node], slots.neighbors.starts[node + 1]
    old, new, other = chain.old_marks[side], chain.new_marks, slots.neighbors.items[slot]
    for each in range(first, stop):
        old[each] = marks[each]
    ratio = -_weigh(full, chain, node)
    for is_back in (False, True):
        switched = PARENT + SIBLING - marks[slot]
        set_mark(slots, chain.diagram, full.model.prior.degree_weights, node, slot, switched)
        for each in range(first, stop):
            cause = mark_between(slots, marks, other, slots.neighbors.items[each])
            if NONE < cause < CHILD and marks[each] != CHILD and slots.allowed[each] >> NONE & 1:
                forced = old[each] if is_back else -1
                chance = _redraw(full, chain, node, each, uniform(key, each), forced)
                ratio += chance if is_back else -chance
        for each in range(first, first if is_back else stop):
            new[each] = marks[each]
    return ratio + _restore(full, chain, node, new) + _weigh(full, chain, node)


@inlined
def _try_reversing(full: FullScore, chain: Chain, node: int, slot: int, key: np.uint64) -> None:
    """Reverse an arrow into a node, by way of a pair whose own weight cancels."""
    slots, marks, local, errors = chain.slots, chain.diagram.marks, chain.local, chain.errors
    other, mirror = slots.neighbors.items[slot], slots.mirrors[slot]
    ratio = _switch(full, chain, node, slot, mix(key, 0), 0)
    if not _closes_cycle(chain, other, mirror):
        refit(local, errors, slots, marks, node)
        visit(local, errors, slots, marks, other)
        ratio += _switch(full, chain, other, mirror, mix(key, 1), 1)
        if ratio > math.log(uniform(key, 2)):
            refit(local, errors, slots, marks, other)
            visit(local, errors, slots, marks, node)
            return
        _restore(full, chain, other, chain.old_marks[1])
        visit(local, errors, slots, marks, node)
    _restore(full, chain, node, chain.old_marks[0])


@inlined
def _take_turn(full: FullScore, chain: Chain, node: int, key: np.uint64) -> None:
    slots, marks = chain.slots, chain.diagram.marks
    visit(chain.local, chain.errors, slots, marks, node)
    for slot in range(slots.neighbors.starts[node], slots.neighbors.starts[node + 1]):
        own, allowed = mix(key, slot), slots.allowed[slot]
        if marks[slot] == CHILD or not allowed >> NONE & 1:
            continue
        _redraw(full, chain, node, slot, uniform(own, -1), -1)
        if marks[slot] == NONE or not allowed >> SIBLING & 1:
            continue
        if uniform(own, -2) < _REVERSING:
            if marks[slot] == PARENT and allowed >> CHILD & 1:
                _try_reversing(full, chain, node, slot, own)
        elif marks[slot] == PARENT or (
            allowed >> PARENT & 1 and not _closes_cycle(chain, node, slot)
        ):
            ratio = _switch(full, chain, node, slot, own, 0)
            if not ratio > math.log(uniform(own, -3)):
                _restore(full, chain, node, chain.old_marks[0])
    _weigh_siblings(chain, node)  # for its gains


@kernel
def advance(
    full: FullScore,
    chain: Chain,
    seed: int,
    turns: tuple[int, int],
    visits: np.ndarray,
) -> None:
    """Give the nodes turns, round and round. After each sweep, count the marks.

    A turn with a negative number only fits its node.
    """
    slots, marks, n_nodes = chain.slots, chain.diagram.marks, len(chain.diagram.graph)
    for turn in range(turns[0], turns[1]):
        node = turn % n_nodes
        if turn < 0:
            visit(chain.local, chain.errors, slots, marks, node)
        else:
            _take_turn(full, chain, node, mix(np.uint64(seed), turn))
        refit(chain.local, chain.errors, slots, marks, node)
        for slot in range(len(marks) if turn >= 0 and node == n_nodes - 1 else 0):
            visits[marks[slot], slot] += 1
