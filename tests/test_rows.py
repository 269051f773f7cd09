"""Weights, repeats, groups and series: rows count for what they are worth."""

import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.signal import lfilter
from scipy.special import expit
from sklearn import config_context
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skdag import BootstrapDAG, MixedDAG
from skdag.datasets import make_mixed_dag
from skdag.effects import total_effects
from skdag.search import HillClimbing, MeekRules, SequentialAveraging


@pytest.fixture
def rng():
    return np.random.default_rng(10)


def joined(model):
    return {tuple(sorted(pair)) for pair in model.edges_[["source", "target"]].to_numpy().tolist()}


def sample_of(X, **arguments):
    with warnings.catch_warnings(action="ignore"):
        return MixedDAG()._encode(X, **arguments)[1].sample


def categories(rng, n_rows=3000, n_columns=5):
    flips = rng.random((n_rows, n_columns)) < 0.3
    return pd.DataFrame(flips.cumsum(axis=1) % 2).add_prefix("c")


def test_survey_weights_of_any_scale_undo_selection(rng):
    people = rng.normal(size=(6000, 6))
    people[:, 3] += 0.5 * people[:, 2]
    chances = 0.1 + 0.8 * (people[:, 0] * people[:, 1] > 0)
    is_drawn = rng.random(6000) < chances / 2
    X, weights = people[is_drawn], 1 / chances[is_drawn]
    assert joined(MixedDAG().fit(X)) == {(0, 1), (2, 3)}
    small, large = (MixedDAG().fit(X, sample_weight=weights * k) for k in (1e-3, 9000))
    assert joined(small) == {(2, 3)}
    assert_allclose(small.edge_posteriors_, large.edge_posteriors_, atol=1e-6)


@pytest.mark.parametrize("n_columns", [6, 30])
@pytest.mark.parametrize("largest", [6, 30_000])
def test_whole_weights_on_individuals_are_no_counts(rng, n_columns, largest):
    weights = rng.integers(1, largest, 400)
    weights[0] = 1
    size = sample_of(rng.integers(2, size=(400, n_columns)), sample_weight=weights).size
    assert_allclose(size, weights.sum() ** 2 / np.sum(weights**2))


@pytest.mark.parametrize("n_columns", [3, 12])
def test_a_frequency_table_gives_the_graph_of_its_rows(rng, n_columns):
    X = categories(rng, n_columns=n_columns)
    table = X.value_counts().reset_index()
    counted, listed = MixedDAG().fit(table, sample_weight="count"), MixedDAG().fit(X)
    assert counted.nodes_.tolist() == list(X)
    assert joined(counted) == joined(listed)
    assert len(joined(counted)) == n_columns - 1
    assert_allclose(counted.score(table, sample_weight=table["count"]), listed.score(X), rtol=1e-3)


def test_a_frequency_table_may_be_huge_or_lose_a_column(rng):
    table = categories(rng).value_counts().reset_index()
    counts = table.pop("count")
    assert sample_of(table.iloc[:, 1:], sample_weight=counts).size == 3000
    assert_allclose(sample_of(table, sample_weight=1000 * counts).size, 3e6)


def test_whole_weights_equal_repeating_and_dropping_rows(rng):
    X, weights = make_mixed_dag(200, 6, random_state=0).frame, rng.integers(4, size=200)
    with pytest.warns(UserWarning, match="exact repeats"):
        repeated = MixedDAG().fit(X.loc[X.index.repeat(weights)])
    weighted = MixedDAG().fit(X, sample_weight=weights)
    pd.testing.assert_frame_equal(weighted.edges_, repeated.edges_)
    assert_allclose(weighted.score_samples(X), repeated.score_samples(X))


def test_weights_follow_labels_only_if_they_are_the_labels_of_the_rows(rng):
    X = pd.DataFrame(rng.normal(size=(50, 3))).rename(index="r{}".format)
    weights = pd.Series(rng.uniform(1, 5, 50), index=X.index)
    expected = weights / weights.mean()
    assert_allclose(sample_of(X, sample_weight=weights[::-1]).weights, expected)
    fold = weights.set_axis(rng.permutation(80)[:50])
    assert_allclose(sample_of(X.to_numpy(), sample_weight=fold).weights, expected)


