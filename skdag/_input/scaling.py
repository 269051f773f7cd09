"""Map continuous columns to the scale on which they are modelled, and back."""

from dataclasses import dataclass

import numpy as np

_LARGEST = 1e100  # its square is still finite


def row_means(values: np.ndarray) -> np.ndarray:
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
        reduced = numbers / units
        centers = row_means(reduced)
        reduced -= centers
        reduced *= reduced
        return cls(centers * units, np.sqrt(row_means(reduced)) * units)

    def forward(self, numbers: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            values = numbers / self.scales
        values -= self.centers / self.scales
        return np.clip(values, -_LARGEST, _LARGEST, out=values)

    def backward(self, values: np.ndarray) -> np.ndarray:
        return values * self.scales + self.centers
