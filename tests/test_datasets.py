from functools import partial

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from skdag.datasets import make_eqtl_dag, make_mixed_dag

generators = pytest.mark.parametrize(
    "make",
    [make_eqtl_dag, make_mixed_dag, partial(make_mixed_dag, effects="unit")],
    ids=["eqtl", "nominal", "unit"],
)


@generators
@pytest.mark.parametrize("graph", ["uniform", "hub"])
@pytest.mark.parametrize(("n_nodes", "n_edges"), [(2, 1), (7, 0), (7, 3), (7, 21), (30, 75)])
def test_graph_is_acyclic_and_of_the_size_asked_for(make, graph, n_nodes, n_edges):
    data = make(50, n_nodes, n_edges, graph=graph, random_state=0)
    truth = nx.DiGraph(data.adjacency)
    assert nx.is_directed_acyclic_graph(truth)
    assert (len(truth), truth.size()) == (n_nodes, n_edges)
    assert list(data.frame.columns[:n_nodes]) == list(data.nodes)
    assert len(data.frame) == 50
    assert data.frame.notna().all(axis=None)


@generators
def test_seed_controls_the_table(make):
    pd.testing.assert_frame_equal(make(random_state=1).frame, make(random_state=1).frame)
    assert not make(random_state=1).frame.equals(make(random_state=2).frame)


@generators
def test_regression_on_the_parents_recovers_the_coefficients(make):
    data = make(20_000, 12, 16, random_state=0)
    adjacency, coefficients = data.adjacency.toarray(), data.coefficients.toarray()
    is_continuous = (data.frame[data.nodes].dtypes == "float64").to_numpy()
    assert (np.isnan(coefficients) == adjacency & ~np.outer(is_continuous, is_continuous)).all()
    for node in np.flatnonzero(is_continuous & adjacency.any(axis=0)):
        name = data.nodes[node]
        truth = pd.Series(coefficients[:, node], data.nodes)[adjacency[:, node] == 1]
        for snp in data.get("instruments", {}).get(name, []):
            truth[snp] = data.instrument_coefficients[snp]
        design = pd.get_dummies(data.frame[truth.index], dtype=float).assign(intercept=1.0)
        fitted = pd.Series(np.linalg.lstsq(design, data.frame[name])[0], design.columns)
        assert_allclose(fitted[truth.dropna().index], truth.dropna(), atol=0.03)


@generators
def test_column_order_does_not_reveal_directions(make):
    sources, targets = make(20, 200, 400, random_state=0).adjacency.nonzero()
    assert 0.4 < np.mean(sources < targets) < 0.6


def test_hub_graphs_have_hubs():
    uniform, hub = (
        make_eqtl_dag(5, 1000, 2000, graph=g, random_state=0) for g in ["uniform", "hub"]
    )
    assert hub.adjacency.sum(axis=1).max() > 5 * uniform.adjacency.sum(axis=1).max()


def test_nominal_categories_depend_on_their_parents():
    data = make_mixed_dag(5000, 2, 1, categorical_share=1, random_state=0)
    shares = pd.crosstab(data.frame["x0"], data.frame["x1"], normalize="index")
    assert np.ptp(shares, axis=0).max() > 0.1


def test_unit_categories_have_no_rare_level():
    frame = make_mixed_dag(100, 100, effects="unit", categorical_share=0.5, random_state=0).frame
    counts = [column.value_counts() for _, column in frame.select_dtypes("category").items()]
    assert len(counts) > 10
    assert all(len(own) > 1 and own.min() >= 5 for own in counts)


@pytest.mark.parametrize("share", [0, 0.3, 1])
def test_instruments_are_dosage_columns(share):
    data = make_eqtl_dag(100, 10, instrumented_share=share, snps_per_gene=2, random_state=0)
    snps = [snp for own in data.instruments.values() for snp in own]
    assert len(snps) == 20 * share
    assert list(data.frame.columns[10:]) == snps
    assert np.isin(data.frame[snps], [0, 1, 2]).all()


@pytest.mark.parametrize(
    "bad", [{"n_edges": 191}, {"graph": "ring"}, {"effects": "big"}, {"categorical_share": 2}]
)
def test_bad_parameters_are_named(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        make_mixed_dag(**bad)
