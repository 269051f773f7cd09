"""Test the edges of a finished graph."""

import numpy as np
from scipy.sparse import csr_array

from skdag._graph.sparse import lookup, parent_lists, to_arrows
from skdag._parallel import batches
from skdag.data import Dataset
from skdag.independence import CITest
from skdag.search._base import Problem

SeparatingSets = dict[tuple[int, int], tuple[int, ...]]


def failing_edges(
    problem: Problem, dag: csr_array, posteriors: csr_array
) -> SeparatingSets:
    """Test each optional edge given its child's other parents, and return those that fail."""
    arrows = to_arrows(dag)
    arrows = arrows[np.argsort(lookup(posteriors + posteriors.T, *arrows.T), kind="stable")]
    suspects: dict[int, list[int]] = {}
    for parent, node in arrows[~problem.constraints.requires(*arrows.T)].tolist():
        suspects.setdefault(node, []).append(parent)
    parents = parent_lists(dag)
    families = [(node, parents[node], optional) for node, optional in suspects.items()]
    shared = problem.data, problem.ci_test, problem.alpha
    found = problem.workers.map("Testing edges", _prune, list(batches(families, 256)), *shared)
    return {pair: given for part in found for pair, given in part.items()}


def _prune(
    data: Dataset, test: CITest, alpha: float, families: list[tuple[int, list[int], list[int]]]
) -> SeparatingSets:
    """Remove each node's least probable failing parent, until all that remain pass."""
    removed = {}
    for node, parents, suspects in families:
        kept, waiting = list(parents), list(suspects)
        while waiting:
            parent = waiting.pop(0)
            others = [other for other in kept if other != parent]
            if test.is_independent(data, parent, node, [*others, *data.instruments[node]], alpha):
                removed[min(parent, node), max(parent, node)] = tuple(others)
                kept, waiting = others, [other for other in suspects if other in others]
    return removed
