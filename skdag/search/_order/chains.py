"""Run independent Markov chains over DAGs, each under a prior that it learns for itself."""

import time
from collections.abc import Callable, Sequence
from numbers import Integral
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from sklearn.utils import check_scalar

from skdag._families.summary import UNFIT
from skdag._graph.constraints import Constraints
from skdag._parallel import Workers
from skdag._score.evidence import Prior, Responsibilities
from skdag._score.prior import estimate_prior, learn_prior
from skdag._score.scoring import (
    EdgeCosts,
    Fits,
    Weighting,
    quick_score,
    score_sets,
)
from skdag._score.space import Space, degrees_of
from skdag.data import Dataset
from skdag.search._base import Problem
from skdag.search._order.agreement import agreement
from skdag.search._order.moves import Chain
from skdag.search._order.sampler import advance

MIN_AGREEMENT = 0.85
_MAX_DOUBLINGS = 4
# The agreement below which a run is doubled once, and that below which a tiny graph's is again.
_GOOD_AGREEMENT, _TINY_AGREEMENT = 0.95, 0.985
_TINY = 6
_USUAL_COLUMNS = 4  # of a node and its instruments
# Doubling a run leaves 1 / sqrt(2) of its Monte Carlo error. If it leaves more than this, the
# chains sit in different modes, and longer runs will not bring them together.
_STUCK = 0.9
# The share of turns in which a node tries all its moves.
_THOROUGH_WARMING, _THOROUGH_SAMPLING = 0.3, 0.08
_ROUND_SWEEPS, _ROUND_TURNS = 10, 500  # the least between two estimates of the prior


class State(NamedTuple):
    """Where a chain stands."""

    graph: np.ndarray
    prior: Prior | None  # None until it is learned
    active_moves: np.ndarray
    seed: int
    n_sweeps: int = 0


class Run(NamedTuple):
    """A chain after a run, and what it saw."""

    state: State
    visits: np.ndarray  # by slot: the sweeps that ended with its arrow in the graph
    scores: np.ndarray  # of each node in the last graph
    responsibilities: Responsibilities  # of the last graph


def bulk(data: Dataset) -> float:
    """Return the number of nodes, or more if each regression among them has many columns."""
    n_columns = data.starts[data.n_nodes] + sum(map(len, data.instruments))
    return max(data.n_nodes, n_columns / _USUAL_COLUMNS)


def choose_sweeps(n_sweeps: int | None, problem: Problem) -> int:
    """Validate a search's ``n_sweeps``. Small graphs get more, since they cost little."""
    if n_sweeps is not None:
        return int(check_scalar(n_sweeps, "n_sweeps", Integral, min_val=1))
    alone = min(max(80, 60_000 / bulk(problem.data) ** 2), 2500)
    return int(max(alone / problem.n_searches, 20))


