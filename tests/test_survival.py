"""Survival nodes: their model, their causes, and what a fit does with their two columns."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.special import gamma
from statsmodels.duration.hazard_regression import PHReg
from statsmodels.duration.survfunc import SurvfuncRight

from skdag import BootstrapDAG, Knowledge, MixedDAG, SurrogateInterventionDAG
from skdag._families.newton import MAXIMUM
from skdag._families.survival import fit_hazards, martingale_residuals, pack
from skdag._graph.parents import SIZE
from skdag._graph.sparse import from_arrows
from skdag._score.prior import bic_prior
from skdag._score.scoring import Fits, Weighting, score_sets
from skdag._score.space import Space
from skdag.effects import causal_effect, survival_effects, total_effects
from skdag.search import FixedGraph, HillClimbing

OS = {"os": ("time", "status")}


def cohort(n_rows=800, seed=0):
    """gene -> protein -> os <- treated. Dropping out depends on distance, which protein affects."""
    rng = np.random.default_rng(seed)
    gene, protein, distance = rng.normal(size=(3, n_rows)).cumsum(axis=0)
    treated = rng.random(n_rows) < 0.5
    death = 300 * rng.weibull(1.5, n_rows) * np.exp(-(0.6 * protein - treated) / 1.5)
    dropout = rng.exponential(500 * np.exp(-0.7 * distance))
    frame = pd.DataFrame({"gene": gene, "protein": protein, "distance": distance})
    time = np.ceil(np.minimum(death, dropout) / 5).astype(int)
    return frame.assign(treated=treated, time=time, status=(death < dropout).astype(int))


def causes(model, node="os"):
    return set(model.edges_.loc[model.edges_["target"] == node, "source"])


def cox(frame, columns):
    return PHReg(frame["time"], frame[columns].astype(float), frame["status"], ties="efron").fit()


@pytest.fixture(scope="module")
def fitted():
    frame = cohort()
    return frame, MixedDAG(survival=OS, knowledge=Knowledge(roots=["gene"])).fit(frame)


def test_two_columns_are_one_sink(fitted):
    frame, model = fitted
    assert model.nodes_.tolist() == ["gene", "protein", "distance", "treated", "os"]
    assert model.kinds_[-1] == "survival"
    assert not model.edge_posteriors_[-1].any()
    effects = model.edges_.query("target == 'os'").set_index("source")["effect"]
    assert np.sign(effects).to_dict() == {"protein": 1, "treated": -1}
    assert "shape=octagon" in model.to_dot()
    assert pickle.loads(pickle.dumps(model)).score(frame) == model.score(frame)
    pd.testing.assert_frame_equal(frame, cohort())


def test_censoring_by_another_node_is_no_cause():
    assert causes(MixedDAG(survival=OS).fit(cohort(8000))) == {"protein", "treated"}


def test_likelihood_and_coefficients_match_statsmodels():
    frame = cohort(300)
    encoder, table = MixedDAG(survival=OS)._encode(frame)
    data, expected = table.dataset(table.values), cox(frame, ["gene", "protein"])
    node, *given = map(encoder.variables.index, ["os", "gene", "protein"])
    fit = fit_hazards(data, node, given)
    slopes = fit.coefficients / frame[["gene", "protein"]].std(ddof=0)
    np.testing.assert_allclose(slopes, expected.params, atol=2e-3)
    assert fit.progress[MAXIMUM] == pytest.approx(expected.llf, abs=0.05)

    sets, none = np.zeros((data.n_nodes, 4), dtype=np.int64), from_arrows([], data.n_nodes)
    sets[node, :2], sets[node, SIZE] = given, 2
    space = Space(sets, none, none)
    scorer = Weighting(Fits(data), bic_prior(data, space)).scorer(data, space)
    score_sets(scorer, np.array([node]), sets[[node]])
    gain = expected.llf - expected.model.loglike(np.zeros(2))
    assert scorer.model.summary[0] == pytest.approx(gain, abs=0.1)


def test_martingale_residuals_of_a_small_example():
    values = pack(np.array([0.1, 0.2, 0.3, 0.3, 1.0]), np.array([1, 0, 1, 1, 0]))
    late = 1 / 5 + 1 / 3 + 1 / 2
    expected = [1 - 1 / 5, -1 / 5, 1 - late, 1 - late, -late]
    np.testing.assert_allclose(martingale_residuals(values, np.ones(5)), expected)


def test_effects_are_hazard_ratios(fitted):
    frame, model = fitted
    expected = cox(frame, ["protein", "gene"]).params[0]
    tables = [
        total_effects(model, frame, "os"),
        survival_effects(model, frame, "os", cv=None),
        survival_effects(model, frame, "time", "status", cv=None),
    ]
    for table, unit in zip(tables, [1, *[frame["protein"].std(ddof=0)] * 2], strict=True):
        assert "os" not in table.index
        assert table.loc["protein", "effect"] == pytest.approx(expected * unit)
    (row,) = causal_effect(model, frame, "protein", "os").itertuples()
    assert row.measure == "log hazard ratio"
    assert row.ci_low < 0.6 < row.ci_high
    assert "os" not in total_effects(model, frame, "distance").index


def test_coefficients_and_predictions(fitted):
    frame, model = fitted
    found = model.coefficients_.query("target == 'os'").set_index("source")
    expected = cox(frame, ["protein", "treated"]).params
    np.testing.assert_allclose(
        found.loc[["protein", "treated"], "coefficient"], expected, rtol=0.01
    )
    assert found["scale"].tolist() == ["log hazard"] * 2

    lifetimes = model.predict_node(frame.drop(columns=["time", "status"]), "os")
    true = 60 * gamma(1 + 1 / 1.5) * np.exp(-(0.6 * frame["protein"] - frame["treated"]) / 1.5)
    assert np.median(lifetimes / true) == pytest.approx(1, abs=0.15)

    unknown = frame[:1].assign(treated=np.nan, protein=0.0, status=1)
    early, late = (model.predict_node_proba(unknown.assign(time=t), "treated") for t in (2, 200))
    assert early[True].item() < 0.4 < 0.8 < late[True].item()
    filled = model.impute(frame[:5].assign(gene=np.nan, time=np.nan))
    assert filled.isna().all().to_dict() == {name: name == "time" for name in frame}


def test_samples_survive_as_the_cohort_does():
    rng = np.random.default_rng(0)
    frame = cohort(2000).query("status == 1").reset_index(drop=True)
    dropout = rng.integers(1, 150, len(frame))
    frame = frame.assign(
        status=(frame["time"] <= dropout) * 1, time=frame["time"].clip(upper=dropout)
    )
    model = MixedDAG(survival=OS).fit(frame)
    drawn, ends = model.sample(20_000), ["time", "status"]
    assert (drawn.dtypes == frame.dtypes).all()
    assert drawn["time"].isin(frame["time"]).all()
    np.testing.assert_allclose(drawn[ends].mean(), frame[ends].mean(), rtol=0.04)
    medians = [SurvfuncRight(own["time"], own["status"]).quantile(0.5) for own in (drawn, frame)]
    assert medians[0] == pytest.approx(medians[1], rel=0.1)
    with pytest.raises(ValueError, match="do cannot hold 'os'"):
        model.sample(do={"os": 3})


def test_setting_a_cause_changes_the_hazard_by_its_ratio(fitted):
    frame, model = fitted
    arms = [model.sample(3000, {"protein": 0, "treated": on}, random_state=on) for on in (0, 1)]
    expected = cox(frame, ["treated", "protein"]).params[0]
    assert cox(pd.concat(arms), ["treated"]).params[0] == pytest.approx(expected, abs=0.12)


def test_the_score_is_that_of_the_true_hazard():
    rng = np.random.default_rng(0)
    x = rng.normal(size=6000)
    rates = 0.01 * np.exp(x)
    death = rng.exponential(1 / rates)
    frame = pd.DataFrame({"x": x, "time": death.clip(max=150), "status": death < 150})
    model, test = MixedDAG(survival=OS).fit(frame[:3000]), frame[3000:]
    true = (frame["status"] * np.log(rates) - rates * frame["time"])[3000:].mean()
    assert model.score(test) - model.score(test.assign(time=np.nan)) == pytest.approx(
        true, abs=0.01
    )
    assert model.score(test[["x", "time", "status"]]) > model.score(test.assign(x=x[:3000]))
    for odd in {"time": 0}, {"time": 1e6}, {"x": np.nan}, {"x": 1e3}:
        assert np.isfinite(model.score(test.assign(**odd)))


@pytest.mark.parametrize("labels", [(1, 2), (False, True), ("alive", "dead"), ("b", "a")])
def test_events_may_have_any_labels(fitted, labels):
    frame, model = fitted
    frame = frame.assign(status=np.take(labels, frame["status"]))
    survival = {"os": ("time", "status", "a")} if "a" in labels else OS
    relabelled = MixedDAG(survival=survival, knowledge=model.knowledge).fit(frame)
    pd.testing.assert_frame_equal(relabelled.edges_, model.edges_)
    assert set(relabelled.sample(100)["status"]) == set(labels)
    assert total_effects(relabelled, frame, "os").loc["protein", "effect"] > 0


def test_a_node_may_bear_the_name_of_its_time_and_an_array_has_none(fitted):
    frame = fitted[0]
    model = MixedDAG(survival={"time": ("time", "status")}).fit(frame)
    assert causes(model, "time") == {"protein", "treated"}
    assert model.sample(5).columns.tolist() == frame.columns.tolist()
    numbered = MixedDAG(survival={"os": (4, 5)}).fit(frame.to_numpy(float))
    assert causes(numbered) == {1, 3}
    assert numbered.score(frame.to_numpy(float)) == pytest.approx(model.score(frame), abs=0.01)


def test_events_with_one_time_compete():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(1500, 2)), columns=["a", "b"])
    times = rng.exponential(np.exp(-frame.assign(c=0).to_numpy()))
    frame["t"], frame["x"], frame["y"] = times.min(axis=1), *(times.argmin(axis=1) == np.c_[0:2])
    model = MixedDAG(survival={"relapse": ("t", "x"), "death": ("t", "y")}).fit(frame)
    assert (causes(model, "relapse"), causes(model, "death")) == ({"a"}, {"b"})
    drawn, ends = model.sample(20_000), ["t", "x", "y"]
    np.testing.assert_allclose(drawn[ends].mean(), frame[ends].mean(), rtol=0.06)


CASES = ["missing", "weights", "groups", "covariates", "bootstrap", "published", "instrument"]


@pytest.mark.parametrize("case", [*CASES, "fixed", "declared"])
def test_the_causes_are_found_however_the_rows_come(case):
    rng, frame, model, arguments = np.random.default_rng(0), cohort(), MixedDAG(survival=OS), {}
    if case == "missing":
        frame = frame.astype(float).mask(rng.random(frame.shape) < 0.08)
    elif case == "weights":
        arguments = {"sample_weight": rng.uniform(1, 3, 800)}
    elif case == "groups":
        arguments = {"groups": np.arange(800) // 4}
    elif case == "covariates":
        model.set_params(covariates=["gene"])
    elif case == "bootstrap":
        model = BootstrapDAG(model, n_resamples=5)
    elif case == "published":
        model.set_params(search=HillClimbing(), alpha=0.01)
    elif case == "instrument":
        model = SurrogateInterventionDAG({"protein": "gene"}, survival=OS)
    elif case == "declared":
        model.set_params(categorical_features=["treated", "status"], kinds={"time": "continuous"})
    else:
        arrows = [
            ("gene", "protein"),
            ("protein", "distance"),
            ("protein", "os"),
            ("treated", "os"),
        ]
        model.set_params(search=FixedGraph(arrows))
    model.fit(frame, **arguments)
    assert causes(model) == {"protein", "treated"}
    assert np.isfinite(model.score(frame))
    assert model.sample(20)[["time", "status"]].notna().all(axis=None)


@pytest.mark.parametrize(
    ("parameters", "changes", "message"),
    [
        ({"survival": ("time", "status")}, {}, "must map each node"),
        ({"survival": {"os": ("tim", "status")}}, {}, "Did you mean 'time'"),
        ({"survival": {"gene": ("time", "status")}}, {}, "Rename one"),
        ({"survival": {"os": ("time", "time")}}, {}, "'time' twice"),
        ({"covariates": ["time"]}, {}, "part of the survival node 'os'"),
        ({"covariates": ["os"]}, {}, "'os'"),
        ({"knowledge": Knowledge(required=[("os", "gene")])}, {}, "among the sinks"),
        ({}, {"time": np.arange(100) - 0.5}, "'time' holds a negative time"),
        ({}, {"status": np.arange(100) % 3}, "Say which is the event"),
        ({}, {"status": np.arange(100) == 0}, "at least 2 events"),
    ],
)
def test_bad_input_is_named(parameters, changes, message):
    with pytest.raises((TypeError, ValueError), match=message):
        MixedDAG(survival=OS).set_params(**parameters).fit(cohort(100).assign(**changes))
