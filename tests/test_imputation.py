"""What is reported about a table with holes is as uncertain as the holes make it."""

from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import stats

from skdag import BootstrapDAG, Knowledge, MixedDAG, SurrogateInterventionDAG
from skdag._findings.association import measure
from skdag._graph.constraints import Constraints
from skdag._graph.sparse import from_arrows
from skdag._missing import for_predictions, impute, shrunken_mean
from skdag._missing.first_fill import first_fill
from skdag._missing.overlap import rarely_together
from skdag._missing.schedule import Schedule
from skdag._network import Network
from skdag.data import Dataset
from skdag.datasets import make_mixed_dag
from skdag.search import MeekRules, OrderSearch

SHORT = OrderSearch(n_chains=2, n_sweeps=60, min_agreement=0)


def joined(model, a, b):
    i, j = (list(model.nodes_).index(name) for name in (a, b))
    return model.edge_posteriors_[i, j] + model.edge_posteriors_[j, i]


def chain(n_rows, names="abc", seed=0):
    values = np.random.default_rng(seed).normal(size=(n_rows, len(names))).cumsum(axis=1)
    return pd.DataFrame(values, columns=list(names))


def test_probabilities_are_calibrated_with_two_cells_in_five_missing():
    claimed, true = [], []
    for seed, categorical_share in enumerate([0, 0, 0, 0.2]):
        truth = make_mixed_dag(400, 50, 65, categorical_share=categorical_share, random_state=seed)
        frame = truth.frame.mask(np.random.default_rng(seed).random(truth.frame.shape) < 0.4)
        claimed.append(MixedDAG(search=SHORT).fit(frame).edge_posteriors_)
        true.append(truth.adjacency.toarray())
    claimed, true = np.ravel(claimed), np.ravel(true)
    for low, high in (0.05, 0.5), (0.5, 1), (0.95, 1):
        chosen = (claimed > low) & (claimed <= high)
        assert chosen.sum() > 60
        assert true[chosen].mean() == pytest.approx(claimed[chosen].mean(), abs=0.05)


def test_a_few_completions_are_worth_what_the_rule_of_succession_says():
    rng = np.random.default_rng(0)
    arrows = np.column_stack(np.triu_indices(100, 1))
    chances = rng.random(len(arrows))
    forward = rng.random((12, len(arrows))) < chances
    graphs = [np.where(row[:, None], arrows, arrows[:, ::-1]) for row in forward]
    pooled = shrunken_mean([from_arrows(each, 100, 1.0) for each in graphs], Constraints.none(100))
    assert_allclose(pooled[*arrows.T], (forward.sum(axis=0) + 1) / 14, atol=0.03)
    assert_allclose((pooled + pooled.T)[*arrows.T], 1, atol=1e-9)


def test_null_p_values_are_uniform():
    p_values, arrow = [], np.array([[0, 1]])
    for seed in range(150):
        rng = np.random.default_rng(seed)
        values = rng.normal(size=(100, 2))
        values[:40, 0] = np.nan
        _, table = MixedDAG()._encode(values)
        start = table.dataset(first_fill(table, rng))
        imputations = impute(table, start, from_arrows(arrow, 2), seed)
        p_values += measure(imputations, arrow, [()]).p_values.tolist()
    assert stats.kstest(p_values, "uniform").pvalue > 0.01
    assert np.mean(np.less(p_values, 0.05)) < 0.08


@pytest.mark.parametrize("seed", range(3))
def test_a_response_with_holes_gives_the_regression_on_its_observed_rows(seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(600, 2)), columns=["a", "b"])
    frame["b"] += 0.3 * frame["a"]
    frame.loc[frame["a"] + rng.normal(size=600) > 0, "b"] = np.nan
    model = MixedDAG(search=MeekRules(), knowledge=Knowledge(required=[("a", "b")])).fit(frame)
    oracle = sm.OLS(frame["b"], sm.add_constant(frame["a"]), missing="drop").fit()
    signal, error = frame["a"].std() * oracle.params["a"], oracle.bse["a"]
    effect = signal / np.sqrt(signal**2 + oracle.scale)
    assert model.edges_["effect"].item() == pytest.approx(effect, abs=0.6 * error)
    means = [model.sample(20_000, do={"a": a})["b"].mean() for a in (0, 1)]
    assert means[1] - means[0] == pytest.approx(oracle.params["a"], abs=0.6 * error)


