"""Find the columns that are counts, and those of them that share a sequencing depth.

Arrays hold one column a row.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from skdag._input.table import Table
from skdag._input.text import MAX_REPEATED
from skdag.data._sample import thinned

_EVIDENCE = 3.0  # nats
_NEAR_ZERO = 20  # a column that stays above this has too little counting noise for it to matter
_MIN_READS = 10  # with fewer, a depth cannot be told from edges among them
_GROUP_SIZE, _MAX_GROUPS, _MAX_RIVALS = 30, 20, 5
# A depth gives any two of k counts a partial correlation of up to 1 / (k - 1). Simulated reads have
# 0.25 to 1 of that, and a lower quartile of correlations near their median. Chains have up to 0.25.
_SHARE, _SHARE_IF_EVEN, _UNEVENNESS = 0.5, 0.1, 0.4
_LEAST_Z = 4.0
_MAX_ROWS = 20_000  # more would change no decision


class Counts(NamedTuple):
    """Masks over a table's columns."""

    is_count: np.ndarray
    is_read: np.ndarray  # a count in proportion to its row's depth


def find_counts(table: Table, is_node: np.ndarray, declared: Mapping[int, str]) -> Counts:
    """Tell which columns are counts. Only nodes can be, and ``declared`` settles some."""
    is_count, is_read, is_declared = np.zeros((3, len(table.names)), dtype=bool)
    is_declared[[column for column, kind in declared.items() if kind == "count"]] = True
    is_declared &= is_node
    is_open = is_node & ~np.isin(np.arange(len(is_node)), [*declared, *table.labels])
    is_natural = table.is_whole & (table.extremes[0] >= 0)
    for column in np.flatnonzero(is_declared & ~is_natural & (table.n_observed > 0)):
        cells = table.numbers[column]
        raise ValueError(
            f"kinds calls {table.names[column]!r} a count, but it holds "
            f"{cells[np.argmax((cells < 0) | (cells % 1 > 0))]:g}, which is not a whole number "
            "from zero up. Make it 'continuous', or leave it out of kinds."
        )
    columns = np.flatnonzero((is_open | is_declared) & is_natural & (table.n_distinct > 1))
    if not len(columns):
        return Counts(is_declared, is_read)

    rows = thinned(table.numbers.shape[1], _MAX_ROWS)
    numbers, lows = table.numbers[columns, rows], table.extremes[0][columns]
    means, dispersions, gains = _describe(numbers)
    # No negative binomial varies less than a Poisson.
    too_even = np.minimum(dispersions, 1)
    misfits = numbers.shape[1] * (too_even - 1 - np.log(too_even)) / 2
    gains -= misfits
    has_shape = (gains > _EVIDENCE) & (table.n_distinct[columns] > MAX_REPEATED)
    is_count[columns] = has_shape & (lows <= np.minimum(means / 2, _NEAR_ZERO))

    # Of many columns, each need only lean toward a count.
    leans = (gains > 0) & (dispersions > 1) & (table.n_distinct[columns] > MAX_REPEATED)
    telling = np.flatnonzero(leans | is_declared[columns])
    if len(telling) >= _MIN_READS:
        telling = telling[np.argsort(-means[telling], kind="stable")][: _GROUP_SIZE * _MAX_GROUPS]
        shares = numbers[telling] / (means * np.maximum(dispersions / means, 1))[telling, None]
        depths = _centred(shares).sum(axis=0) + np.nanmean(shares, axis=1).sum()
        others = np.delete(table.numbers[:, rows], columns[leans | is_declared[columns]], axis=0)
        if _share_a_depth(numbers[telling], others, depths):
            follows = _gains_of_depth(numbers, means, depths) > -_EVIDENCE
            is_read[columns] = follows & (misfits < 2 * _EVIDENCE)
    return Counts(is_count | is_read | is_declared, is_read)


