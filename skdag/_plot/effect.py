"""Draw one effect with its data."""

from dataclasses import dataclass

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from skdag._plot.dependence import Dependence
from skdag._plot.shapes import INK, PLAIN_TEXT, root_figure

_COLORS = ["#d55e00", "#0072b2", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"]  # Okabe and Ito
_N_BINS = 12
_TAIL = 0.005  # the share of the rows at each end that may not set the scale


@dataclass(frozen=True, repr=False)
class EffectDisplay:
    """The matplotlib objects of a drawn effect, and its numbers."""

    figure_: Figure
    ax_: Axes
    curve_: pd.DataFrame


def draw_effect(dependence: Dependence, ax: Axes | None) -> EffectDisplay:
    """Draw the model's line, the rows, and their means in bins with 95% intervals."""
    curve, places, points, target, by_level, has_levels, ticks = dependence
    if ax is None:
        _, ax = plt.subplots(figsize=(4.4, 3.3), layout="constrained")
    is_single = curve.shape[1] == 1
    n_bins = _N_BINS if is_single else _N_BINS // 2
    bins = places if by_level else np.ceil(pd.Series(places).rank(pct=True).to_numpy() * n_bins)
    middles = pd.Series(places).groupby(bins).mean()
    grid = np.arange(len(curve)) if by_level else curve.index.to_numpy(float)
    if not has_levels:  # single rows of a level are all 0 or 1, and show nothing
        jitter = np.random.default_rng(0).uniform(-0.2, 0.2, len(places)) * by_level
        opacity = float(np.clip(250 / len(places), 0.08, 0.5))
        ax.scatter(places + jitter, points[:, 0], 7, "#6b6b6b", alpha=opacity, lw=0, label="rows")
    # A line is left out where hardly a row holds it down.
    low, high = (-np.inf, np.inf) if by_level else np.quantile(places, [_TAIL, 1 - _TAIL])
    inner = slice(max(np.searchsorted(grid, low) - 1, 0), np.searchsorted(grid, high) + 1)
    width = 0.6 / curve.shape[1] * by_level  # the levels of a target stand side by side
    for number, (name, line) in enumerate(curve.items()):
        color, own = _COLORS[number % len(_COLORS)], pd.Series(points[:, number]).groupby(bins)
        shift = width * (number - (curve.shape[1] - 1) / 2)
        label = "model" if is_single else f" {_text(name)}"
        if by_level:
            ends = grid + shift + 0.45 * width * np.c_[[-1, 1]]
            ax.hlines(line, *ends, color=color, lw=2, label=label)
        else:
            ax.plot(grid[inner], line.to_numpy()[inner], color=color, lw=2, label=label)
        means = ax.errorbar(
            middles + shift,
            own.mean(),
            1.96 * own.sem(),
            fmt="o",
            ms=3,
            lw=0.8,
            color=INK if is_single else color,
        )
        means.set_label("means of rows" if is_single else "_")
    if not has_levels:
        shown = np.append(np.quantile(points, [_TAIL, 1 - _TAIL]), curve.to_numpy()[inner])
        ax.set_ylim(shown.min() - 0.1 * np.ptp(shown), shown.max() + 0.1 * np.ptp(shown))
    if ticks:
        ax.set_yticks(list(ticks), [_text(level) for level in ticks.values()], **PLAIN_TEXT)
    if by_level:
        ax.set_xticks(grid, [_text(level) for level in curve.index], **PLAIN_TEXT)
        ax.set_xlim(-0.5, len(grid) - 0.5)
    level = f" = {_text(curve.columns[0])}" if is_single else ""
    ax.set_xlabel(str(curve.index.name), **PLAIN_TEXT)
    ax.set_ylabel(f"probability of {target}{level}" if has_levels else target, **PLAIN_TEXT)
    ax.spines[["top", "right"]].set_visible(False)
    legend = ax.legend(
        frameon=False,
        fontsize="small",
        loc="lower left",
        bbox_to_anchor=(0, 1),
        ncols=6,
        columnspacing=1,
        handlelength=1.5,
    )
    plt.setp(legend.get_texts(), **PLAIN_TEXT)
    return EffectDisplay(root_figure(ax), ax, curve)


def _text(level: object) -> str:
    return f"{level:g}" if isinstance(level, float) else str(level)
