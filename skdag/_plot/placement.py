"""Choose the centres of nodes, freely or in tiers. Lengths are in points."""

import networkx as nx
import numpy as np
from scipy.stats import rankdata

from skdag._plot.annealing import Drawing, anneal
from skdag._plot.diagram import Diagram

GAP = 7.0
_EDGE_AREA = 1200.0  # that an edge needs at each end
_ASPECT = 1.25
_SPARSE = 1.3  # edges a node, past which a drawing is stretched to part them


class Page:
    """A diagram's nodes, and the room that they need with their edges."""

    def __init__(self, diagram: Diagram, sizes: np.ndarray) -> None:
        numbers = {node.name: number for number, node in enumerate(diagram.nodes)}
        ends = [(numbers[edge.source], numbers[edge.target]) for edge in diagram.edges]
        self._diagram, self._sizes = diagram, sizes
        self._ends = np.array(ends, dtype=np.intp).reshape(-1, 2)
        self._is_factor = np.array([node.kind == "hidden factor" for node in diagram.nodes])
        degrees = np.bincount(self._ends.ravel(), minlength=len(sizes))
        self._is_linked, self._pitch = degrees > 0, sizes[:, 1].max() + GAP
        self._areas = 2 * (sizes + GAP).prod(axis=1) + _EDGE_AREA * degrees.clip(max=8)
        self._width = max(np.sqrt(_ASPECT * self._areas.sum()), 2 * sizes[:, 0].max())

    def by_force(self) -> np.ndarray:
        """Return centres at which strong edges are short. All nodes must have an edge."""
        rows = self._pitch * np.arange(self._n_rows(self._is_linked) + 1)
        return self._stretch() * self._anneal([rows] * len(self._sizes))

    def tiers(self) -> np.ndarray:
        """Return each node's tier, or -1. A factor joins the first tier that it acts on."""
        tiers = np.array([-1 if node.tier is None else node.tier for node in self._diagram.nodes])
        for factor in np.flatnonzero(self._is_factor):
            below = tiers[self._ends[self._ends[:, 0] == factor, 1]]
            tiers[factor] = min(below[below >= 0], default=-1)
        return tiers

    def in_tiers(self) -> np.ndarray:
        """Return centres in a band of rows for each tier, earliest at the top."""
        tiers, centres, top = self.tiers(), np.zeros_like(self._sizes), 0.0
        order, rows = np.unique(tiers[tiers >= 0]).tolist(), dict[int, np.ndarray]()
        for tier in [*order, -1]:
            linked, lone = (tiers == tier) & self._is_linked, (tiers == tier) & ~self._is_linked
            # Lone nodes go where the edges between tiers need not pass them.
            for own in filter(np.any, (lone, linked) if tier == order[0] else (linked, lone)):
                if own is lone:
                    centres[own] = in_rows(self._sizes[own], self._width)
                    centres[own, 1] += top + self._pitch / 2
                    top = centres[own, 1].min() - self._pitch - GAP
                else:
                    rows[tier] = top - self._pitch * np.arange(self._n_rows(own))[::-1]
                    top = rows[tier][0] - self._pitch - GAP
            top -= 3 * GAP
        if rows:
            rows[-1] = np.sort(np.concatenate([*rows.values()]))  # which are free of any tier
            centres[self._is_linked] = self._anneal([rows[own] for own in tiers[self._is_linked]])
        return self._stretch() * centres

    def _n_rows(self, nodes: np.ndarray) -> int:
        """Return how many rows some nodes need. A few sources that are not joined share one."""
        are_sources = not nodes[self._ends[:, 1]].any()
        if are_sources and (self._sizes[nodes, 0] + 3 * GAP).sum() < self._width:
            return 1
        n_rows = np.ceil(self._areas[nodes].sum() / (self._width * self._pitch))
        return int(min(n_rows, 2 * nodes.sum() - 1))

    def _stretch(self) -> float:
        density = len(self._ends) / max(self._is_linked.sum(), 1) / _SPARSE
        has_labels = any(edge.label for edge in self._diagram.edges)
        return float(np.clip(np.sqrt(density), 1, 1.4)) * (1.2 if has_labels else 1)

    def _anneal(self, rows: list[np.ndarray]) -> np.ndarray:
        """Place the linked nodes: start from springs, and then tidy up."""
        edges, ends = self._diagram.edges, (np.cumsum(self._is_linked) - 1)[self._ends]
        strengths = np.minimum([edge.size for edge in edges], 0.5)
        springs = nx.empty_graph(len(rows))
        springs.add_weighted_edges_from(zip(*ends.T.tolist(), 1 / (0.1 + strengths), strict=True))
        lengths = nx.floyd_warshall_numpy(springs)
        lengths = np.minimum(lengths, lengths[np.isfinite(lengths)].max() + 1)
        distances = {k: dict(enumerate(own)) for k, own in enumerate(lengths / lengths.mean())}
        places = list(nx.kamada_kawai_layout(springs, dist=distances).values())
        shares, heights = (rankdata(places, axis=0) - 0.5) / len(rows), np.concatenate(rows)
        start = shares * (self._width, np.ptp(heights)) + (-self._width / 2, heights.min())

        # A factor sits among its nodes, and not above them.
        descends = ~self._is_factor[self._ends[:, 0]] & [edge.directed for edge in edges]
        sizes, weights = self._sizes[self._is_linked], 0.5 + 2 * strengths
        return anneal(Drawing(sizes, ends, weights, descends, rows, self._width), start)


def in_rows(sizes: np.ndarray, width: float) -> np.ndarray:
    """Return the centres of nodes that hang from the origin in centred rows."""
    cells = sizes + GAP * np.array([2, 1])
    from_left = np.cumsum(cells[:, 0]) - cells[:, 0] / 2
    rows = np.unique(from_left // width, return_inverse=True)[1]
    widths = np.bincount(rows, cells[:, 0])
    across = from_left - (np.cumsum(widths) - widths / 2)[rows]
    return np.column_stack([across, -(rows + 0.5) * cells[:, 1].max()])
