"""Adjustment sets against brute force, and single effects against statsmodels and simulation."""

from itertools import chain, combinations, product
from types import SimpleNamespace

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy.special import expit
from scipy.stats import norm

from skdag import Knowledge, MixedDAG
from skdag.effects import adjustment_set, causal_effect, survival_effects, total_effects
from skdag.metrics import dag_to_cpdag
from skdag.search import FixedGraph


def graph(nodes, settled, unsettled=(), categorical=(), search=None):
    edges = [(*pair, True) for pair in settled] + [(*pair, False) for pair in unsettled]
    return SimpleNamespace(
        nodes_=np.array(list(nodes), dtype=object),
        kinds_=np.array(["categorical" if node in categorical else "continuous" for node in nodes]),
        edges_=pd.DataFrame(edges, columns=["source", "target", "directed"]),
        instruments_=pd.DataFrame(columns=["gene", "instrument", "valid", "acts_on"]),
        search=search,
    )


def random_dag(rng, n, density):
    order = rng.permutation(n)
    return np.triu(rng.random((n, n)) < density, 1)[order][:, order]


def is_valid(dag, x, y, adjusted):
    """The adjustment criterion, from its definition."""
    causal = {node for path in nx.all_simple_paths(dag, x, y) for node in path[1:]}
    if any(({node} | nx.descendants(dag, node)) & set(adjusted) for node in causal):
        return False
    cut = nx.restricted_view(dag, [], [(x, node) for node in causal])
    return nx.is_d_separator(cut, x, y, set(adjusted))


def subsets(items):
    return chain.from_iterable(combinations(items, k) for k in range(len(items) + 1))


def found_set(model, x, y):
    try:
        return adjustment_set(model, x, y)
    except ValueError as error:
        return None if "No adjustment set" in str(error) else pytest.fail(str(error))


def test_a_set_is_found_exactly_if_one_is_valid_despite_hidden_causes():
    rng, n_refused = np.random.default_rng(0), 0
    for _ in range(150):
        dag = nx.DiGraph(random_dag(rng, 8, 0.35))
        search = FixedGraph(dag, hidden=[node for node in (6, 7) if dag.degree[node]])
        model = graph(range(6), search._measured_graph().edges, search=search)
        found = found_set(model, 0, 1)
        if found is None:
            n_refused += 1
            assert not any(is_valid(dag, 0, 1, own) for own in subsets(range(2, 6)))
        else:
            assert is_valid(dag, 0, 1, found)
    assert 10 < n_refused < 100


def orientations(settled, unsettled, n):
    for flips in product([1, -1], repeat=len(unsettled)):
        dag = nx.empty_graph(n, nx.DiGraph)
        dag.add_edges_from([*settled, *(e[::f] for e, f in zip(unsettled, flips, strict=True))])
        if nx.is_directed_acyclic_graph(dag):
            yield dag


@pytest.mark.parametrize("is_cpdag", [True, False])
def test_a_set_is_valid_whichever_way_the_unsettled_edges_point(is_cpdag):
    rng, n_found = np.random.default_rng(1), 0
    for _ in range(120):
        dag = random_dag(rng, 6, 0.4)
        is_open = dag_to_cpdag(dag).T > 0 if is_cpdag else rng.random((6, 6)) < 0.3
        settled, unsettled = (np.argwhere(dag & own).tolist() for own in (~is_open, is_open))
        found = found_set(graph(range(6), settled, unsettled), 0, 1)
        if found is not None:
            n_found += bool(unsettled)
            assert all(is_valid(own, 0, 1, found) for own in orientations(settled, unsettled, 6))
    assert n_found > 15


def test_no_valid_set_is_more_precise():
    rng = np.random.default_rng(2)
    for _ in range(30):
        arrows = np.triu(rng.random((6, 6)) < 0.5, 1)
        arrows[2, 5] = True
        paths = np.linalg.inv(np.eye(6) - arrows * rng.uniform(0.5, 1, (6, 6)))
        dag, covariance = nx.DiGraph(arrows), paths.T @ paths

        def variance(adjusted, covariance=covariance):
            both, one = [5, 2, *adjusted], [2, *adjusted]
            precisions = [np.linalg.inv(covariance[np.ix_(k, k)])[0, 0] for k in (one, both)]
            return precisions[0] / precisions[1]

        best = min(variance(own) for own in subsets([0, 1, 3, 4]) if is_valid(dag, 2, 5, own))
        assert variance(adjustment_set(graph(range(6), dag.edges), 2, 5)) == pytest.approx(best)


