"""Turn any accepted container into a pandas frame."""

from typing import Any

import narwhals as nw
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
    if nw.dependencies.is_polars_dataframe(X):  # whose own to_pandas needs pyarrow
        X = pd.DataFrame({own.name: _from_polars(own) for own in nw.from_native(X).iter_columns()})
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


def track_columns(estimator: Any, X: Any, *, reset: bool, y: Any = "no_validation") -> None:
    """Record X's columns in an estimator, or check them against the record."""
    validate_data(estimator, with_uniform_names(X), y, reset=reset, skip_check_array=True)


def with_uniform_names(X: Any) -> Any:
    """Spell out names that are partly numbers, which scikit-learn refuses."""
    is_mixed = isinstance(X, pd.DataFrame) and X.columns.inferred_type.startswith("mixed")
    return X.rename(columns=str) if is_mixed else X


def read_series(column: Any) -> Any:
    """Return a polars or Arrow column as a pandas one, and anything else as it is."""
    if isinstance(column, pd.Series) or not nw.dependencies.is_into_series(column):
        return column
    return read_frame(nw.from_native(column, series_only=True).to_frame().to_native()).iloc[:, 0]


def _from_polars(column: nw.Series) -> np.ndarray | pd.Categorical:
    cells = column.to_native().to_numpy()
    if isinstance(column.dtype, nw.Enum):
        return pd.Categorical(cells, column.dtype.categories, ordered=True)
    return cells


def _from_array(X: Any) -> pd.DataFrame:
    if isinstance(X, np.ma.MaskedArray) or (isinstance(X, np.ndarray) and X.dtype.names):
        return pd.DataFrame(X)  # pandas keeps the mask and the field names
    if isinstance(X, list | tuple):
        X = np.array(X, dtype=object)  # or one label would turn every number into text
    array = check_array(
        X, dtype=None, ensure_all_finite=False, ensure_min_samples=0, ensure_min_features=0
    )
    return pd.DataFrame(array, copy=False).infer_objects()
