"""How long data augmentation runs, and how many of its completions are used.

All follows from the share of its information that the worst edge loses.
"""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr

_NOISE = 0.05  # the variance that imputation may add to an estimate, as a share of its own
_UNNOTICED = 0.002  # standard deviations: the error of a mean over 250,000 sampled rows
_MEMORY = 0.1  # the correlation left between successive imputations, to within a sweep
# Limits on the cost.
_MAX_SEARCHES, _MAX_SWEEPS, _MAX_SPACING = 5, 12, 40
_MIN_SPACING, _CELLS_PER_SEARCH = 3, 1e7
_FEW_ROWS = 4000  # a fit on which costs about as much as the rest of a round


class Schedule:
    """The plan for a table with these missing cells.

    Attributes
    ----------
    lost : float
        The share of its information that the worst edge loses.
    searched_rounds : range
        The rounds whose completions are searched. The start takes longer to forget than a draw.
    n_imputations : int
        The completions drawn with the final graph. ``m`` of them add ``lost / m`` to a variance.
    n_sweeps : int
        The sweeps between those. Each multiplies the memory of the last by ``lost``.
    draws_parameters : bool
        Whether it matters to. Completions drawn at the estimates understate a variance by
        ``lost ** 2`` of it.
    n_fitted_rows : int
        How many rows the models that draw the cells need. Fitted on a share ``s`` of the rows,
        they add ``lost ** 2 / s`` to a variance.
    """

    def __init__(self, missing: np.ndarray) -> None:
        self.lost = lost = _worst_loss(missing)
        self.n_imputations = math.ceil(lost / _NOISE)
        self.draws_parameters = lost**2 > _NOISE
        self.n_fitted_rows = max(math.ceil(len(missing) * lost**2 / _NOISE), _FEW_ROWS)
        self.n_sweeps = int(np.clip(math.log(_MEMORY, lost), 1, _MAX_SWEEPS))
        # A search costs far more than an imputation, so may leave twice the noise.
        n_searches = int(np.clip(round(lost / (2 * _NOISE)), 1, _MAX_SEARCHES))
        affordable = max(_CELLS_PER_SEARCH // missing.size, _MIN_SPACING)
        spacing = int(min(_rounds_to_switch(lost, *missing.shape), affordable))
        first = int((1 + lost) * spacing) - 1 if self.n_imputations > 1 else 0
        self.searched_rounds = range(first, first + (n_searches - 1) * spacing + 1, spacing)

    def n_networks(self, size: float) -> int:
        """Return how many completions' node models are worth averaging, given ``size`` rows.

        One completion adds ``lost / size`` to the variance of a standardised coefficient.
        """
        return math.ceil(self.lost / size / _UNNOTICED**2)


def edge_threshold(n_rows: ArrayLike, n_nodes: int, n_parameters: ArrayLike = 1) -> np.ndarray:
    """Return the chi-square that gives an edge even odds, by BIC with about one edge a node."""
    return np.multiply(n_parameters, np.log(n_rows)) + 2 * math.log1p(n_nodes / 2)


def _worst_loss(missing: np.ndarray) -> float:
    """Return the share of the rows that lack either end of the worst edge.

    The two columns with most holes stand for it, as if their holes were independent. Questions that
    are skipped together lose less: no more than the worst column does with any other.
    """
    shares = missing.mean(axis=0)
    further = np.count_nonzero(missing[~missing[:, shares.argmax()]], axis=0).max() / len(missing)
    return float(min(1 - np.prod(1 - np.sort(shares)[-2:]), shares.max() + further))


def _rounds_to_switch(lost: float, n_rows: int, n_variables: int) -> float:
    """Return the rounds that an edge of probability one half takes to enter the graph.

    Its z statistic on the observed cells is at the threshold. On a table completed without the
    edge, the statistic has ``sqrt(1 - lost)`` times that mean, and variance ``lost``.
    """
    threshold = math.sqrt(edge_threshold(n_rows, n_variables))
    chance = ndtr(-threshold * (1 - math.sqrt(1 - lost)) / math.sqrt(lost))
    return min(1 / chance, _MAX_SPACING)
