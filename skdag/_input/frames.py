"""Turn any accepted container into a pandas frame."""

from collections.abc import Mapping
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
from pandas.api.types import is_list_like
from scipy.sparse import issparse
from sklearn.utils import check_array
from sklearn.utils.validation import validate_data

from skdag._input.names import listing


def is_annotated(X: Any) -> bool:
    """Tell whether X is an AnnData, without importing its package."""
    return all(hasattr(type(X), name) for name in ("X", "obs", "var_names"))


def unpack(X: Any, *parameters: Any) -> Any:
    """Return an AnnData as a frame, and anything else as it is.

    The frame holds its variables, and the columns of ``obs`` that some parameters name.
    """
    if not is_annotated(X):
        return X
    if X.X is None:
        raise ValueError("X is an AnnData with no matrix. Set its X, as to one of its layers.")
    cells = _from_array(X.X if issparse(X.X) or isinstance(X.X, np.ndarray) else X.X[:])
    names = {name for own in parameters for name in _names_in(own)}.difference(X.var_names)
    annotations = X.obs.loc[:, X.obs.columns.isin(names)].reset_index(drop=True)
    frame = pd.concat([cells.set_axis(X.var_names, axis=1), annotations], axis=1)
    frame.attrs = getattr(X, "attrs", {})  # what a Residualizer removed
    return frame.set_axis(X.obs_names)


def _names_in(parameter: Any) -> set[str]:
    if isinstance(parameter, Mapping):
        parameter = [*parameter, *parameter.values()]
    if isinstance(parameter, pd.DataFrame | pd.Series | pd.Index | np.ndarray):
        parameter = np.asarray(parameter).ravel().tolist()
    if is_list_like(parameter):
        return set().union(*map(_names_in, parameter))
    return {parameter} if isinstance(parameter, str) else set()


def read_frame(X: Any) -> pd.DataFrame:
    """Return X as a pandas frame with distinct column names. It may share memory with X.

    X is a pandas or polars frame, an Arrow table, an AnnData, a dense or sparse array or a list of
    rows. The columns of the last three are numbered.
    """
    X = unpack(X)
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
    if issparse(X):
        X = X.toarray(order="F")
    if isinstance(X, np.ma.MaskedArray) or (isinstance(X, np.ndarray) and X.dtype.names):
        return pd.DataFrame(X)  # pandas keeps the mask and the field names
    if isinstance(X, list | tuple):
        X = np.array(X, dtype=object)  # or one label would turn every number into text
    array = check_array(
        X, dtype=None, ensure_all_finite=False, ensure_min_samples=0, ensure_min_features=0
    )
    return pd.DataFrame(array, copy=False).infer_objects()
