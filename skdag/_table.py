"""The encoded table before its missing cells are filled."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from skdag._families import Family
from skdag._families.rates import at_equal_depth
from skdag._graph.constraints import Constraints
from skdag._knowledge import Rules
from skdag._linear.shapes import spaced_rows
from skdag._misfit import CHECKED_ROWS
from skdag.data import Dataset, Sample
from skdag.search import Structure


@dataclass(frozen=True, eq=False)
class EncodedTable:
    """The arguments of a :class:`Dataset`, with NaN allowed, and the rules for its nodes."""

    values: np.ndarray
    n_levels: np.ndarray
    names: Sequence[Hashable]
    instruments: Sequence[Sequence[int]]
    rules: Rules
    sample: Sample | None = None
    n_covariates: int = 0  # the last variables
    families: Mapping[int, Family] = field(default_factory=dict)
    raw_scales: Mapping[int, tuple[np.ndarray, np.ndarray]] = field(default_factory=dict)
    terms: Sequence[tuple[int, ...]] = ()  # that a search has found

    @cached_property
    def missing(self) -> np.ndarray:
        return np.isnan(self.values)

    @cached_property
    def constraints(self) -> Constraints:
        return self.rules.compile(self.names[: len(self.instruments)])

    def dataset(self, completed: np.ndarray) -> Dataset:
        """Wrap a completion of ``values``."""
        data = Dataset(
            completed,
            self.n_levels,
            self.names,
            self.instruments,
            self.sample,
            self.n_covariates,
            self.families,
        )
        data.raw_scales = data.unadjusted.raw_scales = self.raw_scales
        data.observed = self.values[spaced_rows(data.n_rows, CHECKED_ROWS)]
        data = at_equal_depth(data)
        return data.with_terms(self.terms) if self.terms else data

    def given(self, structure: Structure, data: Dataset) -> tuple["EncodedTable", Dataset]:
        """Return the table and a completion of it, with the factors and terms that a search found.

        Typical scores of the factors become the last covariates.
        """
        table = self
        if structure.factors is not None:
            scores = structure.factors.typical(data)
            data = data.with_covariates(scores)
            if self.missing.any():  # or else the table is never completed again
                table = self.with_covariates(scores)
        if structure.terms:
            table, data = replace(table, terms=structure.terms), data.with_terms(structure.terms)
        return table, data

    def with_covariates(self, scores: np.ndarray) -> "EncodedTable":
        """Return the table with more covariates, which are numbers."""
        count = scores.shape[1]
        return replace(
            self,
            values=np.hstack([self.values, scores]),
            n_levels=np.pad(self.n_levels, (0, count)),
            names=[*self.names, *range(count)],
            n_covariates=self.n_covariates + count,
        )

    def take(self, rows: np.ndarray) -> tuple["EncodedTable", np.ndarray]:
        """Return the table of some rows, and the variables that still vary in them."""
        values = self.values[rows]
        kept = np.flatnonzero(np.fmax.reduce(values) > np.fmin.reduce(values))
        values, n_levels = values[:, kept], self.n_levels[kept]
        for variable in np.flatnonzero(n_levels):
            observed = ~np.isnan(values[:, variable])
            levels, codes = np.unique(values[observed, variable], return_inverse=True)
            values[observed, variable], n_levels[variable] = codes, len(levels)
        numbers = {old: new for new, old in enumerate(kept.tolist())}
        instruments = [
            [numbers[instrument] for instrument in own if instrument in numbers]
            for node, own in enumerate(self.instruments)
            if node in numbers
        ]
        names, sample = [self.names[v] for v in numbers], self.sample and self.sample.take(rows)
        n_covariates = int(np.sum(kept >= len(self.names) - self.n_covariates))
        families = {numbers[v]: own.take(rows) for v, own in self.families.items() if v in numbers}
        taken = EncodedTable(
            values, n_levels, names, instruments, self.rules, sample, n_covariates, families
        )
        raw_scales = {numbers[v]: own for v, own in self.raw_scales.items() if v in numbers}
        return replace(taken, raw_scales=raw_scales), kept
