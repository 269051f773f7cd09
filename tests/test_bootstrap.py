import numpy as np
import pandas as pd
import pytest
from sklearn import config_context
from sklearn.model_selection import GroupKFold, cross_validate

from skdag import BootstrapDAG, Knowledge, MixedDAG, SurrogateInterventionDAG
from skdag._estimators.resampling import Resampler
from skdag.data import Sample
from skdag.datasets import make_eqtl_dag
from skdag.metrics import skeleton_scores


def repeated_measures(likeness):
    """Return 60 subjects' 10 visits, with one edge among 10 columns."""
    rng, subjects = np.random.default_rng(0), np.repeat(np.arange(60), 10)
    values = likeness * rng.normal(size=(60, 10))[subjects] + rng.normal(size=(600, 10))
    values[:, 1] += 1.5 * values[:, 0]
    return values, subjects


def test_resamples_recover_the_graph():
    truth = make_eqtl_dag(800, 10, 10, instrumented_share=0.5, random_state=0)
    model = BootstrapDAG(SurrogateInterventionDAG(truth.instruments), n_resamples=5).fit(
        truth.frame
    )
    scores = skeleton_scores(truth.adjacency, model.adjacency_)
    assert (scores.sensitivity, scores.fdr) == (1, 0)
    assert "instrument" in set(model.edges_["evidence"])
    assert len(model.instruments_) == 5
    assert np.isfinite(model.score(truth.frame))


def test_noise_stays_empty_unless_rows_repeat():
    noise = np.random.default_rng(0).normal(size=(100, 30))
    subsampled = BootstrapDAG(n_resamples=5).fit(noise)
    classical = BootstrapDAG(n_resamples=5, max_samples=1.0, replace=True).fit(noise)
    assert subsampled.edges_.empty
    assert classical.edge_posteriors_.sum() > 3 * subsampled.edge_posteriors_.sum()


def test_groups_keep_repeated_measures_from_inventing_edges():
    values, subjects = repeated_measures(likeness=3)
    model = BootstrapDAG(n_resamples=5)
    assert len(model.fit(np.random.default_rng(0).permutation(values)).edges_) > 3
    assert np.argwhere(model.fit(values, groups=subjects).pdag_).tolist() == [[0, 1], [1, 0]]


def test_groups_of_unlike_rows_are_kept_whole():
    values, subjects = repeated_measures(likeness=0)
    values[:, 3] += 0.4 * values[:, 2]  # too weak to show in one row of each subject
    model = BootstrapDAG(n_resamples=5).fit(values, groups=subjects)
    assert (model.edges_["probability"] > 0.8).tolist() == [True, True]


def test_a_resample_draws_whole_groups_or_a_stretch_of_a_series():
    rng = np.random.default_rng(0)
    groups = rng.permutation(np.repeat(np.arange(10), 5))
    rows = Resampler(Sample(50, groups=groups), 0.6, replace=False).draw(rng)
    assert len(set(rows)) == 30
    assert pd.Series(groups[rows]).value_counts().tolist() == [5] * 6
    rows = Resampler(Sample(50, autocorrelation=0.9), 0.6, replace=False).draw(rng)
    assert np.diff(rows).tolist() == [1] * 29


def test_groups_are_routed():
    values, subjects = repeated_measures(likeness=3)
    with config_context(enable_metadata_routing=True):
        model = BootstrapDAG(n_resamples=5).set_fit_request(groups=True)
        options = {"cv": GroupKFold(2), "params": {"groups": subjects}, "return_estimator": True}
        results = cross_validate(model, values, **options)
    assert all(len(fitted.edges_) <= 2 for fitted in results["estimator"])


def test_a_resample_may_lose_a_level_or_a_whole_column():
    values = np.random.default_rng(0).normal(size=(100, 2)).cumsum(axis=1)
    frame = pd.DataFrame(values, columns=["a", "b"])
    frame["rare"] = np.arange(100) == 0
    frame["site"] = ["north", "south", "west"] * 33 + ["east"]
    estimator = MixedDAG(knowledge=Knowledge(required=[("rare", "a")]))
    edges = BootstrapDAG(estimator, n_resamples=5).fit(frame).edges_
    assert {"".join(sorted(pair)) for pair in edges[["source", "target"]].to_numpy()} == {
        "ab",
        "arare",
    }
    assert edges["probability"].min() > 0.99


@pytest.mark.parametrize(
    ("params", "groups", "message"),
    [
        ({"n_resamples": 0}, None, "n_resamples"),
        ({"max_samples": 200}, None, "max_samples"),
        ({"max_samples": 0.001}, None, "Raise max_samples"),
        ({"estimator__alpha": 2}, None, "alpha"),
        ({}, [1, 2], "2 rows where 600"),
        ({}, [None] + ["a"] * 599, "missing in row 0"),
        ({}, ["a"] * 600, "a single group"),
    ],
)
def test_bad_settings_are_refused(params, groups, message):
    with pytest.raises(ValueError, match=message):
        BootstrapDAG().set_params(**params).fit(repeated_measures(1)[0], groups=groups)
