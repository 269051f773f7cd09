"""Gene expression with genotypes."""

from numbers import Integral, Real

import numpy as np
import pandas as pd
from sklearn.utils import Bunch, check_scalar

from skdag.datasets._graphs import random_parents
from skdag.datasets._table import random_subset, shuffled_table, standardized

_ALLELE_FREQUENCY = 0.3
_WEAKEST_EFFECT = 0.2
_MEAN_GENE_EFFECT = 0.5
_MEAN_SNP_EFFECT = 0.65


def make_eqtl_dag(
    n_samples: int = 550,
    n_nodes: int = 20,
    n_edges: int | None = None,
    *,
    instrumented_share: float = 0.3,
    snps_per_gene: int = 1,
    graph: str = "uniform",
    random_state: int | np.random.Generator | None = None,
) -> Bunch:
    """Simulate gene expression and genotypes from a random DAG, after Ha and Sun (2020).

    Each gene is linear in its parents and its own SNPs, with Gaussian noise, and is standardised.
    Effects have either sign and a size of at least 0.2 standard deviations of the noise, with an
    exponential tail. Genotypes are independent dosages with an allele frequency of 0.3.

    Parameters
    ----------
    n_samples : int, default=550
        The number of rows.
    n_nodes : int, default=20
        The number of genes.
    n_edges : int, default=None
        The number of edges between genes. None gives as many as there are genes.
    instrumented_share : float, default=0.3
        The share of genes that have SNPs.
    snps_per_gene : int, default=1
        The number of SNPs of each such gene.
    graph : {"uniform", "hub"}, default="uniform"
        Whether all pairs are equally likely (Erdos-Renyi), or genes with many children attract
        more (Barabasi-Albert).
    random_state : int or numpy.random.Generator, default=None
        The source of randomness.

    Returns
    -------
    data : sklearn.utils.Bunch
        frame : DataFrame
            The genes, then the genotypes.
        nodes : ndarray of shape (n_nodes,)
            The gene names, in an order that says nothing about the graph.
        instruments : dict of str to list of str
            The SNP columns of each gene that has some.
        adjacency : csr_array of shape (n_nodes, n_nodes)
            ``[i, j]`` is 1 for ``i -> j``.
        coefficients : csr_array of shape (n_nodes, n_nodes)
            Each edge's slope in the units of ``frame``.
        instrument_coefficients : dict of str to float
            Each SNP's effect on its gene, per allele.

    Examples
    --------
    >>> from skdag.datasets import make_eqtl_dag
    >>> data = make_eqtl_dag(200, n_nodes=10, n_edges=12, random_state=0)
    >>> data.frame.shape, data.adjacency.nnz, len(data.instruments)
    ((200, 13), 12, 3)
    """
    check_scalar(n_samples, "n_samples", Integral, min_val=2)
    check_scalar(instrumented_share, "instrumented_share", Real, min_val=0, max_val=1)
    check_scalar(snps_per_gene, "snps_per_gene", Integral, min_val=1)
    rng = np.random.default_rng(random_state)
    parents = random_parents(graph, n_nodes, n_edges, rng)
    n_snps = snps_per_gene * random_subset(n_nodes, instrumented_share, rng)

    genes = np.empty((n_nodes, n_samples))
    slopes, genotypes, snp_slopes = [], [], []
    for gene, own in enumerate(parents):
        dosages = rng.binomial(2, _ALLELE_FREQUENCY, size=(n_snps[gene], n_samples))
        weights = _draw_effects(len(own), _MEAN_GENE_EFFECT, rng)
        snp_weights = _draw_effects(n_snps[gene], _MEAN_SNP_EFFECT, rng)
        expression = weights @ genes[own] + snp_weights @ dosages + rng.normal(size=n_samples)
        genes[gene], scale = standardized(expression), expression.std()
        genotypes.append(dosages)
        slopes.append(weights / scale)
        snp_slopes.append(snp_weights / scale)

    positions = rng.permutation(n_nodes)
    data = shuffled_table(list(genes), parents, slopes, positions, "g")
    order = np.argsort(positions)
    data.instruments = {
        name: [f"{name}_snp{k}" for k in range(count)]
        for name, count in zip(data.nodes, n_snps[order], strict=True)
        if count
    }
    snps = [snp for own_snps in data.instruments.values() for snp in own_snps]
    snp_table = pd.DataFrame(np.vstack([genotypes[gene] for gene in order]).T, columns=snps)
    data.frame = pd.concat([data.frame, snp_table], axis=1)
    per_allele = np.concatenate([snp_slopes[gene] for gene in order]).tolist()
    data.instrument_coefficients = dict(zip(snps, per_allele, strict=True))
    return data


def _draw_effects(size: int, mean: float, rng: np.random.Generator) -> np.ndarray:
    sizes = _WEAKEST_EFFECT + rng.exponential(mean - _WEAKEST_EFFECT, size)
    return np.where(rng.random(size) < 0.5, -sizes, sizes)
