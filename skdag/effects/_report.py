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
from skdag.effects._incomplete import fit_incomplete
from skdag.effects._regressions import Fit, Regression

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
    fit: Callable[[int], list[Fit]],
    choose: Callable[[dict[int, float]], int],
    describe: Callable[[int, Fit, int], Row],
    quantile: float,
    per_unit: bool,
    instrumented: list[Fit],
) -> Iterator[Row]:
    """Yield a row for each of a node's columns, with an interval that spans its parent sets.

    ``fit`` gives the fits with one set, the one to report first. ``choose`` picks a set from the
    effect under each, and ``describe(set, fit, column)`` adds what is particular to the outcome.
    Any ``instrumented`` fits take the place of all those.
    """
    node = adjustments.node
    if node.fault:
        yield adjustments.describe(0, 0) | {"n_rows": 0, "failure": node.fault}
        return
    numbers = range(len(adjustments.parent_sets))
    variants = [instrumented] if instrumented else [fit(number) for number in numbers]
    fits = [own[0] for own in variants]
    for term, (level, scale) in enumerate(zip(node.levels, node.scales, strict=True)):
        effects = {
            k: own.coefficients[term] for k, own in enumerate(fits) if own.has_estimate(term)
        }
        kept = choose(effects) if effects else 0
        row = {"level": level, "scale": scale, "n_rows": fits[kept].n_rows}
        row |= adjustments.describe(kept, len(effects))
        if instrumented:
            row["method"] = "instrument"
        if kept not in effects:
            yield row | {"failure": fits[kept].failure}
            continue
        usable = [own for k in effects for own in variants[k] if own.has_estimate(term)]
        unit = scale if per_unit else 1.0
        row["standardized_effect"] = effects[kept]
        row |= span(fits[kept], usable, term, unit, quantile)
        row["bound_low"], row["bound_high"] = (
            min(effects.values()) / unit,
            max(effects.values()) / unit,
        )
        yield row | describe(kept, fits[kept], term) | {"failure": ""}


def span(reported: Fit, fits: list[Fit], term: int, unit: float, quantile: float) -> Row:
    """Return one fit's estimate, with an interval and a p-value that hold for all fits."""
    lows, highs, p_values = [], [], []
    for fit in fits:
        effect, error = fit.coefficients[term], fit.standard_errors[term]
        margin = error * stdtrit(fit.degrees(term), quantile)
        lows.append(effect - margin)
        highs.append(effect + margin)
        agrees = effect * reported.coefficients[term] > 0  # or an interval over both holds zero
        p_values.append(2 * stdtr(fit.degrees(term), -abs(effect) / error) if agrees else 1.0)
    return {
        "effect": reported.coefficients[term] / unit,
        "standard_error": reported.standard_errors[term] / unit,
        "ci_low": min(lows) / unit,
        "ci_high": max(highs) / unit,
        "p_value": max(p_values),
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


def fit_adjusted(regression: Regression, adjustments: Adjustments, number: int) -> list[Fit]:
    """Return the fits with one parent set, the one to report first."""
    n_terms, designs = len(adjustments.node.columns), adjustments.designs(number)
    fits = [fit for design in designs for fit in fit_incomplete(regression, design, n_terms)]
    return sorted(fits, key=lambda fit: not fit.has_estimate(0))
