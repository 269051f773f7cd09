"""Assemble the tables of results."""

from collections.abc import Iterable, Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import false_discovery_control
from sklearn.utils import check_scalar

Row = dict[str, Any]


def upper_quantile(confidence_level: float) -> float:
    """Return the probability below the upper end of a two-sided interval."""
    check_scalar(
        confidence_level,
        "confidence_level",
        Real,
        min_val=0,
        max_val=1,
        include_boundaries="neither",
    )
    return (1 + confidence_level) / 2


def tabulate(rows: Iterable[Row], index: str, columns: Sequence[str]) -> pd.DataFrame:
    """Return the rows, with NaN for what they leave out, and with the FDR of their p-values."""
    rows = list(rows)
    table = pd.DataFrame(rows, columns=list(columns))
    table.index = pd.Index([row[index] for row in rows], name=index, tupleize_cols=False)
    # Labels stay as they are, where pandas would turn whole numbers beside None into floats.
    table["level"] = pd.Series([row.get("level") for row in rows], table.index, dtype=object)
    tested = table["p_value"].notna().to_numpy()
    table.loc[tested, "fdr"] = false_discovery_control(table["p_value"].to_numpy(float)[tested])
    return table


def largest_first(table: pd.DataFrame, sizes: pd.Series) -> pd.DataFrame:
    """Sort rows by absolute size, with the failed ones last."""
    return table.iloc[np.argsort(-np.abs(sizes.to_numpy(float)), kind="stable")]
