"""A user's own graph is fitted as it stands, and the data say what they object to."""

import warnings

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

from skdag import Knowledge, MixedDAG, SurrogateInterventionDAG
from skdag.search import FixedGraph

TRUE = [("a", "b"), ("b", "c"), ("g", "c"), ("c", "d")]


def simulate(seed=0, n=600):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"a": rng.normal(size=n), "g": rng.choice(list("xyz"), n)})
    X["b"] = X.a + rng.normal(size=n)
    X["c"] = X.b + (X.g == "y") + rng.normal(size=n)
    return X.assign(d=X.c + rng.normal(size=n), e=rng.normal(size=n))


def pairs(table):
    return set(zip(table.source, table.target, strict=True))


@pytest.mark.parametrize(
    "form",
    [list, nx.DiGraph, np.array, lambda own: pd.DataFrame(own, columns=["source", "target"])],
)
def test_the_graph_is_fitted_as_given(form):
    with warnings.catch_warnings(action="error"):
        model = clone(MixedDAG(search=FixedGraph(form(TRUE)))).fit(simulate())
    assert pairs(model.select_edges()) == pairs(model.edges_) == set(TRUE)
    assert set(model.edges_.evidence) == {"knowledge"}
    assert model.objections_.empty


@pytest.mark.parametrize("share_missing", [0, 0.1])
def test_the_data_object_to_a_missing_and_to_a_needless_arrow(share_missing):
    X, given = simulate(1), [("a", "b"), ("g", "c"), ("c", "d"), ("e", "d")]
    X = X.mask(np.random.default_rng(0).random(X.shape) < share_missing)
    with pytest.warns(UserWarning, match="missing arrows 'b' -> 'c'. They do not need 'e' -> 'd'"):
        model = MixedDAG(search=FixedGraph(given)).fit(X)
    assert pairs(model.edges_) == set(given)
    assert model.objections_.iloc[:, :3].to_numpy().tolist() == [
        ["b", "c", "missing"],
        ["e", "d", "unneeded"],
    ]


def test_a_right_graph_is_rarely_objected_to():
    with warnings.catch_warnings(action="ignore"):
        fits = [MixedDAG(search=FixedGraph(TRUE)).fit(simulate(seed)) for seed in range(20)]
    assert sum(len(model.objections_) for model in fits) <= 1


def test_paths_through_hidden_nodes_become_arrows():
    model = MixedDAG(search=FixedGraph(TRUE, hidden="b")).fit(simulate().drop(columns="b"))
    assert pairs(model.edges_) == {("a", "c"), ("g", "c"), ("c", "d")}


def test_instruments_and_covariates_may_be_in_the_graph():
    X = simulate()
    model = SurrogateInterventionDAG({"b": "a"}, search=FixedGraph(TRUE), covariates=["g"]).fit(X)
    assert pairs(model.edges_) == {("b", "c"), ("c", "d")}


@pytest.mark.parametrize(
    ("arrows", "knowledge", "message"),
    [
        ([("a", "b"), ("b", "a")], None, "cycle 'a' -> 'b' -> 'a'"),
        ([("a", "bb")], None, "FixedGraph names columns that are not in X: 'bb'"),
        ([("a", "b")], Knowledge(roots=["b"]), "contradicts knowledge"),
        (nx.Graph(TRUE), None, "takes a networkx.DiGraph"),
        (("a", "b"), None, "pairs such as"),
    ],
)
def test_a_faulty_graph_is_refused(arrows, knowledge, message):
    with pytest.raises((ValueError, TypeError), match=message):
        MixedDAG(search=FixedGraph(arrows), knowledge=knowledge).fit(simulate())


def test_a_curve_is_fitted_and_needed():
    x, noise = np.random.default_rng(0).normal(size=(2, 1000))
    X = pd.DataFrame({"x": x, "y": 2 * np.cos(1.5 * x) + noise / 2})
    model = MixedDAG(search=FixedGraph([("x", "y")])).fit(X)
    assert model.objections_.empty
    assert np.std(model.predict_node(X, "y") - X.y) < 0.6
    with pytest.warns(UserWarning, match="missing arrows 'x' -> 'y'"):
        MixedDAG(search=FixedGraph([])).fit(X)
