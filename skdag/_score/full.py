"""The full score of a parent set: fit, weigh, and cache both."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from skdag._families.summary import EFFECTS, GAIN, Fitter, summarize
from skdag._graph.parents import SIZE
from skdag._linear.lambdas import GramWork
from skdag._numba.cache import recall, remember
from skdag._numba.compile import detached, inlined, kernel, subkernel
from skdag._numba.random import mix
from skdag._score.evidence import Prior, Votes, weigh


class Model(NamedTuple):
    """All that it takes to weigh a parent set afresh."""

    work: GramWork
    fitter: Fitter
    prior: Prior
    n_required: np.ndarray
    fit_cache: np.ndarray  # summaries of the fits that pass over the rows
    summary: np.ndarray
    votes: Votes


# A pointer to ``compute_score``. It travels beside the score, because numba is slow to work out
# the type of a tuple that holds one.
Compute = Callable[[Model, int, np.ndarray], float]


class FullScore(NamedTuple):
    """The full score of one table under one prior."""

    model: Model
    prior_key: int  # tells this prior's cached scores from those of earlier ones
    cache: np.ndarray


@subkernel
def _family_key(node: int, parents: np.ndarray) -> np.uint64:
    key = mix(np.uint64(0), node)
    for index in range(parents[SIZE]):
        key = mix(key, parents[index])
    return key


@detached
def compute_score(model: Model, node: int, parents: np.ndarray) -> float:
    """Weigh a parent set, and cast its votes."""
    rows, summary, key = model.fitter.rows, model.summary, _family_key(node, parents)
    is_costly = rows.n_levels[node] > 0
    for index in range(parents[SIZE]):
        is_costly |= model.fitter.regresses_by_cell and rows.n_levels[parents[index]] > 0
    is_cached = is_costly and EFFECTS + 2 * parents[SIZE] < model.fit_cache.shape[1]
    if not (is_cached and recall(model.fit_cache, key, summary)):
        summarize(model.work, model.fitter, node, parents, summary)
        if is_cached:
            remember(model.fit_cache, key, summary)
    return weigh(
        model.prior,
        model.work.starts,
        len(model.n_required),
        node,
        rows.n_levels[node] > 0,
        parents,
        model.n_required[node],
        summary,
        model.votes,
    )


@inlined
def cached_score(compute: Compute, score: FullScore, node: int, parents: np.ndarray) -> float:
    """Return the score of a parent set."""
    key, value = mix(_family_key(node, parents), score.prior_key), score.model.summary
    if not recall(score.cache, key, value):
        value[0] = compute(score.model, node, parents)
        remember(score.cache, key, value)
    return value[0]


@subkernel
def _add_votes(totals: np.ndarray, votes: np.ndarray) -> None:
    total = 0.0
    for index in range(len(votes)):
        total += votes[index]
    for index in range(len(votes) if total > 0 else 0):
        totals[index] += votes[index] / total


@kernel
def score_families(
    compute: Compute,
    score: FullScore,
    nodes: np.ndarray,
    sets: np.ndarray,
    out: np.ndarray,
    totals: Votes,
) -> None:
    """Write the score of each node with its parent set, and add up their votes.

    The first row of ``totals.shells`` gets the edges between nodes; ``totals.models`` has a row
    for the continuous nodes and one for the categorical ones.
    """
    model, votes = score.model, score.model.votes
    for index in range(len(nodes)):
        node, parents = nodes[index], sets[index]
        for variant in range(votes.models.shape[1]):
            votes.models[0, variant] = 0.0
        out[index] = compute(model, node, parents)
        _add_votes(totals.models[min(model.fitter.rows.n_levels[node], 1)], votes.models[0])
        for place in range(parents[SIZE]):
            if parents[place] < len(model.n_required) and model.summary[GAIN] > -np.inf:
                _add_votes(totals.shells[0], votes.shells[place])
