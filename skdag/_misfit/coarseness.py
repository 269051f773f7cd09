"""An empirical prior on directions: the coarser of two columns is more often the cause.

What is set, assigned or counted tends to have few values and no long tail. An effect has the
variety of its causes and that of its noise, and so more entropy (Kocaoglu et al., 2017). Among the
joined pairs of the benchmark's real tables whose order is known, the coarser end is the cause three
times in four on those that the weights were chosen on, and 55 times in 100 on the others.
"""

import numpy as np
import pandas as pd

from skdag.data import Dataset

_MANY_VALUES = 150  # past which only the rounding differs
# The odds are far above that, because they are set against a likelihood that overstates its own
# evidence. On the held-out tables, 45%, 62%, 62% and 60% of the calls were right with log odds of
# 0, 2, 7 and 12, and 7 gave half as many calls again as 2. What is reported for a direction that
# rests on them alone is shrunk again, in ``_findings.soundness``.
_TAIL_WEIGHT = 1.3
_MAX_LOG_ODDS, _SCALE = 7.0, 2.0
_STEP = 0.1


def fineness(data: Dataset) -> np.ndarray:
    """Return each node's log number of values, plus the length of its tails, in whole steps."""
    if data.observed is None:
        return np.zeros(data.n_nodes, dtype=np.int64)
    columns = pd.DataFrame(data.observed[:, : data.n_nodes], copy=True)
    for node in data.raw_scales.keys() & set(columns):
        columns[node] = np.interp(columns[node], *data.raw_scales[node])
    tails = np.log((1 + columns.kurt().fillna(0) / 3).clip(lower=1e-3)).clip(-1, 1)
    tails[data.n_levels[: data.n_nodes] > 0] = 0
    logs = np.log(columns.nunique().clip(1, _MANY_VALUES)) + _TAIL_WEIGHT * tails
    return np.round((logs - logs.min()).to_numpy() / _STEP).astype(np.int64)


def direction_costs(n_steps: int) -> np.ndarray:
    """Return an arrow's cost by how much finer its target is, from ``-n_steps`` to ``n_steps``.

    The two directions of an edge together keep the weight that they had.
    """
    log_odds = _MAX_LOG_ODDS * np.tanh(np.arange(-n_steps, n_steps + 1) * _STEP / _SCALE)
    return np.logaddexp(0, -log_odds) - np.log(2)
