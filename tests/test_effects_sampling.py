"""The effects under survey weights, frequency weights and groups."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import stats
from scipy.linalg import block_diag, fractional_matrix_power
from scipy.special import logit, ndtr

from skdag import Knowledge, MixedDAG
from skdag._families.cox import FollowUp
from skdag._input.sampling import Sampling
from skdag.effects import mediation, survival_effects, total_effects
from skdag.effects._regressions import CoxRegression, regression_for


def study(rng, groups):
    """a -> b, both with an effect on each outcome. Everything is alike within a group."""

    def noise():
        return (rng.normal(size=groups.max() + 1)[groups] + rng.normal(size=len(groups))) / 2**0.5

    a = noise()
    b, luck = 0.5 * a + noise(), noise()
    risk = 0.5 * b + 0.3 * a
    death = -np.log(ndtr(luck)) * np.exp(-risk)
    outcomes = {"y": risk + luck, "ill": risk > logit(ndtr(luck))}
    follow_up = {"time": np.minimum(death, 2), "event": death < 2}
    return pd.DataFrame({"a": a, "b": b, **outcomes, **follow_up, "subject": groups})


@pytest.fixture
def X():
    rng = np.random.default_rng(0)
    return study(rng, rng.integers(12, size=200)).assign(w=rng.lognormal(size=200))


@pytest.fixture(scope="module")
def model():
    X = study(np.random.default_rng(0), np.arange(200))
    return MixedDAG(knowledge=Knowledge(required=[("a", "b")])).fit(X[["a", "b"]])


each_analysis = pytest.mark.parametrize(
    "analyze",
    [
        partial(total_effects, outcome="y"),
        partial(total_effects, outcome="ill"),
        partial(survival_effects, time="time", event="event", cv=None),
        lambda model, X, **options: mediation(X, "a", "ill", "b", **options),
    ],
    ids=["linear", "logistic", "cox", "mediation"],
)


def assert_same(found, expected, rtol=1e-6):
    columns = expected.select_dtypes("number").columns
    pd.testing.assert_frame_equal(found[columns], expected[columns], rtol=rtol)


def test_weighted_least_squares_match_statsmodels(model, X):
    X.loc[::9, "a"], X.loc[::7, "y"] = np.nan, np.nan
    before = X.copy()
    row = total_effects(model, X, "y", sample_weight="w").loc["b"]
    pd.testing.assert_frame_equal(X, before)
    oracle = smf.wls("y ~ b + a", X, weights=X.w).fit(cov_type="HC2")
    assert_allclose([row.effect, row.standard_error], [oracle.params.b, oracle.bse.b])
    known = X.dropna(subset="y")
    assert row.scale == pytest.approx(np.cov(known.b, aweights=known.w, ddof=0) ** 0.5)


@pytest.mark.filterwarnings("ignore:cov_type not fully supported")
def test_weighted_logits_match_statsmodels(model):
    rng = np.random.default_rng(0)
    X = study(rng, np.arange(3000) // 3).assign(w=rng.uniform(1, 5, 3000)).astype({"ill": int})
    row = total_effects(model, X, "ill", sample_weight="w", groups="subject").loc["b"]
    glm = smf.glm("ill ~ b + a", X, family=sm.families.Binomial(), var_weights=X.w)
    oracle = glm.fit(cov_type="cluster", cov_kwds={"groups": X.subject})
    assert row.effect == pytest.approx(oracle.params.b)
    assert row.standard_error == pytest.approx(oracle.bse.b, rel=0.01)
    slopes = oracle.params.b * oracle.mu * (1 - oracle.mu)
    assert row.risk_difference == pytest.approx(np.average(slopes, weights=X.w))


def test_grouped_intervals_match_the_dense_formulas(model, X):
    X = X.sort_values("subject")
    row = total_effects(model, X, "y", sample_weight="w", groups="subject").loc["b"]
    fit = smf.wls("y ~ b + a", X, weights=X.w).fit()
    solver = np.linalg.pinv(fit.model.wexog)
    left = np.eye(len(X)) - fit.model.wexog @ solver
    blocks = [
        solver[1, rows] @ fractional_matrix_power(left[np.ix_(rows, rows)], -0.5).real
        for rows in X.groupby("subject").indices.values()
    ]
    terms = block_diag(*blocks) @ left
    error, covariance = np.linalg.norm(terms @ fit.model.wendog), (terms * X.w.to_numpy()) @ terms.T
    degrees = covariance.trace() ** 2 / np.square(covariance).sum()
    expected = stats.t.interval(0.95, degrees, fit.params.b, error)
    assert_allclose([row.ci_low, row.ci_high], expected)


def test_weighted_cox_fits_match_statsmodels_on_repeated_rows(model):
    rng = np.random.default_rng(0)
    X = study(rng, np.arange(900) // 3).assign(w=rng.integers(1, 4, 900))
    row = survival_effects(model, X, "time", "event", sample_weight="w", groups="subject").loc["b"]
    rows = X.loc[X.index.repeat(X.w)]
    oracle = sm.PHReg(rows.time, rows[["b", "a"]], rows.event, ties="breslow").fit()
    assert row.effect / row.scale == pytest.approx(oracle.params[0])


def test_cox_scores_are_the_derivatives_by_the_weights():
    rng = np.random.default_rng(0)
    times, strata = rng.integers(6, size=50) * 1.0, rng.integers(2, size=50)
    events, design = rng.random(50) < 0.6, rng.normal(size=(2, 50))
    order = np.lexsort([events, -times, strata])
    follow_up = FollowUp(times[order], events[order], strata[order], np.ones(50))
    linearize = partial(CoxRegression(follow_up, Sampling())._linearize, design, np.arange(50))
    fit = linearize(np.ones(50))
    influences = np.linalg.solve(fit.information, fit.scores.T).T[:, 1:]
    changes = [linearize(1 + 1e-5 * row).coefficients - fit.coefficients for row in np.eye(50)]
    assert_allclose(influences, np.array(changes)[:, 1:] / 1e-5, atol=1e-5)


@each_analysis
@pytest.mark.parametrize("groups", [None, "subject"])
def test_the_scale_of_survey_weights_changes_nothing(model, X, analyze, groups):
    whole = np.ceil(3 * X.w)
    expected = analyze(model, X, sample_weight=whole, groups=groups)
    for scale in 1e-9, 40_000:
        assert_same(analyze(model, X, sample_weight=scale * whole, groups=groups), expected)


@each_analysis
def test_equal_weights_change_nothing_and_zeros_drop_rows(model, X, analyze):
    found = analyze(model, X, sample_weight=7.5 * (X.index >= 50))
    pd.testing.assert_frame_equal(found, analyze(model, X[50:]))


@pytest.fixture(scope="module")
def categories():
    X = study(np.random.default_rng(0), np.arange(2000)).drop(columns="subject")
    labels = pd.cut(X.a, [-9, -0.5, 0.5, 9], labels=["p", "q", "r"])
    X = X.assign(a=labels.astype(str), b=X.b > 0, y=X.y.clip(-1, 1).round(), time=np.ceil(X.time))
    return X, MixedDAG(knowledge=Knowledge(required=[("a", "b")])).fit(X[["a", "b"]])


@each_analysis
@pytest.mark.parametrize(("copies", "rtol"), [(1, 1e-6), (10**6, 0.02)])
def test_a_frequency_table_gives_the_answer_of_its_rows(
    categories, analyze, copies, rtol, monkeypatch
):
    X, model = categories
    monkeypatch.setattr("skdag._input.sampling._MAX_REPEATED_ROWS", 2000)
    expected = analyze(model, X).sort_values("effect")
    table = X.value_counts().reset_index()
    found = analyze(model, table, sample_weight=copies * table.pop("count")).sort_values("effect")
    assert_allclose(found.effect, expected.effect, rtol=rtol)
    assert_allclose(found.standard_error * copies**0.5, expected.standard_error, rtol=rtol)
    assert (found.n_rows == 2000 * copies).all()


@each_analysis
def test_whole_survey_weights_on_categories_are_no_counts(categories, analyze):
    X, model = categories
    weights = np.random.default_rng(0).integers(5000, 30_000, len(X))
    expected = analyze(model, X, sample_weight=weights / 7.3)
    assert_same(analyze(model, X, sample_weight=weights), expected)


@pytest.mark.parametrize("outcome", ["y", "ill", "time"])
@pytest.mark.parametrize("n_groups", [5, 40])
def test_intervals_cover_with_repeated_measures(outcome, n_groups):
    rng, covers = np.random.default_rng(0), []
    for _ in range(200):
        X = study(rng, rng.integers(n_groups, size=300))
        X = X.sort_values(["time", "event"], ascending=[False, True])
        design, found = X[["b", "a"]].to_numpy().T, []
        for sampling in Sampling(groups=X.subject.to_numpy()), Sampling():
            if outcome == "time":
                follow_up = X.time.to_numpy(), X.event.to_numpy(), np.zeros(300, int), np.ones(300)
                regression = CoxRegression(FollowUp(*follow_up), sampling)
            else:
                regression = regression_for(X[outcome].to_numpy(float), outcome == "ill", sampling)
            fit = regression.fit(design, 1)
            margin = fit.standard_errors[0] * stats.t.ppf(0.975, fit.degrees(0))
            found.append(abs(fit.coefficients[0] - 0.5) < margin)
        covers.append(found)
    grouped, ignored = np.mean(covers, axis=0)
    assert ignored < 0.88 < 0.9 < grouped < 0.99


def test_weights_undo_selection_on_the_outcome(model):
    rng = np.random.default_rng(0)
    X = study(rng, np.arange(20_000))
    X["w"] = np.where(X.y > 0, 1, 10)
    X = X[rng.random(len(X)) < 1 / X.w]
    weighted, plain = (total_effects(model, X, "y", sample_weight=w).loc["b"] for w in ["w", None])
    assert plain.ci_high < weighted.ci_low < 0.5 < weighted.ci_high


def test_a_group_may_be_a_covariate_but_a_level_needs_two_groups(model, X):
    X["subject"] = X.subject.map("s{}".format)
    row = total_effects(model, X, "y", covariates="subject", groups="subject").loc["b"]
    assert row.effect == pytest.approx(smf.ols("y ~ b + a + subject", X).fit().params.b)
    assert row.ci_low < 0.5 < row.ci_high
    X["a"] = (X.subject == "s0") * 1.0
    assert "single row or group" in total_effects(model, X, "y", groups="subject").failure["a"]


def test_folds_keep_groups_whole(model):
    rng = np.random.default_rng(0)
    X = study(rng, np.arange(60)).assign(time=rng.exponential(size=60))
    X = X.join(pd.DataFrame(rng.normal(size=(60, 20)))).loc[np.repeat(range(60), 5)]
    analyze = partial(survival_effects, model, X, "time", "event", covariates=list(range(20)), cv=3)
    assert analyze(groups="subject").concordance["b"] < 0.58 < analyze().concordance["b"]


def test_weights_and_groups_are_no_mediators(X):
    X = X[["a", "b", "y", "w", "subject"]]
    assert mediation(X, "a", "y", sample_weight="w", groups=X.subject).index.tolist() == ["b"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sample_weight": "a"}, r"sample_weight \(column 'a'\) holds -"),
        ({"sample_weight": [np.nan, *[1] * 199]}, "holds nan in row 0"),
        ({"sample_weight": np.zeros(200)}, "not all zero"),
        ({"sample_weight": np.ones(199)}, "199 rows"),
        ({"groups": np.zeros(200)}, "single group"),
        ({"groups": [*"pq" * 99, "p", None]}, "missing in row 199"),
    ],
)
def test_bad_weights_and_groups_are_explained(model, X, options, message):
    with pytest.raises(ValueError, match=message):
        total_effects(model, X, "y", **options)
