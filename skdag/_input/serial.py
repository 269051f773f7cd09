"""Find serial dependence among the rows, and how to take it out.

Two unrelated series correlate by chance as if the rows were fewer. The variance of their
correlation grows by the mean product of their normalised spectra (Bartlett, 1935). Subtracting a
multiple of the previous row from each row keeps every linear relation, so the multiple is chosen
to make that factor least for the worst pair, and the rows are discounted by what remains of it.

Sorting a table makes it look serial too, but says nothing about how it was sampled. So only the
dependence that the sorted columns leave unexplained counts.

Arrays hold one column a row.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.fft import dct

from skdag._input.residuals import basis_with_intercept

_MIN_AUTOCORRELATION = 0.3  # two such series inflate the variance by a fifth
_MIN_SHARE = 0.05  # of the columns; fewer are not worth the evidence that the others would lose
_MAX_COLUMNS, _MAX_ROWS = 60, 50_000  # that choose the coefficient
_MAX_SCREENED = 1000  # columns that tell whether to look further
# One shared series is like any hidden cause until it is all but a clock. Two inflate the variance
# about fourfold from here on.
_PERSISTENT = 0.9, 0.65
_MIN_RUN = 4  # rows with equal keys, for a further key to show among them


class SerialDependence(NamedTuple):
    """The columns that follow their previous rows, and the remedy."""

    columns: np.ndarray
    autocorrelation: float = 0.0
    inflation: float = 1.0

    @classmethod
    def none(cls) -> "SerialDependence":
        return cls(np.empty(0, dtype=np.intp))


def find_serial_dependence(
    values: np.ndarray, n_levels: np.ndarray, groups: np.ndarray | None, given: np.ndarray
) -> SerialDependence:
    """Examine encoded columns within their groups. ``given`` is what they are adjusted for."""
    rows = slice(_MAX_ROWS) if groups is None else np.argsort(groups, kind="stable")[:_MAX_ROWS]
    values, given = values[:, rows], given[:, rows]
    groups = np.zeros(values.shape[1], dtype=np.intp) if groups is None else groups[rows]
    some = slice(None, None, len(values) // _MAX_SCREENED + 1)
    if not len(_serial_columns(_as_series(values[some], n_levels[some], groups), groups)):
        return SerialDependence.none()

    series = _as_series(values, n_levels, groups)
    keys, terms = _sort_keys(values, n_levels, _serial_columns(series, groups), groups)
    basis = basis_with_intercept(_centered(np.vstack([given, *terms]), groups).T)
    series[keys] = 0
    left = series - series @ basis @ basis.T / len(basis)
    columns = _serial_columns(left, groups)
    if not len(columns) or _is_mere_arrangement(left, groups) or _are_runs_of_distinct_rows(values):
        return SerialDependence.none()

    ranked = np.argsort(_autocorrelations(series, groups), kind="stable")
    ranked = ranked[series[ranked].any(axis=1)]
    chosen = ranked[np.unique(np.linspace(0, len(ranked) - 1, _MAX_COLUMNS).astype(int))]
    series = np.where(np.isnan(values[chosen]), np.nan, series[chosen])
    # Just short of 1, so that a column that counts the rows still varies.
    candidates = 1 - np.r_[1:0.15:-0.1, 0.1, 0.05, 0.02, 0.01, 1 / series.shape[1]]
    inflations = [_inflation(series, groups, candidate) for candidate in candidates]
    best = int(np.argmin(inflations))
    return SerialDependence(columns, float(candidates[best]), max(inflations[best], 1.0))


def _as_series(values: np.ndarray, n_levels: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Centre the columns. The commonest level, whose code is 0, stands for a categorical one."""
    return _centered(np.where(n_levels[:, None] > 0, np.minimum(values, 1), values), groups)