@pytest.mark.parametrize(
    "make",
    [
        lambda rng: rng.normal(size=(200, 2)),
        lambda rng: rng.normal(size=(200, 8)).round(1),
        lambda rng: rng.integers(5, size=(200, 20)),
        lambda rng: rng.integers(2, size=(200, 40)),
    ],
)
def test_copies_count_once_even_under_new_identifiers(rng, make):
    X = pd.DataFrame(make(rng))
    assert sample_of(pd.concat([X] * 3).assign(id=range(600))).size == 200
    assert_allclose(sample_of(pd.concat([X, X[:50]])).size, 250**2 / 350)


def test_a_stuck_row_counts_once(rng):
    X = rng.normal(size=(200, 8))
    assert sample_of(np.vstack([X, *[X[0]] * 100])).size == 200


@pytest.mark.parametrize(
    "make",
    [
        lambda rng: categories(rng),
        lambda rng: categories(rng, n_columns=18),
        lambda rng: categories(rng).sort_values(["c2", "c0", "c1", "c4", "c3"]),
        lambda rng: pd.get_dummies(pd.DataFrame(rng.integers(4, size=(900, 5))).astype(str)),
        lambda rng: rng.normal(size=(3000, 3)).cumsum(axis=1).round(1),
        lambda rng: rng.normal(size=(3000, 1)).round(2),
        lambda rng: pd.DataFrame(rng.normal(size=3000).round(2)).assign(high=lambda X: X[0] > 1),
        lambda rng: rng.poisson(0.1, (1000, 30)),
        lambda rng: rng.lognormal(size=(500, 5)) * (rng.random((500, 5)) < 0.2),
        lambda rng: rng.lognormal(size=(500, 5)) * (rng.random((500, 1)) < 0.5),
    ],
)
def test_repeats_by_chance_stay(rng, make):
    X = make(rng)
    assert pd.DataFrame(X).duplicated().mean() > 0.02
    assert sample_of(X).size == len(X)


def test_copies_do_not_narrow_the_intervals_of_effects(rng):
    X = pd.DataFrame(rng.normal(size=(100, 3)).cumsum(axis=1), columns=list("abc"))
    model = MixedDAG().fit(X)
    with pytest.warns(UserWarning, match="exact repeats"):
        stacked = total_effects(model, pd.concat([X] * 3), "c")
    pd.testing.assert_frame_equal(stacked, total_effects(model, X, "c"))


TIME = np.linspace(0, 3, 400)[:, None]
SERIES = {
    "walks": lambda noise, rng: noise.cumsum(axis=0),
    "autoregressive": lambda noise, rng: lfilter([1], [1, -0.8], noise, axis=0),
    "trends": lambda noise, rng: noise + TIME * rng.normal(size=12),
    "seasons": lambda noise, rng: noise + 2 * np.sin(20 * TIME + rng.normal(size=12)),
    "some white": lambda noise, rng: np.c_[noise[:, :6].cumsum(axis=0), noise[:, 6:]],
    "with a clock": lambda noise, rng: np.c_[noise.cumsum(axis=0), TIME],
    "with gaps": lambda noise, rng: np.where(
        rng.random(noise.shape) < 0.05, np.nan, noise.cumsum(axis=0)
    ),
    "with states": lambda noise, rng: np.c_[
        noise.cumsum(axis=0), (rng.random((400, 4)) < 0.03).cumsum(axis=0) % 2
    ],
}


@pytest.mark.parametrize("kind", SERIES)
def test_series_are_joined_only_if_related(rng, kind):
    X = SERIES[kind](rng.normal(size=(400, 12)), rng)
    X[:, 1] += 0.7 * np.nan_to_num(X[:, 0])
    with pytest.warns(UserWarning, match="serial dependence"):
        found = joined(MixedDAG().fit(X))
    assert (0, 1) in found
    assert len(found) <= 2


