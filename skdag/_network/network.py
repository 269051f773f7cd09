"""The joint distribution of all variables, as a product of node models."""

from collections.abc import Iterator, Mapping
from typing import ClassVar, Self, cast

import numpy as np
from scipy.sparse import csr_array

from skdag._families.base import NodeModel, gather_inputs
from skdag._families.distributions import Distribution
from skdag._families.linear import LinearNode
from skdag._families.rates import counts_of
from skdag._graph.sparse import from_arrows, parent_lists, topological_order
from skdag._network.blanket import Blanket
from skdag._network.confounded import ConfoundedNode, fit_confounded, predicts_amounts
from skdag._network.frequencies import Frequencies
from skdag._network.residuals import draw_like, residual_quantiles, skewed_nodes
from skdag._network.terms import fit_node, terms_to_fit
from skdag._score.variants import choose_models
from skdag.data import Dataset

_SWEEPS_TO_SETTLE = 3


class _LeftOut:
    """Stands for the model of a variable that nothing asks about."""

    given: ClassVar[list[int]] = []

    def draw(self, data: Dataset, rng: np.random.Generator) -> Self:
        return self


_LEFT_OUT = cast(NodeModel, _LeftOut())


def with_depth(data: Dataset) -> Dataset:
    """Return the table as it was given, and the log depth as one more variable if it has reads."""
    whole = data.unadjusted
    return whole if data.depths is None else whole.with_variables(np.log(data.depths)[:, None])


