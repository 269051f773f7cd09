"""One node's regression on its parents and its siblings, given the rest of the diagram.

This is the step of residual iterative conditional fitting (Drton, Eichler and Richardson, 2009).
With all other nodes' coefficients held fixed, a node's likelihood is that of a regression on its
parents and on one *pseudo-variable* for each sibling: the part of the sibling's error that the
other errors leave unexplained. Only those of the sibling's own siblings are taken out here, which
keeps the step local. An error two steps away would enter with the product of two correlations.

Errors and pseudo-variables are combinations of design columns, so the Gram matrix is enough.
"""

from typing import NamedTuple

import numpy as np

from skdag._confounding.diagram import CHILD, PARENT, SIBLING, Slots
from skdag._linear.gram import factorize
from skdag._numba.compile import subkernel
from skdag._numba.linalg import cholesky, invert, log_det
from skdag._numba.structs import struct


@struct
class Errors(NamedTuple):
    """Each node's error, as a combination of its own design columns and its parents'."""

    n_terms: np.ndarray  # by node
    columns: np.ndarray  # [node, term]
    weights: np.ndarray  # [column of the node, term]


@struct
class Local(NamedTuple):
    """The regressors that one node may choose from. A row is a combination of design columns."""

    gram: np.ndarray  # of the design
    starts: np.ndarray
    counts: np.ndarray  # of the rows and of the design columns in use
    used: np.ndarray  # those design columns
    places: np.ndarray  # of each design column among them, or -1
    rows: np.ndarray  # [row, place]. The node's own columns come first.
    first_rows: np.ndarray  # [mark, slot]
    products: np.ndarray  # of the rows
    chosen: np.ndarray  # rows
    factors: np.ndarray  # two square matrices
    image: np.ndarray  # of one row under the Gram matrix

    @classmethod
    def allocate(cls, gram: np.ndarray, starts: np.ndarray, slots: Slots) -> "Local":
        """Make room for each neighbour as a parent, as a sibling, and as a sibling's sibling."""
        widths = np.diff(starts)
        totals = np.cumulative_sum(widths[slots.neighbors.items], include_initial=True)
        size = np.diff(totals[slots.neighbors.starts]).max() + widths.max()
        return cls(
            gram,
            starts,
            counts=np.zeros(2, dtype=np.int64),
            used=np.zeros(len(gram), dtype=np.int64),
            places=np.full(len(gram), -1),
            rows=np.zeros((3 * size, len(gram))),
            first_rows=np.zeros((CHILD, len(slots.mirrors)), dtype=np.int64),
            products=np.zeros((2 * size, 2 * size)),
            chosen=np.zeros(size, dtype=np.int64),
            factors=np.zeros((2, size, size)),
            image=np.zeros(len(gram)),
        )


@subkernel
def _place(local: Local, column: int) -> int:
    if local.places[column] < 0:
        local.places[column], local.used[local.counts[1]] = local.counts[1], column
        local.counts[1] += 1
    return local.places[column]


@subkernel
def _write_variable(local: Local, variable: int, row: int) -> int:
    for column in range(local.starts[variable], local.starts[variable + 1]):
        local.rows[row, _place(local, column)] = 1.0
        row += 1
    return row


@subkernel
def _write_error(local: Local, errors: Errors, node: int, row: int) -> int:
    for column in range(local.starts[node], local.starts[node + 1]):
        for term in range(errors.n_terms[node]):
            local.rows[row, _place(local, errors.columns[node, term])] = errors.weights[
                column, term
            ]
        row += 1
    return row


@subkernel
def _clear(local: Local, first: int, stop: int) -> None:
    for row in range(first, stop):
        for place in range(local.counts[1]):
            local.rows[row, place] = 0.0


@subkernel
def _multiply(local: Local, first: int, stop: int, out: np.ndarray) -> None:
    """Write the covariances of some rows."""
    rows, image, used, n_used = local.rows, local.image, local.used, local.counts[1]
    for one in range(first, stop):
        for place in range(n_used):
            image[place] = 0.0
        for term in range(n_used):
            weight = rows[one, term]
            if weight != 0:
                for place in range(n_used):
                    image[place] += weight * local.gram[used[term], used[place]]
        for other in range(first, one + 1):
            total = 0.0
            for place in range(n_used):
                total += image[place] * rows[other, place]
            out[one - first, other - first] = out[other - first, one - first] = total


