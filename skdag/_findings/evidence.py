"""Say what fixes the direction of each arrow.

Knowledge, valid instruments and colliders fix directions, and Meek's rules carry them further.
Any other arrow rests on the form of the node models alone. An arrow is credited to an instrument
only if its source's instrument moves its target. That the target's instrument leaves the source
alone is a collider like any other, and a hidden cause of the two would look the same.

Binary nodes need more care, because rows may have been sampled by one of them. Among cases and
controls, the causes of a rare disease are independent given the disease, just as its effects
would be. The collider at the disease vanishes, so Meek's first rule would run straight through
it and out along a cause. An arrow out of a binary node therefore counts only if the data show
that the node is a collider, or show the arrow's own collider without help from form.
"""

import numpy as np
from scipy.sparse import csr_array

from skdag._findings.association import measure, other_parents
from skdag._findings.imputations import Imputations
from skdag._findings.soundness import are_frail
from skdag._findings.two_stage import TwoStage
from skdag._graph.constraints import Constraints
from skdag._graph.equivalence import apply_meek_rules, collider_arrows
from skdag._graph.sparse import from_arrows, lookup, parent_lists, to_arrows
from skdag.data import Dataset
from skdag.search import Structure

# Log odds. A collider at the source must be so plain that a further cause would show too.
_LIKELY_COLLIDER, _PLAIN_COLLIDER = 3.0, 10.0
_SIGNIFICANCE = 0.05


def find_evidence(
    imputations: Imputations,
    structure: Structure,
    constraints: Constraints,
    valid_instruments: np.ndarray,
    shares: list[np.ndarray],
    two_stage: TwoStage,
    pairs: csr_array,
) -> np.ndarray:
    """Label each of the arrows. ``valid_instruments`` has one (instrument, gene) a row."""
    data, dag, reversals = imputations.data, structure.dag, structure.reversals
    arrows = to_arrows(dag)
    sources, targets = arrows.T
    known = ~constraints.allows(targets, sources)
    instrumented = _instrumented(data, arrows, valid_instruments)
    in_collider = lookup(collider_arrows(dag), sources, targets)
    graph = from_arrows(np.vstack([arrows, valid_instruments]), data.n_variables)
    # Where form is in doubt, the prior for coarse causes supplies those odds.
    least_log_odds = 0.0 if structure.doubts_form else _LIKELY_COLLIDER
    doubtful = ~known & _open_to_selection(imputations, graph, arrows, in_collider, least_log_odds)
    for own in shares:  # of one whole, which makes them dependent without any cause
        doubtful |= ~known & np.isin(arrows, own).all(axis=1)
    if reversals is not None:  # a collider that only curves or noise have made is no evidence
        doubtful |= ~(known | instrumented) & (lookup(reversals, sources, targets) > 0.5)

    if (is_frail := are_frail(data, structure, graph, arrows)).any():
        sound = from_arrows(arrows[~is_frail], data.n_nodes)
        in_collider &= lookup(collider_arrows(sound), sources, targets)
        doubtful |= ~(known | instrumented) & is_frail

    seeds = (known | instrumented | in_collider | _beside_pair(dag, pairs, arrows)) & ~doubtful
    implied = _implied(arrows, seeds, data.n_nodes)
    if doubtful.any():  # keep what does not pass through a doubtful arrow
        implied[~doubtful] &= _implied(arrows[~doubtful], seeds[~doubtful], data.n_nodes)
    moves_target = two_stage.is_valid & (two_stage.p_values < _SIGNIFICANCE)
    conditions = [known, doubtful, moves_target, implied]
    return np.select(conditions, ["knowledge", "form", "instrument", "collider"], default="form")


def _instrumented(data: Dataset, arrows: np.ndarray, valid: np.ndarray) -> np.ndarray:
    """Tell for each arrow whether one end has a valid instrument that the other lacks."""
    own = [set(found) for found in parent_lists(from_arrows(valid, data.n_variables))]
    declared = data.instruments
    return np.array(
        [
            not (own[a].issubset(declared[b]) and own[b].issubset(declared[a]))
            for a, b in arrows.tolist()
        ],
        dtype=bool,
    )


def _beside_pair(dag: csr_array, pairs: csr_array, arrows: np.ndarray) -> np.ndarray:
    """Tell for each arrow whether one end is confounded with a node not joined to the other.

    The hidden cause is then a parent of that end alone, as an instrument would be.
    """
    shared = (dag + dag.T + pairs) @ pairs.astype(np.int64)
    n_unshared = pairs.sum(axis=0)[arrows].sum(axis=1) - lookup(shared + shared.T, *arrows.T)
    return n_unshared > 0


def _implied(arrows: np.ndarray, seeds: np.ndarray, n_nodes: int) -> np.ndarray:
    """Tell for each arrow whether it follows from the seeds by Meek's rules."""
    dag = from_arrows(arrows, n_nodes)
    return lookup(apply_meek_rules(dag + dag.T, from_arrows(arrows[seeds], n_nodes)), *arrows.T)


def _open_to_selection(
    imputations: Imputations,
    graph: csr_array,
    arrows: np.ndarray,
    in_collider: np.ndarray,
    least_log_odds: float,
) -> np.ndarray:
    """Tell for each arrow whether sampling by its binary source could have reversed it."""
    data = imputations.data
    from_binary, into_binary = data.n_levels[arrows].T == 2
    at_instrument = (graph[data.n_nodes :].sum(axis=0) > 0)[arrows[:, 1]]
    checked = (from_binary & at_instrument) | ((from_binary | into_binary) & in_collider)
    log_odds = np.zeros(len(arrows))
    log_odds[checked] = _collider_log_odds(imputations, graph, arrows[checked])
    from_collider = np.isin(arrows[:, 0], arrows[in_collider & (log_odds > _PLAIN_COLLIDER), 1])
    return from_binary & ~from_collider & (log_odds <= least_log_odds)


def _collider_log_odds(
    imputations: Imputations, graph: csr_array, arrows: np.ndarray
) -> np.ndarray:
    """Weigh a collider at each arrow's target against a chain through it, by linear models.

    Allowing for the target's other parents strengthens the arrow in a collider, and weakens it
    in a chain.
    """
    parents = parent_lists(graph)
    before = [parents[source] for source in arrows[:, 0]]
    others = other_parents(arrows, parents)
    after = [sorted({*own, *added}) for own, added in zip(before, others, strict=True)]
    without, with_others = (measure(imputations, arrows, given) for given in (before, after))
    return without.n_rows * (with_others.gains - without.gains)
