"""Continue the runs over path diagrams, if their graph shows signs of hidden causes."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import cycle, islice

import numpy as np
from scipy.sparse import csr_array, hstack, triu

from skdag._confounding import NEGLIGIBLE, DiagramChains, Signs, look_for_signs, open_slots
from skdag._graph.consensus import median_dag
from skdag._graph.sparse import from_arrows, to_arrows
from skdag._score.scoring import Fits
from skdag.data import Dataset
from skdag.search._base import Problem
from skdag.search._order.agreement import agreement, average
from skdag.search._order.chains import bulk
from skdag.search._order.runs import Runs

_NOTABLE = 0.02  # the probability of an edge from which its mark is open
_SURE = 0.99  # a chance of hidden causes
_DISAGREEMENT = 0.08  # in the result, above which as many chains are run as the budget allows
_N_FIRST_RUNS = 8  # more are run only where these disagree
_MAX_STARTS = 32  # more runs than this would get no chain over diagrams
# Fits added 1 ms to a visit, or 40 times its share of the budget, where this count was 6e7.
_PRODUCTS_PER_VISIT = 1.5e6


def n_more_runs(problem: Problem, shares: Sequence[csr_array], n_wanted: int) -> int:
    """Return how many of the wanted runs over DAGs are worth adding."""
    room = max(_MAX_STARTS // problem.n_searches - len(shares), 0)
    return room if n_wanted > room and _signs(problem, shares).chance > _SURE else n_wanted


def allow_for_pairs(
    problem: Problem, runs: Runs, shares: Sequence[csr_array]
) -> tuple[csr_array, csr_array | None, float]:
    """Return the probabilities of the arrows and of confounded pairs, and the runs' agreement."""
    signs = _signs(problem, shares)
    if signs.chance < NEGLIGIBLE:
        return average(shares), None, agreement(shares)
    # Chains that are sampled together share a graph of leaks and a prior. Where the runs disagree,
    # the seed would choose those, so each group of runs gets its own.
    # Their error counts by their chance, and so does the work that they are worth.
    starts = shares[: max(round(signs.chance * min(len(shares), _MAX_STARTS)), _N_FIRST_RUNS)]
    n_groups = max(len(starts) // _N_FIRST_RUNS, 1)
    arrows: list[csr_array] = []
    pairs: list[csr_array] = []
    for group in range(n_groups):
        part = replace(problem, seed=problem.seed + group, n_searches=problem.n_searches * n_groups)
        more_arrows, more_pairs = _sample_diagrams(part, runs, starts[group::n_groups], signs)
        arrows, pairs = arrows + more_arrows, pairs + more_pairs
    return (
        signs.chance * average(arrows) + (1 - signs.chance) * average(shares),
        signs.chance * average(pairs),
        signs.chance * _agreement(arrows, pairs) + (1 - signs.chance) * agreement(shares),
    )


def _sample_diagrams(
    problem: Problem, runs: Runs, shares: Sequence[csr_array], signs: Signs
) -> tuple[list[csr_array], list[csr_array]]:
    """Return each chain's probabilities of arrows, and of pairs."""
    posteriors = average(shares)
    dag = median_dag(posteriors, problem.constraints)
    data, constraints, space = problem.data, problem.constraints, runs.proposals.space
    proposed = to_arrows(runs.proposals.neighborhoods)
    is_barred = ~(constraints.allows(*proposed.T) | constraints.allows(*proposed.T[::-1]))
    joined = (posteriors + posteriors.T >= _NOTABLE) + from_arrows(
        proposed[is_barred], data.n_nodes
    )
    slots = open_slots(data, constraints, space, runs.fits, joined, dag, signs.error_share)
    chains = DiagramChains(data, space, runs.fits, slots, problem.seed, problem.workers)
    cost = problem.n_searches * (2 if data.terms else 1)  # curves about double that of a chain
    cost *= _visit_cost(data, runs.fits, dag)
    n_most = min(chains.n_affordable(cost), _MAX_STARTS // problem.n_searches)
    n_least = 4 if n_most >= 4 else 2
    dags = [median_dag(own, constraints) for own in shares[: max(n_most, n_least)]]
    starts, n_first = list(islice(cycle(dags), max(n_most, n_least))), max(len(dags), n_least)
    chains.learn(starts[:n_least], constraints, signs.chance_of_pairs)
    arrows, pairs = chains.sample(starts[:n_first])
    if n_most > n_first and signs.chance * (1 - _agreement(arrows, pairs)) > _DISAGREEMENT:
        more_arrows, more_pairs = chains.sample(starts[n_first:])
        arrows, pairs = arrows + more_arrows, pairs + more_pairs
    return arrows, pairs


def _visit_cost(data: Dataset, fits: Fits, dag: csr_array) -> int:
    """Return what a visit to a slot costs, in visits of a table with few columns to a node.

    Each visit factorizes the columns of a node and its neighbours. Some meet a new parent set,
    whose fit may pass over the rows for each pair of its coefficients.
    """
    widths = data.widths[: data.n_nodes]
    n_coefficients = np.minimum(widths * (1 + (dag + dag.T) @ widths), fits.n_coefficients)
    products = data.n_rows * np.mean(fits.reads_rows * np.square(n_coefficients))
    return int((bulk(data) / data.n_nodes) ** 3 + products / _PRODUCTS_PER_VISIT)


def _signs(problem: Problem, shares: Sequence[csr_array]) -> Signs:
    """Return the runs' mean signs, which one doubtful edge cannot tip."""
    data, constraints = problem.data, problem.constraints
    distinct = [average(shares)] if len(shares) <= _N_FIRST_RUNS else shares[:_MAX_STARTS]
    dags = [median_dag(own, constraints) for own in distinct]
    return Signs(*np.mean([look_for_signs(data, own, constraints) for own in dags], axis=0))


def _agreement(arrows: Sequence[csr_array], pairs: Sequence[csr_array]) -> float:
    both = zip(arrows, pairs, strict=True)
    return agreement([hstack([own, triu(more)], format="csr") for own, more in both])
