"""Place nodes and route edges with Graphviz. Lengths are in points.

Graphviz sees numbered shapes of fixed size and never a name, so the layout depends on neither
its fonts nor its escapes.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from pygraphviz import AGraph
from scipy.stats import rankdata

from skdag._plot.diagram import SHAPES, Diagram
from skdag._plot.shapes import POINTS_PER_INCH

# Layers grow with every edge that crosses them, and past these sizes fit on no page.
MAX_LAYERED_NODES, MAX_LAYERED_EDGES = 150, 200
_MAX_LAYERED_LENGTH = 20 * POINTS_PER_INCH  # which a hub with sixty children exceeds
_GAP = 7.0
_FILL = 0.5  # the share of a large graph's disc that its nodes and their gaps cover


@dataclass(frozen=True)
class Layout:
    """Where the parts of a diagram go, within a box from the origin to ``size``."""

    size: np.ndarray
    centres: np.ndarray  # one row a node
    curves: list[np.ndarray]  # each edge's cubic Bezier control points
    tips: list[np.ndarray | None]  # the point of each edge's arrowhead
    opacity: float = 1.0  # of the edges; lower where they cross freely


def lay_out(diagram: Diagram, sizes: np.ndarray, room: np.ndarray) -> Layout:
    """Lay out nodes of the given widths and heights, to suit a frame shaped like ``room``."""
    linked = {end for edge in diagram.edges for end in (edge.source, edge.target)}
    is_linked = np.array([node.name in linked for node in diagram.nodes])
    core = replace(diagram, nodes=[node for node in diagram.nodes if node.name in linked])
    drafts = _drafts(core, sizes[is_linked])
    layouts = [_add_isolated(draft, sizes, is_linked, room) for draft in drafts]
    # Drafts come in order of preference, which outweighs a small loss of scale.
    scales = np.array([(room / layout.size).min() for layout in layouts])
    return layouts[np.argmax(scales >= 0.92 * scales.max())]


def _drafts(diagram: Diagram, sizes: np.ndarray) -> list[Layout]:
    if not diagram.edges:
        return [Layout(np.zeros(2), np.empty((0, 2)), [], [])]
    if len(sizes) <= MAX_LAYERED_NODES and len(diagram.edges) <= MAX_LAYERED_EDGES:
        layered = _in_layers(diagram, sizes)
        if min(layout.size.max() for layout in layered) <= _MAX_LAYERED_LENGTH:
            return layered
    return [_in_a_disc(diagram, sizes)]


def _in_layers(diagram: Diagram, sizes: np.ndarray) -> list[Layout]:
    """Return layouts that run down or across, with the components side by side or tiled."""
    tight = 0.33  # inches between layers
    roomy = tight + len(diagram.edges) / 200  # keeps steep edges apart
    return [
        _run(_shapes(diagram, sizes, 0.6, nodesep=0.1, ranksep=gap, rankdir=way, pack=pack), "dot")
        for gap in (roomy, tight)
        for pack in ("false", 4)
        for way in ("TB", "LR")
    ]


def _in_a_disc(diagram: Diagram, sizes: np.ndarray) -> Layout:
    """Put neighbours close together, at an even density that leaves no outliers to waste room."""
    springs = _shapes(diagram, sizes, 0, mode="sgd", maxiter=10, start=1, pack=4, splines="none")
    springs.layout("neato")
    offsets = _centres(springs)
    offsets -= np.median(offsets, axis=0)
    angles = np.arctan2(offsets[:, 1], offsets[:, 0])
    # Halfway to even spacing keeps the gaps between clusters, yet spreads out a long chain.
    angles = (angles + np.pi * (2 * rankdata(angles, method="ordinal") / len(angles) - 1)) / 2
    edges_per_node = len(diagram.edges) / len(sizes)
    mean_area = (sizes + _GAP).prod(axis=1).mean() / _FILL * max(1, edges_per_node / 2.5)
    radii = np.sqrt(rankdata(np.hypot(*offsets.T), method="ordinal") * mean_area / np.pi)

    graph = _shapes(diagram, sizes, 0.45, overlap="vpsc", sep=f"+{_GAP / 2}")
    for node, radius, angle in zip(graph.nodes(), radii, angles, strict=True):
        node.attr["pos"] = f"{radius * np.cos(angle)},{radius * np.sin(angle)}"
    layout = _run(graph, "nop")  # moves nodes only to undo overlaps
    # The more of the page the edges would cover, the fainter they are, so the nodes stay in front.
    ink = sum(np.hypot(*(curve[-1] - curve[0])) for curve in layout.curves) / layout.size.prod()
    return replace(layout, opacity=float(np.clip(0.09 / ink, 0.1, 0.7)))


def _add_isolated(
    layout: Layout, sizes: np.ndarray, is_linked: np.ndarray, room: np.ndarray
) -> Layout:
    """Set the nodes that have no edge in centred rows beneath the rest."""
    if is_linked.all():
        return layout
    cells = sizes[~is_linked] + _GAP
    width = max(layout.size[0], np.sqrt(cells.prod(axis=1).sum() * room[0] / room[1]))
    rows = ((np.cumsum(cells[:, 0]) - cells[:, 0] / 2) // width).astype(int)
    row_widths, row_height = np.bincount(rows, cells[:, 0]), cells[:, 1].max()
    width, height = max(layout.size[0], row_widths.max()), len(row_widths) * row_height
    from_left = (
        np.cumsum(cells[:, 0]) - cells[:, 0] / 2 - (np.cumsum(row_widths) - row_widths)[rows]
    )

    shift = np.array([(width - layout.size[0]) / 2, height + _GAP])
    centres = np.empty_like(sizes)
    centres[is_linked] = layout.centres + shift
    centres[~is_linked, 0] = from_left + (width - row_widths[rows]) / 2
    centres[~is_linked, 1] = height - (rows + 0.5) * row_height
    return replace(
        layout,
        size=np.array([width, layout.size[1] + shift[1]]),
        centres=centres,
        curves=[curve + shift for curve in layout.curves],
        tips=[None if tip is None else tip + shift for tip in layout.tips],
    )


def _shapes(diagram: Diagram, sizes: np.ndarray, arrow_size: float, **options: Any) -> AGraph:
    graph = AGraph(directed=True, **options)
    graph.node_attr.update(label="", fixedsize="true")
    graph.edge_attr.update(arrowsize=arrow_size)
    numbers = {node.name: number for number, node in enumerate(diagram.nodes)}
    for node, (width, height) in zip(diagram.nodes, sizes / POINTS_PER_INCH, strict=True):
        graph.add_node(numbers[node.name], shape=SHAPES[node.kind], width=width, height=height)
    for number, edge in enumerate(diagram.edges):
        head = "forward" if edge.directed else "none"
        graph.add_edge(numbers[edge.source], numbers[edge.target], id=number, dir=head)
    return graph


def _run(graph: AGraph, program: str) -> Layout:
    graph.layout(program)
    lower, upper = _points(graph.graph_attr["bb"])
    curves, tips = [], []
    for edge in sorted(graph.edges(), key=lambda edge: int(edge.attr["id"])):
        route = edge.attr["pos"]  # "e,x,y", the arrow's tip, comes first if there is one
        points = _points(route.removeprefix("e,")) - lower
        has_tip = route.startswith("e,")
        tips.append(points[0] if has_tip else None)
        curves.append(points[1:] if has_tip else points)
    return Layout(upper - lower, _centres(graph) - lower, curves, tips)


def _centres(graph: AGraph) -> np.ndarray:
    return np.concatenate([_points(node.attr["pos"]) for node in graph.nodes()])


def _points(text: str) -> np.ndarray:
    return np.array(text.replace(",", " ").split(), dtype=float).reshape(-1, 2)
