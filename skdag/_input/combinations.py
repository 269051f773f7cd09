"""Find columns that are linear combinations of others, up to rounding: totals, means, shares.

Given its parts, such a column is independent of everything, so it would stand in for any of them
and turn their arrows round. It is left out of the model instead. The relation itself does not say
which column that is, since ``a = total - b - c`` fits as well as ``total = a + b + c``.
"""

from collections.abc import Collection
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
from scipy.stats import iqr

from skdag._input.collinear import MAX_UNEXPLAINED, SPARE_ROWS, propose, standardize
from skdag._input.copies import log_arrangements
from skdag._input.rounding import relation_steps
from skdag._input.table import Table

_MAX_ROWS = 5000  # on which a relation is checked
_MIN_T = 4  # of a coefficient that belongs to a relation
_MAX_MIXED = 30  # a longer relation of mixed signs is the trace of a projection, not a formula
_MAX_RIVALS, _N_NEIGHBORS = 16, 12  # in the comparison of graphs


@dataclass(frozen=True)
class Combination:
    """A column as ``intercept + slopes @ sources``."""

    sources: list[int]
    slopes: np.ndarray
    intercept: float
    is_whole: bool

    def predict(self, numbers: np.ndarray) -> np.ndarray:
        cells = self.intercept + self.slopes @ numbers[self.sources]
        return np.round(cells) if self.is_whole else cells


def find_combinations(
    table: Table, columns: np.ndarray, causes: Collection[int]
) -> dict[int, Combination]:
    """Return a formula for each derived column. One may use a column that comes later here.

    ``columns`` hold numbers and are in the order of the table. ``causes`` are kept if possible.
    """
    found: dict[int, Combination] = {}
    tried = set()
    while len(columns) > 1:
        n_before = len(found)
        for proposed in propose(table.numbers, columns):
            members = frozenset(proposed.tolist())
            if members in tried or not members.isdisjoint(found):
                continue
            tried.add(members)
            if relation := _verify(table, proposed):
                others = np.setdiff1d(columns, [*found, *relation])
                derived = _choose_derived(table, relation, others, causes)
                found[derived] = _formula(table, relation, derived)
        if len(found) == n_before:
            break
        columns = np.setdiff1d(columns, list(found))
    return found


