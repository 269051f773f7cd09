"""Hidden factors: when they are found, and what is computed given them."""

import numpy as np
import pandas as pd
import pytest
from scipy.linalg import subspace_angles
from scipy.stats import multivariate_normal

from skdag import BootstrapDAG, Knowledge, MixedDAG, SurrogateInterventionDAG
from skdag._hidden.components import leading_components, low_rank_of_precision
from skdag.datasets import make_mixed_dag
from skdag.effects import survival_effects, total_effects
from skdag.search import OrderSearch
from skdag.search._order import draws, factors

QUICK = OrderSearch(n_chains=2, n_sweeps=40)
CHAINS = {frozenset([f"x{j}", f"x{j + 1}"]) for j in range(0, 20, 2)}


def pairs(edges):
    return set(map(frozenset, zip(edges["source"], edges["target"], strict=True)))


def named(values):
    return pd.DataFrame(values).add_prefix("x")


def batches(n_rows=400, seed=0):
    """Two factors on forty columns, of which ten cause the next."""
    loadings = np.random.default_rng(0).normal(0, 0.8, (2, 40))
    rng = np.random.default_rng(seed + 1)
    hidden = rng.normal(size=(n_rows, 2))
    values = hidden @ loadings + rng.normal(size=(n_rows, 40))
    values[:, 1:20:2] += 0.7 * values[:, 0:20:2]
    return named(values), hidden


def questionnaire(n_rows, seed=0):
    """One trait on six items, the first of which also causes the second."""
    rng = np.random.default_rng(seed)
    trait = rng.normal(size=n_rows)
    values = trait[:, None] + rng.normal(size=(n_rows, 6))
    values[:, 1] += 0.5 * values[:, 0]
    return named(values), trait


def explained(scores, hidden):
    design = np.column_stack([np.ones(len(scores)), scores])
    return 1 - (hidden - design @ np.linalg.lstsq(design, hidden)[0]).var(axis=0) / hidden.var(0)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="module")
def batched():
    return MixedDAG(search=QUICK).fit(batches()[0])


@pytest.fixture(scope="module")
def items():
    knowledge = Knowledge(forbidden=[("x1", "x0")])
    return MixedDAG(search=QUICK, knowledge=knowledge).fit(questionnaire(4000)[0])


def test_the_graph_is_what_the_factors_leave(batched):
    assert batched.n_factors_ == 2
    assert len(pairs(batched.edges_) ^ CHAINS) <= 1
    assert batched.factor_loadings_.index.tolist() == batched.nodes_.tolist()


def test_scores_of_new_rows_follow_the_factors_even_with_holes(batched, rng):
    X, hidden = batches(seed=1)
    assert explained(batched.factor_scores(X), hidden).min() > 0.9
    assert explained(batched.factor_scores(X.mask(rng.random(X.shape) < 0.3)), hidden).min() > 0.85


@pytest.mark.parametrize("n_factors", [0, 1, 3])
def test_a_number_is_obeyed(n_factors):
    X = batches()[0].iloc[:, 20:]
    model = MixedDAG(search=OrderSearch(2, 20, n_factors=n_factors)).fit(X)
    assert model.n_factors_ == n_factors
    assert model.factor_scores(X).shape == (400, n_factors)
    assert (len(model.edges_) > 5) == (n_factors < 2)


@pytest.mark.parametrize("n_factors", ["many", -1, 6, 1.5, None])
def test_bad_numbers_are_refused(n_factors):
    with pytest.raises((TypeError, ValueError), match="n_factors"):
        MixedDAG(search=OrderSearch(n_factors=n_factors)).fit(questionnaire(50)[0])


def test_a_factor_on_five_of_many_columns_is_found(rng):
    values = rng.normal(size=(600, 30))
    values[:, :5] += rng.normal(size=(600, 1))
    model = MixedDAG(search=QUICK).fit(named(values))
    assert model.edges_.empty
    np.testing.assert_allclose(model.factor_loadings_["factor_1"], [0.71] * 5 + [0] * 25, atol=0.1)


@pytest.mark.parametrize(
    ("n_rows", "n_traits", "n_items"), [(200, 5, 5), (300, 3, 4), (500, 8, 4), (200, 1, 6)]
)
def test_a_short_questionnaire_gives_each_of_its_correlated_traits(rng, n_rows, n_traits, n_items):
    traits = 0.85 * rng.normal(size=(n_rows, n_traits)) + 0.5 * rng.normal(size=(n_rows, 1))
    values = 0.62 * np.repeat(traits, n_items, axis=1)
    model = MixedDAG(search=QUICK).fit(values + 0.78 * rng.normal(size=values.shape))
    assert model.n_factors_ == n_traits
    assert len(model.edges_) <= 2


