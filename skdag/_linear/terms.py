"""Test for dependence where parents may act through curves and products."""

from collections.abc import Sequence

import numpy as np

from skdag._linear.regression import whitener
from skdag._linear.wilks import rao_test, residual_df
from skdag.data import Dataset

_ROWS_PER_COLUMN = 4


def p_value_with_terms(data: Dataset, x: int, y: int, given: Sequence[int]) -> float | None:
    """Test whether ``x`` adds to the regression of ``y``, with all terms that the parents have.

    The straight line is tested alone too, since the terms' degrees of freedom could drown it.
    Return None if there are no terms, or too few rows for those of ``x``.
    """
    wide, before = data.wide, data.as_parents(*given)
    added = [v for v in data.as_parents(*given, x)[len(given) + 1 :] if v not in before]
    room = data.size / _ROWS_PER_COLUMN - len(added) - data.widths[x]
    if len(wide.columns(*before)) > room:
        before = list(given)
    if (not added and len(before) == len(given)) or len(wide.columns(*before)) > 2 * room:
        return None
    width_x, width_y, p_values = data.widths[x], data.widths[y], []
    widths = np.unique([width_x, width_x + len(added)])
    for stratum in wide.strata:
        left = [
            np.log(whitener(stratum, *before, *more, y).diagonal()[-width_y:]).sum()
            for more in ([], [x], [x, *added])[: 1 + len(widths)]
        ]
        log_lambdas = np.minimum(2 * (left[0] - np.array(left[1:])), 0)
        p_values += rao_test(log_lambdas, widths, width_y, residual_df(stratum, before))[1].tolist()
    return min(len(p_values) * min(p_values), 1.0)  # Bonferroni
