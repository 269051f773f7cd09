"""The bands of a graph's tiers, and the numbers on its edges."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.bezier import BezierSegment
from matplotlib.patches import Rectangle
from matplotlib.text import Text

from skdag._plot.diagram import SIGN_COLORS, Diagram
from skdag._plot.layout import TIER_MARGIN, Layout
from skdag._plot.shapes import BAND, FONT_SIZE, PAPER, PLAIN_TEXT, text_size

_SMALL = 0.75  # of a node's font
_STYLE = {"fontsize": _SMALL * FONT_SIZE, "ha": "center", "va": "center", "clip_on": True}


def draw_tiers(ax: Axes, layout: Layout) -> list[Text]:
    """Shade and name each tier's band."""
    names = []
    for tier, (foot, top) in layout.tiers.items():
        ax.add_patch(Rectangle((0, foot), layout.size[0], top - foot, fc=BAND, lw=0, zorder=0))
        place, color = (TIER_MARGIN / 2, (foot + top) / 2), SIGN_COLORS["unsigned"]
        names.append(_note(ax, place, f"tier {tier + 1}", color=color, rotation=90))
    return names


def draw_edge_labels(ax: Axes, diagram: Diagram, layout: Layout, sizes: np.ndarray) -> list[Text]:
    """Put each label on its edge, near the middle, where it covers the least."""
    if not any(edge.label for edge in diagram.edges):
        return []
    routes = np.array([_points_along(curve) for curve in layout.curves])
    centres, halves, texts = layout.centres, sizes / 2 + 3, []
    box = {"boxstyle": "round,pad=0.1", "fc": PAPER, "lw": 0, "alpha": 0.9}
    for number, (edge, places) in enumerate(zip(diagram.edges, routes, strict=True)):
        if not edge.label:
            continue
        half = _SMALL * text_size(edge.label) / 2
        overlaps = (halves + half - np.abs(places[:, None] - centres)).clip(0).prod(axis=2)
        others = np.delete(routes, number, axis=0).reshape(-1, 2)
        n_crossed = (np.abs(places[:, None] - others) < half).all(axis=2).sum(axis=1)
        off_centre = np.abs(np.linspace(-1, 1, len(places)))
        place = places[np.argmin(overlaps.sum(axis=1) + 2 * n_crossed + 3 * off_centre)]
        centres, halves = np.vstack([centres, place]), np.vstack([halves, half])
        texts.append(_note(ax, tuple(place), edge.label, color=SIGN_COLORS[edge.sign], bbox=box))
    return texts


def _note(ax: Axes, place: tuple[float, float], text: str, **style: object) -> Text:
    note = ax.text(*place, text, in_layout=False)
    note.set(**_STYLE, **PLAIN_TEXT, **style)
    return note


def _points_along(curve: np.ndarray, n_points: int = 25) -> np.ndarray:
    """Return evenly spaced points on a chain of cubic Bezier curves, short of its ends."""
    pieces = [BezierSegment(curve[start : start + 4]) for start in range(0, len(curve) - 1, 3)]
    points = np.concatenate([piece(np.linspace(0, 1, 12)) for piece in pieces])
    lengths = np.append(0, np.hypot(*np.diff(points, axis=0).T).cumsum())
    wanted = np.linspace(0.1, 0.9, n_points) * lengths[-1]
    return np.column_stack([np.interp(wanted, lengths, own) for own in points.T])
