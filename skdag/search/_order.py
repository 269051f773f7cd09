"""The default search: find good orders, learn the prior, and average over graphs."""

from numbers import Integral

import numpy as np
from scipy.sparse import csr_array
from sklearn.utils import check_scalar

from skdag._graph.consensus import median_dag
from skdag._graph.sparse import from_arrows, lookup, parent_lists, to_arrows, topological_order
from skdag._parallel import batches
from skdag._posterior.chains import ChainState, Target, run_chain, sample_posteriors
from skdag._posterior.orders import anneal
from skdag._posterior.crossover import cross
from dataclasses import replace
from skdag._posterior.prior import edge_costs, learn_prior
from skdag._posterior.scoring import Fits
from skdag._posterior.space import to_dag
from skdag.data import Dataset
from skdag.independence import CITest
from skdag.search._base import Problem, Search, Structure
from skdag.search._proposals import Proposals

SCHEDULE = [[0.0, 0.0], [1, 1], [2, 2], [2, 1.5, 1.5], [1, 1, 1], [0.7, 0.5, 0.3, 0.01]]
POLISH = [[10, 10, 8], [6, 5, 4, 4], [3, 3, 2, 2, 1, 1, .5]]
ROUNDS, ROUND_SWEEPS = 5, 20
MARGIN, STARTS, PSTARTS, SWEEPS = 5.0, 2, 2, 300


class OrderSearch(Search):
    """Search over node orders, then average over graphs."""

    def __init__(self, n_chains: int = 2, n_sweeps: int | None = None) -> None:
        self.n_chains = n_chains
        self.n_sweeps = n_sweeps

    def search(self, problem: Problem) -> Structure:
        """Find a graph and the probability of each arrow."""
        check_scalar(self.n_chains, "n_chains", Integral, min_val=2)
        data, workers, rng = problem.data, problem.workers, np.random.default_rng(problem.seed)
        proposals = Proposals(problem)
        graphs = _find_optima(problem, proposals, STARTS, SCHEDULE, rng)
        states = [ChainState(graphs[i % len(graphs)], int(rng.integers(2**62))) for i in range(self.n_chains)]
        fits = Fits(data)
        prior = learn_prior(data, problem.constraints, graphs, [])
        for round_ in range(ROUNDS):
            if round_ == 2 and POLISH and sum(v.models.reshape(2,-1)[:,1:].sum() for v in votes) / len(votes) > 0.15 * data.n_nodes:
                tables = Target(proposals.space, Fits(data, False), prior)
                graphs = [states[i % len(states)].graph for i in range(PSTARTS)]
                graphs = _anneal(problem, proposals, graphs, POLISH, rng, tables)
                states = [ChainState(graphs[i % len(graphs)], int(rng.integers(2**62))) for i in range(self.n_chains)]
            target = Target(proposals.space, fits, prior)
            states = workers.map("Learning the prior", run_chain, states, data, target, ROUND_SWEEPS)
            graphs, votes = [state.graph for state in states], [state.votes for state in states]
            prior = learn_prior(data, problem.constraints, graphs, votes)
            graphs = cross([(state.graph, state.scores) for state in states], MARGIN)
            states = [replace(state, graph=graph) for state, graph in zip(states, graphs)]
        n_sweeps = self.n_sweeps or max(SWEEPS, 20000 // data.n_nodes)
        target = Target(proposals.space, fits, prior)
        posteriors, agreement = sample_posteriors(data, target, states, n_sweeps, workers)

        dag = median_dag(posteriors, problem.constraints)
        separating_sets = _test_edges(problem, dag, posteriors)
        failed = from_arrows(list(separating_sets), data.n_nodes)
        dag = dag > failed + failed.T
        posteriors = posteriors - posteriors.multiply(failed + failed.T)
        return Structure(
            dag,
            posteriors,
            dag + dag.T,
            proposals.neighborhoods,
            separating_sets,
            chain_agreement=agreement,
        )


def quick_dag(problem: Problem) -> csr_array:
    """Return a good graph at a small part of the cost of a search, with no test or sampling."""
    rng = np.random.default_rng(problem.seed)
    (graph,) = _find_optima(problem, Proposals(problem), 1, [[0.0], [1.0, 1.0], [0.5, 0.01]], rng)
    return to_dag(graph)


def _find_optima(
    problem: Problem,
    proposals: Proposals,
    n_optima: int,
    schedule: list[list[float]],
    rng: np.random.Generator,
) -> list:
    return _anneal(problem, proposals, [proposals.space.empty] * n_optima, schedule, rng, None)


def _anneal(problem, proposals, graphs, schedule, rng, target):
    data = problem.data
    costs = float(np.log(data.n_nodes / 2 + 1)), edge_costs(data, proposals.space.empty)[1]
    for index, noises in enumerate(schedule):
        starts = [(graph, int(rng.integers(2**62))) for graph in graphs]
        shared = data, proposals.space, costs, target, noises
        optima = problem.workers.map("Searching orders", anneal, starts, *shared)
        graphs = [o[0] for o in optima]
        costs = edge_costs(data, graphs[0])
        for graph in graphs:
            proposals.ask(graph)
        graphs = cross(optima, MARGIN + 2 * noises[-1])
    return graphs


def _test_edges(
    problem: Problem, dag: csr_array, posteriors: csr_array
) -> dict[tuple[int, int], tuple[int, ...]]:
    """Test each optional edge given its child's other parents, and return those that fail."""
    arrows = to_arrows(dag)
    arrows = arrows[np.argsort(lookup(posteriors + posteriors.T, *arrows.T), kind="stable")]
    suspects: dict[int, list[int]] = {}
    for parent, node in arrows[~problem.constraints.requires(*arrows.T)].tolist():
        suspects.setdefault(node, []).append(parent)
    parents = parent_lists(dag)
    families = [(node, parents[node], optional) for node, optional in suspects.items()]
    shared = problem.data, problem.ci_test, problem.alpha
    found = problem.workers.map("Testing edges", _prune, list(batches(families, 256)), *shared)
    return {pair: given for part in found for pair, given in part.items()}


def _prune(
    data: Dataset, test: CITest, alpha: float, families: list[tuple[int, list[int], list[int]]]
) -> dict[tuple[int, int], tuple[int, ...]]:
    """Remove each node's least probable failing parent, until all that remain pass."""
    removed = {}
    for node, parents, suspects in families:
        kept, waiting = list(parents), list(suspects)
        while waiting:
            parent = waiting.pop(0)
            others = [other for other in kept if other != parent]
            if test.is_independent(data, parent, node, [*others, *data.instruments[node]], alpha):
                removed[min(parent, node), max(parent, node)] = tuple(others)
                kept, waiting = others, [other for other in suspects if other in others]
    return removed
