"""Read the nodes that a label of an intervention names, as screens spell them."""

import re
from collections import Counter
from collections.abc import Collection, Mapping
from typing import Any

import pandas as pd
from pandas.api.types import is_list_like

from skdag._input.frames import is_annotated
from skdag._input.text import spelling

_SEPARATORS = re.compile(r"[+,|]")  # which may also be part of a name
_WEAK_SEPARATORS = re.compile(r"[_/\s]+")  # which often are
_REAGENT = r"(?:sgRNA|gRNA|shRNA|siRNA|guide|sg|sh|si)"
_ACTION = r"(?:KO|KD|OE|knock[ _-]?(?:out|down)|CRISPR[ia]?)"
_PREFIX = re.compile(rf"^(?:{_REAGENT}[ _-]?|{_ACTION}[ _-])")
# A bare number needs a separator, or the unmeasured STAT12 would be a guide of STAT1.
_SUFFIX = re.compile(
    rf"(?:(?:[ _.-]?(?:{_REAGENT}|g)[_-]?|[_-])\d+|[ _-](?i:{_ACTION}|{_REAGENT}))$"
)
_CONTROL = re.compile(
    r"controls?|ctrl?|vehicle|dmso|pbs|placebo|mock|sham|none|un(treated|perturbed|stimulated)"
    r"|baseline|observational|wt|wild[ _-]?type|ntc?|non[ _-]?targeting|scrambled?|0|false|no",
    re.IGNORECASE,
)
_MIN_CASELESS = 3  # letters. The arm 'A' is not the column 'a'.


class LabelReader:
    """Turns cells into labels, and spells those that name a node as the node is spelled."""

    def __init__(self, nodes: Collection[str], aliases: Mapping[str, str]) -> None:
        self._nodes = {alias: name for alias, name in aliases.items() if name in nodes}
        self._nodes |= {name: name for name in nodes}
        counts = Counter(name.casefold() for name in self._nodes)
        self._caseless = {
            name.casefold(): node
            for name, node in self._nodes.items()
            if counts[name.casefold()] == 1 and len(name) >= _MIN_CASELESS
        }

    def split(self, cell: Any) -> list[str]:
        """Return the labels in one cell."""
        if is_list_like(cell):
            return [label for item in cell for label in self.split(item)]
        whole = "" if pd.isna(cell) else spelling(cell)
        parts = [whole] if whole in self._nodes else map(str.strip, whole.split(";"))
        return [label for part in parts for label in self._split_part(part) if label]

    def _split_part(self, part: str) -> list[str]:
        if node := self._node(part):
            return [node]
        pieces = [piece.strip() for piece in _SEPARATORS.split(part)]
        if any(map(self._node, pieces)):
            return [self._node(piece) or piece for piece in pieces]
        nodes = [self._node(piece) for piece in _WEAK_SEPARATORS.split(part)]
        return nodes if all(nodes) else [part]

    def _node(self, label: str) -> str:
        """Return the node that a label names, such as TP53 for ``sgTP53_2``, or else ''."""
        stems = [label]
        while (stem := _SUFFIX.sub("", stems[-1])) != stems[-1]:
            stems.append(stem)
        for stem in [*stems, *(_PREFIX.sub("", stem) for stem in stems)]:
            if stem in self._nodes:
                return self._nodes[stem]
        return next(filter(None, (self._caseless.get(stem.casefold()) for stem in stems)), "")


def read_aliases(X: Any) -> dict[str, str]:
    """Return the other names that an AnnData has for its variables, such as their gene symbols."""
    if not is_annotated(X):
        return {}
    return {
        spelling(alias): spelling(name)
        for _, column in X.var.items()
        for name, alias in column.drop_duplicates(keep=False).items()
        if isinstance(alias, str)
    }


def is_control(label: str) -> bool:
    """Tell whether a label is a usual word for doing nothing."""
    return bool(_CONTROL.fullmatch(label))
