"""Hold the arrows that a search has found against what the interventions moved.

A search takes a node's measured level for all that it does, and every dependence for a cause. An
experiment checks both.

An arrow that the responses contradict is discounted.

A node may also move further than its parents explain. That is the doing of the node that was set,
whose level then measures its activity poorly, or else the intervention hit a second target.
"""

import numpy as np
from scipy.sparse import csr_array

from skdag._graph.consensus import likeliest_dag
from skdag._graph.constraints import Constraints
from skdag._graph.sparse import from_arrows, lookup, parent_lists, to_arrows
from skdag._responses.responses import find_responses, find_targets, find_total_responses
from skdag._responses.soundness import weigh_arrows
from skdag.data import Dataset
from skdag.data._interventions import find_indicators

_OFF_TARGET = 0.1  # the share of interventions that are taken to hit a second node
_NEGLIGIBLE = 1e-4


def revise(
    data: Dataset, posteriors: csr_array, dag: csr_array, constraints: Constraints
) -> tuple[csr_array, csr_array]:
    """Return the arrows' probabilities and the graph, given the responses to any interventions."""
    indicators = find_indicators(data)
    targets = find_targets(data, indicators)
    if not np.any(targets >= 0):
        return posteriors, dag
    direct = find_responses(data, indicators, parent_lists(dag))
    total = find_total_responses(data, indicators, direct)
    arrows = to_arrows(posteriors)
    soundness = weigh_arrows(data, arrows, dag, indicators, total)
    soundness[constraints.requires(*arrows.T)] = 1.0
    kept = from_arrows(arrows, data.n_nodes, lookup(posteriors, *arrows.T) * soundness)

    unsound = from_arrows(arrows[soundness < 0.5], data.n_nodes)
    if dag.multiply(unsound).nnz:
        direct = find_responses(data, indicators, parent_lists(dag > unsound))
    added = _unexplained(direct.probabilities * total.probabilities, targets, constraints)
    revised = csr_array(kept + added - kept.multiply(added))
    # Each of two nodes may move the other, as on a cycle. The two arrows then share the edge.
    arrows = to_arrows(revised)
    forward, backward = lookup(revised, *arrows.T), lookup(revised, *arrows.T[::-1])
    revised = from_arrows(arrows, data.n_nodes, forward / np.maximum(forward + backward, 1))
    pairs = (revised + revised.T > 0.5).multiply(dag + added > 0)
    return revised, likeliest_dag(revised, pairs, constraints)


def _unexplained(responses: np.ndarray, targets: np.ndarray, constraints: Constraints) -> csr_array:
    """Turn responses that no parent explains into arrows from the node that was set.

    One of an intervention's responses may be off target. The number of the others is geometric,
    with the mean that the remaining responses show, so a lone one in a clean screen is no arrow.
    """
    sources, responses = targets[targets >= 0], responses[targets >= 0]
    responses[np.arange(len(sources)), sources] = 0
    is_clear = responses > 0.5
    counts = is_clear.sum(axis=1, keepdims=True)
    mean = ((counts.sum() - is_clear) / max(len(sources), 1) - _OFF_TARGET).clip(0)
    has_stray = _OFF_TARGET / (_OFF_TARGET + (1 - _OFF_TARGET) * mean / (1 + mean))
    found = responses * (1 - has_stray / (1 + counts - is_clear))
    rows, nodes = np.nonzero(found > _NEGLIGIBLE)
    allowed = constraints.allows(sources[rows], nodes)
    arrows = np.column_stack([sources[rows], nodes])[allowed]
    return from_arrows(arrows, responses.shape[1], found[rows, nodes][allowed])
