"""Structs, caches and the regressions behind the quick score."""

import gc
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pytest
from numba import njit
from scipy.sparse import csr_array

from skdag._graph.constraints import Constraints
from skdag._graph.sparse import from_arrows
from skdag._numba.cache import recall, remember
from skdag._numba.compile import _ENTRY_POINTS, _OPTIONS
from skdag._numba.structs import struct
from skdag._score.quick import gains_if_added, gains_if_dropped
from skdag._score.scoring import Cache, EdgeCosts, parameter_costs, quick_score
from skdag._score.space import Space, required_graph
from skdag.data import Dataset

compiled = njit(**_OPTIONS)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@struct
class Inner(NamedTuple):
    is_on: bool
    matrix: np.ndarray


@struct
class Outer(NamedTuple):
    scale: float
    inner: Inner
    out: np.ndarray


def test_a_kernel_reads_and_writes_through_nested_structs():
    @compiled
    def copy_row(outer):
        for column in range(outer.inner.matrix.shape[1]):
            outer.out[column] = outer.scale * outer.inner.matrix[outer.inner.is_on * 1, column]

    whole = np.arange(12.0).reshape(2, 6)
    for is_on, matrix in (True, whole), (False, whole[:, ::2]):
        out = np.zeros(matrix.shape[1])
        copy_row(Outer(2.0, Inner(is_on, matrix), out))
        np.testing.assert_array_equal(out, 2 * matrix[int(is_on)])


def test_a_full_cache_grows_up_to_its_limit_and_keeps_its_rows(rng):
    @compiled
    def swap(table, keys, values):
        for index in range(len(keys)):
            if not recall(table, keys[index], values[index:]):
                values[index] = index
                remember(table, keys[index], values[index:])
                values[index] = -1

    cache, values = Cache(100, 1, 300), np.zeros(128)
    keys = rng.integers(1, 2**50, 128, dtype=np.uint64) * np.uint64(128) + np.arange(
        128, dtype="u8"
    )
    assert len(cache.table()) == 128
    swap(cache.table(), keys, values)
    assert len(cache.table()) == 512
    swap(cache.table(), keys, values)
    np.testing.assert_array_equal(values, np.arange(128))
    swap(cache.table(), rng.integers(2**62, size=5000, dtype=np.uint64), np.zeros(5000))
    assert len(cache.table()) == 512


@pytest.mark.parametrize("is_cached", [False, True])
def test_quick_gains_are_those_of_least_squares_for_any_widths(rng, is_cached):
    n_levels, trait = np.array([0, 0, 2, 3, 5, 12]), rng.normal(size=(400, 1))
    values = trait + rng.normal(size=(400, 6))
    ranks = values.argsort(axis=0).argsort(axis=0)
    data = Dataset(np.where(n_levels, ranks * n_levels // 400, values), n_levels)
    none = Constraints.none(6)
    space = Space.within(csr_array(np.ones((6, 6))), required_graph(data, none), none)
    score = quick_score(data, space, EdgeCosts(1.0, 0.0))
    score = score if is_cached else score._replace(cache=np.zeros((1, 2), dtype=np.uint64))

    def by_least_squares(node, parents):
        own, given = data.block(node), data.block(*parents)
        left = own - given @ np.linalg.lstsq(given, own)[0]
        costs = 1 + parameter_costs(data, data.widths[list(parents)] * data.widths[node])
        return -200 * np.linalg.slogdet(left.T @ left / 400)[1] - costs.sum()

    for node in [*range(6)] * 2:  # the second time, from the cache
        others = [v for v in range(6) if v != node]
        for parents in combinations(others, 2):
            row, rest = np.array([*parents, 0, 0, 2]), np.setdiff1d(others, parents)
            added, dropped = np.zeros((2, 3))
            total = _both_ways(score, node, row, rest, added, dropped)
            assert total == pytest.approx(by_least_squares(node, parents))
            larger = [by_least_squares(node, (*parents, v)) for v in rest]
            smaller = [by_least_squares(node, [v]) for v in parents[::-1]]
            np.testing.assert_allclose(
                total + np.r_[added, dropped[:2]], larger + smaller, atol=1e-8
            )


@compiled
def _both_ways(score, node, parents, others, added, dropped):
    gains_if_added(score, node, parents, others, added)
    return gains_if_dropped(score, node, parents, dropped)


def test_compiling_leaves_the_garbage_collector_on():
    _ENTRY_POINTS.add(fresh := compiled(lambda: 1))
    assert (fresh(), gc.isenabled()) == (1, True)
    _ENTRY_POINTS.remove(fresh)


def test_repeated_arrows_count_once_or_add_up(rng):
    arrows, values = rng.integers(5, size=(40, 2)), rng.random(40)
    expected = csr_array((values, tuple(arrows.T)), shape=(5, 5)).toarray()
    np.testing.assert_allclose(from_arrows(arrows, 5, values).toarray(), expected)
    np.testing.assert_array_equal(from_arrows(arrows, 5).toarray(), expected > 0)
