"""What the user knows about the graph before seeing the data."""

from collections.abc import Collection, Hashable, Iterable, Sequence
from typing import Any

import numpy as np
from scipy.sparse.csgraph import connected_components
from sklearn.base import BaseEstimator

from skdag._graph.constraints import Constraints
from skdag._graph.sparse import from_arrows

Arrow = tuple[Hashable, Hashable]


class Knowledge(BaseEstimator):
    """Background knowledge, which every search obeys.

    Columns are given by name, or by index if the data have no names. Unknown names and
    contradictions are refused when ``fit`` starts.

    Parameters
    ----------
    roots : collection of columns, default=()
        Nodes that have no parents, such as genotypes or a randomised treatment.
    sinks : collection of columns, default=()
        Nodes that have no children.
    tiers : sequence of collections of columns, default=()
        Groups of nodes, earliest first. No arrow runs from a later tier to an earlier one.
        Nodes in no tier are free.
    required : collection of (source, target), default=()
        Arrows that the graph holds whatever the data say.
    forbidden : collection of (source, target), default=()
        Arrows that the graph does not hold. The reverse arrow stays allowed.

    Examples
    --------
    >>> import numpy as np
    >>> import pandas as pd
    >>> from skdag import Knowledge, MixedDAG
    >>> values = np.random.default_rng(0).normal(size=(200, 2)).cumsum(axis=1)
    >>> frame = pd.DataFrame(values, columns=["age", "pressure"])
    >>> model = MixedDAG(knowledge=Knowledge(roots=["age"])).fit(frame)
    >>> model.edges_[["source", "target", "evidence"]].to_numpy().tolist()
    [['age', 'pressure', 'knowledge']]
    """

    def __init__(
        self,
        roots: Collection[Hashable] = (),
        sinks: Collection[Hashable] = (),
        tiers: Sequence[Collection[Hashable]] = (),
        required: Collection[Arrow] = (),
        forbidden: Collection[Arrow] = (),
    ) -> None:
        self.roots = roots
        self.sinks = sinks
        self.tiers = tiers
        self.required = required
        self.forbidden = forbidden


class Rules:
    """:class:`Knowledge` in a plain form, checked to be free of contradictions."""

    def __init__(self, knowledge: Knowledge) -> None:
        self.roots = _names(knowledge.roots, "roots")
        self.sinks = _names(knowledge.sinks, "sinks")
        self.tiers = _tier_numbers(knowledge.tiers)
        self.required = _arrows(knowledge.required, "required")
        self.forbidden = _arrows(knowledge.forbidden, "forbidden")
        ends = [end for arrow in self.required + self.forbidden for end in arrow]
        self.names = list(dict.fromkeys([*self.roots, *self.sinks, *self.tiers, *ends]))
        self._check_required()

    def compile(self, nodes: Sequence[Hashable]) -> Constraints:
        """Number the rules that concern the given nodes."""
        numbers = {node: number for number, node in enumerate(nodes)}

        def marks(names: Iterable[Hashable]) -> np.ndarray:
            return np.isin(np.arange(len(nodes)), [numbers.get(name, -1) for name in names])

        def numbered(arrows: list[Arrow]) -> np.ndarray:
            kept = {(numbers[a], numbers[b]) for a, b in arrows if a in numbers and b in numbers}
            return np.array(sorted(kept), dtype=np.int64).reshape(-1, 2)

        return Constraints(
            is_root=marks(self.roots),
            is_sink=marks(self.sinks),
            tiers=np.array([self.tiers.get(node, np.nan) for node in nodes], dtype=np.float64),
            required=numbered(self.required),
            forbidden=numbered(self.forbidden),
        )

    def _check_required(self) -> None:
        roots, sinks, forbidden = set(self.roots), set(self.sinks), set(self.forbidden)
        for source, target in self.required:
            conflicts = {
                "a node cannot cause itself": source == target,
                f"{target!r} is among the roots": target in roots,
                f"{source!r} is among the sinks": source in sinks,
                "also forbids it": (source, target) in forbidden,
                f"puts {source!r} in a later tier": (
                    self.tiers.get(source, np.nan) > self.tiers.get(target, np.nan)
                ),
            }
            for reason in filter(conflicts.get, conflicts):
                raise ValueError(
                    f"Knowledge requires {source!r} -> {target!r}, but {reason}. Remove one of "
                    "the two statements."
                )
        if self.required:
            graph = from_arrows(self.compile(self.names).required, len(self.names))
            _, components = connected_components(graph, connection="strong")
            on_cycle = np.flatnonzero(np.bincount(components)[components] > 1)
            if len(on_cycle):
                raise ValueError(
                    "The arrows that Knowledge requires form a cycle through "
                    f"{[self.names[node] for node in on_cycle]}. Remove one of them."
                )


def _names(names: Any, parameter: str) -> list[Hashable]:
    """Read a collection of columns, or one column on its own."""
    if names is None:
        return []
    found = [names] if isinstance(names, str) or not isinstance(names, Iterable) else list(names)
    for name in found:
        if not isinstance(name, Hashable):
            raise TypeError(f"Knowledge's {parameter} must hold column names, not {name!r}.")
    return found


def _tier_numbers(tiers: Any) -> dict[Hashable, int]:
    if not isinstance(tiers, list | tuple | np.ndarray):
        raise TypeError(
            "Knowledge's tiers must be a list of lists of columns, earliest first, such as "
            f"[['age', 'sex'], ['dose']]. Got {tiers!r}."
        )
    numbers: dict[Hashable, int] = {}
    for number, tier in enumerate(tiers):
        for name in _names(tier, "tiers"):
            if numbers.setdefault(name, number) != number:
                raise ValueError(
                    f"Knowledge puts {name!r} in tiers {numbers[name]} and {number}. Keep one."
                )
    return numbers


def _arrows(arrows: Any, parameter: str) -> list[Arrow]:
    found = []
    for arrow in arrows if isinstance(arrows, Iterable) else [arrows]:
        ends = [] if isinstance(arrow, set | frozenset) else _names(arrow, parameter)
        if len(ends) != 2:
            raise ValueError(
                f"Knowledge's {parameter} must be a list of (source, target) pairs, such as "
                f"[('dose', 'response')], but it holds {arrow!r}."
            )
        found.append((ends[0], ends[1]))
    return found
