import os
import subprocess
import sys

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from skdag import BootstrapDAG, Knowledge, MixedDAG, SurrogateInterventionDAG
from skdag.datasets import make_eqtl_dag, make_mixed_dag
from skdag.search import HillClimbing, MeekRules, SequentialAveraging

ESTIMATORS = [
    MixedDAG(),
    MixedDAG(search=HillClimbing()),
    MixedDAG(search=SequentialAveraging()),
    MixedDAG(search=MeekRules()),
    BootstrapDAG(n_resamples=3),
]


@pytest.fixture(scope="module")
def trial():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "arm": rng.choice(["drug", "placebo"], 600),
            "site": pd.Categorical(rng.choice(["north", "south", "west"], 600)),
            "age": rng.normal(50, 10, 600),
        }
    )
    shifts = -20 * (frame["arm"] == "drug") + 15 * (frame["site"] == "south")
    frame["pressure"] = 100 + frame["age"] + shifts + rng.normal(0, 10, 600)
    frame["strain"] = -0.1 * frame["pressure"] + rng.normal(size=600)
    return frame, MixedDAG().fit(frame)


@pytest.mark.parametrize("holes", [0.0, 0.15])
@pytest.mark.parametrize("model", ESTIMATORS, ids=repr)
def test_the_attributes_agree_with_each_other(model, holes):
    frame = make_mixed_dag(200, 12, 16, random_state=1).frame
    frame = frame.mask(np.random.default_rng(0).random(frame.shape) < holes)
    frame.insert(3, "constant", 1.0)
    with pytest.warns(UserWarning, match="constant"):
        model.fit(frame)
    adjacency, posteriors, edges = model.adjacency_, model.edge_posteriors_, model.edges_
    sources, targets = (frame.columns.get_indexer(edges[end]) for end in ("source", "target"))

    assert model.nodes_.tolist() == frame.columns.tolist() == list(model.to_networkx())
    assert (adjacency.dtype, posteriors.dtype) == (np.int8, np.float32)
    assert_array_equal(nx.to_numpy_array(model.to_networkx()), adjacency)
    assert nx.is_directed_acyclic_graph(model.to_networkx())
    assert len(edges) == adjacency.sum() > 5
    assert_array_equal(model.pdag_[targets, sources], ~edges["directed"])
    assert_array_equal(model.skeleton_, model.skeleton_.T)
    assert (model.skeleton_ >= model.pdag_).all()
    assert (posteriors + posteriors.T <= 1).all()
    arrow_probabilities = edges["probability"] * edges["direction_probability"]
    assert_allclose(arrow_probabilities, posteriors[sources, targets], atol=1e-6)
    assert not edges["directed"][edges["evidence"] == "form"].any()
    for source, target in zip(edges["source"], edges["target"], strict=True):
        assert source in model.neighborhoods_[target] or target in model.neighborhoods_[source]
    for pair, given in model.separating_sets_.items():
        assert not model.skeleton_[*frame.columns.get_indexer(pair)]
        assert set(given) <= set(frame.columns) - set(pair)


def test_effects_and_p_values_match_least_squares(trial):
    frame, model = trial
    assert model.kinds_.tolist() == ["categorical"] * 2 + ["continuous"] * 3
    edges = model.edges_.query("target == 'pressure'").set_index("source")
    fit = smf.ols("pressure ~ age + arm + site", frame).fit()
    spreads = np.array([frame["age"].std(), (frame["arm"] == "placebo").std()])
    slopes = fit.params[["age", "arm[T.placebo]"]] * spreads / frame["pressure"].std()
    assert_allclose(edges["effect"][["age", "arm"]], slopes)
    assert np.isnan(edges["effect"]["site"])
    p_values = fit.wald_test_terms(scalar=True).table["pvalue"][edges.index]
    assert_allclose(edges["p_value"], p_values.astype(float), rtol=1e-5)


def test_scores_are_in_the_units_of_the_table(trial):
    frame, model = trial
    shifts = -20 * (frame["arm"] == "drug") + 15 * (frame["site"] == "south")
    true_densities = (
        np.log(1 / 6)
        + stats.norm.logpdf(frame["age"], 50, 10)
        + stats.norm.logpdf(frame["pressure"], 100 + frame["age"] + shifts, 10)
        + stats.norm.logpdf(frame["strain"], -0.1 * frame["pressure"])
    )
    assert model.score(frame) == pytest.approx(true_densities.mean(), abs=0.03)


