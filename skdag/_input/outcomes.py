"""Tell which label of a column is the event."""

from typing import Any

from skdag._input.table import Table
from skdag._input.text import NEGATIVE_LABELS, spelling


def labels_of(table: Table, column: int) -> list:
    """Return a column's levels as the user wrote them."""
    if column in table.labels:
        return table.labels[column].originals.tolist()
    return [int(level) if level.is_integer() else level for level in table.levels(column).tolist()]


def evident_event(table: Table) -> Any:
    """Return the label of the first column that plainly stands for the event, or None."""
    labels = labels_of(table, 0)
    words = [spelling(label).casefold() for label in labels]
    if words == ["1", "2"]:  # as R's survival package codes it
        return labels[1]
    positives = [
        label
        for label, word in zip(labels, words, strict=True)
        if word != "0" and word not in NEGATIVE_LABELS
    ]
    return positives[0] if len(positives) == 1 and len(labels) <= 2 else None


def find_label(labels: list, label: Any) -> int | None:
    """Return the place of a label that the user names, or None."""
    wanted = " ".join(label.split()) if isinstance(label, str) else label
    return next((k for k, own in enumerate(labels) if wanted in (own, spelling(own))), None)
