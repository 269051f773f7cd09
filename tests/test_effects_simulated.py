"""From simulated data through a fitted graph to effects, against the known truth."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from sklearn.metrics import roc_auc_score

from skdag import Knowledge, MixedDAG, SurrogateInterventionDAG
from skdag.datasets import make_eqtl_dag
from skdag.effects import survival_effects, total_effects


def fitted_study(seed, n_samples=550, n_nodes=12, share=0.3):
    """Return data, their fitted graph, and each gene's (row) total effect on each (column)."""
    data = make_eqtl_dag(
        n_samples, n_nodes, n_nodes * 4 // 3, instrumented_share=share, random_state=seed
    )
    paths = np.linalg.inv(np.eye(n_nodes) - data.coefficients.toarray()).round(12)
    model = SurrogateInterventionDAG(data.instruments).fit(data.frame)
    return data.frame, model, pd.DataFrame(paths, data.nodes, data.nodes)


@pytest.fixture(scope="module")
def studies():
    return [fitted_study(seed) for seed in range(30)]


def test_intervals_cover_the_true_effects_at_about_their_nominal_rate(studies):
    effects = pd.concat(
        total_effects(model, X, outcome).assign(true=truth[outcome])
        for X, model, truth in studies
        for outcome in truth
    )
    covers = effects["true"].between(effects["ci_low"], effects["ci_high"])
    assert 0.93 < covers.mean() < 0.98
    assert 0.91 < covers[effects["true"] != 0].mean() < 0.99


def test_intervals_cover_the_log_odds_ratio_of_a_direct_cause(studies):
    rng, covers = np.random.default_rng(0), []
    for X, model, truth in studies[:12]:
        for cause in truth:
            is_ill = 0.8 * X[cause] > rng.logistic(size=len(X))
            row = total_effects(model, X, is_ill).loc[cause]
            covers.append(row["ci_low"] < 0.8 < row["ci_high"])
    assert 0.91 < np.mean(covers) < 1


def test_cox_intervals_cover_at_their_nominal_rate():
    """With settled directions, with unsettled ones, and with cells missing at random."""
    rng, covers = np.random.default_rng(0), []
    for _ in range(200):
        a = rng.normal(size=250)
        X = pd.DataFrame({"a": a, "b": 0.8 * a + 0.6 * rng.normal(size=250)})
        death = rng.exponential(np.exp(0.3 * X["b"] - 0.8 * a))
        if not covers:
            unsettled, settled = (
                MixedDAG(knowledge=k).fit(X) for k in [None, Knowledge(roots=["a"])]
            )
        holed = X.assign(b=X["b"].mask(a > rng.logistic(size=250)))
        rows = [
            survival_effects(model, table, np.minimum(death, 2), death < 2, cv=None).loc["b"]
            for model, table in [(settled, X), (unsettled, X), (settled, holed)]
        ]
        covers.append([row["ci_low"] < -0.3 * row["scale"] < row["ci_high"] for row in rows])
    assert not unsettled.edges_["directed"].any()
    assert np.mean(covers, axis=0) == pytest.approx(0.95, abs=0.04)


@pytest.mark.parametrize("driver", ["b", "y"])
def test_intervals_cover_whatever_makes_cells_go_missing(driver):
    rng, rows = np.random.default_rng(0), []
    for _ in range(100):
        X = pd.DataFrame(rng.normal(size=(1500, 3)).cumsum(axis=1), columns=["a", "b", "y"])
        if not rows:
            model = MixedDAG(knowledge=Knowledge(roots=["a"])).fit(X[["a", "b"]])
        X["b"] = X["b"].mask(0.7 * X[driver] - 0.5 > rng.logistic(size=1500))
        rows.append(total_effects(model, X, "y").loc["b"])
    effects = pd.DataFrame(rows)
    assert ((effects["ci_low"] < 1) & (effects["ci_high"] > 1)).mean() > 0.9
    assert (effects["ci_high"] - effects["ci_low"]).median() < 0.3


