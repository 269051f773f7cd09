"""The outlines of nodes and arrowheads, and the size that a label needs. Lengths are in points."""

from collections.abc import Hashable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

from skdag._plot.diagram import Node

POINTS_PER_INCH = 72
FONT_SIZE = 9.0
# Names are the user's text, never mathematics or TeX.
PLAIN_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}
INK, PAPER = "#333333", "#ffffff"
BAND = "#f3f3f3"
NO_EFFECT = "#c8c8c8"  # among coloured nodes, white would read as an effect of zero

_ANGLES = np.linspace(0, 2 * np.pi, 48, endpoint=False)
# Each has width and height 1.
OUTLINES = {
    "continuous": np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)]) / 2,
    "categorical": np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) / 2,
    "ordinal": np.array([[-5, -5], [5, -5], [4, 5], [-4, 5]]) / 10,
    "survival": np.array([[-5, -2], [-4, -5], [4, -5], [5, -2], [5, 2], [4, 5], [-4, 5], [-5, 2]])
    / 10,
    "count": np.array([[-5, -5], [4, -5], [5, 5], [-4, 5]]) / 10,
    "hidden factor": np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)]) / 2,
    "instrument": np.array([[-2, 0], [-1, -2], [1, -2], [2, 0], [1, 2], [-1, 2]]) / 4,
}
# How much wider and taller than its text an outline must be to enclose it.
_STRETCH = {
    "continuous": (1.2, 1.6),
    "categorical": (1.06, 1.3),
    "ordinal": (1.25, 1.3),
    "survival": (1.2, 1.4),
    "count": (1.25, 1.3),
    "hidden factor": (1.2, 2.0),
    "instrument": (1.3, 1.6),
}
_DOT_SIZE = 8.0


def size_in_points(ax: Axes) -> np.ndarray:
    """Return the width and height of axes."""
    return np.array(ax.bbox.size) * POINTS_PER_INCH / ax.figure.dpi


def root_figure(ax: Axes) -> Figure:
    """Return the figure that can be saved, even if the axes are in a subfigure."""
    return ax.figure.canvas.figure


def text_size(name: Hashable) -> np.ndarray:
    """Return the width and height of a name at ``FONT_SIZE``."""
    font, lines = FontProperties(size=FONT_SIZE), str(name).split("\n")
    widths = [text_to_path.get_text_width_height_descent(line, font, False)[0] for line in lines]
    return np.array([max(widths), 1.2 * FONT_SIZE * len(lines)])


def node_size(node: Node) -> np.ndarray:
    """Return the width and height of a node's outline."""
    if not node.labelled:
        return np.full(2, _DOT_SIZE)
    width, height = text_size(node.name) * _STRETCH[node.kind] + (7, 1)
    return np.array([max(width, height), height])


def arrowhead(base: np.ndarray, tip: np.ndarray, line_width: float) -> np.ndarray:
    """Return the corners of the triangle that points from ``base`` to ``tip``."""
    along = tip - base
    across = (0.3 + 0.6 * line_width / max(np.hypot(*along), 1.0)) * np.array([-along[1], along[0]])
    return np.array([tip, base + across, base - across])