def test_a_refusal_names_its_cause():
    with pytest.raises(ValueError, match="direction of 'x' - 'm' is unsettled"):
        adjustment_set(graph("xmy", ["my"], ["xm"]), "x", "y")
    with pytest.raises(ValueError, match="outcome is a cause"):
        adjustment_set(graph("xy", ["yx"]), "x", "y")
    search = FixedGraph([("x", "y"), ("u", "x"), ("u", "y")], hidden=["u"])
    model = MixedDAG(search=search).fit(trial(np.random.default_rng(0))[["x", "y"]])
    with pytest.raises(ValueError, match="hidden cause of 'x' and 'y'"):
        adjustment_set(model, "x", "y")


CONFOUNDED = graph("zxy", ["zx", "zy", "xy"], categorical="x")


def trial(rng, n=600, wrong=None):
    """The average effect is 2. A wrong model lacks a wave, which no parabola follows."""
    z = rng.uniform(-2, 2, n)
    x = rng.random(n) < expit(0.6 * z + (wrong == "exposure") * np.sin(3 * z))
    y = (2 + z) * x + z + (wrong == "outcome") * 2 * np.sin(3 * z) + rng.normal(size=n)
    return pd.DataFrame({"z": z, "x": x, "y": y})


@pytest.mark.parametrize("wrong", ["outcome", "exposure"])
def test_intervals_cover_if_one_model_is_wrong(wrong):
    rng = np.random.default_rng(0)
    rows = pd.concat(
        causal_effect(CONFOUNDED, trial(rng, 400, wrong), "x", "y") for _ in range(100)
    )
    assert np.mean((rows.ci_low < 2) & (rows.ci_high > 2)) >= 0.9
    assert rows.standard_error.mean() == pytest.approx(rows.effect.std(), rel=0.2)
    assert rows.effect.mean() == pytest.approx(2, abs=0.05)


@pytest.mark.parametrize(
    "family", [sm.families.Gaussian, sm.families.Binomial, sm.families.Poisson]
)
def test_the_estimate_is_the_weighted_standardisation_of_statsmodels(family):
    rng, n = np.random.default_rng(0), 900
    X = pd.DataFrame({"z": rng.integers(2, size=n), "v": rng.integers(2, size=n)})
    X["x"] = np.array(list("abc"))[rng.binomial(2, expit(X.z + X.v - 1))]
    index, weights = 1.5 * (X.z + X.v) + (X.x == "b") - 2, rng.uniform(1, 3, n)
    X["y"] = {
        sm.families.Gaussian: index + rng.normal(size=n),
        sm.families.Binomial: rng.binomial(1, expit(index)),
        sm.families.Poisson: rng.poisson(np.exp(index)),
    }[family]
    model = graph("zvxy", ["zx", "vx", "zy", "vy", "xy"], categorical="zvx")
    found = causal_effect(model, X, "x", "y")
    codes = pd.factorize(X.x, sort=True)[0]
    chances = sm.MNLogit(codes, sm.add_constant(X[["z", "v"]])).fit(disp=0).predict()
    inverse = 1 / chances[np.arange(n), codes]
    oracle = smf.glm("y ~ x * (z + v)", X, family=family(), var_weights=inverse).fit()
    means = np.array([oracle.predict(X.assign(x=level)).mean() for level in "abc"])
    assert_allclose(found.effect, means[1:] - means[0], atol=2e-3)
    assert (found.index.tolist(), found.reference.tolist()) == (["b", "c"], ["a", "a"])
    scaled = [causal_effect(model, X, "x", "y", sample_weight=k * weights) for k in (1, 1000)]
    assert_allclose(*(own[["effect", "ci_low"]] for own in scaled))


def test_weights_set_the_population_and_groups_the_evidence():
    X = trial(np.random.default_rng(0), 3000)
    weighted = causal_effect(CONFOUNDED, X, "x", "y", sample_weight=np.exp(X.z / 2))
    assert weighted.effect.item() == pytest.approx(
        2 + np.average(X.z, weights=np.exp(X.z / 2)), 0.05
    )
    once = causal_effect(CONFOUNDED, X, "x", "y")
    thrice = causal_effect(CONFOUNDED, pd.concat([X] * 3), "x", "y", groups=[*range(3000)] * 3)
    assert thrice.standard_error.item() == pytest.approx(once.standard_error.item(), rel=0.01)


