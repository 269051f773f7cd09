"""What a picture of a graph shows, apart from how it is drawn."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_scalar

from skdag.search import FixedGraph

MAX_NODES = 5000  # of a drawing: its layout is quadratic, and no page can show more
_MIN_LOADING = 0.3  # the customary cut-off for reporting one
_MAX_LOADINGS = 40  # more would bury the graph
_UNKNOWN_SIZE, _PAIR_SIZE = 0.12, 0.22  # finer dots would not show

SHAPES = {
    "continuous": "ellipse",
    "categorical": "box",
    "ordinal": "trapezium",
    "count": "parallelogram",
    "survival": "octagon",
    "instrument": "hexagon",
    "hidden factor": "ellipse",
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
    tier: int | None = None


@dataclass(frozen=True)
class Edge:
    """An edge. It is ``doubtful`` if it comes from an instrument that failed its checks.

    A ``confounded`` pair is drawn like an edge without a direction, but dotted.
    """

    source: Hashable
    target: Hashable
    probability: float
    directed: bool = True
    effect: float = np.nan
    doubtful: bool = False
    confounded: bool = False
    label: str = ""

    @property
    def sign(self) -> str:
        return "positive" if self.effect > 0 else "negative" if self.effect < 0 else "unsigned"

    @property
    def size(self) -> float:
        if self.confounded:
            return _PAIR_SIZE
        return _UNKNOWN_SIZE if np.isnan(self.effect) else min(abs(self.effect), 1.0)


@dataclass(frozen=True)
class Diagram:
    """The nodes and edges to show, and the names of all that the model has."""

    nodes: list[Node]
    edges: list[Edge]
    known: list[Hashable]
    effect_name: str | None = None

    @classmethod
    def of(
        cls,
        model: Any,
        focus: Any = None,
        radius: int = 1,
        instruments: bool = False,
        threshold: float = 0.0,
        min_probability: float = 0.0,
    ) -> "Diagram":
        """Read a fitted model, keeping what lies within ``radius`` shown edges of ``focus``."""
        check_scalar(radius, "radius", Integral, min_val=0)
        check_scalar(threshold, "threshold", Real, min_val=0)
        check_scalar(min_probability, "min_probability", Real, min_val=0, max_val=1)
        known, tiers = list(model.nodes_), getattr(model, "_tiers", {})
        edges = [
            Edge(row.source, row.target, row.probability, row.directed, row.effect)
            for row in model.edges_.itertuples()
        ]
        edges += [
            Edge(row.source, row.target, row.probability, directed=False, confounded=True)
            for row in getattr(model, "confounded_", pd.DataFrame()).itertuples()
        ]
        if isinstance(search := getattr(model, "search", None), FixedGraph):
            edges += [
                Edge(*pair, 1.0, False, confounded=True) for pair in search._confounded_pairs()
            ]
        edges = [
            e for e in edges if not (abs(e.effect) < threshold or e.probability < min_probability)
        ]
        centre = set() if focus is None else set(node_list(focus, known, "focus"))
        shown = set(known) if focus is None else _surroundings(centre, edges, radius)
        nodes = [
            Node(name, kind, in_focus=name in centre, tier=tiers.get(name))
            for name, kind in zip(known, model.kinds_, strict=True)
            if name in shown
        ]
        diagram = cls(nodes, [e for e in edges if e.source in shown and e.target in shown], known)
        if not instruments:
            return diagram
        acting = [
            Edge(row.instrument, row.gene, probability=1.0, doubtful=not row.valid)
            for row in model.instruments_.itertuples()
        ]
        return diagram._with_causes(acting, "instrument")

    def with_factors(self, model: Any, wanted: bool | None, threshold: float) -> "Diagram":
        """Add the hidden factors with their larger loadings. None does so if those are few."""
        loadings = getattr(model, "factor_loadings_", pd.DataFrame())
        acting = [
            Edge(factor, node, probability=1.0, effect=loading)
            for factor, own in loadings.items()
            for node, loading in own[own.abs() >= max(threshold, _MIN_LOADING)].items()
        ]
        widened = self._with_causes(acting, "hidden factor")
        is_few = len(widened.edges) - len(self.edges) <= _MAX_LOADINGS
        return widened if wanted or (wanted is None and is_few) else self

    def _with_causes(self, acting: list[Edge], kind: str) -> "Diagram":
        """Add those edges from outside the graph whose targets are shown."""
        known = [*self.known, *dict.fromkeys(edge.source for edge in acting)]
        shown = {node.name for node in self.nodes}
        acting = [edge for edge in acting if edge.target in shown]
        causes = [Node(name, kind) for name in dict.fromkeys(edge.source for edge in acting)]
        return replace(self, nodes=self.nodes + causes, edges=self.edges + acting, known=known)

    def with_edge_labels(self, column: str | bool | None) -> "Diagram":
        """Write each edge's effect or probability on it."""
        if not column:
            return self
        if column not in (True, "effect", "probability"):
            raise ValueError(
                f"edge_labels must be 'effect', 'probability' or None, not {column!r}."
            )
        numbers = [e.probability if column == "probability" else e.effect for e in self.edges]
        texts = ["" if np.isnan(n) else f"{n:.2f}".replace("-", "\N{MINUS SIGN}") for n in numbers]
        edges = [replace(edge, label=text) for edge, text in zip(self.edges, texts, strict=True)]
        return replace(self, edges=edges)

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
            # An effect per unit says as much about the unit as about the node.
            column = "standardized_effect" if "standardized_effect" in effects else "effect"
            effects = effects[column].rename(column.replace("standardized_effect", "effect per SD"))
        series = pd.Series(effects, dtype=float)
        node_list(series.index, self.known, "effects")
        # A categorical node can have an effect for each level. The largest comes last, and stays.
        finite = series[np.isfinite(series)].sort_values(key=abs).to_dict()
        nodes = [replace(node, effect=finite.get(node.name, np.nan)) for node in self.nodes]
        name = "effect" if series.name is None else str(series.name)
        return replace(self, nodes=nodes, effect_name=name)


def edge_width(size: float) -> float:
    """Return the line width for a standardised effect, in points."""
    return 0.25 + 3.2 * size


def edge_opacity(probability: float) -> float:
    """Return the opacity for a probability."""
    return 0.1 + 0.9 * probability**2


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


def _surroundings(centre: set[Hashable], edges: list[Edge], radius: int) -> set[Hashable]:
    reached = centre
    for _ in range(min(radius, len(edges))):
        touching = [edge for edge in edges if edge.source in reached or edge.target in reached]
        reached = reached.union(*((edge.source, edge.target) for edge in touching))
    return reached
