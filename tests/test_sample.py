"""Weights, groups and covariates in a Dataset, against statsmodels and repeated rows."""

import pickle

import numpy as np
import pytest
import statsmodels.api as sm
from scipy.sparse import csr_array

from skdag._families.multinomial import fit_multinomial
from skdag._graph.constraints import Constraints
from skdag._linear.wilks import wilks_p_value
from skdag._score.prior import bic_prior
from skdag._score.scoring import Fits, Weighting, score_sets
from skdag._score.space import Space, required_graph
from skdag.data import Dataset, Sample
from skdag.independence import FisherZTest
from skdag.neighborhood import ScreeningSelector
from skdag.search import HillClimbing, OrderSearch, Problem

LEVELS = [0, 3, 0, 2, 0, 3]


@pytest.fixture(scope="module")
def values():
    rng = np.random.default_rng(0)
    age, site = rng.normal(size=600), rng.integers(3, size=600)
    a = age + site + rng.normal(size=600)
    group = np.argmax(np.outer(a - age, [0, 0.5, -0.5]) + rng.gumbel(size=(600, 3)), axis=1)
    flag = group + site + rng.logistic(size=600) > 2
    return np.column_stack([a, group, a + flag + rng.normal(size=600), flag, age, site])


def bic_score(data, node, parents):
    none = Constraints.none(data.n_nodes)
    pairs = csr_array(np.ones((data.n_nodes,) * 2, dtype=bool))
    space = Space.within(pairs, required_graph(data, none), none)
    scorer = Weighting(Fits(data), bic_prior(data, space)).scorer(data, space)
    row = space.empty[:1].copy()
    row[0, : len(parents)], row[0, -1] = parents, len(parents)
    return score_sets(scorer, np.array([node]), row)[0][0]


def found_pairs(data, search):
    problem = Problem(
        data, ScreeningSelector(), FisherZTest(), 0.05, Constraints.none(data.n_nodes)
    )
    return {frozenset(pair) for pair in zip(*search.search(problem).dag.nonzero(), strict=True)}


@pytest.mark.parametrize(("node", "parents"), [(2, [0, 3]), (1, [0]), (3, [1, 5])])
def test_counts_equal_repeated_rows(values, node, parents):
    counts = np.random.default_rng(0).integers(1, 5, size=600)
    counted = Dataset(values, LEVELS, sample=Sample(600, counts, counts.sum()))
    repeated = Dataset(np.repeat(values, counts, axis=0), LEVELS)
    np.testing.assert_allclose(counted.gram, repeated.gram, atol=1e-12)
    assert bic_score(counted, node, parents) == pytest.approx(bic_score(repeated, node, parents))


@pytest.mark.parametrize(("node", "parents"), [(2, [0, 3]), (1, [0]), (3, [1])])
def test_covariates_are_in_every_model(values, node, parents):
    data = Dataset(values, LEVELS, instruments=[()] * 4, n_covariates=2)
    whole = Dataset(values, LEVELS)

    def fit(given):
        model = sm.MNLogit if whole.is_categorical(node) else sm.OLS
        return model(whole.column(node), sm.add_constant(whole.block(*given, 4, 5))).fit(disp=False)

    gain = (fit(parents).llf - fit([]).llf) * 597 / 600
    penalty = whole.widths[parents].sum() * whole.widths[node] * np.log(597) / 2
    assert bic_score(data, node, parents) == pytest.approx(gain - penalty, abs=0.05)
    assert wilks_p_value(data, 1, 2, [0]) == pytest.approx(wilks_p_value(whole, 1, 2, [0, 4, 5]))


def test_a_weighted_logit_matches_statsmodels(values):
    weights = np.random.default_rng(0).lognormal(size=600)
    data = Dataset(values, LEVELS, sample=Sample(600, weights))
    design = sm.add_constant(data.block(0, 1))
    expected = sm.GLM(values[:, 3], design, sm.families.Binomial(), var_weights=weights).fit()
    fit = fit_multinomial(data, 3, [0, 1])
    np.testing.assert_allclose(fit.coefficients[:, 1], expected.params[1:], atol=1e-4)


def test_an_adjusted_table_survives_pickling(values):
    data = Dataset(values, LEVELS).adjusted(np.random.default_rng(0).normal(size=(600, 2)))
    twin = pickle.loads(pickle.dumps(data))
    assert np.array_equal(twin.design, data.design)
    assert (twin.size, twin.unadjusted.size, len(twin.adjusters)) == (598, 600, 2)


@pytest.mark.parametrize("search", [OrderSearch(), HillClimbing()])
@pytest.mark.parametrize("n_groups", [8, 150])
def test_groups_keep_effects_within_subjects_and_invent_none_between(search, n_groups):
    rng = np.random.default_rng(0)
    groups = np.arange(1200) % n_groups
    within = rng.normal(size=(1200, 12))
    within[:, 1] += 0.3 * within[:, 0]
    within[:, 9:] = 0
    table = within + 2 * rng.normal(size=(n_groups, 12))[groups]
    assert len(found_pairs(Dataset(table), search)) > 5
    data = Dataset(table, sample=Sample(1200, groups=groups))
    found = found_pairs(data, search)
    assert frozenset([0, 1]) in found
    assert len(found) <= 1 + isinstance(search, HillClimbing)  # BIC lets a chance edge in


def test_groups_keep_relations_between_subjects_whose_repeats_are_noise():
    rng = np.random.default_rng(0)
    groups, subjects = np.arange(1500) // 5, rng.normal(size=(300, 8))
    subjects[:, 1:3] += 0.6 * subjects[:, :1]
    table = subjects[groups] + 0.3 * rng.normal(size=(1500, 8))
    table[:, 2] = subjects[groups, 2] > 0
    data = Dataset(table, [0, 0, 2, 0, 0, 0, 0, 0], sample=Sample(1500, groups=groups))
    assert found_pairs(data, OrderSearch()) == {frozenset([0, 1]), frozenset([0, 2])}


def test_differenced_walks_keep_their_one_relation():
    steps = np.random.default_rng(0).normal(size=(500, 12))
    steps[:, 1] += 0.5 * steps[:, 0]
    data = Dataset(steps.cumsum(axis=0), sample=Sample(500, autocorrelation=1.0))
    assert found_pairs(data, OrderSearch()) == {frozenset([0, 1])}