def test_odd_rows_score_finitely(trial):
    frame, model = trial
    odd = frame[:3].assign(arm=["drug", "new arm", None], age=[1e30, np.nan, 50])
    assert np.isfinite(model.score_samples(odd)).all()


def test_column_names_may_mix_numbers_and_text():
    plain = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 3)).cumsum(axis=1))
    mixed = plain.rename(columns={2: "outcome"})
    model, reference = MixedDAG().fit(mixed), MixedDAG().fit(plain)
    assert model.nodes_.tolist() == [0, 1, "outcome"]
    assert np.array_equal(model.adjacency_, reference.adjacency_)
    assert model.score(mixed) == reference.score(plain)


def test_instruments_are_given_not_scored():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"snp": rng.binomial(2, 0.3, 300)})
    frame["gene"] = 3 * (frame["snp"] + rng.normal(size=300))
    score = SurrogateInterventionDAG({"gene": "snp"}).fit(frame).score(frame)
    assert score == pytest.approx(smf.ols("gene ~ snp", frame).fit().llf / 300, abs=0.01)


def test_samples_have_the_labels_and_units_of_the_table(trial):
    frame, model = trial
    drawn = model.sample(5000)
    pd.testing.assert_series_equal(drawn.dtypes, frame.dtypes)
    assert_allclose(drawn.describe()[1:3], frame.describe()[1:3], rtol=0.04)
    assert set(drawn["site"]) == set(frame["site"])
    assert not drawn.equals(model.sample(5000, random_state=1))


def test_an_intervention_moves_descendants_only(trial):
    _, model = trial
    drug, placebo = (model.sample(2000, do={"arm": arm}) for arm in ("drug", "placebo"))
    assert set(drug["arm"]) == {"drug"}
    assert (drug["strain"] - placebo["strain"]).mean() == pytest.approx(2, abs=0.25)
    high = model.sample(2000, do={"pressure": 180.1})
    assert set(high["pressure"]) == {180.1}
    assert high["strain"].mean() == pytest.approx(-18, abs=0.3)
    assert_array_equal(high["age"], drug["age"])


@pytest.mark.parametrize("do", [{"arm": "surgery"}, {"weight": 1}, {"age": np.nan}])
def test_an_impossible_intervention_is_refused(trial, do):
    with pytest.raises(ValueError, match=next(iter(do))):
        trial[1].sample(5, do=do)


def test_an_isolated_node_can_be_set(trial):
    with pytest.warns(UserWarning, match="batch"):
        model = MixedDAG().fit(trial[0].assign(batch=1.0))
    assert set(model.sample(3, do={"batch": 2.0})["batch"]) == {2.0}


def test_selected_edges_keep_their_false_discovery_rate():
    n_false = n_called = 0
    for seed in range(5):
        truth = make_eqtl_dag(150, 30, 45, random_state=seed)
        model = SurrogateInterventionDAG(truth.instruments).fit(truth.frame)
        called = model.select_edges(fdr=0.1)
        ends = (pd.Index(truth.nodes).get_indexer(called[end]) for end in ("source", "target"))
        n_false += (truth.adjacency.toarray()[*ends] == 0).sum()
        n_called += len(called)
        assert called["directed"].all()
        assert len(model.select_edges(0.001)) <= len(called)
    assert n_called > 100
    assert n_false / n_called <= 0.12


def test_selection_stops_at_the_expected_rate():
    frame = make_mixed_dag(80, 30, 45, random_state=0).frame
    model = MixedDAG(knowledge=Knowledge(tiers=[[name] for name in frame])).fit(frame)
    doubts, called = np.sort(1 - model.edges_["probability"]), model.select_edges(0.02)
    assert doubts[: len(called)].mean() <= 0.02 < doubts[: len(called) + 1].mean()


def test_the_hash_seed_changes_nothing():
    script = """if True:
        import numpy as np
        from skdag import Knowledge, MixedDAG, datasets
        frame = datasets.make_mixed_dag(100, 8, random_state=0).frame
        frame = frame.astype(dict.fromkeys(frame.select_dtypes("category"), str))
        frame = frame.mask(np.random.default_rng(0).random(frame.shape) < 0.1)
        a, b, c, d = frame.columns[:4]
        model = MixedDAG(knowledge=Knowledge(roots={a, b}, required={(a, c), (b, d)})).fit(frame)
        print(model.edges_.to_csv(), model.sample(2).to_csv(), model.score(frame))
    """
    first, second = (
        subprocess.check_output(
            [sys.executable, "-c", script], env=os.environ | {"PYTHONHASHSEED": seed}
        )
        for seed in "12"
    )
    assert first == second
