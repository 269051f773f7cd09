"""Read where genes and SNPs lie."""

import re
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from skdag._input import read_frame
from skdag._input.names import listing, warn
from skdag._input.table import read_like
from skdag._input.text import spelling

_HEADERS = {
    "chromosome": re.compile(r"#?(chr|chrom|chromosome(_name)?|contig|seqnames?)", re.I),
    "start": re.compile(r"pos|(bp_)?position|bp|tss|left|(chrom|gene_)?start(_position)?", re.I),
    "end": re.compile(r"right|stop|(chrom|gene_)?end(_position)?", re.I),
}
_SYNONYMS = {"M": "MT", "XY": "X", "PAR1": "X", "PAR2": "X"}
_HUMAN_NUMBERS = {"23": "X", "24": "Y", "25": "X", "26": "MT"}  # PLINK's; 25 is pseudoautosomal
_MITOCHONDRIAL_LENGTH = 16_571


def read_positions(positions: Any, names: pd.Index, source: str) -> pd.DataFrame:
    """Return ``chromosome``, ``start`` and ``end``, indexed by the place of each known name."""
    if isinstance(positions, Mapping):
        positions = pd.Series(positions)
    if isinstance(positions, pd.Series):
        positions = positions.to_frame("position")
    table = read_frame(positions)
    headers = _find_headers(table)
    table = _index_by_name(table, names, set(headers.values()), source).reindex(names)
    # A column that is not understood may well hold the chromosomes.
    if "start" not in headers or ("chromosome" not in headers and table.shape[1] > len(headers)):
        raise ValueError(
            f"{source} needs the columns 'chromosome' and 'position', or 'chromosome', 'start' "
            f"and 'end'; it has {listing(table.columns, 10)}."
        )
    ends = read_like(table[[headers["start"], headers.get("end", headers["start"])]], labels={})
    located = pd.DataFrame({"chromosome": "", "start": ends.min(axis=0), "end": ends.max(axis=0)})
    if "chromosome" in headers:
        codes, labels = pd.factorize(table[headers["chromosome"]])
        plain = [spelling(label).upper().removeprefix("CHR").lstrip("0") for label in labels]
        plain = [_SYNONYMS.get(name, name) for name in plain]
        located["chromosome"] = np.array([*plain, None])[codes]
    is_unknown = located.isna().any(axis=1)
    if is_unknown.any():
        warn(f"{source} does not place {listing(names[is_unknown], 5)}, which are left out.")
    return located[~is_unknown]


def match_chromosomes(genes: pd.DataFrame, snps: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Give both tables the same names for X, Y and MT, and warn of those left without SNPs."""
    genes, snps = _with_letters(genes, snps), _with_letters(snps, genes)
    own, covered = (set(table["chromosome"].unique()) for table in (genes, snps))
    letters = (own ^ covered) & set(_HUMAN_NUMBERS.values())
    if own & covered and letters and own - covered and covered - own:
        warn(
            f"Only genes lie on chromosomes {listing(sorted(own - covered), 5)}, and only SNPs on "
            f"{listing(sorted(covered - own), 5)}. If any are the same, give them one name."
        )
    return genes, snps


def _with_letters(table: pd.DataFrame, other: pd.DataFrame) -> pd.DataFrame:
    """Read 23 to 26 as PLINK does, unless either table shows that they are autosomes."""
    own, others = set(table["chromosome"].unique()), set(other["chromosome"].unique())
    letters, numbers = set(_HUMAN_NUMBERS.values()), _HUMAN_NUMBERS.keys()
    has_more = any(name.isdigit() and int(name) > 26 for name in own)
    has_autosomes = any(name.isdigit() and int(name) > 22 for name in others)
    if has_more or has_autosomes or {"X", "23"} <= own or not (others & letters and own & numbers):
        return table
    names = dict(_HUMAN_NUMBERS)
    if table.loc[table["chromosome"] == "25", "end"].max() <= _MITOCHONDRIAL_LENGTH:
        names["25"] = "MT"  # as programs without a pseudoautosomal code number it
    return table.assign(chromosome=table["chromosome"].replace(names))


def _find_headers(table: pd.DataFrame) -> dict[str, Hashable]:
    return {
        role: header
        for header in reversed(table.columns)  # so that the first match wins
        for role, pattern in _HEADERS.items()
        if pattern.fullmatch(str(header).strip())
    }


def _index_by_name(
    table: pd.DataFrame, names: pd.Index, taken: set[Hashable], source: str
) -> pd.DataFrame:
    """Index the table by whichever of its spare columns, or its own index, has the most names."""
    spare = [header for header in table if header not in taken]
    keys = [*(table[header] for header in spare), table.index]
    is_named = [names.get_indexer(key) >= 0 for key in keys]
    best = int(np.argmax([found.sum() for found in is_named]))
    table = (table.set_index(spare[best]) if best < len(spare) else table)[is_named[best]]
    if table.empty:
        raise ValueError(
            f"{source} has none of the names {listing(names[:5])}. Put them in its index or in "
            "a column, and check that the data have one row for each sample."
        )
    if table.index.has_duplicates:
        repeated = table.index[table.index.duplicated()].unique()
        raise ValueError(
            f"{source} lists {listing(repeated, 5)} more than once. Keep one row each."
        )
    return table
