"""The effects on graphs that are given, so that each estimate has an exact oracle."""

from functools import partial
from itertools import combinations, permutations
from types import SimpleNamespace

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from statsmodels.stats.multitest import multipletests

from skdag import MixedDAG
from skdag._families.cox import FollowUp, concordance
from skdag.effects import mediation, survival_effects, total_effects
from skdag.effects._parent_sets import PartlyDirectedGraph
from skdag.metrics import dag_to_cpdag


def graph(nodes, settled=(), unsettled=(), categorical=(), instruments=()):
    """The attributes of a fitted model."""
    edges = [(*pair, True) for pair in settled] + [(*pair, False) for pair in unsettled]
    return SimpleNamespace(
        nodes_=np.array(list(nodes), dtype=object),
        kinds_=np.array(["categorical" if node in categorical else "continuous" for node in nodes]),
        edges_=pd.DataFrame(edges, columns=["source", "target", "directed"]),
        instruments_=pd.DataFrame(instruments, columns=["gene", "instrument", "valid", "acts_on"]),
    )


MODEL = graph("abc", ["ab", "cb"], categorical="c")


@pytest.fixture
def X():
    rng, n = np.random.default_rng(0), 300
    X = pd.DataFrame({"a": rng.normal(50, 10, n), "c": rng.choice(["p", "q", "r"], n)})
    X["age"], X["site"] = rng.normal(60, 5, n), rng.choice(["north", "south"], n)
    X["b"] = 0.1 * X.a + (X.c == "q") + rng.normal(size=n)
    risk = 0.6 * (X.b - 5) - 0.03 * (X.a - 50) + 0.5 * (X.site == "north")
    X["y"], X["ill"] = risk + rng.normal(size=n), (risk > rng.logistic(size=n)).astype(int)
    X["time"] = np.ceil(5 * rng.exponential(np.exp(-risk)))  # many ties
    X["event"] = (rng.random(n) < 0.7).astype(int)
    return X


def estimate(row):
    return row[["effect", "standard_error"]].to_numpy(float)


# Parent sets


@pytest.mark.parametrize("seed", range(12))
def test_parent_sets_are_those_of_the_equivalent_dags(seed):
    dag = np.triu(np.random.default_rng(seed).random((6, 6)) < 0.5, 1)
    cpdag, expected = dag_to_cpdag(dag), [set() for _ in range(6)]

    def colliders(other):
        pairs = ((c, pair) for c in range(6) for pair in combinations(other[:, c].nonzero()[0], 2))
        return {(c, a, b) for c, (a, b) in pairs if not dag[a, b]}

    orders = {((dag | dag.T) & np.less.outer(r, r)).tobytes() for r in permutations(range(6))}
    for other in (np.frombuffer(own, dtype=bool).reshape(6, 6) for own in orders):
        if colliders(other) == colliders(dag):
            for node in range(6):
                expected[node].add(tuple(np.flatnonzero(other[:, node])))
    model = graph(range(6), np.argwhere(dag & ~cpdag.T > 0), np.argwhere(dag & cpdag.T))
    for node in range(6):
        sets, is_complete = PartlyDirectedGraph(model).parent_sets(node, 100)
        assert sorted(map(tuple, sets)) == sorted(expected[node])
        assert is_complete


def test_parent_sets_close_no_cycle_through_settled_arrows():
    model = graph("abcd", ["bc"], ["ab", "ac", "ad", "bd", "cd"])
    sets = PartlyDirectedGraph(model).parent_sets(0, 100).sets
    assert sorted(sets) == [[], [1], [1, 2], [1, 2, 3], [1, 3], [3]]  # never c without b


@pytest.mark.parametrize("seed", range(10))
def test_what_the_edges_leave_unsettled_the_effects_do_too(seed):
    rng = np.random.default_rng(seed)
    arrows = np.argwhere(np.triu(rng.random((7, 7)) < 0.5, 1))
    is_settled = rng.random(len(arrows)) < 0.6
    model = graph(range(7), arrows[is_settled], arrows[~is_settled])
    for pair in arrows[~is_settled]:
        for node, other in permutations(pair):
            sets = PartlyDirectedGraph(model).parent_sets(node, 100).sets
            assert {other in own for own in sets} == {True, False}

    possible = nx.DiGraph([*arrows.tolist(), *arrows[~is_settled, ::-1].tolist()])
    X = pd.DataFrame(rng.normal(size=(50, 7)))
    for outcome in possible:
        effects = total_effects(model, X, outcome)
        surely_zero = set(effects.index[effects.ci_low == effects.ci_high])
        assert surely_zero == set(possible[outcome]) - nx.ancestors(possible, outcome)


