"""Curves, parents that act only together, and noise that is not Gaussian."""

import pickle
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats
from scipy.special import expit, logsumexp

from skdag import BootstrapDAG, Knowledge, MixedDAG
from skdag._score.noise import log_ratios
from skdag.data import Dataset, Sample
from skdag.effects import survival_effects, total_effects
from skdag.independence import FisherZTest, LikelihoodRatioTest
from skdag.neighborhood import NeighborhoodSelector
from skdag.search import OrderSearch

CLASSICAL = OrderSearch(nonlinear=False)


def arrows(model):
    return set(zip(model.edges_.source, model.edges_.target, strict=True))


def pairs(model):
    return set(map(frozenset, arrows(model)))


def u_shaped(n_rows=1000, seed=0):
    age, first, second = np.random.default_rng(seed).normal(size=(3, n_rows))
    return pd.DataFrame({"age": age, "x": age**2 + first, "y": age**2 + second})


U_ARROWS = {("age", "x"), ("age", "y")}


@pytest.fixture(scope="module")
def u_model():
    return MixedDAG().fit(u_shaped())


class TestTerms:
    def test_columns_are_orthonormal_under_the_weights(self):
        rng = np.random.default_rng(0)
        values = np.column_stack([rng.gamma(3, size=300), rng.integers(3, size=300)])
        data = Dataset(values, [0, 3], sample=Sample(300, rng.uniform(1, 4, 300)))
        for owners in (0,), (0, 1):
            own = data.with_terms([owners])
            columns = own.wide.columns(*own.as_parents(*owners))
            gram, n_main = own.wide.gram[np.ix_(columns, columns)], len(data.columns(*owners))
            assert len(gram) > n_main
            np.testing.assert_allclose(gram[n_main:], np.eye(len(gram))[n_main:], atol=1e-7)

    def test_a_curve_has_no_more_columns_than_the_values_allow(self):
        data = Dataset(np.arange(300)[:, None] % 3).with_terms([(0,)])
        assert [term.width for term in data.terms] == [1]

    def test_the_test_matches_statsmodels(self):
        table = u_shaped(200).assign(y=lambda t: t.y - 0.8 * t.age**2).to_numpy()
        data = Dataset(table).with_terms([(0,), (1,)])

        def fit(variables):
            return sm.OLS(table[:, 2], sm.add_constant(data.wide.block(*variables))).fit()

        given = data.as_parents(1)
        tests = [
            fit(more).compare_f_test(fit(given))[1] for more in ([*given, 0], data.as_parents(0, 1))
        ]
        assert FisherZTest().p_value(data, 0, 2, [1]) == pytest.approx(2 * min(tests))

    def test_the_evidence_is_that_of_a_gaussian_process(self):
        from skdag._graph.sparse import from_arrows
        from skdag._score.forms import _SCALES, neutral_shares
        from skdag._score.prior import bic_prior
        from skdag._score.scoring import Fits, Weighting, score_sets
        from skdag._score.space import Space

        table = u_shaped(120).assign(x=lambda t: t.x - 0.6 * t.age**2).to_numpy()[:, :2]
        data, sets = Dataset(table).with_terms([(0,)]), np.array([[0, 0, 0], [0, 0, 1]])
        space, shares = Space(sets, *[from_arrows([], 2)] * 2), neutral_shares(has_noise=False)
        straight, curved = (
            score_sets(
                Weighting(Fits(data, form_shares=own), bic_prior(data, space)).scorer(data, space),
                np.array([1]),
                sets[1:],
            )[0][0]
            for own in (None, shares)
        )
        left = sm.OLS(data.column(1), data.column(0)).fit().resid
        bends = data.wide.block(*data.as_parents(0)[1:])
        each = []
        for scale in _SCALES:
            covariance = np.eye(120) + scale * bends * data.terms[0].variances @ bends.T
            ratio = left @ np.linalg.solve(covariance, left) / (left @ left)
            each.append(-60 * np.log(ratio) - np.linalg.slogdet(covariance)[1] / 2)
        assert curved - straight == pytest.approx(logsumexp(each, b=shares[0]))