class Chains:
    """Markov chains over a space of DAGs. They share nothing but cached fits."""

    def __init__(
        self,
        data: Dataset,
        space: Space,
        fits: Fits,
        starts: Sequence[tuple[np.ndarray, Prior | None]],
        rng: np.random.Generator,
        workers: Workers,
    ) -> None:
        self._data, self._space, self._fits, self._workers = data, space, fits, workers
        no_moves = np.zeros(space.choices.nnz, dtype=np.uint8)
        self.states = [State(*start, no_moves, int(rng.integers(2**62))) for start in starts]
        self._runs: list[Run] = []

    def warm_up(self, n_sweeps: int) -> None:
        """Run without counting."""
        self._map("Warming up", _run_chain, n_sweeps, _THOROUGH_WARMING)

    def learn(self, constraints: Constraints, n_rounds: int) -> None:
        """Alternate short runs with estimating the prior from their graphs: stochastic EM."""
        if self.states[0].prior is None:
            prior = estimate_prior(
                self._data, self._space, self._fits, constraints, self.states[0].graph
            )
            self.states = [state._replace(prior=prior) for state in self.states]
        self._map("Warming up", _learn_prior, constraints, n_rounds)

    def cell_share(self) -> float:
        """Return the share of the nodes that chose a cell model last; 1 if any fitted no model."""
        n_nodes = np.mean([run.responsibilities.models[:, 1:].sum() for run in self._runs])
        is_unfit = any(run.scores.min() <= UNFIT for run in self._runs)
        return 1.0 if is_unfit else float(n_nodes) / self._data.n_nodes

    def sample(self, n_sweeps: int) -> list[csr_array]:
        """Return for each chain the share of some more sweeps that held each arrow."""
        # A small graph has few moves, and the time to try them all.
        thoroughness = min(max(_THOROUGH_SAMPLING, 4 / bulk(self._data)), 1.0)
        self._map("Sampling graphs", _run_chain, n_sweeps, thoroughness)
        return [self._space.posteriors(run.visits / n_sweeps) for run in self._runs]

    def sample_until_agreed(
        self, n_sweeps: int, min_agreement: float, n_searches: int
    ) -> list[csr_array]:
        """Sample, and double the run for as long as that brings the chains together.

        The mean of ``n_searches`` such runs has their errors over the root of that number.
        """
        shares, last_gap = self.sample(n_sweeps), np.inf
        for doublings in range(_MAX_DOUBLINGS):
            gap, is_tiny = (1 - agreement(shares)) / n_searches**0.5, bulk(self._data) <= _TINY
            good = _TINY_AGREEMENT if is_tiny else _GOOD_AGREEMENT * (doublings == 0)
            wanted = max(min_agreement, good)
            if gap <= 1 - wanted or gap > _STUCK * last_gap:
                break
            later, last_gap = self.sample(n_sweeps << doublings), gap
            shares = [(first + second) / 2 for first, second in zip(shares, later, strict=True)]
        return shares

    def _map(self, stage: str, function: Callable[..., Run], *arguments: object) -> None:
        shared = self._data, self._space, self._fits, *arguments
        self._runs = self._workers.map(stage, function, self.states, *shared)
        self.states = [run.state for run in self._runs]


def _learn_prior(
    data: Dataset, space: Space, fits: Fits, constraints: Constraints, n_rounds: int, state: State
) -> Run:
    runs: list[Run] = []
    for _ in range(n_rounds):
        n_sweeps = max(_ROUND_SWEEPS, int(_ROUND_TURNS / bulk(data)))
        runs.append(_run_chain(data, space, fits, n_sweeps, _THOROUGH_WARMING, state))
        graphs, each = [run.state.graph for run in runs], [run.responsibilities for run in runs]
        state = runs[-1].state._replace(prior=learn_prior(data, constraints, graphs, each))
    return runs[-1]._replace(state=state)


def _run_chain(
    data: Dataset, space: Space, fits: Fits, n_sweeps: int, thoroughness: float, state: State
) -> Run:
    prior = state.prior
    assert prior is not None
    # Proposals are screened a little more leniently than the prior would, so that few are lost.
    costs = EdgeCosts(-np.diff(prior.size_weights[:5]).mean() - 1, -prior.stray_weight - 1)
    quick = quick_score(data, space, costs, screens=True)
    scorer, nodes = Weighting(fits, prior).scorer(data, space, quick.work), np.arange(data.n_nodes)
    graph = np.array(state.graph)
    chain = _allocate(space, graph, score_sets(scorer, nodes, graph)[0], state.active_moves)
    visits = np.zeros(space.choices.nnz, dtype=np.int64)

    turn, end = state.n_sweeps * data.n_nodes, (state.n_sweeps + n_sweeps) * data.n_nodes
    stride = 4
    while turn < end:  # in strides short enough for Ctrl-C; they have no bearing on the result
        started, stop = time.perf_counter(), min(turn + stride, end)
        advance(quick, scorer, chain, state.seed, thoroughness, (turn, stop), visits)
        turn, stride = stop, stride * 4 if time.perf_counter() - started < 0.05 else stride
    reached = State(graph, prior, chain.active_moves, state.seed, state.n_sweeps + n_sweeps)
    return Run(reached, visits, *score_sets(scorer, nodes, graph))


def _allocate(space: Space, graph: np.ndarray, scores: np.ndarray, active: np.ndarray) -> Chain:
    n_nodes, room = graph.shape
    return Chain(
        graph,
        scores,
        degrees=degrees_of(graph),
        n_required=space.n_required(),
        candidates=space.candidates(),
        slot_gains=np.full(space.choices.nnz, np.nan),
        active_moves=np.array(active),
        trial=np.zeros((4, room), dtype=np.int64),
        gains=np.zeros((4, np.diff(space.choices.indptr).max() + 2 * room)),
        movable=np.zeros(2 * room, dtype=np.int64),
        search=np.zeros((2, n_nodes), dtype=np.int64),
    )
