"""Combine the searches of several completions or resamples of one table."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from operator import add

import numpy as np
from scipy.sparse import csr_array

from skdag._findings.pairs import pair_posteriors
from skdag._graph.consensus import median_dag
from skdag._graph.constraints import Constraints
from skdag._graph.sparse import from_arrows, to_arrows
from skdag.search import Structure


def pool(
    structures: Sequence[Structure], constraints: Constraints, posteriors: csr_array | None = None
) -> Structure:
    """Average the posteriors, unless given. The skeleton holds each pair that any search kept."""
    if len(structures) == 1:
        return structures[0]
    if posteriors is None:
        posteriors = reduce(add, (each.posteriors for each in structures)) / len(structures)
    # A resample knows nothing of a required arrow whose end did not vary in it.
    required = from_arrows(constraints.required, posteriors.shape[0])
    posteriors = posteriors.maximum(required)
    dag = median_dag(posteriors, constraints)
    skeleton = reduce(add, (each.skeleton for each in structures), dag + dag.T)
    kept = set(map(tuple, to_arrows(skeleton).tolist()))
    gaps = [1 - each.chain_agreement for each in structures]
    # Factors of different searches do not match one to one, so take a typical search's.
    by_count = sorted((each.factors for each in structures), key=lambda own: len(own or ()))
    terms = tuple(sorted({owners for each in structures for owners in each.terms or ()}))
    reversals = [each.reversals for each in structures if each.reversals is not None]
    misfits = [each.misfit for each in structures if each.misfit is not None]
    return Structure(
        dag=dag,
        posteriors=posteriors,
        skeleton=skeleton,
        neighborhoods=reduce(add, (each.neighborhoods for each in structures)),
        separating_sets={
            pair: given
            for each in structures
            for pair, given in each.separating_sets.items()
            if pair not in kept
        },
        direction_cutoff=structures[0].direction_cutoff,
        # The chains' errors are independent, so shrink in the mean as the root of their number.
        chain_agreement=1 - float(np.linalg.norm(gaps)) / len(structures),
        crowded=tuple(sorted({node for each in structures for node in each.crowded})),
        factors=by_count[len(by_count) // 2],
        confounded=reduce(add, map(pair_posteriors, structures)) / len(structures),
        terms=terms if structures[0].terms is not None else None,
        reversals=reduce(add, reversals) / len(reversals) if reversals else None,
        misfit=np.median(misfits, axis=0) if 2 * len(misfits) > len(structures) else None,
        doubts_form=2 * sum(each.doubts_form for each in structures) > len(structures),
    )


def renumber(structure: Structure, numbers: np.ndarray, n_nodes: int) -> Structure:
    """Move each node to its place among ``n_nodes``."""

    def moved(graph: csr_array) -> csr_array:
        entries = graph.tocoo()
        return from_arrows(numbers[np.column_stack(entries.coords)], n_nodes, entries.data)

    new, misfit = numbers.tolist(), np.zeros((n_nodes, 2))
    misfit[numbers[: structure.dag.shape[0]]] = 0 if structure.misfit is None else structure.misfit
    return replace(
        structure,
        dag=moved(structure.dag),
        posteriors=moved(structure.posteriors),
        skeleton=moved(structure.skeleton),
        neighborhoods=moved(structure.neighborhoods),
        separating_sets={
            (min(new[a], new[b]), max(new[a], new[b])): tuple(new[node] for node in given)
            for (a, b), given in structure.separating_sets.items()
        },
        crowded=tuple(new[node] for node in structure.crowded),
        confounded=moved(pair_posteriors(structure)),
        terms=structure.terms and tuple(tuple(new[v] for v in own) for own in structure.terms),
        reversals=None if structure.reversals is None else moved(structure.reversals),
        misfit=misfit,
    )
