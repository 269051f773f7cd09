"""Add to a node's summary what curves, products and the shape of its noise are worth.

The coefficients of a term have a normal prior, whose scale is zero or one of a few others. Terms
enter one at a time, the likeliest first, each with its Bayes factor given the parents' straight
lines and the terms before it. The terms that are left then count by the same average over scales.
All of that is Gaussian elimination on the Gram matrix.

A node that is not Gaussian is fitted again with the terms that its stand-in columns chose.
"""

import math
from typing import NamedTuple

import numpy as np

from skdag._families import GAUSSIAN, family_of
from skdag._families.cells import N_VARIANTS
from skdag._families.summary import EFFECTS, GAIN, VARIANTS, Fitter
from skdag._graph.parents import SIZE, Lists, index_of
from skdag._linear.gram import append_columns
from skdag._linear.lambdas import GramWork
from skdag._numba.compile import call, detached, subkernel
from skdag._numba.linalg import MIN_PIVOT, cholesky, log_det
from skdag._numba.structs import struct
from skdag._score.noise import N_BINS, log_ratios, noise_evidence
from skdag.data import Dataset

# The prior variance of a term's effect, over that of the noise.
_SCALES = (0.0, 0.02, 0.15, 1.5, 50.0)
_N_SCALES = len(_SCALES)
CURVE, PRODUCT, NOISE = range(3)
# Shares of the scales. The noise has two: normal, and any other shape.
NEUTRAL_SHARES = np.array([[0.6, 0.16, 0.12, 0.08, 0.04]] * 2 + [[0.5, 0.5, 0, 0, 0]])
_MAX_COLUMNS = 96  # of a node with its parents and their terms
_ROWS_PER_COLUMN = 4
_PILE = 0.2  # of the rows
_NOISE_ROWS = 2000  # more would make each slight misfit of the shapes decisive

# The rows of ``Forms.lists``.
_COLUMNS, _ELIMINATED, _IS_DONE, _TERMS, _PLACES, _WAITING, CHOSEN, _WIDENED = range(8)


def neutral_shares(has_noise: bool) -> np.ndarray:
    """Return the shares to start from, with or without noise that is not normal."""
    shares = NEUTRAL_SHARES.copy()
    shares[NOISE, :2] = shares[NOISE, :2] if has_noise else (1, 0)
    return shares


@struct
class Forms(NamedTuple):
    """A table's terms and their prior, and scratch space."""

    terms: Lists  # by their first owner; the item is their last owner
    variables: np.ndarray  # term ``t`` is the variables from ``[t]`` to ``[t + 1]``
    variances: np.ndarray  # by variable
    shares: np.ndarray  # laid out like ``NEUTRAL_SHARES``
    responsibilities: np.ndarray  # likewise; summed over all fits
    is_barred: np.ndarray  # by node: whether a Gaussian model of it keeps straight lines
    has_noise: np.ndarray  # by node: whether its noise may have any of the shapes
    ratios: np.ndarray  # of those
    matrices: np.ndarray
    lists: np.ndarray  # each row ends in its length, like a parent set
    rows: np.ndarray  # residuals and weights, and two rows of scratch

    @classmethod
    def allocate(cls, data: Dataset, shares: np.ndarray | None) -> "Forms":
        """List the terms. With no ``shares``, make no room to fit them."""
        firsts = np.array([term.owners[0] for term in data.terms], dtype=np.int64)
        lasts = np.array([term.owners[-1] for term in data.terms], dtype=np.int64)
        has_noise = shares is not None and shares[NOISE, 1] > 0
        room = 0 if shares is None else _MAX_COLUMNS
        return cls(
            Lists(firsts.searchsorted(np.arange(data.n_variables + 1)), lasts),
            np.array(data.term_starts),
            np.concatenate([np.zeros(data.n_variables), *(term.variances for term in data.terms)]),
            np.array(NEUTRAL_SHARES if shares is None else shares),
            np.zeros_like(NEUTRAL_SHARES),
            _have_piles(data) if room and len(data.codes) else np.zeros(data.n_nodes, dtype=bool),
            np.array([has_noise and family_of(data, v) is GAUSSIAN for v in range(data.n_nodes)]),
            np.array(log_ratios()) if has_noise else np.empty((0, N_BINS)),
            np.zeros((2, room, room)),
            np.zeros((_WIDENED + 1, room + 2), dtype=np.int64),
            np.zeros((4, room and max(_NOISE_ROWS, EFFECTS + 2 * room))),
        )


