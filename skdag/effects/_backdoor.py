"""Find what to adjust for, to estimate the effect of one exposure on one outcome.

A set is valid if it holds no descendant of a node on a causal path, and separates exposure from
outcome once the first arrow of each causal path is cut (Perković et al., 2018). Separation is read
in the moral graph of their ancestors. Take out of that graph every node that may be adjusted for.
If the two are still connected, no set is valid. Otherwise the nodes that border on the outcome's
part are, and without hidden causes no valid set is more precise (Henckel et al., 2022).

An unsettled edge stands for both of its arrows, so the set is valid whichever way it points.
"""

from collections.abc import Hashable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import networkx as nx
import pandas as pd

from skdag._input import check_names
from skdag._input.names import abridged, listing
from skdag._model_columns import determining_columns
from skdag.effects._adjustment import check_fitted
from skdag.effects._confounded import confounded_pairs


@dataclass(frozen=True)
class _Unmeasured:
    """A node that is no column."""

    description: str


OUTSIDE = _Unmeasured("the outcome")  # one that is no node, and that any node may cause


class NoValidSetError(ValueError):
    """The graph identifies the effect by no adjustment."""


class Borders(NamedTuple):
    """Two valid sets. Their union is valid too."""

    of_outcome: list[Hashable]
    of_exposure: list[Hashable]


def adjustment_set(model: Any, exposure: Hashable, outcome: Hashable) -> list[Hashable]:
    """Return the columns to adjust for, to estimate the total effect of one node on another.

    The set is valid whichever way the unsettled edges point, and allows for the hidden causes that
    the model has. Of the valid sets it is the one closest to the outcome, which gives the most
    precise estimate. It includes ``model.covariates_``.

    Parameters
    ----------
    model : fitted graph
        A ``MixedDAG``, ``SurrogateInterventionDAG`` or ``BootstrapDAG``.
    exposure, outcome : column name
        Two nodes.

    Returns
    -------
    list
        Names of columns. It is empty if nothing needs adjusting for.

    Raises
    ------
    ValueError
        If no set is valid. The message names the hidden cause or the unsettled edges to blame.

    Examples
    --------
    >>> import numpy as np, pandas as pd
    >>> from skdag import Knowledge, MixedDAG
    >>> from skdag.effects import adjustment_set
    >>> age, noise, more_noise = np.random.default_rng(0).normal(size=(3, 1000))
    >>> X = pd.DataFrame({"age": age, "dose": age + noise})
    >>> X["response"] = X["dose"] - 2 * age + more_noise
    >>> model = MixedDAG(knowledge=Knowledge(tiers=[["age"], ["dose"], ["response"]])).fit(X)
    >>> adjustment_set(model, "dose", "response")
    ['age']
    """
    check_fitted(model)
    borders = find_borders(model, exposure, outcome, given_factors=False)
    return [*borders.of_outcome, *getattr(model, "covariates_", [])]


def find_borders(
    model: Any,
    exposure: Hashable,
    outcome: Hashable,
    as_fitted: bool = False,
    given_factors: bool = True,
) -> Borders:
    """Return the valid sets next to the outcome and next to the exposure, without covariates.

    ``as_fitted`` takes the unsettled edges to point as in ``adjacency_``, except from the outcome
    straight to the exposure.
    """
    _check_ends(model, exposure, outcome)
    graph = _causal_graph(model)
    if not given_factors and getattr(model, "n_factors_", None):
        for name, loadings in model.factor_loadings_.items():
            factor = _Unmeasured(f"the hidden {name}, whose estimate causal_effect adjusts for")
            graph.add_edges_from((factor, node) for node in loadings.index[loadings != 0])
            graph.add_edge(_Unmeasured("what the factors may share"), factor)
    if as_fitted:
        if graph.get_edge_data(outcome, exposure, {}).get("unsettled"):
            graph.remove_edge(outcome, exposure)
            graph.add_edge(exposure, outcome)
        nx.set_edge_attributes(graph, False, "unsettled")
    if outcome is OUTSIDE:
        graph.add_edges_from((node, OUTSIDE) for node in model.nodes_)
    moral, allowed = _backdoor_graph(graph, exposure, outcome)
    rest = moral.subgraph(set(moral) - allowed)
    if nx.has_path(rest, exposure, outcome):
        raise NoValidSetError(
            f"No adjustment set identifies the effect of {exposure!r} on {_name(outcome)}: "
            + _explain(graph, exposure, outcome)
        )
    borders = (
        nx.node_boundary(moral, nx.node_connected_component(rest, end))
        for end in (outcome, exposure)
    )
    return Borders(*([node for node in graph if node in border] for border in borders))


def _check_ends(model: Any, exposure: Hashable, outcome: Hashable) -> None:
    if exposure == outcome:
        raise ValueError(f"exposure and outcome are both {exposure!r}. Name two different nodes.")
    linked = {*model.edges_["source"], *model.edges_["target"]}
    for role, name in ("exposure", exposure), ("outcome", outcome):
        if name is OUTSIDE:
            continue
        if name in getattr(model, "covariates_", []):
            raise ValueError(
                f"The {role} {name!r} is a covariate, so the graph does not say what causes it. "
                "Fit the model without it among the covariates."
            )
        check_names([name], list(model.nodes_), role)
        if name not in linked and name in getattr(getattr(model, "_encoder", None), "sources", ()):
            raise ValueError(
                f"The {role} {name!r} follows from {listing(determining_columns(model, name), 5)}, "
                "so the graph gives it no edges. Ask about that, or fit the model without it."
            )


