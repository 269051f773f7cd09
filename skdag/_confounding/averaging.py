"""Average over path diagrams, in chains that first learn how common confounding is."""

from collections.abc import Sequence
from copy import deepcopy
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from skdag._confounding.diagram import CHILD, PARENT, SIBLING, Diagram, Slots
from skdag._confounding.prior import PairPrior, first_pair_prior, learn_pair_prior
from skdag._confounding.regression import Errors, Local
from skdag._confounding.sampler import Chain, advance
from skdag._confounding.slots import diagram_of, slot_ends
from skdag._graph.constraints import Constraints
from skdag._graph.sparse import from_arrows
from skdag._parallel import Workers
from skdag._score.evidence import Responsibilities
from skdag._score.limits import max_columns
from skdag._score.prior import learn_prior
from skdag._score.scoring import Fits, Weighting, find_responsibilities, score_sets
from skdag._score.space import Space
from skdag.data import Dataset

_BUDGET = 200_000  # visits to a slot, over all chains: two or three seconds
_N_ROUNDS, _ROUND_SWEEPS = 6, 5  # of stochastic EM
_SWEEPS = 16  # of a chain. The first quarter is not counted.
_STRIDE = 500  # turns between chances for Ctrl-C


class Run(NamedTuple):
    """A chain after some sweeps, and what it saw."""

    diagram: Diagram
    shares: np.ndarray  # [mark, slot]: of the sweeps
    unmeasured: np.ndarray  # by slot, in the last diagram: the chance of a pair that is no leak
    gains: np.ndarray  # of those pairs, for each row
    responsibilities: Responsibilities


class DiagramChains:
    """Markov chains over the path diagrams that some slots allow."""

    def __init__(
        self, data: Dataset, space: Space, fits: Fits, slots: Slots, seed: int, workers: Workers
    ) -> None:
        self._data, self._space, self._fits, self._slots = data, space, fits, slots
        self._rng, self._workers = np.random.default_rng(seed), workers
        self._n_slots = max(len(slots.mirrors), 1)
        self._n_sweeps = max(_SWEEPS, 2000 // self._n_slots)

    def n_affordable(self, n_searches: int) -> int:
        """Return how many chains fit in the budget."""
        return _BUDGET // (self._n_slots * self._n_sweeps * n_searches)

    def learn(self, dags: Sequence[csr_array], constraints: Constraints, chance: float) -> None:
        """Alternate short runs from the graphs with estimating the priors of arrows and pairs.

        ``chance`` is that of there being any unmeasured causes.
        """
        data, diagrams = self._data, self._diagrams(dags)
        graphs = [diagram.graph for diagram in diagrams]
        neutral = Weighting(self._fits, learn_prior(data, constraints, graphs, []))
        found = [find_responsibilities(data, self._space, neutral, graph) for graph in graphs]
        self._prior = learn_prior(data, constraints, graphs, found)
        self._pair_prior = first_pair_prior(diagrams[0]).times(chance)
        runs: list[Run] = []
        for number in range(_N_ROUNDS):
            latest = self._run(diagrams, _ROUND_SWEEPS)
            # The last rounds are pooled, or their noise would be common to all chains.
            runs = runs + latest if number > _N_ROUNDS // 2 else latest
            seen, _, unmeasured, gains, found = map(list, zip(*runs, strict=True))
            self._prior = learn_prior(data, constraints, [own.graph for own in seen], found)
            # Pairs with no witness keep up their own count, so the doubt is renewed. It compounds
            # over the rounds: in full it left too few pairs in simulations, and its root did not.
            self._pair_prior = learn_pair_prior(self._slots, seen, unmeasured, gains).times(
                chance**0.5
            )
            diagrams = [run.diagram for run in latest]
        self._warm = diagrams

    def sample(self, dags: Sequence[csr_array]) -> tuple[list[csr_array], list[csr_array]]:
        """Run a chain from each graph. Return their probabilities of arrows, and of pairs.

        The first chains after ``learn`` go on from where it ended.
        """
        starts, self._warm = self._warm + self._diagrams(dags[len(self._warm) :]), []
        runs = self._run(starts, self._n_sweeps)
        return self._graphs(runs, PARENT), self._graphs(runs, SIBLING)

    def _diagrams(self, dags: Sequence[csr_array]) -> list[Diagram]:
        return [diagram_of(dag, self._slots, self._space.empty) for dag in dags]

    def _run(self, diagrams: Sequence[Diagram], n_sweeps: int) -> list[Run]:
        starts = [(diagram, int(self._rng.integers(2**62))) for diagram in diagrams]
        weighting = Weighting(self._fits, self._prior)
        shared = self._data, self._space, self._slots, weighting, self._pair_prior, n_sweeps
        return self._workers.map("Sampling confounded pairs", _run_chain, starts, *shared)

    def _graphs(self, runs: Sequence[Run], mark: int) -> list[csr_array]:
        ends, is_node = slot_ends(self._slots), self._slots.mirrors >= 0
        seen = [(is_node & (run.shares[mark] > 0), run.shares[mark]) for run in runs]
        return [from_arrows(ends[own], self._data.n_nodes, shares[own]) for own, shares in seen]


def _run_chain(
    data: Dataset,
    space: Space,
    slots: Slots,
    weighting: Weighting,
    pair_prior: PairPrior,
    n_sweeps: int,
    start: tuple[Diagram, int],
) -> Run:
    # Copies, because arrays that reach a worker process may be read-only.
    slots, (diagram, seed) = deepcopy((slots, start))
    chain, scorer = _allocate(data, slots, diagram, pair_prior), weighting.scorer(data, space)
    visits = np.zeros((CHILD + 1, len(slots.mirrors)), dtype=np.int64)
    for first, stop in [(-2, n_sweeps // 4), (n_sweeps // 4, n_sweeps)]:
        visits[:], end = 0, stop * data.n_nodes
        for turn in range(first * data.n_nodes, end, _STRIDE):
            advance(scorer, chain, seed, (turn, min(turn + _STRIDE, end)), visits)
    found = score_sets(scorer, np.arange(data.n_nodes), diagram.graph)[1]
    unmeasured = chain.unmeasured * (diagram.marks == SIBLING)
    return Run(diagram, visits / (stop - first), unmeasured, chain.gains, found)


def _allocate(data: Dataset, slots: Slots, diagram: Diagram, prior: PairPrior) -> Chain:
    n_nodes, n_slots = data.n_nodes, len(slots.mirrors)
    local = Local.allocate(data.gram, data.starts, slots)
    errors = Errors(
        np.zeros(n_nodes, dtype=np.int64),
        np.zeros((n_nodes, len(local.chosen)), dtype=np.int64),
        np.zeros((len(data.gram), len(local.chosen))),
    )
    return Chain(
        slots,
        diagram,
        errors,
        local,
        prior,
        float(data.size),
        int(max_columns(data)),
        gains=np.zeros(n_slots),
        unmeasured=np.zeros(n_slots),
        old_marks=np.zeros((2, n_slots), dtype=np.int64),
        new_marks=np.zeros(n_slots, dtype=np.int64),
        weights=np.zeros(CHILD),
        search=np.zeros((2, n_nodes), dtype=np.int64),
    )