class TestCurves:
    def test_a_u_shaped_confounder_is_found(self, u_model):
        assert arrows(u_model) == U_ARROWS
        assert (u_model.edges_.p_value < 1e-20).all()
        assert (u_model.edges_.direction_probability > 0.99).all()
        assert (u_model.edges_.evidence == "form").all()

    def test_the_classical_model_misses_it(self):
        assert frozenset("xy") in pairs(MixedDAG(search=CLASSICAL).fit(u_shaped()))

    def test_the_users_plug_ins_decide(self):
        class Everything(NeighborhoodSelector):
            def select(self, data, node, given):
                return range(data.n_nodes)

        table = pd.concat([u_shaped(500), u_shaped(500).assign(age=lambda t: -t.age)])
        table[["x", "y"]] += np.random.default_rng(1).normal(size=(1000, 2))
        assert arrows(MixedDAG(selector=Everything()).fit(table)) == U_ARROWS
        linear = MixedDAG(ci_test=LikelihoodRatioTest(), alpha=0.01).fit(table)
        assert not arrows(linear)

    def test_effects_adjust_for_it(self):
        table = u_shaped(2000)
        model = MixedDAG(knowledge=Knowledge(roots=["age"], sinks=["y"])).fit(table)
        assert abs(total_effects(model, table, "y").effect["x"]) < 0.07
        time = np.random.default_rng(1).exponential(np.exp(-0.5 * table.age**2))
        found = survival_effects(model, table, time, np.ones(2000)).loc["x"]
        assert found.ci_low < 0 < found.ci_high

    def test_samples_follow_the_curve_and_stay_tame(self, u_model):
        for age in -2, 0, 1:
            assert u_model.sample(4000, do={"age": age}).x.mean() == pytest.approx(age**2, abs=0.3)
        assert u_model.sample(1000, do={"age": 10}).x.abs().median() < 30

    def test_the_score_is_near_the_true_density(self, u_model):
        held_out = u_shaped(seed=1)
        assert u_model.score(held_out) == pytest.approx(3 * -stats.norm.entropy(), abs=0.15)
        assert pickle.loads(pickle.dumps(u_model)).score(held_out) == u_model.score(held_out)

    def test_a_missing_cause_is_integrated_out(self, u_model):
        rows, grid = u_shaped(5, seed=2), np.linspace(-5, 5, 1001)
        expected = [
            logsumexp(u_model.score_samples(rows.iloc[[row] * 1001].assign(age=grid)))
            + np.log(0.01)
            for row in range(5)
        ]
        np.testing.assert_allclose(
            u_model.score_samples(rows.assign(age=np.nan)), expected, atol=0.05
        )

    def test_missing_cells_leave_no_false_edge(self):
        table = u_shaped()
        assert (
            arrows(MixedDAG().fit(table.mask(np.random.default_rng(1).random((1000, 3)) < 0.15)))
            == U_ARROWS
        )

    def test_a_binary_child(self):
        rng = np.random.default_rng(0)
        table = pd.DataFrame(rng.normal(size=(1500, 3)), columns=["age", "a", "b"])
        table["ill"] = rng.random(1500) < expit(table.age**2 - 1 + table.a)
        model = MixedDAG(knowledge=Knowledge(sinks=["ill"])).fit(table)
        assert arrows(model) == {("age", "ill"), ("a", "ill")}
        drawn = model.sample(4000, do={"age": -1.5, "a": 0})
        assert drawn.ill.mean() == pytest.approx(expit(1.25), abs=0.07)

    @pytest.mark.parametrize("design", ["weights", "groups", "covariates", "resamples"])
    def test_any_design(self, design):
        table, rng = u_shaped(), np.random.default_rng(1)
        model, arguments = MixedDAG(), {}
        if design == "weights":
            arguments = {"sample_weight": rng.uniform(1, 5, 1000)}
        elif design == "groups":
            arguments = {"groups": np.arange(1000) // 5}
            table[["x", "y"]] += np.repeat(rng.normal(size=(200, 2)), 5, axis=0)
        elif design == "covariates":
            model, table["site"] = MixedDAG(covariates=["site"]), rng.integers(2, size=1000)
            table[["x", "y"]] += 2 * table[["site"]].to_numpy()
        else:
            model = BootstrapDAG(n_resamples=5)
        assert arrows(model.fit(table, **arguments)) == U_ARROWS
        assert model.sample(2000, do={"age": 2}).x.mean() > 3

    @pytest.mark.parametrize(("seed", "noise"), [(1, 4), (2, 4), (13, 1.5)])
    def test_setting_a_skewed_cause_keeps_its_linear_effect(self, seed, noise):
        rng = np.random.default_rng(seed)
        dose = rng.lognormal(size=1000)
        table = pd.DataFrame(
            {"dose": dose, "y": 2 * dose + noise * dose.std() * rng.normal(size=1000)}
        )
        model = MixedDAG(knowledge=Knowledge(roots=["dose"])).fit(table)
        drawn = model.sample(5000, do={"dose": dose.max()})
        assert drawn.y.mean() == pytest.approx(2 * dose.max(), rel=0.3)


class TestTogether:
    @pytest.mark.parametrize("kind", ["exclusive or", "slope", "log odds", "product"])
    def test_parents_without_effects_of_their_own(self, kind):
        rng = np.random.default_rng(0)
        table = pd.DataFrame(rng.normal(size=(1000, 40))).add_prefix("v")
        a, b, noise = rng.normal(size=(3, 1000))
        sign = np.sign(a)
        table["a"], table["b"], table["c"] = {
            "exclusive or": (a > 0, b > 0, (a * b > 0) ^ (noise > 1)),
            "slope": (a > 0, b, 0.6 * sign * b + noise),
            "log odds": (a > 0, b, sign * b + noise > 0),
            "product": (a, b, 0.7 * a * b + noise),
        }[kind]
        model = MixedDAG(knowledge=Knowledge(sinks=["c"])).fit(table)
        assert {arrow for arrow in arrows(model) if "c" in arrow} == {("a", "c"), ("b", "c")}
        assert (model.edges_.query("target == 'c'").p_value < 1e-6).all()
        assert model.score(table) > MixedDAG(search=CLASSICAL).fit(table).score(table) + 0.05

    def test_an_association_that_flips_between_classes(self):
        rng = np.random.default_rng(0)
        group, a = rng.integers(0, 3, 1500), rng.random(1500) < 0.5
        chance = np.array([0.85, 0.5, 0.15])[group]
        b = rng.random(1500) < np.where(a, chance, 1 - chance)
        assert len(MixedDAG().fit(pd.DataFrame({"group": group, "a": a, "b": b})).edges_) >= 2


class TestNoise:
    def test_a_collider_that_linear_models_reverse_is_not_settled(self):
        class Reversing(OrderSearch):
            def search(self, problem):
                found = super().search(problem)
                return replace(found, reversals=found.dag.astype(float))

        table = np.random.default_rng(0).uniform(size=(1000, 3)) @ [[1, 0, 1], [0, 1, 1], [0, 0, 1]]
        assert MixedDAG().fit(table).edges_.evidence.tolist() == ["collider"] * 2
        assert MixedDAG(search=Reversing()).fit(table).edges_.evidence.tolist() == ["form"] * 2

    def test_each_shape_is_a_density_of_unit_variance(self):
        centres = np.linspace(-6, 6, log_ratios().shape[1])
        shares = np.exp(log_ratios()) * stats.norm.pdf(centres) * (centres[1] - centres[0])
        np.testing.assert_allclose(shares.sum(axis=1), 1, atol=0.01)
        assert np.median(shares @ centres**2) == pytest.approx(1, abs=0.03)

    @pytest.mark.parametrize("shape", ["uniform", "laplace", "exponential", "gumbel"])
    def test_it_orients_a_chain(self, shape):
        noise = getattr(np.random.default_rng(0), shape)(size=(2000, 4))
        model = MixedDAG().fit(noise.cumsum(axis=1))
        nodes = model.nodes_.tolist()
        assert arrows(model) == set(pairwise(nodes))
        assert (model.edges_.direction_probability > 0.95).all()
        assert (model.edges_.evidence == "form").all()


@pytest.mark.parametrize("seed", range(3))
def test_a_linear_gaussian_table_gets_the_classical_fit(seed):
    table = np.random.default_rng(seed).normal(size=(500, 12)).cumsum(axis=1)
    default, classical = MixedDAG().fit(table), MixedDAG(search=CLASSICAL).fit(table)
    np.testing.assert_array_equal(default.edge_posteriors_, classical.edge_posteriors_)


def test_structural_zeros_are_not_taken_for_curves():
    rng = np.random.default_rng(0)
    ward, severity = rng.random(1000) < 0.2, rng.integers(2, size=1000)
    days = ward * rng.normal(5, 1, 1000)
    cost = (1 + 2 * severity) * (days + 0.2 * rng.normal(size=1000))
    table = pd.DataFrame({"ward": ward, "severe": severity > 0, "days": days, "cost": cost})
    table["age"], table["visits"] = u_shaped()[["age", "x"]].to_numpy().T
    expected = {("ward", "days"), ("days", "cost"), ("severe", "cost"), ("age", "visits")}
    assert pairs(MixedDAG().fit(table)) == set(map(frozenset, expected))
