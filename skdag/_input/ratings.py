"""Tell ratings from codes, by whether the other columns bear out the order of their levels.

A column's association with another has one part for each contrast of its levels. If the levels are
mere codes, it points in any direction. If they are in order, it lies along their normal scores.
"""

import re
from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy.special import chdtri, expit, logit, logsumexp

from skdag._families import Family
from skdag._families.ordinal import BentOrdinal, Ordinal, trend_contrasts
from skdag._input.limits import MAX_POINTS
from skdag._input.names import listing
from skdag._input.table import Table
from skdag._input.text import MAX_REPEATED, is_number
from skdag._parallel import batches
from skdag.data import Sample
from skdag.data._design import whitened_contrasts

_MIN_AT_ENDS = 3  # rows. A scale that tapers to fewer probably goes on, as counts do.
# The share of an association that strays from the scores. Cutting two normal traits with a
# correlation of one half at uneven thresholds leaves about this much.
_STRAY = 0.02
_CORRELATIONS = np.array([0.05, 0.1, 0.2, 0.4, 0.8])  # the prior's scales
# A relation across the order counts from this correlation, or from this share of the closest one
# along it. Weaker ones abound in real surveys, where some people favour the ends of every scale.
_NOTABLE, _NOTABLE_SHARE = 0.2, 0.25
_N_PARTNERS = 5  # further ones mostly repeat what the closest say
# Imagined columns, ordinal and not, before a table's own are counted. Up to five values are more
# often codes, and more are seldom.
_SHORT_PRIOR, _LONG_PRIOR = (1.0, 2.0), (19.0, 1.0)
_BATCH_SIZE = 256
_GRADE = re.compile(r"(.*?)\b(I{1,3}|IV|VI{0,3}|[A-G])[a-c]?")  # these sort as they count

_ORDINAL, _BENT = Ordinal(), BentOrdinal()


def find_scales(table: Table) -> list[int]:
    """Return the columns that repeat six or more evenly spaced numbers, both ends among them."""

    def is_scale(column: int) -> bool:
        cells = table.ordered[column, : table.n_observed[column]]
        levels, counts = np.unique(cells, return_counts=True)
        is_even = np.ptp(np.diff(levels)) < 1e-4 * (levels[1] - levels[0])
        return is_even and counts[[0, -1]].min() >= _MIN_AT_ENDS and counts.mean() >= 2

    is_long = (table.n_distinct > MAX_REPEATED) & (table.n_distinct <= MAX_POINTS)
    return list(filter(is_scale, np.flatnonzero(is_long).tolist()))


def unlike_counts(table: Table, scales: list[int]) -> list[int]:
    """Return the scales that stop too abruptly for counts: short of zero, or at a busy top."""
    lows, highs = table.extremes
    n_at_top = np.sum(table.numbers[scales] == highs[scales, None], axis=1)
    is_busy = n_at_top >= 10 + 0.01 * table.n_observed[scales]
    return np.compress((lows[scales] > 0) | is_busy, scales).tolist()


def find_declared(table: Table, nodes: np.ndarray, kinds: Mapping[int, str]) -> dict[int, bool]:
    """Return the nodes that ``kinds`` calls ordinal, as :func:`find_possible` would."""
    declared = np.intersect1d(nodes, [c for c, kind in kinds.items() if kind == "ordinal"])
    for column in declared.tolist():
        _check_order(table, column)
    return dict.fromkeys(declared.tolist(), True)


def find_possible(
    table: Table, nodes: np.ndarray, has_levels: np.ndarray, scales: list[int], guess: bool
) -> dict[int, bool]:
    """Return the nodes that may be ordinal, and whether their dtype says that they are."""
    found, is_scale = {}, np.isin(np.arange(len(has_levels)), scales)
    for column in nodes[(has_levels | is_scale)[nodes] & (table.n_distinct[nodes] > 2)].tolist():
        dtype, labels = table.dtypes[column], table.labels.get(column)
        if labels and is_ordered(dtype):
            found[column] = True
        elif guess and not isinstance(dtype, pd.CategoricalDtype):
            are_numbers = labels is None or all(map(is_number, labels.spellings))
            if are_numbers and table.n_distinct[column] <= MAX_POINTS:
                found[column] = False
    return found


def _check_order(table: Table, column: int) -> None:
    """Refuse labels that are said to be ordinal, unless their sorted order is plainly meant."""
    labels = table.labels[column].spellings if column in table.labels else []
    if len(labels) <= 2 or is_ordered(table.dtypes[column]) or all(map(is_number, labels)):
        return
    grades = [_GRADE.fullmatch(label) for label in labels]
    numbers = [float(found[0]) for label in labels if (found := re.search(r"-?\d+\.?\d*", label))]
    are_graded = all(grades) and len({grade[1] for grade in grades if grade}) == 1
    if not (are_graded or (len(numbers) == len(labels) and np.all(np.diff(numbers) > 0))):
        raise ValueError(
            f"kinds calls {table.names[column]!r} ordinal, but its labels do not show their order: "
            f"{listing(labels, limit=6)}. Give it as pd.Categorical(column, labels, ordered=True), "
            "with the labels from lowest to highest."
        )


