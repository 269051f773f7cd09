"""Resolve ``instruments=`` to columns, and read genotypes as dosages."""

import re
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from skdag._input.frames import read_frame
from skdag._input.layout import check_columns
from skdag._input.names import listing, warn
from skdag._input.table import Table
from skdag._input.text import is_number

Pair = tuple[Hashable, Hashable]

_GENE_HEADER = re.compile(r"gene|phenotype|probe|trait|target|transcript|feature|^pid$", re.I)
_SNP_HEADER = re.compile(r"snp|variant|instrument|marker|qtl|^rs_?id|^sid$", re.I)
_VCF_CALL = re.compile(r"\d+([/|]\d+)*")


def read_instruments(instruments: Any, frame: pd.DataFrame) -> dict[Hashable, list[Hashable]]:
    """Return each gene's instruments, from a mapping or a gene/SNP table, as columns of X."""
    if instruments is None or (isinstance(instruments, list | tuple) and not instruments):
        return {}
    if isinstance(instruments, Mapping | pd.Series):
        known = set(frame.columns)
        pairs = [(gene, snp) for gene, own in instruments.items() for snp in _listed(own, known)]
        check_columns(instruments.keys(), frame, "instruments")
    elif np.ndim(instruments) == 2:
        pairs = _usable(_read_pairs(read_frame(instruments), frame), frame)
    else:
        raise TypeError(
            "instruments must map each gene to its column or columns, or be a table with a gene "
            f"and a SNP column; got {instruments!r}."
        )
    check_columns((name for pair in pairs for name in pair), frame, "instruments")
    resolved: dict[Hashable, list[Hashable]] = {}
    for gene, snp in dict.fromkeys(pairs):
        resolved.setdefault(gene, []).append(snp)
    both = list(dict.fromkeys(snp for _, snp in pairs if snp in resolved))
    if both:
        raise ValueError(
            f"instruments names {listing(both)} both as a gene and as an instrument. An instrument "
            "is not a node: remove one of the two roles."
        )
    return resolved


def idle_instruments(instruments: Any, frame: pd.DataFrame) -> set[Hashable]:
    """Return the columns of X that a table gives only to genes that X lacks. They are no nodes."""
    if isinstance(instruments, Mapping | pd.Series) or np.ndim(instruments) != 2:
        return set()
    pairs, known = _read_pairs(read_frame(instruments), frame), set(frame.columns)
    return {snp for _, snp in pairs if snp in known} - {snp for g, snp in pairs if g in known}


def _usable(pairs: list[Pair], frame: pd.DataFrame) -> list[Pair]:
    """Keep the pairs of a genome-wide table that X has, unless it has none."""
    known = set(frame.columns)
    usable = [pair for pair in pairs if known.issuperset(pair)]
    served = {gene for gene, _ in usable}
    lost = [
        gene for gene in dict.fromkeys(g for g, _ in pairs) if gene in known and gene not in served
    ]
    if usable and lost:
        warn(
            f"X has none of the SNPs that instruments lists for {listing(lost, limit=10)}, so "
            "those genes have no instrument. Add the genotypes to X to use them."
        )
    return usable or pairs


def _listed(own: Any, columns: set[Hashable]) -> list[Hashable]:
    is_name = isinstance(own, str) or (isinstance(own, tuple) and own in columns)
    if isinstance(own, Iterable) and not is_name:
        return sorted(own, key=str) if isinstance(own, set | frozenset) else list(own)
    return [] if own is None or own is pd.NA or own != own else [own]


def _read_pairs(table: pd.DataFrame, frame: pd.DataFrame) -> list[Pair]:
    """Find the gene and the SNP column of a table, by their headers or else by their contents."""
    if table.empty:
        return []
    if table.shape[1] == 1 or table.index.name is not None:
        table = table.reset_index(allow_duplicates=False)
    shares = table.isin(set(frame.columns)).mean()
    by_share = shares.sort_values(ascending=False, kind="stable").index.tolist()
    headers = [header for header in by_share if not pd.api.types.is_float_dtype(table[header])]
    snps = [header for header in headers if _SNP_HEADER.search(str(header))]
    genes = [h for h in headers if _GENE_HEADER.search(str(h)) and h not in snps]
    if genes and snps and (shares[[genes[0], snps[0]]].min() > 0 or shares.max() == 0):
        gene, snp = genes[0], snps[0]
    elif len(headers) >= 2:
        gene, snp = _tell_apart(table[headers[:2]], frame)
    else:
        raise ValueError(
            f"instruments needs a gene and a SNP column, but has {listing(table.columns)}."
        )
    return list(table[[gene, snp]].dropna().itertuples(index=False, name=None))


def _tell_apart(table: pd.DataFrame, frame: pd.DataFrame) -> Sequence[Hashable]:
    """Return the two headers with the gene's first: genotypes take fewer values than genes."""
    table = table.dropna()
    if (is_usable := table.isin(set(frame.columns)).all(axis=1)).any():
        table = table[is_usable]
    check_columns(table.to_numpy().ravel().tolist(), frame, "instruments")
    first, second = table.columns
    if _GENE_HEADER.search(str(first)) or _SNP_HEADER.search(str(second)):
        return first, second
    if _GENE_HEADER.search(str(second)) or _SNP_HEADER.search(str(first)):
        return second, first
    variety = [frame[table[h].dropna().unique()[:50]].nunique().median() for h in (first, second)]
    if max(variety) < 2 * min(variety):
        raise ValueError(
            f"It is unclear which of the columns {first!r} and {second!r} of instruments holds "
            "the genes. Name them 'gene' and 'snp'."
        )
    return (first, second) if variety[0] > variety[1] else (second, first)


def convert_to_dosages(table: Table, instruments: Iterable[int]) -> None:
    """Replace the level codes of instruments that came as labels by dosages."""
    for column in table.labels.keys() & instruments:
        labels, codes = table.labels[column], table.numbers[column]
        dosages = _dosages(table.names[column], labels.spellings)
        is_observed = ~np.isnan(codes)
        codes[is_observed] = dosages[codes[is_observed].astype(int)]
        table.labels[column] = labels._replace(numbers=dosages)


def _dosages(name: Hashable, spellings: list[str]) -> np.ndarray:
    if all(map(is_number, spellings)):
        return np.array(spellings, dtype=np.float64)
    calls = [re.sub(r"[/|:_ ]", "", spelling) for spelling in spellings]
    alleles = sorted(set("".join(calls)))
    if len(alleles) <= 2 and all(len(call) == 2 and call.isalnum() for call in calls):
        return np.array([call.count(alleles[-1]) for call in calls], dtype=np.float64)
    if all(map(_VCF_CALL.fullmatch, spellings)):  # any alternative allele counts
        copies = [np.array(re.split("[/|]", spelling), dtype=int) for spelling in spellings]
        return np.array([2 * np.mean(own > 0) for own in copies])
    if len(spellings) <= 2:
        return np.arange(len(spellings), dtype=np.float64)
    raise ValueError(
        f"Instrument {name!r} holds {listing(spellings, limit=6)}, which are neither dosages nor "
        "calls of two alleles. Recode it as the count of one allele, with NaN for no call."
    )
