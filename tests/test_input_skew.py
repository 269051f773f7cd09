"""Which columns are warped, the density that a warp implies, and outlying rows."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from skdag._input import TableEncoder

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def encoded(cells):
    """Return the encoder's values, in the order of the columns."""
    encoder = TableEncoder()
    return pd.DataFrame(encoder.fit_transform(cells), columns=encoder.variables).sort_index(axis=1)


def log_density(training, points):
    encoder = TableEncoder(categorical_features=[])
    encoder.fit_transform(training[:, None])
    values, log_jacobian = encoder.transform(np.asarray(points)[:, None])
    return (stats.norm.logpdf(values) + log_jacobian).ravel()


def chain(noise):
    """Make each column its predecessor, damped, plus noise."""
    lags = np.arange(noise.shape[1]) - np.arange(noise.shape[1])[:, None]
    return noise @ np.triu(0.8 ** np.abs(lags))


@pytest.mark.parametrize("n_rows", [15, 60, 1000])
def test_gaussian_columns_are_only_standardised(rng, n_rows):
    cells = np.hstack([chain(rng.normal(size=(n_rows, 100))), rng.normal(size=(n_rows, 400))])
    assert_allclose(encoded(cells), stats.zscore(cells), atol=1e-9)


def test_lognormal_marginals_give_back_their_gaussian_network(rng):
    gaussian = stats.zscore(chain(rng.normal(size=(1000, 10))))
    assert (encoded(np.exp(gaussian)).corrwith(pd.DataFrame(gaussian)) > 0.995).all()


def test_linear_relations_with_skewed_noise_stay_linear(rng):
    cells = chain(rng.exponential(size=(1000, 6)))
    assert_allclose(encoded(cells), stats.zscore(cells), atol=1e-9)


def test_a_mixture_from_a_categorical_parent_stays_linear(rng):
    group = rng.choice(3, 500, p=[0.7, 0.2, 0.1])
    mixture = np.take([0, 2, 9], group) + rng.normal(size=500)
    assert_allclose(encoded(np.column_stack([mixture, group]))[0], stats.zscore(mixture), atol=1e-9)


def test_ties_do_not_pass_for_a_linear_relation(rng):
    group = rng.integers(0, 2, 1000)
    gains = rng.lognormal(size=1000) * (rng.random(1000) < 0.05 + 0.15 * group)
    assert stats.kurtosis(encoded(np.column_stack([gains, group]))[0]) < stats.kurtosis(gains) / 3


def test_chance_correlations_of_skewed_columns_have_a_normal_tail(rng):
    cells = rng.lognormal(sigma=rng.uniform(0.2, 2, 500), size=(200, 500))
    deviates = np.corrcoef(encoded(cells).T)[np.triu_indices(500, 1)] * np.sqrt(200)
    assert np.sum(np.abs(deviates) > 4) < 2 * len(deviates) * 2 * stats.norm.sf(4)


def test_the_jacobian_is_the_slope_and_the_warp_inverts(rng):
    encoder = TableEncoder()
    encoder.fit_transform(rng.lognormal(size=(300, 1)))
    points = np.r_[-np.geomspace(1e4, 1e-2, 50), np.geomspace(1e-2, 1e6, 200)][:, None]
    values, log_jacobian = encoder.transform(points)
    steps = 1e-7 * points
    slopes = (encoder.transform(points + steps)[0] - values) / steps
    assert_allclose(np.exp(log_jacobian), slopes, rtol=1e-4)
    assert_allclose(encoder.inverse_transform(values, rng), points, rtol=1e-8)


def test_the_held_out_density_is_close_to_the_true_one(rng):
    training, held_out = rng.lognormal(size=(2, 1000))
    shortfall = stats.lognorm.logpdf(held_out, 1) - log_density(training, held_out)
    assert abs(shortfall.mean()) < 0.03


def test_a_value_far_outside_the_range_is_unlikely_but_no_disaster(rng):
    densities = log_density(rng.lognormal(size=300), [-1e6, -1, 1e3, 1e12])
    assert np.all((densities < -5) & (densities > -200))


def test_tied_values_get_no_spike_of_density(rng):
    positive = np.r_[1e-12, rng.lognormal(size=299)]
    for n_zeros in range(100, 1500, 7):
        assert log_density(np.r_[np.zeros(n_zeros), positive], [0.0]) < 3


@pytest.mark.parametrize("size", [8, 1e3, 1e150])
@pytest.mark.parametrize("n_wild", [3, 12])
def test_an_outlying_row_is_pulled_in(rng, size, n_wild):
    cells = rng.normal(size=(60, 30))
    clean = np.corrcoef(cells[1:].T)
    cells[0, :n_wild] = size * rng.choice([-1, 1], n_wild)
    assert_allclose(encoded(cells).corr(), clean, atol=0.04)


def test_a_row_of_totals_is_named(rng):
    frame = pd.DataFrame(rng.normal(10, size=(50, 3)))
    frame.loc["total"] = frame.sum()
    with pytest.warns(UserWarning, match="less weight: 'total'"):
        encoded(frame)
