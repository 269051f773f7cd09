"""The p-value of the largest of many correlations with linked SNPs.

Under the null, a gene is a random direction in a space of ``d`` dimensions. Hunter (1976)
improves on Bonferroni's bound: the chance that any SNP's correlation exceeds ``r`` is at most
the first SNP's, plus for each later SNP the chance that it does and a chosen earlier partner does
not. For two SNPs at an angle ``a``, that chance is at most::

    2 / pi * integral from 0 to a / 2 of (1 - r**2 / cos(t)**2) ** (d / 2 - 1) dt

So a copy of a SNP costs nothing, and an unrelated one costs a whole test.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import betainc

_REACH = 64  # how many earlier SNPs are searched for a partner
_BLOCK = 128
_HALF_ANGLES, _STEP = np.linspace(0, np.pi / 4, 512, endpoint=False, retstep=True)


class Linkage(NamedTuple):
    """Each SNP's closest earlier one, and half the angle between them in steps."""

    partners: np.ndarray
    steps: np.ndarray

    @classmethod
    def measure(cls, snps: np.ndarray) -> "Linkage":
        """Link SNPs that are centred, of unit length, and in the order of their positions."""
        partners, closeness = np.empty(len(snps), dtype=np.intp), np.empty(len(snps))
        for start in range(0, len(snps), _BLOCK):
            first, stop = max(start - _REACH, 0), start + _BLOCK
            earlier = np.tril(np.abs(snps[start:stop] @ snps[first:stop].T), start - first - 1)
            partners[start:stop] = first + earlier.argmax(axis=1)
            closeness[start:stop] = earlier.max(axis=1)
        half_angles = np.arccos(np.minimum(closeness, 1)) / 2
        return cls(partners, np.searchsorted(_HALF_ANGLES, half_angles))

    def p_value(self, window: slice, correlation: float, dimension: int) -> float:
        """Bound the chance that some SNP of the window is as correlated with a gene by luck."""
        single = single_p_value(correlation, dimension)
        heights = np.maximum(1 - (correlation / np.cos(_HALF_ANGLES)) ** 2, 0) ** (
            dimension / 2 - 1
        )
        # The integrand falls, so sums of its left ends err on the safe side.
        costs = np.minimum(np.append(0, heights.cumsum()) * _STEP * 2 / np.pi, single)
        later = slice(window.start + 1, window.stop)
        has_partner = self.partners[later] >= window.start
        return min(single + np.where(has_partner, costs[self.steps[later]], single).sum(), 1.0)


def single_p_value(correlation: float, dimension: int) -> float:
    """Return the two-sided p-value of one correlation."""
    return betainc((dimension - 1) / 2, 0.5, max(1 - correlation**2, 0))
