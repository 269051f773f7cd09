"""Simulators that each break one textbook assumption, with the arguments of `make_mixed_dag`.

Where an expert would prepare the table for a method that assumes more, `prepared` holds the result.
"""

from collections.abc import Callable
from functools import partial

import networkx as nx
import numpy as np
import pandas as pd
from scipy.stats import zscore
from sklearn.decomposition import PCA
from sklearn.utils import Bunch

from skdag.datasets import make_mixed_dag

N_FACTORS = 5
CURVES = (np.positive, np.tanh, np.square, np.abs, np.sin)
SHAPED_NOISES = ("uniform", "laplace", "exponential")


def simulate(
    n_rows: int,
    n_nodes: int,
    n_edges: int,
    random_state: int,
    *,
    curves: tuple[Callable, ...] = (np.positive,),
    noises: tuple[str, ...] = ("normal",),
    n_hidden: int = 0,
    reach: int = 0,
) -> Bunch:
    """Add up the effects of each node's parents. Each hidden cause acts on ``reach`` nodes."""
    data = make_mixed_dag(10, n_nodes, n_edges, categorical_share=0, random_state=random_state)
    rng, values = np.random.default_rng(random_state), np.zeros((n_nodes, n_rows))

    def slope() -> float:
        return rng.choice([-1, 1]) * rng.uniform(0.3, 0.9)

    for hidden in rng.normal(size=(n_hidden, n_rows)):
        for node in rng.choice(n_nodes, reach, replace=False):
            values[node] += slope() * hidden
    graph = nx.DiGraph(data.adjacency)
    for node in nx.topological_sort(graph):
        for parent in graph.predecessors(node):
            values[node] += slope() * zscore(rng.choice(curves)(values[parent]))
        values[node] = zscore(values[node] + zscore(getattr(rng, rng.choice(noises))(size=n_rows)))
    frame = pd.DataFrame(values.T, columns=data.nodes)
    return Bunch(frame=frame, nodes=data.nodes, adjacency=data.adjacency)


def with_factors(n_rows: int, n_nodes: int, n_edges: int, random_state: int) -> Bunch:
    """The expert knows the number of factors, and removes as many principal components."""
    data = simulate(n_rows, n_nodes, n_edges, random_state, n_hidden=N_FACTORS, reach=n_nodes // 2)
    components = PCA(N_FACTORS).fit(data.frame)
    fitted = components.inverse_transform(components.transform(data.frame))
    # Without a trace of them, the table is singular.
    return Bunch(**data, prepared=data.frame - 0.95 * fitted)


def with_pairs(n_rows: int, n_nodes: int, n_edges: int, random_state: int) -> Bunch:
    return simulate(n_rows, n_nodes, n_edges, random_state, n_hidden=n_nodes // 4, reach=2)


def as_ratings(n_rows: int, n_nodes: int, n_edges: int, random_state: int) -> Bunch:
    data = simulate(n_rows, n_nodes, n_edges, random_state)
    shifts = np.random.default_rng([random_state, 1]).uniform(2.5, 3.5, n_nodes)
    return Bunch(**data | {"frame": (data.frame + shifts).round().clip(1, 5).astype(int)})


def as_reads(n_rows: int, n_nodes: int, n_edges: int, random_state: int) -> Bunch:
    """The expert divides by each row's total, and takes logarithms."""
    data = simulate(n_rows, n_nodes, n_edges, random_state)
    rng = np.random.default_rng([random_state, 1])
    logs = 0.7 * data.frame + rng.uniform(1, 4, n_nodes) + rng.normal(0, 0.4, (n_rows, 1))
    reads = pd.DataFrame(rng.poisson(np.exp(logs)), columns=data.nodes)
    depths = reads.sum(axis=1)
    prepared = np.log1p(reads.div(depths / depths.mean(), axis=0))
    return Bunch(**data | {"frame": reads, "prepared": prepared})


SIMULATORS: dict[str, Callable[..., Bunch]] = {
    "factors": with_factors,
    "pairs": with_pairs,
    "curves": partial(simulate, curves=CURVES),
    "noise": partial(simulate, noises=SHAPED_NOISES),
    "ratings": as_ratings,
    "reads": as_reads,
}
