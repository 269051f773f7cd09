"""AnnData, sparse matrices, and genotypes and eQTL tables as other programs give them."""

import numpy as np
import pandas as pd
import pytest
from anndata import AnnData, read_h5ad
from pandas.testing import assert_frame_equal
from scipy import sparse
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

from skdag import BootstrapDAG, MixedDAG, SurrogateInterventionDAG
from skdag.datasets import make_eqtl_dag, make_screen
from skdag.eqtl import cis_instruments
from skdag.preprocessing import Residualizer

ROLES = {"interventions": "intervention", "covariates": ["batch"]}


def annotated(matrix, obs, container=np.array):
    return AnnData(container(matrix.to_numpy()), obs=obs.copy(), var=matrix.iloc[:0].T)


@pytest.fixture(scope="module")
def screen():
    frame = make_screen(150, 8, random_state=0).frame.rename(index="cell{}".format)
    genes, batch = frame.iloc[:, :-1], np.arange(len(frame)) % 3
    obs = frame[["intervention"]].assign(batch=np.array(list("abc"))[batch]).astype("category")
    return genes + batch[:, None], obs


@pytest.fixture(scope="module")
def study():
    data = make_eqtl_dag(300, 8, instrumented_share=1, random_state=0)
    frame = data.frame.rename(index="donor{}".format)
    genes, genotypes = frame[data.nodes], frame.drop(columns=data.nodes)
    table = pd.DataFrame({"gene": genes.columns, "snp": genotypes.columns})
    places = [dict(zip(own, range(0, 10**8, 10**7), strict=False)) for own in (genes, genotypes)]
    return genes, genotypes, table, places


@pytest.mark.parametrize("container", [np.array, sparse.csr_matrix, sparse.csc_array])
def test_an_anndata_is_the_frame_of_its_variables_and_named_annotations(screen, container):
    genes, obs = screen
    cells = annotated(genes, obs.assign(barcode=obs.index, n_genes=7), container)
    found, expected = MixedDAG(**ROLES).fit(cells), MixedDAG(**ROLES).fit(genes.join(obs))
    assert found.nodes_.tolist() == genes.columns.tolist()
    assert_frame_equal(found.edges_, expected.edges_)
    assert_frame_equal(found.interventions_, expected.interventions_)
    assert found.score(cells[:50]) == pytest.approx(expected.score(genes.join(obs)[:50]))
    assert cells.obs.shape[1] == 4


