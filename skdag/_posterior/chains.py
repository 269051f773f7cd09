"""Run Markov chains over DAGs, and average them."""

import time
from collections.abc import Sequence
from itertools import combinations
from numbers import Integral
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from sklearn.utils import check_scalar

from skdag._graph.constraints import Constraints
from skdag._kernels.evidence import Votes
from skdag._kernels.moves import Chain
from skdag._kernels.sampler import advance
from skdag._kernels.summary import UNFIT
from skdag._parallel import Workers
from skdag._posterior.crossover import cross
from skdag._posterior.prior import learn_prior
from skdag._posterior.scoring import EdgeCosts, Weighting, quick_score, score_sets
from skdag._posterior.space import Space, degrees_of
from skdag.data import Dataset

MIN_AGREEMENT = 0.85
_MAX_DOUBLINGS = 4
_GOOD_AGREEMENT = 0.985  # below which a run is doubled once, and again if the graph is tiny
_TINY = 6
# The share of turns in which a node tries all its moves.
_THOROUGH_WARMING, _THOROUGH_SAMPLING = 0.3, 0.08
_CELL_SHARE = 0.15  # of the nodes, past which cell models shape the graph


class State(NamedTuple):
    """Where a chain stands."""

    graph: np.ndarray
    lively_moves: np.ndarray
    seed: int
    n_sweeps: int = 0


class Run(NamedTuple):
    """A chain after a run, and what it saw."""

    state: State
    visits: np.ndarray  # by slot: the sweeps that ended with its arrow in the graph
    scores: np.ndarray  # of each node in the last graph
    votes: Votes  # of the last graph


def choose_sweeps(n_sweeps: int | None, n_nodes: int) -> int:
    """Validate a search's ``n_sweeps``. Small graphs get more, since they cost little."""
    if n_sweeps is None:
        return min(max(80, 125_000 // n_nodes**2), 5000)
    return int(check_scalar(n_sweeps, "n_sweeps", Integral, min_val=1))


class Chains:
    """Markov chains over a space of DAGs, one from each starting graph."""

    def __init__(
        self,
        data: Dataset,
        space: Space,
        weighting: Weighting,
        graphs: Sequence[np.ndarray],
        rng: np.random.Generator,
        workers: Workers,
    ) -> None:
        self.weighting = weighting
        self._data, self._space, self._workers = data, space, workers
        no_moves = np.zeros(space.choices.nnz, dtype=np.uint8)
        self._states = [State(graph, no_moves, int(rng.integers(2**62))) for graph in graphs]
        self._runs: list[Run] = []

    @property
    def graphs(self) -> list[np.ndarray]:
        """Each chain's present graph."""
        return [state.graph for state in self._states]

    def warm_up(self, n_sweeps: int) -> None:
        """Run without counting, and then free each chain from traps that another has avoided."""
        self._run("Warming up", n_sweeps, _THOROUGH_WARMING)
        graphs = cross([(run.state.graph, run.scores) for run in self._runs])
        pairs = zip(self._states, graphs, strict=True)
        self._states = [state._replace(graph=graph) for state, graph in pairs]

    def learn(self, constraints: Constraints, n_rounds: int) -> None:
        """Alternate short runs with estimating the prior from their graphs: stochastic EM."""
        for _ in range(n_rounds):
            self.warm_up(max(10, 500 // self._data.n_nodes))
            graphs, votes = [run.state.graph for run in self._runs], [r.votes for r in self._runs]
            prior = learn_prior(self._data, constraints, graphs, votes)
            self.weighting = self.weighting._replace(prior=prior)

    def prefer_cells(self) -> bool:
        """Tell whether many nodes chose a cell model in the last run, or one fitted no model."""
        n_nodes = np.mean([run.votes.models[:, 1:].sum() for run in self._runs])
        is_unfit = any(run.scores.min() <= UNFIT for run in self._runs)
        return bool(n_nodes > _CELL_SHARE * self._data.n_nodes) or is_unfit

    def sample(self, n_sweeps: int, min_agreement: float) -> tuple[csr_array, float]:
        """Return each arrow's probability and the chains' agreement, doubling the run if needed."""
        # A small graph has few moves, and the time to try them all.
        thoroughness = min(max(_THOROUGH_SAMPLING, 4 / self._data.n_nodes), 1.0)
        visits, total = np.zeros((len(self._states), self._space.choices.nnz)), 0
        for doublings in range(_MAX_DOUBLINGS + 1):
            self._run("Sampling graphs", total or n_sweeps, thoroughness)
            visits += [run.visits for run in self._runs]
            total += total or n_sweeps
            agreement = _agreement(visits / total)
            is_cheap = doublings == 0 or self._data.n_nodes <= _TINY
            if agreement >= max(min_agreement, _GOOD_AGREEMENT * is_cheap):
                break
        return self._space.posteriors(visits.mean(axis=0) / total), agreement

    def _run(self, stage: str, n_sweeps: int, thoroughness: float) -> None:
        shared = self._data, self._space, self.weighting, n_sweeps, thoroughness
        self._runs = self._workers.map(stage, _run_chain, self._states, *shared)
        self._states = [run.state for run in self._runs]


def _agreement(shares: np.ndarray) -> float:
    """Return the share of the arrows' probability that two chains have in common, on average."""
    distance = np.mean([np.abs(one - other).sum() for one, other in combinations(shares, 2)])
    return float(1 - distance / (2 * max(shares.sum(axis=1).mean(), 1.0)))


def _run_chain(
    data: Dataset,
    space: Space,
    weighting: Weighting,
    n_sweeps: int,
    thoroughness: float,
    state: State,
) -> Run:
    # Proposals are screened a little more leniently than the prior would, so that few are lost.
    prior = weighting.prior
    costs = EdgeCosts(-np.diff(prior.size_weights[:5]).mean() - 1, -prior.stray_weight - 1)
    quick = quick_score(data, space, costs)
    scorer, nodes = weighting.scorer(data, space, quick.work), np.arange(data.n_nodes)
    graph = np.array(state.graph)
    chain = _allocate(space, graph, score_sets(scorer, nodes, graph)[0], state.lively_moves)
    visits = np.zeros(space.choices.nnz, dtype=np.int64)

    turn, end = state.n_sweeps * data.n_nodes, (state.n_sweeps + n_sweeps) * data.n_nodes
    stride = 4
    while turn < end:  # in strides short enough for Ctrl-C; they have no bearing on the result
        started, stop = time.perf_counter(), min(turn + stride, end)
        advance(quick, *scorer, chain, state.seed, thoroughness, (turn, stop), visits)
        turn, stride = stop, stride * 4 if time.perf_counter() - started < 0.05 else stride
    reached = State(graph, chain.lively_moves, state.seed, state.n_sweeps + n_sweeps)
    return Run(reached, visits, *score_sets(scorer, nodes, graph))


def _allocate(space: Space, graph: np.ndarray, scores: np.ndarray, lively: np.ndarray) -> Chain:
    n_nodes, room = graph.shape
    return Chain(
        graph,
        scores,
        degrees=degrees_of(graph),
        n_required=space.n_required(),
        candidates=space.candidates(),
        slot_gains=np.full(space.choices.nnz, np.nan),
        lively_moves=np.array(lively),
        trial=np.zeros((4, room), dtype=np.int64),
        gains=np.zeros((4, np.diff(space.choices.indptr).max() + 2 * room)),
        movable=np.zeros(2 * room, dtype=np.int64),
        search=np.zeros((2, n_nodes), dtype=np.int64),
    )