def is_ordered(dtype: object) -> bool:
    """Tell whether a dtype is an ordered category."""
    return bool(getattr(getattr(dtype, "pyarrow_dtype", dtype), "ordered", False))


def choose_families(
    values: np.ndarray, n_levels: np.ndarray, is_known: Mapping[int, bool], sample: Sample
) -> dict[int, Family]:
    """Return the families of the ordinal ones among some variables, whose codes are in order.

    ``is_known`` tells for each whether the user has said that it is ordinal.
    """
    variables, known = np.array(list(is_known)), np.array(list(is_known.values()))
    log_odds, is_bent = _weigh_order(values, n_levels, variables.tolist(), sample)
    log_odds[is_bent] = -np.inf
    is_long = n_levels[variables] > MAX_REPEATED
    for group, prior in (~known & ~is_long, _SHORT_PRIOR), (~known & is_long, _LONG_PRIOR):
        log_odds[group] += _learn_prior(log_odds[group], *prior)
    chosen = known | (log_odds > 0)
    return {
        int(variable): _BENT if bent else _ORDINAL
        for variable, bent in zip(variables[chosen], is_bent[chosen], strict=True)
    }


def _learn_prior(log_factors: np.ndarray, n_ordinal: float, n_other: float) -> np.ndarray:
    """Return each column's prior log odds of being ordinal, given the others (variational EM)."""
    log_odds = np.full(len(log_factors), np.log(n_ordinal / n_other))
    for _ in range(20):
        shares = expit(log_factors + log_odds)
        total = n_ordinal + n_other + len(shares) - 1
        log_odds = logit((n_ordinal + shares.sum() - shares) / total)
    return log_odds


def _weigh_order(
    values: np.ndarray, n_levels: np.ndarray, variables: list[int], sample: Sample
) -> tuple[np.ndarray, np.ndarray]:
    """Return the log Bayes factors for order, and whether scores would miss a plain relation."""
    blocks = _blocks(values, n_levels, set(variables), sample)
    for_partners = dict.fromkeys(variables, 1)  # two ratings share their bends, as well as trends
    partners = [block[: for_partners.get(v)] for v, block in enumerate(blocks)]
    owners = np.repeat(np.arange(len(blocks)), [len(own) for own in partners])
    others, log_factors, is_bent = np.vstack(partners), [], []
    for batch in batches(variables, _BATCH_SIZE):
        products = np.vstack([blocks[v] for v in batch]) @ others.T
        stops = np.cumsum(n_levels[batch] - 1)[:-1]
        for variable, own in zip(batch, np.split(products**2 * sample.size, stops), strict=True):
            own, width = own[:, owners != variable], len(own) - 1
            along, across = own[0], own[1:].sum(axis=0)
            log_factors.append(_log_factor(along, across, width, sample.size) if width else 0.0)
            by_chance = chdtri(max(width, 1), 0.01 / (len(others) * len(variables)))
            notable = min(_NOTABLE_SHARE * along.max(initial=0), _NOTABLE**2 * sample.size)
            is_bent.append(np.any(across > np.maximum(along, max(by_chance, notable))))
    return np.array(log_factors), np.array(is_bent)


def _blocks(
    values: np.ndarray, n_levels: np.ndarray, ordered: set[int], sample: Sample
) -> list[np.ndarray]:
    """Return each variable's orthonormal columns, which are zero where it is missing."""
    weights, blocks = np.ones(len(values)) if sample.weights is None else sample.weights, []
    for variable, column in enumerate(values.T):
        own, column = weights * ~np.isnan(column), np.nan_to_num(column)
        own /= own.sum()
        if n_levels[variable]:
            codes = column.astype(np.intp)
            contrasts = trend_contrasts if variable in ordered else whitened_contrasts
            blocks.append(contrasts(np.bincount(codes, own)).T[:, codes] * np.sqrt(own))
        else:
            centred = (column - column @ own) * np.sqrt(own)
            blocks.append(centred[None] / np.linalg.norm(centred))
    return blocks


def _log_factor(along: np.ndarray, across: np.ndarray, width: int, size: float) -> float:
    """Weigh order against codes, given the chi-squared statistics of each partner.

    ``along`` has one degree of freedom, and ``across`` has ``width``.
    """
    related = min(2 / max(len(along), 1), 0.5)  # the prior share of partners
    closest = np.argsort(-(along + across))[:_N_PARTNERS]
    scales = size * _CORRELATIONS[:, None] ** 2

    def log_likelihood(stray: float) -> float:
        first, rest = scales * (1 - stray), scales * stray / width
        logs = along[closest] * first / (1 + first) + across[closest] * rest / (1 + rest)
        logs -= np.log1p(first) + width * np.log1p(rest)
        mixed = logsumexp(logs / 2, axis=0) + np.log(related / len(scales))
        return np.logaddexp(mixed, np.log1p(-related)).sum()

    return log_likelihood(_STRAY) - log_likelihood(width / (width + 1))
