from itertools import combinations, permutations

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.sparse import coo_matrix, csr_array, issparse

from skdag import metrics

containers = pytest.mark.parametrize("container", [np.array, csr_array, coo_matrix])
seeds = pytest.mark.parametrize("seed", range(6))


def random_graphs(seed):
    """Two graphs on eight nodes with arrows and undirected edges."""
    return (np.random.default_rng(seed).random((2, 8, 8)) < 0.35) & ~np.eye(8, dtype=bool)


def edges(graph):
    return {frozenset(pair) for pair in zip(*graph.nonzero(), strict=True)}


def arrows(graph):
    return {(i, j) for i, j in zip(*graph.nonzero(), strict=True) if not graph[j, i]}


@seeds
@containers
def test_distance_matches_a_count_over_pairs(seed, container):
    true, found = random_graphs(seed)
    expected = 0
    for i, j in combinations(range(8), 2):
        first, second = (int(true[i, j]), int(true[j, i])), (int(found[i, j]), int(found[j, i]))
        if first != second:
            expected += 0.25 if {sum(first), sum(second)} == {1, 2} else 1
    distance = metrics.structural_hamming_distance(true, container(found), undirected_cost=0.25)
    assert distance == expected


@seeds
@pytest.mark.parametrize(
    ("scores", "items"), [(metrics.skeleton_scores, edges), (metrics.arrow_scores, arrows)]
)
def test_scores_match_their_definitions(seed, scores, items):
    true, found = random_graphs(seed)
    sensitivity = len(items(true) & items(found)) / len(items(true))
    specificity = (28 - len(edges(true) | edges(found))) / (28 - len(edges(true)))
    fdr = len(items(found) - items(true)) / len(items(found))
    assert scores(true, found) == pytest.approx((sensitivity, specificity, fdr))


def test_empty_graphs_agree_perfectly():
    assert metrics.arrow_scores(np.zeros((3, 3)), np.zeros((3, 3))) == (1, 1, 0)


def test_stored_zeros_are_no_edges():
    stored_zero = csr_array(([0], ([0], [1])), shape=(2, 2))
    assert metrics.structural_hamming_distance(stored_zero, np.zeros((2, 2))) == 0


def colliders(dag):
    return {
        (a, child, b)
        for child in range(len(dag))
        for a, b in combinations(np.flatnonzero(dag[:, child]), 2)
        if not dag[a, b] | dag[b, a]
    }


@seeds
@containers
def test_cpdag_is_the_union_of_the_equivalent_dags(seed, container):
    dag = np.triu(np.random.default_rng(seed).random((5, 5)) < 0.5, 1)
    oriented = [(dag | dag.T) & np.less.outer(rank, rank) for rank in permutations(range(5))]
    expected = np.any([other for other in oriented if colliders(other) == colliders(dag)], axis=0)
    cpdag = metrics.dag_to_cpdag(container(dag))
    assert issparse(cpdag) == (container is not np.array)
    assert_array_equal(csr_array(cpdag).toarray(), expected)


@pytest.mark.parametrize(
    ("estimated", "message"),
    [
        (np.zeros((2, 3)), "square"),
        (np.zeros((3, 3)), "same nodes"),
        ([[0, 0.7], [0.2, 0]], "cutoff"),
        (np.eye(2), "itself"),
    ],
)
def test_what_is_no_graph_is_refused(estimated, message):
    with pytest.raises(ValueError, match=message):
        metrics.skeleton_scores(np.zeros((2, 2)), estimated)


def test_cpdag_refuses_a_cycle():
    with pytest.raises(ValueError, match=r"cycle.*\[0, 1, 2\]"):
        metrics.dag_to_cpdag(np.roll(np.eye(3), 1, axis=1))
