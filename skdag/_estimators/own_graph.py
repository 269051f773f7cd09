"""What a ``FixedGraph`` adds to a fit: its arrows are knowledge, and the data may object."""

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from skdag._findings.imputations import Imputations
from skdag._findings.objections import missing_arrows
from skdag._input.instruments import read_instruments
from skdag._input.layout import check_columns
from skdag._input.names import abridged, warn
from skdag._knowledge import Knowledge, Rules
from skdag.search import FixedGraph, Search

# A missing arrow can bias every effect, but a warning about a right graph should be rare.
_FALSE_ALARMS = 0.01
_SIGNIFICANCE = 0.05


def read_rules(
    knowledge: Knowledge, search: Search, frame: pd.DataFrame, instruments: object
) -> Rules:
    """Return the rules of a fit, among which are the arrows of a fixed graph."""
    rules = Rules(knowledge, frame.columns.tolist())
    if isinstance(search, FixedGraph):
        graph = search._measured_graph()
        check_columns(graph, frame, "FixedGraph")
        declared = read_instruments(instruments, frame)
        arrows = [(a, b) for a, b in graph.edges if a not in declared.get(b, ())]
        knowledge.required = [*rules.required, *arrows]
        try:
            return Rules(knowledge, frame.columns.tolist())
        except ValueError as error:
            raise ValueError(f"FixedGraph contradicts knowledge. {error}") from None
    return rules


def find_objections(
    search: object, edges: pd.DataFrame, imputations: Imputations, graph: csr_array, seed: int
) -> pd.DataFrame:
    """Return ``objections_``, and warn of them. A graph that was learned has none."""
    columns = ["source", "target", "objection", "p_value"]
    if not isinstance(search, FixedGraph):
        return pd.DataFrame(columns=columns)
    arrows, p_values = missing_arrows(imputations, graph, _FALSE_ALARMS, seed)
    names = np.fromiter(imputations.table.names, dtype=object)
    explained = set(map(frozenset, search._confounded_pairs()))
    missing = [
        (source, target, "missing", p_value)
        for (source, target), p_value in zip(names[arrows], p_values, strict=True)
        if frozenset((source, target)) not in explained
    ]
    unneeded = edges[edges["p_value"] > _SIGNIFICANCE].assign(objection="unneeded")[columns]
    rows = [*missing, *unneeded.itertuples(index=False, name=None)]
    table = pd.DataFrame(sorted(rows, key=lambda row: row[-1]), columns=columns)
    _report(table)
    return table


def _report(objections: pd.DataFrame) -> None:
    openings = {"missing": "They need the missing arrows", "unneeded": "They do not need"}
    sentences = [
        f"{openings[str(kind)]} "
        + abridged([f"{a!r} -> {b!r}" for a, b in own[["source", "target"]].to_numpy()], ", ", 10)
        for kind, own in objections.groupby("objection")
    ]
    if sentences:
        warn(f"The data object to the fixed graph. {'. '.join(sentences)}. See objections_.")
