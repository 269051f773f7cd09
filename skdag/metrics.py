"""Compare an estimated graph with the true one.

A graph is a square array, dense or sparse, whose entry ``[i, j]`` is 1 for ``i -> j``. Both
entries are set for an undirected edge. So ``adjacency_``, ``pdag_`` and ``skeleton_`` of a fitted
model all serve, as does ``adjacency`` from :mod:`skdag.datasets`.
"""

from numbers import Real
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array, issparse, sparray
from scipy.sparse.csgraph import connected_components
from sklearn.utils import check_array, check_scalar

from skdag._graph.equivalence import to_cpdag

__all__ = [
    "EdgeScores",
    "arrow_scores",
    "dag_to_cpdag",
    "skeleton_scores",
    "structural_hamming_distance",
]

Graph: TypeAlias = ArrayLike | sparray


class EdgeScores(NamedTuple):
    """How well edges were recovered.

    Attributes
    ----------
    sensitivity : float
        The share of true edges that were found; 1 if there are none.
    specificity : float
        The share of truly unconnected pairs that were left unconnected; 1 if there are none.
    fdr : float
        The share of found edges that are false; 0 if none were found.

    Examples
    --------
    >>> from skdag.metrics import skeleton_scores
    >>> skeleton_scores([[0, 1], [0, 0]], [[0, 0], [0, 0]]).sensitivity
    0.0
    """

    sensitivity: float
    specificity: float
    fdr: float


def structural_hamming_distance(
    true: Graph, estimated: Graph, *, undirected_cost: float = 1.0
) -> float:
    """Count the pairs of nodes on which two graphs differ.

    A missing, extra or reversed edge costs 1.

    Parameters
    ----------
    true, estimated : {array-like, sparse array} of shape (n_nodes, n_nodes)
        Directed or partly directed graphs.
    undirected_cost : float, default=1.0
        The cost of an edge that is directed in one graph and undirected in the other. At 0.5,
        leaving a direction open costs what a guess would.

    Returns
    -------
    distance : float
        The summed cost.

    Examples
    --------
    >>> from skdag.metrics import structural_hamming_distance
    >>> chain = [[0, 1, 0], [0, 0, 1], [0, 0, 0]]
    >>> estimated = [[0, 1, 1], [1, 0, 1], [0, 0, 0]]
    >>> structural_hamming_distance(chain, estimated)
    2.0
    >>> structural_hamming_distance(chain, estimated, undirected_cost=0.5)
    1.5
    """
    check_scalar(undirected_cost, "undirected_cost", Real, min_val=0)
    first, second = _read_graphs(true, estimated)
    n_unshared = (_skeleton(first) != _skeleton(second)).nnz // 2
    n_reversed = (_arrows(first) * _arrows(second).T).nnz
    n_half_open = sum((_arrows(a) * b * b.T).nnz for a, b in [(first, second), (second, first)])
    return float(n_unshared + n_reversed + undirected_cost * n_half_open)


def skeleton_scores(true: Graph, estimated: Graph) -> EdgeScores:
    """Score the edges of a graph, whatever their directions.

    Parameters
    ----------
    true, estimated : {array-like, sparse array} of shape (n_nodes, n_nodes)
        Directed, partly directed or undirected graphs.

    Returns
    -------
    scores : EdgeScores
        Sensitivity, specificity and false discovery rate.

    Examples
    --------
    >>> from skdag.metrics import skeleton_scores
    >>> chain = [[0, 1, 0], [0, 0, 1], [0, 0, 0]]
    >>> skeleton_scores(chain, [[0, 0, 0], [1, 0, 0], [0, 0, 0]])
    EdgeScores(sensitivity=0.5, specificity=1.0, fdr=0.0)
    """
    first, second = _read_graphs(true, estimated)
    return _scores(_skeleton(first), _skeleton(second), _specificity(first, second))


