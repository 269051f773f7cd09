"""Find the arrows that can settle nothing, because a node's model fails its checks.

A collider is a claim that two causes are independent, given some other nodes. With a wrong model
that claim is only roughly true, so it must not rest on an edge that is too small to matter. Nor
can a wrong model tell apart columns that are nearly alike: most are readings of one hidden thing.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from skdag._graph.sparse import from_arrows, lookup, parent_lists
from skdag._linear.regression import whitener
from skdag.data import Dataset
from skdag.search import Structure

# Chosen on real tables. On the held-out ones, the first removed two wrong calls for one right call.
_LEAST_SHARE = 1e-3  # of the target's whole variance, which an edge must explain
_ALIKE = 0.9  # a correlation
# On them all, unsettled directions of 0.8, 0.95 and 0.99 were right 54%, 58% and 59% of the time.
_KEPT_LEAN = 0.2


def are_frail(
    data: Dataset, structure: Structure, graph: csr_array, arrows: np.ndarray
) -> np.ndarray:
    """Tell for each arrow whether its target is in doubt, and it is slight or runs among likes."""
    if structure.misfit is None:
        return np.zeros(len(arrows), dtype=bool)
    in_doubt = np.logical_or(structure.misfit[arrows[:, 1]].any(axis=1), structure.doubts_form)
    parents, is_frail = parent_lists(graph), in_doubt.copy()
    is_frail[in_doubt] = [
        _is_among_likes(data, source, target) or _is_slight(data, source, target, parents[target])
        for source, target in arrows[in_doubt].tolist()
    ]
    return is_frail


def shrink_unsettled(structure: Structure, edges: pd.DataFrame) -> tuple[Structure, pd.DataFrame]:
    """Pull the directions that nothing settles towards even odds, if form is in doubt."""
    if not structure.doubts_form:
        return structure, edges
    is_open = ~edges["directed"].to_numpy()
    arrows, posteriors = edges[["source", "target"]].to_numpy()[is_open], structure.posteriors
    lead = lookup(posteriors - posteriors.T, *arrows.T)
    moved = from_arrows(arrows, posteriors.shape[0], (1 - _KEPT_LEAN) * lead / 2)
    lean = (edges["direction_probability"] - 0.5) * np.where(is_open, _KEPT_LEAN, 1)
    shrunk = replace(structure, posteriors=csr_array(posteriors - moved + moved.T))
    return shrunk, edges.assign(direction_probability=0.5 + lean)


def _is_among_likes(data: Dataset, source: int, target: int) -> bool:
    """Tell whether the source is much like a third node, and the target like any."""
    if data.widths[[source, target]].max() > 1:
        return False
    others = np.flatnonzero(data.widths[: data.n_nodes] == 1)
    others = others[others != target]
    correlations = data.gram[np.ix_(data.starts[[source, target]], data.starts[others])]
    of_source, of_target = np.abs(correlations) > _ALIKE
    return bool(of_source[others != source].any() and of_target.any())


def _is_slight(data: Dataset, source: int, target: int, parents: list[int]) -> bool:
    others = [parent for parent in parents if parent != source]
    return _unexplained(data, target, others) - _unexplained(data, target, parents) < _LEAST_SHARE


def _unexplained(data: Dataset, node: int, parents: list[int]) -> float:
    factor = whitener(data.wide, *data.as_parents(*parents), node)
    return float(factor.diagonal()[-data.widths[node] :].prod() ** -2)