def test_a_required_child_of_the_outcome_surely_has_no_effect(X):
    model = graph("yab", ["yb"], ["ya", "ab"])
    model.edges_["evidence"] = ["knowledge", "form", "form"]
    assert total_effects(model, X, "y").loc["b", ["ci_low", "ci_high"]].tolist() == [0, 0]


def test_parent_sets_of_a_hub_are_few_and_those_of_a_clique_are_bounded():
    hub = PartlyDirectedGraph(graph(range(301), unsettled=[(0, k) for k in range(1, 301)]))
    assert hub.parent_sets(0, 301) == ([[], *([k] for k in range(1, 301))], True)
    clique = PartlyDirectedGraph(graph(range(60), unsettled=combinations(range(60), 2)))
    sets, is_complete = clique.parent_sets(30, 50)
    assert (len(sets), sets[0], is_complete) == (50, list(range(30)), False)


# Total effects


@pytest.mark.parametrize(("outcome", "regress"), [("y", smf.ols), ("ill", smf.logit)])
def test_total_effects_match_statsmodels_on_the_complete_rows(X, outcome, regress):
    for start, name in enumerate(["a", "c", "site", outcome]):
        X.loc[start::17, name] = np.nan
    before = X.copy()
    effects = total_effects(MODEL, X, outcome, covariates=["age", "site"])
    pd.testing.assert_frame_equal(X, before)
    for row, term, terms in [
        (effects.loc["b"], "b", "b + a + c"),
        (effects.query("level == 'r'").loc["c"], "c[T.r]", "c"),
    ]:
        oracle = regress(f"{outcome} ~ {terms} + age + site", X).fit(disp=False)
        expected = [oracle.params[term], oracle.bse[term], *oracle.conf_int().loc[term]]
        found = row[["effect", "standard_error", "ci_low", "ci_high"]].to_numpy(float)
        assert_allclose(found, expected, rtol=1e-4)
        assert row.p_value == pytest.approx(oracle.pvalues[term], rel=1e-2)
        assert row.n_rows == oracle.nobs
    assert_allclose(effects.fdr, multipletests(effects.p_value, method="fdr_bh")[1])
    assert (effects.effect * effects.scale).abs().is_monotonic_decreasing


def test_risk_differences_match_average_predictions(X):
    effects = total_effects(MODEL, X, "ill", covariates="age")
    slopes = smf.logit("ill ~ b + a + c + age", X).fit(disp=False).get_margeff().summary_frame()
    assert effects.risk_difference["b"] == pytest.approx(slopes.loc["b", "dy/dx"])
    oracle = smf.logit("ill ~ c + age", X).fit(disp=False)
    change = oracle.predict(X.assign(c="q")).mean() - oracle.predict(X.assign(c="p")).mean()
    assert effects.query("level == 'q'").risk_difference["c"] == pytest.approx(change)


def test_levels_keep_their_labels(X):
    assert set(total_effects(MODEL, X, "y").level) == {None, "q", "r"}


def test_bounds_and_intervals_span_the_unsettled_directions(X):
    row = total_effects(graph("ab", unsettled=["ab"]), X, "y").loc["a"]
    alone, adjusted = smf.ols("y ~ a", X).fit(), smf.ols("y ~ a + b", X).fit()
    assert adjusted.params.a < 0 < alone.params.a
    assert_allclose([row.bound_low, row.bound_high], [adjusted.params.a, alone.params.a])
    assert_allclose([row.ci_low, row.ci_high], [adjusted.conf_int()[0].a, alone.conf_int()[1].a])
    assert (row.effect, row.p_value, row.n_parent_sets) == (row.bound_high, 1, 2)


def test_a_child_of_the_outcome_has_no_effect(X):
    effects = total_effects(graph(["b", "y"], [("y", "b")]), X, X["y"])
    assert effects.index.tolist() == ["b"]
    assert effects.loc["b", ["effect", "ci_low", "ci_high", "p_value"]].tolist() == [0, 0, 0, 1]


@pytest.mark.parametrize(
    ("instruments", "terms"),
    [
        ([("b", "a", True, None), ("age", "a", True, None)], "b + a"),
        ([("b", "a", False, None)], "b + a"),
        ([("age", "a", False, "b")], "b + a"),
    ],
)
def test_only_instruments_that_may_confound_are_adjusted_for(X, instruments, terms):
    effects = total_effects(graph(["b", "age"], instruments=instruments), X, "y")
    assert effects.effect["b"] == pytest.approx(smf.ols(f"y ~ {terms}", X).fit().params.b)


