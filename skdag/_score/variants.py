"""Tell which of its family's models the full score prefers for each node of a graph."""

import numpy as np
from scipy.sparse import csr_array

from skdag._graph.parents import SIZE
from skdag._graph.sparse import from_arrows, parent_lists
from skdag._score.prior import NEUTRAL_MODELS, bic_prior
from skdag._score.scoring import Fits, Weighting, score_sets
from skdag._score.space import Space
from skdag.data import Dataset


def choose_variants(data: Dataset, graph: csr_array) -> dict[int, int]:
    """Return the variant of each node that prefers one to the additive model.

    ``graph`` runs over all variables.
    """
    lists = parent_lists(graph)[: data.n_nodes]
    nodes = np.flatnonzero((graph.T @ data.n_levels)[: data.n_nodes])
    if not len(nodes):
        return {}
    sets = np.zeros((data.n_nodes, max(map(len, lists)) + 2), dtype=np.int64)
    for row, parents in zip(sets, lists, strict=True):
        row[: len(parents)], row[SIZE] = parents, len(parents)
    no_arrows = from_arrows([], data.n_nodes)
    space = Space(sets, no_arrows, no_arrows)  # in which this is the only graph
    prior = bic_prior(data, space)._replace(model_shares=np.array([NEUTRAL_MODELS] * 2))
    scorer = Weighting(Fits(data, use_amounts=False, caches=False), prior).scorer(data, space)
    best = {
        node: int(score_sets(scorer, np.array([node]), sets[[node]])[1].models.sum(axis=0).argmax())
        for node in nodes.tolist()
    }
    return {node: model - 1 for node, model in best.items() if model}
