"""The skeleton stage of PenPC (Ha, Sun and Xie, 2016), which both published methods use.

It tests the selected pairs in passes. The graph is frozen during a pass, so pairs can be tested
in any order and in parallel.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, triu

from skdag._graph.consensus import likeliest_dag
from skdag._graph.constraints import Constraints
from skdag._graph.sparse import from_arrows, parent_lists, to_arrows
from skdag._linear.wilks import wilks_p_value
from skdag._parallel import batches
from skdag.data import Dataset
from skdag.independence import CITest
from skdag.independence._logit import LogitTest
from skdag.neighborhood._base import Request
from skdag.search._base import Problem
from skdag.search._conditioning import (
    MAX_GIVEN,
    Graphs,
    Neighbours,
    Nodes,
    blanket_sets,
    empty_set,
    has_room,
    parent_sets,
)

MAX_SETS = 256  # tried for one pair in one pass
_BLANKET_PASSES = (range(1), range(1, 2), range(2, 3), range(3, MAX_GIVEN + 1))
_PARENT_PASSES = (range(1, 3), range(3, 4), range(4, 5), range(5, 6), range(6, MAX_GIVEN + 1))

Pair = tuple[int, int]
Candidates = Callable[[Dataset, Graphs, int, int, range], Iterator[Nodes]]


class Skeleton(NamedTuple):
    """The fields of a :class:`Structure` that do not depend on directions."""

    pairs: csr_array
    neighborhoods: csr_array
    separating_sets: dict[Pair, Nodes]


def find_skeleton(problem: Problem) -> Skeleton:
    """Select neighbourhoods, and remove each pair that the test finds a separating set for."""
    data = problem.data
    requests = [Request(node, own) for node, own in enumerate(data.instruments)]
    proposed = problem.selector.propose(data, requests, problem.workers)
    neighborhoods = from_arrows(proposed[proposed[:, 1] < data.n_nodes], data.n_nodes)
    if problem.selector.rule == "and":
        pruning = _Pruning(problem, neighborhoods.multiply(neighborhoods.T))
    else:
        pruning = _Pruning(problem, neighborhoods + neighborhoods.T)

    pruning.run(empty_set, range(1), pruning.pairs)
    pruning.graphs = pruning.graphs._replace(dependent=pruning.graphs.current)
    for sizes in _BLANKET_PASSES:
        pruning.run(blanket_sets, sizes, pruning.pairs)
    # Where there were too many sets to leave out, the few to keep are a shorter way.
    for sizes in _PARENT_PASSES:
        pruning.run(parent_sets, sizes, pruning.pairs & pruning.unfinished)
    return Skeleton(pruning.skeleton(), neighborhoods, pruning.separating_sets)


def apply_constraints(pairs: csr_array, constraints: Constraints) -> tuple[csr_array, csr_array]:
    """Return the pairs that a DAG can hold, and the arrows among them that cannot be reversed.

    A pair is lost only where the directions that the constraints leave form a cycle.
    """
    arrows = to_arrows(pairs)
    one_way = _undirected(arrows[~constraints.allows(*arrows.T)], pairs.shape[0])
    known = likeliest_dag(csr_array(pairs.shape), one_way, constraints)
    return (pairs > one_way) + known + known.T, known


class _Pruning:
    """The pairs that are still to be separated, and what has been found so far."""

    def __init__(self, problem: Problem, selected: csr_array) -> None:
        self.problem = problem
        self.required = _undirected(problem.constraints.required, problem.data.n_nodes)
        links, allows = to_arrows(triu(selected > self.required)), problem.constraints.allows
        self.pairs = {(x, y) for x, y in links[allows(*links.T) | allows(*links.T[::-1])].tolist()}
        self.unfinished: set[Pair] = set()  # they had more candidates than a pass tries
        self.separating_sets: dict[Pair, Nodes] = {}
        moral = _neighbours(selected + self.required)
        self.graphs = Graphs(moral, moral, moral)

    def run(self, candidates: Candidates, sizes: range, pairs: Iterable[Pair]) -> None:
        """Make one pass over some of the pairs."""
        problem, ordered = self.problem, sorted(pairs)
        if not ordered:
            return
        plan = _Pass(problem.ci_test, problem.alpha, self.graphs, candidates, sizes)
        pieces = list(batches(ordered, 32))
        outcomes = problem.workers.map("Testing pairs", _test_pairs, pieces, problem.data, plan)
        for pair, (nodes, has_more) in zip(ordered, chain.from_iterable(outcomes), strict=True):
            if nodes is not None:
                self.separating_sets[pair] = nodes
                self.pairs.remove(pair)
            elif has_more:
                self.unfinished.add(pair)
        self.graphs = self.graphs._replace(current=_neighbours(self.skeleton()))

    def skeleton(self) -> csr_array:
        """Return the pairs that are left, and the required ones."""
        return _undirected(list(self.pairs), self.problem.data.n_nodes) + self.required


class _Pass(NamedTuple):
    test: CITest
    alpha: float
    graphs: Graphs
    candidates: Candidates
    sizes: range


def _test_pairs(
    data: Dataset, plan: _Pass, pairs: Sequence[Pair]
) -> list[tuple[Nodes | None, bool]]:
    """Return for each pair a separating set or None, and whether candidates were left untried."""
    outcomes = []
    for pair in pairs:
        x, y = sorted(pair, key=lambda node: -data.n_levels[node])  # y is the simpler to model
        candidates = plan.candidates(data, plan.graphs, x, y, plan.sizes)
        sets = list(islice(candidates, MAX_SETS))
        separating = _first_separating(data, plan, x, y, sets) if sets else None
        outcomes.append((separating, next(candidates, None) is not None))
    return outcomes


def _first_separating(
    data: Dataset, plan: _Pass, x: int, y: int, sets: Iterable[Nodes]
) -> Nodes | None:
    instruments = _confounding_instruments(data, x, y, plan.alpha)
    sets = (nodes + instruments for nodes in sets if has_room(data, nodes))
    if isinstance(plan.test, LogitTest):
        sets = plan.test.shortlist(data, x, y, sets)
    for given in sets:
        if plan.test.is_independent(data, x, y, given, plan.alpha):
            return given[: len(given) - len(instruments)]
    return None


def _confounding_instruments(data: Dataset, x: int, y: int, alpha: float) -> Nodes:
    """Return the instruments of either node that bear on the other too.

    Those are shared, linked or pleiotropic, and would leave a false edge. Conditioning on the
    rest is valid too, but it takes variance from the cause and so loses true edges.
    """
    found = {
        instrument
        for own, other in ((x, y), (y, x))
        for instrument in data.instruments[own]
        if instrument in data.instruments[other]
        or wilks_p_value(data, instrument, other, (own,)) < alpha
    }
    return tuple(sorted(found))


def _undirected(pairs: Sequence[Pair] | np.ndarray, n_nodes: int) -> csr_array:
    graph = from_arrows(pairs, n_nodes)
    return graph + graph.T


def _neighbours(graph: csr_array) -> Neighbours:
    return [set(nodes) for nodes in parent_lists(graph)]