@pytest.mark.parametrize(
    ("labels", "pos_label"),
    [(["no", "yes"], None), (["Control", "Case"], None), ([False, True], None), (["z", "k"], "k")],
)
def test_binary_outcomes_may_be_labelled(X, labels, pos_label):
    effects = total_effects(MODEL, X, np.array(labels)[X.ill], pos_label=pos_label)
    assert_allclose(effects.effect, total_effects(MODEL, X, "ill").effect)
    assert (effects.pos_label == labels[1]).all()


def test_series_are_matched_by_label_and_arrays_by_position(X):
    expected = total_effects(MODEL, X, "y", covariates="site")
    shuffled = X.sample(frac=1, random_state=0)
    by_label = total_effects(MODEL, X[list("abc")], shuffled.y, covariates=shuffled[["site"]])
    pd.testing.assert_frame_equal(by_label, expected)
    numbered = graph(range(3), [(0, 1), (2, 1)], categorical=[2])
    plain = total_effects(
        numbered, X[list("abc")].to_numpy(), X.y.tolist(), covariates=X.site.array
    )
    assert_allclose(plain.effect, expected.effect)


def test_samples_without_an_outcome_are_left_out(X):
    X.index = [f"patient{k}" for k in X.index]
    with pytest.warns(UserWarning, match="'patient0'"):
        effects = total_effects(MODEL, X, X.y[10:])
    assert (effects.n_rows == 290).all()


def test_reset_row_numbers_are_not_mistaken_for_labels(X):
    with pytest.raises(ValueError, match="same index"):
        total_effects(MODEL, X[50:], X.y[50:].reset_index(drop=True))


def test_a_covariate_that_is_a_node_does_not_hide_its_own_effect(X):
    assert total_effects(MODEL, X, "y", covariates="a").effect["a"] == pytest.approx(
        smf.ols("y ~ a", X).fit().params.a
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"outcome": "yy"}, "Did you mean 'y'"),
        ({"outcome": "c"}, "'p', 'q', 'r'.*pos_label"),
        ({"outcome": np.ones(300)}, "must vary"),
        ({"outcome": np.arange(299)}, "299 rows"),
        ({"outcome": ["a", "b"]}, "one column"),
        ({"outcome": "y", "covariates": [f"id{k}" for k in range(300)]}, "identifiers"),
        ({"outcome": "y", "confidence_level": 95}, "confidence_level"),
    ],
)
def test_bad_arguments_are_explained(X, arguments, message):
    with pytest.raises(ValueError, match=message):
        total_effects(MODEL, X, **arguments)


def test_an_unfitted_model_is_refused(X):
    with pytest.raises(TypeError, match="Call fit"):
        total_effects(MixedDAG(), X, "y")


# Every kind of outcome


each_outcome = pytest.mark.parametrize(
    "analyze",
    [
        partial(total_effects, outcome="y"),
        partial(total_effects, outcome="ill"),
        partial(survival_effects, time="time", event="event"),
    ],
    ids=["linear", "logistic", "cox"],
)


@each_outcome
@pytest.mark.parametrize("given", [None, "site", ["age", "site"]])
def test_the_covariates_of_the_model_are_adjusted_for(X, analyze, given):
    X.loc[::11, "age"], X.loc[::13, "site"] = np.nan, None
    model = SimpleNamespace(**vars(MODEL), covariates_=["age", "site"])
    expected = analyze(MODEL, X, covariates=["age", "site"])
    pd.testing.assert_frame_equal(analyze(model, X, covariates=given), expected)
    with pytest.raises(ValueError, match="'age'"):
        analyze(model, X.drop(columns="age"))
    with pytest.raises(ValueError, match="'age' is a covariate"):
        total_effects(model, X, "age")


