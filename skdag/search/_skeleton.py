"""The skeleton stage of PenPC (Ha, Sun and Xie, 2016), which both published methods use.

Neighbourhood selection finds the moral graph, which also links two parents of a common child.
Such a pair is separated by the nodes around it, once their common children and those children's
descendants are left out. The stage looks for that set.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain, combinations, islice
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, triu

from skdag._graph.consensus import likeliest_dag
from skdag._graph.constraints import Constraints
from skdag._graph.sparse import from_arrows, parent_lists, to_arrows
from skdag._parallel import batches
from skdag.data import Dataset
from skdag.independence import CITest
from skdag.independence._logit import LogitTest
from skdag.neighborhood._base import Request
from skdag.search._base import Problem

MAX_SETS = 256  # tried for one pair in one pass
MAX_GIVEN = 30  # nodes in one conditioning set
_MAX_REACHED = 500  # nodes explored before all around a pair are taken to be connected

Pair = tuple[int, int]
Nodes = tuple[int, ...]
Graph = list[set[int]]
Candidates = Callable[[Dataset, Graph, int, int], Iterator[Nodes]]


class Skeleton(NamedTuple):
    """The fields of a :class:`Structure` that do not depend on directions."""

    pairs: csr_array
    neighborhoods: csr_array
    separating_sets: dict[Pair, Nodes]


def find_skeleton(problem: Problem) -> Skeleton:
    """Select neighbourhoods, and remove each pair that the test finds a separating set for."""
    data, constraints = problem.data, problem.constraints
    requests = [Request(node, own) for node, own in enumerate(data.instruments)]
    proposed = problem.selector.propose(data, requests, problem.workers)
    neighborhoods = from_arrows(proposed[proposed[:, 1] < data.n_nodes], data.n_nodes)
    if problem.selector.rule == "and":
        moral = neighborhoods.multiply(neighborhoods.T)
    else:
        moral = neighborhoods + neighborhoods.T
    required = _undirected(constraints.required, data.n_nodes)

    links = to_arrows(triu(moral > required))
    links = links[constraints.allows(*links.T) | constraints.allows(*links.T[::-1])]
    pairs = [(x, y) for x, y in links.tolist()]
    separating_sets = _separate(problem, _blanket_sets, _neighbours(moral + required), pairs)

    kept = _undirected([pair for pair in pairs if pair not in separating_sets], data.n_nodes)
    return Skeleton(kept + required, neighborhoods, separating_sets)


def apply_constraints(pairs: csr_array, constraints: Constraints) -> tuple[csr_array, csr_array]:
    """Return the pairs that a DAG can hold, and the arrows among them that cannot be reversed.

    A pair is lost only where the directions that the constraints leave form a cycle.
    """
    arrows = to_arrows(pairs)
    one_way = _undirected(arrows[~constraints.allows(*arrows.T)], pairs.shape[0])
    known = likeliest_dag(csr_array(pairs.shape), one_way, constraints)
    return (pairs > one_way) + known + known.T, known


def _separate(
    problem: Problem, candidates: Candidates, graph: Graph, pairs: list[Pair]
) -> dict[Pair, Nodes]:
    """Return a separating set for each pair that has one among its candidates."""
    shared = (problem.data, problem.ci_test, problem.alpha, candidates, graph)
    found = problem.workers.map("Testing pairs", _separate_batch, list(batches(pairs, 32)), *shared)
    return dict(chain.from_iterable(found))


def _separate_batch(
    data: Dataset,
    test: CITest,
    alpha: float,
    candidates: Candidates,
    graph: Graph,
    pairs: Sequence[Pair],
) -> list[tuple[Pair, Nodes]]:
    found = []
    for pair in pairs:
        x, y = sorted(pair, key=lambda node: -data.n_levels[node])  # y is the simpler to model
        instruments = tuple(data.instruments_of(pair))
        sets = (nodes + instruments for nodes in islice(candidates(data, graph, x, y), MAX_SETS))
        if isinstance(test, LogitTest):
            sets = test.shortlist(data, x, y, sets)
        for given in sets:
            if test.is_independent(data, x, y, given, alpha):
                found.append((pair, given[: len(given) - len(instruments)]))
                break
    return found


def _blanket_sets(data: Dataset, moral: Graph, x: int, y: int) -> Iterator[Nodes]:
    """Yield no nodes, then the nodes around a pair with ever more of them left out."""
    yield ()
    around = (moral[x] | moral[y]) - {x, y}
    optional = sorted(_possible_descendants(moral, x, y, around))
    for size in range(len(optional) + 1):
        for left_out in combinations(optional, size):
            if size < len(around):
                yield tuple(sorted(around.difference(left_out)))


def _possible_descendants(moral: Graph, x: int, y: int, around: set[int]) -> set[int]:
    """Return those of ``around`` that a path avoiding the pair joins to a common neighbour."""
    frontier = moral[x] & moral[y]
    reached = frontier | {x, y}
    while frontier and not around <= reached:
        if len(reached) > _MAX_REACHED:
            return around
        frontier = set().union(*(moral[node] for node in frontier)) - reached
        reached |= frontier
    return around & reached


def _undirected(pairs: Sequence[Pair] | np.ndarray, n_nodes: int) -> csr_array:
    graph = from_arrows(pairs, n_nodes)
    return graph + graph.T


def _neighbours(graph: csr_array) -> Graph:
    return [set(nodes) for nodes in parent_lists(graph)]
