"""Continuous nodes that were set in some rows.

An intervention either only shifts a node, which is the Gaussian model with its indicator among the
parents, or cuts it off from its parents. Then the slopes come from the other rows alone, and the
set rows have a normal distribution of their own. The evidence is the mean of the two.

The indicator is constant in the other rows, and so serves as their intercept.
"""

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import expit

from skdag._families.base import NodeModel
from skdag._families.distributions import Normal, Student
from skdag._families.gaussian import Gaussian
from skdag._families.linear import LinearNode
from skdag._families.summary import GAIN, VOLUME, Fitter, summarize_factor, summarize_least_squares
from skdag._graph.parents import Lists
from skdag._linear.lambdas import GramWork
from skdag._linear.regression import gram_without, whiten, whitener
from skdag._numba.compile import detached, subkernel
from skdag._numba.linalg import MIN_PIVOT, cholesky
from skdag.data import Dataset
from skdag.data._interventions import marked_rows, own_indicator

# The imagined rows behind the prior of a cut node's variance. They vary as the other rows do, and
# are as few as keep the prior proper, so that a node may also be held at one value.
_PRIOR_ROWS = 2.0
_MIN_OTHER_ROWS = 10  # to fit slopes on


def _cut_gain(n_rows: float, n_set: float, total: float, squares: float) -> float:
    """Return the evidence of the set rows, given the sum of their values and of their squares.

    It is on the scale of a summary's gain, which omits ``-log(2 pi e) / 2`` for each row.
    """
    n_others, half, prior_half = n_rows - n_set, (n_set + _PRIOR_ROWS) / 2, _PRIOR_ROWS / 2
    prior = prior_half * max((n_rows - squares) / n_others - (total / n_others) ** 2, MIN_PIVOT)
    posterior = prior + max(squares - total**2 / n_set, 0.0) / 2
    normalizer = math.lgamma(half) - math.lgamma(prior_half) + n_set / 2
    return normalizer + prior_half * math.log(prior) - half * math.log(posterior)


_compiled_cut_gain = subkernel(_cut_gain)


@detached
def _summarize(
    work: GramWork, fitter: Fitter, node: int, parents: np.ndarray, out: np.ndarray
) -> float:
    """The effects are those of the likelier model."""
    n_given, size = summarize_least_squares(work, node, parents, out)
    rows, factor, columns, shift = fitter.rows, work.factor, work.columns, out[GAIN]
    hits = fitter.set_rows.items[fitter.set_rows.starts[node] : fitter.set_rows.starts[node + 1]]
    n_set = total = squares = 0.0
    for hit in hits:
        weight, value = rows.weights[hit], rows.predictors[columns[n_given], hit]
        n_set, total, squares = n_set + weight, total + weight * value, squares + weight * value**2
    n_others = rows.size - n_set
    if 2 * size > n_others:
        return shift

    for row in range(size):
        first = rows.predictors[columns[row]]
        for column in range(row + 1):
            second = rows.predictors[columns[column]]
            product = rows.size * work.grams[0, columns[column], columns[row]]
            for hit in hits:
                product -= rows.weights[hit] * first[hit] * second[hit]
            factor[row, column] = product / n_others
    cholesky(factor, size)
    cut = _compiled_cut_gain(rows.size, n_set, total, squares)
    cut -= n_others * math.log(factor[n_given, n_given])
    if cut > shift:
        # As an intercept the indicator is small, so its own volume would be a prize for cutting.
        volume = out[VOLUME] + (n_given - 1) / 2 * math.log(rows.size / n_others)
        summarize_factor(work, n_others, parents, n_given, size, out)
        out[VOLUME] = volume
    out[GAIN] = max(cut, shift) + math.log1p(math.exp(-abs(cut - shift)))
    return out[GAIN]


def set_rows(data: Dataset, node: int) -> np.ndarray:
    """Return the rows in which a node was set, if enough others are left to fit it on."""
    indicator = own_indicator(data, node)
    if indicator is not None:
        rows = marked_rows(data, indicator)
        if data.size - data.row_weights[rows].sum() >= _MIN_OTHER_ROWS:
            return rows
    return np.empty(0, dtype=np.int64)


