"""The scores of one node given its parents, against statsmodels, SciPy and simulation."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats
from scipy.sparse import csr_array
from scipy.special import gammaln, logsumexp

from skdag._families.cell_regression import SLOPE_ROWS, VARIANCE_ROWS
from skdag._families.multinomial import fit_multinomial
from skdag._families.summary import UNFIT, VARIANTS
from skdag._families.table import TABLE_ROWS
from skdag._graph.constraints import Constraints
from skdag._linear.wilks import wilks_p_value
from skdag._score.prior import bic_prior
from skdag._score.scoring import Fits, Weighting, score_sets
from skdag._score.space import Space, required_graph
from skdag.data import Dataset
from skdag.neighborhood import ScreeningSelector


def scorer(data, **changes):
    """Return a function that gives a parent set's score and the summary behind it."""
    none = Constraints.none(data.n_nodes)
    pairs = csr_array(np.ones((data.n_nodes,) * 2, dtype=bool))
    space = Space.within(pairs, required_graph(data, none), none)
    weighting = Weighting(Fits(data), bic_prior(data, space)._replace(**changes))
    compiled = weighting.scorer(data, space)

    def score(node, parents):
        row = space.empty[:1].copy()
        row[0, : len(parents)], row[0, -1] = parents, len(parents)
        return score_sets(compiled, np.array([node]), row)[0][0], compiled.model.summary.copy()

    return score


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    n = 700
    a, b = rng.normal(size=(2, n))
    group = np.argmax(np.outer(a, [0, 0.7, -0.5]) + rng.gumbel(size=(n, 3)), axis=1)
    flag = rng.random(n) < 0.3 + 0.2 * group
    y = 0.5 * a + np.array([0, 1, -1])[group] + rng.normal(size=n) * (1 + 0.2 * flag)
    return Dataset(np.column_stack([a, b, group, flag, y]), [0, 0, 3, 2, 0])


def statsmodels_fit(data, node, parents):
    design = np.column_stack([np.ones(data.n_rows), data.block(*parents)])
    if data.is_categorical(node):
        return sm.MNLogit(data.column(node), design).fit(disp=False)
    return sm.OLS(data.column(node), design).fit()


@pytest.mark.parametrize(
    ("node", "parents"), [(4, [0]), (4, [0, 1, 2, 3]), (2, [0, 4]), (2, [1, 3]), (3, [2])]
)
def test_score_is_bic_before_anything_is_learned(data, node, parents):
    fitted, null = statsmodels_fit(data, node, parents), statsmodels_fit(data, node, [])
    assert scorer(data)(node, parents)[0] == pytest.approx((null.bic - fitted.bic) / 2, abs=0.02)


@pytest.mark.parametrize(("node", "parents"), [(4, [0]), (4, [1]), (4, [2]), (3, [4]), (2, [0])])
def test_marginal_likelihood_matches_integration_over_the_prior(data, node, parents):
    rng = np.random.default_rng(1)
    radii, shares = 0.1 * 1.5 ** np.arange(6), np.array([0.3, 0.1, 0.1, 0.2, 0.2, 0.1])
    size = data.widths[node] * data.widths[parents[0]]
    lengths = rng.choice(radii, 4000, p=shares) * rng.normal(1, 0.2, 4000)
    directions = rng.normal(size=(4000, size))
    effects = directions * (lengths / np.linalg.norm(directions, axis=1))[:, None]
    x, y, n = data.block(*parents), data.column(node), data.n_rows

    if data.is_categorical(node):  # the intercepts are held at their estimates
        intercepts = fit_multinomial(data, node, parents).intercepts
        logits = intercepts + x[None] * (effects @ data.contrasts[node].T)[:, None, :]
        gains = (logits[:, np.arange(n), y] - logsumexp(logits, axis=2)).sum(axis=1)
        gains -= statsmodels_fit(data, node, []).llf
    else:  # and the residual precision is integrated by Laplace's method
        along = effects @ (x.T @ y) / n
        precision = (along + np.sqrt(along**2 + 4)) / 2
        misfit = precision**2 - 2 * precision * along + (effects**2).sum(axis=1)
        gains = n * (np.log(precision) + (1 - misfit) / 2) - np.log((1 + precision**2) / 2) / 2

    score = scorer(data, radii=radii, mixture_weights=shares, learned_share=1.0)(node, parents)[0]
    assert score == pytest.approx(logsumexp(gains) - np.log(len(gains)), abs=0.5)


