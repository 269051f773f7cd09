"""How the rows of a table were sampled, and so how much evidence they hold."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

_MIN_STRATUM = 4  # rows' worth. Fewer cannot test even one correlation.


class Stratum(NamedTuple):
    """A linear map from a table's rows to rows that are independent and equally informative."""

    transform: Callable[[np.ndarray], np.ndarray]  # of centred columns, one a row
    size: float


class Sample:
    """The weights of a table's rows, their dependence, and what they are worth together.

    Parameters
    ----------
    n_rows : int
        The length of the table.
    weights : array-like of shape (n_rows,), default=None
        Positive, on any scale.
    size : float, default=None
        How many independent rows the table is worth. None takes Kish's effective size,
        ``sum(weights) ** 2 / sum(weights ** 2)``. That of a frequency table is its total count.
    groups : array-like of shape (n_rows,), default=None
        The subject of each row. Differences within subjects and differences between them are
        then two strata, each with its own slopes and its own size.
    autocorrelation : float, default=0.0
        For rows in time order: the share of each row that is taken from the next, within a group.
    removed : array-like of shape (n_rows, n_columns), default=None
        Columns that every node is adjusted for, though they are no variables.

    Attributes
    ----------
    weights : ndarray of shape (n_rows,) or None
        Scaled to a mean of one. None if they are all equal.

    Examples
    --------
    >>> from skdag.data import Sample
    >>> Sample(3, weights=[1000, 1000, 4000]).size
    2.0
    """

    def __init__(
        self,
        n_rows: int,
        weights: ArrayLike | None = None,
        size: float | None = None,
        groups: ArrayLike | None = None,
        autocorrelation: float = 0.0,
        removed: ArrayLike | None = None,
    ) -> None:
        self.n_rows, self.autocorrelation = n_rows, autocorrelation
        given = np.asarray(1.0 if weights is None else weights, dtype=np.float64)
        self.weights = given / given.mean() if np.ptp(given) > 0 else None
        self.size = self._kish_size() if size is None else float(size)
        self.groups: np.ndarray | None = None
        if groups is not None:
            labels, codes = np.unique(np.asarray(groups), return_inverse=True)
            self.groups = codes if 1 < len(labels) < n_rows else None
        self.removed = np.empty((n_rows, 0)) if removed is None else np.asarray(removed, float)

    @property
    def is_independent(self) -> bool:
        """Whether a model may multiply the likelihoods of the rows."""
        return self.groups is None and not self.autocorrelation

    def take(self, rows: np.ndarray) -> "Sample":
        """Return the sample of some rows, each worth what it is here."""
        weights, groups = (None if x is None else x[rows] for x in (self.weights, self.groups))
        taken = Sample(len(rows), weights, None, groups, self.autocorrelation, self.removed[rows])
        taken.size *= self.size / self._kish_size()
        return taken

    def marginal(self) -> "Sample":
        """Return the same rows as separate draws from one population, adjusted for nothing."""
        if self.is_independent and not self.removed.size:
            return self
        return Sample(self.n_rows, self.weights, self.size)

    def strata(self) -> list[Stratum]:
        """Split the rows into parts that are independent of each other, and within themselves."""
        if self.groups is None:
            return [Stratum(self._innovations, self.size - bool(self.autocorrelation))]
        lengths = np.bincount(self.groups)
        worth = self.size / self._kish_size()
        within = self.size * (1 - len(lengths) * (1 + bool(self.autocorrelation)) / self.n_rows) + 1
        between = _kish_size(self._group_weights()) * max(worth, 1)
        strata = [Stratum(self._within, within), Stratum(self._between, between)]
        return [own for own in strata if own.size >= min(_MIN_STRATUM, max(within, between))]

    def _innovations(self, columns: np.ndarray) -> np.ndarray:
        """Quasi-difference the rows (Cochrane and Orcutt), and scale them by their weights."""
        rows, columns = self._quasi_difference(columns)
        weights = self._row_weights()[rows]
        return (columns - (columns @ weights / weights.sum())[:, None]) * np.sqrt(weights)

    def _within(self, columns: np.ndarray) -> np.ndarray:
        rows, columns = self._quasi_difference(columns)
        deviations = columns - self._group_means(columns, rows)[:, self._codes()[rows]]
        return deviations * np.sqrt(self._row_weights()[rows])

    def _between(self, columns: np.ndarray) -> np.ndarray:
        means, weights = self._group_means(columns, np.arange(self.n_rows)), self._group_weights()
        return (means - (means @ weights / weights.sum())[:, None]) * np.sqrt(weights)

    def _quasi_difference(self, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the rows that follow another of their group, less a share of that one."""
        if not self.autocorrelation:
            return np.arange(self.n_rows), columns
        order = np.argsort(self._codes(), kind="stable")
        follows = np.diff(self._codes()[order]) == 0
        rows, previous = order[1:][follows], order[:-1][follows]
        return rows, columns[:, rows] - self.autocorrelation * columns[:, previous]

    def _group_means(self, columns: np.ndarray, rows: np.ndarray) -> np.ndarray:
        codes, weights = self._codes()[rows], self._row_weights()[rows]
        shares = weights / np.bincount(codes, weights)[codes]
        shape = self._codes().max() + 1, len(rows)
        return (csr_array((shares, (codes, np.arange(len(rows)))), shape=shape) @ columns.T).T

    def _group_weights(self) -> np.ndarray:
        """Weigh a group's mean by the root of its length.

        Its precision lies between a constant, if subjects differ much, and that length, if they
        do not. Halfway is at most a sixth off for lengths of 1 to 10.
        """
        codes = self._codes()
        return np.bincount(codes, self._row_weights()) / np.sqrt(np.bincount(codes))

    def _codes(self) -> np.ndarray:
        return np.zeros(self.n_rows, dtype=np.intp) if self.groups is None else self.groups

    def _row_weights(self) -> np.ndarray:
        return np.ones(self.n_rows) if self.weights is None else self.weights

    def _kish_size(self) -> float:
        return float(self.n_rows) if self.weights is None else _kish_size(self.weights)


def thinned(length: int, at_most: int) -> slice:
    """Return the slice that takes at most so many of some items, evenly spaced."""
    return slice(None, None, -(-length // at_most))


def _kish_size(weights: np.ndarray) -> float:
    return float(weights.sum() ** 2 / (weights @ weights))
