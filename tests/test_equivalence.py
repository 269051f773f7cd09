from itertools import combinations, permutations

import networkx as nx
import numpy as np
import pytest
from scipy.sparse import csr_array

from skdag._graph.equivalence import apply_meek_rules, collider_arrows, direct_all_edges, to_cpdag
from skdag._graph.sparse import from_arrows


def random_dag(seed, n_nodes=6):
    rng = np.random.default_rng(seed)
    order = rng.permutation(n_nodes)
    return np.triu(rng.random((n_nodes, n_nodes)) < rng.uniform(0.3, 0.9), 1)[order][:, order]


def colliders(dag):
    return {
        (a, child, b)
        for child in range(len(dag))
        for a, b in combinations(np.flatnonzero(dag[:, child]), 2)
        if not (dag[a, b] or dag[b, a])
    }


def equivalent_dags(dag):
    orders = np.array(list(permutations(range(len(dag)))))
    members = np.unique((dag | dag.T) & (orders[:, :, None] < orders[:, None, :]), axis=0)
    return np.array([member for member in members if colliders(member) == colliders(dag)])


@pytest.mark.parametrize("seed", range(30))
def test_cpdag_is_the_union_of_all_equivalent_dags(seed):
    dag = random_dag(seed)
    assert np.array_equal(to_cpdag(csr_array(dag)).toarray(), equivalent_dags(dag).any(axis=0))


@pytest.mark.parametrize("seed", range(40))
def test_meek_rules_find_all_that_known_arrows_imply(seed):
    dag = random_dag(seed)
    known = dag & (np.random.default_rng(seed).random(dag.shape) < 0.25)
    members = equivalent_dags(dag)
    shared = members[(members >= known).all(axis=(1, 2))].all(axis=0)
    skeleton, directed = csr_array(dag | dag.T), collider_arrows(csr_array(dag)) + csr_array(known)
    assert np.array_equal(apply_meek_rules(skeleton, directed).toarray(), shared)

    member = direct_all_edges(skeleton, directed).toarray()
    assert nx.is_directed_acyclic_graph(nx.DiGraph(member))
    assert np.array_equal(member | member.T, dag | dag.T)
    assert colliders(member) == colliders(dag)
    assert (member >= known).all()


def test_a_collider_directs_a_long_chain_and_a_hub_below_it():
    chain = [(node + 1, node) for node in range(5_000, 10_000)]
    hub = [(5_000, leaf) for leaf in range(5_000)]
    dag = from_arrows([(10_001, 10_000), (10_002, 10_000), *chain, *hub], 10_003)
    assert (to_cpdag(dag) != dag).nnz == 0