def _centered(columns: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Subtract the means of consecutive groups, and put zero in the missing cells."""
    is_observed, starts = ~np.isnan(columns), np.flatnonzero(np.diff(groups, prepend=-1))
    columns = np.where(is_observed, columns, 0.0)
    counts = np.add.reduceat(is_observed, starts, axis=1, dtype=np.intp)
    means = np.add.reduceat(columns, starts, axis=1) / np.maximum(counts, 1)
    columns -= np.repeat(means, np.diff(starts, append=len(groups)), axis=1)
    columns *= is_observed
    return columns


def _autocorrelations(series: np.ndarray, groups: np.ndarray) -> np.ndarray:
    follows = groups[1:] == groups[:-1]
    later, earlier = series[:, 1:] * follows, series[:, :-1] * follows
    # The floor keeps what rounding leaves of a constant from passing for a series.
    squares = np.vecdot(later, later) + np.vecdot(earlier, earlier) + 1e-9
    return 2 * np.vecdot(later, earlier) / squares


def _serial_columns(series: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Return the clearly autocorrelated columns, if there are enough of them to mislead."""
    n_steps = max(int(np.sum(groups[1:] == groups[:-1])), 1)
    by_chance = (np.sqrt(2 * np.log(len(series))) + 1.5) / np.sqrt(n_steps)
    found = np.flatnonzero(_autocorrelations(series, groups) > max(_MIN_AUTOCORRELATION, by_chance))
    return found if len(found) >= max(2, _MIN_SHARE * len(series)) else found[:0]


def _sort_keys(
    values: np.ndarray, n_levels: np.ndarray, suspects: np.ndarray, groups: np.ndarray
) -> tuple[list[int], list[np.ndarray]]:
    """Return the columns that the rows are sorted by, and terms for their effects."""
    keys: list[int] = []
    terms: list[np.ndarray] = []
    is_start = np.diff(groups, prepend=-1) != 0
    while _MIN_RUN * is_start.sum() <= len(is_start):
        runs, others = is_start.cumsum(), np.setdiff1d(suspects, keys).tolist()
        found = [c for c in others if _is_sorted(values[c], runs, is_categorical=n_levels[c] > 0)]
        if not found:
            break
        key = min(found, key=lambda column: np.count_nonzero(np.diff(values[column])))
        cells = np.nan_to_num(values[key], nan=-1 if n_levels[key] else 0)
        keys.append(key)
        terms.append(cells == np.c_[: n_levels[key]] if n_levels[key] else _trend(cells))
        is_start[1:] |= np.diff(cells) != 0
    return keys, terms


def _is_sorted(cells: np.ndarray, runs: np.ndarray, is_categorical: bool) -> bool:
    """Tell whether a column is in order within each run, but for a few rows or a second file."""
    is_observed = ~np.isnan(cells)
    cells, runs = cells[is_observed], runs[is_observed]
    steps = np.diff(cells)[runs[1:] == runs[:-1]]
    n_rises, n_falls = int(np.sum(steps > 0)), int(np.sum(steps < 0))
    if is_categorical:
        n_needed = len(np.unique(runs * (cells.max() + 1) + cells)) - len(np.unique(runs))
        return n_rises + n_falls <= n_needed + cells.max() + 1
    return min(n_rises, n_falls) <= 0.02 * max(n_rises, n_falls)


def _trend(cells: np.ndarray) -> np.ndarray:
    """Return a smooth function's terms. Bends along an evenly spaced clock are serial, though."""
    gaps = np.diff(np.unique(cells))
    if len(gaps) > len(cells) / 2 and np.ptp(gaps) < 1e-6 * gaps[0]:
        return cells[None]
    ranks = pd.Series(cells).rank(pct=True).to_numpy()
    return np.vstack([cells, np.cos(np.pi * np.c_[1:5] * ranks)])


def _is_mere_arrangement(series: np.ndarray, groups: np.ndarray) -> bool:
    """Tell whether like rows are only stored near each other, as by site, batch or size.

    A false edge takes two nodes whose own noise is serial. Here no column is serial given the
    others, and what they share is neither a trend nor persistent. Differencing such rows would
    cost more evidence, on directions above all, than their order can feign.
    """
    series = series[series.std(axis=1) > 1e-6]
    if len(series) > min(len(groups) / 2, _MAX_SCREENED):
        return False
    noises = np.linalg.pinv(series @ series.T, hermitian=True) @ series
    clock = _centered(np.arange(len(groups), dtype=float)[None], groups)[0]
    trends = np.abs(series @ clock) / np.linalg.norm(series, axis=1) / np.linalg.norm(clock)
    if len(_serial_columns(noises, groups)) or np.sum(trends > _MIN_AUTOCORRELATION) >= 2:
        return False
    # The autocorrelations of the smoothest combinations of columns (Switzer and Green, 1984).
    white, follows = basis_with_intercept(series.T)[:, 1:], groups[1:] == groups[:-1]
    steps = np.diff(white, axis=0)[follows]
    smoothest = 1 - np.linalg.eigvalsh(steps.T @ steps)[:2] / (2 * len(steps))
    return bool(np.all(smoothest < _PERSISTENT[: len(smoothest)]))


def _are_runs_of_distinct_rows(values: np.ndarray) -> bool:
    """Tell whether equal rows are merely listed together, as in an expanded frequency table."""
    hashes = pd.util.hash_pandas_object(pd.DataFrame(values.T), index=False).to_numpy()
    n_runs = 1 + np.count_nonzero(hashes[1:] != hashes[:-1])
    return bool(2 * n_runs <= len(hashes) and n_runs == len(pd.unique(hashes)))


def _inflation(series: np.ndarray, groups: np.ndarray, autocorrelation: float) -> float:
    """Return Bartlett's factor for the worst pair of columns, once they are quasi-differenced."""
    follows = groups[1:] == groups[:-1]
    differences = (series[:, 1:] - autocorrelation * series[:, :-1])[:, follows]
    power = dct(_centered(differences, groups[1:][follows]), norm="ortho")[:, 1:] ** 2
    # Bands that widen with the frequency average out the noise, and still resolve a trend.
    n_frequencies = power.shape[1]
    starts = np.unique(np.geomspace(1, n_frequencies, 25).astype(int)[:-1]) - 1
    shares = np.add.reduceat(power, starts, axis=1) / (power.sum(axis=1, keepdims=True) + 1e-300)
    products = shares * n_frequencies / np.diff(starts, append=n_frequencies) @ shares.T
    return float(np.triu(products, 1).max())
