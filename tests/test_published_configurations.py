"""The two papers' configurations end to end, on what goes wrong in their R packages."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from skdag import Knowledge, MixedDAG, SurrogateInterventionDAG
from skdag.data import Dataset
from skdag.datasets import make_mixed_dag
from skdag.independence import CITest, FisherZTest, LikelihoodRatioTest, PermutationTest
from skdag.neighborhood import LassoSelector, LogPenaltySelector
from skdag.search import HillClimbing, MeekRules, SequentialAveraging

SEARCHES = [SequentialAveraging(), SequentialAveraging("normal-gamma"), MeekRules()]


class NeverIndependent(CITest):
    def p_value(self, data, x, y, given):
        return 0.0


def mdag(**changes):
    model = MixedDAG(selector=LassoSelector(), ci_test=PermutationTest(), search=HillClimbing())
    return model.set_params(**changes)


def sirdag(instruments, **changes):
    stages = {"selector": LogPenaltySelector(), "ci_test": FisherZTest()}
    model = SurrogateInterventionDAG(
        instruments, search=SequentialAveraging(), alpha=0.01, **stages
    )
    return model.set_params(**changes)


def is_acyclic(model):
    return nx.is_directed_acyclic_graph(nx.DiGraph(model.adjacency_))


def outcome_table(n_rows=300, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(n_rows, 3)), columns=["dose", "marker", "noise"])
    frame["marker"] += frame["dose"]
    return frame.assign(outcome=(1.5 * frame["marker"] + rng.logistic(size=n_rows) > 0).astype(int))


def neighbours(model, node):
    adjacent = model.adjacency_ + model.adjacency_.T
    return set(model.nodes_[adjacent[list(model.nodes_).index(node)] > 0])


@pytest.mark.parametrize("seed", range(15))
def test_small_gaussian_tables_give_acyclic_graphs(seed):
    rng = np.random.default_rng(seed)
    weights = np.triu(rng.random((7, 7)) < 0.5, 1) * rng.uniform(0.5, 1, (7, 7))
    model = mdag().fit(rng.normal(size=(200, 7)) @ np.linalg.inv(np.eye(7) - weights))
    assert model.adjacency_.sum() >= 3
    assert is_acyclic(model)


def test_the_seed_controls_the_result_for_every_n_jobs():
    frame = make_mixed_dag(100, 40, 50, random_state=0).frame
    first, again, other = (
        mdag(random_state=seed, n_jobs=n_jobs).fit(frame)
        for seed, n_jobs in [(1, 1), (1, 2), (2, 1)]
    )
    pd.testing.assert_frame_equal(first.edges_, again.edges_, check_exact=True)
    assert not first.edges_.equals(other.edges_)


@pytest.mark.parametrize("column", ["dose", "marker", "outcome"])
def test_adding_ten_to_a_column_changes_nothing(column):
    frame = outcome_table()
    plain, shifted = mdag().fit(frame), mdag().fit(frame.assign(**{column: frame[column] + 10}))
    assert plain.adjacency_.sum() == 2
    np.testing.assert_array_equal(plain.adjacency_, shifted.adjacency_)


@pytest.mark.parametrize("scale", [1, 100, 1e6])
def test_noise_does_not_become_a_parent_of_a_binary_node_at_any_scale(scale):
    frame = outcome_table()
    model = mdag(selector__lam=0, ci_test=NeverIndependent())  # only the score can refuse it
    model.fit(frame.assign(noise=scale * frame["noise"]))
    assert model.skeleton_.sum() == 12
    assert neighbours(model, "outcome") == {"marker"}


def test_a_binary_column_may_be_coded_one_and_two():
    frame = outcome_table()
    assert neighbours(mdag().fit(frame.assign(outcome=frame["outcome"] + 1)), "outcome") == {
        "marker"
    }


@pytest.mark.parametrize("search", [HillClimbing(), *SEARCHES], ids=repr)
@pytest.mark.parametrize(("second", "n_edges"), [("noise", 0), ("marker", 1)])
def test_selection_may_find_fewer_than_two_edges(search, second, n_edges):
    model = mdag(search=search).fit(outcome_table()[["outcome", second]])
    assert model.adjacency_.sum() == len(model.edges_) == n_edges


@pytest.mark.parametrize("prior", ["map", "normal-gamma"])
def test_one_instrument_alone_settles_what_it_can_and_no_more(prior):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(600, 5)), columns=list("abcde"))
    frame["snp"] = rng.binomial(2, 0.4, size=600)
    for parent, child in [("snp", "a"), "ab", "bc", "de"]:
        frame[child] += frame[parent]
    model = sirdag({"a": "snp"}, search__prior=prior).fit(frame)
    assert np.argwhere(model.pdag_).tolist() == [[0, 1], [1, 2], [3, 4], [4, 3]]
    assert model.edge_posteriors_[3, 4] == pytest.approx(0.5, abs=0.03)


@pytest.mark.parametrize("search", SEARCHES, ids=repr)
@pytest.mark.parametrize("seed", range(3))
def test_knowledge_is_hard(search, seed):
    study = make_mixed_dag(150, 12, 24, random_state=seed)
    names = list(study.frame)
    knowledge = Knowledge(
        roots=names[:1], tiers=[names[1:5], names[5:9]], required=[(names[9], names[10])]
    )
    model = mdag(search=search, knowledge=knowledge, alpha=0.2).fit(study.frame)
    assert is_acyclic(model)
    assert model.adjacency_[9, 10] == model.edge_posteriors_[9, 10] == 1
    for arrows in model.adjacency_, model.edge_posteriors_:
        assert not arrows[:, 0].any()
        assert not arrows[5:9, 1:5].any()


def awkward_table(n_rows, seed):
    """Near-copies, a perfectly separated binary column, one-row levels and noise."""
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(n_rows, 14))
    values[:, 1] = values[:, 0] + 1e-7 * values[:, 1]
    values[:, 2] = values[:, 0] + values[:, 3]
    values[:, 4] = values[:, 0] > np.median(values[:, 0])
    values[:, 5] = np.minimum(np.arange(n_rows), 2)
    values[:, 6] = np.arange(n_rows) == 0
    return values, [0, 0, 0, 0, 2, 3, 2] + [0] * 7


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("n_rows", [3, 4, 5, 7, 10, 60])
def test_selectors_and_tests_stay_finite_on_awkward_tables(n_rows):
    data = Dataset(*awkward_table(n_rows, seed=n_rows))
    tests = [FisherZTest(), LikelihoodRatioTest(), PermutationTest(99), PermutationTest(99, "sum")]
    for node in range(7):
        others = [other for other in range(data.n_nodes) if other != node]
        for given in (), others[1:2], others[1:]:
            for selector in LassoSelector(), LassoSelector(0.05), LogPenaltySelector():
                assert set(selector.select(data, node, given)) <= set(others) - set(given)
            for test in tests:
                assert 0 <= test.p_value(data, others[0], node, given) <= 1


@pytest.mark.filterwarnings("error::RuntimeWarning", "ignore::UserWarning")
@pytest.mark.parametrize("search", SEARCHES, ids=repr)
@pytest.mark.parametrize("n_rows", [5, 10, 60])
def test_searches_stay_finite_on_awkward_tables(search, n_rows):
    values, _ = awkward_table(n_rows, seed=0)
    model = mdag(search=search, selector__lam=0.05, alpha=0.5, categorical_features=[4, 5, 6])
    posteriors = model.fit(values).edge_posteriors_
    assert is_acyclic(model)
    np.testing.assert_allclose(posteriors + posteriors.T, model.skeleton_, atol=1e-6)