def test_a_continuous_exposure_gets_its_slope_and_mediators_stay_out():
    rng = np.random.default_rng(0)
    z = rng.integers(2, size=500)
    x = 10 * (z + rng.normal(size=500))
    m = x + rng.normal(size=500)
    X = pd.DataFrame({"z": z, "x": x, "m": m, "y": m + 9 * z + rng.normal(size=500)})
    oracle = smf.ols("y ~ x + z", X).fit(cov_type="HC2")
    model = graph("zxmy", ["zx", "xm", "my", "zy"])
    for own, outcome in (model, "y"), (graph("zxm", ["zx", "xm"]), X.y.to_numpy()):
        row = causal_effect(own, X, "x", outcome).iloc[0]
        assert_allclose(
            [row.effect, row.standard_error], [oracle.params.x, oracle.bse.x], rtol=1e-5
        )
        assert row.adjusted_for == ("z",)


def test_a_hazard_ratio_is_per_level():
    rng = np.random.default_rng(0)
    X = trial(rng, 4000)[["z", "x"]]
    death = rng.exponential(np.exp(-np.log(0.69) * X.x - 0.7 * X.z))
    time, event, model = np.minimum(death, 2), death < 2, graph("zx", ["zx"], categorical="x")
    oracle = sm.PHReg(time, X.astype(float), event, ties="efron").fit()
    ranked = survival_effects(model, X, time, event, cv=None).loc["x"]
    assert_allclose([ranked.effect, ranked.standard_error], [oracle.params[1], oracle.bse[1]], 1e-4)
    row = causal_effect(model, X, "x", time, event=event).iloc[0]
    assert row.ci_low < np.log(0.69) < row.ci_high
    assert row.standard_error == pytest.approx(oracle.bse[1], rel=0.15)


def test_a_lack_of_overlap_is_reported():
    X = trial(np.random.default_rng(0))
    with pytest.warns(UserWarning, match="all but rule out"):
        causal_effect(CONFOUNDED, X.assign(x=X.z > 0), "x", "y")


def test_missing_cells_cost_their_rows():
    X = trial(np.random.default_rng(0))
    X.loc[:49, "z"] = X.loc[50:99, "y"] = np.nan
    found, complete = (causal_effect(CONFOUNDED, own, "x", "y") for own in (X, X.dropna()))
    assert found.n_rows.item() == 500
    assert found.effect.item() == pytest.approx(complete.effect.item(), abs=1e-3)


@pytest.mark.parametrize("edge", ["xy", "yx"])
def test_the_interval_spans_an_unsettled_direction(edge):
    X, model = trial(np.random.default_rng(0)), graph("zxy", ["zx", "zy"], [edge], "x")
    with pytest.warns(UserWarning, match="is unsettled"):
        row = causal_effect(model, X, "x", "y").iloc[0]
    assert row.effect == pytest.approx(causal_effect(CONFOUNDED, X, "x", "y").effect.item())
    assert (row.ci_low, row.p_value) == (0, 1)


def test_a_learned_pair_is_refused_only_if_a_cause_bears_it_out():
    X, pairs = trial(np.random.default_rng(0)), [("x", "y"), ("x", "z")]
    witnessed, open_ = graph("zxy", ["zx"], categorical="x"), graph("zxy", ["zy"], categorical="x")
    witnessed.confounded_ = pd.DataFrame(pairs[:1], columns=["source", "target"])
    open_.confounded_ = pd.DataFrame(pairs, columns=["source", "target"])
    with pytest.raises(ValueError, match="hidden cause of 'x' and 'y'"):
        causal_effect(witnessed, X, "x", "y")
    with pytest.warns(UserWarning, match="takes 'x' to come first"):
        row = causal_effect(open_, X, "x", "y").iloc[0]
    assert row.effect == pytest.approx(causal_effect(CONFOUNDED, X, "x", "y").effect.item())
    assert row.ci_low == 0


def sized(nodes, effects, unsettled=()):
    """A learned graph on 600 rows, whose edges have these standardised effects."""
    model = graph(nodes, [edge for edge in effects if edge not in unsettled], unsettled, "x")
    sizes = (model.edges_.source + model.edges_.target).map(effects)
    p_values = 2 * norm.sf(sizes * np.sqrt(600))
    model.edges_ = model.edges_.assign(effect=sizes, p_value=p_values, evidence="collider")
    return model


