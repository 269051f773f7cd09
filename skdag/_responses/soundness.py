"""Weigh whether the dependence behind each arrow is the source's doing.

An arrow makes two predictions. Its target moves when its source is set; if it stays put, the two
have a common cause. And its slope holds without the experiments that moved both ends; if not, they
merely responded together. The share of arrows that fail either way is learned, and is the prior for
those that the data can hardly test. It is learned without the arrows whose target moved: they are
sound, and would vouch for arrows between two genes that follow one regulator.
"""

import numpy as np
from scipy.sparse import csr_array
from scipy.special import expit, logit

from skdag._graph.sparse import lookup, parent_lists
from skdag._linear.regression import gram_without, whiten, whitener
from skdag._responses.responses import Responses, find_targets
from skdag.data import Dataset
from skdag.data._interventions import marked_rows

_TOLERANCE = 0.25  # the relative error of a prediction, for that of the slopes and for curvature
_SOUND_ARROWS = 5  # imagined, so that one refuted arrow does not discredit a small graph
_SHARES = np.arange(1, 100) / 100  # of sound arrows; at 1 no experiment could refute one


def weigh_arrows(
    data: Dataset, arrows: np.ndarray, dag: csr_array, indicators: np.ndarray, total: Responses
) -> np.ndarray:
    """Return the probability that each arrow is causal, given that the search holds it."""
    targets, experiments = find_targets(data, indicators), np.full(data.n_nodes, -1)
    experiments[targets[targets >= 0]] = np.flatnonzero(targets >= 0)
    probabilities, own = total.probabilities, experiments[arrows[:, 0]]
    parents, shifts = parent_lists(dag), np.nan_to_num(total.shifts) * probabilities
    are_clear = total.are_clear
    marked = [marked_rows(data, indicator) for indicator in indicators]

    across, within = np.zeros((2, len(arrows)))
    for k in np.flatnonzero(lookup(dag, *arrows.T) & (data.widths[arrows] == 1).all(axis=1)):
        source, node = arrows[k]
        others = [v for v in parents[node] if v != source]
        given = [source, *others, *data.instruments[node]]
        if own[k] >= 0 and total.shifts[own[k], node]:
            # Given the source's indicator, the slopes owe nothing to the response they predict.
            last = whitener(data, *given, indicators[own[k]], node)[-1]
            moves = np.repeat(shifts[own[k], [source, *others]], data.widths[[source, *others]])
            z = total.z[own[k], node]
            parts = -last[: len(moves)] / last[-1] * moves * z / total.shifts[own[k], node]
            # With or without the arrow, an unknown path may have made the response.
            fits = _log_ratios(z, np.array([parts.sum(), parts[1:].sum()]))
            across[k] = np.subtract(*np.logaddexp(fits, total.log_odds[own[k], node]))
        if len(shared := np.flatnonzero(are_clear[:, arrows[k]].all(axis=1))):
            rows = np.unique(np.concatenate([marked[experiment] for experiment in shared]))
            within[k] = _holds_without(data, [*given, node], rows)
    moved = np.where(own >= 0, probabilities[own, arrows[:, 1]], 0.0)
    return moved + (1 - moved) * _posteriors(across, 1 - moved) * _posteriors(within, 1 - moved)


def _holds_without(data: Dataset, variables: list[int], rows: np.ndarray) -> float:
    """Weigh the last variable's slope on the first against none, in all rows but some."""
    gram, size = gram_without(data, variables, rows, centred=True)
    if size <= 2 * len(gram):
        return 0.0
    factor, overall = whiten(gram), whitener(data, *variables)[-1]
    error = np.sqrt(np.square(factor[:-1, 0]).sum() / size) / factor[-1, -1]
    slope, expected = -factor[-1, 0] / factor[-1, -1], -overall[:1] / overall[-1]
    return float(_log_ratios(slope / error, expected / error)[0])


def _log_ratios(z: float, expected: np.ndarray) -> np.ndarray:
    """Return the log-likelihood of each prediction of a z statistic, less that of predicting 0."""
    variances = 1 + (_TOLERANCE * expected) ** 2
    return (z**2 - (z - expected) ** 2 / variances - np.log(variances)) / 2


def _posteriors(log_ratios: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Learn the share of arrows whose prediction holds, and return each one's probability."""
    tested = log_ratios != 0
    each = np.logaddexp(np.log(_SHARES) + log_ratios[tested, None], np.log1p(-_SHARES))
    share = _SHARES[np.argmax(weights[tested] @ each + _SOUND_ARROWS * np.log(_SHARES))]
    return expit(logit(share) + log_ratios)
