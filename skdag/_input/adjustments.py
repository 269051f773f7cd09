"""The record that a ``Residualizer`` leaves in its result, for the analyses that follow."""

from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

_KEY = "skdag_n_covariates"  # of DataFrame.attrs, which follows selected rows and columns


class Adjustment(NamedTuple):
    """One subtraction of ``coefficients @ basis.T``. The basis begins with an intercept."""

    index: pd.Index
    columns: pd.Index
    basis: np.ndarray
    coefficients: np.ndarray
    is_positive: np.ndarray  # shows whether a later table still holds these residuals


class _Record(int):
    """The degrees of freedom removed, which is what a Parquet file keeps, and the details."""

    adjustments: tuple[Adjustment, ...] = ()

    def __deepcopy__(self, memo: dict) -> Self:
        return self  # pandas copies attrs at every step


class _ResidualArray(np.ndarray):
    """An array with the ``attrs`` of a frame. What is computed from it is a plain array."""

    attrs: dict[str, int]

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return array[()] if return_scalar else np.asarray(array)


def with_adjustment(result: Any, adjustment: Adjustment, source: Any) -> Any:
    """Record an adjustment in its result, after those that its source had."""
    record = _Record(removed_degrees(source) + adjustment.basis.shape[1] - 1)
    record.adjustments = (*adjustments_of(source), adjustment)
    if isinstance(result, np.ndarray):
        result = result.view(_ResidualArray)
    result.attrs = {**getattr(result, "attrs", {}), _KEY: record}
    return result


def removed_degrees(table: Any) -> int:
    """Return the degrees of freedom that have been taken out of a table."""
    return int(getattr(table, "attrs", {}).get(_KEY, 0))


def adjustments_of(table: Any) -> tuple[Adjustment, ...]:
    """Return the adjustments that a table records, in the order in which they were made."""
    return getattr(getattr(table, "attrs", {}).get(_KEY), "adjustments", ())