@subkernel
def _write_pseudo_variable(
    local: Local, errors: Errors, slots: Slots, marks: np.ndarray, slot: int, row: int
) -> int:
    sibling = slots.neighbors.items[slot]
    width = local.starts[sibling + 1] - local.starts[sibling]
    first = stop = row + width  # of the scratch rows
    for other in range(slots.neighbors.starts[sibling], slots.neighbors.starts[sibling + 1]):
        if marks[other] == SIBLING and other != slots.mirrors[slot]:
            stop = _write_error(local, errors, slots.neighbors.items[other], stop)
    if stop == first:
        return _write_error(local, errors, sibling, row)
    stop = _write_error(local, errors, sibling, stop)
    whitener, size = local.factors[0], stop - first
    _multiply(local, first, stop, whitener)
    cholesky(whitener, size)
    invert(whitener, size)
    for own in range(width):
        for term in range(size - width + own + 1):
            weight = whitener[size - width + own, term]
            for place in range(local.counts[1]):
                local.rows[row + own, place] += weight * local.rows[first + term, place]
    _clear(local, first, stop)
    return first


@subkernel
def visit(local: Local, errors: Errors, slots: Slots, marks: np.ndarray, node: int) -> None:
    """Set out the regressors of a node."""
    _clear(local, 0, local.counts[0])
    for place in range(local.counts[1]):
        local.places[local.used[place]] = -1
    local.counts[1] = 0
    row = _write_variable(local, node, 0)
    for slot in range(slots.neighbors.starts[node], slots.neighbors.starts[node + 1]):
        if marks[slot] != CHILD:
            local.first_rows[PARENT, slot] = row
            row = _write_variable(local, slots.neighbors.items[slot], row)
            if slots.allowed[slot] >> SIBLING & 1:
                local.first_rows[SIBLING, slot] = row
                row = _write_pseudo_variable(local, errors, slots, marks, slot, row)
    local.counts[0] = row
    _multiply(local, 0, row, local.products)


@subkernel
def _choose(local: Local, slots: Slots, marks: np.ndarray, node: int, mark: int, size: int) -> int:
    """List the rows of the neighbours with a mark after the first ``size``. Return the new size."""
    for slot in range(slots.neighbors.starts[node], slots.neighbors.starts[node + 1]):
        if marks[slot] == mark:
            other = slots.neighbors.items[slot]
            for offset in range(local.starts[other + 1] - local.starts[other]):
                local.chosen[size] = local.first_rows[mark, slot] + offset
                size += 1
    return size


@subkernel
def _choose_own(local: Local, node: int, size: int) -> int:
    for row in range(local.starts[node + 1] - local.starts[node]):
        local.chosen[size] = row
        size += 1
    return size


@subkernel
def measure_siblings(
    local: Local, slots: Slots, marks: np.ndarray, node: int, gains: np.ndarray
) -> None:
    """Write to its slot what each sibling adds, in turn, to the log-likelihood of one row."""
    n_given = _choose(local, slots, marks, node, PARENT, 0)
    size = _choose(local, slots, marks, node, SIBLING, n_given)
    factorize(local.products, local.chosen, size, local.factors[0])
    width = _choose_own(local, node, n_given) - n_given
    size = _choose(local, slots, marks, node, SIBLING, n_given + width)
    factorize(local.products, local.chosen, size, local.factors[1])
    first = n_given
    for slot in range(slots.neighbors.starts[node], slots.neighbors.starts[node + 1]):
        if marks[slot] == SIBLING:
            other = slots.neighbors.items[slot]
            stop = first + local.starts[other + 1] - local.starts[other]
            given_node = log_det(local.factors[1], first + width, stop + width)
            gains[slot] = (log_det(local.factors[0], first, stop) - given_node) / 2
            first = stop


@subkernel
def refit(local: Local, errors: Errors, slots: Slots, marks: np.ndarray, node: int) -> None:
    """Estimate the coefficients of the node's parents, and with them its error."""
    n_given = _choose(local, slots, marks, node, PARENT, 0)
    n_regressors = _choose(local, slots, marks, node, SIBLING, n_given)
    size, whitener = _choose_own(local, node, n_regressors), local.factors[0]
    factorize(local.products, local.chosen, size, whitener)
    invert(whitener, size)
    term = 0
    for index in range(size):
        if n_given <= index < n_regressors:
            continue
        place = 0
        while local.rows[local.chosen[index], place] == 0:  # the row is one design column
            place += 1
        errors.columns[node, term] = local.used[place]
        for own in range(n_regressors, size):
            column = local.starts[node] + own - n_regressors
            errors.weights[column, term] = whitener[own, index] if index <= own else 0.0
        term += 1
    errors.n_terms[node] = term
