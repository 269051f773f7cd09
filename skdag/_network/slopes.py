"""Describe a node model by its predictions, on the scale on which its family is linear."""

from typing import cast

import numpy as np
from scipy.special import logit

from skdag._families.survival import FollowUps
from skdag._network.blanket import Blanket
from skdag._network.expectation import Decoder
from skdag._network.gibbs import conditional
from skdag._network.network import Network

SCALES = {
    "continuous": "mean",
    "categorical": "log odds",
    "ordinal": "cumulative log odds",
    "count": "log mean",
    "survival": "log hazard",
}


def distributions(network: Network, node: int, table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return a node's encoded values and their chances given its parents, a row a column."""
    blanket = Blanket(network.models, node, [], table, np.arange(table.shape[1]), np.empty(0))
    candidates, chances = conditional(blanket)
    return candidates * network.scales[node] + network.means[node], chances


def responses(
    network: Network, node: int, kind: str, table: np.ndarray, decode: Decoder
) -> np.ndarray:
    """Return the predictions on the kind's scale, with a row for each level but the first."""
    if kind == "survival":
        predicted = network._predict(node, table, np.arange(table.shape[1]))
        return np.log(cast(FollowUps, predicted).risks)[None]
    values, chances = distributions(network, node, table)
    numbers = decode(node, values)
    if kind in ("categorical", "ordinal"):
        chances = chances[np.argsort(numbers[:, 0])].clip(1e-300)
        if kind == "categorical":
            return np.log(chances[1:] / chances[0])
        # At the middle of the scale, where the smoothing of rare levels matters least.
        below = chances.cumsum(axis=0)[:-1]
        return -logit(below[[np.abs(below.mean(axis=1) - 0.5).argmin()]])
    mean = (chances * numbers).sum(axis=0, keepdims=True)
    return np.log(mean.clip(1e-300)) if kind == "count" else mean