def test_cells_that_are_skipped_together_lose_less_than_scattered_ones():
    missing = np.zeros((100, 3), dtype=bool)
    missing[:20, :2] = True
    assert Schedule(missing).lost == pytest.approx(0.2)
    missing[:, 1] = np.roll(missing[:, 1], 16)
    assert Schedule(missing).lost == pytest.approx(1 - 0.8**2)


@pytest.mark.parametrize("lone", ["level", "number"])
def test_a_long_table_is_filled_from_some_of_its_rows(lone, monkeypatch):
    frame = chain(30_000, "ab").assign(c=lambda own: (own["b"] > 0) * 1.0)
    frame.loc[::12, "b"] = np.nan
    _, table = MixedDAG()._encode(frame)
    a, b, c = map(table.names.index, "abc")
    values, n_levels = table.values.copy(), table.n_levels.copy()
    values[:, c] = np.arange(len(values)) % 2 if lone == "level" else 0
    values[5, c], n_levels[c] = 2, 3 * (lone == "level")
    table, lengths = replace(table, values=values, n_levels=n_levels, families={}), []

    def record(data, *arguments):
        lengths.append(data.n_rows)
        return Network(data, *arguments)

    monkeypatch.setattr("skdag._missing.augmentation.Network", record)
    start = table.dataset(first_fill(table, np.random.default_rng(0)))
    imputations = impute(table, start, from_arrows([(a, b), (c, b)], 3), 0)
    assert min(lengths) < 5000 if lone == "level" else max(lengths) == len(frame)
    for data in imputations:
        assert data.gram[data.starts[a], data.starts[b]] == pytest.approx(
            frame["a"].corr(frame["b"]), abs=0.005
        )
    assert len(list(for_predictions(imputations))) == 1 < len(imputations)


def test_holes_do_not_hide_an_instruments_second_target():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(1000, 2)), columns=["a", "b"])
    frame["snp"] = rng.binomial(2, 0.3, 1000)
    frame["a"] += frame["snp"]
    frame["b"] += 0.4 * frame["snp"]
    frame = frame.mask(rng.random(frame.shape) < [0, 0.6, 0])
    model = SurrogateInterventionDAG({"a": "snp"}, knowledge=Knowledge(roots=["a", "b"]))
    assert model.set_params(search=SHORT).fit(frame).instruments_["acts_on"].tolist() == ["b"]


@pytest.fixture(scope="module")
def mixed():
    """Two categories and a number, with children that are additive in them and that are not."""
    rng = np.random.default_rng(0)
    (a, b), x = rng.integers(2, size=(2, 400)), rng.normal(size=400)
    linear = x + rng.normal(size=400)
    logit = x + rng.logistic(size=400) > 0
    table = (a + b + (rng.random(400) < 0.2)) % 2
    by_cell = (4 * a - 2) * x + rng.normal(size=400)
    return Dataset(np.column_stack([a, b, x, linear, logit, table, by_cell]), [2, 2, 0, 0, 2, 2, 0])


def drawn_predictions(data, node, given, inputs):
    graph = from_arrows([(parent, node) for parent in given], data.n_variables)
    model, rng = Network(data, graph).models[node], np.random.default_rng(0)
    return [model.draw(data, rng).predict(np.array([inputs])) for _ in range(400)]


@pytest.mark.parametrize(("node", "given", "inputs"), [(3, [2], [2.0]), (6, [0, 2], [1, 2.0])])
def test_drawn_regressions_vary_by_their_standard_error(mixed, node, given, inputs):
    rows = (mixed.column(0) == 1) | (len(given) == 1)
    oracle = sm.OLS(mixed.column(node)[rows], sm.add_constant(mixed.column(2)[rows])).fit()
    expected = oracle.get_prediction([1, 2.0])
    means, scales = np.squeeze(drawn_predictions(mixed, node, given, inputs)).T
    assert_allclose(means.mean(), expected.predicted_mean, atol=0.3 * expected.se_mean.item())
    assert_allclose(means.std(), expected.se_mean, rtol=0.15)
    assert_allclose(np.log(scales).std(), (2 * rows.sum()) ** -0.5, rtol=0.15)


