import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm, pearsonr, rankdata

from skdag import SurrogateInterventionDAG
from skdag.eqtl import cis_instruments
from skdag.preprocessing import Residualizer


def linked_genotypes(rng, n_rows, n_snps, frequency=0.3, linkage=0.9):
    latent = rng.normal(size=(n_snps, 2, n_rows))
    for snp in range(1, n_snps):
        latent[snp] = linkage * latent[snp - 1] + np.sqrt(1 - linkage**2) * latent[snp]
    return pd.DataFrame((latent < norm.ppf(frequency)).sum(axis=1).T).add_prefix("rs")


@pytest.fixture
def study():
    """Genes A and B have an eQTL nearby, C has one on another chromosome, and D has none."""
    rng = np.random.default_rng(0)
    genotypes = linked_genotypes(rng, 200, 40, linkage=0.5)
    expression = pd.DataFrame(rng.normal(size=(200, 4)), columns=list("ABCD"))
    expression[["A", "B", "C"]] += genotypes[["rs3", "rs36", "rs10"]].to_numpy() * [1, -0.8, 1]
    return {
        "expression": expression,
        "genotypes": genotypes,
        "gene_positions": pd.DataFrame(
            {"chromosome": [1, 2, 2, 1], "position": [50, 150, 100, 150]}, list("ABCD")
        ),
        "snp_positions": pd.DataFrame(
            {"chromosome": np.repeat([1, 2], 20), "position": np.tile(np.arange(20) * 10, 2)},
            genotypes.columns,
        ),
        "window": 40,
        "fdr": 0.01,
    }


def pairs(table):
    return dict(zip(table["gene"], table["snp"], strict=True))


def test_each_gene_gets_its_best_snp_within_the_window(study):
    found = cis_instruments(**study)
    assert pairs(found) == {"A": "rs3", "B": "rs36"}
    assert (found["distance"].tolist(), found["n_snps"].tolist()) == ([-20, 10], [9, 9])
    X = pd.concat([study["expression"], study["genotypes"][found["snp"]]], axis=1)
    assert SurrogateInterventionDAG(found).fit(X).instruments_["gene"].tolist() == ["A", "B"]


@pytest.mark.parametrize("n_missing", [0, 60])
def test_nominal_p_value_is_that_of_the_normal_scores(study, n_missing):
    study["expression"].iloc[:n_missing, 0] = np.nan
    row = cis_instruments(**study).set_index("gene").loc["A"]
    ranks = rankdata(study["expression"]["A"][n_missing:])
    oracle = pearsonr(norm.ppf((ranks - 0.5) / len(ranks)), study["genotypes"]["rs3"][n_missing:])
    assert row["correlation"] == pytest.approx(oracle.statistic, rel=1e-5)
    assert np.log(row["nominal_p_value"]) == pytest.approx(np.log(oracle.pvalue), rel=1e-4)


def null_p_values(expression, genotypes, **options):
    genes = dict.fromkeys(expression.columns, 0)
    snps = {snp: place for place, snp in enumerate(genotypes.columns)}
    return cis_instruments(expression, genotypes, genes, snps, fdr=1, **options)


@pytest.mark.parametrize(("linkage", "least"), [(0, 0.04), (0.995, 0.015)])
def test_corrected_p_values_are_valid_and_allow_for_linkage(linkage, least):
    rng = np.random.default_rng(0)
    genotypes = linked_genotypes(rng, 100, 200, linkage=linkage)
    found = null_p_values(pd.DataFrame(rng.normal(size=(100, 4000))), genotypes)
    assert (found["nominal_p_value"] < 0.05).mean() > 0.35
    assert least < (found["p_value"] < 0.05).mean() < 0.06
    savings = (found["nominal_p_value"] * found["n_snps"] / found["p_value"])[:100]
    assert (savings > 1.4).all() == (linkage > 0)


def test_mostly_zero_genes_and_rare_alleles_give_no_false_instruments():
    rng = np.random.default_rng(0)
    expression = rng.lognormal(0, 2, (200, 1000)) * (rng.random((200, 1000)) < 0.05)
    found = null_p_values(pd.DataFrame(expression), linked_genotypes(rng, 200, 50, 0.01, 0))
    assert (found["p_value"] < 0.01).mean() < 0.02
    assert found["fdr"].min() > 0.05


def test_removed_covariates_cost_degrees_of_freedom():
    rng = np.random.default_rng(0)
    genotypes = linked_genotypes(rng, 60, 20, linkage=0)
    X = pd.DataFrame(rng.normal(size=(60, 1020))).add_prefix("x").join(genotypes)
    residualizer = Residualizer(X.columns[:20])
    X = residualizer.fit_transform(X)
    found = null_p_values(X.iloc[:, :1000], X.iloc[:, 1000:])
    assert 0.025 < (found["p_value"] < 0.05).mean() < 0.07
    plain = pd.DataFrame(X.to_numpy(), columns=X.columns)
    told = null_p_values(
        plain.iloc[:, :1000], plain.iloc[:, 1000:], n_covariates=residualizer.n_covariates_
    )
    assert 0.025 < (told["p_value"] < 0.05).mean() < 0.07


def test_tables_are_taken_as_they_come(study):
    genotypes = study["genotypes"].map(["AA", "AG", "GG"].__getitem__).assign(rs0="CC")
    study["genotypes"] = genotypes.mask(np.eye(200, 40, dtype=bool)).iloc[::-1, ::-1]
    study["expression"] = np.exp(3 * study["expression"]).assign(D=0.0)
    genes = study["gene_positions"]
    study["gene_positions"] = pd.DataFrame(
        {
            "#Chr": "chr" + genes["chromosome"].astype(str),
            "start": genes["position"] - 5,
            "end": genes["position"] + 5,
            "strand": "+",
            "gene_id": genes.index,
        }
    ).reset_index(drop=True)
    assert pairs(cis_instruments(**study)) == {"A": "rs3", "B": "rs36"}


def test_of_identical_snps_the_nearest_is_chosen(study):
    study["genotypes"]["rs4"] = 2 - study["genotypes"]["rs3"]
    assert pairs(cis_instruments(**study))["A"] == "rs4"


def test_genes_without_a_position_are_named(study):
    study["gene_positions"] = study["gene_positions"].drop("B")
    with pytest.warns(UserWarning, match="does not place 'B'"):
        assert pairs(cis_instruments(**study)) == {"A": "rs3"}


@pytest.mark.parametrize(
    ("name", "spoil", "message"),
    [
        ("expression", lambda table: table.T, "no rows labelled|200 rows"),
        ("gene_positions", lambda table: table.assign(chromosome="X"), "chromosome names"),
        ("gene_positions", lambda table: table.rename(columns={"chromosome": "k"}), "'chromosome'"),
        ("snp_positions", lambda table: table.reset_index(drop=True), "none of the names"),
        ("snp_positions", lambda table: pd.concat([table, table[:1]]), "'rs0' more than once"),
    ],
)
def test_mismatched_tables_are_refused(study, name, spoil, message):
    with pytest.raises(ValueError, match=message):
        cis_instruments(**study | {name: spoil(study[name])})
