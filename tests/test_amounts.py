"""Columns with a pile at one value, and the numbers that are drawn and scored for any column."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import expit, logsumexp

from skdag import BootstrapDAG, Knowledge, MixedDAG
from skdag._score.tails import _costs

pytestmark = pytest.mark.filterwarnings("ignore:These (columns|rows)")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def pairs(model):
    return {frozenset(pair) for pair in model.edges_[["source", "target"]].to_numpy().tolist()}


def incomes(rng, n_rows):
    x = rng.normal(size=n_rows)
    amounts = np.exp(3 + 0.4 * x + 0.6 * rng.normal(size=n_rows))
    return pd.DataFrame({"x": x, "income": amounts * (rng.random(n_rows) < expit(x))})


def rooted(frame, root):
    return MixedDAG(knowledge=Knowledge(roots=[root])).fit(frame)


def test_the_hurdle_is_the_logit_of_statsmodels(rng):
    frame = incomes(rng, 3000)
    oracle = sm.Logit(frame.income > 0, sm.add_constant(frame.x)).fit(disp=0)
    model, at = rooted(frame, "x"), pd.DataFrame({"x": [-1.0, 0.0, 2.0]})
    on_pile, any_value = (model.score_samples(at.assign(income=own)) for own in (0.0, np.nan))
    assert_allclose(
        1 - np.exp(on_pile - any_value), oracle.predict(sm.add_constant(at)), atol=0.002
    )


def test_the_score_of_a_pile_is_close_to_the_true_one(rng):
    frame = incomes(rng, 4000)
    x, y = frame[2000:].to_numpy().T
    off = np.log(expit(x)) + stats.lognorm.logpdf(y, 0.6, scale=np.exp(3 + 0.4 * x))
    true = stats.norm.logpdf(x) + np.where(y > 0, off, np.log(expit(-x)))
    model = rooted(frame[:2000], "x")
    assert model.score(frame[2000:]) == pytest.approx(true.mean(), abs=0.02)
    assert np.isfinite(model.score(pd.DataFrame({"x": [0, 1e6, -1e6], "income": [-5, 0, 1e12]})))


def test_a_missing_amount_is_integrated_out(rng):
    frame = incomes(rng, 1500)
    frame["x"] = np.log1p(frame.income) / 2 + rng.normal(size=1500)
    model, grid = rooted(frame, "income"), np.arange(0.05, 400, 0.1)
    every = model.score_samples(pd.DataFrame({"x": 1.0, "income": [np.nan, 0, *grid]}))
    total = np.logaddexp(every[1], logsumexp(every[2:]) + np.log(0.1))
    assert total == pytest.approx(every[0], abs=0.02)


@pytest.mark.parametrize("x", [-1.5, 0.0, 1.5])
def test_setting_the_cause_of_a_pile_follows_the_data(rng, x):
    drawn = rooted(incomes(rng, 4000), "x").sample(20_000, do={"x": x}).income
    assert drawn.min() == 0
    assert np.mean(drawn > 0) == pytest.approx(expit(x), abs=0.03)
    assert drawn.mean() == pytest.approx(expit(x) * np.exp(3.18 + 0.4 * x), rel=0.12)


@pytest.mark.parametrize("link", [np.exp, lambda x: 4 * x], ids=["multiplies", "adds"])
def test_setting_the_cause_of_a_count_follows_the_data(rng, link):
    x = rng.uniform(0, 3, 2000)
    model = rooted(pd.DataFrame({"x": x, "y": rng.poisson(link(x))}), "x")
    for value in 0.5, 1.5, 2.9:
        assert model.sample(5000, do={"x": value}).y.mean() == pytest.approx(link(value), rel=0.15)


def test_draws_are_possible_and_have_the_right_means(rng):
    dose = rng.lognormal(size=1500)
    frame = pd.DataFrame(
        {
            "dose": dose,
            "level": 2 * dose + rng.exponential(size=1500),
            "price": rng.lognormal(0, 1.5, 1500),
            "share": rng.beta(4, 1, 1500),
            "age": rng.integers(18, 80, 1500),
            "capped": np.minimum(rng.gamma(5, 20, 1500), 120),
        }
    )
    drawn = MixedDAG().fit(frame).sample(50_000)
    assert (drawn > 0).all(axis=None)
    assert (drawn.age % 1 == 0).all()
    assert drawn.share.max() < 1
    assert drawn.capped.max() == 120
    assert_allclose(drawn.mean(), frame.mean(), rtol=0.1)


@pytest.mark.parametrize("shape", [0.2, 2, 30])
@pytest.mark.parametrize("kind", ["continuous", "count", "categorical"])
def test_every_kind_gives_whole_numbers_probabilities(rng, kind, shape):
    frame = pd.DataFrame({"y": rng.negative_binomial(shape, shape / (shape + 2), 1000)})
    frame["x"] = rng.normal(size=1000)
    model = MixedDAG(kinds={"y": kind}).fit(frame)
    scores = model.score_samples(pd.DataFrame({"y": np.unique(frame.y), "x": np.nan}))
    assert 0.85 < np.exp(scores).sum() < 1.03


def test_the_cost_of_sparse_pairs_makes_chance_as_rare_as_for_normal_ones(rng):
    n_rows, rarity = 200, 8.0
    cells = rng.lognormal(0, 0.3, (n_rows, 1000)) * (np.arange(n_rows) < 10)[:, None]
    cells = rng.permuted(cells, axis=0)
    gains = -n_rows / 2 * np.log1p(-(np.corrcoef(cells.T)[np.triu_indices(1000, 1)] ** 2))
    cost = _costs(stats.skew(cells).mean() ** 2 / np.sqrt(n_rows), rarity, n_rows)[-1]
    normal = stats.chi2.sf(2 * rarity, 1)
    assert np.mean(gains > rarity) > 50 * normal
    assert normal / 10 < np.mean(gains > rarity + cost) < 3 * normal


def test_independent_sparse_columns_with_few_rows_stay_unlinked(rng):
    values = rng.lognormal(size=(44, 300)) * (rng.random((44, 300)) < rng.uniform(0.05, 0.7, 300))
    assert len(MixedDAG().fit(values).edges_) <= 3


@pytest.mark.parametrize("case", ["plain", "missing", "weights", "bootstrap"])
def test_a_sparse_common_cause_separates_its_effects(rng, case):
    frame = pd.DataFrame((rng.random((300, 8)) < 0.2) * rng.exponential(size=(300, 8)))
    for child in 8, 9:
        frame[child] = 2 * frame[0] / frame[0].std() + rng.normal(size=300)
    if case == "missing":
        frame = frame.mask(rng.random(frame.shape) < 0.05)
    model = BootstrapDAG(n_resamples=6) if case == "bootstrap" else MixedDAG()
    model.fit(frame, sample_weight=rng.uniform(1, 2, 300) if case == "weights" else None)
    assert pairs(model) == {frozenset((0, 8)), frozenset((0, 9))}
