"""Put the edges that a search over orders has found to the test."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from skdag._graph.sparse import lookup, parent_lists, to_arrows
from skdag._parallel import batches
from skdag.data import Dataset
from skdag.independence import CITest
from skdag.search._base import Problem

SeparatingSets = dict[tuple[int, int], tuple[int, ...]]

_NOTABLE = 0.05  # the probability from which a pair outside the graph is tested too


class Family(NamedTuple):
    """A node and the edges to test at it."""

    node: int
    parents: list[int]
    suspects: list[int]  # the optional parents, least probable first
    runners_up: list[int]  # possible parents that the graph leaves out


def failing_pairs(problem: Problem, dag: csr_array, posteriors: csr_array) -> SeparatingSets:
    """Return the pairs that the test finds independent, each with its conditioning set."""
    families = [Family(node, own, [], []) for node, own in enumerate(parent_lists(dag))]
    either_way = posteriors + posteriors.T
    arrows = to_arrows(dag)
    arrows = arrows[np.argsort(lookup(either_way, *arrows.T), kind="stable")]
    for parent, node in arrows[~problem.constraints.requires(*arrows.T)].tolist():
        families[node].suspects.append(parent)
    arrows = to_arrows((either_way >= _NOTABLE) > dag + dag.T)
    margins = lookup(posteriors - posteriors.T, *arrows.T)
    is_likelier = np.where(margins == 0, arrows[:, 0] < arrows[:, 1], margins > 0)
    for parent, node in arrows[is_likelier].tolist():
        families[node].runners_up.append(parent)

    shared = problem.data, problem.ci_test, problem.alpha
    found = problem.workers.map("Testing edges", _test, list(batches(families, 256)), *shared)
    return {pair: given for part in found for pair, given in part.items()}


def _test(data: Dataset, test: CITest, alpha: float, families: Sequence[Family]) -> SeparatingSets:
    def fails(parent: int, node: int, given: Sequence[int]) -> bool:
        return test.is_independent(data, parent, node, [*given, *data.instruments[node]], alpha)

    failed = {}
    for node, parents, suspects, runners_up in families:
        waiting = list(suspects)
        while waiting:  # each removal changes what the rest are tested against
            parent = waiting.pop(0)
            others = [other for other in parents if other != parent]
            if fails(parent, node, others):
                failed[min(parent, node), max(parent, node)] = tuple(others)
                parents, waiting = others, [other for other in suspects if other in others]
        for parent in runners_up:
            # One that could replace a parent need not add to it, so it has a second chance alone.
            if fails(parent, node, parents) and fails(parent, node, ()):
                failed[min(parent, node), max(parent, node)] = tuple(parents)
    return failed
