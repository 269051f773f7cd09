"""Conservative PC with Fisher's z test, the baseline of both papers.

The skeleton is that of PC-stable, from andrey. No installable peer has the conservative rule:
x - z - y is a collider only if z is in none of the subsets of x's or y's neighbours that separate
them, and a non-collider only if it is in all of them. Other triples orient nothing.
"""

import warnings
from itertools import combinations

import andrey
import numpy as np
from scipy.stats import norm

MAX_GIVEN = 3  # the largest conditioning set; beyond it, hubs take hours


def conservative_pc(values: np.ndarray, alpha: float) -> np.ndarray:
    """Return a partly directed graph, with both entries set for an undirected edge."""
    correlations = np.corrcoef(values, rowvar=False)
    # Two categories with one overwhelming cause can come out equal, which andrey refuses.
    is_first = ~np.tril(correlations**2 > 1 - 1e-12, -1).any(axis=1)
    with warnings.catch_warnings(action="ignore", category=andrey.DataTypeWarning):
        found = andrey.pc(values[:, is_first], alpha=alpha, max_depth=MAX_GIVEN)
    skeleton = np.zeros(correlations.shape, dtype=bool)
    skeleton[np.ix_(is_first, is_first)] = found.structure.to_numpy() != 0

    into_collider, non_colliders = np.zeros_like(skeleton), set()
    for x, y in np.argwhere(np.triu((skeleton @ skeleton) & ~skeleton, 1)):
        separating = _separating_sets(correlations, len(values), skeleton, x, y, alpha)
        for z in np.flatnonzero(skeleton[x] & skeleton[y]):
            verdicts = {z in given for given in separating}
            if verdicts == {False}:
                into_collider[[x, y], z] = True
            elif verdicts == {True}:
                non_colliders |= {(x, z, y), (y, z, x)}

    arrows = into_collider & ~into_collider.T  # colliders that conflict cancel
    _propagate(skeleton, arrows, non_colliders)
    return skeleton & ~arrows.T


def _separating_sets(
    correlations: np.ndarray, n_rows: int, skeleton: np.ndarray, x: int, y: int, alpha: float
) -> list[tuple[int, ...]]:
    separating = []
    for size in range(MAX_GIVEN + 1):
        subsets = [s for end in (x, y) for s in combinations(np.flatnonzero(skeleton[end]), size)]
        columns = np.array([(x, y, *given) for given in subsets], dtype=int).reshape(-1, size + 2)
        precision = np.linalg.inv(correlations[columns[:, :, None], columns[:, None, :]])
        partial = precision[:, 0, 1] / np.sqrt(precision[:, 0, 0] * precision[:, 1, 1])
        p_values = 2 * norm.sf(np.sqrt(n_rows - size - 3) * np.abs(np.arctanh(partial)))
        separating += [given for given, p in zip(subsets, p_values, strict=True) if p >= alpha]
    return separating


def _propagate(skeleton: np.ndarray, arrows: np.ndarray, non_colliders: set[tuple]) -> None:
    """Add what Meek's three rules imply, trusting only the definite non-colliders."""

    def is_implied(source: int, target: int) -> bool:
        undirected = skeleton[source] & ~arrows[source] & ~arrows[:, source]
        sides = np.flatnonzero(undirected & arrows[:, target])
        return (
            any((p, source, target) in non_colliders for p in np.flatnonzero(arrows[:, source]))
            or (arrows[source] & arrows[:, target]).any()
            or any((one, source, other) in non_colliders for one, other in combinations(sides, 2))
        )

    changed = True
    while changed:
        changed = False
        for source, target in np.argwhere(skeleton & ~arrows & ~arrows.T):
            if not arrows[target, source] and is_implied(source, target):
                arrows[source, target] = changed = True
