"""Partial associations of many pairs at once, and how measurement error would feign them.

A variable that is read with an error blocks its paths only in part: its true value is a hidden
cause. If errors make up a small share ``u`` of the variance of each variable that is given, the
partial covariance of ``x`` and ``y`` is ``u`` times the inner product of their slopes on those.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from skdag.data import Dataset

_RIDGE = 1e-10  # keeps collinear columns finite


class Associations(NamedTuple):
    """One entry for each pair."""

    gains: np.ndarray  # in log-likelihood, for each row
    leaks: np.ndarray  # the partial correlation that errors would leave, over their share
    correlations: np.ndarray  # the one that is seen, positive in the direction of the leak


def measure(
    data: Dataset, pairs: Sequence[Sequence[int]], givens: Sequence[Sequence[int]]
) -> Associations:
    """Measure each pair given its own variables, in one batch for each shape."""
    widths, starts = data.widths.tolist(), data.starts.tolist()
    batches = defaultdict(list)
    for number, ((x, y), given) in enumerate(zip(pairs, givens, strict=True)):
        columns = [column for v in (*given, x, y) for column in range(starts[v], starts[v + 1])]
        batches[len(columns), widths[x], widths[y]].append([number, *columns])
    found = np.empty((3, len(pairs)))
    for (size, width_x, width_y), rows in batches.items():
        numbers, own = np.split(np.array(rows), [1], axis=1)
        grams = data.gram[own[:, :, None], own[:, None]] + _RIDGE * np.eye(size)
        found[:, numbers[:, 0]] = _measure_batch(grams, size - width_x - width_y, width_x)
    return Associations(*found)


def _measure_batch(grams: np.ndarray, n_given: int, width_x: int) -> Associations:
    given, ends = slice(n_given), slice(n_given, None)
    x, y = slice(width_x), slice(width_x, None)
    slopes = np.linalg.solve(grams[:, given, given], grams[:, given, ends])
    left = grams[:, ends, ends] - grams[:, ends, given] @ slopes
    on_x, on_y = (np.linalg.inv(np.linalg.cholesky(left[:, own, own])) for own in (x, y))
    seen, leaked = on_x @ np.stack([left, slopes.mT @ slopes])[..., x, y] @ on_y.mT
    leaks = np.sqrt(np.square(leaked).sum(axis=(1, 2)))
    return Associations(
        -np.linalg.slogdet(np.eye(width_x) - seen @ seen.mT).logabsdet / 2,
        leaks,
        (seen * leaked).sum(axis=(1, 2)) / np.maximum(leaks, _RIDGE),
    )
