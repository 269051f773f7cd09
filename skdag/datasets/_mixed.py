"""Tables of continuous and categorical nodes."""

from numbers import Integral, Real

import numpy as np
import pandas as pd
from sklearn.utils import Bunch, check_scalar

from skdag.datasets._graphs import random_parents
from skdag.datasets._table import random_subset, shuffled_table, standardized

_MOST_LEVELS = 4
_FEWEST_ROWS_IN_LEVEL = 5

# The columns, of which the integer ones hold level codes, and each node's slopes on its parents.
Simulated = tuple[list[np.ndarray], list[np.ndarray]]


def make_mixed_dag(
    n_samples: int = 500,
    n_nodes: int = 20,
    n_edges: int | None = None,
    *,
    categorical_share: float = 0.2,
    effects: str = "nominal",
    graph: str = "uniform",
    random_state: int | np.random.Generator | None = None,
) -> Bunch:
    """Simulate a table of continuous and categorical columns from a random DAG.

    A continuous node is linear in its parents, with Gaussian noise, and is standardised.
    A categorical node follows a multinomial logit.

    Parameters
    ----------
    n_samples : int, default=500
        The number of rows.
    n_nodes : int, default=20
        The number of columns.
    n_edges : int, default=None
        The number of edges. None gives as many as there are nodes.
    categorical_share : float, default=0.2
        The share of nodes that are categorical.
    effects : {"nominal", "unit"}, default="nominal"
        With "nominal", a category has two to four unordered levels, and each parent adds a signal
        of either sign whose standard deviation is between 0.3 and 0.9 of the noise's.
        "unit" is the simulation of Zhong et al. (2020): every coefficient is 1, and a category
        has four ordered levels that count as 1 to 4. A category that would have a level of fewer
        than five rows, or one level only, is drawn as a continuous node.
    graph : {"uniform", "hub"}, default="uniform"
        Whether all pairs are equally likely (Erdos-Renyi), or nodes with many children attract
        more (Barabasi-Albert).
    random_state : int or numpy.random.Generator, default=None
        The source of randomness.

    Returns
    -------
    data : sklearn.utils.Bunch
        frame : DataFrame of shape (n_samples, n_nodes)
            The table. Categorical columns have the category dtype.
        nodes : ndarray of shape (n_nodes,)
            The column names, in an order that says nothing about the graph.
        adjacency : csr_array of shape (n_nodes, n_nodes)
            ``[i, j]`` is 1 for ``i -> j``.
        coefficients : csr_array of shape (n_nodes, n_nodes)
            Each edge's slope in the units of ``frame``; NaN where an end is categorical.

    Examples
    --------
    >>> from skdag.datasets import make_mixed_dag
    >>> data = make_mixed_dag(200, n_nodes=10, n_edges=12, random_state=0)
    >>> data.frame.shape, data.adjacency.nnz
    ((200, 10), 12)
    >>> data.frame.select_dtypes("category").shape
    (200, 2)
    """
    simulators = {"nominal": _simulate_nominal, "unit": _simulate_unit}
    if effects not in simulators:
        raise ValueError(f"effects must be 'nominal' or 'unit', got {effects!r}.")
    check_scalar(n_samples, "n_samples", Integral, min_val=2)
    check_scalar(categorical_share, "categorical_share", Real, min_val=0, max_val=1)
    rng = np.random.default_rng(random_state)
    parents = random_parents(graph, n_nodes, n_edges, rng)
    is_categorical = random_subset(n_nodes, categorical_share, rng)
    values, slopes = simulators[effects](parents, is_categorical, n_samples, rng)
    columns = [pd.Categorical(x) if _holds_levels(x) else standardized(x) for x in values]
    return shuffled_table(columns, parents, slopes, rng.permutation(n_nodes), "x")


def _simulate_unit(
    parents: list[list[int]], is_categorical: np.ndarray, n_rows: int, rng: np.random.Generator
) -> Simulated:
    scores = np.arange(1, _MOST_LEVELS + 1)
    columns: list[np.ndarray] = []
    for own, categorical in zip(parents, is_categorical, strict=True):
        total = sum((columns[parent] for parent in own), np.zeros(n_rows))
        column = total + rng.normal(size=n_rows)
        if categorical:
            levels = scores[_draw_levels(total[:, None] * scores, rng)]
            counts = np.unique_counts(levels).counts
            if len(counts) > 1 and counts.min() >= _FEWEST_ROWS_IN_LEVEL:
                column = levels
        columns.append(column)
    scales = np.array([np.nan if _holds_levels(x) else x.std() for x in columns])
    return columns, [scales[own] / scale for own, scale in zip(parents, scales, strict=True)]


def _simulate_nominal(
    parents: list[list[int]], is_categorical: np.ndarray, n_rows: int, rng: np.random.Generator
) -> Simulated:
    columns: list[np.ndarray] = []
    slopes = []
    for own, categorical in zip(parents, is_categorical, strict=True):
        width = int(rng.integers(2, _MOST_LEVELS + 1)) if categorical else 1
        signals = [_draw_signal(columns[parent], width, rng) for parent in own]
        total = sum(signals, np.zeros((n_rows, width)))
        if categorical:
            columns.append(_draw_levels(total, rng))
            slopes.append(np.full(len(own), np.nan))
        else:
            column = total[:, 0] + rng.normal(size=n_rows)
            columns.append(standardized(column))
            raw_slopes = [
                _slope(columns[p], signal) for p, signal in zip(own, signals, strict=True)
            ]
            slopes.append(np.array(raw_slopes) / column.std())
    return columns, slopes


def _draw_signal(parent: np.ndarray, width: int, rng: np.random.Generator) -> np.ndarray:
    """Return what a parent adds to its child's mean, or to each of its child's logits."""
    if _holds_levels(parent):
        signal = rng.normal(size=(_MOST_LEVELS, width))[parent]
    else:
        signal = parent[:, None] * rng.normal(size=width)
    if np.ptp(parent) == 0:  # a category of a tiny table may have drawn one level only
        return np.zeros_like(signal)
    if width > 1:  # what all logits share has no effect
        signal -= signal.mean(axis=1, keepdims=True)
    signal -= signal.mean(axis=0)
    return signal * rng.uniform(0.3, 0.9) / signal.std()


def _slope(parent: np.ndarray, signal: np.ndarray) -> float:
    return np.nan if _holds_levels(parent) else np.mean(parent * signal[:, 0])


def _draw_levels(logits: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    # The largest of logits plus Gumbel noise is a draw from their softmax.
    return (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)


def _holds_levels(column: np.ndarray) -> bool:
    return column.dtype.kind == "i"
