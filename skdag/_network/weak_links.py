"""Dependences that are each too weak for an edge, but that together improve a prediction.

If a graph held all there is, the errors of its nodes would be uncorrelated. On real tables they are
slightly correlated everywhere. Shrink those correlations by the share of them that chance explains
(Schäfer and Strimmer, 2005). That gives two normal distributions over the design columns, one with
them and one without, and a prediction moves by the difference of their conditional means.
"""

from typing import Self

import numpy as np
from scipy.special import softmax

from skdag._families.base import NodeModel
from skdag._families.distributions import Discrete, Normal, Student
from skdag._network.expectation import Decoder, Question
from skdag._network.network import Network, with_depth
from skdag.data import Dataset

_MAX_COLUMNS, _MAX_ROWS = 200, 5000  # more rows would turn the links that matter into edges
_LEAST_Z = 3.0  # so that a graph that is right keeps its exact answers
_MAX_TILT = 0.5  # in log odds. More is no weak link, but a rare level that is far from normal.
_RIDGE = 1e-6
_BATCH_CELLS = 2_000_000
_STEP = 0.5  # standard deviations, over which a skewed column's slope is taken


class WeakLinks:
    """The precision matrices of the visible design columns, without and with the links."""

    def __init__(self, data: Dataset, covariances: np.ndarray, n_visible: int) -> None:
        self._variables = [v for v in range(n_visible) if v not in data.given_values]
        columns = data.columns(*self._variables)
        self._precisions = np.linalg.inv(covariances[:, columns[:, None], columns])
        self._means, self._scales, self._contrasts = data.means, data.scales, data.contrasts
        self._owners = np.repeat(self._variables, data.widths[self._variables])

    @classmethod
    def find(
        cls, data: Dataset, missing: np.ndarray, network: Network, n_visible: int
    ) -> Self | None:
        """Return the links that a network leaves in its training rows, if they exceed chance.

        The cells marked ``missing`` were drawn from the network, so can show none.
        """
        whole = with_depth(data)
        if len(whole.design) > _MAX_COLUMNS:
            return None
        rows = slice(None, None, -(-whole.n_rows // _MAX_ROWS))
        weights = whole.row_weights[rows] / whole.row_weights[rows].sum()
        design, to_errors = whole.design[:, rows], _regress(whole, network)
        # Variables that are no nodes count as one, since the graph says nothing of their ties.
        owners = np.repeat(np.arange(whole.n_variables).clip(max=whole.n_nodes), whole.widths)
        errors, is_across = to_errors @ design, owners[:, None] != owners
        is_free = is_across & (to_errors == 0) & (to_errors.T == 0)  # fitting zeroes the others
        holes = np.pad(missing[rows], ((0, 0), (0, whole.n_variables - missing.shape[1])))
        is_seen = ~holes.T.repeat(whole.widths, axis=0)
        if not _share_beyond_chance(errors * is_seen, weights, is_free):
            return None
        linear = errors * weights @ errors.T
        for node, model in enumerate(network.models[: whole.n_nodes]):
            if model.given and (means := _mean_block(whole, node, model, rows)) is not None:
                errors[whole.columns(node)] = design[whole.columns(node)] - means.T
        if not (share := _share_beyond_chance(errors * is_seen, weights, is_free)):
            return None
        # Rows are read through linear models, so the errors keep at least the variances of those.
        moments = errors * weights @ errors.T
        values, axes = np.linalg.eigh((linear - moments) * ~is_across)
        plain = moments * ~is_across + axes * values.clip(_RIDGE) @ axes.T
        both = np.array([plain, plain + share * moments * is_across])
        paths = np.linalg.inv(to_errors)
        return cls(whole, paths @ both @ paths.T, n_visible)

    def adjust(self, answers: dict[int, np.ndarray], question: Question, decode: Decoder) -> None:
        """Move expected numbers and tilt level probabilities, in place."""
        seen = np.where(question.is_cut, np.nan, question.values)
        design = np.hstack([self._block(v, seen[:, v]) for v in self._variables])
        plain, linked = (_condition(own, design) for own in self._precisions)
        for variable in answers.keys() & self._variables:
            own, answer = self._owners == variable, answers[variable]
            if variable in self._contrasts:
                tilts = (linked - plain)[:, own] @ self._contrasts[variable].T
                tilts = tilts.clip(-_MAX_TILT, _MAX_TILT)
                answer[:] = softmax(np.log(answer.clip(1e-300)) + tilts, axis=1)
            else:
                centres = plain[:, own] + [-_STEP, _STEP]
                ends = decode(variable, centres * self._scales[variable] + self._means[variable])
                moved = answer + np.diff(ends) / (2 * _STEP) * (linked - plain)[:, own]
                answer[:] = moved.clip(*decode(variable, np.array([-np.inf, np.inf])))

    def _block(self, variable: int, values: np.ndarray) -> np.ndarray:
        if variable not in self._contrasts:
            return (values[:, None] - self._means[variable]) / self._scales[variable]
        block = self._contrasts[variable][np.nan_to_num(values).astype(np.intp)]
        return np.where(np.isnan(values)[:, None], np.nan, block)


def _regress(data: Dataset, network: Network) -> np.ndarray:
    """Return the matrix that turns design columns into the errors of linear node models."""
    matrix, gram = np.eye(len(data.design)), data.gram
    for node, model in enumerate(network.models):
        if model.given:
            own, given = data.columns(node), data.columns(*model.given)
            among = gram[given[:, None], given] + _RIDGE * np.eye(len(given))
            matrix[own[:, None], given] = -np.linalg.solve(among, gram[given[:, None], own]).T
    return matrix


def _mean_block(data: Dataset, node: int, model: NodeModel, rows: slice) -> np.ndarray | None:
    """Return what a node's own model expects of its columns, where that has a closed form."""
    inputs = np.array([data.column(v)[rows] for v in model.given], dtype=np.float64)
    predicted = model.predict(inputs.T)
    if isinstance(predicted, Discrete):
        return np.exp(predicted.log_probabilities) @ data.contrasts[node]
    return predicted.mean[:, None] if isinstance(predicted, Normal | Student) else None


def _share_beyond_chance(errors: np.ndarray, weights: np.ndarray, is_free: np.ndarray) -> float:
    """Return the share of the errors' squared covariances that is real, or 0 if it may be none."""
    terms = errors * np.sqrt(weights)
    statistics = (np.square(terms @ terms.T) / (terms**2 @ terms.T**2 + 1e-300))[is_free]
    if not len(statistics) or (statistics.mean() - 1) * np.sqrt(len(statistics)) / 2 < _LEAST_Z:
        return 0.0
    return float(1 - 1 / statistics.mean())


def _condition(precision: np.ndarray, design: np.ndarray) -> np.ndarray:
    """Return the mean of each missing cell, given the rest of its row."""
    holes = np.isnan(design)
    pulls, counts = -np.nan_to_num(design) @ precision, holes.sum(axis=1)
    means = np.zeros_like(design)
    for count in np.unique(counts[counts > 0]):
        alike = np.flatnonzero(counts == count)
        for rows in np.array_split(alike, 1 + len(alike) * count**2 // _BATCH_CELLS):
            columns = np.nonzero(holes[rows])[1].reshape(-1, count)
            patterns, which = np.unique(columns, axis=0, return_inverse=True)
            covariances = np.linalg.inv(precision[patterns[:, :, None], patterns[:, None]])[which]
            cells = rows[:, None], columns
            means[cells] = np.einsum("ijk,ik->ij", covariances, pulls[cells])
    return means
