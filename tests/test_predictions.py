"""Predictions, fills and conditional samples against exact inference."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy.special import expit
from scipy.stats import norm, poisson

from skdag import Knowledge, MixedDAG
from skdag._network import expectation
from skdag.effects import adjustment_set, causal_effect
from skdag.search import FixedGraph, OrderSearch

ARROWS = ["ab", "ac", "bd", "cd", "de"]


def fit(X, arrows=ARROWS, **parameters):
    return MixedDAG(search=FixedGraph([tuple(own) for own in arrows]), **parameters).fit(X)


def parents(node):
    return [source for source, target in ARROWS if target == node]


@pytest.fixture(scope="module")
def gaussian():
    """A table, its model, and the mean and covariance that least squares implies."""
    rng, X = np.random.default_rng(0), pd.DataFrame(index=range(4000))
    slopes, noise = pd.DataFrame(0.0, list("abcde"), list("abcde")), []
    for node in "abcde":
        X[node] = 5 + 1.2 * X[parents(node)].sum(axis=1) + rng.normal(size=len(X))
        ols = smf.ols(f"{node} ~ {' + '.join(['1', *parents(node)])}", X).fit()
        slopes.loc[node, parents(node)] = ols.params.to_numpy()[1:]
        noise.append(ols.scale)
    paths = np.linalg.inv(np.eye(5) - slopes)
    return X, fit(X), X.mean().to_numpy(), paths * noise @ paths.T


def condition(mean, covariance, row):
    seen = ~np.isnan(row)
    gain = covariance[:, seen] @ np.linalg.inv(covariance[np.ix_(seen, seen)])
    return mean + gain @ (row - mean)[seen], covariance - gain @ covariance[seen]


def with_holes(X, share=0.4):
    return X.mask(np.random.default_rng(1).random(X.shape) < share)


def test_gaussian_predictions_are_conditional_means(gaussian):
    X, model, *moments = gaussian
    rows = with_holes(X[:200])
    exact = [condition(*moments, row)[0] for row in rows.to_numpy()]
    assert_allclose(model.impute(rows), exact, atol=0.03)
    exact = [condition(*moments, row)[0][1] for row in rows.assign(b=np.nan).to_numpy()]
    for own in rows, rows.drop(columns="b"), rows.drop(columns="b").to_numpy():
        assert_allclose(model.predict_node(own, "b"), exact, atol=0.03)


@pytest.mark.parametrize("e", [30.0, 48.0])  # the second is four standard deviations out
def test_gaussian_samples_have_the_conditional_moments(gaussian, e):
    _, model, *moments = gaussian
    mean, covariance = condition(*moments, np.array([np.nan, np.nan, 11, np.nan, e + 12]))
    drawn = model.sample(4000, given={"c": 11, "e": e + 12})
    assert_allclose(drawn.mean(), mean, atol=0.07)
    assert_allclose(drawn.cov(), covariance, atol=0.06)


def test_setting_a_node_says_nothing_of_its_causes(gaussian):
    X, model, *_ = gaussian
    drawn = model.sample(3000, do={"d": 20}, given={"e": 35})
    assert drawn.a.mean() == pytest.approx(X.a.mean(), abs=0.07)
    with pytest.raises(ValueError, match="both do and given"):
        model.sample(do={"d": 20}, given={"d": 20})
    with pytest.raises(ValueError, match="given names columns"):
        model.sample(given={"f": 20})


@pytest.fixture(scope="module")
def discrete():
    """A table, its model, and every row with its probability."""
    rng, X = np.random.default_rng(0), pd.DataFrame(index=range(3000))
    for node in "abcde":
        X[node] = rng.binomial(2, expit(2 * (X[parents(node)] - 1).sum(axis=1)))
    model = fit(X := X.map("xyz".__getitem__))
    every = pd.DataFrame(product("xyz", repeat=5), columns=X.columns)
    return X, model, every.assign(p=np.exp(model.score_samples(every)))


def exact_shares(every, row, node):
    seen = row.dropna().drop(node, errors="ignore")
    shares = every[(every[seen.index] == seen).all(axis=1)].groupby(node).p.sum()
    return shares / shares.sum()


@pytest.mark.parametrize(("room", "tolerance"), [(10**6, 1e-9), (0, 0.02)])
def test_level_probabilities_are_those_of_enumeration(discrete, room, tolerance, monkeypatch):
    monkeypatch.setattr(expectation, "_MAX_ENUMERATED", room)
    X, model, every = discrete
    rows = with_holes(X[:30])
    exact = pd.DataFrame([exact_shares(every, row, "b") for _, row in rows.iterrows()])
    found = model.predict_node_proba(rows, "b")
    assert_allclose(found, exact, atol=tolerance)
    assert model.predict_node(rows, "b").tolist() == found.idxmax(axis=1).tolist()


def test_discrete_samples_have_the_conditional_shares(discrete):
    _, model, every = discrete
    given = pd.Series({"e": "z", "c": "x"})
    drawn = model.sample(5000, given=given)
    for node in "abd":
        shares = drawn[node].value_counts(normalize=True).sort_index()
        assert_allclose(shares, exact_shares(every, given, node), atol=0.025)


@pytest.fixture(scope="module")
def mixed():
    rng, n = np.random.default_rng(0), 2000
    X = pd.DataFrame({"x": rng.normal(50, 10, n), "g": rng.choice(["p", "q", "r"], n)})
    X["y"] = 3 + 0.2 * X.x - 2 * (X.g == "q") + rng.normal(size=n)
    X["s"] = np.where(X.y - 12 > rng.logistic(size=n) * 2, "ill", "fit")
    X["w"] = np.exp(X.x / 10 - 5 + rng.normal(size=n) / 2)
    return X, fit(X, ["xy", "gy", "ys", "xw"])


def test_coefficients_are_those_of_statsmodels(mixed):
    X, model = mixed
    table = model.coefficients_
    own = table[table.target == "y"].set_index(["source", "source_level"]).coefficient
    oracle = smf.ols("y ~ g + x", X).fit().params
    assert_allclose([own.iloc[0], own["g", "q"], own["g", "r"], own["x"].item()], oracle, rtol=1e-4)
    own = table[table.target == "s"]
    oracle = smf.logit("ill ~ y", X.assign(ill=1 * (X.s == "ill"))).fit(disp=0).params
    assert_allclose(own.coefficient, oracle, rtol=0.02)
    assert set(own.target_level) == {"ill"}
    assert set(table.target[~table.is_exact]) == {"w"}


def test_a_skewed_column_is_predicted_by_its_mean(mixed):
    _, model = mixed
    found = model.predict_node(pd.DataFrame({"x": [40, 50, 60]}), "w")
    assert_allclose(found, np.exp(np.array([-1, 0, 1]) + 1 / 8), rtol=0.08)


def test_filling_keeps_what_is_there(mixed):
    X, model = mixed
    rows = with_holes(X[:60], 0.2).astype({"g": "category"}).iloc[::-1, ::-1].assign(note="-")
    rows.loc[rows.s.first_valid_index(), "s"] = "new"
    before = rows.copy()
    filled = model.impute(rows)
    assert filled.notna().all(axis=None)
    assert_frame_equal(filled.mask(rows.isna()), before)
    assert_frame_equal(rows, before)
    assert_frame_equal(model.impute(X), X)


def test_codes_and_redundant_columns_are_filled(mixed):
    X = (
        mixed[0][["x", "y"]]
        .assign(twice=2 * mixed[0].x)
        .join(pd.get_dummies(mixed[0].g, dtype=float))
    )
    X.loc[:39, "y"] = -999
    X.loc[40:59, ["x", "twice", "p", "q", "r"]] = np.nan
    with pytest.warns(UserWarning, match="one-hot|redundant|999"):
        model = MixedDAG().fit(X)
    filled = model.impute(X)
    assert (filled.y - mixed[0].y).abs().max() < 4
    assert_allclose(filled.twice, 2 * filled.x)
    assert (filled[["p", "q", "r"]].sum(axis=1) == 1).all()
    assert model.predict_node_proba(X, "q")[1].mean() == pytest.approx(1 / 3, abs=0.04)


def test_questions_without_an_answer_are_refused(mixed):
    X, model = mixed
    with pytest.raises(ValueError, match="no levels"):
        model.predict_node_proba(X, "y")
    with pytest.raises(ValueError, match="Did you mean 'y'"):
        model.predict_node(X, "yy")
    with pytest.raises(ValueError, match="lacks the columns 'x', and has 'X'"):
        model.predict_node(X.rename(columns={"x": "X"}), "y")


@pytest.fixture(scope="module")
def with_factor():
    """One factor acts on twenty columns, and column 0 adds half of itself to column 1."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(1500, 1)) + rng.normal(size=(1500, 20)))
    X[1] += 0.5 * X[0]
    return X, MixedDAG(knowledge=Knowledge(required=[(0, 1)])).fit(X)


