import numpy as np
import pandas as pd
import pytest

from skdag import MixedDAG, SurrogateInterventionDAG
from skdag.datasets import make_mixed_dag
from skdag.metrics import structural_hamming_distance
from skdag.search import HillClimbing, MeekRules, OrderSearch, SequentialAveraging

SEARCHES = [OrderSearch(), HillClimbing(), SequentialAveraging(), MeekRules()]


def with_holes(frame, share, columns=None):
    holes = np.random.default_rng(1).random(frame.shape) < share
    return frame.mask(holes & frame.columns.isin(frame.columns if columns is None else columns))


def pairs(model):
    return {"".join(sorted(edge)) for edge in model.to_networkx().edges}


def chain(n_rows=1000):
    values = np.random.default_rng(0).normal(size=(n_rows, 4)).cumsum(axis=1)
    return pd.DataFrame(values, columns=list("abcd"))


@pytest.mark.parametrize("search", SEARCHES, ids=repr)
def test_holes_in_a_chain_add_no_shortcuts(search):
    model = MixedDAG(search=search, alpha=0.01).fit(with_holes(chain(), 0.3))
    assert pairs(model) == {"ab", "bc", "cd"}


@pytest.mark.parametrize("share", [0.002, 0.5, 0.85])
def test_a_mediator_with_holes_stays_the_mediator(share):
    assert pairs(MixedDAG().fit(with_holes(chain(), share, ["b"]))) == {"ab", "bc", "cd"}


def test_holes_in_a_nearly_exact_sum_add_no_edges():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(500, 5)), columns=list("abcde"))
    frame["c"] = frame["a"] + frame["b"] + 0.02 * frame["c"]
    frame["d"] += frame["a"]
    assert pairs(MixedDAG().fit(with_holes(frame, 0.01))) == {"ac", "bc", "ad"}


def test_holes_that_depend_on_an_observed_column_add_no_edges():
    frame = chain()
    frame.loc[frame["a"] > 0.5, "c"] = np.nan
    assert pairs(MixedDAG().fit(frame)) == {"ab", "bc", "cd"}


@pytest.mark.parametrize("share", [0.1, 0.6])
def test_noise_with_holes_stays_empty(share):
    noise = make_mixed_dag(300, 30, 0, random_state=0).frame
    assert len(MixedDAG().fit(with_holes(noise, share)).edges_) <= 1


def test_no_row_is_dropped():
    frame = chain()
    frame = frame.mask(np.arange(1000)[:, None] % 4 == np.arange(4))
    assert frame.dropna().empty
    assert pairs(MixedDAG().fit(frame)) == {"ab", "bc", "cd"}


def test_a_tenth_of_the_cells_costs_few_errors():
    truth = make_mixed_dag(1000, 50, 100, categorical_share=0.3, random_state=0)
    model = MixedDAG().fit(with_holes(truth.frame, 0.1))
    assert structural_hamming_distance(truth.adjacency, model.adjacency_) <= 10


def test_holes_do_not_hide_factors():
    rng = np.random.default_rng(1)
    loadings = np.random.default_rng(0).normal(0, 0.8, (2, 40))
    values = rng.normal(size=(400, 2)) @ loadings + rng.normal(size=(400, 40))
    values[:, 1:20:2] += 0.7 * values[:, 0:20:2]
    values[np.random.default_rng(5).random(values.shape) < 0.3] = np.nan
    model = MixedDAG(search=OrderSearch(2, 40)).fit(values)
    assert model.n_factors_ == 2
    assert len(model.edges_) == pytest.approx(10, abs=1)


def test_a_hub_with_holes_is_no_factor():
    values = np.random.default_rng(0).normal(size=(500, 30))
    values[:, 1:] += 0.8 * values[:, :1]
    model = MixedDAG(search=OrderSearch(2, 40)).fit(with_holes(pd.DataFrame(values), 0.2))
    assert (model.n_factors_, len(model.edges_)) == (0, 29)


def test_missing_genotypes_are_drawn_given_their_gene():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"snp": rng.binomial(2, 0.3, 1000)})
    frame["a"] = frame["snp"] + rng.normal(size=1000)
    frame["b"] = frame["a"] + rng.normal(size=1000)
    frame = with_holes(frame, 0.5, ["snp"])
    model = SurrogateInterventionDAG({"a": "snp"}).fit(frame)
    assert model.pdag_.tolist() == [[0, 1], [0, 0]]
    drawn = model.sample(5000)
    assert set(drawn["snp"].round(9)) == {0, 1, 2}
    assert np.polyfit(drawn["snp"], drawn["a"], 1)[0] == pytest.approx(1, abs=0.15)
    observed = frame.dropna()
    r_squared = observed["snp"].corr(observed["a"]) ** 2
    f_statistic = (len(observed) - 2) * r_squared / (1 - r_squared)
    assert model.instruments_["f_statistic"][0] == pytest.approx(f_statistic, rel=0.35)
