"""Read the measurements and the covariates that an analysis is given."""

from typing import Any

import numpy as np
import pandas as pd

from skdag._input import kinds
from skdag._input.missing_codes import MissingCodes, warn_of_codes
from skdag._input.table import Table, read_like, read_table
from skdag._input.uninformative import find_uninformative


def read_numbers(frame: pd.DataFrame) -> np.ndarray:
    """Return measurements, of shape (n_columns, n_rows), with NaN where they are missing."""
    numbers = read_like(frame, labels={})
    warn_of_codes(MissingCodes.clear(numbers).by_name(frame.columns.tolist()))
    return numbers


def read_covariates(
    frame: pd.DataFrame, categorical_features: Any = "auto"
) -> tuple[Table, np.ndarray]:
    """Read covariates by the estimators' rules, and tell which are categorical."""
    declared = kinds.declared_columns(categorical_features, frame.columns.tolist())
    table = read_table(frame, declared)
    is_categorical = kinds.find_categorical(table, declared)
    for column, fault in find_uninformative(table, is_categorical).items():
        if fault == "identifiers":
            raise ValueError(
                f"Covariate {table.names[column]!r} holds identifiers, such as "
                f"{frame.iloc[0, column]!r}, and would explain everything. Leave it out."
            )
    if declared is None:
        kinds.warn_of_possible_codes(
            table, np.flatnonzero(~is_categorical & (table.n_distinct > 1))
        )
    return table, is_categorical
