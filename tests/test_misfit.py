"""Where the node models fail, the search says so, and rests less on them."""

import numpy as np
import pandas as pd
import pytest
from statsmodels.stats.diagnostic import het_breuschpagan

from skdag import Knowledge, MixedDAG
from skdag._misfit import check_nodes
from skdag._misfit.coarseness import direction_costs
from skdag.data import Dataset
from skdag.datasets import make_mixed_dag
from skdag.search import OrderSearch

pytestmark = pytest.mark.filterwarnings("ignore:These columns hold a few whole numbers")


def arrows(edges):
    return set(zip(edges.source, edges.target, strict=True))


def pairs(edges):
    return set(map(frozenset, arrows(edges)))


def fanning(rng, mean, driver):
    """A child whose noise grows with one of its parents."""
    return mean + np.exp(driver / 2) * rng.normal(size=len(mean))


def rough_table(n_rows, seed=0):
    """Two colliders with fanning noise, a label with one effect, and a U shape."""
    rng = np.random.default_rng(seed)
    a, b, c, d, u = rng.normal(size=(5, n_rows))
    label = rng.integers(2, size=n_rows)
    return pd.DataFrame(
        {
            **{"a": a, "b": b, "c": c, "d": d, "u": u},
            "ab": fanning(rng, a + b, a),
            "cd": fanning(rng, c - d, d),
            "label": np.where(label, "yes", "no"),
            "marker": label + rng.uniform(-1.5, 1.5, n_rows),
            "bowl": fanning(rng, 1.5 * u**2, u),
        }
    )


@pytest.fixture(scope="module")
def rough():
    return MixedDAG().fit(rough_table(3000))


@pytest.mark.parametrize("noise", ["normal", "exponential", "uniform", "laplace"])
def test_the_checks_hold_their_level_for_noise_of_any_shape(noise):
    rng, p_values = np.random.default_rng(0), []
    for _ in range(300):
        causes, own = rng.normal(size=(300, 2)), getattr(rng, noise)(size=300)
        data = Dataset(np.column_stack([causes, causes.sum(axis=1) + own / own.std()]))
        p_values += check_nodes(data, [(), (), (0, 1)], [2]).p_values.tolist()
    assert 0.04 < np.mean(np.less(p_values, 0.1)) < 0.16


@pytest.mark.parametrize("strength", [0.0, 0.6])
def test_the_checks_agree_with_breusch_and_pagan(strength):
    rng = np.random.default_rng(0)
    cause = rng.normal(size=1000)
    effect = fanning(rng, cause, strength * cause)
    design = np.column_stack([np.ones(1000), cause])
    theirs = het_breuschpagan(effect - design @ np.linalg.lstsq(design, effect)[0], design)[1]
    ours = check_nodes(Dataset(np.column_stack([cause, effect])), [(), (0,)], [1])
    assert ours.fails[0] == (theirs < 0.01) == (strength > 0)


def test_a_variance_and_slopes_for_each_level_are_no_misfit():
    rng = np.random.default_rng(0)
    level, cause, noise = rng.integers(3, size=3000), *rng.normal(size=(2, 3000))
    data = Dataset(np.column_stack([level, cause, level * cause + 2.0**level * noise]), [3, 0, 0])
    assert not check_nodes(data, [(), (), (0, 1)], [2]).fails[0]


@pytest.mark.parametrize("seed", range(3))
def test_a_textbook_table_has_no_misfit(seed):
    assert MixedDAG().fit(make_mixed_dag(1000, 15, 18, random_state=seed).frame).misfit_.empty


def test_the_nodes_that_fail_are_listed(rough):
    assert set(rough.misfit_.node) == {"ab", "cd", "marker", "bowl"}
    by_node = rough.misfit_.set_index("node")
    assert by_node.loc["marker", "shape"] > 0.01 > by_node.loc["marker", "dependence"]
    assert by_node.loc["ab", "dependence"] > 0.01


def test_colliders_are_still_called_and_curves_still_joined(rough):
    called = {("a", "ab"), ("b", "ab"), ("c", "cd"), ("d", "cd")}
    assert arrows(rough.select_edges()) == called
    assert arrows(rough.edges_) == called | {("label", "marker"), ("u", "bowl")}


def test_a_direction_that_rests_on_the_prior_is_not_sure(rough):
    edge = rough.edges_.set_index(["source", "target"]).loc["label", "marker"]
    label, marker = pd.Index(rough.nodes_).get_indexer(["label", "marker"])
    assert 0.55 < edge.direction_probability <= 0.6
    assert rough.edge_posteriors_[label, marker] == pytest.approx(
        edge.probability * edge.direction_probability
    )


def test_knowledge_overrules_the_prior():
    model = MixedDAG(knowledge=Knowledge(sinks=["label"])).fit(rough_table(1000))
    assert ("marker", "label") in arrows(model.select_edges())
    assert model.edge_posteriors_[list(model.nodes_).index("label")].sum() == 0


def test_the_prior_moves_no_weight_between_edges():
    weights = np.exp(-direction_costs(40))
    np.testing.assert_allclose(weights + weights[::-1], 2)
    assert (np.diff(weights) >= 0).all()


def test_more_rows_do_not_turn_a_flaw_into_an_edge():
    rng = np.random.default_rng(0)
    a, b, hidden = rng.normal(size=(3, 60_000))
    table = pd.DataFrame(
        {
            "a": a,
            "b": b,
            "x": fanning(rng, a + 0.2 * hidden, a),
            "y": fanning(rng, b + 0.2 * hidden, b),
        }
    )
    classical = MixedDAG(search=OrderSearch(nonlinear=False, confounding=False)).fit(table)
    assert frozenset("xy") in pairs(classical.edges_)
    assert pairs(MixedDAG().fit(table).edges_) == {frozenset("ax"), frozenset("by")}


def test_no_arrow_is_called_between_readings_of_one_hidden_thing():
    rng = np.random.default_rng(0)
    hidden, knob = rng.uniform(1, 3, size=(2, 3000))
    noises = 0.04 * hidden * rng.normal(size=(3, 3000))
    table = pd.DataFrame((hidden + noises).T, columns=["first", "second", "third"])
    table = table.assign(knob=knob, third=table["third"] + 0.2 * knob)
    assert arrows(MixedDAG().fit(table).select_edges()) <= {("knob", "third")}
    classical = OrderSearch(nonlinear=False, confounding=False, n_factors=0)
    assert ("first", "third") in arrows(MixedDAG(search=classical).fit(table).select_edges())


def test_an_experiment_is_checked_and_still_directs():
    rng = np.random.default_rng(0)
    table = rough_table(3000)
    is_set = np.arange(3000) < 500
    dose = np.where(is_set, rng.normal(-3, 0.3, 3000), table["a"] + rng.normal(size=3000))
    response = fanning(rng, dose, dose / 2).round(1)  # coarser, so the prior favours the reverse
    table = table.assign(dose=dose, response=response, target=np.where(is_set, "dose", "control"))
    model = MixedDAG(interventions="target").fit(table)
    assert {"ab", "cd"} <= set(model.misfit_["node"])
    assert model.interventions_.set_index("target").loc["dose", "kind"] == "cut"
    called = model.select_edges().set_index(["source", "target"])
    assert called.loc[("dose", "response"), "evidence"] == "intervention"
