"""The predictive distribution of a linear regression."""

from collections.abc import Sequence
from copy import copy
from typing import Self

import numpy as np

from skdag._families.base import Regression
from skdag._families.distributions import Normal, Student
from skdag._linear.regression import whitener
from skdag.data import Dataset


class LinearNode(Regression):
    """The posterior predictive of a linear regression under the reference prior."""

    is_discrete = False

    def __init__(self, data: Dataset, node: int, given: Sequence[int]) -> None:
        super().__init__(data, given)
        self._set_factor(whitener(data, *given, node), data.size)

    def _set_factor(self, factor: np.ndarray, size: float) -> None:
        self.whitener = factor[:-1, :-1]
        self.coefficients = -factor[-1, :-1] / factor[-1, -1]
        self.n_rows = size
        self.df = max(size - len(factor), 1)
        self.variance = factor[-1, -1] ** -2 * size / self.df
        self.intercept, self.is_drawn = 0.0, False

    def draw(self, data: Dataset, rng: np.random.Generator) -> Self:
        drawn = copy(self)
        drawn.variance = self.variance * self.df / rng.chisquare(self.df)
        errors = rng.normal(0, np.sqrt(drawn.variance / self.n_rows), len(self.whitener) + 1)
        drawn.coefficients = self.coefficients + errors[1:] @ self.whitener
        drawn.intercept, drawn.is_drawn = errors[0], True
        return drawn

    def predict(self, inputs: np.ndarray) -> Normal | Student:
        design = self.design(inputs)
        mean = self.intercept + design @ self.coefficients
        if self.is_drawn:
            return Normal(mean, np.full(mean.shape, np.sqrt(self.variance)))
        whitened = design @ self.whitener.T
        leverage = (1 + np.einsum("...i,...i", whitened, whitened)) / self.n_rows
        scale = np.sqrt(self.variance * (1 + leverage))
        return Student(mean, scale, self.df)
