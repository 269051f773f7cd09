"""Place nodes and route edges with Graphviz. Lengths are in points.

Graphviz sees numbered shapes of fixed size and never a name, so the layout depends on neither
its fonts nor its escapes.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from pygraphviz import AGraph

from skdag._plot.diagram import SHAPES, Diagram
from skdag._plot.shapes import POINTS_PER_INCH

# Layers grow tall with every edge that crosses them, and past these sizes fit on no page.
MAX_LAYERED_NODES, MAX_LAYERED_EDGES = 150, 250


@dataclass(frozen=True)
class Layout:
    """Where the parts of a diagram go, within a box from the origin to ``size``."""

    size: np.ndarray
    centres: np.ndarray  # one row a node
    curves: list[np.ndarray]  # each edge's cubic Bezier control points
    tips: list[np.ndarray | None]  # the point of each edge's arrowhead
    is_layered: bool


def lay_out(diagram: Diagram, sizes: np.ndarray, room: np.ndarray) -> Layout:
    """Lay out nodes of the given widths and heights, to suit a frame shaped like ``room``."""
    if len(diagram.nodes) > MAX_LAYERED_NODES or len(diagram.edges) > MAX_LAYERED_EDGES:
        return _by_distance(diagram, sizes)
    layouts = [_in_layers(diagram, sizes, direction) for direction in ("TB", "LR")]
    return max(layouts, key=lambda layout: (room / layout.size).min())


def _in_layers(diagram: Diagram, sizes: np.ndarray, direction: str) -> Layout:
    graph = _shapes(diagram, sizes, rankdir=direction, nodesep=0.1, ranksep=0.36, pack=10)
    graph.edge_attr["arrowsize"] = 0.6
    return _run(graph, "dot")


def _by_distance(diagram: Diagram, sizes: np.ndarray) -> Layout:
    graph = _shapes(diagram, sizes, mode="sgd", overlap="vpsc", sep="+3", pack=6, start=1)
    # Stretch the edges until the nodes have room, or removing overlaps would scatter neighbours.
    area = (sizes + 6).prod(axis=1).sum()
    diameter = 2 * np.log(len(sizes)) / np.log(2 + 2 * len(diagram.edges) / len(sizes))
    graph.edge_attr.update(len=2.2 * np.sqrt(area) / diameter / POINTS_PER_INCH, arrowsize=0.45)
    return _run(graph, "neato")


def _shapes(diagram: Diagram, sizes: np.ndarray, **options: Any) -> AGraph:
    graph = AGraph(directed=True, **options)
    graph.node_attr.update(label="", fixedsize="true")
    numbers = {node.name: number for number, node in enumerate(diagram.nodes)}
    for node, (width, height) in zip(diagram.nodes, sizes / POINTS_PER_INCH, strict=True):
        graph.add_node(numbers[node.name], shape=SHAPES[node.kind], width=width, height=height)
    for number, edge in enumerate(diagram.edges):
        head = "forward" if edge.directed else "none"
        graph.add_edge(numbers[edge.source], numbers[edge.target], id=number, dir=head)
    return graph


def _run(graph: AGraph, program: str) -> Layout:
    graph.layout(program)
    lower, upper = _points(graph.graph_attr["bb"]).reshape(2, 2)
    centres = np.concatenate([_points(node.attr["pos"]) for node in graph.nodes()]) - lower
    curves, tips = [], []
    for edge in sorted(graph.edges(), key=lambda edge: int(edge.attr["id"])):
        route = edge.attr["pos"]  # "e,x,y", the arrow's tip, comes first if there is one
        points = _points(route.removeprefix("e,")) - lower
        has_tip = route.startswith("e,")
        tips.append(points[0] if has_tip else None)
        curves.append(points[1:] if has_tip else points)
    return Layout(upper - lower, centres, curves, tips, is_layered=program == "dot")


def _points(text: str) -> np.ndarray:
    return np.array(text.replace(",", " ").split(), dtype=float).reshape(-1, 2)
