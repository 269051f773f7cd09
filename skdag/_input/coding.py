"""Turn the modelled columns of a table into the numbered variables of a model, and back."""

import numpy as np
import pandas as pd

from skdag._families import Family
from skdag._families.count import Count
from skdag._families.pile import Pile
from skdag._families.units import Units
from skdag._input import ordering
from skdag._input.counts import Counts
from skdag._input.interventions import has_own_tail
from skdag._input.kinds import Kinds
from skdag._input.limits import MAX_POINTS
from skdag._input.outliers import find_stray_levels, find_wild_cells, pull_in
from skdag._input.piles import find_piles, pile_family
from skdag._input.roles import Roles
from skdag._input.scaling import Scale, Support
from skdag._input.table import Table, nearest
from skdag._input.warp import log_secants


class Coding:
    """Standardised values for continuous columns, and level codes for categorical ones.

    Arrays hold one variable a row.

    Attributes
    ----------
    columns : ndarray
        The table's column for each variable: nodes, instruments, then covariates, each ordered
        by content.
    levels : dict of int to ndarray
        For each categorical variable, the table's number for each code.
    families : dict of int to Family
        The variables without levels that are not plainly continuous. Their densities are in the
        table's own units.
    wild_cells : dict of int to ndarray
        Each outlying row of the table, with the columns in which it is wild.
    """

    def fit_encode(
        self,
        table: Table,
        columns: np.ndarray,
        roles: Roles,
        kinds: Kinds,
        treatments: np.ndarray | None,
    ) -> np.ndarray:
        """Learn the coding of some columns, and return their values with outlying rows tamed.

        ``treatments`` numbers the rows by their interventions, with 0 for none.
        """
        continuous = columns[~kinds.is_categorical[columns]]
        categorical = columns[kinds.is_categorical[columns]]
        numbers = table.numbers[categorical]
        levels, codes = _factorize(numbers)
        if (is_stray := find_stray_levels(codes)).any():
            levels, codes = _factorize(np.where(is_stray, np.nan, numbers))
        is_read = kinds.counts.is_read[continuous]  # whose far-out rows are only deep ones
        self._scale = Scale(is_logged=is_read)
        is_free = ~roles.is_instrument[continuous] & ~is_read
        values = self._fit_scale(table, continuous, is_free, codes, treatments)
        self._log_steps = _log_steps(table, continuous)

        keys, level_orders = ordering.sort_keys(values, codes)
        stacked = np.concatenate([continuous, categorical])
        order = np.lexsort((keys, roles.is_instrument[stacked], roles.is_covariate[stacked]))
        self.columns = stacked[order]
        self._continuous, variables = np.split(np.argsort(order), [len(continuous)])
        self.levels = {
            variable: own[level_order]
            for variable, own, level_order in zip(
                variables.tolist(), levels, level_orders, strict=True
            )
        }
        self._describe_numbers(table, kinds.counts, roles.is_node, treatments)
        del table.ordered  # as large as the table, and not needed again
        return self._assemble(values, {v: table.numbers[self.columns[v]] for v in self.levels})

    def _describe_numbers(
        self, table: Table, counts: Counts, is_node: np.ndarray, treatments: np.ndarray | None
    ) -> None:
        """Give counts and piles their families, and note which numbers each column can hold."""
        columns = self.columns[self._continuous]
        self._support = Support(*(own[columns] for own in (*table.extremes, table.is_whole)))
        piles = find_piles(table, columns[(is_node & ~counts.is_count)[columns]], treatments)
        self.families: dict[int, Family] = {}
        for place in np.argsort(self._continuous).tolist():
            column, variable = columns[place], int(self._continuous[place])
            if counts.is_count[column]:
                own = self._scale.column(place)
                is_seldom_zero = table.ordered[column, table.n_observed[column] // 10] > 0
                is_linear = bool(is_seldom_zero and not own.is_warped)
                self.families[variable] = Count(Units(own), is_linear, bool(counts.is_read[column]))
            elif column in piles:
                units = Units(self._scale.column(place))
                self.families[variable] = pile_family(table, column, piles[column], units)

    def _fit_scale(
        self,
        table: Table,
        continuous: np.ndarray,
        is_free: np.ndarray,
        codes: np.ndarray,
        treatments: np.ndarray | None,
    ) -> np.ndarray:
        free = continuous[is_free]
        found = find_wild_cells(table.numbers[free], table.ordered[free])
        if treatments is not None:
            found = {row: wild for row, wild in found.items() if not treatments[row]}
        self.wild_cells = {row: free[wild] for row, wild in found.items()}
        wild_cells = {row: np.flatnonzero(is_free)[wild] for row, wild in found.items()}
        tame = table.numbers[continuous]
        for row, wild in wild_cells.items():
            tame[wild, row] = np.nan
        may_warp = is_free if treatments is None else is_free & has_own_tail(tame, treatments)
        values = self._scale.fit_forward(tame, may_warp, codes)
        rows = list(wild_cells)
        values[:, rows] = self._scale.forward(table.numbers[:, rows][continuous])[0]
        pull_in(values, wild_cells, is_free)
        return values

    def encode(self, numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return values, NaN where missing or unseen, and log Jacobians, 0 there."""
        log_jacobian = np.zeros_like(numbers)
        scaled, log_jacobian[self._continuous] = self._scale.forward(numbers[self._continuous])
        for place in np.flatnonzero(self._support.is_whole).tolist():
            if (variable := self._continuous[place]) not in self.families:
                forward = self._scale.column(place).forward
                log_jacobian[variable] = log_secants(forward, numbers[variable])
        log_jacobian[self._continuous] += self._log_steps[:, None]
        values = self._assemble(scaled, {variable: numbers[variable] for variable in self.levels})
        log_jacobian[np.isnan(values)] = log_jacobian[list(self.families)] = 0
        return values, log_jacobian

    def _assemble(self, scaled: np.ndarray, categorical: dict[int, np.ndarray]) -> np.ndarray:
        values = np.empty((len(self.columns), scaled.shape[1]))
        values[self._continuous] = scaled
        for variable, numbers in categorical.items():
            codes = _find_codes(numbers, self.levels[variable])
            values[variable] = np.where(codes < 0, np.nan, codes)
        return values

    def raw_scales(self) -> dict[int, tuple[np.ndarray, np.ndarray]]:
        """Return the knots of each warped variable, as values and on the column's own scale."""
        return {int(self._continuous[k]): own for k, own in self._scale.knots().items()}

    def decode(self, values: np.ndarray) -> np.ndarray:
        """Return the table's numbers for complete values."""
        numbers = np.empty_like(values)
        numbers[self._continuous] = self._scale.backward(values[self._continuous])
        for variable, levels in self.levels.items():
            numbers[variable] = levels[values[variable].astype(np.int64)]
        return numbers

    def decode_draws(self, values: np.ndarray) -> np.ndarray:
        """Return the table's numbers for complete values, and only such as it can hold."""
        numbers = self.decode(values)
        numbers[self._continuous] = self._support.confine(numbers[self._continuous])
        for variable, family in self.families.items():
            if isinstance(family, Pile):
                numbers[variable, family.is_on(family.units, values[variable])] = family.value
        return numbers


def _log_steps(table: Table, columns: np.ndarray) -> np.ndarray:
    """Return the log of the step between the few numbers that a column repeats, or else zero.

    It turns a density into the chance of a number, which is what another kind would score.
    """
    n_distinct, steps = table.n_distinct[columns], np.ones(len(columns))
    are_few = (n_distinct <= MAX_POINTS) & (2 * n_distinct <= table.n_observed[columns])
    steps[are_few] = [np.diff(table.levels(column)).min() for column in columns[are_few]]
    return np.log(steps)


def _factorize(numbers: np.ndarray) -> tuple[list[np.ndarray], np.ndarray]:
    """Return the sorted levels of each column, and its codes, with -1 where missing."""
    levels, codes = [], np.empty(numbers.shape, dtype=np.int64)
    for k, column in enumerate(numbers):
        codes[k], own = pd.factorize(column, sort=True)
        levels.append(own)
    return levels, codes


def _find_codes(numbers: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """Return the level that each number equals up to float32 rounding, or -1."""
    codes = nearest(numbers, levels)
    return np.where(np.abs(numbers - levels[codes]) <= 6e-8 * np.abs(numbers), codes, -1)
