"""Allow for having searched only a few of the possible completions.

Five completions that agree do not make an edge sure, and one in five that holds it is often a
fluke. The true table is one more draw like them. So what a mean is worth can be read from the
completions themselves: by isotonic regression, over all edges, of each on the mean of the others.
"""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array
from sklearn.isotonic import IsotonicRegression

from skdag._graph.constraints import Constraints
from skdag._graph.sparse import from_arrows, lookup, to_arrows

_MIN_COMPLETIONS = 4  # with fewer, the mean of the others is much noisier than that of all
_TINY = 1e-12


def shrunken_mean(posteriors: Sequence[csr_array], constraints: Constraints) -> csr_array:
    """Return the probability of each arrow, from its probabilities in several completions."""
    total = sum(posteriors[1:], posteriors[0])
    arrows = to_arrows(total + total.T)
    if len(posteriors) < _MIN_COMPLETIONS or not len(arrows):
        return total / len(posteriors)
    forward = np.array([lookup(each, *arrows.T) for each in posteriors])
    either = forward + [lookup(each, *arrows.T[::-1]) for each in posteriors]
    edge = np.minimum(_expected_share(either, np.ones_like(either)), either.max(axis=0))

    is_allowed = constraints.allows(*arrows.T)
    is_free = is_allowed & constraints.allows(*arrows.T[::-1])
    direction = is_allowed.astype(np.float64)
    if is_free.any():  # both arrows of a pair are among the points, so their shares sum to 1
        direction[is_free] = _expected_share(forward[:, is_free], either[:, is_free])
    return from_arrows(arrows, total.shape[0], edge * direction)


def _expected_share(parts: np.ndarray, wholes: np.ndarray) -> np.ndarray:
    """Predict ``parts / wholes`` in a new completion. Both have one row for each completion."""
    parts, wholes = parts + _TINY / 2, wholes + _TINY
    other_parts, other_wholes = parts.sum(axis=0) - parts, wholes.sum(axis=0) - wholes
    regression = IsotonicRegression(y_min=0, y_max=1, out_of_bounds="clip").fit(
        (other_parts / other_wholes).ravel(),
        (parts / wholes).ravel(),
        sample_weight=(wholes * other_wholes).ravel(),
    )
    return regression.predict(parts.sum(axis=0) / wholes.sum(axis=0))
