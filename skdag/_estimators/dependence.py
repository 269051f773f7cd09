"""How a node depends on one parent: the partial dependence, and each row's partial residual."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from skdag._estimators.cells import Cells
from skdag._input.names import check_names, listing
from skdag._network import Mixture
from skdag._network.slopes import distributions
from skdag._plot.dependence import Dependence

_N_SETTINGS, _MAX_AVERAGED = 60, 1000


def partial_dependence(
    mixture: Mixture, cells: Cells, X: Any, source: Hashable, target: Hashable
) -> Dependence:
    """Average the target's predictions over the rows, at each setting of the source."""
    encoder = cells.encoder
    check_names([target], encoder.variables[: mixture.n_nodes], "target")
    node = cells.variables[target]
    causes = [encoder.variables[parent] for parent in mixture.parents[node]]
    if source not in [*causes, *encoder.covariates]:
        raise ValueError(
            f"{source!r} is no parent of {target!r}, which has {listing(causes) or 'none'}. Name "
            "the source and the target of a row of edges_."
        )
    parent = cells.variables[source]
    network, table = mixture.with_factors(encoder.transform(cells.read(X, without=[]))[0])
    table = table[:, ~np.isnan(table[[node, *network.models[node].given]]).any(axis=0)]
    if not table.size:
        raise ValueError(f"No row of X holds {target!r} and all of its parents.")
    is_rating = encoder.kinds[encoder.positions[node]] == "ordinal"
    has_levels = bool(encoder.n_levels[node]) and not is_rating
    by_level = bool(encoder.n_levels[parent])

    def numbers(variable: int, values: np.ndarray) -> np.ndarray:
        return cells.decode(variable, values * network.scales[variable] + network.means[variable])

    def in_order(variable: int) -> np.ndarray:
        return np.argsort(numbers(variable, np.arange(encoder.n_levels[variable])))

    shown = in_order(node)[int(encoder.n_levels[node] == 2) :] if has_levels else np.arange(1)

    ticks: dict[float, Hashable] = {}
    if is_rating:  # levels that are no numbers count from one
        labels, scores = cells.labels(node), in_order(node).argsort() + 1.0
        scores = labels.to_numpy(float) if is_numeric_dtype(labels) else scores
        ticks = dict(zip(scores.tolist(), labels, strict=True))

    def predict(rows: np.ndarray) -> np.ndarray:
        values, chances = distributions(network, node, rows)
        if has_levels:
            return chances[shown]
        if is_rating:
            return scores[None] @ chances
        return (chances * cells.decode(node, values)).sum(axis=0, keepdims=True)

    if by_level:
        settings = in_order(parent)
        index, grid = cells.labels(parent).iloc[settings].tolist(), np.arange(len(settings))
        places = np.argsort(settings)[table[parent].astype(np.intp)]
    else:
        settings = np.linspace(table[parent].min(), table[parent].max(), _N_SETTINGS)
        grid, places = numbers(parent, settings), numbers(parent, table[parent])
        index = grid.tolist()
    rows, lines = table[:, :: 1 + table.shape[1] // _MAX_AVERAGED].copy(), []
    for setting in settings:
        rows[parent] = setting
        lines.append(predict(rows).mean(axis=1))
    columns = cells.labels(node).iloc[shown].tolist() if has_levels else [target]
    curve = pd.DataFrame(lines, pd.Index(index, name=source), columns)

    observed = table[node] == shown[:, None] if has_levels else numbers(node, table[node])
    observed = scores[table[node].astype(np.intp)] if is_rating else observed
    at_rows = np.array([np.interp(places, grid, line) for line in curve.to_numpy().T])
    points = at_rows + observed - predict(table)
    return Dependence(curve, places, points.T, str(target), by_level, has_levels, ticks)