class Network:
    """A model for each variable of ``data``, given its parents in ``graph``.

    ``graph`` runs over all variables, so it holds the arrows from instruments too. Covariates
    follow the variables, and are parents of every node. A sequencing depth is a hidden variable
    after those. Methods take and return encoded values of shape (n_rows, n_variables), with NaN
    for a missing cell. A network that only redraws cells can leave out the models of the variables
    that ``is_needed`` does not mark. ``pairs`` marks the nodes that share a hidden cause.
    """

    def __init__(
        self,
        data: Dataset,
        graph: csr_array,
        is_needed: np.ndarray | None = None,
        pairs: csr_array | None = None,
    ) -> None:
        whole = data.unadjusted
        covariates = list(range(data.n_variables, whole.n_variables))
        self.n_visible, reads = whole.n_variables, set(counts_of(data, reads_only=True))
        whole = with_depth(data)
        depth = list(range(self.n_visible, whole.n_variables))
        may_sample = is_needed is None
        if is_needed is None:
            is_needed = np.ones(data.n_variables, dtype=bool)
        else:
            graph = csr_array(graph.multiply(is_needed))
            graph.eliminate_zeros()
        choices, self.models = choose_models(data, graph), list[NodeModel]()
        lists, variants = parent_lists(graph), choices.variants
        terms = {node: terms_to_fit(data, node, lists[node], choices) for node in choices.terms}
        confounded = {}
        if pairs is not None and pairs.nnz:
            confounded = fit_confounded(whole, graph, pairs, covariates + depth, variants, terms)
        for node, parents in enumerate(lists[: data.n_nodes]):
            others = covariates if reads.isdisjoint([node, *parents]) else covariates + depth
            self.models.append(
                confounded.get(node)
                or fit_node(whole, node, parents, others, variants.get(node), terms.get(node, []))
                if is_needed[node]
                else _LEFT_OUT
            )
        self.models += [Frequencies(whole, v) for v in range(data.n_nodes, self.n_visible)]
        self.models += [LinearNode(whole, v, []) for v in depth]
        self.residuals = {
            node: residual_quantiles(self.models[node], whole, node)
            for node in (skewed_nodes(whole) if may_sample else ())
            if not self.models[node].is_discrete
        }
        arrows = [(v, child) for child, model in enumerate(self.models) for v in model.given]
        graph, data = from_arrows(arrows, whole.n_variables), whole
        self.children = parent_lists(graph.T)
        self.order = topological_order(graph)
        self.n_nodes = data.n_nodes
        self.means = np.where(data.n_levels > 0, 0.0, data.means)
        self.scales = np.where(data.n_levels > 0, 1.0, data.scales)

    def draw_parameters(self, data: Dataset, rng: np.random.Generator) -> None:
        """Replace each model by one draw from its posterior given ``data``, its training rows."""
        whole = with_depth(data)
        self.models = [model.draw(whole, rng) for model in self.models]

    def log_densities(self, values: np.ndarray, is_cut: np.ndarray | None = None) -> np.ndarray:
        """Return the log density of each row's observed nodes, given its instruments.

        Missing cells are integrated out by ``p(observed) = p(observed, guess) / p(guess |
        observed)``. The denominator is taken as a product over cells, which is exact unless one
        missing cell is in the Markov blanket of another. Cells that ``is_cut`` marks were set, and
        count only as causes.
        """
        table = self._standardize(values)
        missing = np.isnan(table)
        counted = self._informative(missing)
        if is_cut is not None:
            counted[: self.n_nodes] &= ~is_cut.T[: self.n_nodes]
        for heeded in [np.zeros_like(counted)] + [counted] * _SWEEPS_TO_SETTLE:
            for variable, rows, blanket in self._blankets(table, missing & counted, heeded):
                table[variable, rows] = blanket.best()

        total = np.zeros(len(values))
        for variable, rows, blanket in self._blankets(table, missing & counted, counted):
            total[rows] -= blanket.log_density(table[variable, rows])
        for variable, scale in enumerate(self.scales):
            is_node = variable < self.n_nodes
            rows = np.flatnonzero(counted[variable] & (missing[variable] | is_node))
            predicted = self._predict(variable, table, rows)
            total[rows] += predicted.log_density(table[variable, rows])
            if is_node and not predicts_amounts(self.models[variable]):
                total -= np.log(scale) * (counted[variable] & ~missing[variable])
        return total

    def sample(
        self, n_rows: int, fixed: Mapping[int, float | np.ndarray], rng: np.random.Generator
    ) -> np.ndarray:
        """Draw rows in which some variables are held at fixed values."""
        table, rows = np.empty((len(self.models), n_rows)), np.arange(n_rows)
        unset = np.empty_like(table) if fixed else table
        for variable in self.order:
            model = self.models[variable]
            tables = [table, unset] if isinstance(model, ConfoundedNode) else [table]
            predicted = model.predict(*(gather_inputs(model, own, rows) for own in tables))
            # Drawing for fixed variables too keeps the other draws the same for any `fixed`.
            own = self.residuals.get(variable)
            drawn = predicted.draw(rng) if own is None else draw_like(predicted, own, rng)
            table[variable] = unset[variable] = drawn
            if variable in fixed:
                table[variable] = (fixed[variable] - self.means[variable]) / self.scales[variable]
        return self._restore(table)

    def redraw(
        self, values: np.ndarray, missing: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """Return complete ``values`` after one Gibbs sweep over the cells marked ``missing``."""
        table = self._standardize(values)
        holes = np.isnan(table)
        table[holes], holes[: self.n_visible] = 0.0, missing.T
        for variable, rows, blanket in self._blankets(table, holes, self._informative(holes)):
            table[variable, rows] = blanket.draw(rng)
        return np.where(missing, self._restore(table), values)

    def _standardize(self, values: np.ndarray) -> np.ndarray:
        """Return one variable a row, with the hidden ones missing."""
        table = np.full((len(self.models), len(values)), np.nan)
        table[: self.n_visible] = values.T
        return (table - self.means[:, None]) / self.scales[:, None]

    def _restore(self, table: np.ndarray) -> np.ndarray:
        return (table.T * self.scales + self.means)[:, : self.n_visible]

    def _predict(self, variable: int, table: np.ndarray, rows: np.ndarray) -> Distribution:
        model = self.models[variable]
        return model.predict(gather_inputs(model, table, rows))

    def _informative(self, missing: np.ndarray) -> np.ndarray:
        """Mark the cells that are observed or have an observed descendant; others sum to one."""
        counted = ~missing
        for variable in reversed(self.order):
            counted[variable] |= counted[self.children[variable]].any(axis=0)
        return counted

    def _blankets(
        self, table: np.ndarray, cells: np.ndarray, counted: np.ndarray
    ) -> Iterator[tuple[int, np.ndarray, Blanket]]:
        """Visit the marked cells, parents first. Each visit sees ``table`` as it then stands."""
        for variable in self.order:
            rows = np.flatnonzero(cells[variable])
            if len(rows):
                children = self.children[variable]
                yield variable, rows, Blanket(self.models, variable, children, table, rows, counted)