def test_a_number_replaces_a_web_that_scores_as_well(rng):
    values = rng.normal(size=(5000, 3)) @ rng.normal(size=(3, 7)) + 0.3 * rng.normal(size=(5000, 7))
    model = MixedDAG(search=OrderSearch(2, 20, n_factors=3)).fit(values)
    assert np.abs(model.factor_loadings_).max().min() > 0.3
    assert len(model.edges_) <= 7


@pytest.mark.parametrize("effect", [0.25, 0.8])
def test_a_measured_hub_stays_a_hub(rng, effect):
    values = rng.normal(size=(500, 60))
    values[:, 1:] += effect * values[:, :1]
    model = MixedDAG(search=QUICK).fit(named(values))
    assert model.n_factors_ == 0
    assert sum("x0" in pair for pair in pairs(model.edges_)) >= 55


def test_a_noisy_regulator_keeps_its_targets_and_its_instrument(rng):
    snp = rng.binomial(2, 0.4, 600)
    activity = snp + 0.7 * rng.normal(size=600)
    X = named(0.8 * activity[:, None] + 0.6 * rng.normal(size=(600, 10)))
    X = X.assign(regulator=activity + 0.5 * rng.normal(size=600), snp=snp)
    model = SurrogateInterventionDAG({"regulator": "snp"}, search=QUICK).fit(X)
    assert model.select_edges()["source"].tolist() == ["regulator"] * 10
    assert model.instruments_["valid"].all()
    low, high = (model.sample(2000, do={"regulator": level})["x0"].mean() for level in (0, 1))
    assert high - low == pytest.approx(0.8, abs=0.12)


def test_ancestry_is_no_genes_doing(rng):
    ancestry = rng.choice([-1, 1], (400, 1))
    snps = rng.binomial(2, 0.5 + ancestry * rng.normal(0, 0.08, 40).clip(-0.3, 0.3))
    genes = named(snps + ancestry * rng.normal(size=40) + rng.normal(size=(400, 40)))
    X = genes.join(named(snps).add_prefix("snp_"))
    model = SurrogateInterventionDAG({gene: f"snp_{gene}" for gene in genes}, search=QUICK).fit(X)
    assert (model.n_factors_, len(model.select_edges())) == (1, 0)


def test_a_root_owns_what_it_does_to_a_factor(rng):
    dose = rng.normal(size=800)
    X = named((dose + rng.normal(size=800))[:, None] + rng.normal(size=(800, 10))).assign(dose=dose)
    model = MixedDAG(search=QUICK, knowledge=Knowledge(roots=["dose"])).fit(X)
    assert model.edges_["source"].tolist() == ["dose"] * 10
    assert model.factor_loadings_.loc["dose"].tolist() == [0]
    assert total_effects(model, X, "x0").loc["dose", "effect"] == pytest.approx(1, abs=0.15)


def test_categories_and_missing_cells_load_too(rng):
    X = batches()[0]
    X["x30"], X["x31"] = X["x30"] > 0, pd.qcut(X["x31"], 3, labels=list("bca")).astype(str)
    X.iloc[:, :10] = X.iloc[:, :10].mask(rng.random((400, 10)) < 0.1)
    model = MixedDAG(search=QUICK).fit(X)
    assert model.n_factors_ == 2
    assert len(pairs(model.edges_) ^ CHAINS) <= 2
    assert model.factor_loadings_.loc[["x30", "x31"]].any(axis=1).all()
    assert np.isfinite(model.score_samples(X.iloc[:20])).all()


def test_resamples_have_factors_too():
    model = BootstrapDAG(MixedDAG(search=QUICK), n_resamples=3).fit(batches()[0])
    assert model.n_factors_ == 2
    assert len(pairs(model.edges_) ^ CHAINS) <= 1


def test_the_seed_does_not_choose_the_factors(batched):
    other = MixedDAG(search=QUICK, random_state=1).fit(batches()[0])
    pd.testing.assert_frame_equal(other.factor_loadings_, batched.factor_loadings_)


def true_covariance():
    mixing = np.eye(6)
    mixing[1, 0] = 0.5
    return mixing @ (1 + np.eye(6)) @ mixing.T


def test_scores_and_samples_integrate_the_factors_out(items):
    X, covariance = questionnaire(200, seed=1)[0], true_covariance()
    expected = multivariate_normal(cov=covariance).logpdf(X)
    assert np.abs(items.score_samples(X) - expected).mean() < 0.1
    expected = multivariate_normal(cov=covariance[1:, 1:]).logpdf(X.iloc[:, 1:])
    assert np.abs(items.score_samples(X.assign(x0=np.nan)) - expected).mean() < 0.1
    np.testing.assert_allclose(items.sample(20_000).cov(), covariance, rtol=0.15)
    np.testing.assert_allclose(
        items.sample(20_000, do={"x0": 2}).mean(), [2, 1] + [0] * 4, atol=0.15
    )