def _complete_cells(table: Table, columns: np.ndarray | list[int]) -> np.ndarray:
    cells = table.numbers[columns]
    rows = np.flatnonzero(~np.isnan(cells).any(axis=0))
    return cells[:, rows[:: len(rows) // _MAX_ROWS + 1]]


def _verify(table: Table, members: np.ndarray) -> dict[int, float]:
    """Return the weights of a sum of columns that only rounding moves, or nothing."""
    while True:
        cells = _complete_cells(table, members)
        n_spare = cells.shape[1] - len(members)
        if len(members) < 2 or n_spare < SPARE_ROWS:
            return {}
        values, scales = standardize(cells)
        inverse = np.linalg.pinv(values[:-1].T, rcond=1e-10)
        weights = np.append(-inverse @ values[-1], 1)
        errors = weights @ values
        noise = errors @ errors / n_spare
        squared_t = weights[:-1] ** 2 / ((noise + 1e-24) * np.vecdot(inverse, inverse) + 1e-300)
        if squared_t.min() > _MIN_T**2:
            break
        members = np.delete(members, squared_t.argmin())

    reach = np.abs(weights)[:, None] * (relation_steps(cells) / scales[:, None] / 2) + 1e-13
    variances, bounds = np.sum(reach**2, axis=0) / 3, reach.sum(axis=0)  # of uniform errors
    degrees = n_spare * variances.mean() ** 2 / np.mean(variances**2)
    allowance = 1 + 4 * np.sqrt(2 / degrees)  # four standard errors of a variance
    is_bounded = np.all(np.abs(errors) <= allowance * np.maximum(bounds, bounds.mean()))
    if noise > allowance * variances.mean() or not is_bounded or not values.any(axis=1).all():
        return {}
    # Spreads that neither one huge cell nor a common value can decide.
    spreads = np.minimum([iqr(np.unique(own)) for own in cells] / scales, 1)
    unexplained = (noise + 1e-24) / max(np.max((weights * spreads) ** 2), 1e-30)
    weights *= scales.max() / scales
    if unexplained < MAX_UNEXPLAINED and _is_formula(cells, weights, unexplained, len(table.names)):
        return dict(sorted(zip(members.tolist(), weights, strict=True)))
    return {}


def _is_formula(cells: np.ndarray, weights: np.ndarray, unexplained: float, width: int) -> bool:
    """Tell a formula from chance, which relates sparse columns and any columns in few rows."""
    size = len(weights)
    if size > _MAX_MIXED and 1 < np.count_nonzero(weights > 0) < size - 1:
        return False
    n_spare = np.unique(cells, axis=1).shape[1] - size
    is_plain_sum = np.allclose(np.abs(weights), abs(weights[0]), atol=0)
    surprise = min(
        max(log_arrangements(np.unique_counts(own).counts) for own in cells),
        -(cells.shape[1] - size) / 2 * np.log(unexplained),
    )
    is_tested = n_spare >= (1 if is_plain_sum else SPARE_ROWS)
    return bool(is_tested and surprise > np.log(1000) + size * np.log(width))


def _choose_derived(
    table: Table, relation: dict[int, float], others: np.ndarray, causes: Collection[int]
) -> int:
    """Return the column that was most likely computed from the rest.

    A total or a mean has a sign of its own, and parts that do not cancel each other. Failing that,
    leaving out the wrong column takes more edges to explain the rest. Computed columns also tend
    to come last, or else first, which decides where the data cannot.
    """
    members, weights = np.array(list(relation)), np.array(list(relation.values()))
    rows = np.flatnonzero(~np.isnan(table.numbers[members]).any(axis=0))
    rows = rows[:: len(rows) // _MAX_ROWS + 1]
    own = standardize(table.numbers[np.ix_(members, rows)])[0]
    is_last = members == members[-1]
    is_total = np.array([np.count_nonzero(weights * weight > 0) == 1 for weight in weights])
    accord = _accord(own[~is_total]) if len(members) > 2 else 0.0
    may_be_difference = len(members) == 3 and np.allclose(
        np.abs(weights), abs(weights[0]), rtol=0.05
    )
    is_plain = is_total & (accord > (_MIN_T if may_be_difference else -_MIN_T))
    is_plain |= is_total & is_last & (accord > -_MIN_T or not may_be_difference)

    # In margins of edges. A change score is a part of the later measurement as far as data show.
    priors = np.where(is_plain, np.inf, 2 * is_last + (members == members[0]) * may_be_difference)
    ranked = np.lexsort((-members, -priors)).tolist()
    rivals = [k for k in ranked if members[k] not in causes] or ranked
    if is_plain[rivals[0]] or len(members) > _MAX_RIVALS:
        return int(members[rivals[0]])

    rest = standardize(table.numbers[np.ix_(others, rows)])[0]
    closeness = np.abs(rest @ own.T).max(axis=1) / np.sqrt(len(rows))
    near = np.argsort(-closeness)[: min(_N_NEIGHBORS, len(rows) // 10)]
    values = np.vstack([own, rest[near[closeness[near] > _MIN_T]]])
    costs = np.array([_count_edges(np.delete(values, k, axis=0)) for k in rivals])
    # A dense graph hints at a hidden factor, for which a wrong choice can be the better proxy.
    # Shares, though, are dense by themselves, and the last is no more computed than the first.
    are_shares = np.all(weights * weights[0] > 0) and _accord(own[:-1]) < 0
    margin = 0.25 if are_shares else max(0.75, costs.min() / 3)
    return int(members[rivals[np.argmin(costs - margin * priors[rivals])]])


def _accord(values: np.ndarray) -> float:
    """Return about the z-score of the mean correlation between standardised columns."""
    size, n_rows = values.shape
    return float(np.sum(values.sum(axis=0) ** 2 - size) / (size * np.sqrt(2 * n_rows)))


def _count_edges(values: np.ndarray) -> float:
    """Count the edges of a sparse DAG, by taking off one likely sink after another.

    A sink's parents are its neighbours in the precision matrix, and without it they lose their
    links to each other. A link counts in full once it passes twice the BIC's penalty.
    """
    size, n_rows = values.shape

    def links(precision: np.ndarray) -> np.ndarray:
        diagonal = np.diag(precision)
        squares = n_rows * precision**2 / np.outer(diagonal, diagonal)
        return np.minimum(squares / (2 * np.log(n_rows)), 1) ** 2 - np.eye(len(precision))

    def without(precision: np.ndarray, k: int) -> np.ndarray:
        rest = precision - np.outer(precision[k], precision[k]) / precision[k, k]
        return np.delete(np.delete(rest, k, axis=0), k, axis=1)

    precision, total = np.linalg.inv(values @ values.T / n_rows + 1e-6 * np.eye(size)), 0.0
    while len(precision) > 1:
        degrees = links(precision).sum(axis=1)
        rests = [without(precision, k) for k in range(len(precision))]
        sink = np.argmin(degrees * 1.001 + [links(rest).sum() / 2 for rest in rests])
        precision, total = rests[sink], total + degrees[sink]
    return total


def _formula(table: Table, relation: dict[int, float], derived: int) -> Combination:
    """Solve a relation for one column, in simple fractions if they fit as well."""
    sources = [column for column in relation if column != derived]
    cells = _complete_cells(table, [*sources, derived])
    parts, target = cells[:-1], cells[-1]
    slopes = np.array([-relation[source] / relation[derived] for source in sources])
    limit = max(len(sources), 10)
    simple = np.array([float(Fraction(slope).limit_denominator(limit)) for slope in slopes])
    fitted, plain = (
        np.abs(e - e.mean()).mean() for e in target - np.array([slopes, simple]) @ parts
    )
    floor = 1e-12 * np.abs(target).mean()
    if plain <= fitted * (1 + 4 * len(cells) / len(target)) + floor:
        slopes = simple
    intercept = np.mean(target - slopes @ parts)
    if abs(intercept - np.round(intercept)) <= 5 * fitted / np.sqrt(len(target)) + floor:
        intercept = np.round(intercept)
    return Combination(sources, slopes, intercept, bool(np.all(cells == np.round(cells))))
