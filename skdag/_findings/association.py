"""Partial associations, pooled over the completions of a table by Rubin's rules."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from skdag._findings.imputations import Imputations
from skdag._linear.wilks import log_wilks, partial_slopes, rao_test


class Associations(NamedTuple):
    """One entry for each pair of variables."""

    gains: np.ndarray  # in log-likelihood per row
    n_rows: np.ndarray  # of a complete table that would tell as much
    f_statistics: np.ndarray
    p_values: np.ndarray
    strata: np.ndarray  # of the rows: the one in which the association is plainest


def measure(
    imputations: Imputations, pairs: np.ndarray, givens: Sequence[Sequence[int]]
) -> Associations:
    """Test each pair given other variables, by Rao's F approximation to Wilks' lambda."""
    n_strata = len(imputations.data.strata)
    each = np.array([_measure(imputations, k, pairs, givens) for k in range(n_strata)])
    strata = each[:, -1].argmin(axis=0)
    gains, n_rows, f_statistics, p_values = each[strata, :, np.arange(len(pairs))].T
    return Associations(gains, n_rows, f_statistics, np.minimum(n_strata * p_values, 1), strata)


def _measure(
    imputations: Imputations, stratum: int, pairs: np.ndarray, givens: Sequence[Sequence[int]]
) -> tuple[np.ndarray, ...]:
    data, tests = imputations.data.strata[stratum], list(zip(pairs.tolist(), givens, strict=True))
    widths = data.widths.tolist()
    width_x, width_y = data.widths[pairs].T
    n_fitted = 1 + np.array([sum(widths[v] for v in given) for given in givens])
    # Completions that follow each other understate the loss where it is nearly total, and a
    # single one shows none. So a pair counts no more rows than observe both its ends.
    observed = np.packbits(~imputations.table.missing.T, axis=1)[pairs]
    n_rows = np.bitwise_count(observed[:, 0] & observed[:, 1]).sum(axis=1, dtype=np.float64)
    n_rows *= data.size / data.n_rows

    if len(imputations) == 1 or not tests:
        gains = np.array([-log_wilks(data, x, y, given) / 2 for (x, y), given in tests])
        df_between = np.full(len(tests), np.inf)
    else:
        slopes = [
            [partial_slopes(one, x, y, given) for (x, y), given in tests]
            for one in (completion.strata[stratum] for completion in imputations)
        ]
        gains, between = np.array([_pool(np.array(own)) for own in zip(*slopes, strict=True)]).T
        # The relative increase in variance, and the degrees of freedom of its estimate.
        increase = (1 + 1 / len(imputations)) * between * np.maximum(data.size - n_fitted, 1)
        df_between = width_x * width_y * (len(imputations) - 1) * (1 + 1 / (increase + 1e-12)) ** 2
        n_rows = np.minimum(n_rows, n_fitted + (data.size - n_fitted) / (1 + increase))
    test = rao_test(-2 * gains, width_x, width_y, n_rows - n_fitted, df_between)
    return gains, n_rows, *test


def _pool(slopes: np.ndarray) -> tuple[float, float]:
    """Return the gain of the mean association, and its variance between the completions.

    Both are taken on the scale of Fisher's z for each canonical correlation, on which the
    variance within a completion is one over its degrees of freedom.
    """
    left, lengths, right = np.linalg.svd(slopes, full_matrices=False)
    fisher_z = left * np.arcsinh(lengths)[:, None] @ right
    pooled = np.linalg.svd(fisher_z.mean(axis=0), compute_uv=False)
    return np.log(np.cosh(pooled)).sum(), fisher_z.var(axis=0, ddof=1).mean()


def other_parents(arrows: np.ndarray, parents: Sequence[Sequence[int]]) -> list[list[int]]:
    """Return, for each arrow, its target's parents apart from its source."""
    return [[v for v in parents[target] if v != source] for source, target in arrows.tolist()]
