"""Test whether the noise of continuous nodes is independent of their parents.

A node is first given all that any of its models could give it: its parents' curves and products,
and its own slopes and variance in each cell of its categorical parents. Score tests then ask
whether the spread or the skew of what is left still follows the parents (Breusch and Pagan, 1979).
They hold for noise of any shape. Beside a categorical node the models need normal
noise as well, or else they take its shape for a mixture, so there that is tested too.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, expit

from skdag._linear.shapes import shape_statistic, spaced_rows, standardize
from skdag.data import Dataset, Sample

CHECKED_ROWS = 5000
_ROWS_PER_CELL, _ROWS_PER_SLOPE = 20, 3
_LEVEL = 0.01  # the chance that a table whose models are right has a node that fails
_TYPICAL_MISFIT = 0.01  # in nats a row: the median over the nodes of real tables
# The share of nodes that fail where the models are right but the graph is not quite, and on real
# tables. Both were counted in the benchmarks.
_SHARE_IF_RIGHT, _SHARE_IF_WRONG = 0.07, 0.6
_PRIOR_LOG_ODDS = -1.0  # so that a table with nothing to test keeps its models


class Misfit(NamedTuple):
    """One entry for each node that was tested."""

    nodes: np.ndarray
    dependence: np.ndarray  # what a changing spread and skew would gain, in nats a row
    shape: np.ndarray  # likewise for noise that is not normal, where it must be
    p_values: np.ndarray
    log_odds: np.ndarray  # the Bayes factor for a typical misfit

    @property
    def fails(self) -> np.ndarray:
        """Whether each node fails beyond chance."""
        return self.p_values * len(self.nodes) < _LEVEL

    @property
    def is_general(self) -> bool:
        """Whether so many nodes fail that the models which cannot be tested are in doubt too."""
        wrong, right = (
            np.log(share * expit(self.log_odds) + (1 - share) * expit(-self.log_odds)).sum()
            for share in (_SHARE_IF_WRONG, _SHARE_IF_RIGHT)
        )
        return bool(_PRIOR_LOG_ODDS + wrong - right > 0)

    def by_node(self, n_nodes: int) -> np.ndarray:
        """Return the dependence and the shape of each node that fails, and zeros for the rest."""
        amounts = np.zeros((n_nodes, 2))
        amounts[self.nodes] = (np.array([self.dependence, self.shape]) * self.fails).T
        return amounts


def check_nodes(data: Dataset, parents: Sequence[Sequence[int]], nodes: Iterable[int]) -> Misfit:
    """Test those of some nodes that have a normal model. ``parents`` include the instruments."""
    beside_labels = {v for node, own in enumerate(parents) if data.n_levels[node] for v in own}
    found = [
        (node, *tests)
        for node in nodes
        if _is_testable(data, node, parents[node])
        if (tests := _test(data, node, parents[node], node in beside_labels))
    ]
    tested, n_rows, dependence, df, shape, shape_df = np.reshape(found, (-1, 6)).T
    total, total_df = dependence + shape, df + shape_df
    # Under a normal prior on the departures, the statistic is a chi-square times this.
    inflation = 1 + 2 * n_rows * _TYPICAL_MISFIT / total_df
    return Misfit(
        tested.astype(np.int64),
        np.maximum(dependence - df, 0) / (2 * n_rows),
        np.maximum(shape - shape_df, 0) / (2 * n_rows),
        chdtrc(total_df, total),
        (total * (1 - 1 / inflation) - total_df * np.log(inflation)) / 2,
    )


def _is_testable(data: Dataset, node: int, parents: Sequence[int]) -> bool:
    """An estimated rate stands for the true one in correlations, and not in higher moments."""
    is_plain = not data.n_levels[node] and node not in data.families
    return is_plain and data.restated.isdisjoint([node, *parents])


def _test(
    data: Dataset, node: int, parents: Sequence[int], has_label_child: bool
) -> tuple[float, ...] | None:
    """Return the rows used, and both chi-squares with their degrees of freedom."""
    labels = [v for v in parents if data.n_levels[v]]
    sloped = [v for v in parents if not data.n_levels[v]]
    needs_normal = bool(labels or has_label_child)
    if not (sloped or needs_normal):
        return None
    responses = [data.column(node)]
    if node in data.raw_scales:  # the warp may itself have bent additive noise
        warped = data.unadjusted.column(node) * data.scales[node] + data.means[node]
        raw = np.interp(warped, *data.raw_scales[node])
        responses.append(_residuals(raw[None], data.adjusters)[0])
    each = [_standardized_noise(data, node, response, sloped, labels) for response in responses]
    if len(each[0][0]) < _ROWS_PER_CELL:
        return None
    return min((_chi_squares(*own, needs_normal) for own in each), key=lambda x: x[1] + x[3])


def _chi_squares(noise: np.ndarray, features: np.ndarray, needs_normal: bool) -> tuple[float, ...]:
    bounded = np.tanh(noise)
    powers, rates = bounded ** np.c_[2:4], np.c_[2:4] * bounded ** np.c_[1:3] * (1 - bounded**2)
    # Less their mean slope, they do not respond to errors in the regression's own coefficients.
    spread, skew = standardize(powers - rates.mean(axis=1, keepdims=True) * noise, np.inf)
    moments = standardize(np.vstack([spread, _residuals(skew[None], spread[None])]), np.inf)
    features = np.vstack([features, features**2])
    explained = moments - _residuals(moments, features)
    shape = shape_statistic(standardize(noise[None]))[0] * len(noise) if needs_normal else 0.0
    return len(noise), np.square(explained).sum(), 2 * len(features), shape, 2 * needs_normal


def _standardized_noise(
    data: Dataset, node: int, response: np.ndarray, sloped: list[int], labels: list[int]
) -> tuple[np.ndarray, np.ndarray]:
    """Return the residuals, and what they might depend on, in the cells that have rows."""
    wide, sample = data.wide, data.sample
    columns = wide.columns(*data.as_parents(*sloped, *labels))
    if sample.is_independent:
        rows = np.arange(data.n_rows)[spaced_rows(data.n_rows, CHECKED_ROWS)]
        if data.observed is not None:  # a filled cell follows whatever model filled it
            rows = rows[~np.isnan(data.observed[:, [node, *sloped, *labels]]).any(axis=1)]
        table = np.vstack([response[rows], wide.design[np.ix_(columns, rows)]])
        codes = data.codes[np.ix_(data.code_rows[labels], rows)]
    else:  # the models of such rows have no cells
        unweighted = Sample(data.n_rows, None, None, sample.groups, sample.autocorrelation)
        transform = unweighted.strata()[0].transform
        table = transform(np.vstack([response, wide.design[columns]]))[:, :CHECKED_ROWS]
        codes = np.empty((0, table.shape[1]), dtype=np.int64)
    if table.shape[1] < _ROWS_PER_CELL + len(table):
        return np.empty(0), np.empty((0, 0))
    left = _residuals(table[:1], table[1:])
    slopes = table[1 : 1 + len(sloped)]
    features = np.vstack([slopes, table[:1] - left]) if len(sloped) > 1 else slopes

    cells = np.zeros(table.shape[1], dtype=np.int64)
    for own in codes:
        cells = np.unique(cells * (own.max() + 1) + own, return_inverse=True)[1]
    least = _ROWS_PER_CELL + _ROWS_PER_SLOPE * len(sloped)
    parts = [np.empty((1 + len(features), 0))]
    for cell in np.flatnonzero(np.bincount(cells) >= least):
        inside = cells == cell
        noise = standardize(_residuals(left[:, inside], slopes[:, inside]), np.inf)
        parts.append(np.vstack([noise, standardize(features[:, inside])]))
    joined = np.hstack(parts)
    return joined[0], joined[1:]


def _residuals(responses: np.ndarray, predictors: np.ndarray) -> np.ndarray:
    """Regress each row of ``responses`` on a constant and the rows of ``predictors``."""
    responses, predictors = (x - x.mean(axis=1, keepdims=True) for x in (responses, predictors))
    gram = predictors @ predictors.T + 1e-8 * predictors.shape[1] * np.eye(len(predictors))
    return responses - np.linalg.solve(gram, predictors @ responses.T).T @ predictors
