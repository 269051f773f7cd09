"""The log posterior weight of a parent set: its prior, times the marginal likelihood.

An edge's coefficients point in a uniformly random direction, and their length comes from a
mixture of narrow normal distributions, whose weights are learned from the data.
"""

import math
from typing import NamedTuple

import numpy as np

from skdag._families.cells import N_VARIANTS
from skdag._families.summary import EFFECTS, GAIN, UNFIT, VARIANTS, VOLUME
from skdag._graph.parents import SIZE
from skdag._numba.compile import subkernel
from skdag._numba.structs import struct

COMPONENT_RATIO = 1.5  # between the radii of neighbouring components
_COMPONENT_WIDTH = 0.2  # a component's standard deviation over its radius
_FAR = 20.0  # squared standard deviations past which a component is ignored
_NEGLIGIBLE = 1e-300


@struct
class Prior(NamedTuple):
    """The hyperparameters."""

    size_weights: np.ndarray  # the log weight of a set of this many parent nodes
    degree_weights: np.ndarray  # a node's log weight by its children, its parents, and both
    stray_weight: float  # the log weight of an instrument's acting on another gene
    radii: np.ndarray
    mixture_weights: np.ndarray
    model_shares: np.ndarray  # [is categorical, additive model or 1 + variant]
    coefficient_cost: float  # under BIC
    learned_share: float  # of the score, which comes from the components; the rest is BIC


@struct
class Responsibilities(NamedTuple):
    """How probable each component is for each parent, and each model, in the set last weighed."""

    components: np.ndarray
    models: np.ndarray


@subkernel
def _log_effect_density(
    prior: Prior, squared: float, variance: float, size: int, responsibilities: np.ndarray
) -> float:
    """Return the log density of an estimate of ``size`` coefficients with this squared length.

    On a sphere of known radius the density involves a Bessel function, for which this takes the
    integral of a bound of Amos's form. Laplace's method integrates the radius within a component.
    """
    length = math.sqrt(squared)
    likeliest = math.sqrt(max(squared - (size - 1) * variance, 0.0))
    low, high = (size - 1) / 2, (size - 1) / 2 + math.log(2)
    largest = -math.inf
    for component in range(len(prior.radii)):
        centre = prior.radii[component]
        spread = (_COMPONENT_WIDTH * centre) ** 2
        responsibilities[component] = -math.inf
        is_far = (likeliest - centre) ** 2 > _FAR * (spread + variance)
        if is_far and component != (0 if likeliest < centre else len(prior.radii) - 1):
            continue
        radius = (likeliest * spread + centre * variance) / (spread + variance)
        product = length * radius / variance
        root = math.sqrt(product**2 + high**2)
        value = high**2 / (root + product) - high - (length - radius) ** 2 / (2 * variance)
        if size > 1:
            value -= low * math.log((low + root) / (low + high))
        responsibilities[component] = value - (radius - centre) ** 2 / (2 * spread)
        largest = max(largest, responsibilities[component])
    total = _NEGLIGIBLE
    for component in range(len(prior.radii)):
        if responsibilities[component] < largest - _FAR:
            responsibilities[component] = 0.0
            continue
        thinning = math.sqrt(
            variance / (variance + (_COMPONENT_WIDTH * prior.radii[component]) ** 2)
        )
        responsibilities[component] = (
            prior.mixture_weights[component]
            * thinning
            * math.exp(responsibilities[component] - largest)
        )
        total += responsibilities[component]
    return largest + math.log(total) - size / 2 * math.log(2 * math.pi * variance)


@subkernel
def _average_models(
    prior: Prior,
    additive: float,
    summary: np.ndarray,
    is_categorical: bool,
    responsibilities: np.ndarray,
) -> float:
    """Return the log marginal likelihood over the additive model and the cell models."""
    shares = prior.model_shares[1 if is_categorical else 0]
    responsibilities[0] = largest = additive + math.log(shares[0])
    for variant in range(N_VARIANTS):
        # Where tables stand in for the logit, they inherit its share.
        share = shares[variant + 1] + (shares[0] / N_VARIANTS if additive == -math.inf else 0.0)
        evidence = summary[VARIANTS + variant] + (0.0 if is_categorical else additive)
        responsibilities[variant + 1] = evidence + math.log(share)
        largest = max(largest, responsibilities[variant + 1])
    total = 0.0
    for model in range(N_VARIANTS + 1):
        responsibilities[model] = math.exp(responsibilities[model] - largest)
        total += responsibilities[model]
    return largest + math.log(total)


@subkernel
def weigh(
    prior: Prior,
    starts: np.ndarray,
    n_nodes: int,
    node: int,
    is_categorical: bool,
    parents: np.ndarray,
    n_required: int,
    summary: np.ndarray,
    responsibilities: Responsibilities,
) -> float:
    """Return a parent set's log posterior weight from its summary, and set responsibilities."""
    has_additive, has_cells = summary[GAIN] > -math.inf, summary[VARIANTS] > -math.inf
    if not (has_additive or has_cells):
        return UNFIT * parents[SIZE]  # finite, so that a search can find its way down
    bayes, bic, log_prior, n_parents = summary[VOLUME], 0.0, 0.0, 0
    for index in range(parents[SIZE]):
        parent = parents[index]
        if parent < n_nodes:
            n_parents += 1
        elif index < n_required:
            continue  # every set holds the node's own instruments, so a flat prior will do
        else:
            log_prior += prior.stray_weight
        if not has_additive:
            continue
        size = (starts[parent + 1] - starts[parent]) * (starts[node + 1] - starts[node])
        bic -= size * prior.coefficient_cost
        squared, variance = summary[EFFECTS + 2 * index], summary[EFFECTS + 2 * index + 1]
        bayes += _log_effect_density(
            prior, squared, variance, size, responsibilities.components[index]
        )
    evidence = summary[GAIN] + prior.learned_share * bayes + (1 - prior.learned_share) * bic
    if has_cells:
        evidence = _average_models(
            prior, evidence, summary, is_categorical, responsibilities.models[0]
        )
    return evidence + log_prior + prior.size_weights[n_parents]
