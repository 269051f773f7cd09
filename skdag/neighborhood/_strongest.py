"""Keep the variables that add most to a node's regression."""

import numpy as np

from skdag._graph.parents import SIZE
from skdag._linear.lambdas import GramWork, lambdas_if_added
from skdag._numba.compile import kernel


@kernel
def screen(
    work: GramWork,
    node: int,
    given: np.ndarray,
    variables: np.ndarray,
    bounds: np.ndarray,
    descendants: np.ndarray,
    best: np.ndarray,
) -> int:
    """Fill ``best`` with the variables whose Wilks' lambda is furthest below its bound.

    ``descendants`` are packed bits. They go last, or they would crowd out a weak parent.
    Return how many variables were found.
    """
    lambdas_if_added(work, 0, node, given, variables)
    lambdas = work.lambdas
    lambdas[node] = np.inf
    for index in range(given[SIZE]):
        lambdas[given[index]] = np.inf
    count = 0
    for variable in range(len(variables)):
        if lambdas[variable] > bounds[variable]:
            continue
        is_below = descendants[variable >> 3] >> (variable & 7) & 1
        rank = lambdas[variable] = lambdas[variable] / bounds[variable] + is_below
        place = count
        while place > 0 and lambdas[best[place - 1]] > rank:
            if place < len(best):
                best[place] = best[place - 1]
            place -= 1
        if place < len(best):
            best[place], count = variable, min(count + 1, len(best))
    return count
