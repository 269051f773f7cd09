"""Refuse tables that do not have one header, and under it one row for each sample."""

import re
from collections.abc import Hashable, Iterable

import numpy as np
import pandas as pd

from skdag._input.names import check_names, listing
from skdag._input.text import is_number

_BLANK_HEADER = re.compile(r"Unnamed: \d+|_duplicated_\d+|")  # as pandas and polars name them
_MAX_TITLE_ROWS = 10


def check_layout(frame: pd.DataFrame) -> None:
    """Refuse a misread file, or a summary of the samples in place of the samples."""
    _check_separator(frame)
    check_header(frame)
    _check_not_covariances(frame)


def check_columns(names: Iterable[Hashable], frame: pd.DataFrame, source: str) -> None:
    """Refuse names that are not columns, with the hint to transpose if they label rows."""
    names = list(dict.fromkeys(names))
    unknown = [name for name in names if isinstance(name, str) and name not in frame.columns]
    if 2 * len(unknown) > len(names):
        leading = frame.iloc[:, :3].items()  # where a file's row labels end up
        labels = [("X.T", frame.index), *((f"X.set_index({k!r}).T", own) for k, own in leading)]
        for fix, own in labels:
            if own.is_unique and (found := own[own.isin(unknown)].tolist()):
                raise ValueError(
                    f"{source} names {listing(found, limit=5)}, which are rows of X. X needs one "
                    f"row for each sample and one column for each variable: transpose it, as {fix}."
                )
    check_names(names, frame.columns.tolist(), source)


def _check_separator(frame: pd.DataFrame) -> None:
    """Refuse a file read with the wrong separator, whose whole header has become one name."""
    name = str(frame.columns[0])
    if frame.shape[1] == 1 and (separator := re.search(r"[;\t]", name)):
        raise ValueError(
            f"X has a single column, named {name[:60]!r}. Read the file with "
            f"sep={separator[0]!r}, and with decimal=',' if its numbers have decimal commas."
        )


def check_header(frame: pd.DataFrame) -> None:
    """Refuse a file whose title was taken for its header."""
    n_blank = sum(isinstance(n, str) and bool(_BLANK_HEADER.fullmatch(n)) for n in frame.columns)
    if frame.shape[1] <= frame.index.nlevels and frame.index.inferred_type != "integer":
        # Under a title with too few separators, pandas takes the leading columns for an index.
        frame = pd.concat([frame.index.to_frame(), frame], axis=1, ignore_index=True)
    elif 2 * n_blank < frame.shape[1]:
        return
    for row in range(min(_MAX_TITLE_ROWS, len(frame) - 1)):
        cells = frame.iloc[row]
        words = {cell for cell in cells if isinstance(cell, str) and not is_number(cell)}
        is_header = len(words) >= max(frame.shape[1] - 1, 2)
        if is_header and not frame.iloc[row + 1 :].isin(words).any(axis=None):
            raise ValueError(
                f"X has its header ({listing(cells.dropna(), limit=5)}) among its rows, under a "
                "title. Read the file with skiprows= set to the number of lines above the header."
            )


def _check_not_covariances(frame: pd.DataFrame) -> None:
    """Refuse a symmetric table, or a triangle of one, whose diagonal bounds the other cells."""
    size = len(frame)
    if size < 2 or frame.shape[1] - size not in (0, 1):
        return
    square = frame.iloc[:, -size:]  # without a column of labels
    if any(dtype.kind not in "iuf" for dtype in square.dtypes):
        return
    cells = square.to_numpy(np.float64, na_value=np.nan)
    if not np.any(np.diag(cells) > 0) or np.any(np.diag(cells) < 0):
        return
    spreads = np.sqrt(np.diag(cells))
    for row, spread in enumerate(spreads):
        bounds = spread * spreads
        is_lopsided = np.abs(cells[row] - cells[:, row]) > 1e-3 * bounds
        if np.any(is_lopsided | (np.abs(cells[row]) > 1.1 * bounds)):  # with room for rounding
            return
    if np.nanmin(cells) < np.nanmax(cells) and not np.isnan(np.diag(cells)).mean() > 0.5:
        raise ValueError(
            "X is square and symmetric, like a correlation or covariance matrix. Pass the table "
            "that it was computed from, with one row for each sample."
        )