def test_drawn_logits_vary_by_their_standard_error(mixed):
    oracle = sm.Logit(mixed.column(4), sm.add_constant(mixed.column(2))).fit(disp=0)
    log_odds = [np.diff(p.log_probabilities) for p in drawn_predictions(mixed, 4, [2], [1.0])]
    assert_allclose(np.std(log_odds), np.sqrt(oracle.cov_params().sum()), rtol=0.15)


def test_drawn_tables_vary_as_a_binomial_share(mixed):
    cell = mixed.column(5)[(mixed.column(0) == 1) & (mixed.column(1) == 0)]
    draws = drawn_predictions(mixed, 5, [0, 1], [1, 0])
    shares = np.exp([predicted.log_probabilities[0, 1] for predicted in draws])
    assert_allclose(shares.mean(), cell.mean(), atol=0.02)
    assert_allclose(shares.std(), stats.sem(cell), rtol=0.15)


@pytest.mark.parametrize("limit", [1, 4, 12])
def test_shared_rows_are_counted(limit, monkeypatch):
    monkeypatch.setattr("skdag._missing.overlap._BATCH_SIZE", 4)
    missing = np.random.default_rng(0).random((30, 15)) < np.linspace(0, 0.9, 15)
    shared = {(a, b): (~missing[:, a] & ~missing[:, b]).sum() for b in range(15) for a in range(b)}
    pairs, counts = rarely_together(missing, limit)
    found = dict(zip(map(tuple, pairs.tolist()), counts, strict=True))
    assert found == {pair: count for pair, count in shared.items() if count < limit}


def two_waves(n_rows, n_shared=0):
    """The chain a - b - c, with b measured in one wave and c in the other."""
    frame = chain(n_rows)
    frame.loc[: n_rows // 2 - 1, "b"], frame.loc[n_rows // 2 + n_shared :, "c"] = np.nan, np.nan
    return frame


@pytest.mark.parametrize(("search", "n_shared"), [(SHORT, 0), (MeekRules(), 8)])
def test_an_unseen_pair_is_open_and_its_stand_in_doubtful(search, n_shared):
    with pytest.warns(UserWarning, match="'b' with 'c'|'c' with 'b'"):
        model = MixedDAG(search=search).fit(two_waves(600, n_shared))
    assert joined(model, "a", "b") > 0.95
    assert joined(model, "a", "c") == pytest.approx(0.5, abs=0.05)
    assert joined(model, "b", "c") == pytest.approx(0.5, abs=0.05)
    assert not model.to_networkx().to_undirected().has_edge("b", "c")


@pytest.mark.filterwarnings("error")
def test_knowledge_settles_an_unseen_pair():
    apart = Knowledge(forbidden=[("b", "c"), ("c", "b")])
    model = MixedDAG(search=SHORT, knowledge=apart).fit(two_waves(600))
    assert joined(model, "b", "c") == 0
    assert joined(model, "a", "c") > 0.95


def test_the_forms_of_a_split_questionnaire_are_named_once():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 7)), columns=list("abcxyzk"))
    frame.iloc[:100, :3], frame.iloc[100:, 3:6] = np.nan, np.nan
    with pytest.warns(UserWarning, match="observed together") as caught:
        model = BootstrapDAG(MixedDAG(search=MeekRules()), n_resamples=2).fit(frame)
    assert len(caught) == 1
    sides = str(caught[0].message).split(": ")[1].split(". ")[0].split(" with ")
    assert sorted("".join(sorted(filter(str.isalpha, side))) for side in sides) == ["abc", "xyz"]
    assert all(0 < joined(model, *pair) <= 0.5 for pair in product("abc", "xyz"))


def test_a_few_subjects_in_both_waves_show_a_strong_edge():
    assert joined(MixedDAG(search=SHORT).fit(two_waves(2000, n_shared=40)), "b", "c") > 0.9
