"""Fits that are adjusted for covariates, directly or after a Residualizer."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from scipy.stats import norm
from sklearn.model_selection import cross_validate
from sklearn.pipeline import make_pipeline

from skdag import BootstrapDAG, Knowledge, MixedDAG, SurrogateInterventionDAG
from skdag.effects import total_effects
from skdag.eqtl import cis_instruments
from skdag.preprocessing import Residualizer
from skdag.search import HillClimbing, MeekRules, SequentialAveraging

COVARIATES, EDGES = ["batch", "age"], {("g0", "g1"), ("g2", "ill")}


@pytest.fixture
def rng():
    return np.random.default_rng(10)


@pytest.fixture
def X(rng):
    batch, age = rng.integers(3, size=600), rng.normal(size=600)
    genes = rng.normal(size=(600, 6)) + 2 * rng.normal(size=(3, 6))[batch] + age[:, None]
    genes[:, 1] += 0.6 * genes[:, 0]
    X = pd.DataFrame(genes).add_prefix("g")
    X["ill"] = rng.random(600) < expit(X["g2"] - X["g2"].mean() + age)
    X["smokes"] = rng.random(600) < expit(2 * age + batch - 1)
    return X.assign(batch=batch, age=50 + 10 * age).iloc[:, rng.permutation(10)]


def joined(model):
    return {tuple(sorted(pair)) for pair in model.edges_[["source", "target"]].to_numpy().tolist()}


@pytest.mark.parametrize("search", [None, HillClimbing(), SequentialAveraging(), MeekRules()])
def test_covariates_join_no_nodes_and_are_none(X, search):
    model = MixedDAG(covariates=COVARIATES, search=search, alpha=0.001).fit(X)
    assert joined(model) == EDGES
    assert model.covariates_ == [name for name in X if name in COVARIATES]
    assert model.nodes_.tolist() == [name for name in X if name not in COVARIATES]


def test_resamples_and_instruments_are_adjusted_too(X, rng):
    X["snp"] = rng.binomial(2, 0.2 + 0.25 * X["batch"])
    X["g0"], X["g1"] = X["g0"] + X["snp"], X["g1"] + 0.6 * X["snp"]
    model = SurrogateInterventionDAG({"g0": "snp"}, covariates=COVARIATES)
    for fitted in model.fit(X), BootstrapDAG(model, n_resamples=3).fit(X):
        assert joined(fitted) == EDGES
        assert fitted.instruments_["valid"].all()
        assert fitted.edges_.set_index("source").loc["g0", "evidence"] == "instrument"


def test_scores_are_conditional_and_samples_hold_the_covariates(rng):
    age = rng.normal(50, 10, 2000)
    X = pd.DataFrame({"age": age, "weight": age + rng.normal(0, 2, 2000)})
    model = pickle.loads(pickle.dumps(MixedDAG(covariates="age").fit(X)))
    assert_allclose(model.score(X), norm.logpdf(X["weight"], age, 2).mean(), atol=0.01)
    assert np.isfinite(model.score(X.assign(age=X["age"].mask(age > 60))))
    assert_allclose(model.sample(5000).corr(), X.corr(), atol=0.01)
    assert_allclose(model.sample(2000, do={"age": 40})["weight"].mean(), 40, atol=0.3)


def test_effects_read_covariates_as_the_model_did(X):
    model = MixedDAG(covariates=COVARIATES).fit(X)
    labelled = X.assign(batch=X["batch"].map("b{}".format))
    found, expected = (total_effects(model, own, "g1")["effect"] for own in (X, labelled))
    assert_allclose(found.sort_index(), expected.sort_index())


def test_rows_without_a_covariate_are_left_out(X):
    gaps = X.assign(age=X["age"].mask(X.index < 40, -999), batch=X["batch"].mask(X.index >= 560))
    with pytest.warns(UserWarning, match="80 of 600 rows|-999"):
        model = MixedDAG(covariates=COVARIATES).fit(gaps)
    pd.testing.assert_frame_equal(
        model.edges_, MixedDAG(covariates=COVARIATES).fit(X[40:560]).edges_
    )


def test_redundant_covariates_and_what_they_fix_change_nothing(X):
    more = X.assign(months=12 * X["age"], lab="a", first=X["batch"] == 0, born=2020 - X["age"])
    more["site"] = np.where(X["batch"] == 1, "north", "south")
    with pytest.warns(UserWarning, match=r"'born' \(fixed by the covariates\), 'site'"):
        model = MixedDAG(covariates=[*COVARIATES, "months", "lab", "first"]).fit(more)
    assert joined(model) == EDGES
    assert_allclose(model.score(more), MixedDAG(covariates=COVARIATES).fit(X).score(X), atol=0.02)


def test_knowledge_may_say_what_a_covariate_is_anyway(X):
    knowledge = Knowledge(roots=["age"], tiers=[["batch"], ["g0"]], required=[("age", "g3")])
    assert joined(MixedDAG(covariates=COVARIATES, knowledge=knowledge).fit(X)) == EDGES


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"covariates": ["aeg"]}, "not in X: 'aeg'"),
        ({"covariates": "patient"}, "'patient' holds identifiers"),
        ({"covariates": "age", "instruments": {"g0": "age"}}, "one role"),
        ({"covariates": "age", "knowledge": Knowledge(required=[("g0", "age")])}, "make it a node"),
    ],
)
def test_bad_covariates_are_named(X, params, message):
    with pytest.raises(ValueError, match=message):
        SurrogateInterventionDAG(**params).fit(X.assign(patient=X.index.map("P{}".format)))


def sparse_counts(rng, shifts):
    means = rng.lognormal(-1.5, 1, 40) * np.exp(shifts[:, None] * rng.normal(size=40))
    return pd.DataFrame(np.log1p(rng.negative_binomial(0.5, 0.5 / (0.5 + means)))).add_prefix("g")


ROUTES = {
    "whole": lambda left: left,
    "shuffled": lambda left: left.sample(frac=1, random_state=0),
    "renumbered": lambda left: left.sample(frac=1, random_state=0).reset_index(drop=True),
    "some rows": lambda left: left[10:],
    "some columns": lambda left: left.iloc[:, ::2],
    "renamed": lambda left: left.add_prefix("new"),
    "pickled": lambda left: pickle.loads(pickle.dumps(left)),
    "rebuilt": lambda left: pd.DataFrame(left.to_numpy()),
}


@pytest.mark.parametrize("route", ROUTES)
def test_a_fit_counts_the_degrees_of_freedom_that_residuals_have_left(rng, route):
    table = pd.DataFrame(rng.normal(size=(100, 115))).add_prefix("x")
    left = Residualizer(list(table)[:45]).fit_transform(table)
    assert len(MixedDAG().fit(ROUTES[route](left)).edges_) <= 3


@pytest.mark.parametrize("output", ["default", "pandas"])
def test_so_does_a_pipeline_on_arrays(rng, output):
    pipeline = make_pipeline(Residualizer(range(25)), Residualizer(n_components=2), MixedDAG())
    if output == "pandas":
        pipeline.set_output(transform=output)
    results = cross_validate(pipeline, rng.normal(size=(120, 65)), cv=2, return_estimator=True)
    assert all(len(fitted[-1].edges_) <= 3 for fitted in results["estimator"])
    assert np.isfinite(results["test_score"]).all()


@pytest.mark.parametrize("strength", [0, 0.5])
@pytest.mark.parametrize("covariate", ["batch", "age"])
def test_no_warp_brings_a_removed_covariate_back(rng, covariate, strength):
    shifts = rng.normal(size=500) if covariate == "age" else rng.integers(-1, 2, 500)
    X = sparse_counts(rng, strength * shifts).assign(**{covariate: shifts})
    for k in range(10):
        X[f"skewed{k}"] = rng.lognormal(strength * shifts, 2)
        X[f"added{k}"] = rng.exponential(size=500) + 3 * strength * shifts
    X["target"] = X["skewed0"] * rng.lognormal(size=500)
    for model in (
        MixedDAG().fit(Residualizer(covariate).fit_transform(X)),
        MixedDAG(covariates=covariate).fit(X),
    ):
        assert ("skewed0", "target") in joined(model)
        assert len(model.edges_) <= 4


def test_residuals_can_still_be_saved(X, tmp_path):
    pytest.importorskip("pyarrow")
    Residualizer(COVARIATES).fit_transform(X).to_parquet(tmp_path / "left")
    assert pd.read_parquet(tmp_path / "left").attrs == {"skdag_n_covariates": 3}


@pytest.mark.parametrize("route", ["residualizer", "covariates"])
def test_rare_alleles_give_no_false_eqtls_after_adjusting(rng, route):
    snps = pd.DataFrame(rng.binomial(2, 0.01, (100, 4000))).add_prefix("s")
    genes = pd.DataFrame(rng.lognormal(0, 2, (100, 1000)) * (rng.random((100, 1000)) < 0.5))
    genes = genes.add_prefix("g")
    known = pd.DataFrame({"age": rng.normal(size=100), "sex": rng.choice(["f", "m"], 100)})
    snps["s0"] = rng.binomial(2, np.where(known["sex"] == "f", 0.2, 0.5))
    snps["s4"] = rng.binomial(2, np.where(known["sex"] == "f", 0.1, 0.9))
    genes["g0"], genes["g1"] = rng.lognormal([2 * snps["s0"], 3 * (known["sex"] == "f")])
    places = dict(zip(genes, range(1000), strict=True)), {s: k // 4 for k, s in enumerate(snps)}
    if route == "residualizer":
        left = Residualizer(list(known)).fit_transform(genes.join(snps).join(known))
        genes, snps, known = left[genes.columns], left[snps.columns], None
    assert cis_instruments(genes, snps, *places, window=0, covariates=known)["gene"].tolist() == [
        "g0"
    ]
