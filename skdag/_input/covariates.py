"""Check the columns that every node is adjusted for, and find the nodes that they leave empty."""

from collections.abc import Hashable, Sequence

import numpy as np

from skdag._input import limits
from skdag._input.names import listing, warn
from skdag._input.residuals import basis_with_intercept, residual_spreads
from skdag._input.scaling import Standardizer
from skdag._input.table import Table


def complete_rows(numbers: np.ndarray, names: Sequence[Hashable]) -> np.ndarray | slice:
    """Return the rows that have all their covariates, but for any that no row has.

    A guessed covariate would leave some of its effect in every node, and so join them. Choosing
    rows by their covariates biases no model that is conditional on those.
    """
    is_missing = np.isnan(numbers)
    is_missing[is_missing.all(axis=1)] = False
    is_complete = ~is_missing.any(axis=0)
    if is_complete.all():
        return slice(None)
    gaps = listing(name for name, own in zip(names, is_missing, strict=True) if own.any())
    advice = "To keep them, fill those cells, as with a level 'unknown'."
    if is_complete.sum() < limits.MIN_ROWS:
        raise ValueError(f"Nearly every row lacks one of the covariates {gaps}. {advice}")
    warn(
        f"{np.count_nonzero(~is_complete):,} of {len(is_complete):,} rows lack one of the "
        f"covariates {gaps}, so they are left out of the fit. {advice}"
    )
    return np.flatnonzero(is_complete)


def find_fixed(
    table: Table, is_categorical: np.ndarray, is_covariate: np.ndarray, faults: dict[int, str]
) -> dict[int, str]:
    """Return the other columns of which the covariates leave nothing, as further faults."""
    for column in np.flatnonzero(is_covariate).tolist():
        if faults.get(column) == "identifiers":
            raise ValueError(
                f"Covariate {table.names[column]!r} holds identifiers, such as "
                f"{table.example(column)!r}, and would explain everything. Leave it out, or pass "
                "it as groups if it names subjects."
            )
    is_sound = ~np.isin(np.arange(len(table.names)), list(faults))
    covariates, others = (np.flatnonzero(is_sound & own) for own in (is_covariate, ~is_covariate))
    if not len(covariates):
        return {}
    for column in covariates[is_categorical[covariates]]:
        limits.check_levels(table.names[column], table.n_distinct[column], table.example(column))
    numbers = table.numbers[covariates]
    basis = basis_with_intercept(expand(_standardized(numbers), is_categorical[covariates]).T)
    if basis.shape[1] + limits.MIN_ROWS > len(basis) + 1:
        raise ValueError(
            f"The covariates take {basis.shape[1] - 1} degrees of freedom, which leaves too little "
            f"of {len(basis)} rows. Use fewer, or merge their levels."
        )
    values = _standardized(table.numbers[others])
    is_fixed = residual_spreads(values, basis) < 1e-6
    for k in np.flatnonzero(np.isnan(values.sum(axis=1))):
        if (observed := ~np.isnan(values[k])).sum() > 2 * basis.shape[1]:
            own = basis[observed]
            slopes = np.linalg.lstsq(own.T @ own, own.T @ values[k, observed])[0]
            is_fixed[k] = np.std(values[k, observed] - own @ slopes) < 1e-6
    return dict.fromkeys(others[is_fixed].tolist(), "fixed by the covariates")


def expand(values: np.ndarray, is_categorical: np.ndarray) -> np.ndarray:
    """Return complete columns, one a row, with an indicator for each level of a categorical one."""
    indicators = [column == np.unique(column)[:, None] for column in values[is_categorical]]
    return np.vstack([values[~is_categorical], *indicators])


def _standardized(numbers: np.ndarray) -> np.ndarray:
    return Standardizer.fit(numbers).forward(numbers)