@pytest.mark.parametrize("is_nested", [False, True])
def test_columns_may_be_named_by_tuples(X, is_nested):
    def analyze(X, name):
        model = MixedDAG().fit(X[[name(own) for own in "abc"]])
        options = {"covariates": [name("age"), name("site")], "groups": name("time")}
        return [
            total_effects(model, X, name("b"), **options),
            total_effects(model, X, X[name("y")], covariates=name("age")),
            survival_effects(model, X, name("time"), name("event"), strata=name("site")),
            mediation(X, name("a"), name("y"), name("b"), **options),
            mediation(X, name("a"), name("y"), [name("b"), name("ill")]),
        ]

    names = pd.Index([("visit", own) for own in X], tupleize_cols=is_nested)
    named = analyze(X.set_axis(names, axis=1), lambda own: ("visit", own))
    for found, expected in zip(named, analyze(X, str), strict=True):
        assert found.index.tolist() == [("visit", own) for own in expected.index]
        assert_allclose(found[["effect", "ci_low"]], expected[["effect", "ci_low"]])


@each_outcome
@pytest.mark.parametrize("groups", [None, "family"])
def test_hopeless_nodes_are_flagged_and_spoil_no_other(X, analyze, groups):
    analyze, X["family"] = partial(analyze, groups=groups), X.index // 3
    X = X.assign(copy=3 * X.a, flat=0.1, empty=np.nan, name=[f"n{k}x" for k in X.index])
    X["rare"] = np.where(X.index == X.query("event == 0").time.idxmax(), "odd", "usual")
    hopeless = ["copy", "flat", "empty", "name"]
    edges = [("a", "copy"), *((parent, "b") for parent in ["a", "copy", "flat", "rare"])]
    effects = analyze(graph(["a", "b", "rare", *hopeless], edges, categorical=["name"]), X)
    assert effects.loc[hopeless, ["effect", "p_value", "fdr"]].isna().all(axis=None)
    assert (effects.failure[hopeless] != "").all()
    assert effects.effect.isna().is_monotonic_increasing
    # The row with a level of its own is explained in full.
    found, expected = effects.loc["b"], analyze(graph("ab", ["ab"]), X[X.rare == "usual"]).loc["b"]
    assert_allclose(estimate(found), estimate(expected), rtol=5e-3)


def test_a_redundant_column_does_not_report_a_confounded_effect(X):
    effects = total_effects(graph(["twin", "a", "b"], ["ab"]), X.assign(twin=2 * X.b), "y")
    assert effects.failure.to_dict() == {"a": "", "b": "", "twin": "repeats 'b'"}


def test_contrasts_with_a_rare_first_level_do_not_head_the_ranking(X):
    X["c"] = ["o", "o", *np.resize(["p", "q"], len(X) - 2)]
    X.loc[:1, "y"] -= 3
    assert total_effects(MODEL, X, "y").index[0] == "b"


def test_separation_is_flagged(X):
    X["marker"] = X.ill + 0.1 * X.y.rank(pct=True)
    assert "separates" in total_effects(graph(["marker"]), X, "ill").failure["marker"]
    X["spared"] = 1 - X.event
    ranking = survival_effects(graph(["spared", "b"]), X, "time", "event")
    assert "separates" in ranking.failure["spared"]
    assert ranking.failure["b"] == ""


# Survival


@pytest.mark.parametrize("strata", [None, "site"])
def test_cox_fits_match_statsmodels(X, strata):
    for start, name in enumerate(["a", "time", "event", "site"]):
        X.loc[start::23, name] = np.nan
    row = survival_effects(MODEL, X, "time", "event", covariates="age", strata=strata).loc["b"]
    known = X.dropna(subset=["time", "event", *([strata] if strata else [])])
    rows = known.dropna(subset="a")
    design = pd.get_dummies(rows[["b", "a", "age", "c"]], drop_first=True, dtype=float)
    groups = pd.factorize(rows[strata])[0] if strata else None
    oracle = sm.PHReg(rows.time, design, rows.event, strata=groups, ties="efron").fit()
    assert_allclose(estimate(row) / row.scale, [oracle.params[0], oracle.bse[0]], rtol=1e-6)
    assert row.p_value == pytest.approx(oracle.pvalues[0], rel=1e-4)
    assert row.scale == pytest.approx(known.b.std(ddof=0))
    assert (row.parents, row.n_rows) == (("a", "c"), len(rows))


def test_the_smallest_effect_over_the_parent_sets_is_kept(X):
    settled = [survival_effects(graph("ab", [e]), X, "time", "event") for e in ["ab", "ba"]]
    ranking = survival_effects(graph("ab", unsettled=["ab"]), X, "time", "event")
    for node in "ab":
        expected = min((own.loc[node] for own in settled), key=lambda row: abs(row.effect))
        columns = ["effect", "standard_error", "parents", "concordance"]
        assert ranking.loc[node, columns].tolist() == expected[columns].tolist()
        assert ranking.ci_low[node] == min(own.ci_low[node] for own in settled)
        assert ranking.ci_high[node] == max(own.ci_high[node] for own in settled)
        assert (ranking.p_value[node] < 0.05) == (ranking.ci_low[node] * ranking.ci_high[node] > 0)


