"""The loops of the factor model's M step, which a search for factors takes thousands of times."""

import math

import numpy as np

from skdag._numba.compile import kernel


@kernel
def update_slopes(
    layout: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray],
    covariances: np.ndarray,
    loadings: np.ndarray,
    left: np.ndarray,
    slopes: np.ndarray,
    residual_covariances: np.ndarray,
    noise: np.ndarray,
) -> None:
    """Regress on its parents what the factors leave of each column.

    ``layout`` is that of :class:`Regressions`, and ``left`` is scratch. Write the slopes, and the
    residuals' covariances with the factors and their variances.
    """
    starts, predictors, products, inverses = layout
    n_factors, place = loadings.shape[1], 0
    for response in range(len(noise)):
        first, count = starts[response], starts[response + 1] - starts[response]
        own, residual = loadings[response], residual_covariances[response]
        for index in range(count):
            total, shared = products[first + index], covariances[predictors[first + index]]
            for factor in range(n_factors):
                total -= shared[factor] * own[factor]
            left[index] = total
        for factor in range(n_factors):
            residual[factor] = covariances[response, factor]
        noise[response] = 1.0
        for index in range(count):
            slope, row = 0.0, inverses[place : place + count]
            for other in range(count):
                slope += row[other] * left[other]
            slopes[first + index], place = slope, place + count
            noise[response] -= slope * (2 * products[first + index] - left[index])
            shared = covariances[predictors[first + index]]
            for factor in range(n_factors):
                residual[factor] -= slope * shared[factor]


@kernel
def update_loadings(
    covariances: np.ndarray,
    moments: np.ndarray,
    information: np.ndarray,
    is_root: np.ndarray,
    prior: tuple[np.ndarray, np.ndarray],
    loadings: np.ndarray,
    inclusions: np.ndarray,
    squares: np.ndarray,
    evidence: np.ndarray,
) -> float:
    """Update each column's loadings in turn, with their chances and their mean squares.

    Add up each factor's log Bayes factor, and return the loadings' divergence from the prior.
    """
    (shares, slabs), divergence = prior, 0.0
    for column in range(len(loadings)):
        own = loadings[column]
        for factor in range(len(own)):
            own[factor], pull = 0.0, covariances[column, factor]
            for other in range(len(own)):
                pull -= own[other] * moments[factor, other]
            pull *= information[column]
            precision = information[column] * moments[factor, factor]
            spread = 1 / (precision + 1 / slabs[factor])  # the variance of one that is not zero
            mean, share = pull * spread, 0.0 if is_root[column] else shares[factor]
            # Both chances lack the factor exp(exponent), which could overflow.
            exponent = 0.0 if is_root[column] else pull * mean / 2
            slab = share * math.sqrt(spread / slabs[factor])
            total = slab + (1 - share) * math.exp(-exponent)
            inclusion = inclusions[column, factor] = slab / total
            square = squares[column, factor] = inclusion * (mean * mean + spread)
            own[factor], gain = inclusion * mean, exponent + math.log(total)
            evidence[factor] += gain
            divergence += own[factor] * pull - square * precision / 2 - gain
    return divergence
