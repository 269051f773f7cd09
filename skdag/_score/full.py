"""The full score of a parent set: fit, weigh, and cache both."""

from typing import NamedTuple

import numpy as np

from skdag._families.summary import EFFECTS, GAIN, Fitter
from skdag._graph.parents import SIZE, family_key
from skdag._linear.lambdas import GramWork
from skdag._numba.cache import recall, remember
from skdag._numba.compile import call, detached, inlined, kernel, subkernel
from skdag._numba.random import mix
from skdag._numba.structs import struct
from skdag._score.evidence import Prior, Responsibilities, weigh
from skdag._score.forms import Forms
from skdag._score.loadings import Loadings
from skdag._score.tails import Tails, tail_cost
from skdag.data._doubts import Doubts, doubt_cost


@struct
class Model(NamedTuple):
    """All that it takes to weigh a parent set afresh."""

    work: GramWork
    fitter: Fitter
    summarizers: np.ndarray  # by node: the address of its family's kernel
    forms: Forms
    add_forms: int  # the address of that kernel; 0 if lines are straight and noise is normal
    loadings: Loadings
    weigh_loadings: int  # the address of that kernel; 0 if there are no factors
    prior: Prior
    tails: Tails
    doubts: Doubts
    n_required: np.ndarray
    fit_cache: np.ndarray  # summaries of the fits that pass over the rows
    summary: np.ndarray
    responsibilities: Responsibilities


@struct
class FullScore(NamedTuple):
    """The full score of one table under one prior."""

    model: Model
    compute: int  # the address of ``compute_score``
    prior_key: int  # tells this prior's cached scores from those of earlier ones
    cache: np.ndarray


@detached
def compute_score(model: Model, node: int, parents: np.ndarray) -> float:
    """Weigh a parent set, and set its responsibilities."""
    rows, summary, key = model.fitter.rows, model.summary, family_key(node, parents)
    is_costly = model.fitter.reads_rows[node] or model.add_forms != 0
    for index in range(parents[SIZE]):
        is_costly |= model.fitter.regresses_by_cell and rows.n_levels[parents[index]] > 0
    is_cached = is_costly and EFFECTS + 2 * parents[SIZE] < model.fit_cache.shape[1]
    if not (is_cached and recall(model.fit_cache, key, summary)):
        work, fitter, summarizer = model.work, model.fitter, model.summarizers[node]
        call(summarizer, (work, fitter, node, parents, summary))
        if model.add_forms:
            call(model.add_forms, (work, fitter, model.forms, summarizer, node, parents, summary))
        if is_cached:
            remember(model.fit_cache, key, summary)
    cost = 0.0
    for index in range(model.n_required[node], parents[SIZE]):
        cost += tail_cost(model.tails, parents[index], node)
        cost += doubt_cost(model.doubts, parents[index], node)
    if model.weigh_loadings:
        cost -= call(model.weigh_loadings, (model.work, model.loadings, node, parents))
    return -cost + weigh(
        model.prior,
        model.work.starts,
        len(model.n_required),
        node,
        rows.n_levels[node] > 0,
        parents,
        model.n_required[node],
        summary,
        model.responsibilities,
    )


@inlined
def cached_score(score: FullScore, node: int, parents: np.ndarray) -> float:
    """Return the score of a parent set."""
    key, value = mix(family_key(node, parents), score.prior_key), score.model.summary
    if not recall(score.cache, key, value):
        value[0] = call(score.compute, (score.model, node, parents))
        remember(score.cache, key, value)
    return value[0]


@subkernel
def _add_normalized(totals: np.ndarray, responsibilities: np.ndarray) -> None:
    total = 0.0
    for index in range(len(responsibilities)):
        total += responsibilities[index]
    for index in range(len(responsibilities) if total > 0 else 0):
        totals[index] += responsibilities[index] / total


@kernel
def score_families(
    score: FullScore,
    nodes: np.ndarray,
    sets: np.ndarray,
    out: np.ndarray,
    totals: Responsibilities,
) -> None:
    """Write the score of each node with its parent set, and add up their responsibilities.

    The first row of ``totals.components`` gets the edges between nodes; ``totals.models`` has a row
    for the continuous nodes and one for the categorical ones.
    """
    model, responsibilities = score.model, score.model.responsibilities
    for index in range(len(nodes)):
        node, parents = nodes[index], sets[index]
        for variant in range(responsibilities.models.shape[1]):
            responsibilities.models[0, variant] = 0.0
        out[index] = call(score.compute, (model, node, parents))
        _add_normalized(
            totals.models[min(model.fitter.rows.n_levels[node], 1)], responsibilities.models[0]
        )
        for place in range(parents[SIZE]):
            if parents[place] < len(model.n_required) and model.summary[GAIN] > -np.inf:
                _add_normalized(totals.components[0], responsibilities.components[place])
