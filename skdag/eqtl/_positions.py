"""Read where genes and SNPs lie."""

import re
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from skdag._columns import read_numbers
from skdag._input import read_frame
from skdag._input.names import listing, warn
from skdag._input.text import spelling

_HEADERS = {
    "chromosome": re.compile(r"#?(chr|chrom|chromosome(_name)?|contig|seqnames?)", re.I),
    "start": re.compile(r"pos|position|bp|tss|left|(chrom|gene_)?start(_position)?", re.I),
    "end": re.compile(r"right|stop|(chrom|gene_)?end(_position)?", re.I),
}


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
    ends = read_numbers(table[[headers["start"], headers.get("end", headers["start"])]])
    located = pd.DataFrame({"chromosome": "", "start": ends.min(axis=0), "end": ends.max(axis=0)})
    if "chromosome" in headers:
        codes, labels = pd.factorize(table[headers["chromosome"]])
        plain = [spelling(label).upper().removeprefix("CHR") for label in labels]
        located["chromosome"] = np.array([*plain, None])[codes]
    is_unknown = located.isna().any(axis=1)
    if is_unknown.any():
        warn(f"{source} does not place {listing(names[is_unknown], 5)}, which are left out.")
    return located[~is_unknown]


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