def test_a_backed_anndata_can_be_resampled_by_its_groups(screen, tmp_path):
    genes, obs = screen
    obs = obs.assign(donor=np.arange(len(obs)) // 3)
    annotated(genes, obs, sparse.csr_matrix).write_h5ad(tmp_path / "cells.h5ad")
    model = BootstrapDAG(MixedDAG(**ROLES), n_resamples=2)
    found = model.fit(read_h5ad(tmp_path / "cells.h5ad", backed="r"), groups="donor").edges_
    assert_frame_equal(found, model.fit(genes.join(obs), groups="donor").edges_)


def test_an_anndata_passes_through_a_pipeline_and_its_splits(screen, tmp_path):
    genes, obs = screen
    pipeline = make_pipeline(Residualizer("batch"), MixedDAG(interventions="intervention"))
    found = cross_val_score(pipeline, annotated(genes, obs, sparse.csr_matrix), cv=2)
    np.testing.assert_allclose(found, cross_val_score(pipeline, genes.join(obs), cv=2))

    residuals = Residualizer("batch").fit_transform(annotated(genes, obs))
    residuals.write_h5ad(tmp_path / "residuals.h5ad")
    assert_frame_equal(residuals.obs, obs)
    left = genes - genes.groupby(obs["batch"], observed=True).transform("mean")
    np.testing.assert_allclose(residuals.X, left, atol=1e-10)


def test_labels_may_use_the_symbols_in_var(screen):
    cells, by_symbol = annotated(*screen), MixedDAG(**ROLES).fit(screen[0].join(screen[1]))
    cells.var["symbol"], cells.var["feature"] = cells.var_names, "gene"
    cells.var_names = "ENSG_" + cells.var_names.str.upper()
    model = MixedDAG(**ROLES).fit(cells)
    assert model.interventions_["kind"].tolist() == by_symbol.interventions_["kind"].tolist()
    np.testing.assert_allclose(model.edge_posteriors_, by_symbol.edge_posteriors_)
    assert model.score(cells) == pytest.approx(by_symbol.score(screen[0].join(screen[1])))


def test_a_missing_annotation_is_named(screen):
    with pytest.raises(ValueError, match="interventions names columns that are not in X: 'guide'"):
        MixedDAG(interventions="guide").fit(annotated(*screen))


@pytest.mark.parametrize("container", [sparse.csr_matrix, sparse.coo_array])
def test_a_sparse_matrix_is_its_dense_one(screen, container):
    dense = screen[0].to_numpy().clip(0)
    model = MixedDAG().fit(container(dense))
    assert_frame_equal(model.edges_, MixedDAG().fit(dense).edges_)
    assert model.score(container(dense)) == model.score(dense)
    np.testing.assert_allclose(
        *(Residualizer(0).fit_transform(X) for X in (container(dense), dense))
    )


def test_instruments_are_found_in_anndata_and_read_from_its_annotations(study):
    genes, genotypes, table, places = study
    obs = genotypes.assign(age=np.arange(len(genes)) % 17.5)
    expression, calls = annotated(genes, obs), annotated(genotypes, obs, sparse.csr_matrix)
    found = cis_instruments(expression, calls[::-1], *places, covariates="age")
    assert_frame_equal(found, cis_instruments(genes, genotypes, *places, covariates=obs[["age"]]))
    model = SurrogateInterventionDAG(table)
    assert_frame_equal(model.fit(expression).edges_, model.fit(genes.join(genotypes)).edges_)


SPELLINGS = {
    "int8": lambda dosages: dosages.fillna(-127).astype(np.int8),
    "float32": lambda dosages: dosages.astype(np.float32),
    "fields": lambda dosages: (
        dosages.map({0: "0/0", 1: "1|0", 2: "1/1"}.get).fillna("./.")
        + np.array([[f":{row},3:99"] * dosages.shape[1] for row in range(len(dosages))], object)
    ),
    "alleles": lambda dosages: dosages.map({0: "0/0", 1: "0/2", 2: "1/2"}.get).fillna("."),
    "haploid": lambda dosages: dosages.map({0: "0", 1: "0/1", 2: "1"}.get).fillna("."),
}


@pytest.mark.filterwarnings("ignore:.*missing")
@pytest.mark.parametrize("spell", SPELLINGS.values(), ids=SPELLINGS)
def test_genotypes_are_read_as_their_files_give_them(study, spell):
    genes, genotypes, table, places = study
    dosages = genotypes.mask(np.random.default_rng(0).random(genotypes.shape) < 0.01)
    found = [cis_instruments(genes, own, *places) for own in (spell(dosages), dosages)]
    assert_frame_equal(*found)
    X, expected = (genes.iloc[:, :3].join(own.iloc[:, :3]) for own in (spell(dosages), dosages))
    model = SurrogateInterventionDAG(table)
    assert model.fit(X).score(X) == pytest.approx(model.fit(expected).score(expected))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("headers", [["gene_id", "variant_id"], [0, 1]])
def test_a_genome_wide_table_serves_a_subset_of_genes(study, headers):
    genes, genotypes, table, _ = study
    more = pd.DataFrame({"gene": [table["gene"][0], "absent"], "snp": ["untyped", "rs1"]})
    wide, subset = pd.concat([table, more]).set_axis(headers, axis=1), genes.iloc[:, :4]
    found = SurrogateInterventionDAG(wide).fit(subset.join(genotypes))
    expected = SurrogateInterventionDAG(table[:4]).fit(subset.join(genotypes.iloc[:, :4]))
    assert found.nodes_.tolist() == subset.columns.tolist()
    assert_frame_equal(found.edges_, expected.edges_)
    assert_frame_equal(found.instruments_, expected.instruments_)
    with pytest.warns(UserWarning, match="none of the SNPs that instruments lists for 'g0'"):
        SurrogateInterventionDAG(wide).fit(subset.join(genotypes.iloc[:, 1:]))
