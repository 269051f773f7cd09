"""The role of each column of a table: node, instrument, covariate, or none."""

from collections.abc import Collection, Hashable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from skdag._input.names import listing


class Roles(NamedTuple):
    """Masks over a table's columns, and the positions of some of them."""

    is_node: np.ndarray
    is_instrument: np.ndarray  # the indicators too
    is_covariate: np.ndarray
    is_ignored: np.ndarray  # such as weights and groups
    pairs: list[tuple[int, int]]  # each gene with each of its instruments
    indicators: np.ndarray  # of the interventions


def assign_roles(
    names: Sequence[Hashable],
    instruments: Mapping[Hashable, Sequence[Hashable]],
    indicators: Sequence[Hashable],
    covariates: Collection[Hashable],
    ignored: Collection[Hashable],
) -> Roles:
    """Give each column its role. A gene, an instrument or a covariate is never ignored."""
    position = {name: column for column, name in enumerate(names)}
    pairs = [(position[gene], position[snp]) for gene, own in instruments.items() for snp in own]
    paired = {column for pair in pairs for column in pair}
    if both := [names[column] for column in sorted(paired) if names[column] in covariates]:
        raise ValueError(
            f"{listing(both)} cannot be both among the covariates and in instruments. Give each "
            "column one role."
        )
    switches = np.array([position[name] for name in indicators], dtype=int)
    is_instrument = np.isin(np.arange(len(names)), [*(snp for _, snp in pairs), *switches])
    is_covariate = np.array([name in covariates for name in names])
    is_ignored = np.array([name in ignored for name in names]) & ~is_covariate
    is_ignored[list(paired)] = False
    is_node = ~(is_instrument | is_covariate | is_ignored)
    return Roles(is_node, is_instrument, is_covariate, is_ignored, pairs, switches)
