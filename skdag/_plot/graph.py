"""Draw a diagram with matplotlib.

The data coordinates are the layout's points. Text and lines scale with them, so labels stay
within their nodes in axes of any size.
"""

import warnings
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.cm import ScalarMappable
from matplotlib.collections import Collection, PathCollection, PolyCollection
from matplotlib.colorbar import Colorbar
from matplotlib.colors import Normalize, to_rgba
from matplotlib.figure import Figure
from matplotlib.legend import Legend
from matplotlib.path import Path
from matplotlib.text import Text

from skdag._plot.annotations import draw_edge_labels, draw_tiers
from skdag._plot.diagram import SIGN_COLORS, Diagram, Edge, check_size, edge_opacity, edge_width
from skdag._plot.layout import Layout, lay_out
from skdag._plot.legend import COLORBAR_WIDTH, add_colorbar, add_legend
from skdag._plot.shapes import (
    FONT_SIZE,
    INK,
    NO_EFFECT,
    OUTLINES,
    PAPER,
    PLAIN_TEXT,
    POINTS_PER_INCH,
    arrowhead,
    node_size,
    root_figure,
    size_in_points,
)

_PAGE = np.array([7.0, 8.0]) * POINTS_PER_INCH
_MARGIN = 6.0
_MAX_ZOOM = 1.3
_MAX_INCHES = 40.0
_MIN_FONT_SIZE = 2.0  # smaller text is a smear, and renderers do not shrink it faithfully


@dataclass(frozen=True, repr=False)
class GraphDisplay:
    """The matplotlib objects of a drawn graph."""

    figure_: Figure
    ax_: Axes
    labels_: dict[Hashable, Text]
    legend_: Legend
    colorbar_: Colorbar | None


def draw_graph(diagram: Diagram, style: str, ax: Axes | None) -> GraphDisplay:
    """Lay out a diagram and draw it, with its legend, within the axes."""
    check_size(len(diagram.nodes), "focus")
    sizes = np.array([node_size(node) for node in diagram.nodes])
    layout = lay_out(diagram, sizes, _PAGE if ax is None else size_in_points(ax), style)
    if ax is None:
        ax = _new_axes(layout, has_colorbar=diagram.effect_name is not None)
    ax.set_axis_off()

    font_size = _legend_font_size(size_in_points(ax))
    legend = add_legend(ax, diagram, font_size)
    foot = legend.get_window_extent().height * POINTS_PER_INCH / ax.figure.dpi + font_size / 2
    colors, colorbar, side = _effect_colors(diagram), None, 0.0
    if diagram.effect_name is not None:
        colorbar = add_colorbar(ax, colors, diagram.effect_name, font_size)
        side = COLORBAR_WIDTH * font_size
    zoom = _frame(ax, layout, side, foot)

    fills = colors.to_rgba(np.array([node.effect for node in diagram.nodes]))
    lines = [_draw_nodes(ax, diagram, layout, sizes, fills)]
    if diagram.edges:
        lines.append(_draw_edges(ax, diagram, layout))
        _draw_arrowheads(ax, diagram, layout)
    labels = _draw_labels(ax, diagram, layout, fills)
    notes = draw_tiers(ax, layout) + draw_edge_labels(ax, diagram, layout, sizes)
    scaler = _Scaler([*labels.values(), *notes], lines)
    ax.add_artist(scaler)
    scaler.rescale(zoom)
    if labels and zoom * FONT_SIZE < _MIN_FONT_SIZE:
        warnings.warn(
            f"The names of {len(labels)} nodes are too small to read in these axes, and are "
            "hidden. Use larger axes, or choose nodes with `focus` or `labels`.",
            stacklevel=3,
        )
    return GraphDisplay(root_figure(ax), ax, labels, legend, colorbar)


class _Scaler(Artist):
    """Scale text and lines with the data just before they are drawn, after any resize or zoom."""

    zorder = -1

    def __init__(self, labels: Sequence[Text], lines: Sequence[Collection]) -> None:
        super().__init__()
        self.labels = [(label, float(label.get_fontsize())) for label in labels]
        self.lines = [(line, np.array(line.get_linewidth())) for line in lines]
        self.zoom = np.nan
        self.set_in_layout(False)

    def draw(self, renderer: RendererBase) -> None:
        self.rescale(self.get_transform().get_matrix()[0, 0] / renderer.points_to_pixels(1.0))

    def rescale(self, zoom: float) -> None:
        if np.isclose(zoom, self.zoom):
            return
        self.zoom = zoom
        for label, size in self.labels:
            label.set_fontsize(max(zoom * size, _MIN_FONT_SIZE))
            label.set_visible(zoom * size >= _MIN_FONT_SIZE)
        for line, widths in self.lines:
            line.set_linewidth(zoom * widths)


