"""Find the nodes that each intervention moved, in all or given their parents.

Each node is regressed on the indicators that it follows, which are chosen one by one. So the rows
of all other interventions serve as controls, and a screen needs none of its own. The z statistics
are then read as a mixture of nulls and effects (Efron's two groups), in which each intervention has
its own share of effects.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, expit, logit, ndtri

from skdag._families.intervened import cut_probability, set_rows
from skdag._linear.regression import gram_without, whiten
from skdag.data import Dataset
from skdag.data._interventions import is_reference, own_indicator

# The spreads of the z statistics of effects. A weaker effect looks like none.
_SPREADS = 3.0 * 2.0 ** np.arange(6)
_FOLLOWS = 3.3**2  # the squared z, one in a thousand, from which rows stop serving as controls
_LEAST_Z = 1.96
_MAX_FOLLOWED = 100
_COLLINEAR = 1e-8
_N_STEPS = 15


class Responses(NamedTuple):
    """Arrays with a row for each indicator and a column for each node."""

    shifts: np.ndarray  # the slope of the standardised node on the indicator; NaN if it is wide
    z: np.ndarray
    log_odds: np.ndarray  # that the shift is not zero

    @property
    def probabilities(self) -> np.ndarray:
        return expit(self.log_odds)

    @property
    def are_clear(self) -> np.ndarray:
        """Which are probable, and not only because their intervention moves most nodes."""
        return (self.log_odds > 0) & (np.abs(self.z) > _LEAST_Z)


def find_responses(
    data: Dataset, indicators: np.ndarray, parents: Sequence[Sequence[int]] | None = None
) -> Responses:
    """Test each indicator at each node, given the node's instruments and any ``parents``."""
    shifts, z = np.zeros((2, len(indicators), data.n_nodes))
    is_own = np.zeros(z.shape, dtype=bool)
    marks, places = data.starts[indicators], set(indicators.tolist())
    everywhere = data.gram[np.ix_(marks, marks)]
    is_tested = np.array([not is_reference(data, indicator) for indicator in indicators])
    for node, instruments in enumerate(data.instruments):
        own, width = parents[node] if parents else [], data.widths[node]
        is_own[:, node] = np.isin(indicators, instruments)
        family = [*(v for v in instruments if v not in places), *own, node]
        gram, size, columns, others = data.gram, data.size, data.columns(*family), marks
        between = everywhere
        if own and cut_probability(data, node, own) > 0.5:  # those rows would flatten the slopes
            gram, size = gram_without(data, [*family, *indicators], set_rows(data, node))
            columns, others = np.split(np.arange(len(gram)), [len(columns)])
            between = gram[np.ix_(others, others)]
        basis = whiten(gram, columns)
        removed, products = np.split(basis @ gram[np.ix_(columns, others)], [-width])
        roles = is_own[:, node], is_tested
        slopes, z[:, node] = _select(between, removed, products, *roles, size - len(basis))
        shifts[:, node] = slopes[0] / basis[-1, -1] if width == 1 else np.nan
    return Responses(shifts, z, _log_odds(z, is_own))


def find_targets(data: Dataset, indicators: np.ndarray) -> np.ndarray:
    """Return the node that each indicator sets, or -1 for a condition."""
    nodes = {own_indicator(data, node): node for node in range(data.n_nodes)}
    return np.array([nodes.get(indicator, -1) for indicator in indicators.tolist()], dtype=np.int64)


def find_total_responses(data: Dataset, indicators: np.ndarray, direct: Responses) -> Responses:
    """Return what each intervention moved by any path. An idle condition is a control."""
    acts = (find_targets(data, indicators) >= 0) | direct.are_clear.any(axis=1)
    total = np.zeros((3, *direct.z.shape))
    total[-1] = -np.inf
    if acts.any():
        total[:, acts] = find_responses(data, indicators[acts])
    return Responses(*total)


def _select(
    between: np.ndarray,
    removed: np.ndarray,
    products: np.ndarray,
    is_own: np.ndarray,
    is_tested: np.ndarray,
    size: float,
) -> tuple[np.ndarray, np.ndarray]:
    """Return each indicator's slopes and z, given those that the node follows.

    ``removed`` and ``products`` are the indicators' covariances with the whitened columns of the
    parents, and of the node's residual. Each step sweeps out one more indicator.
    """
    left, swept, first = between.diagonal() - np.square(removed).sum(axis=0), removed, products
    chosen: list[int] = []
    width, unexplained = len(products), 1.0
    while True:
        left = np.where(is_tested & (left > _COLLINEAR), left, np.inf)
        shares = np.square(products).sum(axis=0) / left
        is_due = is_own & np.isfinite(left)
        best = int(np.argmax(is_due if is_due.any() else shares))
        df = size - len(chosen)
        is_full = len(chosen) >= min(_MAX_FOLLOWED, size / 2)
        if not is_due.any() and (is_full or df * shares[best] < _FOLLOWS * width * unexplained):
            break
        direction = (between[best] - swept[:, best] @ swept) / np.sqrt(left[best])
        products = products - np.outer(products[:, best] / np.sqrt(left[best]), direction)
        unexplained = max(unexplained - shares[best] / width, _COLLINEAR)
        left, swept = left - direction**2, np.vstack([swept, direction])
        chosen.append(best)

    slopes, variances = products / left, 1 / left
    inverse = np.linalg.inv(swept[len(removed) :, chosen])
    variances[chosen] = np.square(inverse).sum(axis=1)
    slopes[:, chosen] = first[:, chosen] @ inverse @ inverse.T
    squares = np.square(slopes).sum(axis=0) / variances.clip(_COLLINEAR) / unexplained
    statistics = max(df, 1) * np.log1p(squares)  # a likelihood ratio, which allows for few rows
    if width == 1:
        return slopes, np.copysign(np.sqrt(statistics), slopes[0])
    return slopes, -ndtri(chdtrc(width, statistics).clip(1e-300) / 2)


def _log_odds(z: np.ndarray, is_own: np.ndarray) -> np.ndarray:
    """Fit the mixture by EM. An intervention's own target is as likely moved as not."""
    squares = np.square(z)[..., None]
    log_ratios = squares / 2 * (1 - _SPREADS**-2) - np.log(_SPREADS)
    largest = log_ratios.max(axis=-1)
    ratios = np.exp(log_ratios - largest[..., None])
    weights, shares = np.full(len(_SPREADS), 1 / len(_SPREADS)), np.full((len(z), 1), 0.05)
    n_others = np.sum(~is_own, axis=1, keepdims=True)
    for _ in range(_N_STEPS):
        averages = ratios @ weights
        log_odds = np.log(averages) + largest + np.where(is_own, 0, logit(shares))
        others = expit(log_odds) * ~is_own
        counts = weights * np.tensordot(others / averages, ratios, 2) + 1 / len(_SPREADS)
        weights = counts / counts.sum()
        # One imagined effect, among as many nodes as it takes to find one, steadies each share.
        pooled = (others.sum() + 0.5) / (n_others.sum() + 1)
        shares = (others.sum(axis=1, keepdims=True) + 1) / (n_others + 1 / pooled)
    return log_odds
