"""Choose what ``causal_effect`` adjusts for, on a graph that may be wrong in its weaker parts.

A learned graph misses weak arrows, turns some round, and takes some for confounded pairs. So every
neighbour of a causal path is adjusted for, unless the graph says that this would do noticeable
harm. The question counts too: who asks for an effect expects the exposure to come first.
"""

from collections.abc import Hashable
from math import inf
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
from scipy.special import ndtri

from skdag._input.names import warn
from skdag.effects._backdoor import OUTSIDE, NoValidSetError, find_borders
from skdag.effects._confounded import confounded_pairs
from skdag.effects._parent_sets import MODERATE, PartlyDirectedGraph
from skdag.search import FixedGraph

# The p-value of ten standard errors. An arrow of moderate size, 0.25, passes on a quarter of a
# cause's evidence, so that of a weaker cause would not show at the other end.
_PLAIN = 1.5e-23
_MAX_BIAS = 0.5  # standard errors in all, at which a 95% interval still covers 92%
_MAX_REACH = 0.3  # adjusting for a node that the exposure moves so much adds 10% to the variance
_LEAST_Z = 4.0  # about that of the weakest arrow that a search keeps
_MAX_PARENT_SETS = 128


def choose_confounders(
    model: Any, exposure: Hashable, outcomes: list[Hashable], n_rows: int
) -> list[list[Hashable]]:
    """Return the set to report, and any others that the interval must span."""
    is_learned = not isinstance(getattr(model, "search", None), FixedGraph)
    question = None
    try:
        chosen, others = _valid_set(model, exposure, outcomes, is_learned, as_fitted=False), []
    except NoValidSetError as error:
        if is_learned and len(outcomes) == 1:
            question = _Question(model, exposure, outcomes[0], n_rows)
            if question.is_ruled_out():
                raise
        chosen = [] if question else _valid_set(model, exposure, outcomes, is_learned, True)
        number = list(model.nodes_).index(exposure)
        found = PartlyDirectedGraph(model, outcomes).parent_sets(number, _MAX_PARENT_SETS).sets
        others = [model.nodes_[own].tolist() for own in found]
        others += [outcomes] if question and question.is_pair() else []
        warn(
            f"{error} As far as the data leave room for it, the estimate takes {exposure!r} to "
            "come first, and its interval spans the other readings of the graph."
        )
    if is_learned and len(outcomes) == 1:
        is_valid = question is None
        question = question or _Question(model, exposure, outcomes[0], n_rows)
        chosen = list(dict.fromkeys([*chosen, *question.harmless_neighbors(is_valid)]))
    return [chosen, *others]


def _valid_set(
    model: Any, exposure: Hashable, outcomes: list[Hashable], is_learned: bool, as_fitted: bool
) -> list[Hashable]:
    if not outcomes:
        return find_borders(model, exposure, OUTSIDE, as_fitted).of_exposure
    names = []
    for outcome in outcomes:  # a time and its event may both be nodes
        borders = find_borders(model, exposure, outcome, as_fitted)
        names += borders.of_outcome + (borders.of_exposure if is_learned else [])
    return [name for name in dict.fromkeys(names) if name not in outcomes]