def test_sampling_under_an_intervention_agrees():
    X, model, truth = fitted_study(0, n_samples=5000, n_nodes=8, share=1)
    outcome = truth.ne(0).sum().idxmax()
    effects = total_effects(model, X, outcome)
    assert (effects["effect"].abs() > 0.1).sum() >= 3
    for node, effect in effects["effect"].items():
        low, high = (model.sample(20_000, do={node: x})[outcome].mean() for x in [-1, 1])
        assert (high - low) / 2 == pytest.approx(effect, abs=0.05)
        assert truth.loc[node, outcome] == pytest.approx(effect, abs=0.05)


def test_sampling_agrees_with_the_risk_differences_of_a_mixed_table():
    rng, n = np.random.default_rng(0), 5000
    X = pd.DataFrame({"age": rng.normal(60, 10, n)})
    X["smoker"] = np.where((60 - X["age"]) / 10 > rng.logistic(size=n), "yes", "no")
    X["pressure"] = X["age"] + 15 * (X["smoker"] == "yes") + rng.normal(70, 10, n)
    X["status"] = np.where((X["pressure"] - 140) / 12 > rng.logistic(size=n), "case", "control")
    model = MixedDAG(knowledge=Knowledge(tiers=[[name] for name in X])).fit(X)
    differences = total_effects(model, X, "status")["risk_difference"]

    def risk(**do):
        return (model.sample(50_000, do=do)["status"] == "case").mean()

    assert risk(smoker="yes") - risk(smoker="no") == pytest.approx(differences["smoker"], abs=0.03)
    assert (risk(age=70) - risk(age=50)) / 20 == pytest.approx(differences["age"], rel=0.2)


def test_prognostic_genes_outrank_those_that_only_share_their_causes():
    # Each regulator drives a gene that acts on survival, and a closer follower that does not.
    rng, n, k = np.random.default_rng(0), 550, 4
    regulators, snps = rng.normal(size=(n, k)), rng.binomial(2, 0.3, (n, 3 * k))
    noise = 0.7 * (snps - 0.6)
    regulators += noise[:, :k]
    prognostic = -0.5 * regulators + noise[:, k : 2 * k] + rng.normal(size=(n, k))
    bystanders = regulators + noise[:, 2 * k :] + rng.normal(size=(n, k))
    X = pd.DataFrame(np.hstack([regulators, prognostic, bystanders, snps]))
    time = rng.exponential(np.exp(-(0.6 * regulators + 0.4 * prognostic).sum(axis=1)))
    time, event = np.minimum(time, 3), time < 3
    model = SurrogateInterventionDAG({gene: 3 * k + gene for gene in range(3 * k)}).fit(X)

    rivals, is_prognostic = range(k, 3 * k), np.arange(2 * k) < k
    adjusted = survival_effects(model, X, time, event)["effect"][rivals]
    unadjusted = [
        sm.PHReg(time, X[[gene]] / X[gene].std(), event, ties="efron").fit().params[0]
        for gene in rivals
    ]
    assert roc_auc_score(is_prognostic, np.abs(adjusted)) == 1
    assert roc_auc_score(is_prognostic, np.abs(unadjusted)) < 0.6


@pytest.mark.parametrize(
    ("labels", "sign"),
    [
        (pd.array(["control", "case"]), 1),
        (pd.array(["b", "a"]), -1),
        (pd.Categorical(["control", "case"], ["case", "control"], ordered=True), -1),
    ],
)
def test_signs_agree_with_the_edges(labels, sign):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"gene": rng.normal(size=300)})
    X["status"] = labels.take((X["gene"] > rng.logistic(size=300)).to_numpy(dtype=int))
    model = MixedDAG(knowledge=Knowledge(sinks=["status"])).fit(X)
    assert np.sign(model.edges_["effect"].item()) == sign
    assert np.sign(total_effects(model, X, "status")["effect"].item()) == sign
