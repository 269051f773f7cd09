"""What a node model predicts: one distribution for each row."""

from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np
from scipy.special import betaln, log_softmax


class Normal(NamedTuple):
    """Normal distributions."""

    mean: np.ndarray
    scale: np.ndarray

    def log_density(self, values: np.ndarray) -> np.ndarray:
        squares = np.square((values - self.mean) / self.scale)
        return -(squares + np.log(2 * np.pi)) / 2 - np.log(self.scale)

    def draw(self, rng: np.random.Generator) -> np.ndarray:
        return self.mean + self.scale * rng.normal(size=self.mean.shape)


class Student(NamedTuple):
    """Student's t distributions."""

    mean: np.ndarray
    scale: np.ndarray
    df: float | np.ndarray

    def log_density(self, values: np.ndarray) -> np.ndarray:
        spread = self.scale * np.sqrt(self.df)
        # hypot cannot overflow, however far out a value lies.
        tail = np.log(np.hypot(1, (values - self.mean) / spread))
        return -(self.df + 1) * tail - np.log(spread) - betaln(0.5, self.df / 2)

    def draw(self, rng: np.random.Generator) -> np.ndarray:
        return self.mean + self.scale * rng.standard_t(self.df, self.mean.shape)


class Discrete(NamedTuple):
    """Distributions over the same few values."""

    support: np.ndarray  # ascending
    log_probabilities: np.ndarray  # the last axis runs over the support

    def log_density(self, values: np.ndarray) -> np.ndarray:
        rows = np.indices(self.log_probabilities.shape[:-1], sparse=True)
        return self.log_probabilities[*rows, np.searchsorted(self.support, values)]

    def draw(self, rng: np.random.Generator) -> np.ndarray:
        return self.support[draw_index(self.log_probabilities, rng)]


class Distribution(Protocol):
    """What every prediction can do."""

    def log_density(self, values: np.ndarray) -> np.ndarray: ...

    def draw(self, rng: np.random.Generator) -> np.ndarray: ...


@runtime_checkable
class Amounts(Distribution, Protocol):
    """Distributions that are neither bell-shaped nor on a few values.

    Their densities are in the user's own units, and their models count as discrete.
    """

    def grid(self, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return values that cover each distribution, and the weight of each in a sum or integral.

        ``scores`` are ascending normal scores of shape (n, 1). The results have n - 1 rows.
        """
        ...


def with_floor(fitted: np.ndarray, n_rows: float) -> Discrete:
    """Return the distributions of level codes, from probabilities fitted on so many rows.

    Nothing can be rarer, for all that the data show, than one row in all of them.
    """
    n_levels, doubt = fitted.shape[-1], 1 / (n_rows + 1)
    probabilities = (1 - doubt) * fitted + doubt / n_levels
    return Discrete(np.arange(n_levels, dtype=np.float64), np.log(probabilities))


def draw_index(log_weights: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Draw a position along the last axis, in proportion to its weight."""
    return np.argmax(log_weights + rng.gumbel(size=log_weights.shape), axis=-1)


def draw_log_shares(counts: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Draw from a Dirichlet distribution along the last axis."""
    # A gamma variate of a small shape underflows. Its logarithm, drawn this way, does not.
    logs = np.log(rng.gamma(counts + 1)) - rng.exponential(size=counts.shape) / counts
    return log_softmax(logs, axis=-1)
