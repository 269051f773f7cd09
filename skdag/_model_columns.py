"""Read a table as a fitted model saw it."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_hashable

from skdag._families.count import Count
from skdag._input import kinds
from skdag._input.copies import find_copies
from skdag._input.follow_up import Endpoints
from skdag._input.table import Table, read_table
from skdag._input.uninformative import find_uninformative


def read_nodes(model: Any, frame: pd.DataFrame) -> tuple[Table, np.ndarray]:
    """Read a model's nodes as the kinds that it gave them, and tell which are categorical."""
    if hasattr(model, "_encoder"):
        table, declared = model._encoder.read_nodes(frame), model._encoder.nodes_by_level()
    else:  # a graph from elsewhere
        declared = set(np.flatnonzero(np.isin(model.kinds_, ["categorical", "ordinal"])).tolist())
        table = read_table(frame[list(model.nodes_)], declared)
    return table, kinds.find_categorical(table, declared)


def at_mean_depth(model: Any, frame: pd.DataFrame, outcome: Any = None) -> pd.DataFrame:
    """Divide the reads by the sequencing depth of their row, if the model found one.

    The depth is the mean of the observed reads over their column means, weighted by precision.
    The outcome has no part in it, or all other reads would seem to lower the outcome.
    """
    families = model._encoder.families if hasattr(model, "_encoder") else {}
    reads = [v for v, own in families.items() if isinstance(own, Count) and own.is_read]
    if not reads:
        return frame
    table, nodes = model._encoder.read_nodes(frame), model._encoder.positions[reads]
    counts = table.numbers[nodes]
    ratios = np.ma.masked_invalid(counts)
    ratios /= ratios.mean(axis=1, keepdims=True)
    ratios = ratios[[not is_hashable(outcome) or name != outcome for name in model.nodes_[nodes]]]
    depths = ratios.mean(axis=0)
    for _ in range(2):
        precisions = 1 / (ratios - depths).var(axis=1)
        depths = np.ma.average(ratios, axis=0, weights=precisions.filled(0))
    rates = (counts / depths).filled(np.nan).T
    rates = pd.DataFrame(rates, frame.index, pd.Index(model.nodes_[nodes], tupleize_cols=False))
    return pd.concat([frame.drop(columns=rates.columns), rates], axis=1)[frame.columns]


def categorical_covariates(model: Any) -> list[Hashable]:
    """Return the covariates that a model read as levels, even if they are numbers."""
    found = model._encoder.covariates if hasattr(model, "_encoder") else {}
    return [name for name, kind in found.items() if kind == "categorical"]


def survival_nodes(model: Any) -> Endpoints:
    """Return the columns of each survival node."""
    return model._encoder.endpoints if hasattr(model, "_encoder") else Endpoints()


def redundant_nodes(
    model: Any, table: Table, is_categorical: np.ndarray
) -> dict[Hashable, list[Hashable]]:
    """Map each node that has no edges because other columns determine it to those columns."""
    if hasattr(model, "_encoder"):
        return model._encoder.sources
    ends = {*model.edges_["source"], *model.edges_["target"]}
    is_isolated = np.array([name not in ends for name in table.names])
    order = np.argsort(is_isolated, kind="stable")
    order = order[~np.isin(order, list(find_uninformative(table, is_categorical)))]
    copies = find_copies(table, order, is_categorical, np.zeros_like(is_categorical))
    return {table.names[c]: [table.names[first]] for c, first in copies.items() if is_isolated[c]}


def determining_columns(model: Any, name: Hashable) -> list[Hashable]:
    """Return the columns that fix a node exactly, if there are any."""
    sources = model._encoder.sources if hasattr(model, "_encoder") else {}
    totals = ([total, *own] for total, own in sources.items() if name in own and len(own) > 1)
    return sources.get(name) or next(totals, [])


def with_one_hot_blocks(model: Any, names: Sequence[Hashable]) -> list[Hashable]:
    """Add the other columns of each block that one of the nodes stands for."""
    variable_of = model._encoder.variable_of if hasattr(model, "_encoder") else {}
    return [*names, *(column for column, head in variable_of.items() if head in names)]


def fitted_terms(model: Any) -> set[frozenset[Hashable]]:
    """Return each node that acts by a curve in its own units, and each pair with a product.

    A straight line in a warped node is such a curve too.
    """
    if not hasattr(model, "_structure") or model._structure.terms is None:
        return set()
    terms = [
        *(model.nodes_[list(own)] for own in model._structure.terms),
        *zip(warped_nodes(model)),
    ]
    return set(map(frozenset, terms))


def warped_nodes(model: Any) -> set[Hashable]:
    """Return the columns that a model warped toward normality."""
    if not hasattr(model, "_encoder"):
        return set()
    return {model._encoder.variables[variable] for variable in model._encoder.raw_scales}
