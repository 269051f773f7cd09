"""The arrows that a factor hides, if it is the activity of one of its own nodes.

A regulator's measured level is a noisy reading of what acts on its targets, so a factor fits them
better than its arrows do, and no score tells that factor from an unmeasured cause. The likelier
regulator is the better reading, by its leverage: its share of what is known about the factor.
Squared leverages sum to one over the number of nodes that the factor rests on, which is 1 for a hub
and next to nothing for a batch.
"""

import numpy as np
from scipy.sparse import csr_array

from skdag._graph.constraints import Constraints
from skdag._graph.sparse import from_arrows, lookup, to_arrows
from skdag._hidden.factors import Factors
from skdag.data import Dataset

# The chance that a factor which one node reads well is that node's own activity, as measured in
# kinetic simulations. Being under a half, it makes no pair an edge by itself.
_OWN_ACTIVITY = 1 / 3
_NEGLIGIBLE = 1e-4


def allow_for_regulators(
    data: Dataset, factors: Factors, constraints: Constraints, posteriors: csr_array
) -> csr_array:
    """Give these arrows their part of the probability that the graph leaves to each pair."""
    starts = data.starts[: data.n_nodes]
    chances = _OWN_ACTIVITY * np.add.reduceat(factors.leverages, starts).clip(0, 1) ** 2
    chances[chances < _NEGLIGIBLE] = 0
    hidden = csr_array(chances) @ csr_array(np.maximum.reduceat(factors.inclusions, starts).T)
    arrows = to_arrows(hidden > _NEGLIGIBLE)
    arrows = arrows[constraints.allows(*arrows.T)]
    totals = lookup(hidden + hidden.T, *arrows.T).clip(1)
    room = (1 - lookup(posteriors + posteriors.T, *arrows.T)).clip(0) / totals
    return posteriors + from_arrows(arrows, data.n_nodes, room * lookup(hidden, *arrows.T))
