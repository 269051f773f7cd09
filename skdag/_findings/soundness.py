"""Find the arrows that can settle nothing, because a node's model fails its checks.

A collider is a claim that two causes are independent, given some other nodes. With a wrong model
that claim is only roughly true, so it must not rest on an edge that is too small to matter. Nor
can a wrong model tell apart columns that are nearly alike: most are readings of one hidden thing.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from skdag._findings.association import other_parents
from skdag._graph.sparse import from_arrows, lookup, parent_lists
from skdag._linear.regression import whitener
from skdag.data import Dataset
from skdag.search import Structure

# On the real tables of the benchmarks, each limit removed several wrong calls for one right call.
_LEAST_SHARE = 1e-3  # of the target's whole variance, which an edge must explain
_ALIKE = 0.9  # a correlation
# There, unsettled directions of about 0.8, 0.95 and 0.99 were right 61%, 65% and 76% of the time.
_KEPT_LEAN = 0.5


def are_slight(
    data: Dataset, structure: Structure, graph: csr_array, arrows: np.ndarray
) -> np.ndarray:
    """Tell for each arrow whether its target is in doubt, and owes it next to nothing."""
    is_slight = _are_doubted(structure, arrows[:, 1])
    if is_slight.any():
        parents, checked = parent_lists(graph), arrows[is_slight]
        shares = [
            _unexplained(data, target, others) - _unexplained(data, target, parents[target])
            for target, others in zip(checked[:, 1], other_parents(checked, parents), strict=True)
        ]
        is_slight[is_slight] = np.less(shares, _LEAST_SHARE)
    return is_slight


def are_among_likes(data: Dataset, structure: Structure, arrows: np.ndarray) -> np.ndarray:
    """Tell for each arrow in doubt whether its source and its target are each much like a node."""
    is_among = _are_doubted(structure, arrows[:, 1])
    firsts = data.starts[: data.n_nodes]
    for place in np.flatnonzero(is_among):
        ends = arrows[place]
        is_alike = np.abs(data.gram[np.ix_(firsts[ends], firsts)]) > _ALIKE
        is_alike &= (data.widths[: data.n_nodes] == 1) & (data.widths[ends, None] == 1)
        is_alike[0, ends] = is_alike[1, ends[1]] = False
        is_among[place] = is_alike.any(axis=1).all()
    return is_among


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


def _are_doubted(structure: Structure, nodes: np.ndarray) -> np.ndarray:
    if structure.misfit is None:
        return np.zeros(len(nodes), dtype=bool)
    return np.logical_or(structure.misfit[nodes].any(axis=1), structure.doubts_form)


def _unexplained(data: Dataset, node: int, parents: list[int]) -> float:
    factor = whitener(data.wide, *data.as_parents(*parents), node)
    return float(factor.diagonal()[-data.widths[node] :].prod() ** -2)
