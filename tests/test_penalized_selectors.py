import numpy as np
import pytest
import statsmodels.api as sm
from scipy.special import softmax
from sklearn.linear_model import Lasso, MultiTaskLasso, lasso_path

from skdag.data import Dataset
from skdag.neighborhood import LassoSelector, LogPenaltySelector
from skdag.neighborhood._regressions import LeastSquares, MultinomialLasso

SELECTORS = [LassoSelector, LogPenaltySelector]
LEVELS = [4, 0, 3, 0, 0, 2, 0, 0]


def gaussian_table(seed, n_rows=120, n_columns=15):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(n_rows, n_columns)) + 0.5 * rng.normal(size=(n_rows, 1))
    values[:, 0] += values[:, 1:4] @ [1.0, -0.8, 0.6]
    return values


def mixed_table(seed, n_rows=600):
    """Variables 1 and 2 cause 0, and 2 causes 3. The effects of 2 are not monotone."""
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(n_rows, len(LEVELS)))
    group = rng.integers(3, size=n_rows)
    odds = np.outer(values[:, 1], [1, -1, 0, 0]) + 2 * np.eye(4)[[2, 3, 2]][group]
    values[:, 0] = (odds + rng.gumbel(size=odds.shape)).argmax(axis=1)
    values[:, 2], values[:, 5] = group, rng.integers(2, size=n_rows)
    values[:, 3] += np.array([1, -1, 1])[group]
    return values


@pytest.mark.parametrize("lam", [0.02, 0.1, 0.3])
@pytest.mark.parametrize("shape", [(120, 15), (25, 60)])
def test_gaussian_lasso_matches_scikit_learn(lam, shape):
    data = Dataset(gaussian_table(0, *shape))
    oracle = Lasso(alpha=lam, tol=1e-12, max_iter=100_000).fit(data.design[1:].T, data.column(0))
    regression = LeastSquares(data, 0, given=())
    regression.solve(lam, tolerance=1e-10)
    np.testing.assert_allclose(regression.coefficients[0, 1:], oracle.coef_, atol=1e-6)
    assert LassoSelector(lam).select(data, 0, ()) == list(np.flatnonzero(oracle.coef_) + 1)


def test_indicators_share_one_penalty_as_in_the_multi_task_lasso():
    data = Dataset(mixed_table(0)[:, [0, 1, 3, 4, 6]], n_levels=[4, 0, 0, 0, 0])
    oracle = MultiTaskLasso(0.05 * np.sqrt(3), tol=1e-12).fit(data.design[3:].T, data.block(0))
    regression = LeastSquares(data, 0, given=())
    regression.solve(0.05, tolerance=1e-10)
    np.testing.assert_allclose(regression.coefficients[:, 3:], oracle.coef_, atol=1e-6)


@pytest.mark.parametrize("gamma", [0.0, 0.25, 1.0])
@pytest.mark.parametrize("seed", range(3))
def test_ebic_picks_the_best_point_of_scikit_learns_path(seed, gamma):
    data = Dataset(gaussian_table(seed))
    X, y = data.design[1:].T, data.column(0)
    _, path, _ = lasso_path(X, y, eps=1e-3, tol=1e-10)
    ebic = len(y) * np.log(((y[:, None] - X @ path) ** 2).sum(axis=0))
    ebic += (path != 0).sum(axis=0) * (np.log(len(y)) + 2 * gamma * np.log(X.shape[1]))
    expected = np.flatnonzero(path[:, ebic.argmin()]) + 1
    assert LassoSelector(gamma=gamma).select(data, 0, ()) == expected.tolist()


