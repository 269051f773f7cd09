from itertools import permutations, product

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats

from skdag._linear.wilks import wilks_p_value
from skdag.data import Dataset
from skdag.independence import FisherZTest, LikelihoodRatioTest, PermutationTest
from skdag.independence._permutation import _permutation_moments

TESTS = [FisherZTest(), LikelihoodRatioTest(), PermutationTest(n_permutations=499)]
KINDS = list(product([0, 2, 3], repeat=2))


def child(rng, cause, n_levels):
    if not n_levels:
        return cause + rng.normal(size=len(cause))
    odds = np.outer(cause, [0.5, -0.5, 0][:n_levels])
    return (odds + rng.gumbel(size=odds.shape)).argmax(axis=1)


def confounded(seed, levels, n_rows=120, effect=0.0):
    """Variables 0 and 1 share the cause 2; variable 3 is noise with three levels."""
    rng = np.random.default_rng(seed)
    cause = rng.normal(size=n_rows)
    x = child(rng, cause, levels[0])
    y = child(rng, cause + effect * (x == 1 if levels[0] else x), levels[1])
    return Dataset(np.column_stack([x, y, cause, np.arange(n_rows) % 3]), [*levels, 0, 3])


@pytest.mark.parametrize("levels", KINDS, ids=str)
def test_true_independence_is_rejected_at_the_nominal_rate(levels):
    tables = [confounded(seed, levels) for seed in range(400)]
    for test in TESTS:
        p_values = np.array([test.p_value(data, 0, 1, (2, 3)) for data in tables])
        for alpha in 0.05, 0.25:
            assert stats.binomtest((p_values < alpha).sum(), len(tables), alpha).pvalue > 1e-3


@pytest.mark.parametrize("test", TESTS, ids=repr)
def test_a_strong_common_cause_does_not_link_two_binary_variables(test):
    rng = np.random.default_rng(0)
    cause = 4 * rng.normal(size=2000)
    data = Dataset(np.c_[child(rng, cause, 2), child(rng, cause, 2), cause], [2, 2, 0])
    assert test.is_independent(data, 0, 1, (2,), 0.01)


def test_nearly_determined_variables_are_rejected_at_the_nominal_rate():
    rng, n_rejected = np.random.default_rng(0), 0
    for cause in 10 * rng.normal(size=(400, 500)):
        data = Dataset(np.c_[child(rng, cause, 2), child(rng, cause, 2), cause], [2, 2, 0])
        n_rejected += not PermutationTest().is_independent(data, 0, 1, (2,), 0.05)
    assert stats.binomtest(n_rejected, 400, 0.05).pvalue > 1e-3


@pytest.mark.parametrize("test", TESTS, ids=repr)
@pytest.mark.parametrize("levels", KINDS, ids=str)
def test_dependence_is_found(test, levels):
    assert not test.is_independent(confounded(0, levels, 400, effect=2.0), 0, 1, (2, 3), 0.01)


def test_fisher_z_follows_from_the_residuals():
    data = confounded(0, (0, 0), effect=0.2)
    residuals = [sm.OLS(data.column(v), data.block(2, 3)).fit().resid for v in (0, 1)]
    z = np.arctanh(np.corrcoef(residuals)[0, 1]) * np.sqrt(data.n_rows - 3 - 3)
    for test in FisherZTest(), PermutationTest():
        assert test.p_value(data, 0, 1, (2, 3)) == pytest.approx(2 * stats.norm.sf(abs(z)))


@pytest.mark.parametrize("levels", KINDS, ids=str)
def test_likelihood_ratio_matches_statsmodels(levels):
    data = confounded(0, levels, effect=0.3)
    model = sm.MNLogit if levels[1] else sm.OLS
    full, null = (
        model(data.column(1), sm.add_constant(data.block(*given))).fit(disp=False)
        for given in ((2, 0), (2,))
    )
    if levels[1]:
        bartlett = (data.n_rows - 2 - (data.widths[:2].sum() + 1) / 2) / data.n_rows
        expected = stats.chi2.sf(2 * (full.llf - null.llf) * bartlett, data.widths[:2].prod())
    else:
        expected = full.compare_f_test(null)[1]
    assert LikelihoodRatioTest().p_value(data, 0, 1, (2,)) == pytest.approx(expected, rel=1e-4)


