"""Choose the columns to warp toward normality.

Long tails make chance correlations large, and a warp removes them. But a marginal can also be far
from normal because of linear relations, with a categorical parent or with skewed noise, and a
warp would bend those. So each long-tailed column is regressed on its closest neighbours twice, on
the raw and on the warped scale. The information in a regression is the column's entropy less its
residual's: the log-likelihood under noise of any shape, Jacobian included, over that of the
marginal. A column stays raw if that is clearly greater on the raw scale, in its own regression or
in a close neighbour's, since only the regression of effect on cause is linear.

Arrays hold one standardised column a row.
"""

import numpy as np
from scipy.special import ndtr

from skdag._input.warp import Warp, knot_scores, quantiles
from skdag.data._sample import thinned

_FALSE_DISCOVERY_RATE = 0.001
_MIN_ROWS = 12  # to tell the shape of a marginal
_MAX_ROWS = 1000  # more would not change a choice that matters
_MAX_SQUARES = 500
_N_NEIGHBORS = 6
_SEARCH_BUDGET = 2e10  # multiplications; past it, neighbours are sought in fewer rows
_MIN_SEARCH_ROWS = 100


def choose_warp(
    values: np.ndarray, is_free: np.ndarray, codes: np.ndarray
) -> tuple[np.ndarray, Warp]:
    """Return the columns to warp, out of those that are free to be, and their warp.

    ``codes`` holds the categorical columns, with -1 where missing.
    """
    suspects = np.flatnonzero(is_free)[has_long_tail(values if is_free.all() else values[is_free])]
    warp = Warp.fit(values[suspects])
    if not len(suspects):
        return suspects, warp
    rows = thinned(values.shape[1], _MAX_ROWS)
    raw = np.vstack([values[:, rows], *map(_indicators, codes[:, rows])])
    # A U-shaped cause skews its effect, and only its square shows that.
    plain = np.setdiff1d(np.flatnonzero(is_free), suspects)[:_MAX_SQUARES]
    raw = np.vstack([raw, raw[plain] ** 2])
    warped = raw.copy()
    warped[suspects] = warp.forward(raw[suspects])[0]
    gains = _gains_around(_normalize(raw), _normalize(warped), suspects, np.flatnonzero(is_free))
    is_linear = gains > 0.01 + 3 / raw.shape[1]
    # Whatever its relations, a column with a quarter of its variance in one cell invents edges.
    has_spike = np.fmax.reduce(values[suspects] ** 2, axis=1) > values.shape[1] / 4
    is_chosen = has_spike | ~is_linear
    # A tail that the regression takes away is a cause's. A warp would squeeze the noise in it.
    doubtful = np.flatnonzero(is_chosen & (gains > 3 / raw.shape[1]))
    neighbors, shares = _closest(warped, suspects[doubtful])
    left = _residuals(raw, suspects[doubtful], neighbors, shares > 0)
    is_chosen[doubtful] = has_long_tail(_normalize(left) * np.sqrt(raw.shape[1]))
    return suspects[is_chosen], warp.subset(is_chosen)


def has_long_tail(values: np.ndarray) -> np.ndarray:
    """Test for skewness (D'Agostino) and for heavy tails (Bonett and Seier)."""
    is_missing = np.isnan(values)
    counts = values.shape[1] - np.count_nonzero(is_missing, axis=1)
    values = np.where(is_missing, 0, values)
    skewness = np.einsum("ij,ij,ij->i", values, values, values) / counts
    mean_deviation = np.abs(values, out=values).sum(axis=1) / counts

    n = np.maximum(counts, _MIN_ROWS).astype(float)
    beta = 3 * (n**2 + 27 * n - 70) * (n + 1) * (n + 3) / ((n - 2) * (n + 5) * (n + 7) * (n + 9))
    w = np.sqrt(2 * (beta - 1)) - 1
    scaled = np.abs(skewness) * np.sqrt((n + 1) * (n + 3) / (6 * (n - 2)))
    z_skew = np.arcsinh(scaled * np.sqrt((w - 1) / 2)) / np.sqrt(np.log(w) / 2)
    # The logarithm makes Bonett and Seier's statistic normal far enough into its tail.
    z_tails = np.log(np.maximum(-13.29 * np.log(mean_deviation), 0.1) / 3) * np.sqrt(n) * 3 / 3.54
    p_values = np.where(counts < _MIN_ROWS, 1, 3 * ndtr(-np.maximum(z_skew, z_tails)))

    ordered = np.sort(p_values)  # Benjamini and Hochberg
    passes = ordered <= _FALSE_DISCOVERY_RATE * np.arange(1, len(ordered) + 1) / len(ordered)
    return p_values <= ordered[passes].max(initial=-1)


