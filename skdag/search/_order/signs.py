"""Look at the residuals of a linear graph for curves, interactions and noise that is not normal.

The look must cost next to nothing, and find nothing in a table that is linear. So a product of
single-precision matrices, on some of the rows, names a few suspects, and each is then tested
properly. The look only opens the wider model: the full score decides what to use of it.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.special import chdtrc, chdtri

from skdag._families import GAUSSIAN, family_of
from skdag._families.multinomial import fit_multinomial
from skdag._graph.sparse import from_arrows, parent_lists, to_arrows
from skdag._linear.shapes import CLIP, shape_statistic, spaced_rows, standardize
from skdag._parallel import batches
from skdag._score.space import parent_tuples, to_dag
from skdag._score.variants import choose_models
from skdag.data import Dataset
from skdag.data._terms import Owners

_LEVEL = 1e-3  # the chance that a linear Gaussian table shows one of the signs
_MIN_ROWS = 30
_MAX_COLUMNS = 5000  # past which a second, wider Gram matrix would take too much memory
_MAX_CURVES = 400
_MAX_TRIPLE_NODES, _MAX_TRIPLE_COLUMNS = 128, 400
_MAX_PRODUCT_COLUMNS, _MAX_TRIPLES = 16, 30
_FEW_ROWS, _MANY_ROWS = 300, 20_000
_PAIR_BUDGET, _TRIPLE_BUDGET = 4e8, 1e8  # multiplications
_N_SUSPECTS = 6
_LENIENCY = 0.7  # the share of the test's critical value that makes a suspect worth testing
_HINTS_PER_NODE = 5


class Signs(NamedTuple):
    """What a table shows beyond straight lines and normal noise."""

    terms: list[Owners]
    hints: csr_array  # for pairs that may be joined by a term, the correlation that shows it
    triples: list[tuple[int, ...]]  # nodes of which any one may depend on the others' product
    has_noise: bool


def look(data: Dataset, graph: np.ndarray) -> Signs | None:
    """Return the signs in the residuals of a graph, or None if there are none."""
    if not _has_room(data) or data.sample.autocorrelation:  # unrelated series bend with each other
        return None
    residuals = _Residuals(data, graph)
    has_curves, has_noise = residuals.show_curves(), residuals.show_noise()
    # Left out, the product of two known parents could pass for a curve in the other direction.
    triples = residuals.find_triples(only_hidden=not (has_curves or has_noise))
    if not (has_curves or has_noise or triples):
        return None
    strengths, terms = np.zeros((data.n_variables,) * 2, dtype=np.float32), set[Owners]()
    if has_curves:
        strengths[: data.n_nodes, residuals.continuous] = residuals.hint_at_curves()
        strongest = np.maximum(strengths.max(axis=0), strengths.max(axis=1))[residuals.continuous]
        ranked = residuals.continuous[np.argsort(-strongest, kind="stable")]
        terms.update((variable,) for variable in ranked[:_MAX_CURVES].tolist())
    for (a, b, c), strength in triples.items():
        strengths[[a, a, b], [b, c, c]] = strength
        terms.update([(a, b), (a, c), (b, c)])
    hints = csr_array(strengths)
    return Signs(sorted(terms), hints.maximum(hints.T), list(triples), has_noise)


def terms_in_use(data: Dataset, dag: csr_array) -> tuple[Owners, ...]:
    """Return the terms that the nodes of a graph choose.

    A warped parent is offered a curve without any sign. An effect that is linear on its own scale
    differs from a straight line in a few rows only, but by much.
    """
    arrows, offered = to_arrows(dag).tolist(), {term.owners for term in data.terms}
    warped = {parent for parent, _ in arrows}.intersection(
        data.raw_scales, _can_bend(data).tolist()
    )
    more = sorted({(parent,) for parent in warped} - offered)[: max(_MAX_CURVES - len(offered), 0)]
    if more and _has_room(data):
        data = data.with_terms(offered.union(more))
    if not data.terms:
        return ()
    arrows += [(v, node) for node, own in enumerate(data.instruments) for v in own]
    chosen = choose_models(data, from_arrows(arrows, data.n_variables)).terms.values()
    return tuple(sorted({data.terms[term].owners for own in chosen for term in own}))


def _ratings(data: Dataset) -> list[int]:
    return [v for v, family in data.families.items() if family.name == "ordinal"]


def _can_bend(data: Dataset) -> np.ndarray:
    """Return the nodes that may act by a curve.

    The trait behind a rating, or the rate behind a count, is estimated with the help of other
    columns. A curve would tell that help from the reading, and so predict those columns.
    """
    continuous = np.flatnonzero(data.n_levels[: data.n_nodes] == 0)
    return np.setdiff1d(continuous, [*_ratings(data), *data.restated, *data.given_values])


def _has_room(data: Dataset) -> bool:
    return data.size >= _MIN_ROWS and data.starts[-1] <= _MAX_COLUMNS and data.n_nodes > 1


class _Residuals:
    """The standardised residuals of each node's columns, in evenly spaced rows."""

    def __init__(self, data: Dataset, graph: np.ndarray) -> None:
        self.data, self.parents = data, parent_tuples(graph)
        self.children = parent_lists(to_dag(graph).T)
        self.continuous = _can_bend(data)
        self.owners = np.repeat(np.arange(data.n_nodes), data.widths[: data.n_nodes])
        self.rows = spaced_rows(data.n_rows, _MANY_ROWS)
        self.weights = data.row_weights[self.rows]
        self.size = self.weights.sum()
        design = data.design[:, self.rows].astype(np.float32)
        self.values = standardize(design[: len(self.owners)] - self._slopes() @ design)
        # An estimated rate or trait stands for the true one in correlations, not higher moments.
        self.is_near_estimate = np.isin(np.arange(data.n_nodes), [*data.restated, *_ratings(data)])
        joined = to_dag(graph)
        self.is_near_estimate |= (joined + joined.T) @ self.is_near_estimate
        self.values[self.is_near_estimate[self.owners]] = 0

    def _slopes(self) -> csr_array:
        """Regress each column on its node's parents, all regressions of one size at once."""
        data, by_size = self.data, dict[int, list[list[int]]]()
        for column, node in enumerate(self.owners.tolist()):
            given = data.columns(*self.parents[node]).tolist()
            by_size.setdefault(len(given), []).append([column, *given])
        entries, slopes = [], []
        for size, families in by_size.items():
            own, given = np.split(np.array(families), [1], axis=1)
            grams = data.gram[given[:, :, None], given[:, None]] + 1e-8 * np.eye(size)
            slopes.append(np.linalg.solve(grams, data.gram[own, given][..., None]).ravel())
            entries.append(np.column_stack([np.repeat(own, size), given.ravel()]))
        values = np.concatenate(slopes).astype(np.float32)
        return from_arrows(np.concatenate(entries), len(data.design), values)[: len(self.owners)]

    def _bends(self, variables: np.ndarray, rows: slice) -> np.ndarray:
        """Return the square and the cube of each variable, orthonormal to its line."""
        whole = self.data.unadjusted
        line = standardize(whole.design[:, self.rows][:, rows][whole.starts[variables]], np.inf)
        clipped = line.clip(-CLIP, CLIP)
        square = standardize(_without(clipped * clipped, line), np.inf)
        cube = _without(_without(clipped * clipped * clipped, line), square)
        return np.stack([square, standardize(cube, np.inf)])

    def _curve_shares(self, rows: slice) -> np.ndarray:
        """Return the share of each node's residual variance that each variable's bends explain."""
        bends, values = self._bends(self.continuous, rows), self.values[:, rows]
        shares = np.empty((len(values), len(self.continuous)), dtype=np.float32)
        for some in batches(np.arange(len(values)), 500):
            shares[some] = np.square(values[some] @ bends.mT).sum(axis=0) / values.shape[1] ** 2
        if len(shares) > self.data.n_nodes:
            shares = np.maximum.reduceat(shares, self.data.starts[: self.data.n_nodes])
        shares[self.continuous, np.arange(len(self.continuous))] = 0
        return shares

    def show_curves(self) -> bool:
        """Tell whether some node plainly bends with another."""
        n_pairs = len(self.values) * len(self.continuous)
        if not n_pairs:
            return False
        shares = self._curve_shares(self._affordable(_PAIR_BUDGET / (2 * n_pairs)))
        # The stand-in of another family bends even where its own model is straight.
        shares[list(self.data.families)] = 0
        level, best = _LEVEL / n_pairs, shares.max(axis=1)
        for node in np.argsort(-best, kind="stable")[:_N_SUSPECTS].tolist():
            other = int(self.continuous[shares[node].argmax()])
            bends = self._bends(np.array([other]), slice(None))[:, 0]
            share = np.square(self.values[self.owners == node] @ bends.T / bends.shape[1]).sum()
            is_suspect = share * self.size > _LENIENCY * chdtri(2, level)
            if is_suspect and self._p_value(node, [other], bends) < level:
                return True
        return False

    def hint_at_curves(self) -> np.ndarray:
        """Return, for each node's likeliest curved parents, the correlation that shows them."""
        shares = self._curve_shares(self._affordable(100 * _PAIR_BUDGET / len(self.values) ** 2))
        by_chance = chdtri(2, min(0.5 / len(self.continuous), 0.01)) / self.size
        least = np.sort(shares, axis=1)[:, -_HINTS_PER_NODE:][:, :1].clip(by_chance)
        return np.sqrt(shares * (shares >= least))

    def show_noise(self) -> bool:
        """Tell whether some residuals are plainly skewed, or have tails that are not normal.

        Next to a categorical node they are a mixture, which the node models already allow for.
        """
        data = self.data
        nodes = [
            node
            for node in self.continuous.tolist()
            if family_of(data, node) is GAUSSIAN
            and not self.is_near_estimate[node]
            and not (len(data.codes) and data.n_levels[self._neighbors(node)].any())
        ]
        if not (nodes and data.sample.is_independent):
            return False
        largest = shape_statistic(self.values[data.starts[nodes]]).max()
        return bool(largest * self.size > chdtri(2, _LEVEL / 10 / len(nodes)))

    def find_triples(self, only_hidden: bool) -> dict[tuple[int, ...], float]:
        """Return the nodes that depend on each other in threes, with their correlations."""
        n_columns = len(self.values)
        if not 3 <= self.data.n_nodes <= _MAX_TRIPLE_NODES or n_columns > _MAX_TRIPLE_COLUMNS:
            return {}
        values = self.values[:, self._affordable(_TRIPLE_BUDGET / (n_columns**3 / 3))]
        values, level = np.ascontiguousarray(values), _LEVEL / (n_columns**3 / 6)
        least = np.sqrt(_LENIENCY * chdtri(1, level) / self.size)
        suspects = []
        for first, node in enumerate(self.owners[:-2].tolist()):
            start = self.data.starts[node + 1]
            later = values[start:]
            moments = np.abs((later * values[first]) @ later.T)
            moments *= self.owners[start:, None] < self.owners[start:]
            if moments.size and moments.max() > least * values.shape[1]:
                for _ in range(1 if only_hidden else _N_SUSPECTS):
                    second, third = place = np.unravel_index(moments.argmax(), moments.shape)
                    if moments[place]:
                        suspects.append((moments[place], first, start + second, start + third))
                    moments[place] = 0

        found, n_failures = dict[tuple[int, ...], float](), 0
        for moment, *columns in sorted(suspects, reverse=True):
            if n_failures == _N_SUSPECTS or len(found) == _MAX_TRIPLES:
                break
            triple = tuple(self.owners[columns].tolist())
            # The screen's word is checked on all rows first, which is quicker than the test.
            if abs(self.values[columns].prod(axis=0).mean()) < least or triple in found:
                continue
            if self._acts_together(triple, level, only_hidden):
                found[triple] = float(moment) / values.shape[1]
            else:
                n_failures += 1
        return found

    def _acts_together(self, triple: tuple[int, ...], level: float, only_hidden: bool) -> bool:
        """Test each node for the others' product.

        With ``only_hidden``, or among levels, which have their tables, the graph must join it to
        neither of them.
        """
        data = self.data
        if np.sort(data.widths[list(triple)])[1:].prod() > _MAX_PRODUCT_COLUMNS:
            return False
        must_be_apart = only_hidden or data.n_levels[list(triple)].all()
        for node in triple:
            others = [other for other in triple if other != node]
            if not must_be_apart or set(others).isdisjoint(self._neighbors(node)):
                first, second = (data.unadjusted.block(other).T[:, self.rows] for other in others)
                products = (first[:, None] * second).reshape(-1, first.shape[1])
                if self._p_value(node, others, products) < level:
                    return True
        return False

    def _p_value(self, node: int, owners: list[int], features: np.ndarray) -> float:
        """Test features by a score test that allows for unequal variances (Wooldridge, 1990).

        It is given both ends' parents, and their categorical children, because the graph may have
        an arrow backwards, and a mixture of straight lines is a curve.
        """
        data, ends = self.data, [node, *owners]
        around = {v for end in ends for v in self._neighbors(end) if data.n_levels[v]}
        given = sorted(around.union(owners, *(self.parents[end] for end in ends)) - {node})
        predictors = np.vstack([np.ones(data.n_rows), data.block(*given).T, data.adjusters])
        if len(predictors) + len(features) > self.size / 2:
            return 1.0
        left, weights = data.block(node), self.weights
        if data.is_categorical(node) and node not in data.families:
            fit = fit_multinomial(data, node, given)
            left = left - np.exp(fit.log_probabilities(predictors[1:].T)) @ data.contrasts[node]
        predictors, both = predictors[:, self.rows], np.vstack([left.T[:, self.rows], features])
        weighted = predictors * weights
        gram = weighted @ predictors.T + 1e-8 * np.eye(len(predictors))
        both -= np.linalg.solve(gram, weighted @ both.T).T @ predictors
        width = left.shape[1]
        scores = (both[:width, None] * both[width:]).reshape(-1, len(weights))
        totals, spread = scores @ weights, (scores * weights) @ scores.T
        spread += 1e-8 * self.size * np.eye(len(totals))
        return float(chdtrc(len(totals), totals @ np.linalg.solve(spread, totals)))

    def _neighbors(self, node: int) -> list[int]:
        return [*self.parents[node], *self.children[node]]

    def _affordable(self, n_rows: float) -> slice:
        return spaced_rows(self.values.shape[1], max(n_rows, _FEW_ROWS))


def _without(columns: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Take out of each column the standardised one in the same row of ``others``."""
    return columns - (np.vecdot(columns, others) / columns.shape[1])[:, None] * others
