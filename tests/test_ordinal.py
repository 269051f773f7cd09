"""Ordinal nodes: their model, how they are told from codes, and the traits behind them."""

import numpy as np
import pandas as pd
import pytest
from statsmodels.miscmodels.ordinal_model import OrderedModel

from skdag import BootstrapDAG, Knowledge, MixedDAG
from skdag._families.proportional_odds import fit_odds, probabilities
from skdag._traits import with_traits
from skdag.effects import causal_effect, total_effects
from skdag.search import HillClimbing

CHAIN = {frozenset(pair) for pair in ["ab", "bc", "cd"]}


def pairs(model):
    return set(map(frozenset, model.edges_[["source", "target"]].to_numpy()))


def kinds_of(frame, **parameters):
    encoder = MixedDAG(**parameters)._encode(frame)[0]
    return dict(zip(encoder.nodes, encoder.kinds, strict=True))


def rated_chain(n_rows, seed=0):
    """Traits a -> b -> c -> d with correlations of 0.7, -0.7 and 0.7; b, c and d are rated."""
    traits = np.random.default_rng(seed).normal(size=(4, n_rows))
    for k, slope in enumerate([0.7, -0.7, 0.7]):
        traits[k + 1] = slope * traits[k] + np.sqrt(1 - slope**2) * traits[k + 1]
    cuts = {"b": [0, 1], "c": [-1, 0.3, 1.2], "d": [-1.2, -0.7, -0.2, 0.2, 0.7, 1.2]}
    rated = {k: np.digitize(own, cuts[k]) + 1 for k, own in zip(cuts, traits[1:], strict=True)}
    return pd.DataFrame({"a": traits[0], **rated})


@pytest.fixture(scope="module")
def trial():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(600, 2)), columns=["x", "z"])
    frame["x"] += frame["z"]
    frame["y"] = np.digitize(frame["x"] - frame["z"] + rng.logistic(size=600), [-1, 0, 2])
    return frame, MixedDAG(knowledge=Knowledge(roots=["z"], sinks=["y"])).fit(frame)


def ordered_model(frame, **options):
    model = OrderedModel(frame["y"].to_numpy(), frame[["x", "z"]].to_numpy(), distr="logit")
    return model.fit(method="newton", disp=False, **options)


def test_likelihood_and_coefficients_match_statsmodels(trial):
    frame, _ = trial
    design, levels, expected = frame[["x", "z"]].to_numpy(), frame["y"], ordered_model(frame)
    fit = fit_odds(design.T, levels.to_numpy(), np.ones(600))
    logs = np.log(probabilities(fit.thresholds, design @ fit.slopes))
    assert logs[np.arange(600), levels].sum() == pytest.approx(expected.llf)
    np.testing.assert_allclose(fit.slopes, expected.params[:2], rtol=1e-5)
    thresholds = expected.model.transform_threshold_params(expected.params)[1:-1]
    np.testing.assert_allclose(fit.thresholds, thresholds, atol=1e-5)


def test_weights_count_as_repeats(trial):
    design, levels = trial[0][["x", "z"]].to_numpy().T, trial[0]["y"].to_numpy()
    counts = np.arange(600) % 3 + 1
    weighted = fit_odds(design, levels, counts * 1.0)
    repeated = fit_odds(design.repeat(counts, 1), levels.repeat(counts), np.ones(1200))
    np.testing.assert_allclose(weighted.information, repeated.information, rtol=1e-6, atol=1e-8)


def test_total_effects_are_log_odds_ratios(trial):
    frame, model = trial
    found, expected = total_effects(model, frame, "y").loc["x"], ordered_model(frame)
    assert found["effect"] == pytest.approx(expected.params[0], rel=1e-4)
    assert found["standard_error"] == pytest.approx(expected.bse[0], rel=1e-3)
    words = pd.Categorical.from_codes(frame["y"], ["none", "mild", "bad", "awful"], ordered=True)
    in_words = total_effects(model, frame.assign(y=words), "y").loc["x", "effect"]
    assert in_words == pytest.approx(found["effect"])
    steps = [
        causal_effect(model, own, "x", "y")["effect"] for own in (frame, frame.assign(y=words))
    ]
    pd.testing.assert_series_equal(*steps)


def test_coefficients_are_log_odds_ratios(trial):
    frame, model = trial
    found = model.coefficients_.query("target == 'y'").set_index("source")["coefficient"]
    np.testing.assert_allclose(found[["x", "z"]], ordered_model(frame).params[:2], rtol=0.03)


def test_clustered_errors_match_statsmodels(trial):
    frame, model = trial
    groups = frame["x"].rank().to_numpy(int) % 200
    found = total_effects(model, frame, "y", groups=groups).loc["x", "standard_error"]
    expected = ordered_model(frame, cov_type="cluster", cov_kwds={"groups": groups})
    assert found == pytest.approx(expected.bse[0], rel=0.02)


@pytest.mark.parametrize("dtype", [int, float, str])
def test_ratings_are_told_from_codes(dtype):
    rng, frame = np.random.default_rng(1), rated_chain(1000)
    frame["drug"], frame["site"] = rng.integers(1, 5, 1000), rng.integers(1, 8, 1000)
    frame["snp"] = rng.binomial(2, 0.3, 1000)
    frame["u"] = np.array([0, 1, -1, 0.3])[frame["drug"] - 1] + rng.normal(size=1000)
    frame["v"] = frame["site"] % 2 + frame["snp"] + rng.normal(size=1000)
    found = kinds_of(frame.astype(dict.fromkeys(["b", "c", "d", "drug", "site", "snp"], dtype)))
    assert [name for name in found if found[name] == "ordinal"] == ["b", "c", "d", "snp"]
    assert found["drug"] == found["site"] == "categorical"


