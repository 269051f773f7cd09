"""The default search: find good orders, learn the prior, and average over graphs."""

from dataclasses import replace
from numbers import Integral

import numpy as np
from scipy.sparse import csr_array
from sklearn.utils import check_scalar

from skdag._graph.consensus import median_dag
from skdag._graph.sparse import from_arrows
from skdag._posterior.chains import ChainState, run_chain, sample_posteriors
from skdag._posterior.crossover import cross
from skdag._posterior.prior import learn_prior
from skdag._posterior.scoring import Fits, Weighting
from skdag._posterior.space import to_dag
from skdag.search._base import Problem, Search, Structure
from skdag.search._optima import Optima
from skdag.search._pruning import failing_edges

SMALL = 80
COOLING = [[1.5, 1.0, 0.5]]
SMALL_COOLING = [[6, 5, 4, 3, 3, 2, 2, 1.5, 1, 0.5]]
POLISH = [[10, 10, 8], [6, 5, 4, 4], [3, 3, 2, 2, 1, 1, 0.5]]
ROUNDS, ROUND_SWEEPS, SWEEPS, MARGIN, CHAINS = 2, 10, 150, 5.0, 4


class OrderSearch(Search):
    """Search over node orders, then average over graphs."""

    def __init__(self, n_chains: int | None = None, n_sweeps: int | None = None) -> None:
        self.n_chains = n_chains
        self.n_sweeps = n_sweeps

    def search(self, problem: Problem) -> Structure:
        """Find a graph and the probability of each arrow."""
        data, workers, rng = problem.data, problem.workers, np.random.default_rng(problem.seed)
        is_small = data.n_nodes <= SMALL
        optima = Optima(problem, self.n_chains or (CHAINS if is_small else 2), rng)
        optima.climb()
        for noises in SMALL_COOLING if is_small else COOLING:
            optima.anneal(noises)
        fits = Fits(data)
        weighting = Weighting(fits, learn_prior(data, problem.constraints, optima.graphs, []))
        states = [ChainState(graph, int(rng.integers(2**62))) for graph in optima.graphs]
        states, weighting = _learn(problem, optima, states, weighting)
        if sum(s.votes.models.reshape(2,-1)[:,1:].sum() for s in states) / len(states) > 0.15 * data.n_nodes:
            tables = Weighting(Fits(data, False), weighting.prior)
            optima.graphs = [state.graph for state in states]
            for noises in POLISH:
                optima.anneal(noises, tables)
            states = [ChainState(graph, int(rng.integers(2**62))) for graph in optima.graphs]
        states, weighting = _learn(problem, optima, states, weighting)
        n_sweeps = self.n_sweeps or max(SWEEPS, 8000 // data.n_nodes)
        space = optima.proposals.space
        posteriors, agreement = sample_posteriors(data, space, weighting, states, n_sweeps, workers)

        dag = median_dag(posteriors, problem.constraints)
        separating_sets = failing_edges(problem, dag, posteriors)
        failed = from_arrows(list(separating_sets), data.n_nodes)
        dag = dag > failed + failed.T
        posteriors = posteriors - posteriors.multiply(failed + failed.T)
        return Structure(
            dag,
            posteriors,
            dag + dag.T,
            optima.proposals.neighborhoods,
            separating_sets,
            chain_agreement=agreement,
        )


def _learn(problem, optima, states, weighting):
    data = problem.data
    n_sweeps = max(ROUND_SWEEPS, 500 // data.n_nodes)
    for _ in range(ROUNDS):
        shared = data, optima.proposals.space, weighting, n_sweeps, THOROUGH
        states = problem.workers.map("Learning the prior", run_chain, states, *shared)
        graphs, votes = [state.graph for state in states], [state.votes for state in states]
        weighting = Weighting(weighting.fits, learn_prior(data, problem.constraints, graphs, votes))
        graphs = cross([(state.graph, state.scores) for state in states], MARGIN)
        states = [replace(state, graph=graph) for state, graph in zip(states, graphs, strict=True)]
    return states, weighting

THOROUGH = 0.4


def quick_dag(problem: Problem) -> csr_array:
    """Return a good graph at a small part of the cost of a search, with no test or sampling."""
    optima = Optima(problem, 1, np.random.default_rng(problem.seed))
    optima.climb()
    return to_dag(optima.graphs[0])
