"""Counter-based random numbers (SplitMix64).

Each step of a search restarts the stream from its own name, so a decision that rounding flips
in one place leaves the random numbers everywhere else as they were.
"""

import math

import numpy as np

from skdag._numba.compile import subkernel

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_FIRST, _SECOND = np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)


@subkernel
def mix(key: np.uint64, number: int) -> np.uint64:
    """Hash a number into a key."""
    bits = np.uint64(key) + _GOLDEN * np.uint64(np.int64(number) + 1)
    bits = (bits ^ (bits >> np.uint64(30))) * _FIRST
    bits = (bits ^ (bits >> np.uint64(27))) * _SECOND
    return bits ^ (bits >> np.uint64(31))


@subkernel
def uniform(key: np.uint64, number: int) -> float:
    """Return the draw from (0, 1) with this number in the key's stream."""
    return (np.int64(mix(key, number) >> np.uint64(12)) + 0.5) / 2.0**52


@subkernel
def log_bound(draw: float) -> float:
    """Return a quick lower bound on ``log(draw)``: ``log(x) >= 1 - 1 / x`` at its fourth root."""
    return 4 - 4 / math.sqrt(math.sqrt(draw))


@subkernel
def gumbel(key: np.uint64, number: int) -> float:
    """Return noise that turns the best of some log weights into a draw in their proportions."""
    return -math.log(-math.log(uniform(key, number)))