def test_predictions_use_the_hidden_factors(with_factor):
    X, model = with_factor
    assert model.n_factors_ == 1
    paths = np.eye(20)
    paths[1, 0] = 0.5
    moments = np.zeros(20), paths @ (1 + np.eye(20)) @ paths.T
    rows = with_holes(X[:100], 0.3)
    exact = np.array([condition(*moments, row)[0] for row in rows.to_numpy()])
    assert np.abs(model.impute(rows) - exact).to_numpy()[rows.isna()].mean() < 0.06
    mean, covariance = condition(*moments, np.array([*[np.nan] * 17, 2, 2, 2]))
    drawn = model.sample(3000, given={17: 2, 18: 2, 19: 2})
    assert_allclose(drawn.mean(), mean, atol=0.2)
    assert_allclose(drawn.cov(), covariance, atol=0.35)


def test_an_effect_allows_for_the_hidden_factors(with_factor):
    X, model = with_factor
    with pytest.raises(ValueError, match="hidden factor_1"):
        adjustment_set(model, 0, 1)
    row = causal_effect(model, X, 0, 1).iloc[0]
    assert row.ci_low < 0.5 < row.ci_high < 0.6


def test_many_weak_links_improve_a_prediction():
    rng = np.random.default_rng(0)
    links = np.triu(rng.normal(0, 0.045, (30, 30)), 1)
    X = pd.DataFrame(rng.normal(size=(5000, 30)) @ np.linalg.inv(np.eye(30) - links))
    X[0] = np.where(X[0] > 0, "high", "low")
    train, test = X[:1000], with_holes(X[1000:], 0.1)
    learned = MixedDAG(search=OrderSearch(n_factors=0, confounding=False)).fit(train)
    bare = MixedDAG(search=FixedGraph(learned.edges_)).fit(train)

    def errors(model):
        squares = np.square(model.impute(test).loc[:, 1:] - X.loc[1000:, 1:]).to_numpy()
        chances = model.predict_node_proba(test, 0)["high"]
        return 10 * squares.mean(), np.square(chances - (X.loc[1000:, 0] == "high")).mean()

    assert np.all(np.divide(errors(learned), errors(bare)) < 0.997)


