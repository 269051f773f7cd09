"""Choose a node's parents among the candidates that precede it in an order."""

from typing import Any, NamedTuple

import numpy as np

from skdag._graph.parents import SIZE, Lists, find, index_of, insert, remove
from skdag._numba.compile import subkernel
from skdag._numba.structs import struct
from skdag._score.full import cached_score
from skdag._score.quick import QuickScore, gain_by_chance, gains_if_added, gains_if_dropped

_LEAST_GAIN = 1e-6

# The quick score, and either the full score, to use in its place, or None.
Score = tuple[QuickScore, Any]


@struct
class Choice(NamedTuple):
    """What each node may choose from, and scratch space."""

    positions: np.ndarray  # real numbers, so that a node can move without shifting the rest
    n_required: np.ndarray
    candidates: Lists
    earlier: np.ndarray
    gains: np.ndarray


@subkernel
def _try_adding(
    quick: QuickScore,
    full: Any,
    node: int,
    parents: np.ndarray,
    variables: np.ndarray,
    out: np.ndarray,
) -> None:
    gains_if_added(quick, node, parents, variables, out)
    if full is not None:
        total = cached_score(full, node, parents)
        for index in range(len(variables)):
            # One that does no better than chance would fail the test at the end anyway.
            if out[index] > gain_by_chance(quick, variables[index], node):
                insert(parents, full.model.n_required[node], variables[index])
                out[index] = cached_score(full, node, parents) - total
                remove(parents, index_of(parents, variables[index]))


@subkernel
def _try_dropping(
    quick: QuickScore, full: Any, node: int, parents: np.ndarray, out: np.ndarray
) -> float:
    if full is None:
        return gains_if_dropped(quick, node, parents, out)
    total, n_required = cached_score(full, node, parents), full.model.n_required[node]
    for index in range(n_required, parents[SIZE]):
        parent = parents[index]
        remove(parents, index)
        out[index] = cached_score(full, node, parents) - total
        insert(parents, n_required, parent)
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
def grow_shrink(score: Score, choice: Choice, node: int, parents: np.ndarray) -> float:
    """Add the best earlier candidate while one helps, then drop likewise. Return the score."""
    quick, full = score
    earlier, gains, count = choice.earlier, choice.gains, 0
    for slot in range(choice.candidates.starts[node], choice.candidates.starts[node + 1]):
        other = choice.candidates.items[slot]
        if choice.positions[other] < choice.positions[node] and index_of(parents, other) < 0:
            earlier[count] = other
            count += 1
    while count > 0:
        _try_adding(quick, full, node, parents, earlier[:count], gains)
        best = _best(gains, 0, count)
        if best < 0:
            break
        insert(parents, choice.n_required[node], earlier[best])
        count -= 1
        earlier[best] = earlier[count]
    while True:
        total = _try_dropping(quick, full, node, parents, gains)
        best = _best(gains, choice.n_required[node], parents[SIZE])
        if best < 0:
            return total
        remove(parents, best)


@subkernel
def refit(
    score: Score, choice: Choice, node: int, parents: np.ndarray, total: float, other: int
) -> float:
    """Update a parent set of score ``total`` after the node and ``other`` changed places.

    That takes a search only if a parent was lost, or if the new candidate helps.
    """
    quick, full = score
    if choice.positions[other] > choice.positions[node]:
        index = index_of(parents, other)
        if index < 0:
            return total
        remove(parents, index)
    else:
        slot = find(choice.candidates, node, other)
        if slot < 0:
            return total
        gained = choice.candidates.items[slot : slot + 1]
        _try_adding(quick, full, node, parents, gained, choice.gains)
        if choice.gains[0] <= _LEAST_GAIN:
            return total
        insert(parents, choice.n_required[node], other)
    return grow_shrink(score, choice, node, parents)
