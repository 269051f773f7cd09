"""Draw the edge probabilities as a heat map."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colorbar import Colorbar
from matplotlib.figure import Figure
from matplotlib.image import AxesImage

from skdag._plot.diagram import check_size, node_list
from skdag._plot.shapes import (
    FONT_SIZE,
    PLAIN_TEXT,
    POINTS_PER_INCH,
    root_figure,
    size_in_points,
    text_size,
)

_MAX_SIDE = 7 * POINTS_PER_INCH
_MIN_CELL, _MAX_CELL = 2.5, 26.0
_MIN_PROBABILITY = 0.05  # of a cell that is written out or enlarged
_MIN_FONT_SIZE = 4.0


@dataclass(frozen=True, repr=False)
class PosteriorDisplay:
    """The matplotlib objects of a heat map."""

    figure_: Figure
    ax_: Axes
    im_: AxesImage
    colorbar_: Colorbar


def draw_posteriors(
    model: Any, nodes: Iterable[Hashable] | None, ax: Axes | None
) -> PosteriorDisplay:
    """Draw the probability of each arrow, with sources as rows and targets as columns."""
    numbers = {name: number for number, name in enumerate(model.nodes_)}
    names = list(numbers) if nodes is None else node_list(nodes, list(numbers), "nodes")
    check_size(len(names), "nodes")
    chosen = [numbers[name] for name in names]
    posteriors = model.edge_posteriors_[np.ix_(chosen, chosen)]

    if ax is None:
        ax, side = _new_axes(names)
    else:
        side = 0.8 * size_in_points(ax).min()  # names and colour bar take the rest
    image = ax.imshow(posteriors, cmap="Blues", vmin=0, vmax=1)
    colorbar = ax.figure.colorbar(image, ax=ax, shrink=0.6, label="P(source → target)")
    ax.set(xlabel="target", ylabel="source")
    _name_cells(ax, names, side / len(names))
    _write_probabilities(ax, posteriors, side / len(names))
    if side / len(names) < _MIN_CELL:
        _enlarge_cells(ax, image, posteriors)
    return PosteriorDisplay(root_figure(ax), ax, image, colorbar)


def _new_axes(names: list[Hashable]) -> tuple[Axes, float]:
    side = float(np.clip(_MAX_CELL * len(names), 2 * POINTS_PER_INCH, _MAX_SIDE))
    zoom = _name_size(side / len(names)) / FONT_SIZE
    margin = zoom * max(text_size(name)[0] for name in names) if zoom else 0
    size = side + margin + np.array([0.1 * side + 85, 35])
    return plt.figure(figsize=size / POINTS_PER_INCH, layout="constrained").add_subplot(), side


def _name_size(cell: float) -> float:
    """Return the font size at which names do not touch, or 0 if that is too small to read."""
    size = min(FONT_SIZE, 0.8 * cell)
    return size if size >= _MIN_FONT_SIZE else 0


def _name_cells(ax: Axes, names: list[Hashable], cell: float) -> None:
    size = _name_size(cell)
    if not size:
        ax.set(xticks=[], yticks=[])
        return
    texts = [str(name) for name in names]
    ax.set_xticks(range(len(names)), texts, fontsize=size, rotation=90, **PLAIN_TEXT)
    ax.set_yticks(range(len(names)), texts, fontsize=size, **PLAIN_TEXT)
    ax.tick_params(length=0)
    borders = np.arange(len(names) - 1) + 0.5
    for draw_lines in (ax.hlines, ax.vlines):
        draw_lines(borders, -0.5, len(names) - 0.5, color="white", linewidth=0.06 * cell)


def _write_probabilities(ax: Axes, posteriors: np.ndarray, cell: float) -> None:
    size = min(FONT_SIZE, 0.32 * cell)
    if size < _MIN_FONT_SIZE + 1:
        return
    for source, target in np.argwhere(posteriors >= _MIN_PROBABILITY):
        probability = posteriors[source, target]
        color = "white" if probability > 0.6 else "black"
        ax.text(
            target, source, f"{probability:.2f}", color=color, size=size, ha="center", va="center"
        )


def _enlarge_cells(ax: Axes, image: AxesImage, posteriors: np.ndarray) -> None:
    """Mark the probable arrows, likeliest on top: a cell smaller than a pixel fades from view."""
    sources, targets = np.nonzero(posteriors >= _MIN_PROBABILITY)
    order = np.argsort(posteriors[sources, targets])
    sources, targets = sources[order], targets[order]
    colors = image.to_rgba(posteriors[sources, targets])
    ax.scatter(targets, sources, s=_MIN_CELL**2, c=colors, marker="s", linewidths=0)
