"""What to expect of some missing cells, given the rest of their rows.

A cell whose Markov blanket is observed takes one sum. Missing cells that depend on each other are
enumerated if they are discrete and few. The others are integrated out by Gibbs sampling, which
averages each cell's conditional distribution rather than its draws (Rao-Blackwellisation).
"""

from collections.abc import Callable
from itertools import count
from typing import NamedTuple

import numpy as np

from skdag._network.gibbs import conditional, draw_forward, log_likelihoods, resample, sweep
from skdag._network.network import Network

# Takes a variable and its encoded values, and returns the numbers that they stand for.
Decoder = Callable[[int, np.ndarray], np.ndarray]

_MAX_ENUMERATED = 2_000_000  # cells of all completions together
_MAX_EVALUATIONS = 1_000_000  # of a blanket at one value, before the last round
_VISIT_COST = 2000  # the evaluations that take as long as visiting a variable at all
_CELLS_PER_SWEEP, _MIN_CHAINS, _MAX_CHAINS = 10_000, 2, 512
_TOLERANCE = 0.002  # standard deviations, between two rounds
_BATCH_CELLS = 4_000_000


class Question(NamedTuple):
    """Encoded rows, and marks on their cells."""

    values: np.ndarray
    wanted: np.ndarray  # missing, and asked about
    is_cut: np.ndarray  # set by an intervention, and so no evidence about their causes

    def take(self, rows: np.ndarray) -> "Question":
        return Question(*(own[rows] for own in self))


