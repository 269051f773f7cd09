"""The distribution of a variable that is only ever a parent."""

from copy import copy
from typing import Self

import numpy as np

from skdag._families.distributions import Discrete, draw_log_shares
from skdag.data import Dataset

_MAX_VALUES = 16


class Frequencies:
    """An instrument's or a covariate's own frequencies. A few quantiles stand for many values."""

    is_discrete = True

    def __init__(self, data: Dataset, variable: int) -> None:
        self.given: list[int] = []
        values = data.column(variable)
        self.support, codes = np.unique(values, return_inverse=True)
        counts = np.bincount(codes, data.row_weights)
        if len(counts) > _MAX_VALUES and not data.is_categorical(variable):
            shares = (np.arange(_MAX_VALUES) + 0.5) / _MAX_VALUES
            quantiles = self.support[np.searchsorted(counts.cumsum(), shares * counts.sum())]
            self.support, counts = np.unique(quantiles, return_counts=True)
        self.log_shares = np.log(counts / counts.sum())

    def draw(self, data: Dataset, rng: np.random.Generator) -> Self:
        drawn = copy(self)
        drawn.log_shares = draw_log_shares(data.size * np.exp(self.log_shares), rng)
        return drawn

    def predict(self, inputs: np.ndarray) -> Discrete:
        shape = (*inputs.shape[:-1], len(self.support))
        return Discrete(self.support, np.broadcast_to(self.log_shares, shape))