def arrow_scores(true: Graph, estimated: Graph) -> EdgeScores:
    """Score the directed edges of a graph, as Zhong et al. (2020) do.

    A reversed arrow is both missed and false. An undirected edge is no arrow: it finds nothing
    and is no false discovery. Specificity concerns unconnected pairs, so it is the skeleton's.

    Parameters
    ----------
    true, estimated : {array-like, sparse array} of shape (n_nodes, n_nodes)
        Directed or partly directed graphs.

    Returns
    -------
    scores : EdgeScores
        Sensitivity, specificity and false discovery rate.

    Examples
    --------
    >>> from skdag.metrics import arrow_scores
    >>> chain = [[0, 1, 0], [0, 0, 1], [0, 0, 0]]
    >>> arrow_scores(chain, [[0, 0, 0], [1, 0, 1], [0, 0, 0]])
    EdgeScores(sensitivity=0.5, specificity=1.0, fdr=0.5)
    """
    first, second = _read_graphs(true, estimated)
    return _scores(_arrows(first), _arrows(second), _specificity(first, second))


def dag_to_cpdag(dag: Graph) -> np.ndarray | csr_array:
    """Leave undirected each edge whose direction differs among the Markov equivalent DAGs.

    Parameters
    ----------
    dag : {array-like, sparse array} of shape (n_nodes, n_nodes)
        A directed acyclic graph.

    Returns
    -------
    cpdag : {ndarray, csr_array} of shape (n_nodes, n_nodes)
        Both entries are 1 for an undirected edge. Sparse if ``dag`` is.

    Examples
    --------
    >>> from skdag.metrics import dag_to_cpdag
    >>> dag_to_cpdag([[0, 1, 0], [0, 0, 1], [0, 0, 0]]).tolist()  # a chain
    [[0, 1, 0], [1, 0, 1], [0, 1, 0]]
    >>> dag_to_cpdag([[0, 1, 0], [0, 0, 0], [0, 1, 0]]).tolist()  # a collider
    [[0, 1, 0], [0, 0, 0], [0, 1, 0]]
    """
    graph = _read_graph(dag, "dag")
    n_components, components = connected_components(graph, connection="strong")
    if n_components < len(components):
        in_cycle = np.flatnonzero(components == np.bincount(components).argmax())
        raise ValueError(
            f"dag has a cycle or an undirected edge among nodes {in_cycle[:10].tolist()}. "
            "Pass an acyclic graph, such as adjacency_."
        )
    cpdag = to_cpdag(graph).astype(np.int8)
    return cpdag if issparse(dag) else cpdag.toarray()


def _read_graph(graph: Graph, name: str) -> csr_array:
    entries = csr_array(check_array(graph, accept_sparse="csr", input_name=name))
    if entries.shape[0] != entries.shape[1]:
        raise ValueError(f"{name} must be square, got shape {entries.shape}.")
    if len(others := np.setdiff1d(entries.data, [0, 1])):
        raise ValueError(
            f"{name} must hold 0 and 1 only, got {others[0]}. Compare probabilities or "
            "weights with a cutoff first, as in `edge_posteriors_ > 0.5`."
        )
    if len(loops := np.flatnonzero(entries.diagonal())):
        raise ValueError(f"{name} joins node {loops[0]} to itself. Clear its diagonal.")
    return entries != 0


def _read_graphs(true: Graph, estimated: Graph) -> tuple[csr_array, csr_array]:
    first, second = _read_graph(true, "true"), _read_graph(estimated, "estimated")
    if first.shape != second.shape:
        raise ValueError(
            f"true has {first.shape[0]} nodes and estimated has {second.shape[0]}. "
            "Both must list the same nodes in the same order, without instruments."
        )
    return first, second


def _skeleton(graph: csr_array) -> csr_array:
    return graph + graph.T


def _arrows(graph: csr_array) -> csr_array:
    return graph > graph.T


def _specificity(true: csr_array, estimated: csr_array) -> float:
    n_nodes = true.shape[0]
    n_unconnected = n_nodes * (n_nodes - 1) - _skeleton(true).nnz
    n_extra = (_skeleton(estimated) > _skeleton(true)).nnz
    return 1 - n_extra / max(n_unconnected, 1)


def _scores(true: csr_array, found: csr_array, specificity: float) -> EdgeScores:
    n_hits = (true * found).nnz
    return EdgeScores(
        sensitivity=n_hits / true.nnz if true.nnz else 1.0,
        specificity=specificity,
        fdr=(found.nnz - n_hits) / max(found.nnz, 1),
    )
