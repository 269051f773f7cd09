"""A graph that the user supplies."""

from collections.abc import Hashable
from itertools import combinations
from typing import Any

import pandas as pd
from pandas.api.types import is_list_like

from skdag._graph.sparse import from_arrows
from skdag._score.space import required_graph
from skdag.search._base import Problem, Search, Structure
from skdag.search._order.signs import look, terms_in_use


class FixedGraph(Search):
    """Fit a graph of your own, and report what the data object to.

    Every arrow has probability 1 and the evidence "knowledge". The fit warns of the arrows that
    the data do not need and of the missing ones that they do, and lists both in ``objections_``.

    Parameters
    ----------
    arrows : collection of (source, target), networkx.DiGraph or DataFrame
        An acyclic graph on columns of X. A DataFrame has the columns ``source`` and ``target``,
        as ``edges_`` does. Columns of X that it leaves out get no edges.
    hidden : collection of names, default=()
        Nodes of the graph that were not measured. They decide what
        :func:`~skdag.effects.adjustment_set` allows, and have no node model.

    Examples
    --------
    >>> import numpy as np
    >>> import pandas as pd
    >>> from skdag import MixedDAG
    >>> from skdag.search import FixedGraph
    >>> chain = np.random.default_rng(0).normal(size=(500, 3)).cumsum(axis=1)
    >>> X = pd.DataFrame(chain, columns=["dose", "level", "response"])
    >>> model = MixedDAG(search=FixedGraph([("dose", "level"), ("level", "response")])).fit(X)
    >>> len(model.edges_), len(model.objections_)
    (2, 0)
    """

    def __init__(self, arrows: Any, hidden: Any = ()) -> None:
        self.arrows = arrows
        self.hidden = hidden

    def search(self, problem: Problem) -> Structure:
        """Return the graph, with any arrows that the constraints require."""
        n_nodes = problem.data.n_nodes
        numbers = {name: node for node, name in enumerate(problem.data.names[:n_nodes])}
        arrows = [
            (numbers[source], numbers[target])
            for source, target in self._measured_graph().edges
            if source in numbers and target in numbers
        ]
        dag = from_arrows(arrows, n_nodes) + from_arrows(problem.constraints.required, n_nodes)
        pairs = dag + dag.T
        data = problem.data
        if signs := look(data, required_graph(data, problem.constraints)):
            data = data.with_terms(signs.terms)
        terms = terms_in_use(data, dag)
        return Structure(dag, dag.astype(float), pairs, pairs, separating_sets={}, terms=terms)

    def _graph(self) -> Any:
        """Return the whole graph, checked, as a DiGraph."""
        import networkx as nx

        graph = nx.DiGraph(_read_arrows(self.arrows))
        if not nx.is_directed_acyclic_graph(graph):
            cycle = [source for source, _ in nx.find_cycle(graph)]
            route = " -> ".join(map(repr, [*cycle, cycle[0]]))
            raise ValueError(f"FixedGraph has the cycle {route}. Remove one of its arrows.")
        if strays := [name for name in self._hidden_nodes() if name not in graph]:
            raise ValueError(f"FixedGraph's hidden names {strays}, which none of its arrows has.")
        return graph

    def _hidden_nodes(self) -> list[Hashable]:
        return [self.hidden] if isinstance(self.hidden, str) else list(self.hidden)

    def _measured_graph(self) -> Any:
        """Return the graph with an arrow in place of each path through hidden nodes."""
        graph = self._graph()
        for node in self._hidden_nodes():
            graph.add_edges_from([(a, b) for a in graph.pred[node] for b in graph.succ[node]])
            graph.remove_node(node)
        return graph

    def _confounded_pairs(self) -> list[tuple[Hashable, Hashable]]:
        """Return the measured nodes that share a hidden cause."""
        import networkx as nx

        graph, hidden = self._graph(), self._hidden_nodes()
        below = graph.edge_subgraph(graph.out_edges(hidden))
        pairs: dict[frozenset, tuple[Hashable, Hashable]] = {}
        for cause in filter(below.has_node, hidden):
            reached = [node for node in nx.dfs_preorder_nodes(below, cause) if node not in hidden]
            pairs |= {frozenset(pair): pair for pair in combinations(reached, 2)}
        return list(pairs.values())


def _read_arrows(arrows: Any) -> list[tuple]:
    import networkx as nx

    if isinstance(arrows, nx.DiGraph):
        return list(arrows.edges())
    if isinstance(arrows, pd.DataFrame):
        arrows = (arrows[["source", "target"]] if "source" in arrows else arrows).to_numpy()
    is_listed = is_list_like(arrows) and not isinstance(arrows, dict | nx.Graph)
    for arrow in arrows if is_listed else [arrows]:
        if not (is_listed and is_list_like(arrow, allow_sets=False) and len(arrow) == 2):
            raise TypeError(
                "FixedGraph takes a networkx.DiGraph, or (source, target) pairs such as "
                f"[('dose', 'response')]. Got {arrow!r}."
            )
    return [tuple(arrow) for arrow in arrows]
