"""The estimators' methods that score rows and draw them."""

from collections.abc import Hashable, Mapping
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils import check_scalar
from sklearn.utils.validation import check_is_fitted

from skdag._estimators.parameters import Seed, draw_seed
from skdag._input import TableEncoder, read_frame, track_columns
from skdag._input.frames import unpack
from skdag._input.settings import encode_settings, read_evidence
from skdag._network import Mixture


class DistributionMixin:
    """Use the fitted network as a distribution over whole rows."""

    random_state: Seed
    factor_loadings_: pd.DataFrame
    interventions_: pd.DataFrame
    _encoder: TableEncoder
    _network: Mixture

    def factor_scores(self, X: Any) -> pd.DataFrame:
        """Return the expected value of each hidden factor in each row, given its observed cells.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_rows, n_features)
            Rows with the columns seen in ``fit``.

        Returns
        -------
        DataFrame of shape (n_rows, n_factors_)
            In standard deviations of the factors, with the columns of ``factor_loadings_``.
        """
        check_is_fitted(self)
        frame = self._read_new(X)
        scores = self._network.factor_scores(self._encoder.transform(frame)[0])
        return pd.DataFrame(scores, index=frame.index, columns=self.factor_loadings_.columns)

    def score_samples(self, X: Any) -> np.ndarray:
        """Return each row's log-likelihood in the units of ``X``, given its instruments.

        Hidden factors, missing cells, and levels not seen in ``fit``, are integrated out. A node
        adds nothing where it was set, unless ``fit`` found that setting it only shifts it.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_rows, n_features)
            Rows with the columns seen in ``fit``.

        Returns
        -------
        ndarray of shape (n_rows,)
            The log-likelihoods.
        """
        check_is_fitted(self)
        frame = self._read_new(X)
        values, log_jacobian = self._encoder.transform(frame)
        is_cut = self._cut_cells(frame) & ~np.isnan(values)
        change_of_units = np.where(is_cut, 0, log_jacobian)[:, : self._network.n_nodes].sum(axis=1)
        return self._network.log_densities(values, is_cut) + change_of_units

    def _read_new(self, X: Any) -> pd.DataFrame:
        """Read rows that should have the columns seen in ``fit``."""
        X = unpack(X, getattr(self, "feature_names_in_", ()))
        frame = read_frame(X)
        track_columns(self, X, reset=False)
        return frame

    def _cut_cells(self, frame: pd.DataFrame) -> np.ndarray:
        """Mark, by row and variable, the cells that an intervention cut off from their parents."""
        encoder, seen = self._encoder, self.interventions_
        follow_parents = set(seen["target"][seen["kind"] != "cut"])
        cells = encoder.interventions.set_cells(encoder.align(frame))
        is_cut = np.zeros((len(frame), len(encoder.variables)), dtype=bool)
        for variable, name in enumerate(encoder.variables):
            if name in cells and name not in follow_parents:
                is_cut[cells[name], variable] = True
        return is_cut

    def score(self, X: Any, y: None = None, sample_weight: ArrayLike | None = None) -> float:
        """Return the mean of :meth:`score_samples`. Higher is better.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_rows, n_features)
            Rows with the columns seen in ``fit``.
        y : None
            Ignored.
        sample_weight : array-like of shape (n_rows,), default=None
            The weight of each row in the mean.

        Returns
        -------
        float
            The mean log-likelihood.
        """
        weights = None if sample_weight is None else np.asarray(sample_weight)
        return float(np.average(self.score_samples(X), weights=weights))

    def sample(
        self,
        n: int = 1,
        do: Mapping[Hashable, Any] | None = None,
        given: Mapping[Hashable, Any] | None = None,
        *,
        random_state: Seed = None,
    ) -> pd.DataFrame:
        """Draw rows from the fitted model, optionally under an intervention or given evidence.

        Interventions follow ``adjacency_``, unsettled directions included. Instruments are
        drawn independently of each other, each from its own frequencies.

        Parameters
        ----------
        n : int, default=1
            The number of rows.
        do : mapping of column to value, default=None
            Columns to cut off from their parents and hold at a value, in the units of ``X``.
            The column of ``interventions`` takes labels instead, and repeats those experiments.
        given : mapping of column to value, default=None
            Columns that are observed at a value, after ``do``. This tells about their causes too.
        random_state : int, Generator or RandomState, default=None
            None uses the estimator's own.

        Returns
        -------
        DataFrame of shape (n, n_features)
            The columns of ``X``, with their labels and units.
        """
        check_is_fitted(self)
        check_scalar(n, "n", Integral, min_val=1)
        if not isinstance(do, Mapping | pd.Series | None):
            raise TypeError(f"do must map columns to values, such as {{'dose': 2}}. Got {do!r}.")
        encoder, do = self._encoder, {} if do is None else dict(do)
        settings = encoder.interventions.expand_settings(do, encoder.variables)
        isolated = set(encoder.nodes).difference(encoder.variables, encoder.variable_of)
        seed = draw_seed(self.random_state if random_state is None else random_state)
        rng = np.random.default_rng(seed)
        fixed = encode_settings(encoder, settings, n, rng, "do")
        seen = read_evidence(given, settings, encoder)
        evidence = encode_settings(encoder, seen, n, rng, "given")
        values = self._network.sample(n, fixed, rng, evidence)
        frame = encoder.inverse_transform(values, rng, are_draws=True)
        for name, value in (settings | seen).items():
            # The trip through the encoding rounds a number, and isolated nodes never made it.
            if name in isolated or frame[name].dtype.kind == "f":
                frame[name] = value if name in isolated else float(value)
        return encoder.interventions.collapse(frame, do)
