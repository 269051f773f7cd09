"""Amounts with a pile at one value, mostly zero: a hurdle model.

A logit says whether a row is off the pile, and a linear regression gives the normal score of its
amount if it is. A search scores the column's stand-in, with the costs of ``_score/tails.py``.
"""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit, log_expit, ndtri

from skdag._families.base import AmountModel, NodeModel
from skdag._families.distributions import Student
from skdag._families.gaussian import Gaussian
from skdag._families.logit import LogitWork, fit_logit
from skdag._families.newton import Newton
from skdag._families.units import Scores, Units
from skdag.data import Dataset

_ROUNDING = 1e-9  # of a standardised value
_RIDGE = 1.0  # standardised slopes have a standard normal prior, and the variance one row's worth


@dataclass(frozen=True, eq=False)
class Pile(Gaussian):
    """A continuous column with many cells at ``value``."""

    units: Units
    value: float
    amounts: Scores  # from the other numbers to their normal scores
    bounds: tuple[float, float]  # of the numbers that are drawn

    def is_searched(self, data: Dataset) -> bool:
        return False

    def is_on(self, units: Units, values: np.ndarray) -> np.ndarray:
        """Tell which values stand for the pile."""
        return np.abs(values - units.forward(np.array(self.value))) < _ROUNDING

    def fit(
        self,
        data: Dataset,
        node: int,
        parents: list[int],
        covariates: list[int],
        variant: int | None,
    ) -> NodeModel:
        return HurdleNode(data, node, parents + covariates, self)


class Hurdle(NamedTuple):
    """Distributions with a probability on the pile, and a density in the user's units off it."""

    log_odds: np.ndarray  # of being off the pile
    scores: Student
    units: Units
    pile: Pile

    def log_density(self, values: np.ndarray) -> np.ndarray:
        numbers, amounts = self.units.backward(values), self.pile.amounts
        density = self.scores.log_density(amounts.forward(numbers)) + amounts.log_slopes(numbers)
        is_on = self.pile.is_on(self.units, values)
        return np.where(is_on, log_expit(-self.log_odds), log_expit(self.log_odds) + density)

    def draw(self, rng: np.random.Generator) -> np.ndarray:
        amounts = self.pile.amounts.backward(self.scores.draw(rng)).clip(*self.pile.bounds)
        is_off = rng.random(amounts.shape) < expit(self.log_odds)
        return self.units.forward(np.where(is_off, amounts, self.pile.value))

    def grid(self, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the pile, and the middle and the width of each of some bins of amounts."""
        cuts = self.pile.amounts.backward(self.scores.mean + self.scores.scale * scores[1:])
        numbers = np.vstack([np.full_like(cuts[0], self.pile.value), (cuts[1:] + cuts[:-1]) / 2])
        is_possible = numbers == numbers.clip(*self.pile.bounds)
        widths = np.vstack([np.ones_like(cuts[0]), (np.diff(cuts, axis=0) * is_possible[1:])])
        return self.units.forward(numbers), widths + 1e-300


class HurdleNode(AmountModel):
    """Each part's coefficients begin with its intercept, and have a factor of their information."""

    def __init__(self, data: Dataset, node: int, given: Sequence[int], pile: Pile) -> None:
        super().__init__(data, given)
        self.pile, self.units = pile, pile.units.standardized(data, node)
        is_off = ~pile.is_on(self.units, data.column(node))
        self.logit, logit_factor = _fit_hurdle(data, is_off, given)

        scores = pile.amounts.forward(self.units.backward(data.column(node)[is_off]))
        weights = data.row_weights[is_off]
        design = np.c_[np.ones(len(scores)), data.block(*given)[is_off]]
        information = (design.T * weights) @ design + _RIDGE * np.eye(design.shape[1])
        products = (weights * scores) @ design
        self.slopes = np.linalg.solve(information, products)
        self.df = weights.sum() + 2 * _RIDGE
        squares = weights @ scores**2 - self.slopes @ products + 2 * _RIDGE
        self.scale = np.sqrt(squares / self.df)
        self.factors = logit_factor, np.linalg.cholesky(information) / self.scale
        # Nothing can be rarer, for all that the data show, than one row in all of them.
        self.log_odds_limit, self.score_limit = np.log(data.size + 1), 1 - ndtri(0.5 / self.df)

    def draw(self, data: Dataset, rng: np.random.Generator) -> Self:
        errors = [np.linalg.solve(own.T, rng.normal(size=len(own))) for own in self.factors]
        drawn = copy(self)
        drawn.logit, drawn.slopes = self.logit + errors[0], self.slopes + errors[1]
        return drawn

    def predict(self, inputs: np.ndarray) -> Hurdle:
        design = self.design(inputs)
        log_odds, mean = (
            (own[0] + design @ own[1:]).clip(-limit, limit)
            for own, limit in ((self.logit, self.log_odds_limit), (self.slopes, self.score_limit))
        )
        scores = Student(mean, np.full(mean.shape, self.scale), self.df)
        return Hurdle(log_odds, scores, self.units, self.pile)


def _fit_hurdle(
    data: Dataset, is_off: np.ndarray, given: Sequence[int]
) -> tuple[np.ndarray, np.ndarray]:
    """Return the coefficients of the logit, and the factor of their information."""
    columns, codes = data.columns(*given), is_off.astype(np.int32)
    share = (data.row_weights @ codes + 0.5) / (data.size + 1)
    newton = Newton.allocate(len(columns) + 1)
    newton.coefficients[0] = np.log(share / (1 - share))
    if not len(columns) or not np.ptp(codes):
        information = data.size * share * (1 - share)
        return newton.coefficients, np.sqrt(information) * np.eye(len(columns) + 1)
    work = LogitWork.allocate(newton, len(columns), 2, data.row_weights)
    work.shares[:] = 1 - share, share
    codes.flags.writeable = False  # as in a Dataset, so that the kernel is compiled once
    fit_logit(work, data.predictors, columns, codes, _RIDGE, True)
    return newton.coefficients, np.tril(newton.information)
