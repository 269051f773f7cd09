"""Regress covariates and principal components out of columns."""

from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.decomposition import PCA
from sklearn.utils import InputTags, Tags, check_scalar
from sklearn.utils.validation import check_is_fitted

from skdag._input import read_frame, track_columns
from skdag._input.adjustments import Adjustment, with_adjustment
from skdag._input.arguments import named_columns
from skdag._input.frames import is_annotated, unpack
from skdag._input.kinds import find_categorical
from skdag._input.layout import check_header
from skdag._input.limits import check_rows
from skdag._input.missing_codes import MissingCodes, warn_of_codes
from skdag._input.names import listing
from skdag._input.table import read_cells, read_like
from skdag.preprocessing._covariates import CovariateBasis, project


class _OutputAware(OneToOneFeatureMixin, TransformerMixin):
    """Learn what ``set_output`` asks for, from what it makes of a ``transform`` that does nothing.

    scikit-learn wraps the ``transform`` of each class, and has no getter for the setting.
    """

    def transform(self, X: Any) -> Any:
        return X

    def _wraps_in_pandas(self) -> bool:
        no_rows = np.empty((0, len(self.get_feature_names_out())))
        return isinstance(_OutputAware.transform(self, no_rows), pd.DataFrame)


class Residualizer(_OutputAware, BaseEstimator):
    """Replace columns by what covariates and hidden factors leave unexplained.

    Everything is learned in ``fit``, so each new row is adjusted on its own. The covariates are
    dropped, and all other columns keep their names and order. Missing cells stay missing, and
    codes for them, such as -999, become NaN.

    Parameters
    ----------
    covariates : column names, default=None
        Numeric or categorical columns, such as batch, age and ancestry components. A missing
        value has an effect of its own, and an unseen level counts as missing.
    columns : column names, default=None
        The columns to adjust. None takes every column of numbers, genotypes included, and passes
        labels, booleans and dates through.
    n_components : int, default=0
        How many leading principal components to remove too, once the covariates are out and the
        columns are standardised. The columns should far outnumber them.
    genotypes : "auto" or column names, default="auto"
        Columns that lose the covariates but have no part in the principal components. "auto"
        takes those of ``columns`` that repeat at most five values, unless all do. So name imputed
        dosages.
    categorical_features : "auto" or column names, default="auto"
        Which covariates are categorical, by the rule of :class:`~skdag.MixedDAG`.

    Attributes
    ----------
    columns_ : ndarray
        The names of the adjusted columns.
    n_covariates_ : int
        The degrees of freedom that the covariates take. The result records what was removed in
        its ``attrs``, where the estimators and :func:`~skdag.eqtl.cis_instruments` find it.
    explained_variance_ratio_ : ndarray of shape (n_components,)
        The share of variance that each component removes.
    n_features_in_ : int
        The number of columns of ``X``.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The columns of ``X``, if their names are all strings.

    Examples
    --------
    >>> import pandas as pd
    >>> from skdag.preprocessing import Residualizer
    >>> X = pd.DataFrame({"plate": list("aaabbb"), "gene": [1.0, 3.0, 8.0, 11.0, 12.0, 16.0]})
    >>> Residualizer("plate").fit_transform(X).round(6).to_dict("list")
    {'gene': [-3.0, -1.0, 4.0, -2.0, -1.0, 3.0]}
    """

    def __init__(
        self,
        covariates: Any = None,
        *,
        columns: Any = None,
        n_components: int = 0,
        genotypes: Any = "auto",
        categorical_features: Any = "auto",
    ) -> None:
        self.covariates = covariates
        self.columns = columns
        self.n_components = n_components
        self.genotypes = genotypes
        self.categorical_features = categorical_features

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the covariates' effects and the components.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_rows, n_columns)
            The covariates and the columns to adjust.
        y : None
            Ignored.

        Returns
        -------
        self : Residualizer
            The fitted transformer.
        """
        check_scalar(self.n_components, "n_components", Integral, min_val=0)
        frame = read_frame(unpack(X, self.covariates))
        check_header(frame)
        track_columns(self, frame, reset=True)
        check_rows(len(frame))
        self._choose_columns(frame)
        covariates = frame.iloc[:, self._is_covariate]
        self._basis = CovariateBasis(covariates, self.categorical_features)
        basis = self._basis.evaluate(covariates)
        self.n_covariates_ = basis.shape[1] - 1
        if basis.shape[1] + self.n_components >= len(frame):
            raise ValueError(
                f"The covariates ({self.n_covariates_} degrees of freedom) and n_components="
                f"{self.n_components} would leave nothing of {len(frame)} rows. Use fewer."
            )
        adjusted = frame.iloc[:, self._is_adjusted]
        numbers = read_like(adjusted, labels={})
        is_named = _mask(
            adjusted, None if self._guesses_genotypes() else self.genotypes, "genotypes"
        )
        self._codes = MissingCodes.clear(numbers, np.flatnonzero(is_named).tolist())
        warn_of_codes(self._codes.by_name(adjusted.columns.tolist()))
        self._coefficients = project(numbers, basis)
        self.explained_variance_ratio_ = np.empty(0)
        if self.n_components:
            self._is_measured = ~self._find_genotypes(adjusted)
            self._fit_components(self._subtract_covariates(numbers, basis)[self._is_measured])
        return self

    def transform(self, X: Any) -> Any:
        """Adjust the columns, and drop the covariates.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_rows, n_columns)
            A table with the columns seen in ``fit``.

        Returns
        -------
        residuals : DataFrame, AnnData or ndarray
            A DataFrame if ``X`` is a data frame. An AnnData keeps all of its ``obs``.
        """
        check_is_fitted(self)
        frame = read_frame(unpack(X, self.covariates))
        track_columns(self, frame, reset=False)
        adjusted = frame.iloc[:, self._is_adjusted]
        basis = self._basis.evaluate(frame.iloc[:, self._is_covariate])
        numbers = read_like(adjusted, labels={})
        self._codes.clear_new(numbers, adjusted.columns.tolist())
        residuals = self._subtract_covariates(numbers, basis)
        coefficients = self._coefficients
        if len(self.explained_variance_ratio_):
            scores = self._components @ self._standardize(residuals[self._is_measured])
            loadings = np.zeros((len(residuals), len(scores)))
            loadings[self._is_measured] = self._scales * self._components.T
            residuals -= loadings @ scores
            basis, coefficients = np.hstack([basis, scores.T]), np.hstack([coefficients, loadings])
        parts = [
            pd.DataFrame(residuals.T, frame.index, adjusted.columns, copy=False),
            frame.iloc[:, ~(self._is_adjusted | self._is_covariate)],
        ]
        result = pd.concat(parts, axis=1)[frame.columns[~self._is_covariate]]
        names = adjusted.columns
        if not (hasattr(X, "columns") or is_annotated(X)):
            places = result.columns.get_indexer(names)
            if self._wraps_in_pandas():  # a frame that scikit-learn built would lack the record
                result = result.set_axis(self.get_feature_names_out(), axis=1)
                names = result.columns[places]
            else:
                names, result = places, result.to_numpy(copy=True)
        adjustment = Adjustment(frame.index, pd.Index(names), basis, coefficients, residuals > 0)
        if is_annotated(X) and not self._wraps_in_pandas():
            genes = X.var.loc[result.columns].copy()
            result = type(X)(result.to_numpy(copy=True), obs=X.obs.copy(), var=genes)
        return with_adjustment(result, adjustment, source=X)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return the names of all columns but the covariates.

        Parameters
        ----------
        input_features : array-like of str, default=None
            The names of the columns of ``X``.

        Returns
        -------
        names : ndarray of str
            The columns of the result.
        """
        return super().get_feature_names_out(input_features)[~self._is_covariate]

    def _choose_columns(self, frame: pd.DataFrame) -> None:
        self._is_covariate = _mask(frame, self.covariates, "covariates")
        if self.columns is None:
            self._is_adjusted = ~self._is_covariate
            self._is_adjusted[~self._is_covariate] = _hold_numbers(
                frame.iloc[:, ~self._is_covariate]
            )
        else:
            self._is_adjusted = _mask(frame, self.columns, "columns")
        if not self._guesses_genotypes():
            self._is_adjusted |= _mask(frame, self.genotypes, "genotypes")
        if len(both := frame.columns[self._is_adjusted & self._is_covariate]):
            raise ValueError(
                f"{listing(both)} cannot be both adjusted and a covariate. Give each one role."
            )
        self.columns_ = frame.columns[self._is_adjusted].to_numpy(dtype=object)

    def _guesses_genotypes(self) -> bool:
        return isinstance(self.genotypes, str) and self.genotypes == "auto"

    def _find_genotypes(self, adjusted: pd.DataFrame) -> np.ndarray:
        if self._guesses_genotypes():
            has_few_values = find_categorical(read_cells(adjusted, None), None)
            return has_few_values & ~has_few_values.all()  # or they are ratings, say
        return _mask(adjusted, self.genotypes, "genotypes")

    def _subtract_covariates(self, numbers: np.ndarray, basis: np.ndarray) -> np.ndarray:
        """Overwrite the numbers with their residuals."""
        numbers -= self._coefficients @ basis.T
        # What rounding leaves of a column that is explained in full must not pass for a signal.
        numbers[np.abs(numbers) <= 1e-12 * np.abs(self._coefficients).sum(axis=1)[:, None]] = 0.0
        return numbers

    def _fit_components(self, residuals: np.ndarray) -> None:
        if self.n_components >= len(residuals):
            raise ValueError(
                f"n_components={self.n_components} would leave nothing: of {self.n_features_in_} "
                f"feature(s), {len(residuals)} are adjusted and are not genotypes. Use fewer "
                "components."
            )
        n_observed = np.count_nonzero(~np.isnan(residuals), axis=1)
        scales = np.sqrt(np.nansum(residuals**2, axis=1) / np.maximum(n_observed, 1))
        self._scales = scales[:, None]
        pca = PCA(self.n_components, svd_solver="arpack", random_state=0)
        pca.fit(self._standardize(residuals).T)
        self._components = pca.components_
        self.explained_variance_ratio_ = pca.explained_variance_ratio_

    def _standardize(self, residuals: np.ndarray) -> np.ndarray:
        """Scale the residuals, with zero for missing cells and constant columns."""
        is_usable = ~np.isnan(residuals) & (self._scales > 0)
        return np.divide(residuals, self._scales, out=np.zeros_like(residuals), where=is_usable)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags = InputTags(allow_nan=True, categorical=True, sparse=True, string=True)
        return tags


def _mask(frame: pd.DataFrame, names: Any, source: str) -> np.ndarray:
    return frame.columns.isin(named_columns(names, frame, source))


def _hold_numbers(frame: pd.DataFrame) -> np.ndarray:
    """Tell which columns are measurements. Text may be, or may be refused for a stray word."""
    is_numeric = np.array([dtype.kind in "iuf" for dtype in frame.dtypes], dtype=bool)
    texts = np.flatnonzero([dtype.kind in "OU" for dtype in frame.dtypes])
    labels = read_cells(frame.iloc[:, texts], None).labels
    for position, column in enumerate(texts):
        is_boolean = infer_dtype(frame.iloc[:, column]) == "boolean"
        is_numeric[column] = position not in labels and not is_boolean
    return is_numeric
