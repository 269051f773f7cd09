"""Counts: a negative binomial regression.

A count with mean ``m`` has the variance ``m + m**2 / shape``. The mean is ``exp(index)``, or the
softplus ``log(1 + exp(index))`` in units of a ``bend``, above which effects add instead of
multiplying (Weiss, Zhu and Hoshiyar, 2022). The coefficients are the log of the shape, the
intercept, and the slopes.
"""

import math
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.special import betaln

from skdag._families.base import AmountModel, Family, NodeModel
from skdag._families.index import (
    INTERCEPT,
    RIDGE,
    SEARCH_TOLERANCE,
    accumulate,
    add_ridge,
    begin_summary,
    clear,
    compute_index,
    summarize_index,
)
from skdag._families.logit import BLOCK, LogitWork
from skdag._families.newton import MAXIMUM, Newton, restart, take_step
from skdag._families.summary import GAIN, Fitter
from skdag._families.units import Units
from skdag._linear.lambdas import GramWork
from skdag._numba.compile import detached, kernel, subkernel
from skdag.data import Dataset

# The rows of a response: the counts; their distinct values, and the weight of each; where to start.
_COUNTS, _VALUES, _WEIGHTS, _START = range(4)

_SHAPE_COST = 1e-6  # keeps the shape of a Poisson count finite
_BEND = 0.25  # of the mean count
_MAX_CELLS = 40_000  # rows times counts that a search passes over: a few seconds


@subkernel
def _polygammas(x: float) -> tuple[float, float]:
    """Return the digamma and the trigamma function, by recurrence and Stirling's series."""
    first = second = 0.0
    while x < 8:
        first, second, x = first - 1 / x, second + 1 / x**2, x + 1
    r = 1 / x**2
    first += math.log(x) - 0.5 / x - r * (1 / 12 - r * (1 / 120 - r / 252))
    return first, second + r / 2 + (1 + r * (1 / 6 - r * (1 / 30 - r / 42))) / x


@subkernel
def _shape_terms(response: np.ndarray, shape: float) -> tuple[float, float, float]:
    """Return what the log-likelihood has apart from the means, and two derivatives in the shape."""
    total = slope = curvature = 0.0
    log_gamma, (digamma, trigamma) = math.lgamma(shape), _polygammas(shape)
    for place in range(response.shape[1]):
        value, weight = response[_VALUES, place], response[_WEIGHTS, place]
        if weight == 0:
            break
        first, second = _polygammas(value + shape)
        total += weight * (math.lgamma(value + shape) - log_gamma - value * math.log(shape))
        slope += weight * (first - digamma)
        curvature += weight * (second - trigamma)
    return total, slope, curvature


@subkernel
def _evaluate(
    work: LogitWork, design: np.ndarray, columns: np.ndarray, response: np.ndarray, bend: float
) -> float:
    """Return the log-likelihood but for the factorials, and set its derivatives.

    The shape is orthogonal to the means, so the information has no terms between them.
    """
    shape = math.exp(work.newton.coefficients[0])
    total, slope, curvature = _shape_terms(response, shape)
    clear(work.newton, len(columns))
    for start in range(0, response.shape[1], BLOCK):
        counts, weights = response[_COUNTS, start : start + BLOCK], work.weights[start:]
        compute_index(work, design, columns, start, len(counts))
        for row in range(len(counts)):
            count, weight, log_mean = counts[row], weights[row], work.rows[0, row]
            mean, elasticity = math.exp(min(max(log_mean, -200.0), 200.0)), 1.0
            if bend > 0:
                softplus = math.log1p(mean) + max(log_mean - 200, 0.0)
                mean, elasticity = bend * softplus, mean / (1 + mean) / softplus
                log_mean = math.log(mean)
            log_excess, inverse = math.log1p(mean / shape), 1 / (shape + mean)
            total += weight * (count * log_mean - (count + shape) * log_excess)
            slope += weight * ((mean - count) * inverse - log_excess)
            curvature += weight * (mean / shape + (count - mean) * inverse) * inverse
            pull = weight * shape * inverse * elasticity
            work.rows[0, row] = pull * (count - mean)
            work.rows[1, row] = pull * elasticity * mean * (count + shape) * inverse
        accumulate(work, len(columns), len(counts))
    slope = shape * (slope - _SHAPE_COST)
    work.newton.gradient[0] = slope
    # Far from its maximum the likelihood is not concave in the shape. Steps are then of one e-fold.
    work.newton.information[0, 0] = max(-(shape**2) * curvature - slope, abs(slope), 1e-9)
    return total - shape * _SHAPE_COST