def _have_piles(data: Dataset) -> np.ndarray:
    """Tell for each node whether it has no levels, but piles up at one value.

    The cell models bound the density of such structural zeros. Terms that fit the zeros would win
    by passing that bound, whichever way the arrows point.
    """
    rows = slice(None, None, max(data.n_rows // 200, 1))
    ordered = np.sort(data.unadjusted.design[data.starts[: data.n_nodes], rows])
    run = math.ceil(_PILE * ordered.shape[1])
    has_cells = [
        family_of(data, v).name not in ("categorical", "ordinal") for v in range(len(ordered))
    ]
    return (ordered[:, run:] == ordered[:, :-run]).any(axis=1) & has_cells


@subkernel
def _list_columns(work: GramWork, forms: Forms, node: int, parents: np.ndarray) -> tuple[int, int]:
    """List the columns of the parents, of the terms that have room, and of the node.

    Return where the first and the last of these end, or zeros if not even the parents have room.
    """
    columns, terms = forms.lists[_COLUMNS], forms.lists[_TERMS]
    size, room = 0, min(_MAX_COLUMNS, len(work.factor)) - work.starts[node + 1] + work.starts[node]
    for index in range(parents[SIZE]):
        if size + work.starts[parents[index] + 1] - work.starts[parents[index]] > room:
            return 0, 0
        size = append_columns(work.starts, parents[index], columns, size)
    if room < 0:
        return 0, 0
    n_given, terms[SIZE] = size, 0
    room = min(room, int(work.sizes[0] / _ROWS_PER_COLUMN))
    for index in range(parents[SIZE]):
        owner = parents[index]
        for term in range(forms.terms.starts[owner], forms.terms.starts[owner + 1]):
            width = forms.variables[term + 1] - forms.variables[term]
            if size + width <= room and index_of(parents, forms.terms.items[term]) >= 0:
                terms[terms[SIZE]], forms.lists[_PLACES, terms[SIZE]] = term, size
                terms[SIZE] += 1
                for variable in range(forms.variables[term], forms.variables[term + 1]):
                    size = append_columns(work.starts, variable, columns, size)
    return n_given, append_columns(work.starts, node, columns, size)


@subkernel
def _eliminate(forms: Forms, pivot: int, ridge: float, size: int) -> None:
    """Take one column out of those that are left. Its own row then stays as it is."""
    matrix, done, is_done = forms.matrices[0], forms.lists[_ELIMINATED], forms.lists[_IS_DONE]
    matrix[pivot, pivot] += ridge
    if matrix[pivot, pivot] < 2 * MIN_PIVOT:
        return
    done[done[SIZE]], is_done[pivot] = pivot, 1
    done[SIZE] += 1
    for row in range(size):
        if not is_done[row]:
            weight = matrix[row, pivot] / matrix[pivot, pivot]
            for column in range(size):
                matrix[row, column] -= weight * matrix[pivot, column]


@subkernel
def _kind(forms: Forms, term: int) -> int:
    owner = forms.terms.items[term]
    return CURVE if forms.terms.starts[owner] <= term else PRODUCT


@subkernel
def _weigh_term(
    forms: Forms, index: int, n_rows: float, first: int, size: int
) -> tuple[float, int, float]:
    """Return a term's log Bayes factor, its likeliest scale, and the Occam factor of that.

    The node's columns run from ``first`` to ``size``. ``rows[2]`` gets the scales' probabilities.
    """
    matrix, block, values = forms.matrices[0], forms.matrices[1], forms.rows[2]
    term, place = forms.lists[_TERMS, index], forms.lists[_PLACES, index]
    variable, kind = forms.variables[term], _kind(forms, term)
    best, before, cost = 0, 0.0, 0.0
    for scale in range(_N_SCALES):
        width = forms.variables[term + 1] - variable if scale else 0
        count, ridges = width + size - first, 1.0
        for row in range(count):
            source = place + row if row < width else first + row - width
            for column in range(row + 1):
                other = place + column if column < width else first + column - width
                block[row, column] = matrix[source, other]
            if row < width:
                ridge = 1 / (n_rows * _SCALES[scale] * forms.variances[variable + row])
                block[row, row] += ridge
                ridges *= ridge
        cholesky(block, count)
        left = log_det(block, width, count)
        before = before if scale else left
        occam = (size - first) / 2 * (math.log(ridges) - log_det(block, 0, width))
        occam += math.log(forms.shares[kind, scale])
        values[scale] = n_rows / 2 * (before - left) + occam
        if values[scale] >= values[best]:
            # Shrinking takes about half a nat a coefficient from the likelihood of a free fit.
            best, cost = scale, occam - width * (size - first) / 2
    largest, total = values[best], 0.0
    for scale in range(_N_SCALES):
        values[scale] = math.exp(values[scale] - largest)
        total += values[scale]
    for scale in range(_N_SCALES):
        values[scale] /= total
    return largest + math.log(total), best, cost


@subkernel
def _add_terms(forms: Forms, n_rows: float, first: int, size: int) -> tuple[float, float]:
    """Eliminate the terms that pay, and list them.

    Return the log Bayes factor of all terms, and what it would be if the chosen ones added no
    likelihood.
    """
    terms, waiting, chosen = forms.lists[_TERMS], forms.lists[_WAITING], forms.lists[CHOSEN]
    for index in range(terms[SIZE]):
        waiting[index] = 1
    total = costs = 0.0
    has_choice = terms[SIZE] > 1
    for _ in range(terms[SIZE]):
        best, largest = -1, -math.inf
        for index in range(terms[SIZE]):
            if waiting[index] and (has_choice or best < 0):
                value = _weigh_term(forms, index, n_rows, first, size)[0] if has_choice else 0.0
                if best < 0 or value > largest:
                    best, largest = index, value
        value, scale, cost = _weigh_term(forms, best, n_rows, first, size)
        term, waiting[best] = terms[best], 0
        kind, has_choice = _kind(forms, term), has_choice and scale > 0
        for each in range(_N_SCALES):
            forms.responsibilities[kind, each] += forms.rows[2, each]
        total, costs = total + value, costs + cost
        if scale > 0:
            if index_of(chosen, term) < 0:
                chosen[chosen[SIZE]] = term
                chosen[SIZE] += 1
            for offset in range(forms.variables[term + 1] - forms.variables[term]):
                variance = _SCALES[scale] * forms.variances[forms.variables[term] + offset]
                _eliminate(
                    forms, forms.lists[_PLACES, best] + offset, 1 / (n_rows * variance), size
                )
    return total, costs


@subkernel
def _weigh_noise(fitter: Fitter, forms: Forms, size: int) -> float:
    """Return the log Bayes factor of the noise's shape, given the eliminated columns."""
    matrix, done, weights = forms.matrices[0], forms.lists[_ELIMINATED], forms.rows[2]
    n_rows = len(fitter.rows.weights)
    step = (n_rows + _NOISE_ROWS - 1) // _NOISE_ROWS
    residuals = forms.rows[0, : n_rows // step]
    values = fitter.rows.predictors[forms.lists[_COLUMNS, size - 1]]
    for row in range(len(residuals)):
        residuals[row] = values[np.uint64(row * step)]
        forms.rows[1, row] = fitter.rows.weights[np.uint64(row * step)]
    for index in range(done[SIZE] - 1, -1, -1):  # back substitution
        pivot = done[index]
        weight = matrix[pivot, size - 1]
        for later in range(index + 1, done[SIZE]):
            weight -= matrix[pivot, done[later]] * weights[later]
        weight = weights[index] = weight / matrix[pivot, pivot]
        values = fitter.rows.predictors[forms.lists[_COLUMNS, pivot]]
        if step == 1:  # which vectorises
            for row in range(len(residuals)):
                residuals[row] -= weight * values[row]
        else:
            for row in range(len(residuals)):
                residuals[row] -= weight * values[np.uint64(row * step)]
    evidence = noise_evidence(residuals, forms.rows[1], forms.ratios, forms.rows[3])
    normal, other = math.log(forms.shares[NOISE, 0]), math.log(forms.shares[NOISE, 1]) + evidence
    total = np.logaddexp(normal, other)
    forms.responsibilities[NOISE, 0] += math.exp(normal - total)
    forms.responsibilities[NOISE, 1] += math.exp(other - total)
    return total


@subkernel
def _widen(forms: Forms, parents: np.ndarray) -> None:
    """List the parents followed by the variables of the chosen terms."""
    chosen, widened, count = forms.lists[CHOSEN], forms.lists[_WIDENED], parents[SIZE]
    for index in range(count):
        widened[index] = parents[index]
    for index in range(chosen[SIZE]):
        for variable in range(forms.variables[chosen[index]], forms.variables[chosen[index] + 1]):
            widened[count] = variable
            count += 1
    widened[SIZE] = count


@subkernel
def _weigh_cells(summary: np.ndarray, loss: float, refitted: np.ndarray) -> bool:
    """Average each cell model on straight lines, which costs ``loss``, and with the chosen terms.

    Slopes that differ by cell can pass for a curve, so the two Bayes factors must not be added.
    Tell whether the best model has the terms.
    """
    best_straight, best_widened = -math.inf, 0.0
    for place in range(VARIANTS, VARIANTS + N_VARIANTS):
        straight = summary[place] + loss
        best_straight, best_widened = (
            max(best_straight, straight),
            max(best_widened, refitted[place]),
        )
        summary[place] = np.logaddexp(straight, refitted[place])
    return best_widened > best_straight


@detached
def add_forms(
    work: GramWork,
    fitter: Fitter,
    forms: Forms,
    summarizer: int,
    node: int,
    parents: np.ndarray,
    summary: np.ndarray,
) -> float:
    """Amend the summary of a node's straight lines, and list the terms that it chooses."""
    columns, chosen = forms.lists[_COLUMNS], forms.lists[CHOSEN]
    chosen[SIZE] = 0
    if forms.is_barred[node] and not fitter.reads_rows[node]:
        return 0.0
    n_given, size = _list_columns(work, forms, node, parents)
    is_gaussian, n_terms = not fitter.reads_rows[node], forms.lists[_TERMS, SIZE]
    has_noise = forms.has_noise[node]
    # Where tables stand in for a logit they get no terms, since indicators bend with any cause.
    if size == 0 or not (n_terms or has_noise) or summary[GAIN] == -math.inf:
        return 0.0
    first = size - work.starts[node + 1] + work.starts[node]
    total = costs = 0.0
    for stratum in range(len(work.sizes)):
        for row in range(size):
            forms.lists[_IS_DONE, row] = 0
            for column in range(row + 1):
                value = work.grams[stratum, columns[row], columns[column]]
                forms.matrices[0, row, column] = forms.matrices[0, column, row] = value
        forms.lists[_ELIMINATED, SIZE] = 0
        for pivot in range(n_given):
            _eliminate(forms, pivot, 0.0, size)
        own = _add_terms(forms, work.sizes[stratum], first, size)
        total, costs = total + own[0], costs + own[1]

    refitted, all_straight = forms.rows[3], n_terms * math.log(forms.shares[CURVE, 0])
    if is_gaussian:
        noise = _weigh_noise(fitter, forms, size) if has_noise else 0.0
        if chosen[SIZE] and summary[VARIANTS] > -math.inf:
            _widen(forms, parents)
            call(summarizer, (work, fitter, node, forms.lists[_WIDENED], refitted))
            chosen[SIZE] *= _weigh_cells(summary, all_straight - total, refitted)
        summary[GAIN] += total + noise
        for variant in range(N_VARIANTS):  # the cell models explain heavy tails in their own way
            summary[VARIANTS + variant] -= noise
    elif chosen[SIZE]:
        _widen(forms, parents)
        call(summarizer, (work, fitter, node, forms.lists[_WIDENED], refitted))
        with_terms = refitted[GAIN] + costs
        straight = summary[GAIN] + all_straight
        chosen[SIZE] *= with_terms > straight
        summary[GAIN] = np.logaddexp(straight, with_terms)
    else:
        summary[GAIN] += total
    return total