def _centred(numbers: np.ndarray) -> np.ndarray:
    """Subtract each column's mean, and put zero in its missing cells."""
    is_seen = ~np.isnan(numbers)
    means = np.sum(numbers, axis=1, where=is_seen) / np.maximum(is_seen.sum(axis=1), 1)
    return np.where(is_seen, numbers - means[:, None], 0)


def _normalized(numbers: np.ndarray) -> np.ndarray:
    centred = _centred(numbers)
    return centred / np.maximum(np.linalg.norm(centred, axis=1, keepdims=True), 1e-300)


def _describe(numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return means, variances over means, and log-likelihood ratios of a count against a normal.

    The ratio is the first term of an Edgeworth series, around the skewness that a negative binomial
    of this mean and variance has.
    """
    n_rows, centred = np.maximum(np.sum(~np.isnan(numbers), axis=1), 1), _centred(numbers)
    means = np.maximum(np.nansum(numbers, axis=1) / n_rows, 1e-9)
    spreads = np.sqrt(np.maximum(np.vecdot(centred, centred) / n_rows, 1e-9))
    centred /= spreads[:, None]
    skewness = np.einsum("ij,ij,ij->i", centred, centred, centred) / n_rows
    dispersions = spreads**2 / means
    # The series holds up to a skewness of about one, which is evidence enough.
    expected = np.minimum((2 * np.maximum(dispersions, 1) - 1) / spreads, 1)
    return means, dispersions, n_rows * expected * (2 * skewness - expected) / 12


def _share_a_depth(counts: np.ndarray, others: np.ndarray, depths: np.ndarray) -> bool:
    """Tell whether most pairs of counts rise together, given the other counts and columns.

    A sparse graph leaves most partial correlations at zero, and a depth raises them all. A long
    chain of noisy counts raises them a little too, but its correlations fade with the distance.
    """
    logs, others, n_rows = _normalized(np.log1p(counts)), _normalized(others), counts.shape[1]
    closeness = np.abs(others @ _normalized(np.log(depths + 1e-9)[None])[0])
    rivals = others[np.argsort(-closeness)[: min(_MAX_RIVALS, n_rows // 20)]]
    rivals = np.vstack([rivals, _normalized(rivals**2)])
    logs = _normalized(logs - np.linalg.lstsq(rivals.T, logs.T)[0].T @ rivals)
    size = min(_GROUP_SIZE, len(logs), max(n_rows // 3, 3))
    groups = logs[: len(logs) // size * size].reshape(-1, size, n_rows)
    grams = groups @ groups.mT + 1e-6 * np.eye(size)
    precisions, (firsts, seconds) = np.linalg.inv(grams), np.triu_indices(size, 1)
    scales = np.sqrt(precisions[:, firsts, firsts] * precisions[:, seconds, seconds])
    partial = np.median(-precisions[:, firsts, seconds] / scales)
    error = 1 / np.sqrt(max(n_rows - size - len(rivals), 1))  # of one correlation
    if partial < _LEAST_Z * error * np.sqrt(np.pi / 2 / scales.size):
        return False
    low, middle = np.quantile(grams[:, firsts, seconds], [0.25, 0.5])
    is_even = middle - low < np.hypot(_UNEVENNESS * max(middle, 0), 0.67 * error)
    return bool(partial * (size - 1) > (_SHARE_IF_EVEN if is_even else _SHARE))


def _gains_of_depth(numbers: np.ndarray, means: np.ndarray, depths: np.ndarray) -> np.ndarray:
    """Return the log-likelihood ratio of each column's rising with the depth, against not."""
    centred, excess = _centred(numbers), depths / depths.mean() - 1
    n_rows = np.maximum(np.sum(~np.isnan(numbers), axis=1), 1)
    variances = np.maximum(np.vecdot(centred, centred) / n_rows, 1e-9)
    # Half of the slope would split the two. A gene's own causes move its slope too.
    return means / variances * (centred @ excess - means * n_rows * excess.var() / 4)
