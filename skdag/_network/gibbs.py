"""Markov chains over the missing cells of some rows.

They start from likelihood weighting, which finds the modes that single-cell moves would be slow to
cross between, and go on by Gibbs sampling, which copes with evidence that no draw comes close to.
Tables are standardised, with one variable a row.
"""

from collections.abc import Iterator

import numpy as np
from scipy.special import softmax

from skdag._network.blanket import Blanket
from skdag._network.network import Network


def draw_forward(
    network: Network, table: np.ndarray, holes: np.ndarray, rng: np.random.Generator
) -> None:
    """Draw the holes from their parents."""
    for variable in network.order:
        if len(rows := np.flatnonzero(holes[variable])):
            table[variable, rows] = network._predict(variable, table, rows).draw(rng)


def log_likelihoods(
    network: Network, table: np.ndarray, holes: np.ndarray, counted: np.ndarray
) -> np.ndarray:
    """Sum the log densities of the counted cells that are holes, or the children of one."""
    total = np.zeros(table.shape[1])
    for variable, model in enumerate(network.models):
        rows = np.flatnonzero(counted[variable] & holes[[variable, *model.given]].any(axis=0))
        if len(rows):
            predicted = network._predict(variable, table, rows)
            total[rows] += predicted.log_density(table[variable, rows])
    return total


def resample(log_weights: np.ndarray, n_draws: int, rng: np.random.Generator) -> np.ndarray:
    """Draw positions in the flattened weights, so many from each row, by systematic resampling."""
    shifts = np.arange(len(log_weights))[:, None]
    bounds = softmax(log_weights, axis=1).cumsum(axis=1).clip(0, 1) + shifts
    points = (np.arange(n_draws) + rng.uniform(1e-3, 0.999, shifts.shape)) / n_draws + shifts
    return bounds.ravel().searchsorted(rng.permuted(points, axis=1).ravel())


def conditional(
    blanket: Blanket, offsets: np.ndarray | float = 0.0
) -> tuple[np.ndarray, np.ndarray]:
    """Return values that cover each cell's distribution, and their chances, a cell a column."""
    candidates, spacing = blanket._candidates(offsets)
    return candidates, softmax(
        blanket._log_joint(candidates, is_wary=True) + np.log(spacing), axis=0
    )


def sweep(
    network: Network,
    table: np.ndarray,
    holes: np.ndarray,
    counted: np.ndarray,
    n_chains: int,
    rng: np.random.Generator,
) -> Iterator[tuple[int, np.ndarray, np.ndarray, np.ndarray]]:
    """Redraw each hole, and yield its variable, its rows and their :func:`conditional`.

    Each run of ``n_chains`` rows has the same evidence. Its random numbers are stratified, and come
    in opposite pairs, whose mean has no noise at all where the models are linear and normal.
    """
    for variable, rows, blanket in network._blankets(table, holes, counted):
        offsets, points = (_balanced(len(rows), n_chains, rng) for _ in range(2))
        candidates, chances = conditional(blanket, offsets - 0.5)
        chosen = (chances.cumsum(axis=0)[:-1] < points).sum(axis=0)
        table[variable, rows] = candidates[chosen, np.arange(len(rows))]
        yield variable, rows, candidates, chances


def _balanced(size: int, n_chains: int, rng: np.random.Generator) -> np.ndarray:
    if n_chains == 1:
        return rng.random(size)
    strata = rng.permuted(np.tile(np.arange(n_chains // 2), (size // n_chains, 1)), axis=1)
    half = (strata + rng.random(strata.shape)) / (n_chains // 2)
    return np.hstack([half, 1 - half]).ravel()