def list_set_rows(data: Dataset) -> Lists:
    """Return :func:`set_rows` for each node, as kernels take them."""
    rows = [set_rows(data, node) for node in range(data.n_nodes)]
    return Lists(np.cumsum([0, *map(len, rows)]), np.concatenate(rows))


class CutNode(LinearNode):
    """A regression on the rows in which a node was left alone, and its distribution in the others.

    Attributes
    ----------
    probability : float
        That the node was cut off in those, and not only shifted.
    """

    def __init__(self, data: Dataset, node: int, parents: list[int], covariates: list[int]) -> None:
        super().__init__(data, node, given := parents + covariates)
        rows = set_rows(data, node)
        gram, size = gram_without(data, [*given, node], rows)
        shift, factor = data.size * np.log(whitener(data, *given, node)[-1, -1]), whiten(gram)
        self._set_factor(factor, size)

        values, weights = data.block(node)[rows, 0], data.row_weights[rows]
        n_set, total, squares = weights.sum(), weights @ values, weights @ values**2
        columns = np.vstack(
            [np.ones(len(rows)), data.design[np.ix_(data.columns(*covariates), rows)]]
        )
        self._set_slopes, left, gain = _fit_set_rows(values, columns.T, weights)
        cut = _cut_gain(data.size, n_set, total, squares) + gain + size * np.log(factor[-1, -1])
        self.probability = float(expit(cut - shift)) if 2 * len(gram) <= size else 0.0
        self._switch = [v == own_indicator(data, node) for v in given].index(True)
        self._scale = np.sqrt((left + self.variance) / n_set)

    def predict(self, inputs: np.ndarray) -> Normal | Student:
        free, is_set = super().predict(inputs), inputs[..., self._switch] > 0
        design, (intercept, *slopes) = self.design(inputs), self._set_slopes
        mean = intercept + design[..., design.shape[-1] - len(slopes) :] @ slopes
        return free._replace(
            mean=np.where(is_set, mean, free.mean),
            scale=np.where(is_set, self._scale, free.scale),
        )


def _fit_set_rows(
    values: np.ndarray, columns: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, float, float]:
    """Fit an intercept, and the covariates if BIC asks: a batch moves even a knocked-out gene.

    Return the slopes, the residual sum of squares, and what the covariates gain.
    """
    roots, n_set, fits = np.sqrt(weights), weights.sum(), []
    for width in 1, columns.shape[1] if 2 * columns.shape[1] <= n_set else 1:
        slopes = np.linalg.lstsq(columns[:, :width] * roots[:, None], values * roots)[0]
        left = weights @ (values - columns[:, :width] @ slopes) ** 2
        fits.append((slopes, left, -(n_set * np.log(left + MIN_PIVOT) + width * np.log(n_set)) / 2))
    slopes, left, score = max(fits, key=lambda fit: fit[-1])
    return slopes, left, score - fits[0][-1]


def cut_probability(data: Dataset, node: int, parents: Sequence[int]) -> float:
    """Return the probability that a node of any kind was cut off where it was set."""
    whole, indicator = data.unadjusted, own_indicator(data, node)
    if indicator is None:
        return 0.0
    if data.widths[node] > 1 or not len(set_rows(whole, node)):
        values = whole.column(node)[marked_rows(data, indicator)]
        return float(len(values) > 1 and np.ptp(values) == 0)
    covariates = list(range(data.n_variables, whole.n_variables))
    return CutNode(whole, node, [*parents, *data.instruments[node]], covariates).probability


class Intervened(Gaussian):
    """A Gaussian node whose set rows may owe nothing to its parents."""

    summarizer = staticmethod(_summarize)
    reads_rows = True

    def fit(
        self,
        data: Dataset,
        node: int,
        parents: list[int],
        covariates: list[int],
        variant: int | None,
    ) -> NodeModel:
        cut = CutNode(data, node, parents, covariates)
        return cut if cut.probability > 0.5 else LinearNode(data, node, parents + covariates)
