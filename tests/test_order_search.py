"""What the default search promises."""

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import ConvergenceWarning

from skdag import Knowledge, MixedDAG, SurrogateInterventionDAG
from skdag.datasets import make_eqtl_dag, make_mixed_dag
from skdag.independence import CITest
from skdag.metrics import structural_hamming_distance
from skdag.neighborhood import NeighborhoodSelector, ScreeningSelector
from skdag.search import HillClimbing, OrderSearch


def errors(study, model):
    return structural_hamming_distance(study.adjacency, model.adjacency_)


def pairs(model):
    return {frozenset(ends) for ends in model.edges_[["source", "target"]].to_numpy()}


def test_a_chain_shares_its_probability_among_its_three_orientations():
    chain = np.random.default_rng(0).normal(size=(5000, 3)).cumsum(axis=1)
    model = MixedDAG().fit(chain)
    expected = np.array([[0, 1, 0], [2, 0, 2], [0, 1, 0]]) / 3
    assert np.abs(model.edge_posteriors_ - expected).max() < 0.03
    assert np.array_equal(model.pdag_, expected > 0)


@pytest.mark.parametrize("n_levels", [0, 2, 3])
def test_two_nodes_of_one_kind_get_even_odds(n_levels):
    values = np.random.default_rng(0).normal(size=(1000, 2)).cumsum(axis=1)
    frame = pd.DataFrame(values)
    if n_levels:
        frame = frame.apply(pd.qcut, q=n_levels, labels=False)
    model = MixedDAG().fit(frame)
    assert model.edge_posteriors_[0, 1] == pytest.approx(0.5, abs=0.03)
    assert not model.edges_["directed"].any()


@pytest.mark.parametrize("seed", range(3))
def test_noise_with_far_more_columns_than_rows_gives_few_edges(seed):
    assert len(MixedDAG().fit(np.random.default_rng(seed).normal(size=(44, 1000))).edges_) <= 5


def test_variances_that_heavy_tails_alone_make_differ_give_few_edges():
    rng = np.random.default_rng(0)
    amounts = rng.exponential(size=(400, 15)) * (rng.random((400, 15)) < 0.2)
    assert len(MixedDAG().fit(np.hstack([amounts, rng.integers(4, size=(400, 25))])).edges_) <= 2


def test_probabilities_are_calibrated_and_selection_controls_the_fdr():
    claimed, true, called = [], [], []
    for seed in range(12):
        study = make_eqtl_dag(200, 100, 120, instrumented_share=0.2, random_state=seed)
        model = SurrogateInterventionDAG(study.instruments).fit(study.frame)
        truth = pd.DataFrame(study.adjacency.toarray(), study.nodes, study.nodes)
        claimed.append(model.edge_posteriors_.ravel())
        true.append(truth.to_numpy().ravel())
        called += [truth.loc[e.source, e.target] for e in model.select_edges(0.1).itertuples()]
    claims = pd.DataFrame({"claimed": np.concatenate(claimed), "true": np.concatenate(true)})
    bins = claims.groupby(pd.cut(claims["claimed"], [0.05, 0.3, 0.7, 0.95, 1])).mean()
    assert (bins["claimed"] - bins["true"]).abs().max() < 0.06
    assert len(called) > 400
    assert 1 - np.mean(called) <= 0.12


@pytest.mark.parametrize(
    "study",
    [
        make_mixed_dag(500, 60, 120, categorical_share=0.3, random_state=0),
        make_mixed_dag(1000, 50, 180, categorical_share=0.1, effects="unit", random_state=0),
        make_mixed_dag(500, 100, 200, graph="hub", random_state=0),
    ],
    ids=["nominal", "dense", "hubs"],
)
def test_it_makes_under_half_the_errors_of_hill_climbing(study):
    published = MixedDAG(search=HillClimbing()).fit(study.frame)
    assert errors(study, MixedDAG().fit(study.frame)) < errors(study, published) / 2


def test_true_tiers_do_not_add_errors():
    free = told = 0
    for seed in range(4):
        study = make_mixed_dag(300, 40, 50, random_state=seed)
        has_parents = study.adjacency.sum(axis=0) > 0
        tiers = [list(np.array(study.nodes)[has_parents == later]) for later in (False, True)]
        free += errors(study, MixedDAG().fit(study.frame))
        told += errors(study, MixedDAG(knowledge=Knowledge(tiers=tiers)).fit(study.frame))
    assert told < free


def test_a_slope_that_differs_by_level_needs_no_extra_edge_and_shows_the_direction():
    rng = np.random.default_rng(0)
    group, dose = rng.integers(3, size=1500), rng.normal(size=1500)
    response = group + np.array([0.2, 1.0, 2.5])[group] * dose + rng.normal(size=1500)
    later = response + rng.normal(size=1500)
    frame = pd.DataFrame({"group": group, "dose": dose, "response": response, "later": later})
    arrows = set(map(tuple, MixedDAG().fit(frame).edges_[["source", "target"]].to_numpy()))
    assert arrows == {("group", "response"), ("dose", "response"), ("response", "later")}


