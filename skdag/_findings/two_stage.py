"""Estimate each arrow from its source's instruments, by two-stage least squares."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.special import stdtr

from skdag._findings.imputations import Imputations
from skdag._graph.sparse import from_arrows, parent_lists
from skdag._linear.regression import whitener
from skdag.data import Dataset


class TwoStage(NamedTuple):
    """One entry for each arrow. NaN where the source has no instrument that the target lacks."""

    effects: np.ndarray  # standardised; NaN too if the target is wider than a column
    p_values: np.ndarray
    is_valid: np.ndarray  # whether the instruments passed their checks


def estimate_two_stage(
    imputations: Imputations, arrows: np.ndarray, graph: csr_array, valid: np.ndarray
) -> TwoStage:
    """Use the source's valid instruments, or else all, given the target's other parents."""
    data, parents = imputations.data, parent_lists(graph)
    trusted = parent_lists(from_arrows(valid, data.n_variables))
    effects, p_values = np.full((2, len(arrows)), np.nan)
    found = TwoStage(effects, p_values, np.zeros(len(arrows), dtype=bool))
    for row, (source, target) in enumerate(arrows.tolist()):
        own = [v for v in data.instruments[source] if v not in data.instruments[target]]
        if not own or data.widths[source] > 1:
            continue
        sound = [v for v in own if v in trusted[source]]
        used = sound or own
        given = [v for v in parents[target] if v != source and v not in used]
        df = max(data.size - 2 - len(data.columns(*given)), 1)
        fits = np.array([_fit(one, source, target, used, given) for one in imputations])
        slopes, variances = fits[:, 0], fits[:, 1].mean(axis=0) / df
        if len(fits) > 1:  # Rubin's rules
            variances += (1 + 1 / len(fits)) * slopes.var(axis=0, ddof=1)
        slopes = slopes.mean(axis=0)
        smallest = 2 * stdtr(df, -np.max(abs(slopes) / np.sqrt(variances)))
        found.effects[row] = slopes[0] if len(slopes) == 1 else np.nan
        found.p_values[row] = min(
            len(slopes) * smallest, 1
        )  # Bonferroni, over the target's columns
        found.is_valid[row] = bool(sound)
    return found


def _fit(
    data: Dataset, source: int, target: int, instruments: Sequence[int], given: Sequence[int]
) -> tuple[np.ndarray, np.ndarray]:
    """Return the slope of each of the target's columns, and its variance times the rows."""
    ends, n_given = data.columns(source, target), len(data.columns(*given))
    with_ends = data.gram[np.ix_(data.columns(*given, *instruments), ends)]
    on_given, on_instruments = np.split(whitener(data, *given, *instruments) @ with_ends, [n_given])
    left = data.gram[np.ix_(ends, ends)] - on_given.T @ on_given
    moved = on_instruments[:, 0] @ on_instruments
    strength = max(moved[0], 1e-12)
    slopes = moved[1:] / strength
    residual = left.diagonal()[1:] - 2 * slopes * left[0, 1:] + slopes**2 * left[0, 0]
    return slopes, np.maximum(residual, 1e-12) / strength
