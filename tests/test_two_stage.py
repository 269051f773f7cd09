"""What instruments say about arrows and effects."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from statsmodels.sandbox.regression.gmm import IV2SLS

from skdag import SurrogateInterventionDAG
from skdag.effects import survival_effects, total_effects


@pytest.fixture(scope="module")
def study():
    """s, t -> a -> b <- c, and d -> e <- u. A hidden cause acts on a."""
    rng = np.random.default_rng(0)
    s, t, u = rng.binomial(2, 0.3, (3, 1500))
    hidden, a, b, c, d, e = rng.normal(size=(6, 1500))
    a += s - t + hidden
    table = pd.DataFrame({"a": a, "b": b - 0.5 * a + c, "c": c, "d": d, "e": e + d + u})
    table = table.assign(s=s, t=t, u=u)
    return SurrogateInterventionDAG({"a": ["s", "t"], "e": "u"}).fit(table), table, hidden


def two_stage(outcome, table, regressors, instruments):
    return IV2SLS(
        outcome, *(sm.add_constant(table[own]) for own in (regressors, instruments))
    ).fit()


def test_an_arrow_gets_its_two_stage_estimate(study):
    model, table, _ = study
    standard = (table - table.mean()) / table.std()
    expected = two_stage(standard["b"], standard, ["a", "c"], ["s", "t", "c"])
    row = model.edges_.set_index(["source", "target"]).loc["a", "b"]
    assert row.iv_effect == pytest.approx(expected.params["a"], rel=1e-6)
    assert np.log(row.iv_p_value) == pytest.approx(np.log(expected.pvalues["a"]), rel=1e-6)
    assert row.evidence == "instrument"


def test_the_instrument_of_the_target_is_no_instrument_evidence(study):
    row = study[0].edges_.set_index(["source", "target"]).loc["d", "e"]
    assert row.evidence == "collider"
    assert np.isnan(row.iv_effect)


def test_genes_that_only_share_a_cause_are_not_called():
    rng, columns, instruments = np.random.default_rng(1), {}, {}
    for pair in range(24):
        hidden = rng.normal(size=600)
        for gene in (f"a{pair}", f"b{pair}"):
            columns[gene] = hidden + rng.normal(size=600)
            if gene[0] == "a" or pair % 2:
                instruments[gene] = f"snp_{gene}"
                columns[f"snp_{gene}"] = rng.binomial(2, 0.3, 600)
                columns[gene] += columns[f"snp_{gene}"]
    model = SurrogateInterventionDAG(instruments).fit(pd.DataFrame(columns))
    assert len(model.select_edges()) <= 2
    assert len(model.confounded_) >= 12


def test_an_effect_follows_an_instrument_that_contradicts_it(study):
    model, table, hidden = study
    outcome = 0.3 * table["a"] + hidden + np.random.default_rng(1).normal(size=len(table))
    row = total_effects(model, table, outcome).loc["a"]
    expected = two_stage(outcome, table, ["a"], ["s", "t"])
    assert row.method == "instrument"
    assert row.effect == pytest.approx(expected.params["a"], rel=1e-6)
    assert row.standard_error == pytest.approx(expected.bse["a"], rel=0.01)


def test_an_effect_that_the_instrument_bears_out_stays_adjusted(study):
    model, table, _ = study
    effects = total_effects(model, table, "b")
    assert set(effects["method"]) == {"adjustment"}
    plain = sm.OLS(table["b"], sm.add_constant(table["a"])).fit()
    assert effects.loc["a", "effect"] == pytest.approx(plain.params["a"])


def test_binary_and_survival_outcomes_follow_the_instrument_too(study):
    model, table, hidden = study
    rng = np.random.default_rng(2)
    time = rng.exponential(np.exp(-hidden))
    for effects in [
        total_effects(model, table, hidden + rng.logistic(size=len(table)) > 0),
        survival_effects(model, table, np.minimum(time, 2), time < 2, cv=None),
    ]:
        row = effects.loc["a"]
        assert row.method == "instrument"
        assert row.ci_low < 0 < row.ci_high