def test_structural_zeros_do_not_attract_edges():
    rng = np.random.default_rng(0)
    age = rng.integers(3, size=1000)
    cost = 100 * age + rng.normal(size=1000) * 50
    admitted = rng.random(1000) < 0.15 + 0.1 * age
    days = admitted * (3 + 2 * age + rng.normal(size=1000))
    model = MixedDAG().fit(pd.DataFrame({"a": age, "c": cost, "h": admitted, "d": days}))
    assert pairs(model) == set(map(frozenset, ["ac", "ah", "ad", "hd"]))


class NextOnly(NeighborhoodSelector):
    def select(self, data, node, given):
        return [other for other in range(data.n_nodes) if data.names[other] == data.names[node] + 1]


class NeverZero(CITest):
    def p_value(self, data, x, y, given):
        return float(0 in (data.names[x], data.names[y]))


def test_every_edge_was_proposed_and_passed_the_test():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(500, 1)) + rng.normal(size=(500, 5))
    assert pairs(MixedDAG(selector=NextOnly(), search=OrderSearch(n_factors=0)).fit(values)) == {
        frozenset([node, node + 1]) for node in range(4)
    }
    model = MixedDAG(ci_test=NeverZero(), search=OrderSearch(n_factors=0)).fit(values)
    assert model.adjacency_.any()
    assert (model.edge_posteriors_ + model.edge_posteriors_.T)[0].max() < 0.05
    assert all(0 in pair for pair in model.separating_sets_)


def test_a_subclass_of_the_default_selector_counts():
    class AllButZero(ScreeningSelector):
        def select(self, data, node, given):
            found = super().select(data, node, given)
            return [other for other in found if 0 not in (data.names[node], data.names[other])]

    chain = np.random.default_rng(0).normal(size=(500, 3)).cumsum(axis=1)
    assert pairs(MixedDAG(selector=AllButZero()).fit(chain)) == {frozenset([1, 2])}


def tangled(seed):
    """Return saturating effects with little noise, which many distant graphs fit about as well."""
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(400, 12))
    for node in range(1, 12):
        signal = values[:, rng.choice(node, min(node, 2), replace=False)].sum(axis=1)
        values[:, node] = np.tanh(2 * signal / signal.std()) + 0.15 * values[:, node]
    return values


def test_the_seed_does_not_decide_what_is_sure():
    models = [MixedDAG(random_state=seed).fit(tangled(1)) for seed in range(3)]
    posteriors = np.array([model.edge_posteriors_ for model in models])
    assert np.ptp(posteriors, axis=0).max() < 0.4


def test_the_agreement_of_two_runs_is_about_that_of_two_seeds():
    search = OrderSearch(2, n_sweeps=100, min_agreement=0, confounding=False, nonlinear=False)
    models = [MixedDAG(search=search, random_state=seed).fit(tangled(1)) for seed in range(12)]
    posteriors = np.array([model.edge_posteriors_ for model in models])
    between_seeds = 1 - np.abs(posteriors[::2] - posteriors[1::2]).sum() / posteriors.sum()
    assert np.mean([model.chain_agreement_ for model in models]) <= between_seeds < 0.95


def test_a_node_may_have_more_than_a_hundred_parents():
    causes = np.random.default_rng(0).normal(size=(1000, 111))
    causes[:, 0] = causes.sum(axis=1)
    assert (MixedDAG().fit(causes).edges_["target"] == 0).sum() == 110


def test_a_node_that_has_no_room_for_its_parents_is_named():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.integers(40, size=(4000, 3)), columns=list("abc"))
    frame["y"] = (frame % 2).sum(axis=1) + rng.normal(size=4000) > 1.5
    model = MixedDAG(categorical_features=list(frame), knowledge=Knowledge(roots=list("abc")))
    model.set_params(search=OrderSearch(n_chains=2, n_sweeps=5))
    with pytest.warns(UserWarning, match="'y' would take more parents"):
        model.fit(frame)


def test_chains_that_disagree_run_longer_and_then_warn():
    frame = make_mixed_dag(80, 30, 40, random_state=0).frame
    short = MixedDAG(search=OrderSearch(n_chains=2, n_sweeps=20, min_agreement=0)).fit(frame)
    with pytest.warns(ConvergenceWarning, match="chains agree"):
        longer = MixedDAG(search=OrderSearch(n_chains=2, n_sweeps=20, min_agreement=1)).fit(frame)
    assert 0 < short.chain_agreement_ < longer.chain_agreement_ < 1


@pytest.mark.parametrize("bad", [{"n_chains": 1}, {"n_sweeps": 0}, {"min_agreement": 2}])
def test_bad_parameters_are_named(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        MixedDAG(search=OrderSearch(**bad)).fit(np.random.default_rng(0).normal(size=(20, 3)))