def _legend_font_size(room: np.ndarray) -> float:
    # In proportion to a large figure, so that it can still be read once that is shrunk to a page.
    small = min(FONT_SIZE - 1, room[0] / 36, room[1] / 22)
    return max(small, np.sqrt(room.prod()) / 80)


def _new_axes(layout: Layout, has_colorbar: bool) -> Axes:
    size = np.maximum(layout.size + 2 * _MARGIN, (5 * POINTS_PER_INCH, 1.6 * POINTS_PER_INCH))
    size += _legend_font_size(size) * np.array([COLORBAR_WIDTH * has_colorbar, 6])
    inches = size / POINTS_PER_INCH
    figure = plt.figure(figsize=inches * min(1, _MAX_INCHES / inches.max()), layout="constrained")
    return figure.add_subplot(figure.add_gridspec(left=0, right=1, bottom=0, top=1)[0])


def _frame(ax: Axes, layout: Layout, side: float, foot: float) -> float:
    """Centre the layout in what the colour bar and legend leave free, and return its scale."""
    room = size_in_points(ax)
    free = np.maximum(room - (side, foot), room / 4)
    zoom = min(_MAX_ZOOM, *(free / (layout.size + 2 * _MARGIN)))
    lower = (layout.size - free / zoom) / 2 - (0, foot / zoom)
    upper = lower + room / zoom
    ax.set(xlim=(lower[0], upper[0]), ylim=(lower[1], upper[1]), aspect="equal")
    return zoom


def _effect_colors(diagram: Diagram) -> ScalarMappable:
    largest = max((abs(n.effect) for n in diagram.nodes if np.isfinite(n.effect)), default=0) or 1
    missing = PAPER if diagram.effect_name is None else NO_EFFECT
    colormap = plt.get_cmap("RdBu_r").with_extremes(bad=missing)
    return ScalarMappable(Normalize(-largest, largest), colormap)


def _edge_color(edge: Edge, opacity: float) -> tuple[float, float, float, float]:
    """Where edges crowd, the weak ones recede first."""
    faded = opacity + (1 - opacity) * min(edge.size / 0.3, 1.0) ** 3 * (opacity >= 0.2)
    return to_rgba(SIGN_COLORS[edge.sign], faded * edge_opacity(edge.probability))


def _draw_edges(ax: Axes, diagram: Diagram, layout: Layout) -> Collection:
    paths = [
        Path(curve, [Path.MOVETO] + [Path.CURVE4] * (len(curve) - 1)) for curve in layout.curves
    ]
    lines = PathCollection(
        paths,
        facecolors="none",
        edgecolors=[_edge_color(edge, layout.opacity) for edge in diagram.edges],
        linewidths=[edge_width(edge.size) for edge in diagram.edges],
        linestyles=[
            ":" if edge.confounded else "--" if edge.doubtful else "-" for edge in diagram.edges
        ],
        zorder=1,
    )
    return ax.add_collection(lines, autolim=False)


def _draw_arrowheads(ax: Axes, diagram: Diagram, layout: Layout) -> None:
    routes = zip(diagram.edges, layout.curves, layout.tips, strict=True)
    arrows = [(edge, curve[-1], tip) for edge, curve, tip in routes if tip is not None]
    heads = PolyCollection(
        [arrowhead(base, tip, edge_width(edge.size)) for edge, base, tip in arrows],
        facecolors=[_edge_color(edge, layout.opacity) for edge, _, _ in arrows],
        linewidths=0,
        zorder=1.5,
    )
    ax.add_collection(heads, autolim=False)


def _draw_nodes(
    ax: Axes, diagram: Diagram, layout: Layout, sizes: np.ndarray, fills: np.ndarray
) -> Collection:
    placed = zip(diagram.nodes, layout.centres, sizes, strict=True)
    outlines = PolyCollection(
        [centre + size * OUTLINES[node.kind] for node, centre, size in placed],
        facecolors=fills,
        edgecolors=[NO_EFFECT if node.kind == "hidden factor" else INK for node in diagram.nodes],
        linewidths=[2.0 if node.in_focus else 0.7 for node in diagram.nodes],
        zorder=2,
    )
    return ax.add_collection(outlines, autolim=False)


def _draw_labels(
    ax: Axes, diagram: Diagram, layout: Layout, fills: np.ndarray
) -> dict[Hashable, Text]:
    is_dark = fills[:, :3] @ (0.299, 0.587, 0.114) < 0.5
    return {
        node.name: ax.text(
            x,
            y,
            str(node.name),
            color="white" if on_dark else "black",
            fontsize=FONT_SIZE,
            ha="center",
            va="center",
            clip_on=True,
            in_layout=False,
            **PLAIN_TEXT,
        )
        for node, (x, y), on_dark in zip(diagram.nodes, layout.centres, is_dark, strict=True)
        if node.labelled
    }
