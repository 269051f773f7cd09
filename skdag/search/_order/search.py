"""The default search: find good orders, learn the prior, and average over graphs."""

from numbers import Integral, Real

import numpy as np
from scipy.sparse import csr_array
from sklearn.utils import check_scalar

from skdag._graph.consensus import median_dag
from skdag._graph.sparse import to_arrows
from skdag._hidden import Factors
from skdag._hidden.regulators import allow_for_regulators
from skdag._responses import revise
from skdag._score.limits import crowded_nodes
from skdag.search._base import Problem, Search, Structure
from skdag.search._order.agreement import agreement, average
from skdag.search._order.chains import MIN_AGREEMENT, Chains, choose_sweeps
from skdag.search._order.checking import measure_misfit
from skdag.search._order.draws import Draws, are_doubtful, given_factors
from skdag.search._order.factors import find_factors, has_signs_of_factors
from skdag.search._order.nonlinearity import Nonlinearity
from skdag.search._order.optima import Optima
from skdag.search._order.pairs import allow_for_pairs, n_more_runs
from skdag.search._order.proposals import Proposals
from skdag.search._order.pruning import both_ways, failing_pairs, prune
from skdag.search._order.readings import among_rates
from skdag.search._order.runs import Runs
from skdag.search._order.signs import terms_in_use

_LATER_SWEEPS = 40  # where runs end in different modes, many short ones are worth more