def possible_effects(model: Any, exposure: Hashable) -> set[Hashable]:
    """Return the nodes that the exposure may act on."""
    return nx.descendants(_later_nodes(_with_reversals(_causal_graph(model), exposure)), exposure)


def _causal_graph(model: Any) -> nx.DiGraph:
    """Return the nodes, instruments and hidden causes, with the arrows of the fitted graph."""
    graph = nx.DiGraph()
    graph.add_nodes_from(model.nodes_)
    for source, target, directed in model.edges_[["source", "target", "directed"]].to_numpy():
        graph.add_edge(source, target, unsettled=not directed)
    for gene, snp, other in model.instruments_[["gene", "instrument", "acts_on"]].to_numpy():
        graph.add_edges_from((snp, node) for node in (gene, other) if not pd.isna(node))
    for a, b in confounded_pairs(model):
        cause = _Unmeasured(f"the hidden cause of {a!r} and {b!r}")
        graph.add_edges_from([(cause, a), (cause, b)])
    return graph


def _with_reversals(graph: nx.DiGraph, exposure: Hashable) -> nx.DiGraph:
    """Add each unsettled edge's other arrow, but none that closes a cycle through the exposure."""
    unsettled = [(a, b) for a, b, is_open in graph.edges(data="unsettled") if is_open]
    possible = graph.copy()
    possible.remove_edges_from(unsettled)
    before, after = nx.ancestors(possible, exposure), nx.descendants(possible, exposure)
    before, after = before | {exposure}, after | {exposure}
    arrows = [*unsettled, *((b, a) for a, b in unsettled)]
    kept = [(a, b) for a, b in arrows if not (a in after and b in before)]
    possible.add_edges_from(kept, unsettled=True)
    nx.set_node_attributes(possible, dict.fromkeys(before - {exposure}, True), "is_earlier")
    return possible


def _backdoor_graph(
    graph: nx.DiGraph, exposure: Hashable, outcome: Hashable
) -> tuple[nx.Graph, set[Hashable]]:
    """Return the moral graph in which a valid set separates the ends, and what it may hold."""
    possible = _with_reversals(graph, exposure)
    later = _later_nodes(possible).subgraph(set(possible) - {exposure})
    downstream = nx.descendants(_later_nodes(possible), exposure)
    causal = downstream & {outcome, *nx.ancestors(later, outcome)} if outcome in later else set()
    forbidden = set().union(*nx.bfs_layers(later, list(causal)))
    ancestors = {exposure, outcome} | nx.ancestors(possible, exposure)
    ancestors |= nx.ancestors(possible, outcome)
    possible.remove_edges_from((exposure, node) for node in causal)
    measured = {node for node in ancestors if not isinstance(node, _Unmeasured)}
    return nx.moral_graph(possible.subgraph(ancestors)), measured - forbidden - {exposure, outcome}


def _later_nodes(possible: nx.DiGraph) -> nx.DiGraph:
    """Leave out the exposure's sure ancestors, which it cannot act on."""
    return possible.subgraph(n for n, is_earlier in possible.nodes("is_earlier") if not is_earlier)


def _explain(graph: nx.DiGraph, exposure: Hashable, outcome: Hashable) -> str:
    """Name what keeps a back door open."""
    settled = nx.DiGraph(list(graph.edges))
    settled.add_nodes_from(graph)
    possible = _with_reversals(graph, exposure)
    for candidate in settled, graph:
        moral, allowed = _backdoor_graph(candidate, exposure, outcome)
        rest = moral.subgraph(set(moral) - allowed)
        if nx.has_path(rest, exposure, outcome):
            path = nx.shortest_path(rest, exposure, outcome)
            break
    if hidden := [node.description for node in path[1:-1] if isinstance(node, _Unmeasured)]:
        return f"they are confounded through {abridged(hidden, ' and ', 3)}."
    if graph.has_edge(outcome, exposure) and not graph.edges[outcome, exposure]["unsettled"]:
        return "in the graph the outcome is a cause of the exposure, so the effect is zero."
    routes = [path]
    if nx.has_path(possible, exposure, outcome):
        routes.append(nx.shortest_path(possible, exposure, outcome))
    unsettled = [(a, b) for a, b, is_open in graph.edges(data="unsettled") if is_open]
    steps = {frozenset(step) for route in routes for step in pairwise(route)}
    blamed = [edge for edge in unsettled if frozenset(edge) in steps]
    blamed = blamed or [edge for edge in unsettled if not set(path).isdisjoint(edge)]
    edges = abridged([f"{a!r} - {b!r}" for a, b in blamed], ", ", 5)
    return f"the direction of {edges} is unsettled. `knowledge`, such as tiers, can settle it."


def _name(node: Hashable) -> str:
    return node.description if isinstance(node, _Unmeasured) else repr(node)
