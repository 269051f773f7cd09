"""Learn the prior from sampled graphs: sparsity, degrees, effect sizes and node models.

Each part is an empirical Bayes estimate, shrunk towards a neutral choice, so that a small graph
is scored by BIC and a density of edges alone.
"""

from collections.abc import Sequence

import numpy as np

from skdag._families.cells import N_VARIANTS
from skdag._graph.constraints import Constraints
from skdag._score.degrees import EMPTY_PAIRS, PSEUDO_COUNT, learn_degrees
from skdag._score.evidence import SHELL_RATIO, Prior, Votes
from skdag._score.scoring import EdgeCosts, parameter_costs
from skdag._score.space import Space, arrows_of, node_arrows
from skdag.data import Dataset

_FEW_EDGES = 10  # too few to learn more than their density from
_WEAKEST = 2.5  # the smallest shell, in standard errors: weaker effects look like none
_STRONGEST = 1e6
_NEUTRAL_MODELS = (1.4, 0.2, 0.2, 0.2)  # pseudo-counts of the additive model and the cell models


def _radii(n_rows: float) -> np.ndarray:
    weakest = _WEAKEST / np.sqrt(n_rows)
    return weakest * SHELL_RATIO ** np.arange(np.log(_STRONGEST / weakest) / np.log(SHELL_RATIO))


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
        shell_shares=_shell_shares(radii, np.zeros(len(radii))),
        model_shares=np.tile(np.eye(1, N_VARIANTS + 1), (2, 1)),
        coefficient_cost=_coefficient_cost(data),
        trust=0.0,
    )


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
    data: Dataset, constraints: Constraints, graphs: Sequence[np.ndarray], votes: Sequence[Votes]
) -> Prior:
    """Estimate the prior from graphs, and from the votes that they cast under the last one."""
    n_edges = sum(len(node_arrows(graph)) for graph in graphs) / len(graphs)
    trust = max(1 - _FEW_EDGES / max(n_edges, 1), 0.0)
    size_weights, degree_weights = learn_degrees(graphs, constraints, trust)
    radii = _radii(data.size)
    shell_votes, model_votes = np.zeros(len(radii)), np.zeros((2, N_VARIANTS + 1))
    for cast in votes:
        shell_votes += cast.shells[0] / len(votes)
        model_votes += cast.models / len(votes)
    model_votes += _NEUTRAL_MODELS
    return Prior(
        size_weights=size_weights,
        degree_weights=degree_weights,
        stray_weight=-float(np.mean([edge_costs(data, graph).stray for graph in graphs])),
        radii=radii,
        shell_shares=_shell_shares(radii, shell_votes),
        model_shares=model_votes / model_votes.sum(axis=1, keepdims=True),
        coefficient_cost=_coefficient_cost(data),
        trust=trust * (len(data.strata) == 1),  # an effect has one size only in one stratum
    )


def _shell_shares(radii: np.ndarray, votes: np.ndarray) -> np.ndarray:
    neutral = (1 + np.log(radii / 0.4) ** 2 / 3) ** -2  # heavy tails around a moderate effect
    counts = votes + PSEUDO_COUNT * neutral / neutral.sum()
    return counts / counts.sum()
