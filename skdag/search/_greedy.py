"""Find a good graph by adding, dropping or reversing one arrow at a time."""

import numpy as np

from skdag._graph.parents import SIZE, closes_cycle, has_detour
from skdag._numba.compile import kernel
from skdag._score.limits import max_columns
from skdag._score.scoring import Weighting, score_sets
from skdag._score.space import Space, parent_tuples
from skdag.data import Dataset

_LEAST_GAIN = 1e-3


def climb(data: Dataset, space: Space, weighting: Weighting) -> np.ndarray:
    """Take the best change from the required graph on, until none raises the score."""
    climber = _Climber(data, space, weighting)
    while slots := climber.best_move():
        for slot in slots:
            climber.toggle(slot)
    return climber.graph


@kernel
def _stays_acyclic(
    graph: np.ndarray, parent: int, node: int, is_reversal: bool, scratch: np.ndarray
) -> bool:
    if is_reversal:
        return not has_detour(graph, parent, node, scratch)
    return not closes_cycle(graph, parent, node, scratch)


class _Climber:
    """A graph, and the gain from toggling each candidate arrow in it."""

    def __init__(self, data: Dataset, space: Space, weighting: Weighting) -> None:
        self.scorer, self.max_columns = weighting.scorer(data, space), max_columns(data)
        self.data, self.space, self.required = data, space, parent_tuples(space.empty)
        self.arrows = np.column_stack(space.choices.nonzero()[::-1]).tolist()
        slots = {(parent, node): slot for slot, (parent, node) in enumerate(self.arrows)}
        self.mirrors = np.array(
            [slots.get((node, parent), -1) for parent, node in slots], dtype=int
        )
        self.chosen: list[set[int]] = [set() for _ in range(data.n_nodes)]
        self.graph, self.scratch = space.empty.copy(), np.zeros((2, data.n_nodes), dtype=np.int64)
        self.is_held = np.zeros(len(slots), dtype=bool)
        self.gains = np.full(len(slots) + 1, -np.inf)  # the last stands for a missing mirror
        for node in range(data.n_nodes):
            self._rescore(node)

    def spell(self, node: int, optional: set[int]) -> np.ndarray:
        """Return a parent set as the kernels take it."""
        row, parents = self.space.empty[node].copy(), [*self.required[node], *sorted(optional)]
        row[: len(parents)], row[SIZE] = parents, len(parents)
        return row

    def toggle(self, slot: int) -> None:
        """Add or drop a slot's arrow."""
        parent, node = self.arrows[slot]
        self.chosen[node] ^= {parent}
        self.graph[node] = self.spell(node, self.chosen[node])
        self.is_held[slot] ^= True
        self._rescore(node)

    def best_move(self) -> list[int]:
        """Return the slots to toggle in the best acyclic move: one, two for a reversal, or none."""
        n_slots = len(self.arrows)
        reversals = np.where(self.is_held, self.gains[:-1] + self.gains[self.mirrors], -np.inf)
        # Rounding lets position, not the last digits, decide between equivalent moves.
        gains = np.concatenate([self.gains[:-1], reversals, [_LEAST_GAIN]]).round(3)
        while (move := int(gains.argmax())) < 2 * n_slots:
            slot, gains[move] = move % n_slots, -np.inf
            parent, node = self.arrows[slot]
            is_reversal = move >= n_slots
            if self.is_held[slot] and not is_reversal:
                return [slot]
            if _stays_acyclic(self.graph, parent, node, is_reversal, self.scratch):
                return [slot, self.mirrors[slot]] if is_reversal else [slot]
        return []

    def _rescore(self, node: int) -> None:
        choices, widths, own = self.space.choices, self.data.widths, self.chosen[node]
        slots = np.arange(*choices.indptr[node : node + 2])
        parents = self.graph[node, : self.graph[node, SIZE]]
        has_room = widths[parents].sum() + widths[choices.indices[slots]] <= self.max_columns
        has_room &= len(parents) < self.space.empty.shape[1] - 2
        self.gains[slots] = -np.inf
        slots = slots[self.is_held[slots] | has_room]
        trials = [*(own ^ {parent} for parent in choices.indices[slots].tolist()), own]
        sets = np.array([self.spell(node, trial) for trial in trials])
        scores, _ = score_sets(self.scorer, np.full(len(sets), node), sets)
        self.gains[slots] = scores[:-1] - scores[-1]
