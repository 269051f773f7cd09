"""Counts: their kind, their likelihood, sequencing depth, and the rates behind them."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import gammaln, logsumexp

from skdag import BootstrapDAG, Knowledge, MixedDAG
from skdag._families.count import fit_counts
from skdag.data import Dataset, Sample
from skdag.effects import total_effects
from skdag.search import HillClimbing

pytestmark = pytest.mark.filterwarnings("ignore:These columns hold a few whole numbers")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def negative_binomial(rng, mean, shape):
    return rng.poisson(mean * rng.gamma(shape, 1 / shape, np.shape(mean)))


def pairs(model):
    return {frozenset(pair) for pair in model.edges_[["source", "target"]].to_numpy().tolist()}


def joined(*given):
    return set(map(frozenset, given))


def chains(rng, n_rows, n_chains):
    """Standard normal columns, in which each three in a row are a chain."""
    values = rng.normal(size=(n_rows, 3 * n_chains))
    for step in 1, 2:
        values[:, step::3] = 0.7 * values[:, step - 1 :: 3] + 0.71 * values[:, step::3]
    return values, {frozenset((k - 1, k)) for k in range(3 * n_chains) if k % 3}


def reads(rng, n_rows, n_chains=8, levels=(0.5, 3)):
    rates, true = chains(rng, n_rows, n_chains)
    depths = rng.normal(0, 0.5, (n_rows, 1))
    means = np.exp(depths + rng.uniform(*levels, 3 * n_chains) + 0.8 * rates)
    return pd.DataFrame(rng.poisson(means)), true


def encode(frame, **parameters):
    return MixedDAG(**parameters)._encode(frame)


@pytest.mark.parametrize(("level", "shape"), [(-2, 0.3), (1, 2), (5, 20)])
def test_the_fit_is_that_of_statsmodels(rng, level, shape):
    x = stats.zscore(rng.normal(size=(2000, 2)))
    counts = negative_binomial(rng, np.exp(level + x @ [0.5, -0.3]), shape)
    fit = fit_counts(Dataset(x), counts.astype(float), [0, 1])
    oracle = sm.NegativeBinomial(counts, sm.add_constant(x)).fit(disp=0, gtol=1e-7, maxiter=200)
    assert_allclose(fit.coefficients[1:], oracle.params[:3], atol=1e-3)
    assert_allclose(np.exp(-fit.coefficients[0]), oracle.params[3], rtol=1e-2)
    assert_allclose(fit.objective - gammaln(counts + 1).sum(), oracle.llf, atol=0.02)
    errors = np.sqrt(np.linalg.inv(fit.factor @ fit.factor.T).diagonal())
    assert_allclose(errors[1:], oracle.bse[:3], rtol=0.02)


def test_weights_count_as_repeated_rows(rng):
    x, times = rng.normal(size=(300, 1)), rng.integers(1, 4, 300)
    counts = negative_binomial(rng, np.exp(x[:, 0]), 2).astype(float)
    weighted = fit_counts(Dataset(x, sample=Sample(300, times, times.sum())), counts, [0])
    repeated = fit_counts(Dataset(x.repeat(times, axis=0)), counts.repeat(times), [0])
    assert_allclose(weighted.coefficients, repeated.coefficients, atol=1e-6)


def test_counts_are_told_from_other_whole_numbers(rng):
    columns = {
        "count": [rng.poisson(2, 800), rng.negative_binomial(0.2, 0.1, 800)],
        "continuous": [
            rng.integers(0, 16, 800),
            np.round(25 + rng.gamma(4, 5, 800)),
            rng.binomial(20, 0.7, 800),
            rng.poisson(2, 800) - 3,
        ],
    }
    frame = pd.DataFrame(np.transpose([*columns["count"], *columns["continuous"]]))
    assert encode(frame)[0].kinds == [kind for kind, own in columns.items() for _ in own]
    declared = encode(frame, kinds={0: "continuous", 2: "count"})[0].kinds
    assert declared[:3] == ["continuous", "count", "count"]


@pytest.mark.parametrize("cell", [1.5, -2])
def test_a_cell_that_is_no_count_is_named(rng, cell):
    frame = pd.DataFrame({"visits": rng.poisson(2.0, 300), "x": rng.normal(size=300)}, dtype=float)
    model = MixedDAG(kinds={"visits": "count"}).fit(frame)
    frame.loc[0, "visits"] = cell
    assert np.isfinite(model.score(frame))
    with pytest.raises(ValueError, match=f"'visits' a count, but it holds {cell}"):
        model.fit(frame)


def test_the_score_is_the_log_probability(rng):
    x = rng.normal(size=4000)
    frame = pd.DataFrame({"x": x, "y": negative_binomial(rng, np.exp(x), 2)})
    model = MixedDAG().fit(frame[:2000])
    true = stats.norm.logpdf(x) + stats.nbinom.logpmf(frame.y, 2, 2 / (2 + np.exp(x)))
    assert model.score(frame[2000:]) == pytest.approx(true[2000:].mean(), abs=0.01)
    every = model.score_samples(pd.DataFrame({"x": 0.5, "y": [*range(200), np.nan]}))
    assert logsumexp(every[:-1]) == pytest.approx(every[-1])
    assert np.isfinite(model.score(pd.DataFrame({"x": [-1e9, 1e9], "y": [10**9, 0]})))


def test_a_missing_count_is_summed_out(rng):
    y = negative_binomial(rng, np.full(1000, 6.0), 1.5)
    frame = pd.DataFrame({"y": y, "z": np.log1p(y) + rng.normal(size=1000)})
    model = MixedDAG(knowledge=Knowledge(roots=["y"])).fit(frame)
    every = model.score_samples(pd.DataFrame({"y": [*range(300), np.nan], "z": 2.0}))
    assert logsumexp(every[:-1]) == pytest.approx(every[-1], abs=0.03)


def test_a_common_cause_separates_two_sparse_counts(rng):
    x = rng.normal(size=4000)
    a, b = negative_binomial(rng, np.exp([x - 1, x - 1]), 2)
    model = MixedDAG().fit(pd.DataFrame({"x": x, "a": a, "b": b}))
    assert pairs(model) == joined("xa", "xb")


@pytest.mark.parametrize("is_reading", [True, False])
def test_a_mediator_blocks_its_path_as_a_rate_or_as_a_count(rng, is_reading):
    x = rng.normal(size=5000)
    log_rate = 0.5 + 0.6 * x + 0.6 * rng.normal(size=5000)
    count = rng.poisson(np.exp(log_rate))
    y = (log_rate if is_reading else np.log1p(count)) + 0.5 * rng.normal(size=5000)
    assert pairs(MixedDAG().fit(pd.DataFrame({"x": x, "c": count, "y": y}))) == joined("xc", "cy")


@pytest.mark.parametrize("levels", [(0.5, 3), (-1, 1), (5, 8)])
def test_reads_give_the_graph_of_their_rates(rng, levels):
    frame, true = reads(rng, 3000, levels=levels)
    model = MixedDAG().fit(frame)
    assert set(model.kinds_) == {"count"}
    assert len(pairs(model) ^ true) <= 2


def test_depth_is_not_invented(rng):
    x = rng.normal(size=(1000, 1))
    long_chain = rng.normal(size=(1000, 15)) @ np.triu(0.7 ** (np.arange(15) - np.c_[:15]))
    for logs in [
        chains(rng, 1000, 8)[0],
        0.7 * long_chain,
        x + rng.normal(size=(1000, 15)) / 2,  # a cause that is in the table
        rng.normal(size=(1000, 1)) + np.zeros(5),  # too few
    ]:
        table = encode(np.c_[rng.poisson(np.exp(1.5 + logs)), x])[1]
        assert table.dataset(table.values).depths is None


def test_other_columns_of_a_screen_keep_their_kind_and_get_no_edges_from_depth(rng):
    rates, true = chains(rng, 2000, 8)
    batch = rng.integers(0, 2, 2000)
    depths = rng.normal(batch / 2, 0.4)[:, None]
    frame = pd.DataFrame(rng.poisson(np.exp(depths + 2 + 0.8 * rates)))
    frame[24], frame[25] = batch, rng.integers(20, 70, 2000)
    frame[26] = rng.poisson(0.05 * np.exp(depths[:, 0]))
    model = MixedDAG().fit(frame)
    assert model.kinds_[24:].tolist() == ["categorical", "continuous", "count"]
    assert len(pairs(model) ^ true) <= 1


def test_reads_are_sampled_and_scored_with_their_depth(rng):
    frame, _ = reads(rng, 2000)
    model = MixedDAG().fit(frame[:1000])
    drawn = model.sample(5000)
    assert ((drawn >= 0) & (drawn % 1 == 0)).all(axis=None)
    assert_allclose(drawn.mean(), frame[:1000].mean(), rtol=0.15)
    spread = [np.log(own.sum(axis=1)).std() for own in (drawn, frame)]
    assert spread[0] == pytest.approx(spread[1], rel=0.2)
    apart = MixedDAG(
        knowledge=Knowledge(roots=list(frame)), kinds=dict.fromkeys(frame, "continuous")
    )
    assert 0 > model.score(frame[1000:]) > apart.fit(frame[:1000]).score(frame[1000:]) + 3


@pytest.mark.parametrize(
    "case", ["missing", "weights", "groups", "covariate", "bootstrap", "climb"]
)
def test_reads_work_with_every_kind_of_fit(rng, case):
    frame, true = reads(rng, 600, levels=(2, 3))
    model, given = MixedDAG(), {}
    if case == "missing":
        frame = frame.mask(rng.random(frame.shape) < 0.04)
    elif case == "weights":
        given = {"sample_weight": rng.uniform(1, 2, 600)}
    elif case == "groups":
        given = {"groups": np.arange(600) // 3}
    elif case == "covariate":
        frame[24], model = rng.normal(size=600), MixedDAG(covariates=[24])
    else:
        model = (
            MixedDAG(search=HillClimbing())
            if case == "climb"
            else BootstrapDAG(model, n_resamples=4)
        )
    found = pairs(model.fit(frame, **given))
    assert found >= true
    assert len(found) <= len(true) + 3
    assert np.isfinite(model.score(frame[:20]))


def test_the_depth_confounds_no_effect(rng):
    logs = rng.normal(3, 0.5, (800, 20))
    logs[:, 1] += 0.6 * (logs[:, 0] - 3)
    depths = rng.lognormal(0, 0.6, (800, 1))
    frame = pd.DataFrame(rng.poisson(np.exp(logs) * depths))
    known = np.polyfit((frame / depths)[0], (frame / depths)[1], 1)[0]
    model = MixedDAG(knowledge=Knowledge(sinks=[1])).fit(frame)
    for own in frame, frame.mask(rng.random(frame.shape) < 0.1):
        effects = total_effects(model, own, 1)
        assert effects.effect[0] == pytest.approx(known, abs=0.08)
        assert effects.effect.drop(0).abs().max() < 0.15
        assert effects.effect.drop(0).mean() == pytest.approx(0, abs=0.025)


@pytest.mark.parametrize("is_node", [True, False])
def test_a_count_outcome_has_the_rate_ratios_of_statsmodels(rng, is_node):
    frame = pd.DataFrame({"age": rng.normal(50, 10, 2000)})
    frame["treated"] = frame.age + rng.normal(0, 15, 2000) > 50
    frame["visits"] = negative_binomial(rng, np.exp(0.02 * frame.age - 0.5 * frame.treated), 2)
    knowledge = Knowledge(roots=["age"], sinks=["visits"] * is_node)
    model = MixedDAG(knowledge=knowledge).fit(frame if is_node else frame[["age", "treated"]])
    found = total_effects(model, frame, "visits").loc["treated"]
    design = sm.add_constant(frame[["age", "treated"]].astype(float))
    oracle = sm.Poisson(frame.visits, design).fit(disp=0, cov_type="HC1")
    assert found.rate_ratio == pytest.approx(np.exp(oracle.params.treated))
    interval = [found.rate_ratio_low, found.rate_ratio_high]
    assert_allclose(interval, np.exp(oracle.conf_int().loc["treated"]), rtol=0.002)
    assert found.effect == pytest.approx(sm.OLS(frame.visits, design).fit().params.treated)
    assert "rate_ratio" not in total_effects(model, frame, frame.visits + 0.5)


def test_reads_with_broad_factors_get_no_web_of_edges():
    rng = np.random.default_rng(0)
    rates = rng.normal(size=(4000, 60))
    rates[:, 1:40:2] += 0.7 * rates[:, 0:40:2]
    rates += rng.normal(size=(4000, 3)) @ rng.normal(0, 0.5, (3, 60))
    counts = rng.poisson(np.exp(0.8 + 0.6 * rates + rng.normal(0, 0.3, (4000, 1))))
    edges = MixedDAG().fit(counts).edges_
    is_true = edges["source"] // 2 == edges["target"] // 2
    assert is_true.sum() >= 19
    assert (~is_true).sum() <= 6
