"""Gene expression under knock-outs and knock-downs."""

from numbers import Integral, Real

import numpy as np
import pandas as pd
from sklearn.utils import Bunch, check_scalar

from skdag.datasets._graphs import random_parents
from skdag.datasets._table import random_subset, shuffled_table

_SLOPES = 0.3, 0.9  # in standard deviations of the noise
_DROPS = 1.5, 3.0  # of a target, in its own standard deviations
_NOISE_OF_CUT = 0.3
_LOG_MEAN_COUNTS = -1.0, 2.5
_LOG_SPREAD_OF_GENES, _LOG_SPREAD_OF_DEPTH = 0.7, 0.3


def make_screen(
    n_control: int = 200,
    n_nodes: int = 20,
    n_edges: int | None = None,
    *,
    n_per_target: int = 30,
    targeted_share: float = 0.5,
    cut_share: float = 0.5,
    failed_share: float = 0.0,
    counts: bool = False,
    graph: str = "uniform",
    random_state: int | np.random.Generator | None = None,
) -> Bunch:
    """Simulate a screen in which each row has one gene knocked out, knocked down, or none.

    Each gene is linear in its parents, with Gaussian noise, and has variance one when left alone.
    An intervention lowers its target by 1.5 to 3. A cut also parts it from its parents, and a
    shift does not.

    Parameters
    ----------
    n_control : int, default=200
        The number of rows without an intervention. It may be 0.
    n_nodes : int, default=20
        The number of genes.
    n_edges : int, default=None
        The number of edges. None gives as many as there are genes.
    n_per_target : int, default=30
        The number of rows of each intervention.
    targeted_share : float, default=0.5
        The share of genes that have an intervention.
    cut_share : float, default=0.5
        The share of the working interventions that are cuts.
    failed_share : float, default=0.0
        The share of the interventions that do nothing.
    counts : bool, default=False
        Whether to draw Poisson counts, whose log mean follows the genes and each row's depth.
    graph : {"uniform", "hub"}, default="uniform"
        Whether all pairs are equally likely, or genes with many children attract more.
    random_state : int or numpy.random.Generator, default=None
        The source of randomness.

    Returns
    -------
    data : sklearn.utils.Bunch
        frame : DataFrame
            The genes, then the column ``intervention``, which is empty in control rows.
        nodes : ndarray of shape (n_nodes,)
            The gene names, in an order that says nothing about the graph.
        interventions : dict of str to str
            "cut", "shift" or "failed" for each targeted gene.
        adjacency : csr_array of shape (n_nodes, n_nodes)
            ``[i, j]`` is 1 for ``i -> j``.
        coefficients : csr_array of shape (n_nodes, n_nodes)
            Each edge's slope, before any counts are drawn.

    Examples
    --------
    >>> from skdag.datasets import make_screen
    >>> data = make_screen(100, n_nodes=10, n_per_target=20, random_state=0)
    >>> data.frame.shape, len(data.interventions)
    ((200, 11), 5)
    """
    check_scalar(n_control, "n_control", Integral, min_val=0)
    check_scalar(n_per_target, "n_per_target", Integral, min_val=1)
    shares = {"targeted": targeted_share, "cut": cut_share, "failed": failed_share}
    for name, share in shares.items():
        check_scalar(share, f"{name}_share", Real, min_val=0, max_val=1)
    rng = np.random.default_rng(random_state)
    parents = random_parents(graph, n_nodes, n_edges, rng)
    targets = np.flatnonzero(random_subset(n_nodes, targeted_share, rng))
    works, kinds = ~random_subset(len(targets), failed_share, rng), np.full(n_nodes, "failed")
    kinds[targets[works]] = np.where(random_subset(works.sum(), cut_share, rng), "cut", "shift")
    labels = rng.permutation(np.append(np.full(n_control, -1), np.repeat(targets, n_per_target)))

    genes, slopes = np.empty((n_nodes, len(labels))), []
    loadings = np.eye(n_nodes)  # of each gene on the noises, which give its variance
    for gene, own in enumerate(parents):
        weights = rng.uniform(*_SLOPES, len(own)) * rng.choice([-1, 1], len(own))
        loadings[gene] += weights @ loadings[own]
        scale, is_set = np.linalg.norm(loadings[gene]), labels == gene
        loadings[gene] /= scale
        genes[gene] = (weights @ genes[own] + rng.normal(size=len(labels))) / scale
        if kinds[gene] == "cut":
            genes[gene, is_set] = rng.normal(0, _NOISE_OF_CUT, n_per_target)
        genes[gene, is_set] -= rng.uniform(*_DROPS) * (kinds[gene] != "failed")
        slopes.append(weights / scale)

    positions = rng.permutation(n_nodes)
    columns = _draw_counts(genes, rng) if counts else list(genes)
    data = shuffled_table(columns, parents, slopes, positions, "g")
    names = np.append(data.nodes[positions], [None])
    data.frame = pd.concat([data.frame, pd.Series(names[labels], name="intervention")], axis=1)
    data.interventions = dict(sorted(zip(names[targets], kinds[targets].tolist(), strict=True)))
    return data


def _draw_counts(genes: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
    depths = rng.normal(0, _LOG_SPREAD_OF_DEPTH, genes.shape[1])
    logs = (depths + rng.uniform(*_LOG_MEAN_COUNTS) + _LOG_SPREAD_OF_GENES * own for own in genes)
    return [rng.poisson(np.exp(own)).astype(np.int32) for own in logs]