def test_a_panel_is_a_series_within_each_group(rng):
    X = rng.normal(size=(30, 20, 10)).cumsum(axis=0).reshape(600, 10)  # listed date by date
    X[:, 1] += 0.5 * X[:, 0]
    with pytest.warns(UserWarning, match="serial dependence"):
        assert joined(MixedDAG().fit(X, groups=np.tile(np.arange(20), 30))) == {(0, 1)}


@pytest.mark.parametrize("keys", [["x3"], ["site"], ["site", "x3"], ["age", "x5"], ["total"]])
def test_a_sorted_table_is_no_series(rng, keys):
    site, age = rng.integers(4, size=600), rng.integers(20, 30, 600)
    X = pd.DataFrame(rng.normal(size=(600, 8)).cumsum(axis=1) + np.c_[2 * (site % 3) + age / 2])
    X = X.add_prefix("x").assign(site=site.astype(str), age=age, total=X.sum(axis=1))
    sample = sample_of(X.sort_values(keys))
    assert (sample.size, sample.autocorrelation) == (600, 0)


def test_rows_that_are_stored_by_likeness_are_no_series(rng):
    X = rng.normal(size=(1000, 8)).cumsum(axis=1)
    rough_size = X[:, 4] + rng.normal(size=1000)
    boxes = np.array_split(np.argsort(rough_size), 50)
    stored = X[np.concatenate([boxes[k] for k in rng.permutation(50)])]
    assert np.corrcoef(stored[1:, 4], stored[:-1, 4])[0, 1] > 0.7
    assert sample_of(stored).size == 1000


@pytest.mark.parametrize("search", [None, HillClimbing(), SequentialAveraging(), MeekRules()])
def test_groups_keep_relations_between_and_within_subjects(rng, search):
    subject = rng.permutation(np.repeat(np.arange(80), 8))
    traits, visits = rng.normal(size=(80, 8)), rng.normal(size=(640, 8))
    traits[:, 1] += 1.5 * traits[:, 0]
    visits[:, 3] += 0.4 * visits[:, 2]
    X = 2 * traits[subject] + visits
    found = joined(MixedDAG(search=search, alpha=0.01).fit(X, groups=subject))
    assert found >= {(0, 1), (2, 3)}
    assert len(found) <= 3 < len(joined(MixedDAG(search=search, alpha=0.01).fit(X)))


def test_few_subjects_still_show_effects_within_them(rng):
    subject = np.repeat(np.arange(5), 80)
    X = pd.DataFrame(rng.normal(size=(400, 8))).add_prefix("x")
    X["x1"] += 0.4 * X["x0"]
    X += 3 * rng.normal(size=(5, 8))[subject]
    X["ill"] = rng.random(400) < expit(2 * (X["x4"] - X["x4"].groupby(subject).transform("mean")))
    X["day"] = pd.to_datetime(subject, unit="D")
    model = MixedDAG().fit(X, groups="day")
    assert "day" not in model.nodes_
    assert joined(model) == {("x0", "x1"), ("ill", "x4")}
    assert np.isfinite(model.score(X))


@pytest.mark.parametrize("model", [MixedDAG(), BootstrapDAG(n_resamples=3)])
def test_weights_and_groups_are_routed(rng, model):
    subject, weights = rng.permutation(np.repeat(np.arange(40), 6)), rng.uniform(1, 3, 240)
    X = 3 * rng.normal(size=(40, 6))[subject] + rng.normal(size=(240, 6))
    X[:, 1] += X[:, 0]
    with config_context(enable_metadata_routing=True):
        model.set_fit_request(sample_weight=True, groups=True).set_score_request(sample_weight=True)
        pipeline = make_pipeline(StandardScaler().set_fit_request(sample_weight=False), model)
        grid = {f"{pipeline.steps[-1][0]}__random_state": [0]}
        search = GridSearchCV(pipeline, grid, cv=GroupKFold(2), error_score="raise")
        routed = search.fit(X, sample_weight=weights, groups=subject).best_estimator_[-1]
    direct = model.fit(X, sample_weight=weights, groups=subject)
    assert joined(routed) == {(0, 1)}
    assert_allclose(routed.edges_["effect"], direct.edges_["effect"])
