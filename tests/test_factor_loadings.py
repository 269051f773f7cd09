"""Loadings that may be zero: their part of the score, and the directions that they favour."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy.sparse import csr_array
from scipy.stats import norm

from skdag import MixedDAG
from skdag._graph.constraints import Constraints
from skdag._score.loadings import Loadings
from skdag._score.prior import bic_prior
from skdag._score.scoring import Fits, Weighting, score_sets
from skdag._score.space import Space, required_graph
from skdag.data import Dataset


def full_score(data, node, parents):
    none = Constraints.none(data.n_nodes)
    pairs = csr_array(np.ones((data.n_nodes,) * 2, dtype=bool))
    space = Space.within(pairs, required_graph(data, none), none)
    row = space.empty[:1].copy()
    row[0, : len(parents)], row[0, -1] = parents, len(parents)
    scorer = Weighting(Fits(data), bic_prior(data, space)).scorer(data, space)
    return score_sets(scorer, np.array([node]), row)[0][0]


@pytest.mark.parametrize("parents", [[], [0], [0, 1]])
def test_the_gain_is_the_savage_dickey_ratio_of_least_squares(parents):
    rng = np.random.default_rng(0)
    age = rng.normal(size=800)
    scores = rng.normal(size=(800, 2)) @ [[1, 0.4], [0, 1]] + 0.3 * age[:, None]
    x = scores @ [1, 0.5] + rng.normal(size=800)
    group = np.digitize(scores[:, 0] + rng.normal(size=800), [-0.5, 0.5])
    y = 0.5 * x + 0.3 * (group == 1) + 0.1 * scores[:, 1] + age + rng.normal(size=800)
    data = Dataset(np.column_stack([x, group, y, age]), [0, 3, 0, 0], None, [()] * 3, None, 1)
    shares, slabs = np.array([0.3, 0.6]), np.array([0.5, 0.2])
    given = data.adjusted(scores)
    plain = full_score(given, 2, parents)
    given.loadings = Loadings.of(data, given, scores, (shares, slabs))

    columns = [[x, np.eye(3)[group, 1:]][parent] for parent in parents]
    fit = sm.OLS(y, np.column_stack([scores, age, np.ones(800), *columns])).fit()
    slopes, errors = fit.params[:2] / fit.scale**0.5, fit.bse[:2] / fit.scale**0.5
    ratios = norm.pdf(slopes, scale=errors) / norm.pdf(slopes, scale=np.sqrt(errors**2 + slabs))
    expected = np.log(shares + (1 - shares) * ratios).sum()
    assert full_score(given, 2, parents) - plain == pytest.approx(expected, abs=0.03)


def directions_of_pairs(share):
    """The probabilities of thirty lone arrows, under four factors on a share of the columns."""
    rng = np.random.default_rng(0)
    loadings = rng.normal(0, 0.7, (4, 120)) * (rng.random((4, 120)) < share)
    values = rng.normal(size=(600, 4)) @ loadings + rng.normal(size=(600, 120))
    values[:, 30:60] += 0.7 * values[:, :30]
    return MixedDAG().fit(values).edge_posteriors_[:30, 30:60].diagonal()


def test_a_factor_that_skips_a_child_favours_the_arrow_into_it():
    assert directions_of_pairs(share=0.5).mean() > 0.75


def test_factors_on_every_column_favour_no_direction():
    assert np.abs(directions_of_pairs(share=1.0) - 0.5).mean() < 0.15


def test_a_large_hub_keeps_only_its_own_children():
    """Factors that hold a part of the hub would join it to all their nodes."""
    for seed in range(4):
        rng = np.random.default_rng(seed)
        values = rng.normal(size=(400, 3)) @ rng.normal(0, 0.7, (3, 100))
        values += rng.normal(size=(400, 100))
        values[:, 1:31] += rng.uniform(0.4, 0.8, 30) * values[:, :1] / values[:, 0].std()
        model = MixedDAG().fit(values)
        joined = (model.adjacency_ + model.adjacency_.T)[0]
        assert (model.n_factors_, joined[1:31].sum() >= 26, joined[31:].sum() <= 2) == (3, 1, 1)
