"""Orientation by colliders and Meek's rules, the baseline of the sirDAG paper."""

from collections.abc import Iterator

from skdag._graph.consensus import likeliest_dag
from skdag._graph.equivalence import apply_meek_rules, direct_all_edges
from skdag._graph.sparse import from_arrows, parent_lists
from skdag.search._base import Problem, Search, Structure
from skdag.search._skeleton import Skeleton, apply_constraints, find_skeleton


class MeekRules(Search):
    """Orient the PenPC skeleton by its colliders and Meek's rules, as the PC algorithm does.

    ``x -> z <- y`` is a collider if ``x`` and ``y`` are not adjacent and ``z`` is not in their
    separating set. Knowledge comes before colliders. An edge stays undirected if colliders
    disagree about it and no rule decides. Instruments are conditioned on, but orient nothing.

    The method weighs no evidence, so an arrow's posterior is just 1 if it is directed, and 0.5
    each way if not.

    Examples
    --------
    >>> import numpy as np
    >>> from skdag import MixedDAG
    >>> from skdag.neighborhood import LassoSelector
    >>> from skdag.search import MeekRules
    >>> X = np.random.default_rng(0).normal(size=(500, 3))
    >>> X[:, 2] += X[:, 0] + X[:, 1]
    >>> MixedDAG(selector=LassoSelector(), search=MeekRules()).fit(X).pdag_.tolist()
    [[0, 0, 1], [0, 0, 1], [0, 0, 0]]
    """

    _guesses_kinds = False

    def search(self, problem: Problem) -> Structure:
        """Find the skeleton, and direct what its separating sets and the constraints imply."""
        skeleton, constraints = find_skeleton(problem), problem.constraints
        pairs, known = apply_constraints(skeleton.pairs, constraints)
        colliders = from_arrows(list(_collider_arrows(skeleton)), problem.data.n_nodes)
        undisputed = colliders.multiply(pairs) > colliders.T + known.T
        directed = apply_meek_rules(pairs, known + undisputed)

        # Errors in the skeleton can leave cycles. Those are broken at the arrows directed last.
        steps = (known, known + undisputed, directed, direct_all_edges(pairs, directed))
        sureness = sum(arrows / len(steps) for arrows in steps)
        dag = likeliest_dag(sureness, pairs, constraints)
        settled = directed.multiply(dag)
        posteriors = settled + ((dag + dag.T) > (settled + settled.T)) / 2
        return Structure(dag, posteriors, *skeleton)


def _collider_arrows(skeleton: Skeleton) -> Iterator[tuple[int, int]]:
    """Yield the arrows into the common neighbours that are not in a pair's separating set.

    Two nodes that the selector did not link are separated by all others, so by no collider.
    """
    adjacent = [set(nodes) for nodes in parent_lists(skeleton.pairs)]
    for (x, y), separating in skeleton.separating_sets.items():
        for middle in (adjacent[x] & adjacent[y]).difference(separating):
            yield from ((x, middle), (y, middle))
