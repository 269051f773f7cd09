from dataclasses import replace

import networkx as nx
import numpy as np
import pytest

from skdag._graph.constraints import Constraints
from skdag._graph.equivalence import to_cpdag
from skdag._graph.sparse import from_arrows, to_arrows
from skdag._parallel import Workers
from skdag.data import Dataset
from skdag.independence import CITest, FisherZTest
from skdag.neighborhood import LogPenaltySelector, NeighborhoodSelector
from skdag.search import MeekRules, Problem
from skdag.search._conditioning import MAX_GIVEN
from skdag.search._skeleton import find_skeleton


class Listed(NeighborhoodSelector):
    def __init__(self, graph, rule="or"):
        self.graph = graph
        self.rule = rule

    def select(self, data, node, given):
        return self.graph[node]


class Oracle(CITest):
    def __init__(self, dag):
        self.dag = dag

    def p_value(self, data, x, y, given):
        return float(nx.is_d_separator(self.dag, x, y, set(given)))


class NeverIndependent(CITest):
    def __init__(self):
        self.sizes = []

    def p_value(self, data, x, y, given):
        self.sizes.append(len(given))
        return 0.0


def noise(n_nodes):
    return Dataset(np.random.default_rng(0).normal(size=(200, n_nodes)))


def oracle_problem(dag):
    selector = Listed(nx.moral_graph(dag))
    return Problem(noise(len(dag)), selector, Oracle(dag), 0.05, Constraints.none(len(dag)))


def random_dag(seed, n_nodes, n_edges):
    rank = np.random.default_rng(seed).permutation(n_nodes)
    graph = nx.gnm_random_graph(n_nodes, n_edges, seed)
    dag = nx.DiGraph(sorted(edge, key=rank.__getitem__) for edge in graph.edges)
    dag.add_nodes_from(graph)
    return dag


def pairs_of(graph):
    return {frozenset(pair) for pair in to_arrows(graph).tolist()}


@pytest.mark.parametrize(
    ("seed", "n_nodes", "n_edges"),
    [(seed, *size) for size in [(7, 12), (10, 15), (25, 28)] for seed in range(6)] + [(0, 18, 38)],
)
def test_an_oracle_gives_the_exact_skeleton_and_equivalence_class(seed, n_nodes, n_edges):
    dag = random_dag(seed, n_nodes, n_edges)
    found, truth = MeekRules().search(oracle_problem(dag)), from_arrows(list(dag.edges), n_nodes)
    assert pairs_of(found.skeleton) == pairs_of(truth)
    assert len(found.separating_sets) == nx.moral_graph(dag).number_of_edges() - n_edges
    for (x, y), given in found.separating_sets.items():
        assert nx.is_d_separator(dag, x, y, set(given))
    assert ((found.posteriors > 0) != to_cpdag(truth)).nnz == 0
    assert (to_cpdag(found.dag) != to_cpdag(truth)).nnz == 0


def test_a_separating_node_survives_the_marginal_tests():
    z, x, y, e, c, w, d = range(7)
    dag = nx.DiGraph([(z, x), (z, y), (x, e), (y, e), (x, c), (w, c), (w, d), (y, d)])
    assert pairs_of(find_skeleton(oracle_problem(dag)).pairs) == set(map(frozenset, dag.edges))


def test_parents_separate_a_pair_with_too_many_common_children_to_leave_out():
    dag = nx.DiGraph([(0, 1), (0, 2), *((p, child) for p in (1, 2) for child in range(3, 15))])
    assert find_skeleton(oracle_problem(dag)).separating_sets == {(1, 2): (0,)}


def test_the_work_for_a_pair_is_bounded():
    n_nodes, test = 60, NeverIndependent()
    everything = Listed(nx.complete_graph(n_nodes))
    only_first_two = replace(Constraints.none(n_nodes), is_root=np.arange(n_nodes) > 1)
    find_skeleton(Problem(noise(n_nodes), everything, test, 0.05, only_first_two))
    assert max(test.sizes) == MAX_GIVEN
    assert len(test.sizes) < 2000 * 2 * n_nodes


@pytest.mark.parametrize(("rule", "expected"), [("or", [{0, 1}, {1, 2}]), ("and", [{0, 1}])])
def test_rule(rule, expected):
    selector = Listed({0: [1], 1: [0, 2], 2: []}, rule)
    found = find_skeleton(
        Problem(noise(3), selector, NeverIndependent(), 0.05, Constraints.none(3))
    )
    assert pairs_of(found.pairs) == set(map(frozenset, expected))
    assert to_arrows(found.neighborhoods).tolist() == [[0, 1], [1, 0], [1, 2]]


def test_required_pairs_stay_and_impossible_ones_go():
    problem = oracle_problem(nx.path_graph(4, nx.DiGraph))
    constraints = replace(
        problem.constraints, is_root=np.arange(4) < 2, required=np.array([[0, 3]])
    )
    found = find_skeleton(replace(problem, constraints=constraints))
    assert pairs_of(found.pairs) == {frozenset(pair) for pair in [(1, 2), (2, 3), (0, 3)]}


@pytest.mark.parametrize("instruments", [[(2,), (2,)], [(2,), ()], [(2,), (3,)]])
def test_a_shared_pleiotropic_or_linked_snp_leaves_no_edge(instruments):
    rng = np.random.default_rng(0)
    snp = rng.binomial(2, 0.4, size=500)
    linked = np.where(rng.random(500) < 0.9, snp, rng.binomial(2, 0.4, size=500))
    second = linked if instruments[1] == (3,) else snp
    genes = np.c_[snp, second] + rng.normal(size=(500, 2))
    data = Dataset(np.c_[genes, snp, linked], instruments=instruments)
    problem = Problem(data, Listed({0: [1], 1: [0]}), FisherZTest(), 0.01, Constraints.none(2))
    assert not FisherZTest().is_independent(data, 0, 1, (), 0.01)
    assert find_skeleton(problem).separating_sets == {(0, 1): ()}


def test_a_hub_with_more_neighbours_than_rows_keeps_its_edges():
    rng = np.random.default_rng(0)
    hub = rng.normal(size=(60, 1))
    data = Dataset(np.c_[hub, hub + rng.normal(size=(60, 100))])
    problem = Problem(data, Listed(nx.star_graph(100)), FisherZTest(), 0.01, Constraints.none(101))
    assert len(pairs_of(find_skeleton(problem).pairs)) == 100


def test_every_n_jobs_gives_the_same_skeleton():
    data = Dataset(np.random.default_rng(0).normal(size=(300, 50)).cumsum(axis=1))
    problem = Problem(data, LogPenaltySelector(0.01), FisherZTest(), 0.01, Constraints.none(50))
    one, two = (find_skeleton(replace(problem, workers=Workers(n))) for n in (1, 2))
    assert pairs_of(one.pairs) == pairs_of(two.pairs)
    assert one.separating_sets == two.separating_sets != {}
