"""Go on from linear optima to curves, products and shaped noise, where there are signs of them."""

from collections.abc import Callable
from dataclasses import replace
from itertools import chain

import numpy as np
from scipy.sparse import csr_array

from skdag._score.evidence import Prior
from skdag._score.forms import neutral_shares
from skdag._score.prior import learn_form_shares, learn_prior
from skdag._score.scoring import Fits, Weighting, find_responsibilities
from skdag._score.space import Space, to_dag
from skdag.data import Dataset
from skdag.data._doubts import Doubts
from skdag.search._base import Problem
from skdag.search._order.agreement import average
from skdag.search._order.checking import Pilot, check_models
from skdag.search._order.optima import Optima
from skdag.search._order.proposals import Proposals
from skdag.search._order.seeding import add_pairs_of_parents
from skdag.search._order.signs import Signs, look

# The noise of each sweep over the order, in nats. The prior is learned again between groups.
_COOLING = ((8.0, 4.0), (3.0, 2.0, 0.5))


class Nonlinearity:
    """What all runs on a table share of its departures from the classical model.

    Attributes
    ----------
    signs : Signs or None
        What the first run saw.
    shares : ndarray or None
        The prior of the terms and of the noise. None if there are no signs, or if form is in doubt.
    doubts : Doubts or None
        What follows from the checks of the node models, if any fails.
    linear_dags : list of csr_array
        The optima that the runs went on from.
    """

    def __init__(self, is_allowed: bool) -> None:
        self._is_pending = self._is_unchecked = is_allowed
        self.doubts: Doubts | None = None
        self.signs: Signs | None = None
        self.shares: np.ndarray | None = None
        self._prior: Prior | None = None
        self.linear_dags: list[csr_array] = []

    @property
    def has_forms(self) -> bool:
        """Whether the runs score curves, products or shaped noise."""
        return self.shares is not None

    def look(self, data: Dataset, optimum: Callable[[], np.ndarray], proposals: Proposals) -> None:
        """Look at an optimum, once, and pass any hints to the selector."""
        if self._is_pending:
            self._is_pending, self.signs = False, look(data, optimum())
            if self.signs:
                self.shares = neutral_shares(self.signs.has_noise)
                proposals.ask_with(self.signs.hints)

    def check(
        self, data: Dataset, optimum: Callable[[], np.ndarray], run_pilot: Callable[[], Pilot]
    ) -> None:
        """Check the widened models, once. If they fail in general, the runs do without them."""
        if self._is_unchecked:
            self._is_unchecked = False
            self.doubts = check_models(data, optimum(), bool(self.signs), run_pilot)
            if self.doubts and self.doubts.is_general:
                self.shares, self.linear_dags = None, []

    def widen(self, problem: Problem) -> Problem:
        """Return the problem with the terms that there are signs of, and with any doubts."""
        data = problem.data
        if self.signs and data.hints is None:
            data = data.with_terms(self.signs.terms, self.signs.hints)
        if self.doubts and data.doubts is not self.doubts:
            data = data.doubting(self.doubts)
        return replace(problem, data=data)

    def learn(self, optima: Optima, proposals: Proposals, rng: np.random.Generator) -> None:
        """Search orders on the full score, the first time in turn with estimating its prior."""
        data = optima.problem.data
        self.linear_dags += map(to_dag, optima.graphs)
        prior = self._prior
        for noises in _COOLING if prior is None else [tuple(chain(*_COOLING))]:
            assert self.shares is not None
            fits, space = Fits(data, use_logit=False, form_shares=self.shares), proposals.space
            self._prior = prior or _estimate_prior(optima.problem, space, fits, optima.graphs[0])
            optima.priors = [self._prior] * len(optima.graphs)
            self.seed(optima, space, fits, rng)
            optima.anneal(noises, fits)
            if prior is None:
                graphs = optima.graphs[:2]
                self.shares = learn_form_shares(data, proposals.space, graphs, self.shares)
        optima.priors = [None] * len(optima.graphs)

    def reversals(self) -> csr_array | None:
        """Return for each arrow the share of the linear optima that have it the other way."""
        if not self.linear_dags:
            return None
        return csr_array(average([dag.astype(np.float64) for dag in self.linear_dags]).T)

    def seed(self, optima: Optima, space: Space, fits: Fits, rng: np.random.Generator) -> None:
        """Add to each graph the pairs of parents that act only together."""
        if self.has_forms and self.signs and self.signs.triples and (prior := self._prior):
            scorer = Weighting(fits, prior).scorer(optima.problem.data, space)
            optima.graphs = [
                add_pairs_of_parents(graph, self.signs.triples, space, scorer, rng)
                for graph in optima.graphs
            ]


def _estimate_prior(problem: Problem, space: Space, fits: Fits, graph: np.ndarray) -> Prior:
    data, constraints = problem.data, problem.constraints
    neutral = Weighting(fits, learn_prior(data, constraints, [graph], []))
    found = find_responsibilities(data, space, neutral, graph)
    return learn_prior(data, constraints, [graph], [found])