@subkernel
def _maximize(
    work: LogitWork,
    design: np.ndarray,
    columns: np.ndarray,
    response: np.ndarray,
    bend: float,
    tolerance: float,
) -> float:
    size, coefficients = len(columns) + 2, work.newton.coefficients
    for index in range(size):
        coefficients[index] = response[_START, index] if index <= INTERCEPT else 0.0
    if bend > 0:
        coefficients[INTERCEPT] = math.exp(coefficients[INTERCEPT]) / bend
    restart(work.newton)
    while True:
        objective = _evaluate(work, design, columns, response, bend)
        objective -= add_ridge(work.newton, len(columns), RIDGE)
        if not take_step(work.newton, size, objective, tolerance):
            return work.newton.progress[MAXIMUM]


@kernel
def _fit(
    work: LogitWork, design: np.ndarray, columns: np.ndarray, response: np.ndarray, bend: float
) -> float:
    return _maximize(work, design, columns, response, bend, 1e-4)


@detached
def _summarize(
    work: GramWork, fitter: Fitter, node: int, parents: np.ndarray, out: np.ndarray
) -> float:
    n_predictors, first = begin_summary(work, fitter, node, parents, out)
    if n_predictors == 0:
        return out[GAIN]
    rows, columns = fitter.rows, work.columns[:n_predictors]
    response = fitter.responses[fitter.response_rows[node] :]
    for link in range(2):
        bend = link * _BEND * math.exp(response[_START, INTERCEPT])
        best = _maximize(fitter.logit, rows.predictors, columns, response, bend, SEARCH_TOLERANCE)
        if best - fitter.baselines[node] > out[GAIN]:
            out[GAIN] = best - fitter.baselines[node]
            summarize_index(fitter.logit.newton, work.starts, parents, first, rows.size, out)
    return out[GAIN]


class CountFit(NamedTuple):
    """A negative binomial regression."""

    objective: float  # the log-likelihood but for the factorials
    coefficients: np.ndarray
    factor: np.ndarray  # of the information
    bend: float  # 0 for the log link


def _response(counts: np.ndarray, weights: np.ndarray) -> np.ndarray:
    response = np.zeros((4, len(counts)))
    values, places = np.unique(counts, return_inverse=True)
    response[_COUNTS], response[_VALUES, : len(values)] = counts, values
    response[_WEIGHTS, : len(values)] = np.bincount(places, weights)
    mean = max(np.average(counts, weights=weights), 1e-9)
    excess = np.average((counts - mean) ** 2, weights=weights) - mean
    response[_START, :2] = -np.log(np.clip(excess / mean**2, 0.01, 10)), np.log(mean)
    return response


def fit_counts(
    data: Dataset, counts: np.ndarray, given: Sequence[int], bend: float = 0.0
) -> CountFit:
    """Regress counts on some variables and the adjusters."""
    columns = data.predictor_columns(*given)
    newton = Newton.allocate(len(columns) + 2)
    work = LogitWork.allocate(newton, len(columns), 1, data.row_weights)
    objective = _fit(work, data.predictors, columns, _response(counts, data.row_weights), bend)
    return CountFit(objective, newton.coefficients, np.tril(newton.information), bend)