def test_permutation_p_value_and_moments_match_all_permutations():
    data = Dataset(np.c_[[0, 0, 0, 1, 1, 2, 2], [0.1, 1.3, -0.4, 2.2, 0.9, -1.5, 0.2]], [3, 0])
    first, second = (data.block(v).T / np.sqrt(7) for v in (0, 1))
    traces = np.array([((first @ second.T[list(p)]) ** 2).sum() for p in permutations(range(7))])
    assert _permutation_moments(first, second) == pytest.approx((traces.mean(), traces.var()))
    exact = (traces >= traces[0] - 1e-12).mean()
    assert PermutationTest(100_000).p_value(data, 0, 1, ()) == pytest.approx(exact, abs=0.005)


def test_effects_of_opposite_signs_cancel_only_in_the_papers_sum():
    group = np.arange(300) % 3
    response = np.array([1, -1, 0])[group] + np.random.default_rng(0).normal(size=300)
    data = Dataset(np.c_[group, response], [3, 0])
    assert PermutationTest().p_value(data, 0, 1, ()) < 1e-4
    assert PermutationTest(statistic="sum").p_value(data, 0, 1, ()) > 0.05


def test_an_alpha_finer_than_the_permutations_keeps_a_clear_edge():
    test = PermutationTest(n_permutations=19)
    assert not test.is_independent(confounded(0, (3, 0), effect=2.0), 0, 1, (2,), 1e-4)
    assert test.is_independent(confounded(0, (3, 0)), 0, 1, (2,), 1e-4)


@pytest.mark.parametrize("alpha", [0.001, 0.05, 0.3])
def test_stopping_early_does_not_change_the_decision(alpha):
    test = PermutationTest(2000)
    tables = [confounded(seed, (3, 2), effect=seed / 20) for seed in range(40)]
    decisions = [test.is_independent(data, 0, 1, (2,), alpha) for data in tables]
    assert decisions == [test.p_value(data, 0, 1, (2,)) >= alpha for data in tables]
    assert len(set(decisions)) == 2


def test_the_seed_controls_the_permutations():
    data = confounded(0, (3, 0))
    p_values = [PermutationTest(random_state=seed).p_value(data, 0, 1, (2,)) for seed in (1, 1, 2)]
    assert p_values[0] == p_values[1] != p_values[2]


@pytest.mark.parametrize("test", TESTS, ids=repr)
def test_no_level_is_a_reference(test):
    data = confounded(0, (3, 3), effect=0.5)
    values = np.column_stack([data.column(v) for v in range(4)])
    values[:, [0, 1, 3]] = (values[:, [0, 1, 3]] + 1) % 3
    relabelled = test.p_value(Dataset(values, data.n_levels), 0, 1, (2, 3))
    assert test.p_value(data, 0, 1, (2, 3)) == pytest.approx(relabelled, rel=1e-4)


def test_many_rows_get_the_gamma_distribution():
    data = confounded(0, (3, 3), n_rows=10_000)
    table = stats.contingency.crosstab(data.column(0), data.column(3)).count
    expected = stats.chi2_contingency(table).pvalue
    assert PermutationTest().p_value(data, 0, 3, ()) == pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize("test", TESTS[1:], ids=repr)
def test_a_logit_past_the_limit_gets_the_linear_test(test):
    data = Dataset(np.random.default_rng(0).integers(30, size=(3000, 3)), [30] * 3)
    assert test.p_value(data, 0, 1, (2,)) == wilks_p_value(data, 0, 1, (2,))


@pytest.mark.parametrize(
    "bad", [{"n_permutations": 0}, {"statistic": "trace"}, {"random_state": -1}]
)
def test_bad_parameters_are_named(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        PermutationTest(**bad).p_value(confounded(0, (0, 0)), 0, 1, ())
