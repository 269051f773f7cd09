"""Pairs of nodes that share a hidden cause."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.sparse import csr_array
from scipy.stats import multivariate_normal

from skdag import Knowledge, MixedDAG
from skdag._confounding import look_for_signs
from skdag._confounding.associations import measure
from skdag._graph.constraints import Constraints
from skdag._graph.sparse import from_arrows
from skdag._network import Network
from skdag._score.scoring import Fits
from skdag.data import Dataset
from skdag.effects import total_effects
from skdag.search import OrderSearch
from skdag.search._order.pairs import _visit_cost

N_GROUPS = 8
PAIRS = {frozenset([f"a{k}", f"b{k}"]) for k in range(N_GROUPS)}


def groups(n_rows=1500, seed=0):
    """Copies of p -> a <-> b <- q, with b -> y."""
    rng, columns = np.random.default_rng(seed), {}
    for k in range(N_GROUPS):
        p, q, hidden, a, b, y = rng.normal(size=(6, n_rows))
        a, b = a + p + hidden, b + q + hidden
        columns |= {f"p{k}": p, f"q{k}": q, f"a{k}": a, f"b{k}": b, f"y{k}": y + b}
    return pd.DataFrame(columns)


def unordered(table):
    return set(map(frozenset, zip(table.source, table.target, strict=True)))


@pytest.fixture(scope="module")
def model():
    return MixedDAG().fit(groups())


def test_pairs_are_reported_and_are_no_edges(model):
    assert unordered(model.confounded_) >= PAIRS
    assert all(len({name[1] for name in pair}) == 1 for pair in unordered(model.confounded_))
    assert not PAIRS & unordered(model.edges_)
    called = model.select_edges()
    assert {(f"b{k}", f"y{k}") for k in range(N_GROUPS)} <= set(
        zip(called.source, called.target, strict=True)
    )


def test_the_classical_model_takes_them_for_edges():
    classical = MixedDAG(search=OrderSearch(confounding=False)).fit(groups())
    assert classical.confounded_.empty
    assert unordered(classical.edges_) >= PAIRS


def test_pairs_are_found_among_categories_and_missing_cells():
    table = groups(3000)
    table["a0"] = table["a0"] > 0
    table["p1"] = pd.qcut(table["p1"], 3, labels=list("xyz")).astype(str)
    table.loc[::10, "a2"] = np.nan
    fitted = MixedDAG().fit(table)
    assert unordered(fitted.confounded_) >= PAIRS
    assert np.isfinite(fitted.score(table))
    drawn = fitted.sample(3000)
    assert drawn["a0"].corr(drawn["b0"]) == pytest.approx(table["a0"].corr(table["b0"]), abs=0.06)


def test_knowledge_is_kept():
    knowledge = Knowledge(required=[("a0", "b0")], forbidden=[("a1", "b1"), ("b1", "a1")])
    found = unordered(MixedDAG(knowledge=knowledge).fit(groups()).confounded_)
    assert {"a0", "b0"} not in found
    assert {"a1", "b1"} in found


def test_a_textbook_collider_is_still_settled():
    a, b, noise = np.random.default_rng(0).normal(size=(3, 1000))
    fitted = MixedDAG().fit(pd.DataFrame({"a": a, "b": b, "c": a + b + noise}))
    assert len(fitted.select_edges()) == 2
    assert fitted.confounded_.empty


def test_do_keeps_the_association_without_making_it_causal(model):
    drawn = model.sample(5000)
    assert drawn["a0"].corr(drawn["b0"]) == pytest.approx(1 / 3, abs=0.06)
    for setting, other in [("a0", "b0"), ("b0", "a0")]:
        low, high = (model.sample(200, do={setting: value})[other] for value in (-3, 3))
        np.testing.assert_allclose(low, high)
    low, high = (model.sample(200, do={"p0": value})["b0"] for value in (-3, 3))
    np.testing.assert_allclose(low, high, atol=0.01)


def test_conditioning_uses_the_pair_and_setting_does_not(model):
    assert model.sample(1000, given={"a0": 3})["b0"].mean() == pytest.approx(1, abs=0.3)
    drawn = model.sample(1000, do={"a0": 3}, given={"q0": 0})
    assert drawn["b0"].mean() == pytest.approx(0, abs=0.2)


def test_the_score_is_the_density_of_the_path_diagram():
    slopes = np.zeros((4, 4))
    slopes[1, 0], slopes[2, 1], slopes[3, 2] = 0.8, -0.7, 0.9
    errors = np.eye(4)
    errors[1, 3] = errors[3, 1] = 0.6
    spread = np.linalg.inv(np.eye(4) - slopes)
    truth = multivariate_normal(cov=spread @ errors @ spread.T)
    values = truth.rvs(20_000, random_state=0)
    pairs = from_arrows([(1, 3), (3, 1)], 4)
    network = Network(Dataset(values), csr_array(slopes.T != 0), pairs=pairs)
    np.testing.assert_allclose(
        network.log_densities(values[:50]), truth.logpdf(values[:50]), atol=0.15
    )


def test_effects_take_no_pair_for_an_effect(model):
    for outcome in ["b0", "y0"]:
        row = total_effects(model, groups(), outcome).loc["a0"]
        assert row.ci_low <= 0 <= row.ci_high
        assert abs(row.effect) < 0.07


def test_the_effect_through_a_mediator_is_freed_of_the_pair():
    table = groups(3000)
    rng = np.random.default_rng(1)
    hidden, x, m, y = rng.normal(size=(4, len(table)))
    table["x"] = x + hidden + table["p0"]
    table["m"] = m + table["x"]
    table["z"] = y + 0.5 * table["m"] + 2 * hidden
    fitted = MixedDAG().fit(table)
    assert {"x", "z"} in unordered(fitted.confounded_)
    assert total_effects(fitted, table, "z").loc["x", "effect"] == pytest.approx(0.5, abs=0.1)


def test_pictures_show_the_pairs(model):
    assert model.to_dot().count("dir=both") == len(model.confounded_)
    graph = model.to_networkx()
    assert {frozenset(row[:2]) for row in graph.graph["confounded"]} >= PAIRS
    assert graph.number_of_edges() == len(model.edges_)
    legend = model.plot().ax_.get_legend()
    assert "hidden common cause" in [text.get_text() for text in legend.get_texts()]


@pytest.mark.parametrize("error_share", [0.0, 0.2])
def test_errors_of_measurement_are_seen_and_sized(error_share):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(2000, 20))
    for node in range(1, 20):
        values[:, node] = 0.6 * values[:, node - 1] + 0.8 * values[:, node]
    values += rng.normal(size=values.shape) * np.sqrt(error_share / (1 - error_share))
    chain = from_arrows([(k, k + 1) for k in range(19)], 20)
    signs = look_for_signs(Dataset(values), chain, Constraints.none(20))
    assert signs.chance == pytest.approx(float(error_share > 0), abs=0.05)
    assert signs.error_share == pytest.approx(error_share, abs=0.08)


def test_associations_match_least_squares():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(200, 4)).cumsum(axis=1)
    values[:, 0] = np.digitize(values[:, 0], [-0.5, 0.5])
    data = Dataset(values, n_levels=[3, 0, 0, 0])
    pairs, givens = [(0, 3), (3, 0), (1, 2)], [[1], [1], [0]]

    def gain(x, y, given):
        fits = [sm.OLS(data.column(y), data.block(*own)).fit() for own in (given, [*given, x])]
        return (fits[1].llf - fits[0].llf) / 200

    expected = [gain(0, 3, [1]), gain(0, 3, [1]), gain(1, 2, [0])]
    np.testing.assert_allclose(measure(data, pairs, givens).gains, expected, rtol=1e-6)


def test_only_wide_or_long_categories_take_more_of_the_budget():
    def cost(n_rows, n_levels):
        values = np.random.default_rng(0).integers(n_levels or 100, size=(n_rows, 3))
        data = Dataset(values.astype(float), [n_levels] * 3)
        return _visit_cost(data, Fits(data), from_arrows([(0, 1), (1, 2)], 3))

    assert cost(20_000, 0) == cost(1000, 4) == 1
    assert cost(1000, 9) > 4
    assert cost(20_000, 5) > 4