def test_probability_tables_have_the_bdeu_score(data):
    def log_marginal(counts, rows):
        prior = np.full(counts.shape, rows / counts.size)
        sequences = gammaln(counts.sum(axis=1) + 1) - gammaln(counts + 1).sum(axis=1)
        return (
            stats.dirichlet_multinomial.logpmf(counts, prior, counts.sum(axis=1)) - sequences
        ).sum()

    counts = pd.crosstab(data.column(3), data.column(2)).to_numpy()
    pooled = counts.sum(axis=0, keepdims=True)
    expected = [
        log_marginal(counts, rows) - max(log_marginal(pooled, rows), log_marginal(pooled, 1.5))
        for rows in TABLE_ROWS
    ]
    assert scorer(data)(2, [3])[1][VARIANTS:][:3] == pytest.approx(expected)


def test_cell_regressions_have_a_multivariate_t_marginal(data):
    residuals = statsmodels_fit(data, 4, [0, 3]).resid
    residuals /= residuals.std()
    kurtosis = max(stats.kurtosis(data.column(4)), 0)
    expected = []
    for slope_rows, variance_rows in zip(SLOPE_ROWS, VARIANCE_ROWS, strict=True):
        total = -stats.norm.logpdf(residuals).sum() - kurtosis * 10 / 4
        total += np.log1p(350 / slope_rows) + np.log1p(350 / variance_rows) / 2
        for level in range(2):
            rows = data.column(3) == level
            design = sm.add_constant(data.column(0)[rows])
            shape = np.eye(rows.sum()) + design @ design.T / slope_rows
            total += stats.multivariate_t(shape=shape, df=variance_rows).logpdf(residuals[rows])
        expected.append(total)
    assert scorer(data)(4, [0, 3])[1][VARIANTS:][:3] == pytest.approx(expected, abs=1e-5)


def test_a_set_too_large_for_any_model_scores_lower_with_each_parent():
    codes = np.random.default_rng(0).integers(20, size=(2000, 5))
    score = scorer(Dataset(codes, [20] * 5))
    assert UNFIT < score(0, [1, 2])[0] < 0
    assert -np.inf < score(0, [1, 2, 3, 4])[0] < score(0, [1, 2, 3])[0] <= UNFIT


def test_logit_with_a_separated_rare_level_stays_near_the_saturated_fit():
    rng = np.random.default_rng(0)
    parent = np.r_[rng.integers(3, size=998), 3, 3]
    child = np.where(parent == 3, 4, rng.integers(4, size=1000))
    counts = pd.crosstab(parent, child).to_numpy()
    saturated = -counts.sum(axis=1) @ stats.entropy(counts, axis=1)
    fit = fit_multinomial(Dataset(np.column_stack([parent, child]), [4, 5]), 1, [0])
    assert fit.log_likelihood == pytest.approx(saturated, abs=0.01)


@pytest.mark.parametrize(("x", "y"), [(1, 4), (2, 1), (3, 2)])
def test_wilks_p_value_matches_manova(data, x, y):
    design = np.column_stack([data.block(x), data.block(0), np.ones(data.n_rows)])
    hypothesis = np.eye(data.widths[x], design.shape[1])
    if data.widths[y] == 1:
        expected = sm.OLS(data.block(y), design).fit().f_test(hypothesis).pvalue
    else:
        table = sm.MANOVA(data.block(y), design).mv_test([("x", hypothesis)]).results["x"]["stat"]
        expected = table.loc["Wilks' lambda", "Pr > F"]
    assert wilks_p_value(data, x, y, [0]) == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("lam", [0.05, 0.2, 0.4])
def test_screening_proposes_the_partial_correlations_above_lam(lam):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(100, 30)) + rng.normal(size=(100, 2)) @ rng.normal(size=(2, 30))
    residuals = sm.OLS(values, sm.add_constant(values[:, [1]])).fit().resid[:, [0, *range(2, 30)]]
    correlations = np.abs(np.corrcoef(residuals.T)[0, 1:])
    expected = (np.flatnonzero(correlations > lam) + 2).tolist()
    assert ScreeningSelector(lam, max_neighbors=None).select(Dataset(values), 0, [1]) == expected
    strongest = sorted(np.argsort(-correlations)[:3] + 2)
    assert ScreeningSelector(0.0, max_neighbors=2).select(Dataset(values), 0, [1]) == strongest
