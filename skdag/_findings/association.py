"""Partial associations in a completed table, counting only the rows that were observed."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from skdag._models.wilks import log_wilks, rao_test
from skdag.data import Dataset


class Associations(NamedTuple):
    """One entry for each pair of variables."""

    gains: np.ndarray  # in log-likelihood per row
    n_rows: np.ndarray  # in which both were observed
    f_statistics: np.ndarray
    p_values: np.ndarray


def measure(
    data: Dataset, missing: np.ndarray, pairs: np.ndarray, givens: Sequence[Sequence[int]]
) -> Associations:
    """Test each pair given other variables, by Rao's F approximation to Wilks' lambda."""
    tests = zip(pairs.tolist(), givens, strict=True)
    gains = np.array([-log_wilks(data, x, y, given) / 2 for (x, y), given in tests])
    observed = np.packbits(~missing.T, axis=1)[pairs]
    n_rows = np.bitwise_count(observed[:, 0] & observed[:, 1]).sum(axis=1, dtype=np.int64)

    widths = data.widths.tolist()
    residual_df = n_rows - 1 - np.array([sum(widths[v] for v in given) for given in givens])
    width_x, width_y = data.widths[pairs].T
    return Associations(gains, n_rows, *rao_test(-2 * gains, width_x, width_y, residual_df))


def other_parents(arrows: np.ndarray, parents: Sequence[Sequence[int]]) -> list[list[int]]:
    """Return, for each arrow, its target's parents apart from its source."""
    return [[v for v in parents[target] if v != source] for source, target in arrows.tolist()]
