"""Choose each gene's best nearby SNP."""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri
from scipy.stats import false_discovery_control
from sklearn.utils import check_random_state, check_scalar

from skdag._columns import read_numbers
from skdag._input import read_frame
from skdag._input.adjustments import removed_degrees
from skdag._input.arguments import align_rows, name_list, read_columns
from skdag._input.frames import is_annotated, unpack
from skdag._input.instruments import convert_to_dosages
from skdag._input.limits import MIN_ROWS
from skdag._input.missing_codes import warn_of_codes
from skdag._input.names import check_names
from skdag._input.residuals import basis_with_intercept, read_removal
from skdag._input.table import read_cells
from skdag.eqtl._best_of_many import Linkage, single_p_value
from skdag.eqtl._positions import match_chromosomes, read_positions
from skdag.preprocessing._covariates import CovariateBasis, project

_BATCH = 2048  # columns read at a time


class Hit(NamedTuple):
    """A gene's best SNP. Both are known by their column numbers."""

    gene: int
    snp: int
    distance: float
    n_snps: int
    correlation: float
    nominal_p_value: float
    p_value: float


class _DosageReader:
    """Read genotypes a few columns at a time, and gather their codes for a missing call."""

    def __init__(self, genotypes: pd.DataFrame, basis: np.ndarray) -> None:
        self._genotypes, self._basis = genotypes, basis
        self.coded: dict[float | str, list[Hashable]] = defaultdict(list)
        # A rare SNP alone does not show whether its -1 is a code, so SNPs from all over are asked.
        self._known: list[float] = []
        _, coded = self._read_batch(slice(None, None, genotypes.shape[1] // _BATCH + 1))
        self._known = [code for code in coded if not isinstance(code, str)]

    def read(self, columns: pd.Index) -> np.ndarray:
        """Return the dosages of some SNPs, adjusted for the basis and of unit length."""
        dosages = np.empty((len(columns), len(self._genotypes)), dtype=np.float32)
        for start in range(0, len(columns), _BATCH):
            numbers, coded = self._read_batch(columns[start : start + _BATCH])
            dosages[start : start + _BATCH] = _adjust(_to_unit_length(numbers), self._basis)
            for code, names in coded.items():
                self.coded[code] += names
        return dosages

    def _read_batch(self, columns: pd.Index | slice) -> tuple[np.ndarray, dict]:
        table = read_cells(self._genotypes.iloc[:, columns], None)
        convert_to_dosages(table, list(table.labels))
        table.clear_codes(genotypes=range(len(table.names)), known=self._known)
        return table.numbers, table.coded


def cis_instruments(
    expression: Any,
    genotypes: Any,
    gene_positions: Any,
    snp_positions: Any,
    *,
    window: float = 1_000_000,
    fdr: float = 0.05,
    covariates: Any = None,
    n_covariates: int | None = None,
    random_state: int | np.random.RandomState | None = 0,
) -> pd.DataFrame:
    """Find each gene's best SNP within a window, and keep those that pass an FDR.

    Each gene is turned into normal scores and correlated with the dosages of its SNPs. The best
    SNP's p-value is corrected for the number of SNPs and their linkage, by Hunter's bound. The
    Benjamini-Hochberg procedure is then applied across genes.

    Parameters
    ----------
    expression : DataFrame, AnnData or array-like of shape (n_rows, n_genes)
        One column for each gene. A gene is tested on the rows where it is observed.
    genotypes : DataFrame, AnnData or array-like of shape (n_rows, n_snps)
        Dosages, their residuals, or calls such as "AG". A missing one, or a code for one such
        as -9 or "./.", counts as the SNP's mean. Rows are matched to those of ``expression``
        by label.
    gene_positions, snp_positions : DataFrame
        The columns ``chromosome``, and ``position`` or ``start`` and ``end``, with the names in
        the index or in another column. Common short headers, such as ``chr`` and ``pos``, work
        too. A Series or dict of positions stands for a single chromosome.
    window : float, default=1_000_000
        The greatest distance from a gene's position, or from either of its ends.
    fdr : float, default=0.05
        The expected share of kept genes that have no true eQTL. 1 keeps every tested gene.
    covariates : DataFrame or array-like of shape (n_rows, n_covariates), default=None
        Numeric or categorical columns to adjust the normal scores and the dosages for. For an
        AnnData, the names of columns of its ``obs`` will do.
    n_covariates : int, default=None
        The degrees of freedom regressed out of the tables beforehand. None takes those that a
        :class:`~skdag.preprocessing.Residualizer` has recorded in either DataFrame, or else 0.
        Give the number for residuals that come from a file or another program.
    random_state : int, RandomState or None, default=0
        Breaks ties in expression, which keeps the test valid for genes that are mostly zero.

    Returns
    -------
    instruments : DataFrame
        One row for each kept gene, the most significant first, ready for ``instruments=``:
        ``gene`` and ``snp``; their signed ``distance`` and ``correlation``; the window's
        ``n_snps``; the pair's ``nominal_p_value``; the gene's corrected ``p_value``; its ``fdr``.

    Examples
    --------
    >>> import numpy as np, pandas as pd
    >>> from skdag.eqtl import cis_instruments
    >>> rng = np.random.default_rng(0)
    >>> genotypes = pd.DataFrame(rng.binomial(2, 0.3, (200, 3)), columns=["rs1", "rs2", "rs3"])
    >>> expression = pd.DataFrame(rng.normal(size=(200, 2)), columns=["A", "B"])
    >>> expression["A"] += genotypes["rs2"]
    >>> genes, snps = {"A": 100, "B": 900}, {"rs1": 50, "rs2": 150, "rs3": 950}
    >>> cis_instruments(expression, genotypes, genes, snps, window=100)[["gene", "snp"]]
      gene  snp
    0    A  rs2
    """
    check_scalar(window, "window", Real, min_val=0)
    check_scalar(fdr, "fdr", Real, min_val=0, max_val=1)
    if is_annotated(expression) and _are_names(covariates):
        check_names(name_list(covariates), expression.obs.columns.tolist(), "covariates")
        covariates = expression.obs[name_list(covariates)]
    expression, genotypes = unpack(expression), unpack(genotypes)
    if n_covariates is None:
        n_covariates = max(removed_degrees(expression), removed_degrees(genotypes))
    given, expression = expression, read_frame(expression)
    genotypes = align_rows(read_frame(genotypes), expression, "genotypes")
    check_scalar(
        n_covariates, "n_covariates", Integral, min_val=0, max_val=len(expression) - MIN_ROWS
    )
    genes = read_positions(gene_positions, expression.columns, "gene_positions")
    snps = read_positions(snp_positions, genotypes.columns, "snp_positions")
    genes, snps = match_chromosomes(genes, snps)
    rng = check_random_state(random_state)
    numbers = read_numbers(expression.iloc[:, genes.index])
    removal = read_removal(given, expression.index, expression.columns[genes.index], numbers)
    numbers[removal.restored_columns] = removal.restored
    known = CovariateBasis.of(read_columns(covariates, expression, "covariates"))
    basis = basis_with_intercept(np.hstack([removal.basis, known]))
    n_covariates += basis.shape[1] - basis_with_intercept(removal.basis).shape[1]
    scores = _adjust(_normal_scores(numbers, rng), basis)

    hits: list[Hit] = []
    reader = _DosageReader(genotypes, basis)
    for chromosome, own_snps in snps.sort_values("start", kind="stable").groupby("chromosome"):
        is_own = (genes["chromosome"] == chromosome).to_numpy()
        if is_own.any():
            hits += _scan(scores[is_own], genes[is_own], reader, own_snps, window, n_covariates)
    warn_of_codes(reader.coded)
    if not hits:
        raise ValueError(
            f"No gene that varies has a SNP that varies within window={window}. Check that both "
            "tables of positions use the same chromosome names, units and genome build."
        )
    table = pd.DataFrame(hits).sort_values(["p_value", "gene"], ignore_index=True)
    table["gene"], table["snp"] = expression.columns[table["gene"]], genotypes.columns[table["snp"]]
    table["fdr"] = false_discovery_control(table["p_value"])
    return table[table["fdr"] <= fdr]


def _are_names(covariates: Any) -> bool:
    return isinstance(covariates, str | list | tuple) and all(
        isinstance(c, str) for c in covariates
    )


def _normal_scores(numbers: np.ndarray, rng: np.random.RandomState) -> np.ndarray:
    """Replace each row by normal scores of unit length, or by NaN if it is constant."""
    scores = np.full(numbers.shape, np.nan, dtype=np.float32)
    shuffled = rng.permutation(numbers.shape[1])
    counts = np.count_nonzero(~np.isnan(numbers), axis=1)
    counts[~(np.fmax.reduce(numbers, axis=1) > np.fmin.reduce(numbers, axis=1))] = 0
    for count in np.unique(counts[counts > 0]):
        genes = np.flatnonzero(counts == count)[:, None]
        quantiles = ndtri((np.arange(count) + 0.5) / count)
        order = np.argsort(numbers[genes, shuffled], axis=1)[:, :count]
        scores[genes, shuffled[order]] = quantiles / np.linalg.norm(quantiles)
    return scores


def _adjust(columns: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """Regress the basis out of centred rows of unit length. What it explains in full is zero."""
    if basis.shape[1] == 1:
        return columns
    left = columns - project(columns, basis) @ basis.T
    lengths = np.sqrt(np.nansum(left**2, axis=1, keepdims=True))
    return (left / np.where(lengths > 1e-4, lengths, np.inf)).astype(columns.dtype)


def _scan(
    scores: np.ndarray,
    genes: pd.DataFrame,
    reader: _DosageReader,
    snps: pd.DataFrame,
    window: float,
    n_covariates: int,
) -> Iterator[Hit]:
    """Test the genes of one chromosome, whose SNPs are sorted by position."""
    dosages = reader.read(snps.index)
    varies = dosages.any(axis=1)
    dosages, columns, positions = (
        dosages[varies],
        snps.index[varies],
        snps["start"].to_numpy()[varies],
    )
    linkage = Linkage.measure(dosages)
    for (gene, start, end), own in zip(genes[["start", "end"]].itertuples(), scores, strict=True):
        near = slice(
            positions.searchsorted(start - window), positions.searchsorted(end + window, "right")
        )
        observed = ~np.isnan(own)
        n_snps, dimension = near.stop - near.start, int(observed.sum()) - 1 - n_covariates
        if not n_snps or dimension + 1 < MIN_ROWS:
            continue
        correlations = _correlate(dosages[near], own, observed)
        distances = positions[near] - positions[near].clip(start, end)
        best = _strongest(correlations, distances)
        correlation = float(correlations[best])
        nominal = single_p_value(correlation, dimension)
        # Linkage was measured on all rows, so with fewer it is Bonferroni's bound that holds.
        p_value = (
            linkage.p_value(near, correlation, dimension)
            if observed.all()
            else min(nominal * n_snps, 1.0)
        )
        yield Hit(
            gene, columns[near.start + best], distances[best], n_snps, correlation, nominal, p_value
        )


def _to_unit_length(dosages: np.ndarray) -> np.ndarray:
    """Centre and scale each row in place. Missing cells and constant rows become zero."""
    dosages -= np.fmin.reduce(dosages, axis=1)[:, None]  # exactly zero if constant
    is_missing = np.isnan(dosages)
    dosages[is_missing] = 0
    counts = dosages.shape[1] - np.count_nonzero(is_missing, axis=1)
    dosages -= (dosages.sum(axis=1) / np.maximum(counts, 1))[:, None]
    dosages[is_missing] = 0
    lengths = np.sqrt(np.vecdot(dosages, dosages))
    dosages /= np.where(lengths > 0, lengths, 1)[:, None]
    return dosages


def _correlate(dosages: np.ndarray, scores: np.ndarray, observed: np.ndarray) -> np.ndarray:
    if observed.all():
        return dosages @ scores
    # The share of each SNP's unit variance that lies within the observed rows.
    lost = dosages[:, ~observed]
    shares = 1 - np.vecdot(lost, lost) - lost.sum(axis=1) ** 2 / np.count_nonzero(observed)
    return (
        dosages @ np.where(observed, scores, 0) / np.sqrt(np.where(shares > 1e-4, shares, np.inf))
    )


def _strongest(correlations: np.ndarray, distances: np.ndarray) -> int:
    """Return the best SNP, and of several in perfect linkage the nearest."""
    sizes = np.abs(correlations)
    tied = np.flatnonzero(sizes >= sizes.max() - 1e-6)
    return int(tied[np.abs(distances[tied]).argmin()])
