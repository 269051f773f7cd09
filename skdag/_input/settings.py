"""Encode the cells that ``do`` and ``given`` hold fixed."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from skdag._input.encoding import Encoding
from skdag._input.names import check_names, listing
from skdag._input.table import read_like


def read_evidence(
    given: Any, settings: Mapping[Hashable, Any], encoder: Encoding
) -> dict[Hashable, Any]:
    """Return the cells that ``given`` observes. A missing one observes nothing."""
    if not isinstance(given, Mapping | pd.Series | None):
        raise TypeError(f"given must map columns to values, such as {{'age': 60}}. Got {given!r}.")
    seen = {} if given is None else {k: v for k, v in given.items() if pd.isna(v) is not True}
    if both := [name for name in seen if name in settings]:
        raise ValueError(f"{listing(both)} is in both do and given. A column is set or observed.")
    for name, sources in encoder.sources.items():
        if name in seen and name not in encoder.variable_of and not seen.keys() >= set(sources):
            raise ValueError(
                f"given names {name!r}, which follows from {listing(sources, 5)}. Give those."
            )
    return seen


def encode_settings(
    encoder: Encoding,
    settings: Mapping[Hashable, Any],
    n_rows: int,
    rng: np.random.Generator,
    source: str,
) -> dict[int, Any]:
    """Return the values, by variable, that hold some columns fixed. Isolated ones hold none.

    Where a one-hot block is left several levels, each row draws one by their frequencies.
    """
    censored = {*encoder.endpoints, *encoder.endpoints.hidden()}
    if held := [name for name in settings if name in censored]:
        raise ValueError(f"{source} cannot hold {listing(held)}, which is a censored time.")
    skipped = set(encoder.nodes).difference(encoder.variables).union(encoder.variable_of)
    values = {
        name: encode_value(encoder, name, value, source)
        for name, value in settings.items()
        if name not in skipped
    }
    fixed: dict[int, Any] = {encoder.variables.index(name): v for name, v in values.items()}
    names = encoder.names.tolist()
    for block in encoder.blocks:
        own = {names[c]: [settings.get(names[c])] for c in block.columns}
        if own.keys().isdisjoint(settings):
            continue
        wanted = read_like(pd.DataFrame(own), encoder.labels_of(block.columns))
        variable = encoder.variables.index(names[block.head])
        levels = encoder.coding.levels[variable]
        is_free = np.array([[name not in settings] for name in own])
        fits = (is_free | (block.indicators(levels) == wanted)).all(axis=0)
        counts = encoder.level_counts[block.head][levels.astype(int)] * fits
        if not counts.any():
            raise ValueError(
                f"{source} sets the one-hot block {listing(own)} to no level that it has. Set "
                "one of its columns on, or some of them off."
            )
        # A stream of its own keeps the other draws the same for any settings.
        fixed[variable] = rng.spawn(1)[0].choice(len(levels), n_rows, p=counts / counts.sum())
    return fixed


def encode_value(encoder: Encoding, name: Hashable, value: Any, source: str) -> float:
    """Return the value or level code that stands for one cell of a variable."""
    check_names([name], encoder.variables, source)
    variable = encoder.variables.index(name)
    labels = encoder.labels_of([encoder.coding.columns[variable]])
    numbers = np.full((len(encoder.variables), 1), np.nan)
    numbers[variable] = read_like(pd.Series([value], name=name).to_frame(), labels)
    encoded = encoder.coding.encode(numbers)[0][variable, 0]
    if np.isnan(encoded):
        levels = sorted(encoder.coding.levels.get(variable, np.empty(0)).tolist())
        known = listing(labels[0].spellings if labels else levels) or "numbers"
        raise ValueError(f"{name!r} cannot be set to {value!r}. Its values are {known}.")
    return float(encoded)