def test_weak_links_do_not_overturn_a_level_that_its_parent_all_but_fixes():
    rng = np.random.default_rng(0)
    links = np.triu(rng.normal(0, 0.045, (30, 30)), 1)
    X = pd.DataFrame(rng.normal(size=(1000, 30)) @ np.linalg.inv(np.eye(30) - links))
    X[0] = rng.choice(list("abc"), 1000, p=[0.6, 0.37, 0.03])
    X[30] = X[0].where(rng.random(1000) > 0.02, "a")
    model = MixedDAG(search=OrderSearch(n_factors=0, confounding=False)).fit(X)
    bare = MixedDAG(search=FixedGraph(model.edges_)).fit(X)
    change = model.predict_node_proba(X, 30) - bare.predict_node_proba(X, 30)
    assert 0 < change.abs().to_numpy().max() < 0.1


def test_a_learned_graph_that_is_right_predicts_as_if_it_were_given(gaussian):
    X, model, *_ = gaussian
    learned = MixedDAG(knowledge=Knowledge(roots=["a"])).fit(X)
    assert_allclose(learned.predict_node(X[:50], "b"), model.predict_node(X[:50], "b"), rtol=1e-6)


def test_a_parent_is_predicted_from_its_curves():
    rng = np.random.default_rng(0)
    x = rng.normal(size=3000)
    X = pd.DataFrame({"x": x, "u": np.abs(x), "v": np.tanh(x)})
    X[["u", "v"]] += rng.normal(0, 0.3, (3000, 2))
    model = MixedDAG(knowledge=Knowledge(roots=["x"])).fit(X)
    grid, (u, v) = np.linspace(-5, 5, 501)[:, None], X[:300].to_numpy().T[1:]
    weights = norm.pdf(grid) * norm.pdf(u, np.abs(grid), 0.3) * norm.pdf(v, np.tanh(grid), 0.3)
    exact = (weights * grid).sum(axis=0) / weights.sum(axis=0)
    assert np.abs(model.predict_node(X[:300], "x") - exact).mean() < 0.04


def test_counts_and_ratings_are_predicted():
    rng, n = np.random.default_rng(0), 2000
    X = pd.DataFrame({"x": rng.normal(size=n)})
    X["c"] = rng.poisson(np.exp(1 + 0.6 * X.x))
    X["r"] = np.digitize(1.5 * X.x + rng.logistic(size=n), [-1, 0, 2])
    model = fit(X, ["xc", "xr"], kinds={"c": "count", "r": "ordinal"})
    slopes = model.coefficients_.dropna(subset="source").set_index("target").coefficient
    assert_allclose(slopes[["c", "r"]], [0.6, 1.5], rtol=0.07)
    rows = pd.DataFrame({"x": [-1.5, 0.4, 2]})
    assert_allclose(model.predict_node(rows, "c"), np.exp(1 + 0.6 * rows.x), rtol=0.06)
    assert model.predict_node(rows, "r").tolist() == [0, 2, 3]
    grid = np.linspace(-5, 5, 500)
    posterior = norm.pdf(grid) * poisson.pmf(7, np.exp(1 + 0.6 * grid))
    found = model.predict_node(pd.DataFrame({"c": [7]}), "x").item()
    assert found == pytest.approx(np.average(grid, weights=posterior), abs=0.06)


def test_a_node_that_was_set_says_nothing_of_its_cause():
    rng, n = np.random.default_rng(0), 2000
    X = pd.DataFrame({"x": rng.normal(size=n), "set": rng.choice(["", "y"], n)})
    X["y"] = np.where(X.set == "y", -3, 2 * X.x) + rng.normal(size=n) / 2
    model = MixedDAG(interventions="set").fit(X)
    found = model.predict_node(pd.DataFrame({"y": [-2, -2], "set": ["", "y"]}), "x")
    assert_allclose(found, [-2 * 2 / 4.25, 0], atol=0.12)
    assert model.impute(X.assign(x=np.nan)).x.notna().all()
    assert model.sample(5, given={"y": 1}).columns.tolist() == X.columns.tolist()
    assert {"x", "y"} == set(model.coefficients_.target)