class OrderSearch(Search):
    """Search over node orders, then average over graphs under a prior learned from the data.

    1. Slide each node to its best place in an order, as BOSS and FLOP do, on a quick score from
       the Gram matrix. Ask the selector again whenever a node has new parents.
    2. Start a Markov chain over DAGs from the optimum, now on the marginal likelihood of the node
       models. Its first sweeps learn the sparsity, the degrees and the effect sizes.
    3. Do both in independent runs, the more the less they agree, and average them.
    4. Report the pairs with a probability above one half, each in its likelier direction, that
       pass ``ci_test`` given the child's other parents.

    Parameters
    ----------
    n_chains : int, default=None
        The number of independent runs; at least 2. None starts with 8 for up to 80 nodes, and
        otherwise 2, and adds more if they disagree. More runs also give ``n_jobs`` more to share.
    n_sweeps : int, default=None
        How often each chain visits every node. None takes 80, or more for a small graph. The run
        is doubled once unless the chains agree on 95% of their edge probability.
    min_agreement : float, default=0.85
        While the chains have less than this share of their edge probability in common, the run is
        doubled, if that helps, up to four times. If the fit ends below it, the estimator warns.
    n_factors : int or "auto", default="auto"
        The number of hidden factors: unmeasured causes of four or more nodes, such as batches,
        cell types or traits. The graph is what they leave to explain. "auto" learns how many
        there are, if any, and 0 assumes that there are none.
    confounding : bool, default=True
        Where the graph shows signs of hidden causes, let each edge be a confounded pair instead,
        and learn how common those are. False assumes that there are none.
    nonlinear : bool, default=True
        Whether to allow for curves, for parents that act only together, and for noise that is not
        Gaussian, if the table shows signs of them, and to doubt the node models where they fail
        their checks. False gives the classical model.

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
        n_factors: int | str = "auto",
        confounding: bool = True,
        nonlinear: bool = True,
    ) -> None:
        self.n_chains = n_chains
        self.n_sweeps = n_sweeps
        self.min_agreement = min_agreement
        self.n_factors = n_factors
        self.confounding = confounding
        self.nonlinear = nonlinear

    def search(self, problem: Problem) -> Structure:
        """Find a graph and the probability of each arrow."""
        if self.n_chains is not None:
            check_scalar(self.n_chains, "n_chains", Integral, min_val=2)
        check_scalar(self.min_agreement, "min_agreement", Real, min_val=0, max_val=1)
        check_scalar(self.confounding, "confounding", (bool, np.bool_))
        check_scalar(self.nonlinear, "nonlinear", (bool, np.bool_))
        n_sweeps = choose_sweeps(self.n_sweeps, problem)

        problem = among_rates(problem)
        runs = Runs(problem, Nonlinearity(self.nonlinear))
        n_first = self.n_chains or runs.n_first()
        optima = runs.climb(n_first)
        factors = self.find_factors(problem, runs.to_look_at(optima))
        if factors is not None:
            runs = Runs(given_factors(problem, factors), runs.nonlinearity)
        if factors is not None and are_doubtful(factors, problem):
            draws = Draws(problem, factors, runs)
            self._sample_draws(draws, n_first, n_sweeps)
            shares, separating_sets = draws.shares, draws.separating_sets
        else:
            chains = runs.start(optima if factors is None else runs.climb(n_first))
            shares = self._sample(runs.problem, runs, chains, n_sweeps)
            shares, separating_sets = prune(runs.problem, shares)
        problem = runs.problem

        if self.confounding:
            posteriors, confounded, chain_agreement = allow_for_pairs(problem, runs, shares)
        else:
            posteriors, confounded, chain_agreement = average(shares), None, agreement(shares)
        if factors is not None:
            posteriors = allow_for_regulators(
                problem.data, factors, problem.constraints, posteriors
            )
        dag = median_dag(posteriors, problem.constraints)
        (failed,) = failing_pairs(problem, [dag], [dag.multiply(posteriors + posteriors.T)])
        dag = dag > both_ways(failed, problem.data.n_nodes)
        posteriors, dag = revise(problem.data, posteriors, dag, problem.constraints)
        kept = set(map(tuple, to_arrows(dag + dag.T).tolist()))
        return Structure(
            dag=dag,
            posteriors=posteriors,
            skeleton=dag + dag.T,
            neighborhoods=runs.proposals.neighborhoods,
            separating_sets={
                pair: given
                for pair, given in (separating_sets | failed).items()
                if pair not in kept
            },
            chain_agreement=chain_agreement,
            crowded=crowded_nodes(problem.data, runs.proposals.space, dag),
            factors=factors,
            confounded=confounded,
            terms=terms_in_use(problem.data, dag) if self.nonlinear else None,
            reversals=runs.nonlinearity.reversals(),
            misfit=measure_misfit(problem.data, dag) if runs.nonlinearity.doubts else None,
            doubts_form=problem.data.doubts.is_general,
        )

    def find_factors(self, problem: Problem, graph: np.ndarray | None = None) -> Factors | None:
        """Return the hidden factors, unless there are none or a first graph shows no sign of any.

        :meta private:
        """
        if not isinstance(self.n_factors, str):
            most = min(problem.data.n_nodes - 1, int(problem.data.size) // 2)
            check_scalar(self.n_factors, "n_factors", Integral, min_val=0, max_val=max(most, 0))
            return find_factors(problem, self.n_factors) if self.n_factors else None
        if self.n_factors != "auto":
            raise ValueError(f"n_factors must be 'auto' or an integer; got {self.n_factors!r}.")
        is_likely = graph is None or has_signs_of_factors(problem, graph)
        return find_factors(problem, graph=graph) if is_likely else None

    def _sample(
        self, problem: Problem, runs: Runs, chains: Chains, n_sweeps: int
    ) -> list[csr_array]:
        shares = chains.sample_until_agreed(n_sweeps, self.min_agreement, problem.n_searches)
        while self.n_chains is None and (n_runs := runs.n_more(shares)):
            if self.confounding and not (n_runs := n_more_runs(problem, shares, n_runs)):
                break
            shares += runs.start_more(n_runs).sample(self.n_sweeps or _LATER_SWEEPS)
        return shares

    def _sample_draws(self, draws: Draws, n_first: int, n_sweeps: int) -> None:
        """Sample given each run's own factors. Longer runs would not bring these together."""
        draws.sample(n_first, n_sweeps)
        while self.n_chains is None and (n_runs := draws.n_more()):
            draws.sample(n_runs, self.n_sweeps or _LATER_SWEEPS)


def quick_graph(problem: Problem) -> np.ndarray:
    """Return a good graph at a small part of the cost of a search, with no test or sampling."""
    optima = Optima(problem, Proposals(problem), 1, np.random.default_rng(problem.seed))
    optima.climb(is_last=True)
    return optima.graphs[0]
