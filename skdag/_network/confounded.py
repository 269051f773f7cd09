"""Node models that keep the association of a confounded pair, without making it causal.

Of two nodes that share a hidden cause, the later one is regressed on the earlier one's *error*:
the part that its parents do not explain. Setting a node changes its value, but not its error.
"""

from collections.abc import Iterable, Sequence
from copy import copy
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from skdag._families.base import AmountModel, NodeModel, Regression
from skdag._families.distributions import Distribution
from skdag._graph.sparse import parent_lists, topological_order
from skdag._network.terms import fit_node, without_terms
from skdag.data import Dataset


class _Error:
    """A node's stand-in columns less its parents' part in them, standardised."""

    def __init__(self, data: Dataset, node: int, causes: list[int], others: np.ndarray) -> None:
        """``others`` are the errors that would bias the parents' slopes, if they were left out."""
        self.node, self.causes = node, causes
        self._own, self._causes = Regression(data, [node]), Regression(data, causes)
        own, given = data.block(node), data.block(*causes)
        roots = np.sqrt(data.row_weights)[:, None]
        slopes = np.linalg.lstsq(np.hstack([given, others]) * roots, own * roots)[0]
        self._slopes = slopes[: given.shape[1]]
        left = own - given @ self._slopes
        self._scales = np.sqrt(np.average(left**2, axis=0, weights=data.row_weights))

    def __call__(self, values: np.ndarray, causes: np.ndarray) -> np.ndarray:
        left = self._own.design(values) - self._causes.design(causes) @ self._slopes
        return left / self._scales

    def of(self, data: Dataset) -> np.ndarray:
        """Return the error of each training row."""
        return (data.block(self.node) - data.block(*self.causes) @ self._slopes) / self._scales


class ConfoundedNode:
    """A node's own model, with the errors of some earlier nodes as further covariates."""

    def __init__(
        self,
        data: Dataset,
        node: int,
        parents: list[int],
        covariates: list[int],
        errors: list[_Error],
        variant: int | None,
        terms: Sequence[int] = (),
    ) -> None:
        self._terms = [data.terms[term].owners for term in terms]
        self.curved = {owners[0] for owners in self._terms if len(owners) == 1}
        self._node, self._causes, self._errors = node, parents + covariates, errors
        self._set_nodes: frozenset[int] = frozenset()
        reached = (v for error in errors for v in (error.node, *error.causes))
        self.given = list(dict.fromkeys([*self._causes, *reached]))
        own = self._with_errors(data)
        first, rest = np.split(np.arange(1, own.n_variables), [len(parents)])
        self.model = fit_node(own, 0, first.tolist(), rest.tolist(), variant, range(len(own.terms)))
        self.is_discrete = self.model.is_discrete

    def _with_errors(self, data: Dataset) -> Dataset:
        """Return a table of the node, its causes and the errors."""
        variables = [self._node, *self._causes]
        columns = [
            data.column(v)
            if data.is_categorical(v)
            else data.means[v] + data.scales[v] * data.column(v)
            for v in variables
        ]
        values = np.column_stack([*columns, *(error.of(data) for error in self._errors)])
        n_levels = np.pad(data.n_levels[variables], (0, values.shape[1] - len(variables)))
        families = {k: data.families[v] for k, v in enumerate(variables) if v in data.families}
        # The node's family may look for the indicator of the rows in which it was set.
        names = [*(data.names[v] for v in variables), *range(len(n_levels) - len(variables))]
        instruments = [[k for k, v in enumerate(variables) if v in data.instruments[self._node]]]
        own = Dataset(values, n_levels, names, instruments, data.sample, families=families)
        own.raw_scales = {
            k: data.raw_scales[v] for k, v in enumerate(variables) if v in data.raw_scales
        }
        return own.with_terms(tuple(map(variables.index, owners)) for owners in self._terms)

    def predict(self, inputs: np.ndarray, unset: np.ndarray | None = None) -> Distribution:
        """``unset`` holds the inputs as they were drawn, before any was set to a value."""
        unset = inputs if unset is None else unset
        errors = [
            error(self._take(unset, [error.node]), self._take(inputs, error.causes))
            * (error.node not in self._set_nodes)
            for error in self._errors
        ]
        own = np.concatenate([self._take(inputs, self._causes), *errors], axis=-1)
        return self.model.predict(own[..., np.array(self.model.given, dtype=np.intp) - 1])

    def ignoring(self, set_nodes: Iterable[int]) -> Self:
        """Return the model with the errors of some nodes at their mean: set values tell nothing."""
        blind = copy(self)
        blind._set_nodes = frozenset(set_nodes)
        return blind

    def draw(self, data: Dataset, rng: np.random.Generator) -> Self:
        drawn = copy(self)
        drawn.model = self.model.draw(self._with_errors(data), rng)
        return drawn

    def _take(self, inputs: np.ndarray, variables: Sequence[int]) -> np.ndarray:
        return inputs[..., [self.given.index(v) for v in variables]]


def predicts_amounts(model: NodeModel) -> bool:
    """Tell whether a model's densities are in the user's own units."""
    own = model.model if isinstance(model, ConfoundedNode) else model
    return isinstance(without_terms(own), AmountModel)


def fit_confounded(
    data: Dataset,
    graph: csr_array,
    pairs: csr_array,
    covariates: list[int],
    variants: dict[int, int],
    terms: dict[int, list[int]],
) -> dict[int, NodeModel]:
    """Return a model for each node that shares a hidden cause with an earlier one."""
    parents, siblings = parent_lists(graph), parent_lists(pairs)
    errors: dict[int, _Error] = {}
    models: dict[int, NodeModel] = {}
    for node in topological_order(graph):
        if node >= len(siblings) or not siblings[node]:
            continue
        # Given a sibling's error, those of its own siblings tell about the node too.
        near = {v for own in siblings[node] if own in errors for v in (own, *siblings[own])}
        earlier = [errors[v] for v in sorted(near) if v in errors]
        others = np.hstack([np.empty((data.n_rows, 0)), *(error.of(data) for error in earlier)])
        errors[node] = _Error(data, node, parents[node] + covariates, others)
        if earlier:
            choice = variants.get(node), terms.get(node, [])
            models[node] = ConfoundedNode(data, node, parents[node], covariates, earlier, *choice)
    return models
