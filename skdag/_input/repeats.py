"""Find rows that repeat beyond chance, as after a careless join or oversampling.

Where rows of categories or rounded numbers coincide by chance, others almost coincide, however
dependent the columns are. So copies show as rows that match exactly while nothing else comes near.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype
from pandas.util import hash_pandas_object

from skdag._input.names import warn
from skdag.data._sample import thinned

_HARMLESS = 0.01  # a share of repeats too small to matter
_MIN_DISTINCT = 8
_MAX_IDENTIFIERS = 3
_N_PROBES = 15
_FAR = 4  # columns; a level of a one-hot block, or a column and its recoding, changes two


def merge_repeats(
    tables: Sequence[pd.DataFrame], rows: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Keep the first of each set of copies among ``rows``, with the weight of them all."""
    hashes = _hash_cells(tables, rows)
    if not hashes:
        return rows, weights
    kinds = pd.factorize(_combine(hashes))[0]
    _, firsts, counts = np.unique(kinds, return_index=True, return_counts=True)
    cells = np.array([pd.factorize(column[firsts])[0] for column in hashes])
    # One row that stands out by its count is a placeholder, or a real mass such as all zeros.
    is_mass = counts > 10 * np.quantile(counts, 0.75)
    is_zero = is_mass.copy()
    is_zero[is_mass] = _are_zero(tables, rows[firsts[is_mass]])
    if not (_are_stacked(counts) or are_copies(cells[:, ~is_zero], counts[~is_zero])):
        return rows, weights

    totals = np.bincount(kinds, weights[rows])
    totals = totals * np.where(is_mass, np.median(counts) / counts, 1)
    merged, kept = weights.copy(), np.union1d(firsts, np.flatnonzero(is_zero[kinds]))
    merged[rows[firsts[~is_zero]]] = totals[~is_zero]
    warn(
        f"{len(rows) - len(kept):,} of the {len(rows):,} rows are exact repeats of others, which "
        "chance cannot explain. A repeat is no new evidence, so each set counts as one row with a "
        "weight. Drop the repeats to silence this warning."
    )
    return rows[kept], merged


def _hash_cells(tables: Sequence[pd.DataFrame], rows: np.ndarray) -> list[np.ndarray]:
    """Hash each column but the identifiers. Return none once the rows prove to be distinct."""
    hashes: list[np.ndarray] = []
    n_identifiers, n_enough = 0, (1 - _HARMLESS) * len(rows)
    for table in tables:
        for position in np.argsort([dtype.kind != "f" for dtype in table.dtypes], kind="stable"):
            cells = table.iloc[:, position]
            if infer_dtype(cells).startswith(("mixed", "unknown")):
                cells = cells.astype(str)  # or a list in a cell would fail here, unexplained
            own = hash_pandas_object(cells, index=False).to_numpy()[rows]
            if len(pd.unique(own)) == len(rows):
                is_measured = cells.dtype.kind == "f" and (cells != cells.round()).any()
                if is_measured or (n_identifiers := n_identifiers + 1) > _MAX_IDENTIFIERS:
                    return []
                continue
            hashes.append(own)
            if len(hashes).bit_count() == 1 and len(pd.unique(_combine(hashes))) >= n_enough:
                return []
    return hashes if hashes and len(pd.unique(_combine(hashes))) < n_enough else []


def _combine(hashes: list[np.ndarray]) -> np.ndarray:
    combined = np.zeros_like(hashes[0])
    for own in hashes:
        combined = combined * np.uint64(1_000_003) + own
    return combined


def _are_zero(tables: Sequence[pd.DataFrame], rows: np.ndarray) -> np.ndarray:
    """Tell which rows hold zero or nothing in most of their numeric cells."""
    numbers = [
        table.iloc[rows].select_dtypes("number").to_numpy(float, na_value=0) for table in tables
    ]
    is_zero = np.hstack(numbers) == 0
    return 2 * is_zero.sum(axis=1) >= is_zero.shape[1]


def _are_stacked(counts: np.ndarray) -> bool:
    """Tell whether a whole table is there several times. By chance, some rows would occur once."""
    n_times = np.gcd.reduce(counts)
    return bool(n_times > 1 and np.count_nonzero(counts == n_times) > 2 * _MIN_DISTINCT)


def are_copies(cells: np.ndarray, counts: np.ndarray) -> bool:
    """Judge the distinct rows, given as codes with one column a row, by how often each occurs."""
    repeated = np.flatnonzero(counts > 1)
    if len(counts) < _MIN_DISTINCT or counts.sum() - len(counts) < max(_HARMLESS * counts.sum(), 2):
        return False
    shares = [np.bincount(column) / len(column) for column in cells]
    # A single cell is worth the log of the rows at most, and its value may repeat by rounding.
    is_alone, enough = [], 1.3 * np.log(len(counts))
    for row in repeated[thinned(len(repeated), _N_PROBES)]:
        differs = cells != cells[:, [row]]
        differs[:, row] = True
        # How unlikely each other row was to match in the cells where it does not.
        surprises = -np.log([own[code] for own, code in zip(shares, cells[:, row], strict=True)])
        is_far = differs.sum(axis=0) >= _FAR
        is_alone.append((is_far | (surprises @ differs > enough)).all())
    return bool(np.mean(is_alone) > 2 / 3)
