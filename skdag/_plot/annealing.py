"""Place nodes in rows so that straight edges are short, cross little and keep clear of nodes.

This is simulated annealing on the cost of a drawing (Davidson and Harel, 1996). Each step draws one
node's place from some candidates, which are all costed at once. Points are complex numbers.
"""

from typing import NamedTuple

import numpy as np

_N_VISITS, _LEAST_SWEEPS, _MOST_SWEEPS = 6000, 20, 120
_N_CANDIDATES = 48
_HOT, _COLD = 1.0, 0.05
_COLUMN = 8.0  # points between the places in a row
_GAP, _LEAST_EDGE, _CLEARANCE = 14.0, 26.0, 6.0  # points
_USUAL_EDGE = 90.0
# In crossings of two moderate edges.
_OVERLAP, _PIERCING, _UPHILL, _SLIVER = 30.0, 13.0, 0.8, 1.5
_NARROW = np.cos(np.radians(12))


class Drawing(NamedTuple):
    """What is to be placed."""

    sizes: np.ndarray  # (n_nodes, 2)
    ends: np.ndarray  # (n_edges, 2)
    weights: np.ndarray  # of the edges: how much each should be short and uncrossed
    descends: np.ndarray  # whether an edge should point down
    rows: list[np.ndarray]  # for each node, the heights that it may have, ascending
    width: float


def anneal(drawing: Drawing, start: np.ndarray) -> np.ndarray:
    """Return the nodes' centres, a node a row. A small graph gets the best of some runs."""
    rng, n_nodes = np.random.default_rng(0), len(start)
    n_sweeps = int(np.clip(_N_VISITS / n_nodes, _LEAST_SWEEPS, _MOST_SWEEPS))
    nodes = [_Node(drawing, number) for number in range(n_nodes)]
    runs = []
    for _ in range(int(np.clip(_N_VISITS // (n_sweeps * n_nodes), 1, 4))):
        places = np.array(
            [node.snap(own)[0] for node, own in zip(nodes, start @ [[1], [1j]], strict=True)]
        )
        # Nodes and edges may pass through each other at first, or a knot would never come undone.
        for progress in [*np.linspace(0, 1, n_sweeps), 1, 1]:
            heat, hardness = _HOT * (_COLD / _HOT) ** progress, 0.05 + 0.95 * progress**2
            for node in nodes:
                candidates = node.candidates(places, rng)
                costs = node.costs(candidates, places, hardness) - heat * rng.gumbel(
                    size=len(candidates)
                )
                places[node.number] = candidates[costs.argmin()]
        runs.append((sum(node.costs(places[[node.number]], places)[0] for node in nodes), places))
    best = min(runs, key=lambda run: run[0])[1]
    return np.column_stack([best.real, best.imag])


class _Node:
    """One node, and the part of the cost that depends on its place."""

    def __init__(self, drawing: Drawing, number: int) -> None:
        self.number, self._rows = number, drawing.rows[number]
        self._halves = drawing.sizes / 2 @ (1, 1j)
        self._reach = max(drawing.width / 2 - self._halves[number].real, 0)
        is_own = (drawing.ends == number).any(axis=1)
        self._neighbors = drawing.ends[is_own].sum(axis=1) - number
        self._weights = drawing.weights[is_own]
        self._slopes = (drawing.descends * np.where(drawing.ends[:, 0] == number, 1, -1))[is_own]
        self._ends, self._other_weights = drawing.ends[~is_own], drawing.weights[~is_own]
        self._others = np.delete(np.arange(len(drawing.sizes)), number)
        self._touches = (self._ends == self._neighbors[:, None, None]).any(axis=2)
        self._crossings = np.outer(self._weights, self._other_weights) * ~self._touches
        self._is_third = self._others != self._neighbors[:, None]
        self._gaps = np.where(self._is_third.all(axis=0), _GAP, _LEAST_EDGE)
        self._own, self._other = np.nonzero(self._touches)

    def snap(self, points: np.ndarray) -> np.ndarray:
        across = np.round(points.real.clip(-self._reach, self._reach) / _COLUMN) * _COLUMN
        return across + 1j * self._rows[np.abs(points.imag[:, None] - self._rows).argmin(axis=1)]

    def candidates(self, places: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Return the present place, and some near it or near a neighbour."""
        near = rng.choice([self.number, *self._neighbors], _N_CANDIDATES)
        near[: _N_CANDIDATES // 2] = self.number
        spreads = rng.choice([15, 50, 130], _N_CANDIDATES)
        spreads[0] = 0
        return self.snap(places[near] + spreads * (rng.normal(size=(_N_CANDIDATES, 2)) @ (1, 1j)))

    def costs(
        self, candidates: np.ndarray, places: np.ndarray, hardness: float = 1.0
    ) -> np.ndarray:
        """Return the cost of each candidate. Axes run over those, own edges, and all the rest."""
        here, there, half = candidates[:, None], places[self._neighbors], self._halves[self.number]
        others, halves = places[self._others], self._halves[self._others]
        apart, room = others - here, halves + half + self._gaps * (1 + 1j)
        overlaps = np.minimum(room.real - np.abs(apart.real), room.imag - np.abs(apart.imag))
        total = hardness * _OVERLAP * ((overlaps > 0) * (0.5 + overlaps / 20)).sum(axis=1)
        total += 0.1 * np.abs((candidates - others.mean()) / _USUAL_EDGE) ** 2

        along = there - here
        total += np.abs(along / _USUAL_EDGE) ** 1.5 @ self._weights**2
        total += (
            _UPHILL * (np.sign(along.imag) * self._slopes + np.abs(self._slopes)).sum(axis=1) / 2
        )
        total -= 0.15 * (along.real * along.imag == 0).sum(axis=1)  # level and upright look tidy

        starts, stops = places[self._ends.T]
        pierced = _piercing(here[:, None], along[..., None], others, halves) * self._is_third
        total += (
            hardness
            * _PIERCING
            * (pierced.sum(axis=(1, 2)) + _piercing(starts, stops - starts, here, half).sum(axis=1))
        )
        sides = [
            (np.conj(along[..., None]) * (own - here)[:, None]).imag for own in (starts, stops)
        ]
        before, after = (
            (np.conj(stops - starts) * (own - starts)).imag for own in (here, there[:, None])
        )
        crosses = (sides[0] * sides[1] < 0) & (before[:, None] * after < 0)
        total += np.einsum("cij,ij->c", crosses, self._crossings)

        # Two edges that meet at a narrow angle merge, and so do their arrowheads.
        onward = (starts + stops)[self._other] - 2 * there[self._own]
        turns = np.conj(-along[:, self._own]) * onward
        units = along / (np.abs(along) + 1e-9)
        n_own = ((np.conj(units[:, None]) * units[..., None]).real > _NARROW).sum(axis=(1, 2))
        return total + _SLIVER * ((turns.real > _NARROW * np.abs(turns)).sum(axis=1) + n_own / 2)


def _piercing(
    starts: np.ndarray, along: np.ndarray, centres: np.ndarray, halves: np.ndarray
) -> np.ndarray:
    """Tell which edges pass through, or close by, the boxes of nodes."""
    offsets = np.conj(along) * (centres - starts)
    extents = np.abs(along.imag) * (halves.real + _CLEARANCE) + np.abs(along.real) * (
        halves.imag + _CLEARANCE
    )
    return (
        (np.abs(offsets.imag) < extents) & (offsets.real > 0) & (offsets.real < np.abs(along) ** 2)
    )
