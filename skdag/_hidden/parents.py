"""The parents that a factor may have, and the nodes that own what those parents move.

A parent is a column that nothing hidden causes, and that acts through one node, its owner: a
gene's instrument, or a root, which is its own. A factor ``H`` that follows a gene's instrument
``z`` is partly that gene's activity. Write it as

    H = beta * gene + U,  with beta = cov(H, z) / cov(gene, z).

Then ``U`` is independent of ``z``, and is a hidden cause like any other: of the factor's nodes
and, if the gene is measured with error, of the gene. Given ``U``, the gene has an arrow to each of
the factor's nodes, of the size that two-stage least squares gives, and its instrument is valid.

The indicator of a drug, or of a knock-out that leaves its gene's measured level as it was, is its
own owner too. So the response to an intervention is never adjusted away.
"""

import numpy as np
from scipy.special import chdtri

from skdag._graph.constraints import Constraints
from skdag.data import Dataset
from skdag.data._interventions import find_indicators

_MAX_PARENTS = 10
_ODDS_AGAINST = 20  # a factor having a parent
_MIN_F_STATISTIC = 10.0  # below which an instrument says too little about its gene
_NULL_MEDIAN = chdtri(1, 0.5)
_N_NULL = 4  # imagined instruments that follow no factor, so that a lone one may stand out


class FactorParents:
    """The columns that may be parents of a factor, with the owner of each."""

    def __init__(self, data: Dataset, constraints: Constraints) -> None:
        self._data = data
        self.is_root = np.repeat(constraints.is_root, data.widths[: data.n_nodes])
        pairs = [
            (column, node)
            for node, own in enumerate(data.instruments)
            for column in data.columns(*((node,) if constraints.is_root[node] else own))
            if not constraints.is_sink[node]
        ]
        columns, owners = np.array(pairs, dtype=np.int64).reshape(-1, 2).T
        shares = [
            np.square(data.gram[column, data.starts[owner] : data.starts[owner + 1]]).sum()
            for column, owner in pairs
        ]
        is_strong = np.multiply(shares, data.size + _MIN_F_STATISTIC) >= _MIN_F_STATISTIC
        indicators = find_indicators(data)
        indicators = indicators[~np.isin(data.starts[indicators], columns[is_strong])]
        self._columns = np.append(columns[is_strong], data.starts[indicators])
        self._owners = np.append(owners[is_strong], indicators)
        self.cost = np.log(data.size) / 2 + np.log1p(_ODDS_AGAINST * len(self._columns))

    def regress(self, covariances: np.ndarray, variances: np.ndarray) -> np.ndarray:
        """Return each factor's slopes on the columns that it follows, and zeros for the rest."""
        slopes = np.zeros_like(covariances)
        if len(self._columns) and len(variances):
            correlations = covariances / np.sqrt(variances)
            shares = correlations[self._columns] ** 2
            needed = -np.expm1(-2 * self.cost * self._inflation(shares) / self._data.size)
            for factor in np.flatnonzero((shares > needed).any(axis=0)):
                chosen, found = self._select(correlations[self._columns, factor], needed[:, factor])
                slopes[self._columns[chosen], factor] = found * np.sqrt(variances[factor])
        return slopes

    def owned_parts(self, slopes: np.ndarray, covariances: np.ndarray) -> np.ndarray:
        """Return ``beta``: the weights of the owners' columns in each factor."""
        data, parts = self._data, np.zeros_like(slopes)
        for factor in np.flatnonzero(slopes.any(axis=0)):
            parents = np.flatnonzero(slopes[:, factor])
            owned = data.columns(
                *{self._owner(column, covariances[:, factor]) for column in parents.tolist()}
            )
            first_stage = data.gram[np.ix_(parents, owned)]
            parts[owned, factor] = np.linalg.lstsq(first_stage, covariances[parents, factor])[0]
        return parts

    def _owner(self, column: int, covariances: np.ndarray) -> int:
        """Choose, of the genes that share an instrument, the one most like the factor."""
        owners = self._owners[self._columns == column].tolist()
        return max(owners, key=lambda node: np.square(covariances[self._data.columns(node)]).sum())

    def _inflation(self, shares: np.ndarray) -> np.ndarray:
        """Return the genomic control of each statistic (Devlin and Roeder, 1999).

        Ancestry goes with most instruments a little, and is their cause and not their effect.
        """
        is_instrument = self._columns >= len(self.is_root)
        imagined = np.full((_N_NULL, shares.shape[1]), _NULL_MEDIAN)
        statistics = np.vstack([self._data.size * shares[is_instrument], imagined])
        inflation = np.maximum(np.median(statistics, axis=0) / _NULL_MEDIAN, 1)
        return np.where(is_instrument[:, None], inflation, 1)

    def _select(self, correlations: np.ndarray, needed: np.ndarray) -> tuple[list[int], np.ndarray]:
        """Add columns for as long as one explains the needed share of what is left."""
        chosen: list[int] = []
        slopes, shares = np.zeros(0), correlations**2
        while (shares > needed).any() and len(chosen) < _MAX_PARENTS:
            chosen.append(int(np.argmax(shares / needed)))
            between = self._data.gram[np.ix_(self._columns[chosen], self._columns)]
            inverse = np.linalg.pinv(between[:, chosen])
            slopes = inverse @ correlations[chosen]
            left = (1 - np.sum(between * (inverse @ between), axis=0)).clip(1e-3)
            unexplained = 1 - slopes @ correlations[chosen]
            shares = (correlations - slopes @ between) ** 2 / left / unexplained
        return chosen, slopes
