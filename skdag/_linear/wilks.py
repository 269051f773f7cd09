"""Test for linear dependence between variables of any kinds, by Wilks' lambda.

A categorical variable enters as its indicators. This is the t-test of a partial correlation for
two continuous variables, and analysis of covariance for one of each kind. For two categorical
ones it is close to Pearson's test, but rejects too often if both bend with a continuous cause.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import fdtrc

from skdag._linear.regression import whitener
from skdag.data import Dataset


def log_wilks(data: Dataset, x: int, y: int, given: Sequence[int]) -> float:
    """Return the log of the share of ``y``'s generalised residual variance that ``x`` leaves."""
    width = data.widths[y]
    without = whitener(data, *given, y).diagonal()[-width:]
    with_x = whitener(data, *given, x, y).diagonal()[-width:]
    return min(2 * math.fsum(map(math.log, (without / with_x).tolist())), 0.0)


def partial_slopes(data: Dataset, x: int, y: int, given: Sequence[int]) -> np.ndarray:
    """Return ``y``'s slopes on ``x`` given other variables, with both their residuals whitened.

    The singular values are ``r / sqrt(1 - r**2)`` for the canonical partial correlations ``r``.
    """
    width_x, width_y = data.widths[x], data.widths[y]
    on_x = whitener(data, *given, x, y)[-width_x - width_y :, -width_x - width_y : -width_y]
    return -np.linalg.solve(on_x[:width_x].T, on_x[width_x:].T)


def residual_df(data: Dataset, given: Sequence[int]) -> float:
    """Return the degrees of freedom left by an intercept and ``given``."""
    return data.size - 1 - len(data.columns(*given))


def rao_test(
    log_lambda: Any, width_x: Any, width_y: Any, df_left: Any, df_between: Any = math.inf
) -> tuple[Any, Any]:
    """Return Rao's F statistic and its p-value, for numbers or for arrays.

    ``df_between`` is that of a variance between imputations. It is combined with the error's as
    Barnard and Rubin (1999) do.
    """
    df = width_x * width_y
    root = np.sqrt(np.maximum(df**2 - 4, 1) / np.maximum(width_x**2 + width_y**2 - 5, 1))
    error_df = (df_left - (width_x + width_y + 1) / 2) * root - (df - 2) / 2
    testable = df_left >= width_x + width_y
    statistic = np.expm1(np.minimum(-log_lambda / root, 500)) * error_df / df * testable
    pooled_df = error_df / (1 + abs(error_df) / df_between)
    return statistic, np.where(testable, fdtrc(df, pooled_df, statistic), 1.0)


def wilks_p_value(data: Dataset, x: int, y: int, given: Sequence[int]) -> float:
    """Return the p-value of ``x`` and ``y`` being uncorrelated given other variables."""
    widths, p_values = data.widths[[x, y]], []
    for stratum in data.strata:
        log_lambda, df_left = log_wilks(stratum, x, y, given), residual_df(stratum, given)
        p_values.append(float(rao_test(log_lambda, widths[0], widths[1], df_left)[1]))
    return min(len(p_values) * min(p_values), 1.0)  # Bonferroni