def _indicators(codes: np.ndarray) -> np.ndarray:
    levels = np.arange(codes.max() + 1)
    return codes == (levels if len(levels) > 2 else levels[:1])[:, None]


def _normalize(columns: np.ndarray) -> np.ndarray:
    """Give each column mean zero and length one, in place, with zero in its missing cells."""
    is_missing = np.isnan(columns)
    columns[is_missing] = 0
    counts = np.maximum(columns.shape[1] - is_missing.sum(axis=1, keepdims=True), 1)
    columns -= columns.sum(axis=1, keepdims=True) / counts
    columns[is_missing] = 0
    columns /= np.maximum(np.sqrt(np.vecdot(columns, columns)), 1e-9)[:, None]
    return columns


def _gains_around(
    raw: np.ndarray, warped: np.ndarray, suspects: np.ndarray, free: np.ndarray
) -> np.ndarray:
    """Return for each suspect the best gain of the raw scale, its own or a neighbour's."""
    gains = np.zeros(len(raw))
    neighbors, shares = _closest(warped, suspects)
    gains[suspects] = _gains(raw, warped, suspects, neighbors, shares)
    others = np.setdiff1d(np.intersect1d(neighbors[shares > 0], free), suspects)
    gains[others] = _gains(raw, warped, others, *_closest(warped, others))
    # A root shows in its child's regression on it alone, which no descendant of the child bends.
    closest = neighbors[:, 0]
    alone = _gains(
        raw, warped, closest, suspects[:, None], shares[:, :1] * np.isin(closest, free)[:, None]
    )
    return np.max([gains[suspects], alone, *(gains[neighbors] * shares).T], axis=0)


def _closest(columns: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each target's neighbours and their squared correlations, or 0 if within chance."""
    n_columns, n_rows = columns.shape
    affordable = max(_SEARCH_BUDGET / (n_columns * len(targets) + 1), _MIN_SEARCH_ROWS)
    sample = _normalize(columns[:, :: max(1, int(n_rows / affordable))].astype(np.float32))
    neighbors = np.empty((len(targets), _N_NEIGHBORS), dtype=np.int64)
    shares = np.empty(neighbors.shape)
    for batch in _batches(len(targets)):
        own = targets[batch]
        closeness, each = np.abs(sample[own] @ sample.T), np.arange(len(own))
        closeness[each, own] = 0
        for rank in range(_N_NEIGHBORS):
            best = neighbors[batch, rank] = closeness.argmax(axis=1)
            is_new = closeness[each, best] > 0
            shares[batch, rank] = is_new * np.vecdot(columns[own], columns[best]) ** 2
            closeness[each, best] = 0
    shares[np.sqrt(shares * n_rows) < np.sqrt(2 * np.log(n_columns)) + 0.5] = 0
    return neighbors, shares


def _gains(
    raw: np.ndarray,
    warped: np.ndarray,
    targets: np.ndarray,
    neighbors: np.ndarray,
    shares: np.ndarray,
) -> np.ndarray:
    """Return how much more information, in nats a row, each regression has on the raw scale."""
    gains = np.zeros(len(targets))
    related = np.flatnonzero(shares.any(axis=1))
    for batch in _batches(len(related)):
        some = related[batch]
        regressions = targets[some], neighbors[some], shares[some] > 0
        gains[some] = _information(raw, *regressions) - _information(warped, *regressions)
    return gains


def _residuals(
    columns: np.ndarray, targets: np.ndarray, neighbors: np.ndarray, is_used: np.ndarray
) -> np.ndarray:
    response, predictors = columns[targets], columns[neighbors]
    predictors[~is_used] = 0
    gram = predictors @ predictors.mT + 1e-9 * np.eye(neighbors.shape[1])
    weights = np.linalg.solve(gram, predictors @ response[..., None])
    return response - (weights.mT @ predictors)[:, 0]


def _information(
    columns: np.ndarray, targets: np.ndarray, neighbors: np.ndarray, is_used: np.ndarray
) -> np.ndarray:
    scores = knot_scores(columns.shape[1])
    before, after = (
        np.diff(quantiles(np.sort(x, axis=1), scores))
        for x in (columns[targets], _residuals(columns, targets, neighbors, is_used))
    )
    # Entropies come from histograms whose edges are quantiles. Where ties empty a bin, no bin
    # counts as narrower than the column can resolve, or the ties would decide everything.
    narrowest = np.where(before > 0, before, 1).min(axis=1, keepdims=True)
    floors = np.where(before.all(axis=1, keepdims=True), 1e-9, narrowest)
    return np.log(np.maximum(before, floors) / np.maximum(after, floors)) @ np.diff(ndtr(scores))


def _batches(count: int) -> list[slice]:
    return [slice(start, start + 128) for start in range(0, count, 128)]
