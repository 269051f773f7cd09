"""Run Markov chains over DAGs, and average them."""

import time
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy.sparse import csr_array
from sklearn.exceptions import ConvergenceWarning

from skdag._kernels.evidence import Prior, Votes
from skdag._kernels.moves import Chain
from skdag._kernels.sampler import advance
from skdag._parallel import Workers
from skdag._posterior.scoring import Weighting, quick_score, score_sets
from skdag._posterior.space import Space, arrows_of
from skdag.data import Dataset


@dataclass(frozen=True)
class ChainState:
    """Where a chain stands, and what it saw in its last run."""

    graph: np.ndarray
    seed: int
    n_sweeps: int = 0
    is_lively: np.ndarray | None = None
    visits: np.ndarray | None = None
    scores: np.ndarray | None = None
    votes: Votes | None = None


def run_chain(data: Dataset, space: Space, weighting: Weighting, n_sweeps: int, thoroughness: float, state: ChainState) -> ChainState:
    """Advance a chain."""
    prior, graph = weighting.prior, np.array(state.graph)
    edge_cost = -np.diff(prior.size_weights[:5]).mean()
    quick = quick_score(data, space, edge_cost - MARGIN, -prior.stray_weight - MARGIN)
    full = weighting.scorer(data, space, quick.work)
    nodes, n_slots, room = np.arange(data.n_nodes), space.choices.nnz, graph.shape[1]
    parents = arrows_of(graph)[:, 0]
    chain = Chain(
        graph,
        scores=score_sets(full, nodes, graph)[0],
        n_children=np.bincount(parents[parents < data.n_nodes], minlength=data.n_nodes),
        n_required=space.n_required(),
        candidates=space.candidates(),
        slot_gains=np.full(n_slots, np.nan),
        lively_moves=np.zeros(n_slots, np.uint8) if state.is_lively is None else np.array(state.is_lively),
        trial=np.zeros((4, room), dtype=np.int64),
        gains=np.zeros((4, np.diff(space.choices.indptr).max() + 2 * room)),
        movable=np.zeros(2 * room, dtype=np.int64),
        search=np.zeros((2, data.n_nodes), dtype=np.int64),
    )
    visits = np.zeros(n_slots, dtype=np.int64)
    turn, end = state.n_sweeps * data.n_nodes, (state.n_sweeps + n_sweeps) * data.n_nodes
    stride = 4
    while turn < end:  # in strides short enough for Ctrl-C; they have no bearing on the result
        started, stop = time.perf_counter(), min(turn + stride, end)
        advance(quick, *full, chain, state.seed, thoroughness, (turn, stop), visits)
        turn, stride = stop, stride * 4 if time.perf_counter() - started < 0.05 else stride
    scores, votes = score_sets(full, nodes, graph)
    return ChainState(
        graph, state.seed, state.n_sweeps + n_sweeps, chain.lively_moves, visits, scores, votes
    )

MARGIN = 1.0
THOROUGH = 0.12



AGREEMENT = 0.9
_MAX_DOUBLINGS = 2


def sample_posteriors(
    data: Dataset, space: Space, weighting: Weighting, states: Sequence[ChainState], n_sweeps: int, workers: Workers
) -> tuple[csr_array, float]:
    """Return the probability of each arrow, and how well the chains agree.

    Where they agree badly, the run is doubled, a few times at most.
    """
    visits, total = np.zeros((len(states), space.choices.nnz)), 0
    for _ in range(_MAX_DOUBLINGS + 1):
        more = total or n_sweeps
        states = workers.map("Sampling graphs", run_chain, states, data, space, weighting, more, THOROUGH)
        visits, total = visits + np.array([state.visits for state in states]), total + more
        agreement = _agreement(visits / total)
        if agreement >= AGREEMENT:
            break
    else:
        warnings.warn(
            f"The chains agree on only {agreement:.0%} of the edge probability after {total} "
            "sweeps, so the probabilities are rough. Raise the search's n_sweeps or n_chains.",
            ConvergenceWarning,
            stacklevel=2,
        )
    return space.posteriors(visits.mean(axis=0) / total), agreement


def _agreement(shares: np.ndarray) -> float:
    """Return the share of the arrows' probability that two chains have in common, on average."""
    distance = np.mean([np.abs(one - other).sum() for one, other in combinations(shares, 2)])
    return float(1 - distance / (2 * max(shares.sum(axis=1).mean(), 1.0)))
