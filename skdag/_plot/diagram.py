"""What a picture of a graph shows, apart from how it is drawn."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_scalar

MAX_NODES = 5000  # of a drawing: its layout is quadratic, and no page can show more

SHAPES = {
    "continuous": "ellipse",
    "categorical": "box",
    "ordinal": "trapezium",
    "survival": "octagon",
    "instrument": "hexagon",
}
# Okabe and Ito's vermilion and blue stay apart under every common colour blindness.
SIGN_COLORS = {"positive": "#d55e00", "negative": "#0072b2", "unsigned": "#6b6b6b"}


@dataclass(frozen=True)
class Node:
    """A node or an instrument. ``effect`` is NaN unless it is coloured."""

    name: Hashable
    kind: str
    in_focus: bool = False
    labelled: bool = True
    effect: float = np.nan


@dataclass(frozen=True)
class Edge:
    """An edge. It is ``doubtful`` if it comes from an instrument that failed its checks.

    A ``confounded`` pair is drawn like an edge without a direction, but dotted.
    """

    source: Hashable
    target: Hashable
    probability: float
    directed: bool = True
    sign: str = "unsigned"
    doubtful: bool = False
    confounded: bool = False


@dataclass(frozen=True)
class Diagram:
    """The nodes and edges to show, and the names of all that the model has."""

    nodes: list[Node]
    edges: list[Edge]
    known: list[Hashable]
    effect_name: str | None = None

    @classmethod
    def of(cls, model: Any, focus: Any, radius: int, instruments: bool) -> "Diagram":
        """Read a fitted model, keeping what lies within ``radius`` edges of ``focus``."""
        check_scalar(radius, "radius", Integral, min_val=0)
        known = list(model.nodes_)
        edges = [
            Edge(row.source, row.target, row.probability, row.directed, _sign(row.effect))
            for row in model.edges_.itertuples()
        ]
        edges += [
            Edge(row.source, row.target, row.probability, directed=False, confounded=True)
            for row in model.confounded_.itertuples()
        ]
        centre = set() if focus is None else set(node_list(focus, known, "focus"))
        shown = set(known) if focus is None else _surroundings(centre, edges, radius)
        nodes = [
            Node(name, kind, in_focus=name in centre)
            for name, kind in zip(known, model.kinds_, strict=True)
            if name in shown
        ]
        edges = [edge for edge in edges if edge.source in shown and edge.target in shown]
        if instruments:
            acting = [
                Edge(row.instrument, row.gene, probability=1.0, doubtful=not row.valid)
                for row in model.instruments_.itertuples()
            ]
            known += dict.fromkeys(edge.source for edge in acting)
            acting = [edge for edge in acting if edge.target in shown]
            nodes += [Node(name, "instrument") for name in dict.fromkeys(e.source for e in acting)]
            edges += acting
        return cls(nodes, edges, known)

    def with_labels(self, labels: Iterable[Hashable] | None) -> "Diagram":
        """Label only the given nodes."""
        if labels is None:
            return self
        named = set(node_list(labels, self.known, "labels"))
        return replace(self, nodes=[replace(n, labelled=n.name in named) for n in self.nodes])

    def with_effects(self, effects: pd.Series | pd.DataFrame | Mapping | None) -> "Diagram":
        """Give each node its effect. Nodes without a finite one stay uncoloured."""
        if effects is None:
            return self
        if isinstance(effects, pd.DataFrame):
            if "effect" not in effects:
                raise ValueError("effects has no 'effect' column. Pass the column to colour by.")
            effects = effects["effect"]
        series = pd.Series(effects, dtype=float)
        node_list(series.index, self.known, "effects")
        # A categorical node can have an effect for each level. The largest comes last, and stays.
        finite = series[np.isfinite(series)].sort_values(key=abs).to_dict()
        nodes = [replace(node, effect=finite.get(node.name, np.nan)) for node in self.nodes]
        name = "effect" if series.name is None else str(series.name)
        return replace(self, nodes=nodes, effect_name=name)


def edge_width(probability: float) -> float:
    """Return the line width for a probability, in points."""
    return 0.2 + 1.4 * probability**2


def node_list(names: Any, known: Sequence[Hashable], parameter: str) -> list[Hashable]:
    """Return one name or several as a list, and refuse any that the model does not have."""
    valid = set(known)
    is_single = not pd.api.types.is_list_like(names) or (
        isinstance(names, tuple) and names in valid
    )
    listed = [names] if is_single else list(names)
    for name in listed:
        if name not in valid:
            by_text = {str(other): other for other in known}
            close = [by_text[text] for text in get_close_matches(str(name), by_text, n=1)]
            hint = f"Did you mean {close[0]!r}?" if close else "See nodes_ for the names."
            raise ValueError(f"{parameter} names {name!r}, which is not a node. {hint}")
    return listed


def check_size(n_nodes: int, parameter: str) -> None:
    """Refuse a drawing with no nodes or too many, and name the parameter that chooses them."""
    if not 0 < n_nodes <= MAX_NODES:
        raise ValueError(
            f"A picture holds 1 to {MAX_NODES:,} nodes, and this one would have {n_nodes:,}. "
            f"Choose the nodes with `{parameter}`."
        )


def _sign(effect: float) -> str:
    return "positive" if effect > 0 else "negative" if effect < 0 else "unsigned"


def _surroundings(centre: set[Hashable], edges: list[Edge], radius: int) -> set[Hashable]:
    reached = centre
    for _ in range(min(radius, len(edges))):
        touching = [edge for edge in edges if edge.source in reached or edge.target in reached]
        reached = reached.union(*((edge.source, edge.target) for edge in touching))
    return reached