@pytest.mark.parametrize(
    ("effects", "unsettled", "adjusted"),
    [
        ({"xy": 0.2, "yz": 0.2}, [], ("z",)),  # costs little if right, and saves much if wrong
        ({"xy": 0.2, "yz": 0.6}, [], ()),
        ({"xy": 0.2, "xz": 0.2}, [], ("z",)),
        ({"xy": 0.2, "xz": 0.6}, [], ()),
        ({"xy": 0.2, "xz": 0.2, "zy": 0.2}, [], ()),
        ({"xy": 0.2, "xz": 0.2, "yz": 0.2}, [], ()),
        ({"xy": 0.2, "xz": 0.2, "zy": 0.2}, ["xz"], ("z",)),
        ({"xy": 0.2, "xz": 0.6, "zy": 0.2}, ["xz"], ()),
        ({"xz": 0.2, "zy": 0.2}, ["xz"], ()),
    ],
)
@pytest.mark.filterwarnings("ignore:No adjustment set")
def test_neighbors_are_adjusted_for_where_that_does_no_harm(effects, unsettled, adjusted):
    found = causal_effect(sized("zxy", effects, unsettled), trial(np.random.default_rng(0)), *"xy")
    assert found.adjusted_for.item() == adjusted


def test_the_question_turns_an_arrow_round_only_if_nothing_bears_it_out():
    X, shielded = trial(np.random.default_rng(0)), {"zx": 0.5, "zy": 0.5}
    with pytest.warns(UserWarning, match="outcome is a cause"):
        row = causal_effect(sized("zxy", shielded | {"yx": 0.2}), X, "x", "y").iloc[0]
    assert row.effect == pytest.approx(causal_effect(CONFOUNDED, X, "x", "y").effect.item())
    assert row.ci_low == 0
    for effects in shielded | {"yx": 0.5}, {"zx": 0.5, "yx": 0.2}:
        with pytest.raises(ValueError, match="outcome is a cause"):
            causal_effect(sized("zxy", effects), X, "x", "y")


def test_a_ranking_reads_a_weak_unsettled_edge_as_pointing_at_the_outcome():
    X, shielded = trial(np.random.default_rng(0)), {"zx": 0.5, "zy": 0.5}
    weak, strong = (
        total_effects(sized("zxy", shielded | {"yx": size}, ["yx"]), X, "y").loc["x"]
        for size in (0.2, 0.5)
    )
    assert weak.effect == pytest.approx(smf.ols("y ~ x + z", X).fit().params.iloc[1])
    assert strong.effect == weak.ci_low == 0


def test_a_chain_of_learned_pairs_through_a_confounder_is_adjusted_for():
    X, model = trial(np.random.default_rng(0)), graph("zwxy", ["zw", "wx", "xy"], categorical="x")
    X["w"] = X.z + np.random.default_rng(1).normal(size=len(X))
    model.confounded_ = pd.DataFrame([("z", "x"), ("z", "y")], columns=["source", "target"])
    with pytest.warns(UserWarning, match="confounded through"):
        assert causal_effect(model, X, "x", "y").adjusted_for.item() == ("z", "w")


def test_a_confounder_with_a_curve_keeps_the_interval_narrow():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"z": rng.gamma(3, size=1500).round()})
    X["x"] = rng.random(1500) < expit(X.z / 4 - 2)
    X["y"] = 2 * X.x + 2 * np.sin(X.z) + rng.normal(size=1500)
    knowledge = Knowledge(tiers=[["z"], ["x"], ["y"]])
    model = MixedDAG(knowledge=knowledge, kinds={"z": "continuous"}).fit(X)
    row = causal_effect(model, X, "x", "y").iloc[0]
    assert 1.8 < row.ci_low < row.ci_high < 2.2


def test_experiments_neither_cut_nor_confound_an_effect():
    rng, n = np.random.default_rng(0), 1500
    label = rng.choice(["", "y", "drug"], n)
    x = 2 * (label == "drug") + rng.normal(size=n)
    y = np.where(label == "y", -4, x + 3 * (label == "drug")) + rng.normal(size=n)
    X = pd.DataFrame({"x": x, "y": y, "label": label})
    model = MixedDAG(search=FixedGraph([("x", "y")]), interventions="label").fit(X)
    row = causal_effect(model, X, "x", "y").iloc[0]
    assert row.effect == pytest.approx(1, abs=0.1)
    assert (row.adjusted_for, row.n_rows) == (("drug",), np.sum(label != "y"))
