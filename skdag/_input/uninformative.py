"""Find the columns that hold nothing to model."""

import re

import numpy as np

from skdag._input.limits import MIN_ROWS
from skdag._input.table import Table
from skdag._input.text import MAX_CODES

_INDEX_NAME = re.compile(
    r"|Unnamed: \d+|level_0|__index_level_0__|.*[a-z]I[Dd]"
    r"|(?i:index|(?:.*[_ .-])?id|(?:row|sample|subject|patient)[_ .]?(?:id|names?|number|n[or])?)"
)


def find_uninformative(table: Table, is_categorical: np.ndarray) -> dict[int, str]:
    """Return the columns that cannot be modelled, each with the reason."""
    low, high = table.extremes
    is_constant = high / 2 - low / 2 <= 4 * np.spacing(np.abs(low))  # up to rounding
    is_unique = table.n_distinct == table.n_observed
    barely_repeats = (table.n_distinct > MAX_CODES) & (2 * table.n_distinct >= table.n_observed)
    is_identifier = is_categorical & (is_unique | barely_repeats)
    for column in np.flatnonzero(is_unique).tolist():
        name = table.names[column]
        if isinstance(name, str) and _INDEX_NAME.fullmatch(name.strip()):
            is_identifier[column] |= not np.any(table.levels(column) % 1)
    faults = {
        "empty": table.n_observed == 0,
        "constant": is_constant,
        f"fewer than {MIN_ROWS} values": table.n_observed < MIN_ROWS,
        "identifiers": is_identifier,
    }
    reasons = np.select(list(faults.values()), list(faults), default="")
    return {int(column): str(reasons[column]) for column in np.flatnonzero(reasons)}
