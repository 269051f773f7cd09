"""The full score of a parent set: fit, weigh, and cache both."""

from typing import NamedTuple

import numpy as np

from skdag._kernels.cache import recall, remember
from skdag._kernels.compile import kernel, subkernel
from skdag._kernels.evidence import Prior, Votes, weigh
from skdag._kernels.parents import SIZE
from skdag._kernels.random import mix
from skdag._kernels.summary import EFFECTS, Fitter, summarize
from skdag._kernels.wilks import GramWork


class FullScore(NamedTuple):
    """The full score of one table under one prior."""

    work: GramWork
    fitter: Fitter
    prior: Prior
    prior_key: int  # tells this prior's cached scores from those of earlier ones
    n_required: np.ndarray
    score_cache: np.ndarray
    fit_cache: np.ndarray  # summaries of the fits that pass over the rows
    summary: np.ndarray
    votes: Votes


@subkernel
def family_key(node: int, parents: np.ndarray) -> np.uint64:
    """Hash a node and its parents."""
    key = mix(np.uint64(0), node)
    for index in range(parents[SIZE]):
        key = mix(key, parents[index])
    return key


@subkernel
def compute_score(score: FullScore, node: int, parents: np.ndarray, key: np.uint64) -> float:
    """Weigh a parent set afresh, and cache the result."""
    rows, summary = score.fitter.rows, score.summary
    is_costly = rows.n_levels[node] > 0
    for index in range(parents[SIZE]):
        is_costly |= rows.n_levels[parents[index]] > 0
    is_cached = is_costly and EFFECTS + 2 * parents[SIZE] < score.fit_cache.shape[1]
    if not (is_cached and recall(score.fit_cache, key, summary)):
        summarize(score.work, score.fitter, node, parents, summary)
        if is_cached:
            remember(score.fit_cache, key, summary)
    value = weigh(
        score.prior,
        score.work.starts,
        len(score.n_required),
        rows.design.shape[1],
        node,
        rows.n_levels[node] > 0,
        parents,
        score.n_required[node],
        summary,
        score.votes,
    )
    summary[0] = value
    remember(score.score_cache, mix(key, score.prior_key), summary)
    return value


@subkernel
def _add_votes(totals: np.ndarray, votes: np.ndarray) -> None:
    total = 0.0
    for index in range(len(votes)):
        total += votes[index]
    for index in range(len(votes) if total > 0 else 0):
        totals[index] += votes[index] / total


@kernel
def score_families(
    score: FullScore, nodes: np.ndarray, sets: np.ndarray, out: np.ndarray, totals: Votes
) -> None:
    """Write the score of each node with its parent set, and add up their votes.

    The first row of ``totals.shells`` gets the edges between nodes; ``totals.models`` gets the
    continuous nodes, then the categorical ones.
    """
    votes, n_models = score.votes, len(score.votes.models)
    for index in range(len(nodes)):
        node, parents = nodes[index], sets[index]
        for model in range(n_models):
            votes.models[model] = 0.0
        out[index] = compute_score(score, node, parents, family_key(node, parents))
        first = n_models * (score.fitter.rows.n_levels[node] > 0)
        _add_votes(totals.models[first:], votes.models)
        for place in range(parents[SIZE]):
            if parents[place] < len(score.n_required) and out[index] > -np.inf:
                _add_votes(totals.shells[0], votes.shells[place])
