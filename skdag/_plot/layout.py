"""Choose a layout, and route its edges with Graphviz. Lengths are in points.

Graphviz sees numbered shapes of fixed size and never a name, so the layout depends on neither
its fonts nor its escapes.
"""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from pygraphviz import AGraph
from scipy.stats import rankdata

from skdag._plot.diagram import SHAPES, Diagram
from skdag._plot.placement import GAP, Page, in_rows
from skdag._plot.shapes import POINTS_PER_INCH

# Layers grow with every edge that crosses them, and past these sizes fit on no page.
MAX_LAYERED_NODES, MAX_LAYERED_EDGES = 150, 200
_MAX_LENGTH = 10 * POINTS_PER_INCH
_MAX_CROSSINGS = 0.2  # for each edge; past this, layers cost more than their order is worth
_STYLES = ("auto", "layers", "tiers", "force")
TIER_MARGIN = 16.0  # holds the names of the tiers
# These outlines are drawn squarer than Graphviz would, so edges should stop as at a box.
_ROUTED = dict.fromkeys(["ordinal", "count", "survival"], "box")
_FILL = 0.5  # the share of a large graph's disc that its nodes and their gaps cover


@dataclass(frozen=True)
class Layout:
    """Where the parts of a diagram go, within a box from the origin to ``size``."""

    size: np.ndarray
    centres: np.ndarray  # one row a node
    curves: list[np.ndarray]  # each edge's cubic Bezier control points
    tips: list[np.ndarray | None]  # the point of each edge's arrowhead
    opacity: float = 1.0  # of the edges; lower where they cross freely
    tiers: dict[int, tuple[float, float]] = field(default_factory=dict)  # the foot and the top


def lay_out(diagram: Diagram, sizes: np.ndarray, room: np.ndarray, style: str) -> Layout:
    """Lay out nodes of the given widths and heights, to suit a frame shaped like ``room``."""
    if style not in _STYLES:
        raise ValueError(f"layout must be one of {_STYLES}, not {style!r}.")
    has_tiers = len({node.tier for node in diagram.nodes} - {None}) > 1
    if style == "tiers" and not has_tiers:
        raise ValueError("layout='tiers' needs nodes of two or more of Knowledge's tiers.")
    linked = {end for edge in diagram.edges for end in (edge.source, edge.target)}
    is_linked = np.array([node.name in linked for node in diagram.nodes])
    core = replace(diagram, nodes=[node for node in diagram.nodes if node.name in linked])
    is_small = len(linked) <= MAX_LAYERED_NODES and len(diagram.edges) <= MAX_LAYERED_EDGES
    if style == "tiers" or (style == "auto" and has_tiers and is_small):
        return _in_tiers(diagram, sizes)

    drafts = [] if diagram.edges else [Layout(np.zeros(2), np.empty((0, 2)), [], [])]
    if not drafts and (style == "layers" or (style == "auto" and is_small)):
        drafts = _in_layers(core, sizes[is_linked])
        drafts = [own for own in drafts if style == "layers" or _is_plain(own)]
    if not drafts:
        drafts = [
            (_by_force if len(linked) <= MAX_LAYERED_NODES else _in_a_disc)(core, sizes[is_linked])
        ]
    layouts = [_add_isolated(draft, sizes, is_linked, room) for draft in drafts]
    # Drafts come in order of preference, which outweighs a small loss of scale.
    scales = np.array([(room / layout.size).min() for layout in layouts])
    return layouts[np.argmax(scales >= 0.92 * scales.max())]


def _is_plain(layout: Layout) -> bool:
    """Tell whether a layout fits a page, and its edges, taken as straight, hardly cross."""
    starts, ends = (
        np.reshape([curve[k] for curve in layout.curves], (-1, 2)) @ (1, 1j) for k in (0, -1)
    )
    along = np.conj(ends - starts)[:, None]
    sides = [(along * (own - starts[:, None])).imag for own in (starts, ends)]
    straddles = sides[0] * sides[1] < 0
    n_crossings = np.sum(straddles & straddles.T) / 2
    return bool(layout.size.max() <= _MAX_LENGTH and n_crossings <= _MAX_CROSSINGS * len(starts))


def _in_tiers(diagram: Diagram, sizes: np.ndarray) -> Layout:
    """Give each tier a band, earliest at the top."""
    page = Page(diagram, sizes)
    layout, tiers = _routed(diagram, sizes, page.in_tiers()), page.tiers()
    heights = layout.centres[:, 1] + sizes[:, 1] * np.c_[[-0.5, 0.5]] + np.c_[[-GAP, GAP]]
    shift = np.array([TIER_MARGIN + GAP, GAP])
    bands = {
        tier: (heights[0, tiers == tier].min() + GAP, heights[1, tiers == tier].max() + GAP)
        for tier in np.unique(tiers[tiers >= 0]).tolist()
    }
    return replace(_moved(layout, shift), size=layout.size + shift + GAP, tiers=bands)


def _by_force(diagram: Diagram, sizes: np.ndarray) -> Layout:
    return _routed(diagram, sizes, Page(diagram, sizes).by_force())


