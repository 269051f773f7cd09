"""Turn any accepted container into a pandas frame."""

import re
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse
from sklearn.utils import check_array
from sklearn.utils.validation import validate_data

from skdag._input.names import listing


def read_frame(X: Any) -> pd.DataFrame:
    """Return X as a pandas frame with distinct column names. It may share memory with X.

    X is a pandas or polars frame, an Arrow table, an array or a list of rows. The columns of the
    last two are numbered.
    """
    if issparse(X):
        raise TypeError("X is a sparse matrix, and dense data are needed. Pass X.toarray().")
    if hasattr(X, "iter_columns"):  # polars, whose own to_pandas needs pyarrow
        X = pd.DataFrame({column.name: column.to_numpy() for column in X.iter_columns()})
    elif hasattr(X, "to_pandas"):
        X = X.to_pandas()
    frame = X if isinstance(X, pd.DataFrame) else _from_array(X)
    if frame.shape[1] == 0:
        raise ValueError(
            f"X has 0 feature(s) (shape={frame.shape}) while a minimum of 1 is required."
        )
    if frame.columns.has_duplicates:
        repeated = frame.columns[frame.columns.duplicated()].unique().tolist()
        raise ValueError(
            f"X has duplicate column names: {listing(repeated)}. Rename or drop the repeats."
        )
    return frame


def track_columns(estimator: Any, X: Any, *, reset: bool) -> None:
    """Record X's columns in an estimator, or check them against the record."""
    if isinstance(X, pd.DataFrame) and X.columns.inferred_type.startswith("mixed"):
        X = X.rename(columns=str)  # scikit-learn refuses names that are partly numbers
    validate_data(estimator, X, reset=reset, skip_check_array=True)


def check_separator(frame: pd.DataFrame) -> None:
    """Refuse a file read with the wrong separator, whose whole header has become one name."""
    name = str(frame.columns[0])
    if frame.shape[1] == 1 and (separator := re.search(r"[;\t]", name)):
        raise ValueError(
            f"X has a single column, named {name[:60]!r}. Read the file with "
            f"sep={separator[0]!r}, and with decimal=',' if its numbers have decimal commas."
        )


def _from_array(X: Any) -> pd.DataFrame:
    if isinstance(X, np.ma.MaskedArray) or (isinstance(X, np.ndarray) and X.dtype.names):
        return pd.DataFrame(X)  # pandas keeps the mask and the field names
    if isinstance(X, list | tuple):
        X = np.array(X, dtype=object)  # or one label would turn every number into text
    array = check_array(
        X, dtype=None, ensure_all_finite=False, ensure_min_samples=0, ensure_min_features=0
    )
    return pd.DataFrame(array, copy=False).infer_objects()
