"""Predictive node models, which allow for having been fitted on few rows.

They read standardised values and level codes. The last axis of ``inputs`` runs over ``given``.
"""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from skdag._models.gaussian import whitener
from skdag._models.multinomial import fit_multinomial
from skdag._network.distributions import Discrete, Student
from skdag.data import Dataset

_LOGIT_RIDGE = 1.0  # standardised log odds have a standard normal prior
_MAX_DOSAGES = 16


class NodeModel(Protocol):
    """The distribution of a variable given others."""

    given: list[int]

    def predict(self, inputs: np.ndarray) -> Student | Discrete: ...


def gather_inputs(model: NodeModel, table: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return a model's inputs for some rows of a table of shape (n_variables, n_rows)."""
    return table[np.array(model.given, dtype=np.intp), rows[:, None]]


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

    def __init__(self, data: Dataset, node: int, given: Sequence[int]) -> None:
        super().__init__(data, given)
        factor = whitener(data, *given, node)
        self.whitener = factor[:-1, :-1]
        self.coefficients = -factor[-1, :-1] / factor[-1, -1]
        self.n_rows = data.n_rows
        self.df = max(data.n_rows - len(factor), 1)
        self.variance = factor[-1, -1] ** -2 * data.n_rows / self.df

    def predict(self, inputs: np.ndarray) -> Student:
        design = self.design(inputs)
        leverage = (1 + np.square(design @ self.whitener.T).sum(axis=-1)) / self.n_rows
        scale = np.sqrt(self.variance * (1 + leverage))
        return Student(design @ self.coefficients, scale, self.df)


class LogitNode(_Regression):
    """A mildly shrunken multinomial logit, which rules no level out."""

    def __init__(self, data: Dataset, node: int, given: Sequence[int]) -> None:
        super().__init__(data, given)
        self.fit = fit_multinomial(data, node, given, ridge=_LOGIT_RIDGE)
        # Nothing can be rarer, for all that the data show, than one row in all of them.
        self.doubt = 1 / (data.n_rows + 1)

    def predict(self, inputs: np.ndarray) -> Discrete:
        log_odds = self.fit.intercepts + self.design(inputs) @ self.fit.coefficients
        odds = np.exp(log_odds - log_odds.max(axis=-1, keepdims=True))
        n_levels = odds.shape[-1]
        fitted = odds / odds.sum(axis=-1, keepdims=True)
        probabilities = (1 - self.doubt) * fitted + self.doubt / n_levels
        return Discrete(np.arange(n_levels, dtype=np.float64), np.log(probabilities))


class DosageNode:
    """An instrument's own frequencies. Imputed dosages are summarised by a few quantiles."""

    def __init__(self, data: Dataset, instrument: int) -> None:
        self.given: list[int] = []
        dosages = data.column(instrument)
        self.support, counts = np.unique(dosages, return_counts=True)
        if len(counts) > _MAX_DOSAGES:
            quantiles = np.quantile(dosages, (np.arange(_MAX_DOSAGES) + 0.5) / _MAX_DOSAGES)
            self.support, counts = np.unique(quantiles, return_counts=True)
        self.log_shares = np.log(counts / counts.sum())

    def predict(self, inputs: np.ndarray) -> Discrete:
        shape = (*inputs.shape[:-1], len(self.support))
        return Discrete(self.support, np.broadcast_to(self.log_shares, shape))
