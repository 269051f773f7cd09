"""Learn how common confounded pairs are, and how strong."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import diags_array

from skdag._confounding.diagram import Diagram, Slots
from skdag._confounding.slots import slot_ends
from skdag._graph.sparse import from_arrows
from skdag._score.degrees import EMPTY_PAIRS, PSEUDO_COUNT
from skdag._score.space import node_arrows

_NEUTRAL_VARIANCE = 0.5**4  # a pair's correlation is the product of two moderate effects
_FIRST_SHARE = 0.25  # of the edges. EM leaves too many pairs more quickly than too few.


class PairPrior(NamedTuple):
    """The prior of the pairs that share an unmeasured cause."""

    log_odds: float
    closing_log_odds: float  # where the two have a sibling in common: one cause of three nodes
    variance: float  # of a pair's standardised association, summed over its coefficients

    def times(self, chance: float) -> "PairPrior":
        """Allow for the chance that there are no such pairs at all."""
        offset = float(np.log(max(chance, 1e-300)))
        return PairPrior(self.log_odds + offset, self.closing_log_odds + offset, self.variance)


def first_pair_prior(diagram: Diagram) -> PairPrior:
    """Return the prior that learning starts from."""
    n_pairs = _FIRST_SHARE * len(node_arrows(diagram.graph))
    return PairPrior(_log_odds(n_pairs, len(diagram.graph)), 0.0, _NEUTRAL_VARIANCE)


def learn_pair_prior(
    slots: Slots,
    diagrams: Sequence[Diagram],
    unmeasured: Sequence[np.ndarray],
    gains: Sequence[np.ndarray],
) -> PairPrior:
    """Estimate the prior from the chances and the gains of the pairs in some diagrams.

    Their strength is learned where both nodes have a parent. Elsewhere a pair is just one reading
    of an arrow, and would only teach the prior to take further arrows.
    """
    ends, n_nodes = slot_ends(slots), len(slots.n_required)
    counts = np.zeros(5)
    for diagram, chances, own_gains in zip(diagrams, unmeasured, gains, strict=True):
        held = np.flatnonzero(chances)
        pairs = from_arrows(ends[held], n_nodes, chances[held])
        paths = pairs @ pairs
        near = (paths - diags_array(paths.diagonal())).minimum(1)
        held = held[(diagram.graph[ends[held], -1] > 0).all(axis=1)]
        strengths = chances[held].sum(), 2 * own_gains[held] @ chances[held]
        counts += [pairs.sum(), near.sum(), pairs.multiply(near).sum(), *strengths]
    n_pairs, n_near, n_closed, n_witnessed, squares = counts / len(diagrams) / 2  # two ends each
    # Of the pairs among three or four children of one cause, a half or more had to come first.
    log_odds = _log_odds(n_pairs - 2 / 3 * n_closed, n_nodes)
    return PairPrior(
        log_odds,
        max(float(np.log((n_closed + 2) / (n_near - n_closed + 2))), log_odds),
        float((squares + PSEUDO_COUNT * _NEUTRAL_VARIANCE) / (n_witnessed + PSEUDO_COUNT)),
    )


def _log_odds(n_pairs: float, n_nodes: int) -> float:
    return float(np.log((n_pairs + 0.5) / (n_nodes * (n_nodes - 1) / 2 - n_pairs + EMPTY_PAIRS)))
