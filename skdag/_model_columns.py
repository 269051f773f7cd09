"""Read a table as a fitted model saw it."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from skdag._input import kinds
from skdag._input.copies import find_copies
from skdag._input.one_hot import find_one_hot_blocks
from skdag._input.selection import spare_indicators
from skdag._input.table import Table, read_table


def read_nodes(model: Any, frame: pd.DataFrame) -> tuple[Table, np.ndarray]:
    """Read a model's nodes as the kinds that it gave them, and tell which are categorical."""
    declared = set(np.flatnonzero(np.asarray(model.kinds_) == "categorical").tolist())
    table = read_table(frame[list(model.nodes_)], declared)
    return table, kinds.find_categorical(table, declared)


def redundant_nodes(
    model: Any, table: Table, is_categorical: np.ndarray
) -> dict[Hashable, list[Hashable]]:
    """Map each node that has no edges because it repeats other columns to those columns."""
    ends = {*model.edges_["source"], *model.edges_["target"]}
    is_isolated = np.array([name not in ends for name in table.names])
    order = np.argsort(is_isolated, kind="stable")
    order = order[~np.isin(order, list(kinds.find_uninformative(table, is_categorical)))]
    copies = find_copies(table, order, is_categorical, np.zeros_like(is_categorical))
    repeats = {column: [original] for column, original in copies.items()}
    order = order[~np.isin(order, list(repeats))]
    for block in find_one_hot_blocks(table, order):
        repeats |= spare_indicators(table, block, order[is_categorical[order]])
    return {
        table.names[column]: [table.names[source] for source in sources]
        for column, sources in repeats.items()
        if is_isolated[column]
    }
