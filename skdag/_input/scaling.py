"""Map continuous columns to the scale on which they are modelled, and back."""

from dataclasses import dataclass

import numpy as np

from skdag._input.skew import choose_warp

_LARGEST = 1e100  # its square is still finite
_BATCH_CELLS = 2**16  # of a temporary array, which then stays in the processor's cache


def _row_means(values: np.ndarray) -> np.ndarray:
    """Return ``np.nanmean`` of each row, at the cost of a plain mean where none is missing."""
    means = values.mean(axis=1)
    has_gaps = np.isnan(means)
    means[has_gaps] = np.nanmean(values[has_gaps], axis=1)
    return means[:, None]


@dataclass(frozen=True)
class Standardizer:
    """A shift and a scale for each column. Arrays hold one column a row."""

    centers: np.ndarray
    scales: np.ndarray

    @classmethod
    def fit(cls, numbers: np.ndarray) -> "Standardizer":
        """Find the means and standard deviations, at any magnitude."""
        units = np.fmax(np.fmax.reduce(numbers, axis=1), -np.fmin.reduce(numbers, axis=1))[:, None]
        centers, spreads = np.empty((2, len(numbers), 1))
        step = _BATCH_CELLS // max(numbers.shape[1], 1) + 1
        for own in (slice(first, first + step) for first in range(0, len(numbers), step)):
            reduced = numbers[own] / units[own]
            centers[own] = _row_means(reduced)
            spreads[own] = np.sqrt(_row_means(np.square(reduced - centers[own])))
        return cls(centers * units, spreads * units)

    def subset(self, columns: np.ndarray | list[int]) -> "Standardizer":
        return Standardizer(self.centers[columns], self.scales[columns])

    def forward(self, numbers: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
        with np.errstate(over="ignore"):
            values = np.divide(numbers, self.scales, out=out)
        values -= self.centers / self.scales
        return np.clip(values, -_LARGEST, _LARGEST, out=values)

    def backward(self, values: np.ndarray) -> np.ndarray:
        return values * self.scales + self.centers


class Scale:
    """Standardise each column, and warp toward normality those that gain by it.

    Reads first become ``log(1 + x)``. Their depth would mislead the choice of a warp.
    """

    def __init__(self, is_logged: np.ndarray) -> None:
        self._is_logged = is_logged

    def _logged(self, numbers: np.ndarray, overwrite: bool = False) -> np.ndarray:
        if not self._is_logged.any():
            return numbers
        logged, where = numbers if overwrite else numbers.copy(), self._is_logged[:, None]
        return np.log1p(np.maximum(logged, 0, out=logged, where=where), out=logged, where=where)

    def fit_forward(
        self, numbers: np.ndarray, is_free: np.ndarray, codes: np.ndarray
    ) -> np.ndarray:
        """Learn from continuous columns, whether each may be warped, and the categorical ones.

        This overwrites ``numbers``.
        """
        numbers = self._logged(numbers, overwrite=True)
        self._before = Standardizer.fit(numbers)
        values = self._before.forward(numbers, out=numbers)
        self._warped, self._warp = choose_warp(values, is_free & ~self._is_logged, codes)
        scores = self._warp.forward(values[self._warped])[0]
        self._after = Standardizer.fit(scores)
        values[self._warped] = self._after.forward(scores)
        return values

    def forward(self, numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the values of the numbers, and the log of the slope at each."""
        numbers = self._logged(numbers)
        values = self._before.forward(numbers)
        log_slopes = np.repeat(-np.log(self._before.scales), numbers.shape[1], axis=1)
        log_slopes[self._is_logged] -= numbers[self._is_logged]
        scores, log_warp_slopes = self._warp.forward(values[self._warped])
        values[self._warped] = self._after.forward(scores)
        log_slopes[self._warped] += log_warp_slopes - np.log(self._after.scales)
        return values, log_slopes

    def knots(self) -> dict[int, tuple[np.ndarray, np.ndarray]]:
        """Return the knots of each warped column, after the warp and before it."""
        pairs = zip(self._after.forward(self._warp.scores), self._warp.knots, strict=True)
        return dict(zip(self._warped.tolist(), pairs, strict=True))

    def backward(self, values: np.ndarray) -> np.ndarray:
        """Return the numbers that have the values."""
        values = values.copy()
        values[self._warped] = self._warp.backward(self._after.backward(values[self._warped]))
        numbers = self._before.backward(values)
        numbers[self._is_logged] = np.expm1(numbers[self._is_logged])
        return numbers

    def column(self, column: int) -> "ColumnScale":
        """Return the map of one column."""
        own, places = Scale(self._is_logged[[column]]), np.flatnonzero(self._warped == column)
        own._before, own._after = self._before.subset([column]), self._after.subset(places)
        own._warped, own._warp = np.arange(len(places)), self._warp.subset(places)
        return ColumnScale(own, is_warped=len(places) > 0)


@dataclass(frozen=True)
class ColumnScale:
    """The map of one column, for arrays of any shape."""

    scale: Scale
    is_warped: bool

    def forward(self, numbers: np.ndarray) -> np.ndarray:
        return self.scale.forward(numbers.reshape(1, -1))[0].reshape(numbers.shape)

    def backward(self, values: np.ndarray) -> np.ndarray:
        return self.scale.backward(values.reshape(1, -1)).reshape(values.shape)


@dataclass(frozen=True)
class Support:
    """The extremes of each column, and whether it holds whole numbers alone."""

    lows: np.ndarray
    highs: np.ndarray
    is_whole: np.ndarray

    def confine(self, numbers: np.ndarray) -> np.ndarray:
        """Keep a column from turning negative, a share from passing one, and round the whole."""
        is_positive, lows, highs = self.lows >= 0, self.lows[:, None], self.highs[:, None]
        is_share = is_positive & (self.highs <= 1)
        numbers[is_positive] = _above_zero(numbers[is_positive], lows[is_positive])
        shares, highs = numbers[is_share], highs[is_share]
        numbers[is_share] = np.where(shares > highs, 1 - _above_zero(1 - shares, 1 - highs), shares)
        least = np.where(is_positive, np.minimum(self.lows, 1), -np.inf)[self.is_whole, None]
        numbers[self.is_whole] = np.maximum(np.round(numbers[self.is_whole]), least) + 0.0
        return numbers


def _above_zero(numbers: np.ndarray, lows: np.ndarray) -> np.ndarray:
    """Let what lies below the least cell approach zero, smoothly."""
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        return np.where(numbers < lows, lows / (2 - numbers / lows), numbers)
