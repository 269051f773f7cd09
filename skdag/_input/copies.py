"""Find columns that repeat another: a copy, a multiple, a monotone function or a recoding.

Two such columns rise and fall, or change and stay, between the same successive rows. That pattern
proposes pairs without comparing every column with every other; each pair is then checked in full.
"""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from scipy.special import gammaln

from skdag._input.limits import MAX_LEVELS
from skdag._input.table import Table

_ODDS = np.log(1000)  # against any match in the whole table arising by chance
_CURVE_EVIDENCE = 100  # nats; in few rows, close correlation alone can give equal ranks
_MAX_RIVALS = 8  # columns with the same pattern that a column is compared with
_MAX_GAP_PAIRS = 4_000_000


def find_copies(
    table: Table, columns: np.ndarray, is_categorical: np.ndarray, is_instrument: np.ndarray
) -> dict[int, int]:
    """Map each redundant column to the earliest of ``columns`` that it repeats."""
    needed = _ODDS + 2 * np.log(len(table.names))
    originals: dict[int, int] = {}
    for kept, other in _proposals(table, columns, is_categorical):
        if other in originals or kept in originals:
            continue
        first, second = table.numbers[[kept, other]]
        is_shared = ~np.isnan(first + second)
        if is_shared.sum() < table.n_observed[[kept, other]].min() / 2:
            continue
        first, second = first[is_shared], second[is_shared]
        # Identical instruments are one regressor, whether by linkage or by chance.
        is_moot = is_instrument[other] and is_shared.sum() == table.n_observed[[kept, other]].max()
        evidence = np.inf if is_moot else log_arrangements(np.unique_counts(first).counts)
        if is_categorical[kept] or is_categorical[other]:
            is_copy = is_recoding(first, second)
        else:
            may_curve = evidence > _CURVE_EVIDENCE and not is_instrument[other]
            is_copy = _is_multiple(first, second) or (may_curve and _is_monotone(first, second))
        if is_copy and evidence > needed:
            originals[other] = kept
    return originals


def _proposals(
    table: Table, columns: np.ndarray, is_categorical: np.ndarray
) -> list[tuple[int, int]]:
    """Return pairs of columns with matching patterns, each pair and the list in their order."""
    later, earlier = table.numbers[:, 1:], table.numbers[:, :-1]
    slopes = (later > earlier).view(np.int8) - (later < earlier).view(np.int8)
    continuous = columns[~is_categorical[columns]]
    pairs = list(_matches(table, continuous, slopes[continuous]))
    discrete = columns[table.n_distinct[columns] <= MAX_LEVELS]
    discrete = discrete[
        table.n_distinct[discrete] <= table.n_distinct[is_categorical].max(initial=0)
    ]
    changes = np.abs(slopes[discrete]) - (later[discrete] == earlier[discrete])
    pairs += _matches(table, discrete, changes)
    rank = {column: k for k, column in enumerate(columns.tolist())}
    ranked = sorted({(min(rank[a], rank[b]), max(rank[a], rank[b])) for a, b in pairs})
    return [(int(columns[a]), int(columns[b])) for a, b in ranked]


def _matches(table: Table, columns: np.ndarray, patterns: np.ndarray) -> Iterator[tuple[int, int]]:
    """Pair columns whose patterns of 1 and -1 are equal or opposite wherever neither is 0."""
    leading = patterns[np.arange(len(patterns)), (patterns != 0).argmax(axis=1)]
    rivals: dict[bytes, list[int]] = defaultdict(list)
    for column, pattern in zip(columns.tolist(), patterns * leading[:, None], strict=True):
        same = rivals[pattern.tobytes()]
        yield from ((rival, column) for rival in same[:_MAX_RIVALS])
        same.append(column)

    # Missing cells in different rows defeat the look-up, and call for products of patterns.
    gapped = np.flatnonzero(table.n_observed[columns] < table.numbers.shape[1])
    if 0 < len(gapped) * len(columns) <= _MAX_GAP_PAIRS:
        signs = patterns[:, :1000].astype(np.float32)
        agreed, compared = np.abs(signs[gapped] @ signs.T), np.abs(signs[gapped]) @ np.abs(signs).T
        agreed[np.arange(len(gapped)), gapped] = 0
        agreed[agreed < compared] = 0
        for column, row in zip(columns[gapped].tolist(), agreed, strict=True):
            found = np.flatnonzero(row)
            best = found[np.argsort(-row[found], kind="stable")[:_MAX_RIVALS]]
            yield from ((rival, column) for rival in columns[best].tolist())


def log_arrangements(counts: np.ndarray) -> float:
    """Return the log of the number of distinct columns that have these counts of their values."""
    return float(gammaln(counts.sum() + 1) - gammaln(counts + 1).sum())


def is_recoding(first: np.ndarray, second: np.ndarray) -> bool:
    """Tell whether two complete columns determine each other."""
    return len(np.unique(first)) == len(np.unique(second)) == len(np.unique(first + 1j * second))


def _is_multiple(first: np.ndarray, second: np.ndarray) -> bool:
    """Tell whether one column is the other shifted and scaled, up to float32 rounding."""
    low, high = first.argmin(), first.argmax()
    if second[low] == second[high]:
        return False
    along_first, along_second = ((x - x[low]) / (x[high] - x[low]) for x in (first, second))
    # Measured against a typical step from the median, so that one huge cell hides nothing.
    from_median = np.abs(along_first - np.median(along_first))
    tolerance = 1e-5 * (from_median + np.median(from_median)) + 1e-12
    errors = along_first - along_second
    return bool(np.all(np.abs(errors - np.median(errors)) <= tolerance))


def _is_monotone(first: np.ndarray, second: np.ndarray) -> bool:
    steps = np.diff(second[np.argsort(first)])
    return bool(np.all(steps >= 0) or np.all(steps <= 0)) and is_recoding(first, second)
