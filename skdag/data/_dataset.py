"""The encoded table that selectors, tests and searches work on."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from copy import copy
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from skdag.data._design import Design
from skdag.data._doubts import Doubts
from skdag.data._gram import (
    complete_blocks,
    compute_gram,
    orthonormal_basis,
    residualize,
    stratum_grams,
)
from skdag.data._sample import Sample
from skdag.data._terms import Owners, Term, inputs_of, make_term


class Dataset(Design):
    """A complete numeric table whose variables are numbered: nodes first, then instruments.

    Each variable owns a block of design columns with mean zero and identity covariance: one
    column if it is continuous, and one fewer than its levels if it is categorical. No result
    that treats a block as a whole can depend on units or on a reference level.

    Parameters
    ----------
    values : array-like of shape (n_rows, n_variables)
        Finite measurements, or level codes ``0, 1, ...``. Every variable must vary, and every
        level must occur.
    n_levels : array-like of shape (n_variables,), default=None
        The number of levels, or 0 for a continuous variable. None makes all continuous.
    names : sequence, default=None
        The user's name for each variable. None numbers them.
    instruments : sequence of sequences of int, default=None
        For each node, the variables that are its instruments. Its length is the number of
        nodes. None makes every variable a node.
    sample : Sample, default=None
        How the rows were sampled. None makes each one independent observation.
    n_covariates : int, default=0
        How many of the last columns of ``values`` are covariates. They are no variables here:
        each block holds what they leave unexplained.
    families : mapping of int to family, default=None
        The nodes that are neither plainly continuous nor plainly categorical, each with its kind.

    Attributes
    ----------
    n_rows, n_nodes, n_variables : int
        The size of the table. Variables from ``n_nodes`` on are instruments.
    design : ndarray of shape (n_columns, n_rows)
        All blocks, stacked. Means and covariances are weighted, if the rows are.
    size : float
        How many independent rows the table is worth, less those that the covariates use up.
    row_weights : ndarray of shape (n_rows,)
        The weight of each row in a likelihood. They sum to ``size``.
    strata : list of Dataset
        Views whose ``gram`` and ``size`` are independent pieces of evidence: within and between
        groups, if there are any, and otherwise the whole table.
    adjusters : ndarray of shape (n_adjusters, n_rows)
        An orthonormal basis of the covariates, for the models that need them as predictors.
    unadjusted : Dataset
        The table as it was given, with the covariates as its last variables.
    depths : ndarray of shape (n_rows,) or None
        The sequencing depth of each row, if the table has reads. Their columns are free of it.
    is_sparse : bool
        Whether some node without levels has one value in many of its rows.
    starts : ndarray of shape (n_variables + 1,)
        Variable ``v`` owns ``design[starts[v]:starts[v + 1]]``.
    widths : ndarray of shape (n_variables,)
        The number of design columns of each variable.
    gram : ndarray of shape (n_columns, n_columns)
        The correlations of the columns: ``design @ design.T / n_rows`` for a simple sample.
    codes : ndarray of shape (n_categorical, n_rows)
        Level codes of the categorical variables; variable ``v`` has row ``code_rows[v]``.
    contrasts : dict of int to ndarray of shape (n_levels, n_levels - 1)
        For each categorical variable, the block's row for each level.
    terms : sequence
        The curves and products that variables have as parents, besides their blocks. There are
        none until a search has seen signs of them.
    wide : Dataset
        The table with each column of a term as a further variable. See :meth:`as_parents`.
    hints : csr_array of shape (n_variables, n_variables), or None
        For pairs that may be joined by a term alone, the correlation that shows it.

    Examples
    --------
    >>> from skdag.data import Dataset
    >>> data = Dataset([[0.5, 0], [1.5, 1], [2.5, 2], [3.5, 0]], n_levels=[0, 3])
    >>> data.block(0).shape, data.block(1).shape, data.block(0, 1).shape
    ((4, 1), (4, 2), (4, 3))
    >>> data.column(1).tolist()
    [0, 1, 2, 0]
    """

    restated: frozenset[int] = frozenset()  # the variables that ``with_columns`` has changed
    terms: Sequence[Term] = ()
    doubts = Doubts.none()  # until a search has seen the node models fail
    observed: np.ndarray | None = None  # evenly spaced rows, with NaN for the filled cells
    hints: csr_array | None = None
    loadings: Any = None  # for the score, if a search has adjusted the table for hidden factors

    def __init__(
        self,
        values: ArrayLike,
        n_levels: ArrayLike | None = None,
        names: Sequence[Hashable] | None = None,
        instruments: Sequence[Sequence[int]] | None = None,
        sample: Sample | None = None,
        n_covariates: int = 0,
        families: Mapping[int, Any] | None = None,
    ) -> None:
        sample = sample or Sample(len(np.asarray(values)))
        super().__init__(values, n_levels, names, instruments, sample.weights, families)
        self.sample = sample.marginal()
        self._unadjusted: Dataset | None = None
        self.depths: np.ndarray | None = None
        self.is_sparse = self._has_sparse_node()
        self._set_predictors(self.design, n_adjusters=0)
        if n_covariates or self.sample is not sample:
            self._unadjusted, self.sample = copy(self), sample
            self._keep_first(self.n_variables - n_covariates)
            self._adjust(np.vstack([self._unadjusted.design[len(self.design) :], sample.removed.T]))

    def adjusted(self, columns: np.ndarray) -> "Dataset":
        """Return the table given further covariates, of shape (n_rows, n_columns)."""
        given = copy(self)
        given._unadjusted = self.unadjusted
        given._adjust(np.vstack([self.adjusters, columns.T]))
        return given

    def with_covariates(self, columns: np.ndarray) -> "Dataset":
        """Like :meth:`adjusted`, but the columns also become the last variables of the whole."""
        given = self.adjusted(columns)
        given._unadjusted = self.unadjusted.with_variables(columns)
        return given

    def with_variables(self, columns: np.ndarray, n_replaced: int = 0) -> "Dataset":
        """Return a table that is adjusted for nothing, with further continuous variables.

        They take the place of the last ``n_replaced``.
        """
        twin, added = copy(self), Dataset(columns, sample=self.sample)
        twin._keep_first(self.n_variables - n_replaced)
        own = slice(twin.n_variables, None)
        twin._append(added.n_variables)
        twin.means[own], twin.scales[own], twin.names[own] = added.means, added.scales, added.names
        twin._set_predictors(np.vstack([twin.design, added.design]), n_adjusters=0)
        return twin

    def with_columns(self, variables: Sequence[int], columns: Iterable[np.ndarray]) -> "Dataset":
        """Return the table with other stand-ins for some variables without levels.

        Each is used as it comes, so a generator spares a large table one copy.
        """
        twin = copy(self)
        twin._unadjusted = self.unadjusted
        twin.restated = self.restated.union(variables)
        twin._adjust(self.adjusters, zip(variables, columns, strict=True))
        return twin

    def with_terms(self, owners: Iterable[Owners], hints: csr_array | None = None) -> "Dataset":
        """Return the table with a curve for each single owner, and a product for each pair."""
        whole = copy(self.unadjusted)
        terms = (make_term(whole, own, whole.row_weights) for own in sorted(owners))
        whole.terms = [term for term in terms if term.width]
        twin = copy(self) if self._unadjusted else whole
        twin.terms, twin.hints, twin._unadjusted = whole.terms, hints, self._unadjusted and whole
        for each in whole, twin:
            vars(each).pop("_wide", None)
        return twin

    def doubting(self, doubts: Doubts) -> "Dataset":
        """Return the table with further costs on its arrows."""
        twin = copy(self)
        twin.doubts = doubts
        return twin

    def predictor_columns(self, *variables: int) -> np.ndarray:
        """Return the indices into ``predictors`` of the variables, and then of the adjusters."""
        adjusters = np.arange(len(self.design), len(self.predictors))
        return np.append(self.columns(*variables), adjusters)

    @property
    def term_starts(self) -> np.ndarray:
        """Term ``t`` is the variables of ``wide`` from entry ``t`` up to entry ``t + 1``."""
        return np.cumsum([self.n_variables, *(term.width for term in self.terms)])

    def as_parents(self, *variables: int) -> list[int]:
        """Return the variables, and after them those of ``wide`` that make up their terms."""
        own, widened, first = set(variables), list(variables), self.n_variables
        for term in self.terms:
            if own.issuperset(term.owners):
                widened += range(first, first + term.width)
            first += term.width
        return widened

    @property
    def wide(self) -> "Dataset":
        return self._wide if self.terms else self

    @cached_property
    def _wide(self) -> "Dataset":
        columns = np.vstack([own(inputs_of(self.unadjusted, own.owners)).T for own in self.terms])
        if len(self.adjusters):
            roots, starts = self._weight_roots(), np.arange(len(columns) + 1)
            columns = residualize(columns * roots, self.adjusters * roots, starts) / roots
        wide = copy(self)
        wide.terms, wide.hints = (), None
        wide._append(len(columns))
        wide._set_predictors(np.vstack([self.design, columns, self.adjusters]), len(self.adjusters))
        wide.precompute_gram(1)
        return wide

    def _weight_roots(self) -> np.ndarray:
        weights = self.sample.weights
        return np.ones(self.n_rows) if weights is None else np.sqrt(weights)

    def _adjust(
        self, columns: np.ndarray, stand_ins: Iterable[tuple[int, np.ndarray]] = ()
    ) -> None:
        roots = self._weight_roots()
        centred = (columns - (columns @ roots**2 / self.n_rows)[:, None]) * roots
        spreads = np.sqrt(np.vecdot(centred, centred) / self.n_rows)
        varies = spreads > 1e-12 * np.abs(columns).max(axis=1)
        basis = orthonormal_basis(centred[varies] / spreads[varies, None])
        predictors, weights = np.vstack([self.design, basis / roots]), roots**2 / self.n_rows
        for variable, column in stand_ins:
            predictors[self.starts[variable]] = column - column @ weights
        for own in self.batches():
            starts = self.starts[own.start : own.stop + 1]
            block = predictors[starts[0] : starts[-1]]
            block *= roots
            np.divide(residualize(block, basis, starts - starts[0]), roots, out=block)
        self.loadings = None
        self._set_predictors(predictors, len(basis))

    def _set_predictors(self, predictors: np.ndarray, n_adjusters: int) -> None:
        """Store the blocks and the adjusters as one array, for kernels that regress on both."""
        for stale in "gram", "skewness", "_wide":
            vars(self).pop(stale, None)
        self.predictors, sample = predictors, self.sample
        self.design, self.adjusters = np.split(predictors, [len(predictors) - n_adjusters])
        self.size = max(sample.size - n_adjusters, 1.0)
        if not sample.is_independent:
            self._grams, self._sizes = stratum_grams(
                self.design, self.adjusters, self.starts, sample.strata()
            )
            # Each stratum's correlations have the variance of its own size, so their mean has that
            # of the sum. It dilutes a relation that only one stratum shows.
            self.gram = np.average(self._grams, axis=0, weights=self._sizes)
            self.size = sum(self._sizes)
        weights = np.ones(self.n_rows) if sample.weights is None else sample.weights
        self.row_weights = weights * (self.size / self.n_rows)
        self._freeze()

    @property
    def unadjusted(self) -> "Dataset":
        return self._unadjusted or self

    @property
    def is_simple(self) -> bool:
        """Whether each row is one independent observation of the variables as they were given."""
        return self._unadjusted is None and self.sample.weights is None and self.size == self.n_rows

    @cached_property
    def skewness(self) -> np.ndarray:
        """That of each variable of one column, and 0 for the others."""
        cubes = np.einsum("ij,ij,ij->i", self.design, self.design, self.design)
        return np.where(self.widths == 1, cubes[self.starts[:-1]] / self.n_rows, 0.0)

    @cached_property
    def gram(self) -> np.ndarray:
        return self._compute_gram(n_jobs=1)

    @property
    def strata(self) -> list["Dataset"]:
        if self.sample.is_independent:
            return [self]
        views = [copy(self) for _ in self._sizes]
        for view, gram, size in zip(views, self._grams, self._sizes, strict=True):
            view.gram, view.size, view._grams, view._sizes = gram, size, gram[None], [size]
        return views

    def stacked_strata(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the Gram matrices and the sizes of the strata, as kernels take them."""
        if self.sample.is_independent:
            return self.gram[None], np.array([self.size])
        return self._grams, np.array(self._sizes)

    def precompute_gram(self, n_jobs: int | None) -> None:
        """Compute ``gram`` on several threads, if it is not there yet."""
        if "gram" not in vars(self):
            self.gram = self._compute_gram(n_jobs)

    def _compute_gram(self, n_jobs: int | None) -> np.ndarray:
        weights = self.sample.weights
        design = self.design if weights is None else self.design * np.sqrt(weights)
        gram = complete_blocks(compute_gram(design, n_jobs), self.starts)
        gram.setflags(write=False)
        return gram

    def __copy__(self) -> "Dataset":
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        return twin

    def _freeze(self) -> None:
        # Process backends hand out read-only arrays. Making them read-only everywhere spares
        # the kernels a second compilation.
        for value in vars(self).values():
            if isinstance(value, np.ndarray):
                value.setflags(write=False)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"design": len(self.design), "adjusters": None}  # views of predictors

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.design, self.adjusters = np.split(self.predictors, [state["design"]])
        self._freeze()

    def __sizeof__(self) -> int:
        # joblib's Dask backend ships an argument once only if it looks large.
        return sum(value.nbytes for value in vars(self).values() if isinstance(value, np.ndarray))