class NegativeBinomial(NamedTuple):
    """Negative binomial distributions, of values that stand for counts."""

    mean: np.ndarray
    shape: float
    units: Units

    def log_density(self, values: np.ndarray) -> np.ndarray:
        counts, odds = _as_counts(self.units, values), self.mean / self.shape
        arrangements = -np.log(counts + self.shape) - betaln(counts + 1, self.shape)
        return arrangements - counts * np.log1p(1 / odds) - self.shape * np.log1p(odds)

    def draw(self, rng: np.random.Generator) -> np.ndarray:
        # A stream of its own, because how much of one is used depends on the means.
        own = np.random.default_rng(rng.integers(2**62))
        rates = self.mean * own.gamma(self.shape, 1 / self.shape, self.mean.shape)
        return self.units.forward(own.poisson(np.minimum(rates, 1e18)).astype(np.float64))

    def grid(self, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Cut the counts into runs, and return the middle and the length of each."""
        spread = np.sqrt(np.log1p(1 / self.mean + 1 / self.shape))  # of a matching log-normal
        cuts = np.floor(self.mean * np.exp(spread * (scores - spread / 2)))
        steps = np.arange(len(cuts))[:, None]
        cuts = np.maximum.accumulate(cuts - steps) + steps  # at least one apart
        lows, highs = cuts[:-1], cuts[1:] - 1
        return self.units.forward(np.round((lows + highs) / 2)), highs - lows + 1


def _as_counts(units: Units, values: np.ndarray) -> np.ndarray:
    return np.round(units.backward(values)).clip(0)


class CountNode(AmountModel):
    """The likelier of the two links. Beyond the training rows' range, the mean stays put."""

    def __init__(self, data: Dataset, node: int, given: Sequence[int], family: "Count") -> None:
        super().__init__(data, given)
        self.units, counts = family.units.standardized(data, node), family.counts(data, node)
        bends = [0.0, _BEND * counts.mean()] if given and not family.is_read else [0.0]
        fits = [fit_counts(data, counts, given, bend) for bend in bends]
        self.fit = max(fits, key=lambda fit: fit.objective)
        indices = self._index(data.block(*given))
        self.limits = indices.min() - 1, indices.max() + 0.5

    def _index(self, design: np.ndarray) -> np.ndarray:
        return self.fit.coefficients[INTERCEPT] + design @ self.fit.coefficients[INTERCEPT + 1 :]

    def draw(self, data: Dataset, rng: np.random.Generator) -> Self:
        errors = np.linalg.solve(self.fit.factor.T, rng.normal(size=len(self.fit.factor)))
        errors[0] = errors[0].clip(-1, 1)  # a Poisson count's shape has no upper bound
        drawn = copy(self)
        drawn.fit = self.fit._replace(coefficients=self.fit.coefficients + errors)
        return drawn

    def predict(self, inputs: np.ndarray) -> NegativeBinomial:
        index = self._index(self.design(inputs)).clip(*self.limits).clip(-30)
        mean = self.fit.bend * np.logaddexp(0, index) if self.fit.bend else np.exp(index)
        return NegativeBinomial(mean, math.exp(self.fit.coefficients[0]), self.units)


@dataclass(frozen=True, eq=False)
class Count(Family):
    """Whole numbers from zero up.

    A search scores the stand-in of a count that is seldom zero and linear as it stands. So it does
    for reads, whose rates are in proportion to the depth of their row.
    """

    name = "count"
    summarizer = staticmethod(_summarize)

    units: Units
    is_linear: bool = False
    is_read: bool = False

    def counts(self, data: Dataset, node: int) -> np.ndarray:
        """Return the node's counts."""
        whole = data.unadjusted
        return _as_counts(self.units.standardized(whole, node), whole.column(node))

    def is_searched(self, data: Dataset) -> bool:
        if self.is_linear or self.is_read:
            return False
        n_counts = sum(isinstance(family, Count) for family in data.families.values())
        return data.n_rows * n_counts <= _MAX_CELLS

    def response(self, data: Dataset, node: int) -> np.ndarray:
        return _response(self.counts(data, node), data.row_weights)

    def baseline(self, data: Dataset, node: int) -> float:
        return fit_counts(data, self.counts(data, node), ()).objective

    def fit(
        self,
        data: Dataset,
        node: int,
        parents: list[int],
        covariates: list[int],
        variant: int | None,
    ) -> NodeModel:
        return CountNode(data, node, parents + covariates, self)