@pytest.mark.parametrize("lam", [0.01, 0.05, 0.15])
@pytest.mark.parametrize("given", [(), (4,)])
def test_multinomial_lasso_meets_the_optimality_conditions(lam, given):
    data = Dataset(mixed_table(0), LEVELS)
    fit = MultinomialLasso(data, 0, given)
    fit.solve(lam, tolerance=1e-8)
    odds = (fit.intercepts + data.design.T @ fit.coefficients.T) @ data.contrasts[0].T
    residuals = (np.eye(4)[data.column(0)] - softmax(odds, axis=1)) @ data.contrasts[0]
    np.testing.assert_allclose(residuals.mean(axis=0), 0, atol=1e-6)
    for variable in range(1, data.n_nodes):
        score = residuals.T @ data.block(variable) / data.n_rows
        group = fit.coefficients[:, data.columns(variable)]
        bound = 0 if variable in given else lam * np.sqrt(group.size)
        if group.any():
            np.testing.assert_allclose(score, bound * group / np.linalg.norm(group), atol=1e-6)
        else:
            assert np.linalg.norm(score) <= bound + 1e-6
    assert 1 in fit.selected()


def test_unpenalised_multinomial_deviance_matches_statsmodels():
    data = Dataset(mixed_table(1), LEVELS)
    oracle = sm.MNLogit(data.column(0), sm.add_constant(data.design[3:].T)).fit(disp=False)
    assert MultinomialLasso(data, 0, ()).solve(1e-10, 1e-8) == pytest.approx(-2 * oracle.llf)


@pytest.mark.parametrize("tau", [1e-6, 0.01, 0.5])
def test_log_penalty_ends_at_a_stationary_point(tau):
    data, lam = Dataset(gaussian_table(0)), 0.08
    regression = LeastSquares(data, 0, (), tau)
    regression.solve(lam, tolerance=1e-12)
    X, b = data.design[1:].T, regression.coefficients[0, 1:]
    score = X.T @ (data.column(0) - X @ b) / data.n_rows
    slope = lam * tau / (np.abs(b) + tau)
    np.testing.assert_allclose(score[b != 0], (np.sign(b) * slope)[b != 0], atol=1e-8)
    assert (np.abs(score[b == 0]) <= lam + 1e-8).all()
    assert b[:3].all()


@pytest.mark.parametrize("selector", SELECTORS)
def test_categorical_neighbours_are_found_whatever_the_reference_level(selector):
    values = mixed_table(2)
    relabelled = values.copy()
    relabelled[:, 0], relabelled[:, 2] = (values[:, 0] + 1) % 4, (values[:, 2] + 2) % 3
    for node, causes in (0, {1, 2}), (3, {2}):
        found = selector().select(Dataset(values, LEVELS), node, ())
        assert causes <= set(found)
        assert len(found) < 7
        assert selector().select(Dataset(relabelled, LEVELS), node, ()) == found


@pytest.mark.parametrize("selector", SELECTORS)
def test_given_variables_are_adjusted_for(selector):
    chain = Dataset(np.random.default_rng(0).normal(size=(500, 5)).cumsum(axis=1))
    assert selector().select(chain, 2, given=(1,)) == [3]
    assert selector().select(chain, 2, given=(1, 3)) == []


@pytest.mark.parametrize("selector", SELECTORS)
def test_larger_penalties_select_fewer(selector):
    data = Dataset(gaussian_table(0))
    sizes = [len(selector(lam).select(data, 0, ())) for lam in (0, 0.1, 1, np.inf)]
    assert 14 == sizes[0] > sizes[1] > sizes[2] == sizes[3] == 0


def test_a_table_too_large_for_the_logit_still_finds_the_causes():
    assert LassoSelector(0.05).select(Dataset(mixed_table(0, 20_000), LEVELS), 0, ()) == [1, 2]


@pytest.mark.parametrize("selector", SELECTORS)
@pytest.mark.parametrize(
    "bad", [{"lam": "bic"}, {"lam": -1}, {"lam": np.nan}, {"rule": "OR"}, {"gamma": 2}]
)
def test_bad_parameters_are_named(selector, bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        selector(**bad).select(Dataset(gaussian_table(0)), 0, ())
