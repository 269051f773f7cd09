"""What to adjust for where a node shares hidden causes with others, its siblings.

A sibling opens a back door, as a parent does. Adjusting for it closes that door and opens those
through its own parents and siblings, so these are adjusted for too: together they are the node's
Markov pillow (Tian and Pearl, 2002). A sibling that the node acts on cannot be adjusted for, but
under linear models its error can: the part of it that its parents do not explain.
"""

from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from skdag._graph.sparse import descendant_bits, from_arrows, parent_lists
from skdag.effects._regressions import complete_rows
from skdag.effects._variables import Predictor, stack
from skdag.search import FixedGraph


def confounded_pairs(model: Any) -> list[tuple[Hashable, Hashable]]:
    """Return the pairs that share a hidden cause, by the user's word or by the data's."""
    if isinstance(search := getattr(model, "search", None), FixedGraph):
        return search._confounded_pairs()
    found = getattr(model, "confounded_", None)
    return [] if found is None else list(zip(found["source"], found["target"], strict=True))


class BackDoors:
    """The confounded pairs of a fitted model."""

    def __init__(self, model: Any) -> None:
        numbers = {name: k for k, name in enumerate(model.nodes_)}

        def read(pairs: Iterable[Sequence[Hashable]]) -> csr_array:
            return from_arrows([(numbers[a], numbers[b]) for a, b in pairs], len(numbers))

        pairs = read(confounded_pairs(model))
        self._siblings = parent_lists(pairs + pairs.T)
        self._parents = parent_lists(read(model.edges_[["source", "target"]].to_numpy()))
        self._below = descendant_bits(self._parents) if pairs.nnz else []

    def blockers(self, node: int) -> list[int]:
        """Return the nodes to adjust for, besides the node's parents."""
        district = [node]
        for member in district:  # grows
            district += [
                other
                for other in self._siblings[member]
                if other not in district and not self._below[node] >> other & 1
            ]
        return sorted({v for own in district[1:] for v in (own, *self._parents[own])})

    def errors(self, node: int, predictors: Sequence[Predictor]) -> list[Predictor]:
        """Return the errors of the siblings that descend from the node, children aside."""
        below = [other for other in self._siblings[node] if self._below[node] >> other & 1]
        return [
            self._error(other, node, predictors)
            for other in below
            if node not in self._parents[other]
        ]

    def _error(self, sibling: int, node: int, predictors: Sequence[Predictor]) -> Predictor:
        own, parents = predictors[sibling], self._parents[sibling]
        causes = stack(predictors[v] for v in parents)
        # Given the node and its parents, the hidden cause no longer biases the slopes.
        others = stack(predictors[v] for v in [node, *self._parents[node]] if v not in parents)
        design = np.vstack([causes, others, np.ones(causes.shape[1])])
        rows = complete_rows(np.vstack([design, own.columns]))
        slopes = np.linalg.lstsq(design[:, rows].T, own.columns[:, rows].T)[0]
        return own._replace(columns=own.columns - slopes[: len(causes)].T @ causes)