def test_effects_are_given_the_factors(items, rng):
    X, trait = questionnaire(4000)
    assert pairs(items.edges_) == {frozenset(["x0", "x1"])}
    assert items.edges_["effect"][0] == pytest.approx(0.5 * X["x0"].std() / X["x1"].std(), abs=0.05)
    effects = total_effects(items, X, "x1")["effect"]
    np.testing.assert_allclose(effects.sort_index(), [0.5, 0, 0, 0, 0], atol=0.07)
    assert total_effects(items, X, trait + rng.normal(size=4000))["effect"].abs().max() < 0.08
    times = rng.exponential(np.exp(-0.5 * trait))
    assert survival_effects(items, X, times, np.ones(4000))["effect"].abs().max() < 0.08


def test_pictures_show_the_factors(items):
    assert items.to_dot().count('"factor_1" -> ') == 6
    assert "factor" not in items.to_dot(factors=False)
    assert "factor_1" in items.plot().labels_
    assert list(items.to_networkx()) == items.nodes_.tolist()
    graph = items.to_networkx(factors=True)
    assert graph.nodes["factor_1"]["kind"] == "hidden factor"
    assert graph.edges["factor_1", "x3"]["effect"] == items.factor_loadings_.loc["x3", "factor_1"]


def test_leading_components_match_a_full_decomposition(rng):
    values = rng.normal(size=(300, 100)) + rng.normal(size=(300, 1)) * rng.normal(0, 0.3, 100)
    gram = values.T @ values
    found, _ = leading_components(lambda vectors: gram @ vectors, 100, 2)
    np.testing.assert_allclose(found, np.linalg.eigvalsh(gram)[:-3:-1], rtol=0.02)


def narrow_and_long(seed):
    """Return 24 columns of a graph with three factors, and its pairs."""
    rng = np.random.default_rng(seed)
    arrows = make_mixed_dag(10, 24, 36, categorical_share=0, random_state=seed).adjacency
    slopes = arrows * rng.uniform(0.4, 0.9, arrows.shape) * rng.choice([-1, 1], arrows.shape)
    loadings, undo = rng.normal(0, 0.6, (3, 24)), np.eye(24) - slopes
    shocks = rng.normal(size=(5000, 3)) @ loadings + rng.normal(size=(5000, 24))
    joined = {frozenset([f"x{a}", f"x{b}"]) for a, b in np.argwhere(arrows)}
    return named(shocks @ np.linalg.inv(undo)), joined


def test_the_low_rank_part_of_the_precision_spans_the_factors(rng):
    undo, loadings = np.eye(40) - 0.7 * np.eye(40, k=-1), rng.normal(0, 0.6, (40, 2))  # a chain
    precision = undo.T @ np.linalg.inv(np.eye(40) + loadings @ loadings.T) @ undo
    found = low_rank_of_precision(np.linalg.inv(precision), np.ones(40, dtype=int), 10_000)
    assert found.shape[1] == 2
    assert np.cos(subspace_angles(found, undo.T @ loadings)).min() > 0.97


@pytest.mark.parametrize("seed", range(4))
def test_a_narrow_table_parts_its_factors_from_its_graph(seed):
    X, joined = narrow_and_long(seed)
    model = MixedDAG(search=QUICK).fit(X)
    assert model.n_factors_ == 3
    assert len(pairs(model.edges_) ^ joined) < len(joined) / 4


def test_later_completions_start_from_the_factors_of_the_last(rng, monkeypatch):
    X, starts, from_scratch = batches()[0], [], factors._from_scratch
    monkeypatch.setattr(factors, "_from_scratch", lambda *a: starts.append(a) or from_scratch(*a))
    model = MixedDAG(search=QUICK).fit(X.mask(rng.random(X.shape) < 0.15))
    assert len(starts) == 2  # in the first fill, and in the first search
    assert model.n_factors_ == 2
    assert len(pairs(model.edges_) ^ CHAINS) <= 1


def test_a_long_table_affords_fewer_draws_of_the_scores(monkeypatch):
    X, n_runs = questionnaire(400)[0], []
    monkeypatch.setattr(draws.Runs, "n_more", lambda self, shares: 100)
    monkeypatch.setattr(draws, "_MAX_CELLS", 10 * X.size)
    sample = draws.Draws.sample
    monkeypatch.setattr(draws.Draws, "sample", lambda *a: n_runs.append(a[1]) or sample(*a))
    MixedDAG(search=OrderSearch(n_sweeps=20, n_factors=1)).fit(X)
    assert n_runs == [8, 2]
