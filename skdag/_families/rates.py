"""Counts as noisy readings of rates, and the sequencing depth that multiplies a row's rates.

A rate with a gamma distribution gives a negative binomial count, and has a gamma distribution again
once the count is known. So the mean and the variance of its logarithm have closed forms. Arrays
hold one count a row.
"""

from collections.abc import Iterator
from copy import copy
from typing import NamedTuple

import numpy as np
from scipy.special import digamma

from skdag._families.count import Count
from skdag._parallel import batches
from skdag.data import Dataset

_LEAST_DISPERSION = 0.01
_N_ROUNDS = 3
_BATCH_SIZE = 32


class Rate(NamedTuple):
    """Estimates of one log rate, standardised."""

    column: np.ndarray
    reliability: float  # the share of the column's variance that is not counting noise
    slope: float  # of the column on the true log rate


def counts_of(data: Dataset, reads_only: bool = False) -> list[int]:
    """Return the nodes that are counts."""
    return [
        node
        for node, family in data.families.items()
        if isinstance(family, Count) and (family.is_read or not reads_only)
    ]


def without_counts(data: Dataset) -> Dataset:
    """Return the table with each count as the plain Gaussian node of its stand-in."""
    plain, counts = copy(data), set(counts_of(data))
    plain.families = {node: own for node, own in data.families.items() if node not in counts}
    return plain


def _stack(data: Dataset, nodes: list[int]) -> np.ndarray:
    return np.array([data.families[node].counts(data, node) for node in nodes])


def _moments(counts: np.ndarray, depths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean and the shape of each rate, at a depth of one."""
    totals = depths.sum(axis=-1, keepdims=True)
    means = np.maximum(counts.sum(axis=1, keepdims=True), 0.5) / totals
    pairs = np.sum(counts * (counts - 1) / depths, axis=1, keepdims=True) / totals
    dispersions = np.maximum(pairs / means**2 - 1, _LEAST_DISPERSION)
    # The gamma whose logarithm varies as much as that of a log-normal of this dispersion.
    return means, 1 / np.log1p(dispersions) + 0.5


def find_depths(data: Dataset) -> np.ndarray:
    """Return each row's depth, around one, from the table's reads.

    This is the negative binomial estimate, which a few abundant genes sway less than the total.
    """
    parts = [_stack(data, own) for own in batches(counts_of(data, reads_only=True), _BATCH_SIZE)]
    depths = np.sum([counts.sum(axis=0) for counts in parts], axis=0) + 0.5
    for _ in range(_N_ROUNDS):
        depths /= depths.mean()
        observed, expected = np.full((2, data.n_rows), 0.5)
        for counts in parts:
            means, shapes = _moments(counts, depths)
            weights = 1 / (1 + depths * (means / shapes))
            observed += np.einsum("ij,ij->j", counts, weights)
            expected += means[:, 0] @ weights
        depths = observed / expected
    return depths / depths.mean()


def estimate_rates(data: Dataset, nodes: list[int]) -> Iterator[Rate]:
    """Yield the expected log rates behind some counts."""
    row_depths = np.ones(data.n_rows) if data.depths is None else data.depths
    for own in batches(nodes, _BATCH_SIZE):
        counts = _stack(data, own)
        depths = np.where(np.c_[[data.families[node].is_read for node in own]], row_depths, 1.0)
        means, shapes = _moments(counts, depths)
        logs = digamma(counts + shapes) - np.log(shapes + means * depths)
        spreads = logs.std(axis=1) + 1e-9
        columns = (logs - logs.mean(axis=1, keepdims=True)) / spreads[:, None]
        # The Stein-Chen identity gives the slope on the true log rate, and the counting noise.
        steps = 1 / (np.maximum(counts - 1, 0) + shapes)
        slopes, noises = np.mean(counts * steps, axis=1), np.mean(counts * steps**2, axis=1)
        # Each tells the reliability. For log-normal rates, their mean is within 0.015 of it.
        yield from map(Rate, columns, (slopes + 1 - noises / spreads**2) / 2, slopes / spreads)


def at_equal_depth(data: Dataset) -> Dataset:
    """Return a table in which the stand-in of each read is its log rate."""
    if not (reads := counts_of(data, reads_only=True)):
        return data
    data.depths = find_depths(data)
    return data.with_columns(reads, (rate.column for rate in estimate_rates(data, reads)))