class _Question:
    """A learned graph around an exposure and an outcome."""

    def __init__(self, model: Any, exposure: Hashable, outcome: Hashable, n_rows: int) -> None:
        self._ends, self._tiers = (exposure, outcome), getattr(model, "_tiers", {})
        self._graph = nx.empty_graph(model.nodes_, nx.DiGraph)
        for edge in model.edges_.to_dict("records"):
            self._graph.add_edge(edge["source"], edge["target"], size=_size(edge, n_rows), **edge)
        self._pairs = nx.empty_graph(model.nodes_)
        self._pairs.add_edges_from(confounded_pairs(model))
        self._instruments = model.instruments_[["instrument", "gene", "acts_on"]].to_numpy()

        reach, onward, tie = self._path_strengths(_LEAST_Z / np.sqrt(n_rows))
        biases = (reach * tie).drop([exposure, outcome]).sort_values(kind="stable")
        is_harmful = (biases.cumsum() * np.sqrt(n_rows) > _MAX_BIAS) | (
            reach[biases.index] > _MAX_REACH
        )
        self._affected = set(biases.index[is_harmful])
        self._mediators = {node for node in self._affected if onward[node]}

    def _path_strengths(self, least: float) -> tuple[pd.Series, pd.Series, pd.Series]:
        """Sum products of sizes: from the exposure, to the outcome, and along any open path to it.

        Adjusting for a node shifts the estimate by about the first times the last.
        """
        (exposure, outcome), graph = self._ends, self._graph.copy()
        direct = graph.get_edge_data(exposure, outcome) or graph.get_edge_data(outcome, exposure)
        graph.remove_edges_from(list(graph.in_edges(exposure)))
        # A weak edge that may point either way is read as pointing at the end, unless the
        # exposure needs it to reach the outcome at all.
        ends = self._ends if direct or self._pairs.has_edge(*self._ends) else [outcome]
        for source, target, own in list(graph.out_edges(ends, data=True)):
            if not own["directed"] and own["size"] < MODERATE:
                graph.remove_edge(source, target)
        graph.add_edge(exposure, outcome, size=max(direct["size"], least) if direct else least)
        order = list(nx.topological_sort(graph))
        reach, onward = ({node: float(node == end) for node in order} for end in self._ends)
        for node in reversed(order):
            onward[node] += sum(own["size"] * onward[v] for v, own in graph.succ[node].items())
        tie = onward | {exposure: 0.0}
        for node in order:
            moved = {v: own["size"] for v, own in graph.pred[node].items() if reach[v]}
            reach[node] += sum(size * reach[v] for v, size in moved.items())
            tie[node] += sum(size * tie[v] for v, size in moved.items()) * (node != outcome)
        index = pd.Index(order, tupleize_cols=False)
        first, second, third = (pd.Series([*own.values()], index) for own in (reach, onward, tie))
        return first, second, third

    def is_pair(self) -> bool:
        """Tell whether a hidden cause joins the exposure to the outcome, or to a mediator."""
        return not {self._ends[1], *self._mediators}.isdisjoint(self._pairs[self._ends[0]])

    def is_ruled_out(self) -> bool:
        """Tell whether the data or the user vouch for a pair, or for an arrow that runs back."""
        exposure, outcome = self._ends
        if self._tiers.get(exposure, -inf) > self._tiers.get(outcome, inf):
            return True
        if self.is_pair():  # an arrow would have passed a plain cause on
            return bool(self._plain_causes(exposure))
        back = self._graph.get_edge_data(outcome, exposure)
        if not back or not back["directed"]:
            return False
        if back["size"] >= MODERATE or back["evidence"] not in ("collider", "form"):
            return True
        witnesses = self._plain_causes(exposure) | self._plain_causes(outcome)
        shared = set.intersection(*(set(nx.all_neighbors(self._graph, end)) for end in self._ends))
        return bool(witnesses - shared)

    def _plain_causes(self, node: Hashable) -> set[Hashable]:
        into = self._graph.pred[node].items()
        plain = {v for v, own in into if own["directed"] and not own.get("p_value", 0) > _PLAIN}
        return plain | {snp for snp, *targets in self._instruments if node in targets}

    def harmless_neighbors(self, has_valid_set: bool) -> list[Hashable]:
        """Return the causal paths' neighbours, less those that the exposure plainly acts on."""
        on_paths, last = {*self._ends, *self._mediators}, self._tiers.get(self._ends[0], inf)
        near = {v for node in on_paths for v in nx.all_neighbors(self._graph, node)}
        siblings = {v for node in on_paths for v in self._pairs[node]}
        if has_valid_set and self._plain_causes(self._ends[0]):
            siblings -= set(self._pairs[self._ends[0]])  # colliders, if the pairs are real
        near = (near | siblings) - on_paths - self._affected
        nodes = [v for v in self._graph if v in near and self._tiers.get(v, -inf) <= last]
        shared = [
            snp
            for snp, *targets in self._instruments
            if not has_valid_set and not on_paths.isdisjoint(targets)
        ]
        return nodes + shared


def _size(edge: dict[str, Any], n_rows: int) -> float:
    """Return an edge's standardised effect, or the correlation that has its p-value, if larger."""
    z = min(-ndtri(edge.get("p_value", 0) / 2), 1e6)
    return float(np.fmax(abs(edge.get("effect", np.nan)), z / np.sqrt(z**2 + n_rows)))
