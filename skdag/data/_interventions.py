"""The variables that mark the rows of an intervention.

The indicator of an intervention on a node is one of that node's instruments. That of a condition,
such as a drug, belongs to no node, and any node may take it as a parent.
"""

from dataclasses import dataclass, field

import numpy as np

from skdag.data._dataset import Dataset


@dataclass(frozen=True)
class Indicator:
    """The name of a variable that is 1 in the rows that bear a label, and otherwise 0."""

    label: str
    is_reference: bool = field(default=False, compare=False)  # its rows count as untouched


def find_indicators(data: Dataset) -> np.ndarray:
    """Return the variables that are indicators."""
    others = range(data.n_nodes, data.n_variables)
    return np.array([v for v in others if isinstance(data.names[v], Indicator)], dtype=np.int64)


def is_reference(data: Dataset, variable: int) -> bool:
    """Tell whether a variable marks the control rows that the others are compared with."""
    name = data.names[variable]
    return isinstance(name, Indicator) and name.is_reference


def own_indicator(data: Dataset, node: int) -> int | None:
    """Return the indicator of the rows in which a node was set, if there are any."""
    return next((v for v in data.instruments[node] if isinstance(data.names[v], Indicator)), None)


def marked_rows(data: Dataset, indicator: int) -> np.ndarray:
    """Return the rows in which an indicator is on."""
    return np.flatnonzero(data.unadjusted.column(indicator) > 0)