def expect(
    network: Network,
    question: Question,
    n_levels: np.ndarray,
    decode: Decoder,
    rng: np.random.Generator,
) -> dict[int, np.ndarray]:
    """Return by variable each row's level probabilities, or its expected number in one column.

    The rows in which a variable is not wanted hold nothing of meaning.
    """
    keys = np.ascontiguousarray(np.hstack(question))
    rows = keys.view(np.dtype((np.void, keys[0].nbytes))).ravel()
    _, distinct, inverse = np.unique(rows, return_index=True, return_inverse=True)
    variables = np.flatnonzero(question.wanted.any(axis=0)).tolist()
    n_batches = min(1 + question.values.size // _BATCH_CELLS, len(distinct))
    batches = [
        _Query(network, question.take(own), variables, n_levels, decode).answer(rng)
        for own in np.array_split(distinct, n_batches)
    ]
    return {v: np.concatenate([batch[v] for batch in batches])[inverse] for v in variables}


class _Query:
    """Some rows, and the answers so far. Arrays of cells hold one variable a row."""

    def __init__(
        self,
        network: Network,
        question: Question,
        variables: list[int],
        n_levels: np.ndarray,
        decode: Decoder,
    ) -> None:
        values, *marks = question
        self.network, self.decode, self.table = network, decode, network._standardize(values)
        n_hidden = len(self.table) - values.shape[1]
        self.wanted, is_cut = (np.pad(own.T, ((0, n_hidden), (0, 0))) for own in marks)
        self.n_levels = np.pad(n_levels, (0, len(self.table) - len(n_levels)))
        self.missing = np.isnan(self.table)
        self.counted = network._informative(self.missing) & ~is_cut
        self.active = network._informative(self.missing & ~self.wanted) & ~is_cut
        self.coupled = self._find_coupled()
        self.answers = {v: np.zeros((len(values), max(self.n_levels[v], 1))) for v in variables}

    def answer(self, rng: np.random.Generator) -> dict[int, np.ndarray]:
        alone = self.wanted & ~self.coupled
        for variable, rows, blanket in self.network._blankets(self.table, alone, self.counted):
            self.answers[variable][rows] = self._summarize(variable, *conditional(blanket))

        rows = np.flatnonzero(self.coupled.any(axis=0))
        choices = np.where(self.n_levels > 0, self.n_levels, np.inf)[:, None]
        with np.errstate(over="ignore"):
            sizes = np.where(self.coupled[:, rows], choices, 1).prod(axis=0)
        rows, sizes = rows[np.argsort(sizes, kind="stable")], np.sort(sizes)
        n_few = np.count_nonzero(sizes.cumsum() <= _MAX_ENUMERATED / len(self.table))
        if n_few:
            self._enumerate(rows[:n_few], sizes[:n_few].astype(np.intp))
        if n_few < len(rows):
            self._simulate(rows[n_few:], rng)
        return self.answers

    def _find_coupled(self) -> np.ndarray:
        """Mark the missing cells that share a family with another, and bear on a wanted one."""
        shared = []
        for variable, model in enumerate(self.network.models):
            members = np.array([variable, *model.given])
            holes = self.missing[members] & self.active[variable]
            if len(rows := np.flatnonzero(holes.sum(axis=0) > 1)):
                shared.append(((members[:, None], rows), holes[:, rows]))
        coupled, n_before = np.zeros_like(self.missing), -1
        while n_before < (n_before := int(coupled.sum())):
            for cells, holes in shared:
                reached = holes & (coupled[cells] | self.wanted[cells])
                coupled[cells] |= holes & reached.any(axis=0)
        return coupled

    def _summarize(self, variable: int, candidates: np.ndarray, chances: np.ndarray) -> np.ndarray:
        if self.n_levels[variable]:
            return chances.T
        encoded = candidates * self.network.scales[variable] + self.network.means[variable]
        return (chances * self.decode(variable, encoded)).sum(axis=0)[:, None]

    def _enumerate(self, rows: np.ndarray, sizes: np.ndarray) -> None:
        """Weigh every completion of each row."""
        copies, starts = np.repeat(rows, sizes), sizes.cumsum() - sizes
        table, holes = self.table[:, copies], self.coupled[:, copies]
        numbers = np.arange(len(copies)) - np.repeat(starts, sizes)
        variables = np.flatnonzero(holes.any(axis=1)).tolist()
        for variable in variables:  # a completion's number spells its levels
            own = holes[variable]
            numbers[own], table[variable, own] = np.divmod(numbers[own], self.n_levels[variable])
        logs = log_likelihoods(self.network, table, holes, self.active[:, copies])
        weights = np.exp(logs - np.repeat(np.maximum.reduceat(logs, starts), sizes))
        weights /= np.repeat(np.add.reduceat(weights, starts), sizes)
        for variable in filter(self.answers.__contains__, variables):
            own = holes[variable]
            levels = table[variable, own].astype(np.intp)
            np.add.at(self.answers[variable], (copies[own], levels), weights[own])

    def _simulate(self, rows: np.ndarray, rng: np.random.Generator) -> None:
        """Run rounds of doubling length, each on the rows that the last one still changed."""
        n_cells = np.count_nonzero(self.coupled[:, rows])
        n_chains = int(np.clip(_CELLS_PER_SWEEP // n_cells, _MIN_CHAINS, _MAX_CHAINS)) // 2 * 2
        copies = np.repeat(rows, n_chains)
        table, holes = self.table[:, copies], self.coupled[:, copies]
        draw_forward(self.network, table, holes, rng)
        logs = log_likelihoods(self.network, table, holes, self.counted[:, copies] & ~holes)
        table = table[:, resample(logs.reshape(-1, n_chains), n_chains, rng)]

        means, spent = np.full((len(table), len(rows)), np.inf), 0
        for number in count(1):
            previous, (means, cost) = means, self._round(table, rows, 2**number, rng)
            spent += cost
            is_moving = np.abs(means - previous).max(axis=0) > _TOLERANCE
            if not is_moving.any() or (number > 1 and spent > _MAX_EVALUATIONS):
                return
            rows, means = rows[is_moving], means[:, is_moving]
            table = table[:, np.repeat(is_moving, n_chains)]

    def _round(
        self, table: np.ndarray, rows: np.ndarray, n_sweeps: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, int]:
        """Answer from some sweeps. Return the cells' standardised means, and the cost."""
        n_chains, cost = table.shape[1] // len(rows), 0
        holes, counted = (own[:, rows].repeat(n_chains, 1) for own in (self.coupled, self.counted))
        means = np.zeros((len(table), len(rows)))
        for variable, answer in self.answers.items():
            answer[rows[self.coupled[variable, rows]]] = 0

        def share(by_chain: np.ndarray) -> np.ndarray:
            return by_chain.reshape(-1, n_chains, *by_chain.shape[1:]).mean(axis=1) / n_sweeps

        for _ in range(n_sweeps):
            for variable, cells, *found in sweep(
                self.network, table, holes, counted, n_chains, rng
            ):
                places = cells[::n_chains] // n_chains
                means[variable, places] += share((found[0] * found[1]).sum(axis=0))
                if variable in self.answers:
                    self.answers[variable][rows[places]] += share(self._summarize(variable, *found))
                cost += _VISIT_COST + found[0].size
        return means, cost
