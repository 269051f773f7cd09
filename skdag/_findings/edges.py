"""Describe each arrow of the reported graph."""

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from skdag._findings.association import measure, other_parents
from skdag._findings.imputations import Imputations
from skdag._graph.sparse import lookup, parent_lists, to_arrows
from skdag._linear.regression import fit_gaussian
from skdag.data import Dataset
from skdag.search import Structure


def describe_edges(
    imputations: Imputations,
    structure: Structure,
    graph: csr_array,
    evidence: np.ndarray,
) -> pd.DataFrame:
    """Return one row for each of ``to_arrows(structure.dag)``, with nodes as numbers.

    ``graph`` runs over all variables, and gives the parents that each effect is adjusted for.
    """
    arrows, parents = to_arrows(structure.dag), parent_lists(graph)
    forward = lookup(structure.posteriors, *arrows.T)
    either = forward + lookup(structure.posteriors, *arrows.T[::-1])
    direction = np.divide(forward, either, out=np.full(len(arrows), 0.5), where=either > 0)
    direction[evidence == "knowledge"] = 1.0
    found = measure(imputations, arrows, other_parents(arrows, parents))
    slopes = [[_effects(own, arrows, parents) for own in data.strata] for data in imputations]
    return pd.DataFrame(
        {
            "source": arrows[:, 0],
            "target": arrows[:, 1],
            "probability": np.minimum(either, 1.0),
            "direction_probability": direction,
            "directed": (evidence != "form") & (direction >= structure.direction_cutoff),
            "evidence": evidence,
            "effect": np.mean(slopes, axis=0)[found.strata, np.arange(len(arrows))],
            "p_value": found.p_values,
        }
    )


def _effects(data: Dataset, arrows: np.ndarray, parents: list[list[int]]) -> list[float]:
    """Return the standardised slope of each arrow whose ends are one column wide."""
    widths = data.widths.tolist()
    slopes = {}
    for node, given in enumerate(parents):
        if given and widths[node] == 1:
            column, coefficients = 0, fit_gaussian(data, node, given).coefficients
            for parent in given:
                if widths[parent] == 1:
                    slopes[parent, node] = coefficients[column]
                column += widths[parent]
    return [slopes.get((source, target), np.nan) for source, target in arrows.tolist()]
