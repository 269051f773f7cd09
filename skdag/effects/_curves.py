"""Adjust for confounders that act by curves or products, as the fitted graph found them to."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from scipy.special import ndtri
from scipy.stats import rankdata

from skdag._model_columns import fitted_terms, warped_nodes
from skdag.data import Dataset
from skdag.effects._variables import Predictor


class Widener:
    """Gives the confounders of a regression the further columns of their terms."""

    def __init__(self, model: Any) -> None:
        self._terms, self._warped = fitted_terms(model), warped_nodes(model)
        self._curves: dict[Hashable, np.ndarray] = {}

    def __call__(self, confounders: Sequence[Predictor]) -> list[Predictor]:
        """Return the confounders, each with its curve and its products with earlier ones."""
        widened = []
        for place, own in enumerate(confounders):
            blocks = [own.columns]
            if frozenset([own.name]) in self._terms and len(own.columns) == 1:
                if own.name not in self._curves:
                    self._curves[own.name] = _curve(own.columns[0], own.name in self._warped)
                blocks.append(self._curves[own.name])
            for other in confounders[:place]:
                if frozenset([own.name, other.name]) in self._terms:
                    blocks += [own.columns * column for column in other.columns]
            widened.append(own._replace(columns=np.vstack(blocks)) if len(blocks) > 1 else own)
        return widened


def _curve(values: np.ndarray, is_warped: bool) -> np.ndarray:
    """Return what a curve adds to a column, with NaN where that is missing."""
    is_observed = ~np.isnan(values)
    raw = values[is_observed]
    scores = ndtri((rankdata(raw) - 0.5) / len(raw)) if is_warped else raw
    data = Dataset(scores[:, None])
    columns = data.with_terms([(0,)]).wide.design
    # The caller has the raw column, and a warped one's normal scores are a curve of that.
    columns = columns if is_warped and len(columns) > 1 else columns[1:]
    curve = np.full((len(columns), len(values)), np.nan)
    curve[:, is_observed] = columns
    return curve
