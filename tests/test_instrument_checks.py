import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

from skdag import SurrogateInterventionDAG
from skdag.datasets import make_eqtl_dag
from skdag.search import HillClimbing, MeekRules, OrderSearch, SequentialAveraging

SEARCHES = [OrderSearch(), HillClimbing(), SequentialAveraging(), MeekRules()]
INSTRUMENTS = {gene: f"snp_{gene}" for gene in ("good", "weak", "left", "right", "double")}


def study(seed, n_rows=600):
    """Five genes with a SNP and a child each. The SNP of "double" also acts on "bystander"."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({snp: rng.binomial(2, 0.4, n_rows) for snp in INSTRUMENTS.values()})
    frame["snp_right"] = frame["snp_right"].where(rng.random(n_rows) < 0.2, frame["snp_left"])
    for gene, snp in INSTRUMENTS.items():
        frame[gene] = (gene != "weak") * frame[snp] + rng.normal(size=n_rows)
        frame[f"{gene}_child"] = 0.7 * frame[gene] + rng.normal(size=n_rows)
    frame["bystander"] = frame["snp_double"] + rng.normal(size=n_rows)
    return frame


@pytest.mark.parametrize("search", SEARCHES[:3], ids=repr)
def test_faulty_instruments_are_shown_and_settle_nothing(search):
    model = SurrogateInterventionDAG(INSTRUMENTS, search=search, alpha=0.001).fit(study(0))
    checks = model.instruments_.set_index("gene")
    assert checks.index[checks["valid"]].tolist() == ["good"]
    assert checks.index[checks["f_statistic"] < 10].tolist() == ["weak"]
    assert checks["linked_to"].dropna().to_dict() == {"left": "snp_right", "right": "snp_left"}
    assert checks["acts_on"]["double"] == "bystander"
    assert model.edges_.query("directed")["source"].tolist() == ["good"]


@pytest.mark.parametrize("search", SEARCHES, ids=repr)
def test_faulty_instruments_give_no_confident_false_arrow(search):
    for seed in range(1, 3):
        model = SurrogateInterventionDAG(INSTRUMENTS, search=search, alpha=0.001).fit(study(seed))
        edges = model.edges_
        confident = edges[edges["probability"] * edges["direction_probability"] > 0.9]
        assert (confident["target"] == confident["source"] + "_child").all()


def test_the_statistics_match_least_squares():
    frame = study(0)
    checks = SurrogateInterventionDAG(INSTRUMENTS).fit(frame).instruments_.set_index("gene")
    assert checks["f_statistic"]["good"] == pytest.approx(
        smf.ols("good ~ snp_good", frame).fit().fvalue
    )
    assert checks["linkage"]["left"] == pytest.approx(
        frame["snp_left"].corr(frame["snp_right"]) ** 2
    )
    side_effect = smf.ols("bystander ~ snp_double", frame).fit().f_pvalue
    assert checks["p_value"]["double"] == pytest.approx(10 * side_effect, rel=1e-6, abs=0)


def test_the_p_values_of_sound_instruments_are_spread_evenly():
    truth = make_eqtl_dag(1000, 100, 60, instrumented_share=1.0, random_state=0)
    checks = SurrogateInterventionDAG(truth.instruments).fit(truth.frame).instruments_
    assert 0.4 < checks["p_value"].mean() < 0.6
    assert (checks["p_value"] < 0.01).sum() <= 4
    assert checks["linked_to"].isna().all()


def test_a_side_effect_is_part_of_the_fitted_model():
    model = SurrogateInterventionDAG(INSTRUMENTS).fit(study(0))
    high, low = (model.sample(500, do={"snp_double": dosage}) for dosage in (2, 0))
    assert (high["bystander"] - low["bystander"]).mean() == pytest.approx(2, abs=0.3)


def test_the_snps_of_one_gene_may_be_linked():
    model = SurrogateInterventionDAG({"left": ["snp_left", "snp_right"]})
    model.fit(study(0)[["snp_left", "snp_right", "left", "left_child"]])
    assert model.instruments_["valid"].all()


def test_identical_and_constant_instruments_are_listed_as_invalid():
    frame = study(0).assign(snp_right=lambda frame: frame["snp_left"], snp_weak=0)
    with pytest.warns(UserWarning, match="snp_"):
        model = SurrogateInterventionDAG(INSTRUMENTS).fit(frame)
    assert model.instruments_["instrument"].tolist() == list(INSTRUMENTS.values())
    assert model.instruments_.query("valid")["gene"].tolist() == ["good"]
    assert model.instruments_["linked_to"].dropna().tolist() == ["snp_right", "snp_left"]
