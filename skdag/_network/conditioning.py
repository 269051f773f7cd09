"""Draw rows given the values of some variables."""

from collections import deque
from collections.abc import Callable, Mapping
from copy import copy

import numpy as np
from scipy.special import softmax

from skdag._network.confounded import ConfoundedNode
from skdag._network.gibbs import draw_forward, log_likelihoods, resample, sweep
from skdag._network.network import Network

Settings = Mapping[int, float | np.ndarray]
Proposal = Callable[[int, np.random.Generator], tuple[np.ndarray, np.ndarray]]

_POOL_ROWS, _POOL_CELLS = 20_000, 5_000_000
_DRAWS_PER_ROW = 20
_FEW_SWEEPS, _MANY_SWEEPS = 3, 60


def sample_given(
    network: Network,
    n_rows: int,
    fixed: Settings,
    given: Settings,
    rng: np.random.Generator,
    propose: Proposal | None = None,
) -> np.ndarray:
    """Draw rows in which ``given`` is observed, after ``fixed`` was set.

    A setting that is an array holds equally likely values. ``propose`` draws the last variables,
    with their log weights, in place of their own models.
    """
    network = copy(network)
    network.models = [
        model.ignoring(fixed) if isinstance(model, ConfoundedNode) else model
        for model in network.models
    ]
    n_pooled = max(_DRAWS_PER_ROW * n_rows, _POOL_ROWS)
    n_pooled = max(min(n_pooled, _POOL_CELLS // len(network.models)), n_rows)
    values = np.full((n_pooled, network.n_visible), np.nan)
    for variable, value in {**fixed, **given}.items():
        values[:, variable] = rng.choice(np.ravel(value), n_pooled)
    logs = np.zeros(n_pooled)
    if propose is not None:
        proposed, logs = propose(n_pooled, rng)
        values[:, -proposed.shape[1] :] = proposed
    table = network._standardize(values)
    holes = np.isnan(table)
    is_unseen = np.ones((len(table), 1), dtype=bool)
    is_unseen[list(given)] = False
    counted = network._informative(is_unseen)
    counted &= holes[:, :1] | ~is_unseen  # what is set or proposed is no evidence

    draw_forward(network, table, holes, rng)
    logs += log_likelihoods(network, table, np.ones_like(holes), counted & ~holes)
    table, holes = table[:, resample(logs[None], n_rows, rng)], holes[:, :n_rows]
    # Sweeps part the copies of one draw, and must do the whole job if few draws fit the evidence.
    n_effective = 1 / np.square(softmax(logs)).sum()
    for _ in range(_FEW_SWEEPS if n_effective > max(n_rows, 100) else _MANY_SWEEPS):
        deque(sweep(network, table, holes & counted, counted.repeat(n_rows, 1), 1, rng), maxlen=0)
    draw_forward(network, table, holes & ~counted, rng)
    return network._restore(table)
