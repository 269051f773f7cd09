"""The quick score: a Gaussian log-likelihood from the Gram matrix, less a penalty for each parent.

Categorical variables enter as their indicators. The order search maximises this score, and the
sampler uses it to propose moves.
"""

import math
from typing import NamedTuple

import numpy as np

from skdag._graph.parents import SIZE, family_key
from skdag._linear.lambdas import GramWork, factorize_family, lambda_of_parent, lambdas_if_added
from skdag._numba.cache import recall, remember
from skdag._numba.compile import subkernel
from skdag._numba.linalg import invert, log_det
from skdag._numba.random import mix
from skdag._numba.structs import struct
from skdag._score.tails import Tails, tail_cost
from skdag.data._doubts import Doubts, doubt_cost


@struct
class QuickScore(NamedTuple):
    """The quick score of one table."""

    work: GramWork
    max_columns: int  # that optional parents may bring a node's parents to
    edge_costs: np.ndarray  # by parent
    parameter_costs: np.ndarray  # by the number of coefficients of an edge
    tails: Tails
    doubts: Doubts
    # [node, parent] is set where a term may join the two, which this score cannot see. Such an
    # arrow is free here, and left to the full score. With no terms, there are no rows.
    is_hinted: np.ndarray
    cache: np.ndarray  # of changes in log-likelihood; one row if they are not worth keeping
    missed: np.ndarray  # the places, and the variables, that it lacked
    found: np.ndarray  # their values


@subkernel
def _width(score: QuickScore, variable: int) -> int:
    return score.work.starts[variable + 1] - score.work.starts[variable]


@subkernel
def _is_hinted(score: QuickScore, parent: int, node: int) -> bool:
    return len(score.is_hinted) > 0 and score.is_hinted[node, parent]


@subkernel
def _penalty(score: QuickScore, parent: int, node: int) -> float:
    if _is_hinted(score, parent, node):
        return 0.0
    n_coefficients = _width(score, parent) * _width(score, node)
    cost = score.edge_costs[parent] + score.parameter_costs[n_coefficients]
    return cost + tail_cost(score.tails, parent, node) + doubt_cost(score.doubts, parent, node)


@subkernel
def gain_by_chance(score: QuickScore, parent: int, node: int) -> float:
    """Return the expected gain from an unrelated parent: half a nat for each coefficient."""
    if _is_hinted(score, parent, node):
        return -1.0  # below any gain
    return _width(score, parent) * _width(score, node) / 2 - _penalty(score, parent, node)


@subkernel
def _fit_added(
    work: GramWork, node: int, parents: np.ndarray, variables: np.ndarray, out: np.ndarray
) -> None:
    """Write the change in log-likelihood from adding each variable."""
    for index in range(len(variables)):
        out[index] = 0.0
    for stratum in range(len(work.sizes)):
        lambdas_if_added(work, stratum, node, parents, variables)
        for index in range(len(variables)):
            out[index] -= work.sizes[stratum] / 2 * math.log(work.lambdas[index])


@subkernel
def _recall_added(
    score: QuickScore, node: int, parents: np.ndarray, variables: np.ndarray, out: np.ndarray
) -> None:
    """Write the same, and fit only what the cache lacks."""
    key, count = mix(family_key(node, parents), -2), 0
    for index in range(len(variables)):
        if not recall(score.cache, mix(key, variables[index]), out[index:]):
            score.missed[0, count], score.missed[1, count] = index, variables[index]
            count += 1
    if count > 0:
        _fit_added(score.work, node, parents, score.missed[1, :count], score.found)
    for index in range(count):
        out[score.missed[0, index]] = score.found[index]
        remember(score.cache, mix(key, score.missed[1, index]), score.found[index:])


@subkernel
def gains_if_added(
    score: QuickScore, node: int, parents: np.ndarray, variables: np.ndarray, out: np.ndarray
) -> None:
    """Write the change in score from adding each variable; minus infinity if there is no room."""
    if len(score.cache) > 1:
        _recall_added(score, node, parents, variables, out)
    else:
        _fit_added(score.work, node, parents, variables, out)
    room = score.max_columns if parents[SIZE] < len(parents) - 1 else 0
    for index in range(parents[SIZE]):
        room -= _width(score, parents[index])
    for index in range(len(variables)):
        has_room = _width(score, variables[index]) <= room
        out[index] -= _penalty(score, variables[index], node) if has_room else math.inf


@subkernel
def _fit_dropped(work: GramWork, node: int, parents: np.ndarray, out: np.ndarray) -> None:
    """Write the change in log-likelihood from dropping each parent, and then the log-likelihood."""
    for index in range(parents[SIZE] + 1):
        out[index] = 0.0
    for stratum in range(len(work.sizes)):
        n_given, size = factorize_family(work, stratum, node, parents)
        half_rows, first = work.sizes[stratum] / 2, 0
        out[parents[SIZE]] -= half_rows * log_det(work.factor, n_given, size)
        invert(work.factor, size)
        for index in range(parents[SIZE]):
            width = work.starts[parents[index] + 1] - work.starts[parents[index]]
            out[index] += half_rows * math.log(lambda_of_parent(work, first, width, n_given, size))
            first += width


@subkernel
def gains_if_dropped(score: QuickScore, node: int, parents: np.ndarray, out: np.ndarray) -> float:
    """Write the change in score from dropping each parent, and return the score."""
    key, n_cached = family_key(node, parents), (parents[SIZE] + 1) * (len(score.cache) > 1)
    is_known = n_cached > 0
    for index in range(n_cached):
        is_known = is_known and recall(score.cache, key + np.uint64(index), out[index:])
    if not is_known:
        _fit_dropped(score.work, node, parents, out)
        for index in range(n_cached):
            remember(score.cache, key + np.uint64(index), out[index:])
    total = out[parents[SIZE]]
    for index in range(parents[SIZE]):
        penalty = _penalty(score, parents[index], node)
        out[index], total = out[index] + penalty, total - penalty
    return total
