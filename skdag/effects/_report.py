"""Assemble the tables of results."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit
from scipy.stats import false_discovery_control
from sklearn.utils import check_scalar

from skdag.effects._adjustment import Adjustments
from skdag.effects._regressions import Fit

Row = dict[str, Any]


def upper_quantile(confidence_level: float) -> float:
    """Return the probability below the upper end of a two-sided interval."""
    check_scalar(
        confidence_level,
        "confidence_level",
        Real,
        min_val=0,
        max_val=1,
        include_boundaries="neither",
    )
    return (1 + confidence_level) / 2


def node_rows(
    adjustments: Adjustments,
    fit: Callable[[int], Fit],
    choose: Callable[[dict[int, float]], int],
    describe: Callable[[int, Fit, int], Row],
    quantile: float,
    per_unit: bool,
) -> Iterator[Row]:
    """Yield a row for each of a node's columns, with an interval that spans its parent sets.

    ``fit`` runs the regression with one set. ``choose`` picks the set to report, from the effect
    under each, and ``describe(set, fit, column)`` adds what is particular to the outcome.
    """
    node = adjustments.node
    if node.fault:
        yield adjustments.describe(0, 0) | {"n_rows": 0, "failure": node.fault}
        return
    fits = [fit(number) for number in range(len(adjustments.parent_sets))]
    for term, (level, scale) in enumerate(zip(node.levels, node.scales, strict=True)):
        effects = {
            k: own.coefficients[term] for k, own in enumerate(fits) if own.has_estimate(term)
        }
        kept = choose(effects) if effects else 0
        row = {"level": level, "scale": scale, "n_rows": fits[kept].n_rows}
        row |= adjustments.describe(kept, len(effects))
        if kept not in effects:
            yield row | {"failure": fits[kept].failure}
            continue
        usable = [fits[kept], *(fits[k] for k in effects if k != kept)]
        row |= _span(usable, term, scale if per_unit else 1.0, quantile)
        yield row | describe(kept, fits[kept], term) | {"failure": ""}


def _span(fits: list[Fit], term: int, unit: float, quantile: float) -> Row:
    """Report the first fit's estimate, with an interval and a p-value that hold for all fits."""
    effects = [fit.coefficients[term] / unit for fit in fits]
    errors = [fit.standard_errors[term] / unit for fit in fits]
    lows, highs, p_values = [], [], []
    for effect, error, fit in zip(effects, errors, fits, strict=True):
        margin = error * stdtrit(fit.degrees(term), quantile)
        lows.append(effect - margin)
        highs.append(effect + margin)
        agrees = effect * effects[0] > 0  # or every interval that spans both holds zero
        p_values.append(2 * stdtr(fit.degrees(term), -abs(effect) / error) if agrees else 1.0)
    return {
        "effect": effects[0],
        "standard_error": errors[0],
        "ci_low": min(lows),
        "ci_high": max(highs),
        "p_value": max(p_values),
        "bound_low": min(effects),
        "bound_high": max(effects),
    }


def tabulate(rows: Iterable[Row], index: str, columns: Sequence[str]) -> pd.DataFrame:
    """Return the rows, with NaN for what they leave out, and with the FDR of their p-values."""
    rows = list(rows)
    table = pd.DataFrame(rows, columns=list(columns))
    table.index = pd.Index([row[index] for row in rows], name=index, tupleize_cols=False)
    # Labels stay as they are, where pandas would turn whole numbers beside None into floats.
    table["level"] = pd.Series([row.get("level") for row in rows], table.index, dtype=object)
    tested = table["p_value"].notna().to_numpy()
    table.loc[tested, "fdr"] = false_discovery_control(table["p_value"].to_numpy(float)[tested])
    return table


def largest_first(table: pd.DataFrame, sizes: pd.Series) -> pd.DataFrame:
    """Sort rows by absolute size, with the failed ones last."""
    return table.iloc[np.argsort(-np.abs(sizes.to_numpy(float)), kind="stable")]
