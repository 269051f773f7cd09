"""The sampler against exhaustive enumeration, and the graph helpers around it."""

from functools import cache
from itertools import combinations, permutations

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse import csr_array
from scipy.special import logsumexp, softmax

from skdag import MixedDAG, SurrogateInterventionDAG
from skdag._graph.consensus import median_dag
from skdag._graph.constraints import Constraints
from skdag._graph.sparse import descendant_bits, parent_lists
from skdag._score import prior
from skdag._score.scoring import Weighting, score_sets
from skdag.datasets import make_eqtl_dag, make_mixed_dag
from skdag.neighborhood import ScreeningSelector
from skdag.search import HillClimbing, OrderSearch
from skdag.search._order import chains


@cache
def all_dags(n_nodes):
    """Return the adjacency matrix of every DAG."""
    upper = np.triu_indices(n_nodes, 1)
    ordered = np.zeros((2 ** len(upper[0]), n_nodes, n_nodes), dtype=np.int64)
    ordered[:, *upper] = np.arange(len(ordered))[:, None] >> np.arange(len(upper[0])) & 1
    bits = 1 << np.arange(n_nodes**2).reshape(n_nodes, n_nodes)
    orders = map(list, permutations(range(n_nodes)))
    keys = np.unique([(ordered[:, order][:, :, order] * bits).sum(axis=(1, 2)) for order in orders])
    return (keys[:, None, None] & bits > 0).astype(np.int64)


def subsets(items):
    return [list(chosen) for size in range(len(items) + 1) for chosen in combinations(items, size)]


def exact_posteriors(data, space, weighting):
    """Weigh every DAG in the space, with the instruments' stray arrows summed out."""
    n_nodes = data.n_nodes
    scorer = weighting.scorer(data, space)
    local = np.full((n_nodes, 2**n_nodes), -np.inf)
    for node, choices in enumerate(parent_lists(space.choices.T)):
        for optional in subsets(choices):
            row, parents = space.empty[:1].copy(), [*data.instruments[node], *optional]
            row[0, : len(parents)], row[0, -1] = parents, len(parents)
            key = sum(1 << parent for parent in optional if parent < n_nodes)
            score = score_sets(scorer, np.array([node]), row)[0][0]
            local[node, key] = logsumexp([local[node, key], score])
    dags = all_dags(n_nodes)
    scores = local[np.arange(n_nodes), (1 << np.arange(n_nodes)) @ dags]
    n_children, n_parents, weights = dags.sum(2), dags.sum(1), weighting.prior.degree_weights
    scores += weights[0, n_children] + weights[1, n_parents] + weights[2, n_children + n_parents]
    return np.tensordot(softmax(scores.sum(axis=1)), dags, 1)


@pytest.fixture
def enumerated(monkeypatch):
    """Return a function that fits a model, and gives the exact posteriors in its node order."""
    seen, sample = [], chains.Chains.sample

    def spy(self, *args):
        if self not in seen:
            seen.append(self)
        return sample(self, *args)

    def fit(model, frame):
        model.fit(frame)
        order = [seen[-1]._data.names.index(node) for node in model.nodes_]
        exact = [
            exact_posteriors(each._data, each._space, Weighting(each._fits, state.prior))
            for each in seen
            for state in each.states
        ]
        return np.mean(exact, axis=0)[np.ix_(order, order)]

    monkeypatch.setattr(chains.Chains, "sample", spy)
    return fit


OVER_DAGS = OrderSearch(confounding=False)  # the enumeration has no confounded pairs
EVERY_PAIR = {"selector": ScreeningSelector(lam=0.0, max_neighbors=None), "alpha": 1.0}


def test_the_enumeration_counts_the_known_number_of_dags():
    assert [len(all_dags(n_nodes)) for n_nodes in (2, 3, 4, 5)] == [3, 25, 543, 29281]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("n_rows", "n_nodes", "n_edges"), [(60, 4, 3), (150, 5, 6), (1000, 5, 7)])
@pytest.mark.parametrize("instrumented", [False, True])
def test_posteriors_match_enumeration(enumerated, instrumented, n_rows, n_nodes, n_edges, seed):
    if instrumented:
        study = make_eqtl_dag(n_rows, n_nodes, n_edges, instrumented_share=0.4, random_state=seed)
        model = SurrogateInterventionDAG(study.instruments, search=OVER_DAGS, **EVERY_PAIR)
    else:
        study = make_mixed_dag(n_rows, n_nodes, n_edges, categorical_share=0.4, random_state=seed)
        model = MixedDAG(search=OVER_DAGS, **EVERY_PAIR)
    exact = enumerated(model, study.frame)
    assert np.abs(model.edge_posteriors_ - exact).max() < 0.03


@pytest.mark.parametrize("seed", range(3))
def test_posteriors_match_enumeration_under_a_fully_learned_prior(enumerated, monkeypatch, seed):
    monkeypatch.setattr(prior, "_FEW_EDGES", 0)
    study = make_mixed_dag(150, 5, 5, categorical_share=0.4, random_state=seed)
    model = MixedDAG(search=OrderSearch(n_chains=4, n_sweeps=8000), **EVERY_PAIR)
    exact = enumerated(model, study.frame)
    assert np.abs(model.edge_posteriors_ - exact).max() < 0.03


@pytest.mark.parametrize("seed", range(3))
def test_hill_climbing_averages_over_its_skeleton(enumerated, seed):
    model = MixedDAG(search=HillClimbing())
    exact = enumerated(model, make_mixed_dag(300, 5, 5, random_state=seed).frame)
    assert np.abs(model.edge_posteriors_ - exact).max() < 0.03


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.integers(0, 2**32))
def test_median_dag_orients_exactly_the_likely_pairs_without_a_cycle(seed):
    posteriors = np.random.default_rng(seed).random((8, 8)) / 2 * (1 - np.eye(8))
    dag = median_dag(csr_array(posteriors), Constraints.none(8))
    graph = nx.DiGraph(dag)
    assert nx.is_directed_acyclic_graph(graph)
    assert np.array_equal((dag + dag.T).toarray(), posteriors + posteriors.T > 0.5)
    for source, target in graph.edges:  # an arrow goes against its odds only to avoid a cycle
        if posteriors[source, target] < posteriors[target, source]:
            assert len(list(nx.all_simple_paths(graph, source, target))) > 1
    below = [sum(1 << other for other in {node, *nx.descendants(graph, node)}) for node in range(8)]
    assert descendant_bits(parent_lists(dag)) == below
