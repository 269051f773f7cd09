"""Turn the misfit of a first graph into costs on arrows."""

import numpy as np
from scipy.sparse import csr_array

from skdag._graph.parents import SIZE, Lists
from skdag._graph.sparse import from_arrows
from skdag._misfit.checks import Misfit
from skdag._misfit.coarseness import direction_costs, fineness
from skdag._score.prior import neutral_prior
from skdag._score.scoring import Fits, Weighting, score_sets
from skdag._score.space import Space, node_arrows
from skdag.data import Dataset
from skdag.data._doubts import Doubts

# What the models miss at two nodes correlates them. So an edge must gain this share of their mean
# misfit in each row, however many rows there are. Much more began to cost right calls.
_SHARE_OF_MISFIT = 0.02
_ROWS_OF_FORM = 30  # what curves say of a direction counts as if from so many rows
_SURE = 3.0  # log odds


def find_doubts(
    data: Dataset, misfit: Misfit, graph: np.ndarray, space: Space, fits: Fits
) -> Doubts | None:
    """Return what to doubt, if anything, given a graph that is good under the full score."""
    is_general = misfit.is_general
    if not (is_general or misfit.fails.any()):
        return None
    amounts = np.zeros((2, data.n_nodes))
    if is_general:  # a node that cannot be tested is taken to be typical
        amounts[:] = np.median([misfit.dependence, misfit.shape], axis=1, keepdims=True)
    counted = misfit.fails | is_general
    amounts[:, misfit.nodes[counted]] = misfit.dependence[counted], misfit.shape[counted]
    doubts = Doubts.none()._replace(node_costs=data.size * _SHARE_OF_MISFIT * amounts[0] / 2)
    if not is_general:
        return doubts
    steps = fineness(data)
    doubts = doubts._replace(
        is_general=True, fineness=steps, direction_costs=direction_costs(steps.max())
    )
    rebates = _rebates(data, doubts, amounts.sum(axis=0), graph, space, fits).sorted_indices()
    rebated = Lists(rebates.indptr.astype(np.int64), rebates.indices.astype(np.int64))
    return doubts._replace(rebated=rebated, rebates=rebates.data)


def _rebates(
    data: Dataset, doubts: Doubts, amounts: np.ndarray, graph: np.ndarray, space: Space, fits: Fits
) -> csr_array:
    """Pay for the edges that the Gram matrix cannot see, if they gain more than the models miss.

    The result has a row for each target.
    """
    arrows, plain = node_arrows(graph), data.doubting(doubts)
    by_form = _gains(data, fits, space, graph, arrows)
    by_correlation = _gains(data, Fits(plain), space, graph, arrows)
    unseen = by_form - by_correlation - data.size * amounts[arrows[:, 1]]
    prices = data.widths[arrows].prod(axis=1) * np.log(data.size) / 2 + np.log(data.n_nodes)
    prices += doubts.node_costs[arrows].sum(axis=1) + _SURE
    is_owed = (unseen > 0) & (by_correlation < prices)
    arrows, unseen = arrows[is_owed], unseen[is_owed]
    backward = np.minimum(unseen, prices[is_owed])
    forward = backward + unseen * min(_ROWS_OF_FORM / data.size, 1)
    return from_arrows(np.vstack([arrows[:, ::-1], arrows]), data.n_nodes, np.r_[forward, backward])


def _gains(
    data: Dataset, fits: Fits, space: Space, graph: np.ndarray, arrows: np.ndarray
) -> np.ndarray:
    """Return what the score of a graph owes to each of its arrows, with no prior on them."""
    scorer = Weighting(fits, neutral_prior(data, space)).scorer(data, space)
    targets = arrows[:, 1].copy()
    reduced = graph[targets]
    for parents, source in zip(reduced, arrows[:, 0], strict=True):
        others = [parent for parent in parents[: parents[SIZE]] if parent != source]
        parents[: len(others)], parents[SIZE] = others, len(others)
    return score_sets(scorer, targets, graph[targets])[0] - score_sets(scorer, targets, reduced)[0]