def _routed(diagram: Diagram, sizes: np.ndarray, centres: np.ndarray) -> Layout:
    """Let Graphviz part any nodes that still overlap, and bend the edges that still hit one."""
    graph = _shapes(diagram, sizes, 0.55, overlap="vpsc", sep="+3", esep="+2", splines="true")
    for node, (x, y) in zip(graph.nodes(), centres, strict=True):
        node.attr["pos"] = f"{x},{y}"
    if len(diagram.edges) > 2 * MAX_LAYERED_EDGES:  # routing around nodes would take minutes
        graph.graph_attr["splines"] = "line"
    layout = _run(graph, "nop", len(sizes))
    return _faded(layout, least=0.2, most=1.0) if diagram.edges else layout


def _faded(layout: Layout, least: float, most: float) -> Layout:
    """Fade the edges by how much of the page they cover, so that the nodes stay in front."""
    ink = sum(np.hypot(*(curve[-1] - curve[0])) for curve in layout.curves) / layout.size.prod()
    return replace(layout, opacity=float(np.clip(0.04 / ink, least, most)))


def _moved(layout: Layout, shift: np.ndarray) -> Layout:
    return replace(
        layout,
        centres=layout.centres + shift,
        curves=[curve + shift for curve in layout.curves],
        tips=[None if tip is None else tip + shift for tip in layout.tips],
    )


def _in_layers(diagram: Diagram, sizes: np.ndarray) -> list[Layout]:
    """Return layouts that run down or across, with the components side by side or tiled."""
    tight = 0.33  # inches between layers
    roomy = tight + len(diagram.edges) / 200  # keeps steep edges apart
    return [
        _run(
            _shapes(diagram, sizes, 0.6, nodesep=0.1, ranksep=gap, rankdir=way, pack=pack),
            "dot",
            len(sizes),
        )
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
    mean_area = (sizes + GAP).prod(axis=1).mean() / _FILL * max(1, edges_per_node / 2.5)
    radii = np.sqrt(rankdata(np.hypot(*offsets.T), method="ordinal") * mean_area / np.pi)

    graph = _shapes(diagram, sizes, 0.45, overlap="vpsc", sep=f"+{GAP / 2}")
    for node, radius, angle in zip(graph.nodes(), radii, angles, strict=True):
        node.attr["pos"] = f"{radius * np.cos(angle)},{radius * np.sin(angle)}"
    # This moves nodes only to undo overlaps.
    return _faded(_run(graph, "nop", len(sizes)), least=0.1, most=0.7)


def _add_isolated(
    layout: Layout, sizes: np.ndarray, is_linked: np.ndarray, room: np.ndarray
) -> Layout:
    """Set the nodes that have no edge in centred rows beneath the rest."""
    if is_linked.all():
        return layout
    lone = sizes[~is_linked]
    area = (lone + GAP).prod(axis=1).sum()
    hung = in_rows(lone, max(layout.size[0], np.sqrt(area * room[0] / room[1])))
    half, height = (np.abs(hung) + lone / 2).max(axis=0)
    width = max(layout.size[0], 2 * half)
    shift = np.array([(width - layout.size[0]) / 2, height + GAP])
    centres = np.empty_like(sizes)
    centres[is_linked], centres[~is_linked] = (
        layout.centres + shift,
        hung + np.array([width / 2, height]),
    )
    size = np.array([width, layout.size[1] + shift[1]])
    return replace(_moved(layout, shift), size=size, centres=centres)


def _shapes(diagram: Diagram, sizes: np.ndarray, arrow_size: float, **options: Any) -> AGraph:
    graph = AGraph(directed=True, strict=False, **options)
    graph.node_attr.update(label="", fixedsize="true")
    graph.edge_attr.update(arrowsize=arrow_size)
    numbers = {node.name: number for number, node in enumerate(diagram.nodes)}
    for node, (width, height) in zip(diagram.nodes, sizes / POINTS_PER_INCH, strict=True):
        graph.add_node(
            numbers[node.name],
            shape=_ROUTED.get(node.kind, SHAPES[node.kind]),
            width=width,
            height=height,
        )
    for number, edge in enumerate(diagram.edges):
        head = "forward" if edge.directed else "none"
        ends = numbers[edge.source], numbers[edge.target]
        graph.add_edge(
            *ends,
            id=number,
            dir=head,
            constraint=not edge.confounded,
            weight=1 + round(8 * edge.size),
        )
    return graph


def _run(graph: AGraph, program: str, n_nodes: int) -> Layout:
    graph.layout(program)
    lower, upper = _points(graph.graph_attr["bb"])
    curves, tips = [], []
    for edge in sorted(graph.edges(), key=lambda edge: int(edge.attr["id"])):
        route = edge.attr["pos"]  # "e,x,y", the arrow's tip, comes first if there is one
        points = _points(route.removeprefix("e,")) - lower
        has_tip = route.startswith("e,")
        tips.append(points[0] if has_tip else None)
        curves.append(points[1:] if has_tip else points)
    return Layout(upper - lower, _centres(graph)[:n_nodes] - lower, curves, tips)


def _centres(graph: AGraph) -> np.ndarray:
    return np.concatenate([_points(node.attr["pos"]) for node in graph.nodes()])


def _points(text: str) -> np.ndarray:
    return np.array(text.replace(",", " ").split(), dtype=float).reshape(-1, 2)
