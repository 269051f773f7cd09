"""Choose the rows of a resample so that they depend on each other as the table's rows do."""

import numpy as np

from skdag._input.limits import MIN_ROWS
from skdag.data import Sample


class Resampler:
    """Draws whole groups, one stretch of a series, or else single rows."""

    def __init__(self, sample: Sample, share: float, replace: bool) -> None:
        self.units = np.arange(sample.n_rows) if sample.groups is None else sample.groups
        self.n_units = int(self.units.max()) + 1
        self.n_drawn, self.replace = round(share * self.n_units), replace
        self.is_series = sample.groups is None and bool(sample.autocorrelation)
        n_rows = round(self.n_drawn * sample.n_rows / self.n_units)
        if self.n_drawn < 2 or n_rows < MIN_ROWS:
            raise ValueError(
                f"A resample would hold {n_rows} rows from {self.n_drawn} of {self.n_units} "
                f"groups or rows, and needs {MIN_ROWS} from at least 2. Raise max_samples. If "
                "the groups are a few batches or sites, make them a covariate instead."
            )

    def draw(self, rng: np.random.Generator) -> np.ndarray:
        """Return the rows of one resample, in the order of the table."""
        if self.is_series:
            return rng.integers(self.n_units - self.n_drawn + 1) + np.arange(self.n_drawn)
        drawn = rng.choice(self.n_units, self.n_drawn, replace=self.replace)
        counts = np.bincount(drawn, minlength=self.n_units)[self.units]
        return np.repeat(np.arange(len(self.units)), counts)
