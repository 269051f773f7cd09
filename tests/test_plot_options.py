"""Layouts, thresholds and labels; the picture of one effect; and dagitty's text."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from matplotlib.path import Path
from numpy.testing import assert_allclose

from skdag import Knowledge, MixedDAG
from skdag._plot.annealing import Drawing, anneal
from skdag.effects import total_effects
from skdag.search import FixedGraph

ARROWS = [("age", "dose"), ("age", "y"), ("dose", "y"), ("y", "visits"), ("y", "ill")]


@pytest.fixture(scope="module")
def X():
    rng, n = np.random.default_rng(0), 1000
    X = pd.DataFrame({"age": rng.normal(5000, 1000, n), "late": rng.normal(size=n)})
    X["dose"] = (X.age - 5000) / 4000 + rng.normal(size=n)
    X["y"] = X.age / 500 - 10 - X.dose + rng.normal(size=n)
    X["visits"] = rng.poisson(np.exp(X.y / 4))
    return X.assign(ill=np.where(X.y > rng.logistic(size=n), "yes", "no"))


@pytest.fixture(scope="module")
def model(X):
    knowledge = Knowledge(tiers=[["age"], ["dose", "y"], ["visits", "ill", "late"]])
    return MixedDAG(search=FixedGraph(ARROWS), knowledge=knowledge, kinds={"visits": "count"}).fit(
        X
    )


def places(display):
    return {name: np.array(text.get_position()) for name, text in display.labels_.items()}


def test_each_tier_has_a_band_that_holds_its_nodes(model):
    display = model.plot()
    for band, tier in zip(display.ax_.patches, model.knowledge.tiers, strict=True):
        held = {name for name, xy in places(display).items() if band.get_bbox().contains(*xy)}
        assert held == set(tier)


def test_the_force_layout_keeps_strong_edges_short(model):
    at = places(model.plot(layout="force"))
    assert np.hypot(*(at["age"] - at["y"])) < np.hypot(*(at["age"] - at["ill"]))
    with pytest.raises(ValueError, match="layout must be"):
        model.plot(layout="round")


def test_a_threshold_drops_weak_edges_and_labels_give_the_rest(model):
    strong = model.edges_[model.edges_.effect.abs() >= 0.3]
    assert 0 < len(strong) < len(ARROWS)
    display = model.plot(threshold=0.3, edge_labels="effect", layout="layers")
    texts = {text.get_text().replace("\N{MINUS SIGN}", "-") for text in display.ax_.texts}
    assert texts - set(model.nodes_) == {f"{effect:.2f}" for effect in strong.effect}
    assert model.to_dot(threshold=0.3).count(" -> ") == len(strong)


def test_units_do_not_decide_a_colour(model, X):
    effects = total_effects(model, X, "y")
    assert effects.effect["age"] < 0.01
    assert model.plot(effects=effects).colorbar_.vmax == pytest.approx(1.75, abs=0.15)


def test_an_effect_is_drawn_given_the_other_parents(model, X):
    display = model.plot_effect(X, "dose", "y")
    assert np.polyfit(display.curve_.index, display.curve_.y, 1)[0] == pytest.approx(-1, abs=0.07)
    dose, points = display.ax_.collections[0].get_offsets().T
    assert_allclose(dose, X.dose, atol=1e-6)
    assert np.std(points + dose) == pytest.approx(1, abs=0.07)
    curve = model.plot_effect(X, "y", "ill").curve_
    assert_allclose(curve["yes"], 1 / (1 + np.exp(-curve.index)), atol=0.05)
    with pytest.raises(ValueError, match="no parent of 'dose', which has 'age'"):
        model.plot_effect(X, "y", "dose")


def test_a_rating_is_drawn_as_its_mean_level(X):
    levels = ["low", "mid", "high"]
    rated = X[["dose"]].assign(rating=pd.qcut(X.y, 3, labels=levels))
    model = MixedDAG(search=FixedGraph([("dose", "rating")])).fit(rated)
    display = model.plot_effect(rated, "dose", "rating")
    chances = model.predict_node_proba(display.curve_.index.to_frame(), "rating")[levels]
    assert_allclose(display.curve_.rating, chances @ [1, 2, 3], atol=0.01)
    ticks = sorted(display.ax_.get_yticklabels(), key=lambda tick: tick.get_position()[1])
    assert [tick.get_text() for tick in ticks] == levels


def test_annealing_undoes_a_tangled_ring():
    ends = np.column_stack([np.arange(12), np.roll(np.arange(12), 1)])
    sizes, rows = np.full((12, 2), (40.0, 16.0)), [24.0 * np.arange(10)] * 12
    drawing = Drawing(sizes, ends, np.ones(12), np.zeros(12, dtype=bool), rows, 320.0)
    centres = anneal(drawing, np.random.default_rng(0).uniform(0, 160, (12, 2)))
    assert (np.abs(centres[:, None] - centres) < sizes[0]).all(axis=2).sum() == 12
    paths = [(set(pair), Path(centres[pair])) for pair in ends]
    for (first, a), (second, b) in combinations(paths, 2):
        assert first & second or not a.intersects_path(b, filled=False)


def test_dagitty_text_has_roles_covariates_and_hidden_causes(X):
    search = FixedGraph([("dose", "y"), ("u", "dose"), ("u", "y")], hidden="u")
    model = MixedDAG(search=search, covariates=["age"]).fit(X[["age", "dose", "y"]])
    assert model.to_dagitty("dose", "y").splitlines() == [
        "dag {",
        *('"dose" [exposure]', '"y" [outcome]', '"age" [adjusted]'),
        *('"dose" -> "y"', '"dose" <-> "y"', '"age" -> "dose"', '"age" -> "y"'),
        "}",
    ]
    unsettled = MixedDAG().fit(X[["age", "y"]]).to_dagitty()
    assert unsettled.startswith("pdag {")
    assert '" -- "' in unsettled
