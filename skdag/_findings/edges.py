"""Describe each arrow of the reported graph."""

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from skdag._findings.association import measure, other_parents
from skdag._findings.imputations import Imputations
from skdag._findings.pairs import pair_posteriors
from skdag._findings.two_stage import TwoStage
from skdag._graph.sparse import lookup, parent_lists, to_arrows
from skdag._linear.regression import whitener
from skdag._linear.terms import p_value_with_terms
from skdag.data import Dataset
from skdag.search import Structure

_ODDS_OVER_PAIR = 4  # that an arrow needs against a hidden cause, to be settled


def describe_edges(
    imputations: Imputations,
    structure: Structure,
    graph: csr_array,
    evidence: np.ndarray,
    two_stage: TwoStage,
) -> pd.DataFrame:
    """Return one row for each of ``to_arrows(structure.dag)``, with nodes as numbers.

    ``graph`` runs over all variables, and gives the parents that each effect is adjusted for.
    """
    arrows, parents = to_arrows(structure.dag), parent_lists(graph)
    forward = lookup(structure.posteriors, *arrows.T)
    either = forward + lookup(structure.posteriors, *arrows.T[::-1])
    direction = np.divide(forward, either, out=np.full(len(arrows), 0.5), where=either > 0)
    direction[evidence == "knowledge"] = 1.0
    as_pair = lookup(pair_posteriors(structure), *arrows.T)
    rivalled = (forward < _ODDS_OVER_PAIR * as_pair) & (evidence != "knowledge")
    found = measure(imputations, arrows, other_parents(arrows, parents))
    if structure.terms:
        retest_with_terms(imputations, arrows, parents, found.p_values)
    slopes = [[_effects(own, arrows, parents) for own in data.strata] for data in imputations]
    return pd.DataFrame(
        {
            "source": arrows[:, 0],
            "target": arrows[:, 1],
            "probability": np.minimum(either, 1.0),
            "direction_probability": direction,
            "directed": (evidence != "form")
            & (direction >= structure.direction_cutoff)
            & ~rivalled,
            "evidence": evidence,
            "effect": np.mean(slopes, axis=0)[found.strata, np.arange(len(arrows))],
            "p_value": found.p_values,
            "iv_effect": two_stage.effects,
            "iv_p_value": two_stage.p_values,
        }
    )


def retest_with_terms(
    imputations: Imputations, arrows: np.ndarray, parents: list[list[int]], p_values: np.ndarray
) -> None:
    """Overwrite the p-values that terms bear on. Completions are pooled by their median."""
    tests = list(zip(arrows.tolist(), other_parents(arrows, parents), strict=True))
    each = [
        [p_value_with_terms(data, x, y, given) for (x, y), given in tests] for data in imputations
    ]
    medians = np.median(np.array(each, dtype=np.float64), axis=0)
    np.copyto(p_values, medians, where=~np.isnan(medians))


def _effects(data: Dataset, arrows: np.ndarray, parents: list[list[int]]) -> list[float]:
    """Return the standardised slope of each arrow whose ends are one column wide, or ordinal.

    An ordinal variable's first column is its trend.
    """
    widths, slopes = data.widths.tolist(), {}
    ordinal = {v for v, family in data.families.items() if family.name == "ordinal"}
    has_sign = [width == 1 or v in ordinal for v, width in enumerate(widths)]
    for node, given in enumerate(parents):
        if given and has_sign[node]:
            column, trend = 0, whitener(data, *given, node)[-widths[node]]
            for parent in given:
                if has_sign[parent]:
                    slopes[parent, node] = -trend[column] / trend[-widths[node]]
                column += widths[parent]
    return [slopes.get((source, target), np.nan) for source, target in arrows.tolist()]
