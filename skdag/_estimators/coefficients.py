"""The node models as a table of coefficients, in the user's units.

They are read off the models' predictions for typical rows, so that they need no knowledge of any
family. For a model that is linear in those units they are exact.
"""

from collections.abc import Iterator
from functools import cache, partial

import numpy as np
import pandas as pd

from skdag._estimators.cells import Cells
from skdag._network import Mixture
from skdag._network.slopes import SCALES, responses
from skdag.data._interventions import Indicator

_N_ROWS = 1000
_EXACT = 0.02  # of the predictions' spread: the floor under rare levels bends log odds this much
_WITHOUT_INTERCEPT = "ordinal", "survival"  # which have thresholds, and a baseline hazard
_COLUMNS = ["target", "target_level", "source", "source_level", "coefficient", "scale", "is_exact"]


def coefficient_table(mixture: Mixture, cells: Cells) -> pd.DataFrame:
    """Return ``coefficients_``."""
    encoder, (network, table) = cells.encoder, mixture.typical_rows(_N_ROWS)
    covariates = range(len(encoder.variables))[len(encoder.variables) - encoder.n_covariates :]

    @cache
    def levels(variable: int) -> dict[int, object]:
        """Return the label of each level code, in the labels' order."""
        codes = np.arange(encoder.n_levels[variable])
        order = np.argsort(cells.decode(variable, codes)).tolist()
        return dict(zip(order, cells.labels(variable).iloc[order].tolist(), strict=True))

    def numbers(variable: int) -> np.ndarray:
        encoded = table[variable] * network.scales[variable] + network.means[variable]
        return cells.decode(variable, encoded)

    def describe(node: int) -> Iterator[tuple]:
        target, kind = encoder.variables[node], encoder.kinds[encoder.positions[node]]
        predict = partial(responses, network, node, kind, table, cells.decode)
        terms: list[tuple] = []
        fitted, slopes, columns = predict(), [], []
        for parent in [*mixture.parents[node], *covariates]:
            own, name = table[parent].copy(), encoder.variables[parent]
            if encoder.n_levels[parent]:
                at_level = []
                for code in levels(parent):
                    table[parent] = code
                    at_level.append(predict().mean(axis=1))
                for k, (code, label) in enumerate(list(levels(parent).items())[1:], 1):
                    terms.append((name, label))
                    slopes.append(at_level[k] - at_level[0])
                    columns.append(own == code)
            else:  # give each row its neighbour's value, and regress the change on the step
                before, table[parent] = numbers(parent), np.roll(own, 1)
                steps = numbers(parent) - before
                terms.append(
                    (encoder.interventions.columns[0], name.label)
                    if isinstance(name, Indicator)
                    else (name, None)
                )
                slopes.append((predict() - fitted) @ steps / (steps @ steps or 1.0))
                columns.append(before)
            table[parent] = own
        left = fitted - sum(map(np.outer, slopes, columns))
        is_exact = left.std(axis=1) <= _EXACT * fitted.std(axis=1) + 1e-12 * np.abs(fitted).max()
        outcomes = list(levels(node).values())[1:] if kind == "categorical" else [None]
        for k, outcome in enumerate(outcomes):
            rows = zip([(None, None), *terms], [left.mean(axis=1), *slopes], strict=True)
            for term, value in rows:
                if term[0] is not None or kind not in _WITHOUT_INTERCEPT:
                    yield target, outcome, *term, value[k], SCALES[kind], is_exact[k]

    rows = [row for node in np.argsort(encoder.positions).tolist() for row in describe(node)]
    found = pd.DataFrame(rows, columns=_COLUMNS, dtype=object)
    return found.astype({"coefficient": float, "is_exact": bool})
