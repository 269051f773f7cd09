"""What the user knows about the graph before seeing the data."""

from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype
from scipy.sparse.csgraph import connected_components
from sklearn.base import BaseEstimator

from skdag._graph.constraints import Constraints
from skdag._graph.sparse import from_arrows

Arrow = tuple[Hashable, Hashable]


class Knowledge(BaseEstimator):
    """Background knowledge, which every search obeys.

    Columns are given by name, by index if the data have no names, or as a boolean mask. Arrows
    may be a square mask, whose ``[i, j]`` is ``i -> j``. Unknown names and contradictions are
    refused when ``fit`` starts.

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

    def __init__(self, knowledge: Knowledge, columns: Sequence[Hashable] = ()) -> None:
        self.roots = _names(knowledge.roots, "roots", columns)
        self.sinks = _names(knowledge.sinks, "sinks", columns)
        self.tiers = _tier_numbers(knowledge.tiers, columns)
        self.required = _arrows(knowledge.required, "required", columns)
        self.forbidden = _arrows(knowledge.forbidden, "forbidden", columns)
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

    def for_variables(self, variable_of: Mapping[Hashable, Hashable]) -> "Rules":
        """Let what is said of a one-hot column hold for the variable that it is a level of."""
        levels = [name for name in self.names if name in variable_of]
        if not levels:
            return self

        def renamed(names: Iterable[Hashable]) -> tuple[Any, ...]:
            return tuple(variable_of.get(name, name) for name in names)

        tiers = [
            list(renamed(name for name, own in self.tiers.items() if own == tier))
            for tier in sorted(set(self.tiers.values()))
        ]
        required = [renamed(arrow) for arrow in self.required]
        forbidden = [renamed(arrow) for arrow in self.forbidden]
        roots, sinks = renamed(self.roots), renamed(self.sinks)
        try:
            return Rules(Knowledge(roots, sinks, tiers, required, forbidden), self.names)
        except ValueError as error:
            raise ValueError(
                f"{error} What it says of the one-hot columns {levels} holds for their whole block."
            ) from None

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


def _names(names: Any, parameter: str, columns: Sequence[Hashable]) -> list[Hashable]:
    """Read a collection of columns, a mask of them, or one column on its own."""
    if names is None:
        return []
    found = [names] if isinstance(names, str) or not isinstance(names, Iterable) else list(names)
    for name in found:
        if not isinstance(name, Hashable):
            raise TypeError(f"Knowledge's {parameter} must hold column names, not {name!r}.")
    if not _is_mask(found, columns):
        return found
    if isinstance(names, pd.Series) and _are_columns(names.index, columns):
        return names.index[found].tolist()
    if len(found) != len(columns):
        raise ValueError(
            f"Knowledge's {parameter} holds a mask of {len(found)} entries, but X has "
            f"{len(columns)} columns. Give one entry for each column, or the columns' names."
        )
    return list(compress(columns, found))


def _is_mask(items: Collection[Any], columns: Sequence[Hashable]) -> bool:
    """Tell booleans from the numbers 0 and 1, which they equal, and from columns named so."""
    is_boolean = infer_dtype(items, skipna=False) == "boolean"
    return is_boolean and not any(isinstance(name, bool | np.bool_) for name in columns)


def _are_columns(labels: pd.Index, columns: Sequence[Hashable]) -> bool:
    return not isinstance(labels, pd.RangeIndex) and bool(labels.isin(columns).all())


def _tier_numbers(tiers: Any, columns: Sequence[Hashable]) -> dict[Hashable, int]:
    if not isinstance(tiers, list | tuple | np.ndarray):
        raise TypeError(
            "Knowledge's tiers must be a list of lists of columns, earliest first, such as "
            f"[['age', 'sex'], ['dose']]. Got {tiers!r}."
        )
    numbers: dict[Hashable, int] = {}
    for number, tier in enumerate(tiers):
        for name in _names(tier, "tiers", columns):
            if numbers.setdefault(name, number) != number:
                raise ValueError(
                    f"Knowledge puts {name!r} in tiers {numbers[name]} and {number}. Keep one."
                )
    return numbers


def _arrows(arrows: Any, parameter: str, columns: Sequence[Hashable]) -> list[Arrow]:
    if isinstance(arrows, list | tuple | np.ndarray | pd.DataFrame):
        cells = np.array(arrows, dtype=object)
        if cells.ndim == 2 and _is_mask(cells.ravel(), columns):
            return _masked_arrows(pd.DataFrame(arrows), parameter, columns)
    found = []
    for arrow in arrows if isinstance(arrows, Iterable) else [arrows]:
        ends = [] if isinstance(arrow, set | frozenset) else _names(arrow, parameter, columns)
        if len(ends) != 2:
            raise ValueError(
                f"Knowledge's {parameter} must be a list of (source, target) pairs, such as "
                f"[('dose', 'response')], but it holds {arrow!r}."
            )
        found.append((ends[0], ends[1]))
    return found


def _masked_arrows(mask: pd.DataFrame, parameter: str, columns: Sequence[Hashable]) -> list[Arrow]:
    if _are_columns(mask.index, columns) and _are_columns(mask.columns, columns):
        return [(mask.index[i], mask.columns[j]) for i, j in np.argwhere(mask.to_numpy(bool))]
    if mask.shape != (len(columns), len(columns)):
        raise ValueError(
            f"Knowledge's {parameter} is a mask of shape {mask.shape}, but X has {len(columns)} "
            "columns. Give a row and a column for each, or a list of (source, target) pairs."
        )
    return [(columns[i], columns[j]) for i, j in np.argwhere(mask.to_numpy(bool))]
