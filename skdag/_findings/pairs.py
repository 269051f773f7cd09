"""The confounded pairs that are reported."""

import numpy as np
from scipy.sparse import csr_array

from skdag._graph.sparse import from_arrows, to_arrows, topological_order
from skdag.search import Structure


def pair_posteriors(structure: Structure) -> csr_array:
    """Return the probability of each confounded pair, which is 0 if the search allows for none."""
    return csr_array(structure.dag.shape) if structure.confounded is None else structure.confounded


def likely_pairs(structure: Structure) -> csr_array:
    """Return the pairs with a probability above one half that are no edges, both ways round."""
    return (pair_posteriors(structure) > 0.5) > structure.dag + structure.dag.T


def with_pairs(graph: csr_array, pairs: csr_array) -> csr_array:
    """Add each pair as an arrow that closes no cycle, for uses that need only its association."""
    if not pairs.nnz:
        return graph
    ends, places = to_arrows(pairs), np.argsort(topological_order(graph))
    return graph + from_arrows(ends[places[ends[:, 0]] < places[ends[:, 1]]], graph.shape[0])
