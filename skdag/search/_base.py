"""What a search is given, and what it returns."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np
from scipy.sparse import csr_array
from sklearn.base import BaseEstimator

from skdag._graph.constraints import Constraints
from skdag._hidden import Factors
from skdag._parallel import Workers
from skdag.data import Dataset
from skdag.independence import CITest
from skdag.neighborhood import NeighborhoodSelector


@dataclass(frozen=True)
class Problem:
    """Everything that a search may use.

    Attributes
    ----------
    data : Dataset
        The encoded table.
    selector : NeighborhoodSelector
        Must have proposed every edge of the result, required ones aside.
    ci_test : CITest
        Must have passed every edge of the result at ``alpha``, required ones aside.
    alpha : float
        The level of ``ci_test``.
    constraints : Constraints
        Its ``allows(sources, targets)`` and ``required`` state the user's knowledge.
    seed : int
        The source of all randomness.
    workers : Workers
        Its ``map`` runs work through joblib and reports progress.
    n_searches : int
        How many searches like this one will be averaged, as over resamples. Each may do less.
    last_factors : object or None
        If cells are missing, the hidden factors found in the table's previous completion.

    Examples
    --------
    An estimator builds the problem, and a search reads it:

    >>> import numpy as np
    >>> from skdag import MixedDAG
    >>> from skdag.search import OrderSearch
    >>> class Announcing(OrderSearch):
    ...     def search(self, problem):
    ...         print(problem.data.n_nodes, problem.alpha)
    ...         return super().search(problem)
    >>> model = MixedDAG(search=Announcing()).fit(np.random.default_rng(0).normal(size=(50, 3)))
    3 0.05
    """

    data: Dataset
    selector: NeighborhoodSelector
    ci_test: CITest
    alpha: float
    constraints: Constraints
    seed: int = 0
    workers: Workers = field(default_factory=Workers)
    n_searches: int = 1
    last_factors: Factors | None = None


@dataclass(frozen=True)
class Structure:
    """The result of a search. Arrays are sparse, of shape (n_nodes, n_nodes).

    Attributes
    ----------
    dag : csr_array of bool
        ``[i, j]`` is set for ``i -> j``. Acyclic, and within the constraints.
    posteriors : csr_array of float
        ``[i, j]`` is the probability of ``i -> j``.
    skeleton : csr_array of bool
        The pairs that passed selector and test. Symmetric, and holds every edge of ``dag``.
    neighborhoods : csr_array of bool
        ``[i, j]`` is set if the selector proposed ``j`` for ``i``.
    separating_sets : dict of (int, int) to tuple of int
        For each pair ``i < j`` that the test removed, the nodes it was conditioned on.
    direction_cutoff : float
        The share of an edge's probability that one direction needs to count as settled.
    chain_agreement : float
        How well independent chains agree, from 0 to 1; NaN if nothing was sampled.
    crowded : tuple of int
        The nodes that would have taken more parents than the search has room for.
    factors : object or None
        The hidden factors that :class:`OrderSearch` found, if any. The graph is given them.
    confounded : csr_array of float, or None
        The probability that two nodes share a hidden cause, and so have no edge. Symmetric.
    terms : tuple of tuples of int, or None
        Each node that acts on some child by a curve, and each pair that acts by its product.
        None if the search is linear.
    reversals : csr_array of float, or None
        ``[i, j]`` is how often linear Gaussian models chose ``j -> i``, if others were used.
    misfit : ndarray of shape (n_nodes, 2), or None
        For each node whose model fails its checks, the nats a row that it misses through noise
        that follows its parents, and through noise that is not normal. Zeros for the other nodes.
    doubts_form : bool
        Whether the models fail so widely that their form was given no say in the directions.

    Examples
    --------
    >>> from scipy.sparse import csr_array
    >>> from skdag.search import Structure
    >>> dag = csr_array([[False, True], [False, False]])
    >>> pair = dag + dag.T
    >>> Structure(dag, pair / 2, pair, pair, separating_sets={}).direction_cutoff
    0.9
    """

    dag: csr_array
    posteriors: csr_array
    skeleton: csr_array
    neighborhoods: csr_array
    separating_sets: dict[tuple[int, int], tuple[int, ...]]
    direction_cutoff: float = 0.9
    chain_agreement: float = np.nan
    crowded: tuple[int, ...] = ()
    factors: Factors | None = None
    confounded: csr_array | None = None
    terms: tuple[tuple[int, ...], ...] | None = None
    reversals: csr_array | None = None
    misfit: np.ndarray | None = None
    doubts_form: bool = False


class Search(BaseEstimator, ABC):
    """Base class of the searches, which turn a :class:`Problem` into a :class:`Structure`.

    A subclass stores its parameters in ``__init__`` and implements :meth:`search`.

    Examples
    --------
    >>> import numpy as np
    >>> from dataclasses import replace
    >>> from skdag import MixedDAG
    >>> from skdag.search import OrderSearch, Search
    >>> class Cautious(Search):
    ...     def search(self, problem):
    ...         return replace(OrderSearch().search(problem), direction_cutoff=0.99)
    >>> chain = np.random.default_rng(0).normal(size=(200, 3)).cumsum(axis=1)
    >>> len(MixedDAG(search=Cautious()).fit(chain).edges_)
    2
    """

    # The published methods know continuous and categorical columns, and no other kind unasked.
    _guesses_kinds: ClassVar[bool] = True

    @abstractmethod
    def search(self, problem: Problem) -> Structure:
        """Find a graph and the probability of each arrow."""
