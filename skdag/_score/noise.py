"""How much better than a normal distribution some other shape fits a node's residuals.

With noise that is not Gaussian, only the causal direction leaves residuals that are independent of
the parents. In the other they are a mixture of two noises, and so nearer to normal (Shimizu et al.,
2006; Hyvarinen and Smith, 2013). The likelihood shows this once the noise may have its own shape.

The shapes are generalised lambda distributions of unit variance, which have one parameter for each
tail, and come close to the uniform, exponential, Gumbel, Laplace and Student's distributions.
"""

import math
from functools import cache
from itertools import product

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.stats import norm

from skdag._numba.compile import subkernel

N_BINS, _BINS_PER_DEVIATION = 97, 8
_TAILS = (-0.25, -0.1, 0.02, 0.14, 0.35, 1.0, 5.0)  # from heavy, by normal at 0.14, to cut off
_BLUR = 0.07  # in standard deviations: residuals are estimates, so their edges are not sharp
_OUTLIERS = 0.003  # the share of rows that come from a wide normal distribution instead
_NEGLIGIBLE = 20.0


@cache
def log_ratios() -> np.ndarray:
    """Return each shape's log density over the normal one, at the centre of each bin."""
    centres = (np.arange(N_BINS) - N_BINS // 2) / _BINS_PER_DEVIATION
    shares, fine = (np.arange(20_000) + 0.5) / 20_000, 5
    edges = (np.arange(N_BINS * fine + 1) / fine - N_BINS / 2) / _BINS_PER_DEVIATION
    tails, densities = [(shares**tail - 1) / tail for tail in _TAILS], []
    for lower, upper in product(tails, tails):
        quantiles = lower - upper[::-1]
        below = np.interp(edges, (quantiles - quantiles.mean()) / quantiles.std(), shares)
        density = np.diff(below) / np.diff(edges)
        blurred = gaussian_filter1d(density, _BLUR * _BINS_PER_DEVIATION * fine)
        densities.append(blurred[fine // 2 :: fine])
    mixed = (1 - _OUTLIERS) * np.array(densities) + _OUTLIERS * norm.pdf(centres, scale=2.5)
    return np.log(mixed) - norm.logpdf(centres)


@subkernel
def noise_evidence(
    residuals: np.ndarray, weights: np.ndarray, ratios: np.ndarray, counts: np.ndarray
) -> float:
    """Return the log Bayes factor of the shapes against normal noise. ``counts`` is scratch."""
    size = mean = square = 0.0
    for row in range(len(residuals)):
        size += weights[row]
        mean += weights[row] * residuals[row]
        square += weights[row] * residuals[row] ** 2
    mean /= size
    scale = _BINS_PER_DEVIATION / math.sqrt(max(square / size - mean**2, 1e-300))
    for place in range(N_BINS):
        counts[place] = 0.0
    for row in range(len(residuals)):  # each row is shared between the two nearest bins
        point = min(max((residuals[row] - mean) * scale + N_BINS // 2, 0.0), N_BINS - 1.001)
        lower = int(point)
        upper_share = weights[row] * (point - lower)
        counts[np.uint64(lower)] += weights[row] - upper_share
        counts[np.uint64(lower + 1)] += upper_share
    largest, total = -1e300, 0.0
    for shape in range(len(ratios)):
        value = 0.0
        for place in range(N_BINS):
            value += counts[place] * ratios[shape, place]
        if value > largest:
            largest, total = value, 1 + total * math.exp(largest - value)
        elif value > largest - _NEGLIGIBLE:
            total += math.exp(value - largest)
    return largest + math.log(total / len(ratios))
