"""How far independent runs differ in the probabilities that they give to arrows."""

from collections.abc import Sequence
from functools import reduce
from operator import add

from scipy.sparse import csr_array


def average(runs: Sequence[csr_array]) -> csr_array:
    """Return each arrow's mean probability."""
    return reduce(add, runs) / len(runs)


def agreement(runs: Sequence[csr_array]) -> float:
    """Return the share of the arrows' probability that two halves of the runs have in common."""
    one, other = average(runs[::2]), average(runs[1::2])
    return float(1 - abs(one - other).sum() / max(one.sum() + other.sum(), 2.0))


def variance_per_edge(runs: Sequence[csr_array]) -> float:
    """Return the variance between runs, summed over the arrows, over the expected edges."""
    mean = average(runs)
    squares = sum(run.power(2).sum() for run in runs) - len(runs) * mean.power(2).sum()
    return float(squares / (len(runs) - 1) / max(mean.sum(), 1.0))
