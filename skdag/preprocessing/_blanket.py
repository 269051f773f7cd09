"""Select the features that a graph says are all one needs to predict the target."""

from collections.abc import Hashable
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import InputTags, Tags
from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d

from skdag._estimators import MixedDAG
from skdag._input import read_frame, track_columns
from skdag._input.frames import read_series, with_uniform_names
from skdag._input.layout import check_layout
from skdag._model_columns import determining_columns, with_one_hot_blocks


class MarkovBlanketSelector(SelectorMixin, BaseEstimator):
    """Keep the target's parents, its children, and their other parents.

    A graph is fitted to the features and the target together. Given this Markov blanket, the
    other features say nothing more about the target.

    Parameters
    ----------
    estimator : estimator, default=None
        The graph to fit. None means :class:`~skdag.MixedDAG`, whose parameters can be set as
        ``estimator__alpha``. It sees the target as a last column, whose kind it decides as for
        any other: give more than five numbered classes the category dtype.
    target_name : str, default="target"
        The name of that column, for use in :class:`~skdag.Knowledge`. If the columns of ``X``
        are numbered, the target gets the next number instead.

    Attributes
    ----------
    estimator_ : estimator
        The fitted graph.
    support_ : ndarray of shape (n_features_in_,)
        Whether each feature is in the blanket.
    n_features_in_ : int
        The number of columns of ``X``.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The columns of ``X``, if their names are all strings.

    Examples
    --------
    >>> import numpy as np
    >>> from skdag.preprocessing import MarkovBlanketSelector
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(500, 6))
    >>> y = X[:, 1] - X[:, 4] + rng.normal(size=500)
    >>> MarkovBlanketSelector().fit(X, y).get_support(indices=True).tolist()
    [1, 4]
    """

    def __init__(self, estimator: Any = None, *, target_name: str = "target") -> None:
        self.estimator = estimator
        self.target_name = target_name

    def set_params(self, **params: Any) -> Self:
        """Set parameters, those of the default ``estimator`` included.

        Parameters
        ----------
        **params : dict
            The new values.

        Returns
        -------
        self : MarkovBlanketSelector
            This selector.
        """
        is_nested = any(name.startswith("estimator__") for name in params)
        if is_nested and params.get("estimator", self.estimator) is None:
            params["estimator"] = MixedDAG()
        return super().set_params(**params)

    def fit(self, X: Any, y: Any) -> Self:
        """Fit the graph, and find the target's blanket.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_rows, n_features)
            The features, of any kind that the graph accepts.
        y : array-like of shape (n_rows,)
            The target, continuous or categorical. As everywhere in scikit-learn, it is matched
            to the rows by position.

        Returns
        -------
        self : MarkovBlanketSelector
            The fitted selector.
        """
        frame = read_frame(X)
        check_layout(frame)
        track_columns(self, frame, reset=True, y=y)
        target = self._name_target(frame)
        graph = MixedDAG() if self.estimator is None else clone(self.estimator)
        joined = _with_target(frame, y, target)
        self.estimator_ = graph.fit(joined)
        # Features that determine the target are all one needs, whatever edges it has.
        blanket = determining_columns(graph, target) or _markov_blanket(graph, target)
        covariates = graph.covariates_  # which are parents of every node
        self.support_ = frame.columns.isin(with_one_hot_blocks(graph, [*blanket, *covariates]))
        return self

    def transform(self, X: Any) -> Any:
        """Keep the features of the blanket, with their cells as they are.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_rows, n_features)
            A table with the columns seen in ``fit``.

        Returns
        -------
        selected : array-like of shape (n_rows, n_selected)
            The selected columns.
        """
        return super().transform(with_uniform_names(X))

    def _name_target(self, frame: pd.DataFrame) -> Hashable:
        if frame.columns.dtype.kind in "iu":
            return int(frame.columns.max()) + 1
        if self.target_name in frame:
            raise ValueError(
                f"X already has a column {self.target_name!r}. Drop it if it is the target, or "
                "choose another target_name."
            )
        return self.target_name

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        return self.support_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags = InputTags(allow_nan=True, categorical=True, sparse=True, string=True)
        tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _with_target(frame: pd.DataFrame, y: Any, name: Hashable) -> pd.DataFrame:
    values = y.squeeze(axis=1) if isinstance(y, pd.DataFrame) else y
    values = read_series(values)
    values = values.array if isinstance(values, pd.Series) else values
    if not isinstance(values, pd.api.extensions.ExtensionArray):
        values = column_or_1d(values, warn=True)
    check_consistent_length(frame, values)
    return pd.concat([frame, pd.Series(values, frame.index, name=name)], axis=1)


def _markov_blanket(model: Any, target: Hashable) -> list[Hashable]:
    """Return the members of the families that hold the target, instruments included."""
    edges, instruments = model.edges_, model.instruments_
    heads = [target, *edges.loc[edges["source"] == target, "target"]]
    parents = edges.loc[edges["target"].isin(heads), "source"]
    return [*heads, *parents, *instruments.loc[instruments["gene"].isin(heads), "instrument"]]
