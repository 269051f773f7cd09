"""Learn the prior from sampled graphs: sparsity, degrees, effect sizes and node models.

Each part is an empirical Bayes estimate, shrunk towards a neutral choice, so that a small graph
is scored by BIC and a density of edges alone.
"""

from collections.abc import Sequence

import numpy as np

from skdag._families.cells import N_VARIANTS
from skdag._graph.constraints import Constraints
from skdag._score.degrees import EMPTY_PAIRS, PSEUDO_COUNT, learn_degrees
from skdag._score.evidence import COMPONENT_RATIO, Prior, Responsibilities
from skdag._score.forms import NEUTRAL_SHARES, NOISE
from skdag._score.scoring import (
    EdgeCosts,
    Fits,
    Weighting,
    find_responsibilities,
    parameter_costs,
    score_sets,
)
from skdag._score.space import Space, arrows_of, node_arrows
from skdag.data import Dataset

_FEW_EDGES = 10  # too few to learn more than their density from
_WEAKEST = 2.5  # the smallest component, in standard errors: weaker effects look like none
_STRONGEST = 1e6
_EM_STEPS, _PSEUDO_EDGES = 4, 3.0
NEUTRAL_MODELS = (1.4, 0.2, 0.2, 0.2)  # pseudo-counts of the additive model and the cell models


def _radii(n_rows: float) -> np.ndarray:
    weakest = _WEAKEST / np.sqrt(n_rows)
    return weakest * COMPONENT_RATIO ** np.arange(
        np.log(_STRONGEST / weakest) / np.log(COMPONENT_RATIO)
    )


def _coefficient_cost(data: Dataset) -> float:
    """Return what BIC asks for a coefficient, and for its twins in any further strata."""
    return float(parameter_costs(data, np.array(1)))


def bic_prior(data: Dataset, space: Space) -> Prior:
    """Return the prior under which the score is the additive models' BIC."""
    radii = _radii(data.size)
    return Prior(
        size_weights=np.zeros(space.empty.shape[1]),
        degree_weights=np.zeros((3, data.n_nodes + 2)),
        stray_weight=0.0,
        radii=radii,
        mixture_weights=_mixture_weights(radii, np.zeros(len(radii))),
        model_shares=np.tile(np.eye(1, N_VARIANTS + 1), (2, 1)),
        coefficient_cost=_coefficient_cost(data),
        learned_share=0.0,
    )


def neutral_prior(data: Dataset, space: Space) -> Prior:
    """Return BIC for the additive models, with the cell models at their neutral shares."""
    return bic_prior(data, space)._replace(model_shares=np.array([NEUTRAL_MODELS] * 2))


def edge_costs(data: Dataset, graph: np.ndarray) -> EdgeCosts:
    """Return the log odds against an edge between nodes, and against a stray instrument."""
    parents = arrows_of(graph)[:, 0]
    n_edges, n_pairs = np.sum(parents < data.n_nodes), data.n_nodes * (data.n_nodes - 1) / 2
    n_stray = len(parents) - n_edges - sum(map(len, data.instruments))
    n_chances = (data.n_variables - data.n_nodes) * data.n_nodes
    edge_cost = np.log((n_pairs - n_edges + 1) / (n_edges + 1))
    stray_cost = np.log((n_chances + EMPTY_PAIRS) / (n_stray + 0.5))
    return EdgeCosts(max(float(edge_cost), 0.0), float(stray_cost))


def learn_prior(
    data: Dataset,
    constraints: Constraints,
    graphs: Sequence[np.ndarray],
    responsibilities: Sequence[Responsibilities],
) -> Prior:
    """Estimate the prior from graphs, and from their responsibilities under the last one."""
    n_edges = sum(len(node_arrows(graph)) for graph in graphs) / len(graphs)
    learned_share = max(1 - _FEW_EDGES / max(n_edges, 1), 0.0)
    size_weights, degree_weights = learn_degrees(graphs, constraints, learned_share)
    radii = _radii(data.size)
    component_counts, model_counts = np.zeros(len(radii)), np.zeros((2, N_VARIANTS + 1))
    for own in responsibilities:
        component_counts += own.components[0] / len(responsibilities)
        model_counts += own.models / len(responsibilities)
    model_counts += NEUTRAL_MODELS
    # An effect has one size only in one stratum, and equivalent graphs give it different sizes.
    learns_sizes = len(data.strata) == 1 and not data.doubts.is_general
    return Prior(
        size_weights=size_weights,
        degree_weights=degree_weights,
        stray_weight=-float(np.mean([edge_costs(data, graph).stray for graph in graphs])),
        radii=radii,
        mixture_weights=_mixture_weights(radii, component_counts),
        model_shares=model_counts / model_counts.sum(axis=1, keepdims=True),
        coefficient_cost=_coefficient_cost(data),
        learned_share=learned_share * learns_sizes,
    )


def estimate_prior(
    data: Dataset, space: Space, fits: Fits, constraints: Constraints, graph: np.ndarray
) -> Prior:
    """Estimate the prior from one graph, by one step from a neutral choice."""
    neutral = Weighting(fits, learn_prior(data, constraints, [graph], []))
    found = find_responsibilities(data, space, neutral, graph)
    return learn_prior(data, constraints, [graph], [found])


def _mixture_weights(radii: np.ndarray, responsibilities: np.ndarray) -> np.ndarray:
    neutral = (1 + np.log(radii / 0.4) ** 2 / 3) ** -2  # heavy tails around a moderate effect
    counts = responsibilities + PSEUDO_COUNT * neutral / neutral.sum()
    return counts / counts.sum()


def learn_form_shares(
    data: Dataset, space: Space, graphs: Sequence[np.ndarray], shares: np.ndarray
) -> np.ndarray:
    """Estimate by EM how many edges bend, and how much, and how many nodes have normal noise."""
    fits = Fits(data, use_logit=False, regress_by_cell=False, caches=False, form_shares=shares)
    scorer = Weighting(fits, bic_prior(data, space)).scorer(data, space)
    forms = scorer.model.forms
    for _ in range(_EM_STEPS):
        forms.responsibilities[:] = 0
        for graph in graphs:
            score_sets(scorer, np.arange(data.n_nodes), graph)
        counts = forms.responsibilities / len(graphs) + _PSEUDO_EDGES * NEUTRAL_SHARES
        forms.shares[:] = counts / counts.sum(axis=1, keepdims=True)
    if forms.responsibilities[NOISE, 1] / len(graphs) < 1:  # which spares a pass over the rows
        forms.shares[NOISE, :2] = 1, 0
    return forms.shares