def test_what_the_user_says_is_kept():
    frame = rated_chain(300).astype({"b": "category"})
    frame["c"] = pd.Categorical(frame["c"], ordered=True)
    assert [*kinds_of(frame).values()][1:] == ["categorical", "ordinal", "ordinal"]
    plain = ["categorical", "categorical", "continuous"]
    assert [*kinds_of(frame, categorical_features=["b", "c"]).values()][1:] == plain
    assert kinds_of(frame, kinds={"b": "ordinal"})["b"] == "ordinal"
    with pytest.warns(UserWarning, match="whole numbers"):
        assert [*kinds_of(frame, search=HillClimbing()).values()][1:] == plain


def test_a_skewed_scale_is_no_count():
    rng = np.random.default_rng(0)
    visits = rng.negative_binomial(2, 0.5, (3, 1000))
    frame = pd.DataFrame(
        {"a": visits[0], "b": visits[1].clip(max=6) + 1, "c": visits[2].clip(max=6)}
    )
    assert kinds_of(frame) == {"a": "count", "b": "ordinal", "c": "ordinal"}


def test_words_need_an_order():
    frame = rated_chain(100)[["a", "b"]]
    for labels in ["I", "II", "III"], ["grade 1", "grade 2", "grade 3"]:
        worded = frame.assign(b=np.array(labels)[frame["b"] - 1])
        assert MixedDAG(kinds={"b": "ordinal"}).fit(worded).edges_["effect"].item() > 0.4
    with pytest.raises(ValueError, match=r"'b' ordinal.*ordered=True"):
        kinds_of(
            frame.assign(b=np.array(["low", "mid", "high"])[frame["b"] - 1]), kinds={"b": "ordinal"}
        )


def test_coarse_ratings_leave_no_false_edges_and_keep_their_signs():
    model = MixedDAG().fit(rated_chain(30_000))
    assert pairs(model) == CHAIN
    edges = model.edges_
    is_negative = edges["source"].isin(["b", "c"]) & edges["target"].isin(["b", "c"])
    np.testing.assert_array_equal(edges["effect"] < 0, is_negative)


def test_traits_have_their_own_correlations():
    encoder, table = MixedDAG()._encode(rated_chain(30_000))
    order = [encoder.variables.index(name) for name in "abcd"]
    first_row = with_traits(table.dataset(table.values)).gram[order[0], order]
    np.testing.assert_allclose(first_row, [1, 0.7, -0.49, -0.343], atol=0.02)


def test_a_level_that_acts_itself_separates_its_effects():
    rng = np.random.default_rng(0)
    snp = rng.binomial(2, 0.2, 30_000)
    frame = pd.DataFrame({"b": snp, **{k: snp + rng.normal(size=len(snp)) for k in "ac"}})
    model = MixedDAG().fit(frame)
    assert model.kinds_[0] == "ordinal"
    assert pairs(model) == {frozenset("ab"), frozenset("bc")}


def test_an_ordered_dose_may_work_best_in_the_middle():
    rng = np.random.default_rng(0)
    dose = rng.integers(3, size=600)
    frame = pd.DataFrame({"b": pd.Categorical(dose, ordered=True)})
    frame["a"], frame["c"] = rng.normal(size=(2, 600)) + np.array([dose == 1, -dose])
    model = MixedDAG(knowledge=Knowledge(roots=["b"])).fit(frame)
    effects = model.edges_.set_index("target")["effect"]
    assert model.kinds_[0] == "ordinal"
    assert effects.to_dict() == pytest.approx({"a": 0, "c": -0.63}, abs=0.1)


def test_samples_are_levels_with_the_right_shares():
    frame = rated_chain(2000)
    drawn = MixedDAG().fit(frame).sample(20_000)
    assert (drawn.dtypes == frame.dtypes).all()
    for name in "bcd":
        shares = [own[name].value_counts(normalize=True).sort_index() for own in (drawn, frame)]
        pd.testing.assert_series_equal(*shares, atol=0.02)


def test_scores_compare_across_kinds():
    train, test = rated_chain(300), rated_chain(2000, seed=1)
    ordinal, categorical = (
        MixedDAG(kinds=dict.fromkeys("bcd", kind)).fit(train) for kind in ("ordinal", "categorical")
    )
    assert 0 < ordinal.score(test) - categorical.score(test) < 0.3
    assert np.isfinite(ordinal.score(test.assign(b=9, a=50.0)))
    as_numbers = MixedDAG(kinds={"d": "continuous"}).fit(train.assign(d=25 * train["d"]))
    score = as_numbers.score(test.assign(d=25 * test["d"]))
    assert score == pytest.approx(ordinal.score(test), abs=0.2)


@pytest.mark.parametrize("case", ["missing", "weights", "groups", "covariates", "bootstrap"])
def test_the_chain_is_found_however_the_rows_come(case):
    rng, frame, model, arguments = np.random.default_rng(0), rated_chain(2000), MixedDAG(), {}
    if case == "missing":
        frame = frame.mask(rng.random(frame.shape) < 0.1)
    elif case == "weights":
        arguments = {"sample_weight": rng.uniform(1, 3, 2000)}
    elif case == "groups":
        arguments = {"groups": np.arange(2000) // 4}
    elif case == "covariates":
        frame["batch"] = rng.integers(3, size=2000)
        frame["a"] += frame["batch"]
        model = MixedDAG(covariates=["batch"])
    else:
        model = BootstrapDAG(n_resamples=5)
    model.fit(frame, **arguments)
    assert model.kinds_.tolist() == ["continuous"] + ["ordinal"] * 3
    assert pairs(model) == CHAIN
    assert np.isfinite(model.score(frame))
    assert "shape=trapezium" in model.to_dot()
