"""The legend and the colour bar of a graph."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colorbar import Colorbar
from matplotlib.legend import Legend
from matplotlib.lines import Line2D
from matplotlib.path import Path

from skdag._plot.diagram import SIGN_COLORS, Diagram, edge_opacity, edge_width
from skdag._plot.shapes import INK, NO_EFFECT, OUTLINES, PAPER, PLAIN_TEXT, size_in_points

COLORBAR_WIDTH = 7.0  # with its numbers and its name, in font sizes
_SIGN_NAMES = {"positive": "positive effect", "negative": "negative effect", "unsigned": "no sign"}
_ARROW = np.array([[-10, -0.5], [4, -0.5], [4, -2.4], [10, 0], [4, 2.4], [4, 0.5], [-10, 0.5]])


def add_legend(ax: Axes, diagram: Diagram, font_size: float) -> Legend:
    """Explain what the diagram holds along the foot of the axes, in as few rows as fit."""
    handles = _node_handles(diagram, font_size) + _edge_handles(diagram, font_size)
    for n_rows in range(1, len(handles) + 1):
        legend = ax.legend(
            handles=handles,
            ncols=-(-len(handles) // n_rows),
            loc="lower center",
            fontsize=font_size,
            frameon=False,
            borderaxespad=0,
            columnspacing=1.4,
            handletextpad=0.5,
            labelspacing=0.4,
        )
        if legend.get_window_extent().width <= 0.94 * ax.bbox.width:
            break
    legend.set_in_layout(False)
    return legend


def add_colorbar(ax: Axes, colors: ScalarMappable, name: str, font_size: float) -> Colorbar:
    """Add a colour bar within the right edge of the axes."""
    unit = font_size / size_in_points(ax)[0]
    inset = ax.inset_axes((1 - (COLORBAR_WIDTH - 1) * unit, 0.4, 0.9 * unit, 0.36))
    colorbar = Colorbar(inset, colors)
    colorbar.set_label(name, fontsize=font_size, **PLAIN_TEXT)
    inset.locator_params(nbins=4)
    inset.tick_params(labelsize=font_size, length=font_size / 3, width=0.6, pad=font_size / 4)
    inset.yaxis.get_offset_text().set_fontsize(font_size)
    inset.spines["outline"].set_linewidth(0.6)
    return colorbar


def _node_handles(diagram: Diagram, font_size: float) -> list[Line2D]:
    def shape(label: str, kind: str, fill: str = PAPER) -> Line2D:
        outline = OUTLINES[kind] * (1, 0.55)
        ink = NO_EFFECT if kind == "hidden factor" else INK
        return _symbol(label, outline, font_size, mfc=fill, mec=ink, mew=font_size / 12)

    kinds = {node.kind for node in diagram.nodes}
    handles = [shape(kind, kind) for kind in OUTLINES if kind in kinds]
    uncoloured = [node for node in diagram.nodes if np.isnan(node.effect)]
    if diagram.effect_name is not None and uncoloured:
        handles.append(shape("no estimate", uncoloured[0].kind, NO_EFFECT))
    return handles


def _edge_handles(diagram: Diagram, font_size: float) -> list[Line2D]:
    def line(label: str, size: float = 0.25, color: str = INK, **style: Any) -> Line2D:
        width = edge_width(size) * font_size / 8
        return Line2D([], [], label=label, color=color, linewidth=width, **style)

    edges, handles = diagram.edges, []
    if any(edge.directed for edge in edges):
        handles.append(_symbol("direction settled", _ARROW, font_size, mfc=INK, mew=0))
    if not all(edge.directed or edge.confounded for edge in edges):
        handles.append(line("direction not settled"))
    if any(edge.doubtful for edge in edges):
        handles.append(line("doubtful instrument", linestyle="--"))
    if any(edge.confounded for edge in edges):
        handles.append(line("hidden common cause", linestyle=":"))
    signs = {edge.sign for edge in edges if not edge.confounded}
    handles += [line(_SIGN_NAMES[s], color=c) for s, c in SIGN_COLORS.items() if s in signs]
    if signs - {"unsigned"}:
        handles += [line(f"effect of {size:g} SD", size) for size in (0.1, 0.5)]
    if any(edge.probability < 0.8 for edge in edges):
        handles.append(line("probability 0.5", alpha=edge_opacity(0.5)))
    return handles


def _symbol(label: str, outline: np.ndarray, font_size: float, **style: Any) -> Line2D:
    closed = Path([*outline, outline[0]], closed=True)
    return Line2D([], [], label=label, ls="", marker=closed, ms=2 * font_size, **style)
