"""Orient one connected component of a skeleton, edge by edge, as sirDAG does.

An orientation is an array ``heads`` with the node that each edge points to, or ``UNDIRECTED``.
"""

import math
from typing import NamedTuple

import numpy as np

from skdag._linear.gram import append_columns
from skdag._numba.compile import kernel, subkernel
from skdag._numba.linalg import cholesky, log_det
from skdag._numba.random import mix, uniform

UNDIRECTED = -1
MAX_ENUMERATED = 10  # starting edges
_TIE = 1e-7  # probabilities this close differ only by rounding


class Component(NamedTuple):
    """A connected graph, with its nodes and edges numbered from 0."""

    variables: np.ndarray  # of each node, in the table
    ends: np.ndarray  # the two nodes of each edge
    edge_starts: np.ndarray  # where each node's run in ``edges`` starts
    edges: np.ndarray
    instrument_starts: np.ndarray  # likewise
    instruments: np.ndarray
    known_heads: np.ndarray  # the orientation that the constraints force
    starting_edges: np.ndarray  # the other edges that touch a node with an instrument
    origins: np.ndarray  # the nodes that a completion may start from


class Scorer(NamedTuple):
    """A node scores ``-power * log(det(residual covariance + ridge * identity))``."""

    gram: np.ndarray
    starts: np.ndarray
    power: float
    ridge: float
    columns: np.ndarray  # scratch space for the largest family
    factor: np.ndarray


@subkernel
def _other_end(graph: Component, edge: int, node: int) -> int:
    return graph.ends[edge, 0] + graph.ends[edge, 1] - node


@subkernel
def _node_score(graph: Component, scorer: Scorer, heads: np.ndarray, node: int) -> float:
    columns, factor, n_given = scorer.columns, scorer.factor, 0
    for index in range(graph.instrument_starts[node], graph.instrument_starts[node + 1]):
        n_given = append_columns(scorer.starts, graph.instruments[index], columns, n_given)
    for index in range(graph.edge_starts[node], graph.edge_starts[node + 1]):
        if heads[graph.edges[index]] == node:
            parent = graph.variables[_other_end(graph, graph.edges[index], node)]
            n_given = append_columns(scorer.starts, parent, columns, n_given)
    size = append_columns(scorer.starts, graph.variables[node], columns, n_given)
    for row in range(size):
        for column in range(row + 1):
            factor[row, column] = scorer.gram[columns[row], columns[column]]
        factor[row, row] += scorer.ridge * (row >= n_given)
    cholesky(factor, size)
    return -scorer.power * log_det(factor, n_given, size)


@subkernel
def _local_posterior(graph: Component, scorer: Scorer, heads: np.ndarray, edge: int) -> float:
    """Return the probability that an undirected edge points to its second end."""
    log_odds = 0.0
    for side in range(2):
        node = graph.ends[edge, side]
        heads[edge] = node
        gain = _node_score(graph, scorer, heads, node)
        heads[edge] = UNDIRECTED
        log_odds += (2 * side - 1) * (gain - _node_score(graph, scorer, heads, node))
    return 1 / (1 + math.exp(-log_odds))


@subkernel
def _direct(graph: Component, heads: np.ndarray, edge: int, side: int, scratch: np.ndarray) -> None:
    """Point an edge to one of its ends or, if that would close a cycle, to the other."""
    head, tail = graph.ends[edge, side], graph.ends[edge, 1 - side]
    ancestors, seen = scratch[0], scratch[1]
    ancestors[0], size, position = tail, 1, 0
    while position < size and not seen[head]:
        node = ancestors[position]
        position += 1
        for index in range(graph.edge_starts[node], graph.edge_starts[node + 1]):
            if heads[graph.edges[index]] == node:
                parent = _other_end(graph, graph.edges[index], node)
                if not seen[parent]:
                    seen[parent], ancestors[size] = 1, parent
                    size += 1
    heads[edge] = tail if seen[head] else head
    for position in range(size):
        seen[ancestors[position]] = 0


@subkernel
def _direct_starting_edges(
    graph: Component,
    scorer: Scorer,
    heads: np.ndarray,
    number: int,
    key: np.uint64,
    scratch: np.ndarray,
) -> None:
    """Take the orientation that the bits of ``number`` spell, or draw one if there are many."""
    n_edges = len(graph.starting_edges)
    first = int(uniform(key, n_edges) * n_edges)
    for step in range(n_edges):
        index = (first + step) % n_edges
        edge = graph.starting_edges[index]
        if n_edges <= MAX_ENUMERATED:
            side = (number >> index) & 1
        else:
            side = int(uniform(key, index) < _local_posterior(graph, scorer, heads, edge))
        _direct(graph, heads, edge, side, scratch)


@subkernel
def _direct_outward(
    graph: Component, scorer: Scorer, heads: np.ndarray, key: np.uint64, scratch: np.ndarray
) -> None:
    """Go breadth-first from a random origin, giving each edge its likelier local direction."""
    queue, queued = scratch[2], scratch[3]
    queue[0], size = graph.origins[int(uniform(key, len(heads)) * len(graph.origins))], 1
    for node in range(len(queued)):
        queued[node] = node == queue[0]
    for position in range(len(queue)):
        node = queue[position]
        for index in range(graph.edge_starts[node], graph.edge_starts[node + 1]):
            edge = graph.edges[index]
            if heads[edge] == UNDIRECTED:
                tie_break = _TIE * (uniform(key, edge) - 0.5)
                side = int(_local_posterior(graph, scorer, heads, edge) > 0.5 + tie_break)
                _direct(graph, heads, edge, side, scratch)
            neighbour = _other_end(graph, edge, node)
            if not queued[neighbour]:
                queued[neighbour], queue[size] = 1, neighbour
                size += 1


@kernel
def complete(
    graph: Component,
    scorer: Scorer,
    seed: np.uint64,
    first: int,
    orientations: np.ndarray,
    scores: np.ndarray,
    scratch: np.ndarray,
) -> None:
    """Complete and score orientations, numbered from ``first``, that hold the known heads.

    ``scratch`` has four rows of one zero for each node.
    """
    for index in range(len(scores)):
        heads, number = orientations[index], first + index
        _direct_starting_edges(graph, scorer, heads, number, mix(seed, 2 * number), scratch)
        _direct_outward(graph, scorer, heads, mix(seed, 2 * number + 1), scratch)
        for node in range(len(graph.variables)):
            scores[index] += _node_score(graph, scorer, heads, node)


@kernel
def resample(
    graph: Component,
    scorer: Scorer,
    heads: np.ndarray,
    seed: np.uint64,
    sweeps: tuple[int, int],
    forward: np.ndarray,
    scratch: np.ndarray,
) -> None:
    """Redraw each free edge's direction given all others, in a range of numbered Gibbs sweeps.

    ``forward`` counts for each edge the sweeps that leave it pointing to its second end.
    """
    for sweep in range(*sweeps):
        for edge in range(len(heads)):
            if graph.known_heads[edge] == UNDIRECTED:
                head, heads[edge] = heads[edge], UNDIRECTED
                draw = uniform(seed, sweep * len(heads) + edge)
                side = int(draw < _local_posterior(graph, scorer, heads, edge))
                if graph.ends[edge, side] == head:
                    heads[edge] = head
                else:
                    _direct(graph, heads, edge, side, scratch)
            forward[edge] += heads[edge] == graph.ends[edge, 1]
