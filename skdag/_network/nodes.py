"""Predictive node models, which allow for having been fitted on few rows.

They read standardised values and level codes. The last axis of ``inputs`` runs over ``given``.
A model's ``draw`` returns a copy whose parameters are one draw from their posterior.
"""

from collections.abc import Sequence
from copy import copy
from typing import Protocol, Self

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg
from scipy.special import log_softmax

from skdag._families.multinomial import fit_multinomial
from skdag._linear.regression import whitener
from skdag._network.distributions import Discrete, Distribution, Normal, Student
from skdag.data import Dataset

_LOGIT_RIDGE = 1.0  # standardised log odds have a standard normal prior
_MAX_DOSAGES = 16


class NodeModel(Protocol):
    """The distribution of a variable given others."""

    given: list[int]
    is_discrete: bool

    def predict(self, inputs: np.ndarray) -> Distribution: ...

    def draw(self, data: Dataset, rng: np.random.Generator) -> Self: ...


def gather_inputs(model: NodeModel, table: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return a model's inputs for some rows of a table of shape (n_variables, n_rows)."""
    return table[np.array(model.given, dtype=np.intp), rows[:, None]]


def draw_log_shares(counts: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Draw from a Dirichlet distribution along the last axis."""
    # A gamma variate of a small shape underflows. Its logarithm, drawn this way, does not.
    logs = np.log(rng.gamma(counts + 1)) - rng.exponential(size=counts.shape) / counts
    return log_softmax(logs, axis=-1)


class _Regression:
    """A model that is linear in the design columns of ``given``."""

    def __init__(self, data: Dataset, given: Sequence[int]) -> None:
        self.given = list(given)
        self.contrasts = [data.contrasts.get(variable) for variable in given]

    def design(self, inputs: np.ndarray) -> np.ndarray:
        blocks = [
            inputs[..., [k]] if contrasts is None else contrasts[inputs[..., k].astype(np.intp)]
            for k, contrasts in enumerate(self.contrasts)
        ]
        return np.concatenate(blocks, axis=-1) if blocks else inputs


class LinearNode(_Regression):
    """The posterior predictive of a linear regression under the reference prior."""

    is_discrete = False

    def __init__(self, data: Dataset, node: int, given: Sequence[int]) -> None:
        super().__init__(data, given)
        factor = whitener(data, *given, node)
        self.whitener = factor[:-1, :-1]
        self.coefficients = -factor[-1, :-1] / factor[-1, -1]
        self.n_rows = data.size
        self.df = max(data.size - len(factor), 1)
        self.variance = factor[-1, -1] ** -2 * data.size / self.df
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
        leverage = (1 + np.square(design @ self.whitener.T).sum(axis=-1)) / self.n_rows
        scale = np.sqrt(self.variance * (1 + leverage))
        return Student(mean, scale, self.df)


class LogitNode(_Regression):
    """A mildly shrunken multinomial logit, which rules no level out."""

    is_discrete = True

    def __init__(self, data: Dataset, node: int, given: Sequence[int]) -> None:
        super().__init__(data, given)
        self.fit = fit_multinomial(data, node, given, ridge=_LOGIT_RIDGE)
        # Nothing can be rarer, for all that the data show, than one row in all of them.
        self.doubt = 1 / (data.size + 1)

    def draw(self, data: Dataset, rng: np.random.Generator) -> Self:
        """Draw from the Laplace approximation, without forming the information matrix.

        Noise whose covariance is the information, divided by the information, has its inverse
        as covariance.
        """
        block = data.block(*self.given)
        shares = np.exp(self.fit.log_probabilities(block))
        weighted = shares * data.row_weights[:, None]
        design = np.column_stack([np.ones(len(block)), block])
        shape = design.shape[1], shares.shape[1]

        def summed(changes: np.ndarray) -> np.ndarray:
            return (design.T @ (changes - shares * changes.sum(axis=1, keepdims=True))).ravel()

        def times_information(step: np.ndarray) -> np.ndarray:
            return summed(weighted * (design @ step.reshape(shape))) + _LOGIT_RIDGE * step

        noise = summed(np.sqrt(weighted) * rng.normal(size=shares.shape))
        noise += rng.normal(0, np.sqrt(_LOGIT_RIDGE), len(noise))
        information = LinearOperator((len(noise),) * 2, times_information, dtype=np.float64)
        errors = cg(information, noise, rtol=0.01)[0].reshape(shape)
        drawn = copy(self)
        drawn.fit = self.fit._replace(
            intercepts=self.fit.intercepts + errors[0],
            coefficients=self.fit.coefficients + errors[1:],
        )
        return drawn

    def predict(self, inputs: np.ndarray) -> Discrete:
        log_odds = self.fit.intercepts + self.design(inputs) @ self.fit.coefficients
        odds = np.exp(log_odds - log_odds.max(axis=-1, keepdims=True))
        n_levels = odds.shape[-1]
        fitted = odds / odds.sum(axis=-1, keepdims=True)
        probabilities = (1 - self.doubt) * fitted + self.doubt / n_levels
        return Discrete(np.arange(n_levels, dtype=np.float64), np.log(probabilities))


class DosageNode:
    """An instrument's or a covariate's own frequencies. A few quantiles stand for many values."""

    is_discrete = True

    def __init__(self, data: Dataset, instrument: int) -> None:
        self.given: list[int] = []
        dosages = data.column(instrument)
        self.support, codes = np.unique(dosages, return_inverse=True)
        counts = np.bincount(codes, data.row_weights)
        if len(counts) > _MAX_DOSAGES and not data.is_categorical(instrument):
            shares = (np.arange(_MAX_DOSAGES) + 0.5) / _MAX_DOSAGES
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
