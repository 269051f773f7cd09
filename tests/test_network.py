from itertools import product

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import logsumexp

from skdag._graph.sparse import from_arrows
from skdag._network import Network
from skdag.data import Dataset

GRID = np.linspace(-15, 15, 3001)


@pytest.fixture(scope="module")
def mixed():
    """Rows and the network of 0 -> 1 -> 2 -> 3 and 1 -> 3, with 0 and 2 categorical."""
    rng = np.random.default_rng(0)
    a = rng.integers(3, size=1000)
    b = 2 * (a == 1) + rng.normal(size=1000)
    c = b + rng.logistic(size=1000) > 1
    values = np.column_stack([a, b, c, b - c + 0.5 * rng.normal(size=1000)])
    graph = from_arrows([(0, 1), (1, 2), (2, 3), (1, 3)], 4)
    return values, Network(Dataset(values, [3, 0, 2, 0]), graph)


def varied(row, variable, options):
    rows = np.tile(row, (len(options), 1))
    rows[:, variable] = options
    return rows


def test_gaussian_nodes_give_the_prediction_distribution_of_least_squares():
    rng = np.random.default_rng(0)
    train, test = np.split(rng.normal(size=(20, 2)).cumsum(axis=1) * [3, 10] + 5, [12])
    root = stats.t(11, train[:, 0].mean(), train[:, 0].std(ddof=1) * np.sqrt(1 + 1 / 12))
    fit = sm.OLS(train[:, 1], sm.add_constant(train[:, 0])).fit()
    predicted = fit.get_prediction(sm.add_constant(test[:, 0]))
    child = stats.t(10, predicted.predicted_mean, predicted.se_obs)
    network = Network(Dataset(train), from_arrows([(0, 1)], 2))
    assert_allclose(network.log_densities(test), root.logpdf(test[:, 0]) + child.logpdf(test[:, 1]))


@pytest.mark.parametrize(
    ("variable", "options"), [(0, [0, 1, 2]), (1, GRID), (2, [0, 1]), (3, GRID)]
)
def test_a_missing_cell_is_integrated_out(mixed, variable, options):
    values, network = mixed
    for row in values[:5]:
        total = logsumexp(network.log_densities(varied(row, variable, options)))
        found = network.log_densities(varied(row, variable, [np.nan]))
        assert_allclose(found, total + np.log(options[1] - options[0]), atol=1e-4)


def test_neighbouring_missing_cells_are_integrated_out_approximately(mixed):
    values, network = mixed
    for row in values[:10]:
        options = list(product([0, 1, 2], GRID))
        total = logsumexp(network.log_densities(varied(row, [0, 1], options))) + np.log(0.01)
        found = network.log_densities(varied(row, [0, 1], [[np.nan, np.nan]]))
        assert_allclose(found, total, atol=0.2)


def test_an_empty_row_has_probability_one(mixed):
    assert mixed[1].log_densities(np.full((1, 4), np.nan)).tolist() == [0]


def test_a_row_scores_the_same_alone(mixed):
    values, network = mixed
    rows = np.where(np.random.default_rng(0).random((30, 4)) < 0.4, np.nan, values[:30])
    alone = [network.log_densities(row[None])[0] for row in rows]
    assert_allclose(network.log_densities(rows), alone, atol=1e-12)


@pytest.mark.parametrize(("variable", "options"), [(1, GRID), (2, np.arange(2))])
def test_redrawn_cells_follow_their_conditional_distribution(mixed, variable, options):
    values, network = mixed
    weights = np.exp(network.log_densities(varied(values[0], variable, options)))
    mean = np.average(options, weights=weights)
    spread = np.sqrt(np.average((options - mean) ** 2, weights=weights))
    rows, missing = np.tile(values[0], (20_000, 1)), np.tile(np.arange(4) == variable, (20_000, 1))
    redrawn = network.redraw(rows, missing, np.random.default_rng(0))
    assert_allclose(redrawn[:, variable].mean(), mean, atol=0.015)
    assert_allclose(redrawn[:, variable].std(), spread, atol=0.015)
    assert (redrawn[~missing] == rows[~missing]).all()


def test_samples_resemble_the_data(mixed):
    values, network = mixed
    drawn = network.sample(20_000, {}, np.random.default_rng(0))
    assert_allclose(drawn.mean(axis=0), values.mean(axis=0), atol=0.03)
    assert_allclose(np.cov(drawn.T), np.cov(values.T), atol=0.08)


def test_a_separated_level_keeps_some_probability():
    x = np.linspace(-1, 1, 50)
    network = Network(Dataset(np.column_stack([x, x > 0]), [0, 2]), from_arrows([(0, 1)], 2))
    unseen, seen = network.log_densities(np.array([[50.0, 0], [50.0, 1]]))
    assert 3 < seen - unseen < 6


def test_slopes_and_variances_may_differ_by_level():
    rng = np.random.default_rng(0)
    level, x = rng.integers(3, size=4000), rng.normal(size=4000)
    truth = stats.norm(np.array([-1, 0, 2])[level] * x + level, np.array([0.3, 1, 2])[level])
    values = np.column_stack([level, x, truth.rvs(random_state=rng)])
    network = Network(Dataset(values[:2000], [3, 0, 0]), from_arrows([(0, 2), (1, 2)], 3))
    expected = truth.logpdf(values[:, 2]) + stats.norm.logpdf(x) - np.log(3)
    assert_allclose(network.log_densities(values[2000:]).mean(), expected[2000:].mean(), atol=0.02)
    total = logsumexp(network.log_densities(varied(values[0], 1, GRID))) + np.log(0.01)
    assert_allclose(network.log_densities(varied(values[0], 1, [np.nan])), total, atol=1e-3)


def test_a_table_fits_an_interaction_and_an_empty_cell_stays_finite():
    rng = np.random.default_rng(0)
    a, b = rng.integers(2, size=2000), rng.integers(3, size=2000)
    values = np.column_stack([a, b, (a + b + (rng.random(2000) < 0.1)) % 2]).astype(float)
    seen = values[(a == 0) | (b < 2)]
    network = Network(Dataset(seen, [2, 3, 2]), from_arrows([(0, 2), (1, 2)], 3))
    a, b, c = network.sample(5000, {0: 1, 1: 0}, rng).T
    assert c.mean() == pytest.approx(0.9, abs=0.04)
    assert np.isfinite(network.log_densities(values)).all()
