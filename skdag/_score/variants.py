"""Tell which of its family's models, and which terms, the full score prefers for each node."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from skdag._graph.parents import SIZE
from skdag._graph.sparse import from_arrows, parent_lists
from skdag._score.forms import CHOSEN, neutral_shares
from skdag._score.prior import neutral_prior
from skdag._score.scoring import Fits, Weighting, score_sets
from skdag._score.space import Space
from skdag.data import Dataset


class Choices(NamedTuple):
    """What the nodes prefer to a model that is linear and additive."""

    variants: dict[int, int]
    terms: dict[int, list[int]]  # as places in ``Dataset.terms``


def choose_models(data: Dataset, graph: csr_array) -> Choices:
    """Return the variant and the terms of each node that has any.

    ``graph`` runs over all variables.
    """
    lists = parent_lists(graph)[: data.n_nodes]
    has_forms = data.n_levels > 0
    has_forms[[term.owners[0] for term in data.terms]] = True
    nodes, choices = np.flatnonzero((graph.T @ has_forms)[: data.n_nodes]), Choices({}, {})
    if not len(nodes):
        return choices
    sets = np.zeros((data.n_nodes, max(map(len, lists)) + 2), dtype=np.int64)
    for row, parents in zip(sets, lists, strict=True):
        row[: len(parents)], row[SIZE] = parents, len(parents)
    no_arrows = from_arrows([], data.n_nodes)
    space = Space(sets, no_arrows, no_arrows)  # in which this is the only graph
    prior = neutral_prior(data, space)
    shares = neutral_shares(has_noise=False)
    fits = Fits(data, use_amounts=False, caches=False, form_shares=shares if data.terms else None)
    scorer = Weighting(fits, prior).scorer(data, space)
    chosen = scorer.model.forms.lists[CHOSEN]
    for node in nodes.tolist():
        model = score_sets(scorer, np.array([node]), sets[[node]])[1].models.sum(axis=0).argmax()
        terms = sorted(chosen[: chosen[SIZE]].tolist())
        if model:
            choices.variants[node] = int(model) - 1
        if terms:
            choices.terms[node] = terms
    return choices