def test_concordance_matches_a_count_over_pairs():
    rng = np.random.default_rng(0)
    times, strata, risks = (
        rng.integers(6, size=60) * 1.0,
        rng.integers(3, size=60),
        rng.integers(9, size=60) * 1.0,
    )
    events = rng.random(60) < 0.6
    order = np.lexsort([events, -times, strata])
    weights = rng.exponential(size=60)
    pairs = [
        ((1 + np.sign(risks[i] - risks[j])) / 2, weights[i] * weights[j])
        for i, j in permutations(range(60), 2)
        if events[i] and strata[i] == strata[j] and (times[i], 0) < (times[j], not events[j])
    ]
    follow_up = FollowUp(times[order], events[order], strata[order], weights[order])
    scores, products = np.transpose(pairs)
    assert concordance(risks[order], follow_up) == pytest.approx(
        np.average(scores, weights=products)
    )


def test_concordance_is_out_of_sample(X):
    noise = pd.DataFrame(np.random.default_rng(1).normal(size=(300, 200)))
    many_parents = [(40 * k + j, 40 * k) for k in range(5) for j in range(1, 40)]
    ranking = survival_effects(graph(range(200), many_parents), noise, X.time, X.event)
    assert ranking.concordance.loc[[0, 40, 80, 120, 160]].mean() == pytest.approx(0.5, abs=0.04)
    assert survival_effects(MODEL, X, "time", "event").concordance["b"] > 0.63


@pytest.mark.parametrize("labels", [[1, 2], [False, True], ["LIVING", "DECEASED"], ["no", "yes"]])
def test_events_may_be_labelled(X, labels):
    found = survival_effects(MODEL, X, X.time, np.array(labels)[X.event])
    pd.testing.assert_frame_equal(found, survival_effects(MODEL, X, "time", "event"))


def test_follow_up_that_is_unclear_is_refused(X):
    with pytest.raises(ValueError, match="pos_label"):
        survival_effects(MODEL, X, "time", "site")
    with pytest.raises(ValueError, match="pos_label"):
        survival_effects(MODEL, X, "event", "time")
    with pytest.raises(ValueError, match="no event"):
        survival_effects(MODEL, X, "time", np.zeros(len(X)))
    with pytest.raises(ValueError, match="negative time"):
        survival_effects(MODEL, X, "y", "event")


# Mediation


@pytest.mark.parametrize(("outcome", "regress"), [("y", smf.ols), ("ill", smf.logit)])
@pytest.mark.parametrize(("exposure", "term"), [("a", "a"), ("c", "c[T.q]")])
def test_sobel_test_matches_statsmodels(X, outcome, regress, exposure, term):
    for start, name in enumerate(["b", exposure, outcome]):
        X.loc[start::19, name] = np.nan
    row = mediation(X, exposure, outcome, ["age", "b"], covariates="site").iloc[0]
    first = smf.ols(f"b ~ {exposure} + site", X.dropna()).fit()
    second = regress(f"{outcome} ~ b + {exposure} + site", X).fit(disp=False)
    a, b = first.params[term], second.params.b
    error = np.sqrt(a**2 * second.bse.b**2 + b**2 * first.bse[term] ** 2)
    assert row.name == "b"
    assert_allclose(estimate(row), [a * b, error], rtol=1e-4)
    paths = row[["exposure_to_mediator", "mediator_to_outcome", "direct_effect"]].to_numpy(float)
    assert_allclose(paths, [a, b, second.params[term]], rtol=1e-6)


def test_mediation_finds_the_mediators_among_many_candidates():
    rng = np.random.default_rng(0)
    snp, X = rng.binomial(2, 0.3, 400), pd.DataFrame(rng.normal(size=(400, 100)))
    X[[0, 1, 2, 3]] += snp[:, None]  # 2 and 3 follow the SNP but do nothing, and 4 is the reverse
    X[100], X[101] = 1.0, rng.choice(["p", "q", "r"], 400)
    tests = mediation(X, snp, X[0] + X[1] + X[4] + rng.normal(size=400))
    assert set(tests.query("fdr < 0.05").index) == {0, 1}
    assert tests.failure[[100, 101]].tolist() == ["constant", "more than two levels"]
