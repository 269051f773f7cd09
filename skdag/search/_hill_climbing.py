"""The search of mDAG (Zhong et al., 2020)."""

import numpy as np

from skdag._score.limits import crowded_nodes
from skdag._score.prior import bic_prior
from skdag._score.scoring import Fits, Weighting
from skdag._score.space import Space, required_graph, to_dag
from skdag.search._base import Problem, Search, Structure
from skdag.search._greedy import climb
from skdag.search._order.agreement import agreement, average
from skdag.search._order.chains import MIN_AGREEMENT, Chains, choose_sweeps
from skdag.search._skeleton import find_skeleton


class HillClimbing(Search):
    """Orient a skeleton by greedy search on BIC, as mDAG does.

    From the empty graph, it adds, deletes or reverses the skeleton edge that lowers the summed BIC
    of the node models most, until none does. The probabilities come from Markov chains over the
    DAGs within the skeleton, each weighted by its BIC.

    Parameters
    ----------
    n_sweeps : int, default=None
        How often each chain visits every node. None takes 80, or more for a small graph.

    Examples
    --------
    >>> from skdag import MixedDAG
    >>> from skdag.datasets import make_mixed_dag
    >>> from skdag.search import HillClimbing
    >>> study = make_mixed_dag(500, 8, 8, random_state=0)
    >>> model = MixedDAG(search=HillClimbing()).fit(study.frame)
    >>> bool((model.adjacency_ <= model.skeleton_).all())
    True
    """

    _guesses_kinds = False

    def __init__(self, n_sweeps: int | None = None) -> None:
        self.n_sweeps = n_sweeps

    def search(self, problem: Problem) -> Structure:
        """Find a graph and the probability of each arrow."""
        data, constraints = problem.data, problem.constraints
        n_sweeps = choose_sweeps(self.n_sweeps, problem)
        skeleton = find_skeleton(problem)
        space = Space.within(skeleton.pairs, required_graph(data, constraints), constraints)
        fits, prior = Fits(data, regress_by_cell=False, use_amounts=False), bic_prior(data, space)
        graph = climb(data, space, Weighting(fits, prior))

        rng = np.random.default_rng(problem.seed)
        chains = Chains(data, space, fits, [(graph, prior)] * 4, rng, problem.workers)
        chains.warm_up(n_sweeps // 2 + 2)
        shares = chains.sample_until_agreed(n_sweeps, MIN_AGREEMENT, problem.n_searches)
        dag = to_dag(graph)
        return Structure(
            dag,
            average(shares),
            *skeleton,
            chain_agreement=agreement(shares),
            crowded=crowded_nodes(data, space, dag),
        )
