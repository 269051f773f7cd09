"""A monotone map of each column toward a normal distribution.

It joins a few quantiles to their normal scores by straight lines, and goes on logarithmically
beyond the training range. So it is invertible, ignores units, and gives a value far outside that
range a moderate score. Arrays hold one column a row.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

_TAIL = 0.5  # beyond the last knot, the score grows by this much per e-fold of the distance


def knot_scores(n_rows: int) -> np.ndarray:
    """Return evenly spaced normal scores, from that of the least row to that of the greatest."""
    reach = -ndtri(0.5 / n_rows)
    return np.linspace(-reach, reach, 2 * round(0.6 * np.log2(n_rows)) + 3)


def quantiles(ordered: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Return the cells of sorted columns, missing ones last, that have the given normal scores."""
    n_observed = np.count_nonzero(~np.isnan(ordered), axis=1)[:, None]
    return np.take_along_axis(ordered, (ndtr(scores) * n_observed).astype(int), axis=1)


@dataclass(frozen=True)
class Warp:
    """For each column, its knots and their scores. Tied knots repeat."""

    knots: np.ndarray
    scores: np.ndarray

    @classmethod
    def fit(cls, values: np.ndarray) -> "Warp":
        """Place the knots. Tied cells share the score of their middle rank."""
        ordered, grid = np.sort(values, axis=1), knot_scores(values.shape[1])
        knots = quantiles(ordered, grid)
        below, up_to = np.empty((2, *knots.shape))
        for column, (cells, own) in enumerate(zip(ordered, knots, strict=True)):
            below[column] = cells.searchsorted(own, side="left")
            up_to[column] = cells.searchsorted(own, side="right")
        below, up_to = below / up_to[:, -1:], up_to / up_to[:, -1:]
        return cls(knots, ndtri((below + up_to) / 2))

    def subset(self, columns: np.ndarray) -> "Warp":
        return Warp(self.knots[columns], self.scores[columns])

    def forward(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the scores of the values, and the log of the slope at each."""
        starts, steps, slopes, in_tail = _locate(values, self.knots, self.scores)
        log_slopes = np.log(slopes)
        growth = np.log1p(np.abs(steps[in_tail]) / _TAIL)
        steps[in_tail] = np.copysign(_TAIL * growth, steps[in_tail])
        log_slopes[in_tail] -= growth
        return starts + steps, log_slopes

    def backward(self, scores: np.ndarray) -> np.ndarray:
        """Return the values that have the scores."""
        starts, steps, slopes, in_tail = _locate(scores, self.scores, self.knots)
        unit = _TAIL * slopes[in_tail]
        growth = np.minimum(np.abs(steps[in_tail]) / unit, 200)  # stay finite
        steps[in_tail] = np.copysign(unit * np.expm1(growth), steps[in_tail])
        return starts + steps


def log_secants(forward: Callable[[np.ndarray], np.ndarray], numbers: np.ndarray) -> np.ndarray:
    """Return the log slope over each whole number's unit, which makes a density a probability."""
    half = np.maximum(0.5, 1e-6 * np.abs(numbers))
    rise = forward(numbers + half) - forward(numbers - half)
    return np.log(np.maximum(rise / (2 * half), 1e-300))


def _locate(
    points: np.ndarray, sources: np.ndarray, targets: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Follow the broken line through ``(sources, targets)``, extended at its overall slope.

    Return the target at which each point's piece starts, the rise from there, the piece's slope,
    and whether it is one of the two extensions.
    """
    n_columns, n_knots = sources.shape
    pieces = np.zeros(points.shape, dtype=np.int8)
    for knot in sources.T:
        pieces += points >= knot[:, None]
    overall = (np.ptp(targets, axis=1) / np.ptp(sources, axis=1))[:, None]
    with np.errstate(invalid="ignore"):  # no point falls between tied knots
        slopes = np.hstack([overall, np.diff(targets) / np.diff(sources), overall])
    first_knots = np.maximum(np.arange(n_knots + 1) - 1, 0)
    flat = pieces + (n_knots + 1) * np.arange(n_columns)[:, None]
    slopes = slopes.take(flat)
    steps = (points - sources[:, first_knots].take(flat)) * slopes
    return targets[:, first_knots].take(flat), steps, slopes, (pieces == 0) | (pieces == n_knots)
