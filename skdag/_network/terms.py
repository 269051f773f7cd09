"""Node models in which parents also act through curves and products."""

from collections.abc import Sequence
from copy import copy
from typing import Self, cast

import numpy as np

from skdag._families import family_of
from skdag._families.base import NodeModel
from skdag._families.distributions import Distribution, Normal
from skdag._families.linear import LinearNode
from skdag._score.variants import Choices
from skdag.data import Dataset
from skdag.data._terms import inputs_of

KNOTS = np.sinh(np.linspace(-5, 5, 401))  # a fortieth of a standard deviation apart at the centre


def terms_to_fit(data: Dataset, node: int, parents: list[int], choices: Choices) -> list[int]:
    """Return the terms that a node chose, less the products that its cell model holds already."""
    terms = choices.terms.get(node, [])
    is_logit = data.is_categorical(node) and not data.n_levels[parents].all()
    if node not in choices.variants or is_logit:
        return terms
    return [term for term in terms if not data.n_levels[list(data.terms[term].owners)].any()]


def fit_node(
    data: Dataset,
    node: int,
    parents: list[int],
    covariates: list[int],
    variant: int | None,
    terms: Sequence[int],
) -> NodeModel:
    """Fit a node's family, with the columns of some terms as further covariates."""
    family = family_of(data, node)
    if not terms:
        return family.fit(data, node, parents, covariates, variant)
    starts = data.term_starts.tolist()
    columns = [variable for term in terms for variable in range(starts[term], starts[term + 1])]
    curved = WithTerms(
        data, family.fit(data.wide, node, parents, covariates + columns, variant), terms
    )
    if node not in data.families:
        return curved
    # The terms were chosen for a stand-in, which bends even where the family's own model does not.
    straight = family.fit(data, node, parents, covariates, variant)
    gain = _log_likelihood(data, node, curved) - _log_likelihood(data, node, straight)
    return curved if gain > len(columns) * np.log(data.size) / 2 else straight


def _log_likelihood(data: Dataset, node: int, model: NodeModel) -> float:
    values = data.column(node)
    if node in data.given_values:
        values = (data.given_values[node] - data.means[node]) / data.scales[node]
    densities = model.predict(inputs_of(data, tuple(model.given))).log_density(values)
    return float(densities @ data.row_weights)


class WithTerms:
    """Computes the inputs of a model of any family whose last ones are the columns of terms."""

    def __init__(self, data: Dataset, widened: NodeModel, terms: Sequence[int]) -> None:
        self.widened, self.is_discrete = widened, widened.is_discrete
        self.given = [variable for variable in widened.given if variable < data.n_variables]
        self.terms = [data.terms[term] for term in terms]
        self.slots = [[self.given.index(owner) for owner in term.owners] for term in self.terms]
        self.curved = {term.owners[0] for term in self.terms if len(term.owners) == 1}
        self._shapes: dict[int, np.ndarray] = {}

    def shape(self, parent: int) -> np.ndarray | None:
        """Return what a curved parent adds to the mean at ``KNOTS``, if it does nothing else."""
        n_terms = sum(parent in term.owners for term in self.terms)
        if type(self.widened) is not LinearNode or parent not in self.curved or n_terms > 1:
            return None
        if parent not in self._shapes:
            inputs = np.outer(KNOTS, np.equal(self.given, parent))
            means = cast(Normal, self.predict(inputs)).mean
            self._shapes[parent] = means - means[len(KNOTS) // 2]
        return self._shapes[parent]

    def predict(self, inputs: np.ndarray) -> Distribution:
        columns = [term(inputs[..., own]) for term, own in zip(self.terms, self.slots, strict=True)]
        return self.widened.predict(np.concatenate([inputs, *columns], axis=-1))

    def draw(self, data: Dataset, rng: np.random.Generator) -> Self:
        drawn = copy(self)
        drawn.widened, drawn._shapes = self.widened.draw(data.wide, rng), {}
        return drawn


def without_terms(model: NodeModel) -> NodeModel:
    """Return the family's own model."""
    return model.widened if isinstance(model, WithTerms) else model
