"""Put the edges that a search over orders has found to the test."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from skdag._graph.consensus import median_dag
from skdag._graph.sparse import from_arrows, lookup, parent_lists, to_arrows
from skdag._parallel import batches
from skdag.data import Dataset
from skdag.independence import CITest
from skdag.search._base import Problem

SeparatingSets = dict[tuple[int, int], tuple[int, ...]]

_NOTABLE = 0.05  # the probability from which a pair outside the graph is tested too


class Family(NamedTuple):
    """A node and the edges to test at it."""

    node: int
    parents: tuple[int, ...]
    suspects: tuple[int, ...]  # the optional parents, least probable first
    runners_up: tuple[int, ...]  # possible parents that the graph leaves out


def prune(problem: Problem, runs: Sequence[csr_array]) -> tuple[list[csr_array], SeparatingSets]:
    """Set to zero each run's probabilities of the pairs that fail in that run's own graph.

    A test near its level goes either way with the other parents. Testing the average's graph
    alone would let the seed choose between a probability near one and none.
    """
    dags = [median_dag(posteriors, problem.constraints) for posteriors in runs]
    failures, n_nodes = failing_pairs(problem, dags, runs), problem.data.n_nodes
    pruned = [
        posteriors - posteriors.multiply(both_ways(failed, n_nodes)) if failed else posteriors
        for posteriors, failed in zip(runs, failures, strict=True)
    ]
    return pruned, {pair: given for failed in failures for pair, given in failed.items()}


def both_ways(pairs: SeparatingSets, n_nodes: int) -> csr_array:
    """Return the pairs as a symmetric array."""
    return from_arrows([*pairs, *(pair[::-1] for pair in pairs)], n_nodes)


def failing_pairs(
    problem: Problem, dags: Sequence[csr_array], runs: Sequence[csr_array]
) -> list[SeparatingSets]:
    """Return for each graph the pairs that the test finds independent, with the nodes given."""
    by_graph = [_families(problem, *each) for each in zip(dags, runs, strict=True)]
    by_node = list(zip(*by_graph, strict=True))
    shared = problem.data, problem.ci_test, problem.alpha
    found = problem.workers.map("Testing edges", _test, list(batches(by_node, 256)), *shared)
    by_batch = zip(*found, strict=True)
    return [{pair: given for part in parts for pair, given in part.items()} for parts in by_batch]


def _families(problem: Problem, dag: csr_array, posteriors: csr_array) -> list[Family]:
    parents = parent_lists(dag)
    suspects: list[list[int]] = [[] for _ in parents]
    runners_up: list[list[int]] = [[] for _ in parents]
    either_way = posteriors + posteriors.T
    arrows = to_arrows(dag)
    arrows = arrows[np.argsort(lookup(either_way, *arrows.T), kind="stable")]
    for parent, node in arrows[~problem.constraints.requires(*arrows.T)].tolist():
        suspects[node].append(parent)
    arrows = to_arrows((either_way >= _NOTABLE) > dag + dag.T)
    margins = lookup(posteriors - posteriors.T, *arrows.T)
    is_likelier = np.where(margins == 0, arrows[:, 0] < arrows[:, 1], margins > 0)
    for parent, node in arrows[is_likelier].tolist():
        runners_up[node].append(parent)
    lists = zip(parents, suspects, runners_up, strict=True)
    return [Family(node, *map(tuple, own)) for node, own in enumerate(lists)]


def _test(
    data: Dataset, test: CITest, alpha: float, nodes: Sequence[Sequence[Family]]
) -> list[SeparatingSets]:
    """Test the families that some nodes have in each graph."""

    @cache  # the graphs have most families in common
    def fails(parent: int, node: int, given: tuple[int, ...]) -> bool:
        return test.is_independent(data, parent, node, [*given, *data.instruments[node]], alpha)

    failures: list[SeparatingSets] = [{} for _ in nodes[0]]
    for families in nodes:
        for failed, (node, parents, suspects, runners_up) in zip(failures, families, strict=True):
            waiting = list(suspects)
            while waiting:  # each removal changes what the rest are tested against
                parent = waiting.pop(0)
                others = tuple(other for other in parents if other != parent)
                if fails(parent, node, others):
                    failed[min(parent, node), max(parent, node)] = others
                    parents, waiting = others, [other for other in suspects if other in others]
            for parent in runners_up:
                # One that could replace a parent need not add to it, so has a second chance alone.
                if fails(parent, node, parents) and fails(parent, node, ()):
                    failed[min(parent, node), max(parent, node)] = parents
    return failures
