"""The default search: find good orders, learn the prior, and average over graphs."""

from numbers import Integral, Real

import numpy as np
from scipy.sparse import csr_array
from sklearn.utils import check_scalar

from skdag._graph.consensus import median_dag
from skdag._graph.sparse import from_arrows
from skdag._posterior.chains import MIN_AGREEMENT, Chains, choose_sweeps
from skdag._posterior.prior import learn_prior
from skdag._posterior.scoring import Fits, Weighting, poll
from skdag._posterior.space import to_dag
from skdag.search._base import Problem, Search, Structure
from skdag.search._optima import Optima
from skdag.search._pruning import failing_pairs

_SMALL = 80  # nodes up to which more chains and slower cooling cost little
_MANY_NODES = 20
# The noise of each sweep over the order, in nats. The selector is asked again between groups.
_COOLING = (1.5, 1.0, 0.5)
_SLOW_COOLING = (6.0, 5.0, 4.0, 3.0, 3.0, 2.0, 2.0, *_COOLING)
_POLISHING = ((10.0, 10.0, 8.0), (6.0, 5.0, 4.0, 4.0), (3.0, 3.0, 2.0, 2.0, 1.0, 1.0, 0.5))


class OrderSearch(Search):
    """Search over node orders, then average over graphs under a prior learned from the data.

    1. Slide each node to its best place in an order, as BOSS and FLOP do, on a quick score from
       the Gram matrix. Ask the selector again whenever a node has new parents.
    2. Start a Markov chain over DAGs from each of a few optima, now on the marginal likelihood of
       the node models. Its first sweeps learn the sparsity, the degrees and the effect sizes.
    3. Report the pairs with a probability above one half, each in its likelier direction, that
       pass ``ci_test`` given the child's other parents.

    Parameters
    ----------
    n_chains : int, default=None
        The number of optima, and of chains; at least 2. None takes 4 for up to 80 nodes, and
        otherwise 2. More chains also give ``n_jobs`` more to share out.
    n_sweeps : int, default=None
        How often each chain visits every node. None takes 80, or more for a small graph. The run
        is doubled once unless the chains agree on 98.5% of their edge probability.
    min_agreement : float, default=0.85
        While the chains have less than this share of their edge probability in common, the run is
        doubled. After four doublings a ``ConvergenceWarning`` is raised.

    Examples
    --------
    >>> from skdag import MixedDAG
    >>> from skdag.datasets import make_mixed_dag
    >>> from skdag.search import OrderSearch
    >>> study = make_mixed_dag(1000, 10, 10, random_state=0)
    >>> model = MixedDAG(search=OrderSearch(n_chains=6)).fit(study.frame)
    >>> model.chain_agreement_ > 0.9
    True
    """

    def __init__(
        self,
        n_chains: int | None = None,
        n_sweeps: int | None = None,
        min_agreement: float = MIN_AGREEMENT,
    ) -> None:
        self.n_chains = n_chains
        self.n_sweeps = n_sweeps
        self.min_agreement = min_agreement

    def search(self, problem: Problem) -> Structure:
        """Find a graph and the probability of each arrow."""
        data, rng = problem.data, np.random.default_rng(problem.seed)
        is_small = data.n_nodes <= _SMALL
        n_chains = (4 if is_small else 2) if self.n_chains is None else self.n_chains
        check_scalar(n_chains, "n_chains", Integral, min_val=2)
        check_scalar(self.min_agreement, "min_agreement", Real, min_val=0, max_val=1)
        n_sweeps = choose_sweeps(self.n_sweeps, data.n_nodes)

        optima = Optima(problem, n_chains, rng)
        optima.climb()
        optima.anneal(_SLOW_COOLING if is_small else _COOLING)
        chains = _warm_up(problem, optima, rng)
        posteriors, agreement = chains.sample(n_sweeps, self.min_agreement)

        dag = median_dag(posteriors, problem.constraints)
        separating_sets = failing_pairs(problem, dag, posteriors)
        failed = from_arrows(list(separating_sets), data.n_nodes)
        failed += failed.T
        dag = dag > failed
        return Structure(
            dag=dag,
            posteriors=posteriors - posteriors.multiply(failed),
            skeleton=dag + dag.T,
            neighborhoods=optima.proposals.neighborhoods,
            separating_sets=separating_sets,
            chain_agreement=agreement,
        )


def _warm_up(problem: Problem, optima: Optima, rng: np.random.Generator) -> Chains:
    """Start a chain at each optimum, and learn the prior."""
    data, constraints = problem.data, problem.constraints
    space, fits, best = optima.proposals.space, Fits(data), optima.graphs[0]
    votes = poll(data, space, Weighting(fits, learn_prior(data, constraints, [best], [])), best)
    additive, *by_cell = votes.models[0]
    if additive >= _MANY_NODES and sum(by_cell) < 1:  # not one of them wants the costly models
        fits = Fits(data, regress_by_cell=False)
    weighting = Weighting(fits, learn_prior(data, constraints, [best], [votes]))
    chains = Chains(data, space, weighting, optima.graphs, rng, problem.workers)
    chains.learn(constraints, n_rounds=1)
    if chains.prefer_cells():
        # Then the quick score has misled the order search. Repeat it on the full score, with the
        # logits, which would take most of the time, left to the sampler.
        weighting, optima.graphs = chains.weighting, chains.graphs
        without_logits = Weighting(Fits(data, use_logit=False), weighting.prior)
        for noises in _POLISHING:
            optima.anneal(noises, without_logits)
        space = optima.proposals.space
        chains = Chains(data, space, weighting, optima.graphs, rng, problem.workers)
    chains.learn(constraints, n_rounds=2)
    return chains


def quick_dag(problem: Problem) -> csr_array:
    """Return a good graph at a small part of the cost of a search, with no test or sampling."""
    optima = Optima(problem, 1, np.random.default_rng(problem.seed))
    optima.climb()
    return to_dag(optima.graphs[0])
