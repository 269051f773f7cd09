"""The figures of the two simulation studies: Zhong et al.'s Figure 1 and Ha and Sun's Figure 2."""

import re

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

MEASURES = [
    f"{part}_{measure}"
    for part in ("skeleton", "arrow")
    for measure in ("sensitivity", "specificity", "fdr")
]
# Markers repeat what the colours say, for colour-blind readers and for print.
STYLES = {
    "default": {"color": "#d55e00", "marker": "o"},
    "default, settled": {"color": "#e69f00", "marker": "v"},
    "mDAG": {"color": "#0072b2", "marker": "s"},
    "sirDAG": {"color": "#0072b2", "marker": "s"},
    "sirDAG, normal-gamma": {"color": "#56b4e9", "marker": "x", "ls": ":"},  # lies on sirDAG
    "Meek's rules": {"color": "#009e73", "marker": "^"},
    "conservative PC": {"color": "#555555", "marker": "D"},
}


def draw_mdag(runs: pd.DataFrame) -> Figure:
    """Draw each measure's mean and range over the replicates, for every case and method."""
    cases, methods = runs.case.unique(), runs.method.unique()
    figure = Figure(figsize=(12, 3 + 0.7 * len(cases)), layout="constrained")
    axes = figure.subplots(2, 3, sharey=True).ravel()
    for ax, measure in zip(axes, MEASURES, strict=True):
        for method, offset in zip(methods, np.linspace(-0.27, 0.27, len(methods)), strict=True):
            values = runs[runs.method == method].groupby("case", sort=False)[measure]
            heights = np.arange(len(cases)) + offset
            ax.hlines(heights, values.min(), values.max(), color=STYLES[method]["color"])
            ax.plot(values.mean(), heights, ls="", ms=4, label=method, **STYLES[method])
        ax.set_title(measure.replace("_", " ").replace("fdr", "FDR"))
        ax.set_yticks(range(len(cases)), [_describe(case) for case in cases])
        ax.set_ylim(len(cases) - 0.5, -0.5)
        for stripe in range(0, len(cases), 2):
            ax.axhspan(stripe - 0.5, stripe + 0.5, color="0.95", zorder=0)
    figure.supylabel("size of the study, and share of categorical nodes")
    return _with_legend(figure)


def draw_sirdag(runs: pd.DataFrame, baselines: list[str]) -> Figure:
    """Draw mean distance against alpha. The baselines use no SNPs, and are in every row."""
    cases, shares = runs.case.unique(), runs.instrumented.unique()
    figure = Figure(figsize=(max(10, 2.8 * len(cases)), 8), layout="constrained")
    axes = figure.subplots(len(shares), len(cases), sharex=True, sharey="col", squeeze=False)
    for (row, column), ax in np.ndenumerate(axes):
        is_shown = (runs.instrumented == shares[row]) | runs.method.isin(baselines)
        panel = runs[is_shown & (runs.case == cases[column])]
        for method, own in panel.groupby("method", sort=False):
            ax.semilogx(own.groupby("alpha").distance.mean(), ms=4, label=method, **STYLES[method])
        graph = cases[column].removeprefix("sirdag-").replace("-snps", " SNPs")
        ax.set_title(f"{graph}, {shares[row]} instrumented", size=10)
    for ax in axes[-1]:
        ax.set(xlabel="alpha", ylim=(0, None))
    figure.supylabel("structural Hamming distance")
    return _with_legend(figure)


def _describe(case: str) -> str:
    n_rows, n_nodes, n_edges, percent = re.findall(r"\d+", case)
    return f"{n_rows} rows, {n_nodes} nodes, {n_edges} edges, {percent}%"


def _with_legend(figure: Figure) -> Figure:
    handles, labels = figure.axes[0].get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside upper center", ncols=len(labels), frameon=False)
    return figure
