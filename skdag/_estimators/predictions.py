"""The estimators' methods that predict some cells of a row from the others."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from skdag._estimators.cells import Cells
from skdag._estimators.coefficients import coefficient_table
from skdag._estimators.dependence import partial_dependence
from skdag._estimators.distribution import DistributionMixin
from skdag._input import read_frame
from skdag._input.frames import unpack
from skdag._network.expectation import Question
from skdag._plot.dependence import Dependence


class PredictionMixin(DistributionMixin):
    """Ask the fitted network about the cells that a row lacks."""

    def predict_node(self, X: Any, node: Hashable) -> pd.Series:
        """Predict one column from the rest of each row: its causes, its effects and theirs.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_rows, n_features)
            Rows with any missing cells. The node's own column is ignored, and may be absent. So
            may other columns of a DataFrame, which then count as missing.
        node : column name
            The column to predict.

        Returns
        -------
        Series of shape (n_rows,)
            The expected number, in the units of ``X``, or the likeliest level of a categorical
            node, or the median level of an ordinal one. A long scale of numbers gets its mean.
            A survival node gets the mean time to its event, up to the longest follow-up.
        """
        cells, frame, values = self._read_without(X, node)
        answers = self._expect(cells, frame, values, cells.behind(node))
        if node in self._encoder.endpoints:
            return pd.Series(answers[cells.variables[node]][:, 0], frame.index, name=node)
        return _complete(cells, values, answers)[node].set_axis(frame.index)

    def predict_node_proba(self, X: Any, node: Hashable) -> pd.DataFrame:
        """Return the probability of each level of one column, given the rest of each row.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_rows, n_features)
            As for :meth:`predict_node`.
        node : column name
            A categorical or ordinal column.

        Returns
        -------
        DataFrame of shape (n_rows, n_levels)
            A column for each level, sorted, or in the order of an ordered category.
        """
        cells, frame, values = self._read_without(X, node)
        variable, *others = cells.behind(node)
        if others or not self._encoder.n_levels[variable]:
            raise ValueError(
                f"{node!r} has no levels to give probabilities for. Use predict_node, or "
                "sample(given=...) for its whole distribution."
            )
        chances = self._expect(cells, frame, values, [variable])[variable]
        codes, labels = pd.factorize(cells.labels(variable, node), sort=True)
        merged = chances @ np.eye(len(labels))[codes]  # a one-hot column has two of many levels
        return pd.DataFrame(merged, frame.index, pd.Index(labels.tolist(), name=node))

    def impute(self, X: Any) -> pd.DataFrame:
        """Fill each missing cell with its prediction from the rest of its row.

        Filled cells vary less than real ones. To learn a graph, pass ``fit`` the holes instead.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_rows, n_features)
            Rows with the columns seen in ``fit``.

        Returns
        -------
        DataFrame of shape (n_rows, n_features)
            A copy of ``X``, filled as by :meth:`predict_node`. Columns that are no part of the
            model, such as identifiers, keep their holes, as do those of a survival node.
        """
        check_is_fitted(self)
        encoder, cells = self._encoder, Cells(self._encoder)
        given = read_frame(unpack(X, cells.names.tolist()))
        frame = cells.read(given, without=[])
        values = encoder.transform(frame)[0]
        predicted = _complete(cells, values, self._expect(cells, frame, values, slice(None)))
        holes = frame.isna().to_numpy(copy=True)
        # Codes such as -999 are holes too. A level that fit did not see is not.
        is_coded = np.isnan(encoder.read_nodes(frame).numbers).T
        is_coded[:, [name in encoder.variable_of for name in encoder.nodes]] = False
        places = frame.columns.get_indexer(pd.Index(encoder.nodes, tupleize_cols=False))
        holes[:, places[places >= 0]] |= is_coded[:, places >= 0]
        holes[:, frame.columns.isin(list(encoder.endpoints))] = False
        filled = {
            name: _fill(frame[name], predicted[name], holes[:, k]) if cells.behind(name) else own
            for k, (name, own) in enumerate(frame.items())
        }
        if given.columns.isin(frame.columns).any():
            filled = dict(given.items()) | filled
        return pd.DataFrame({name: own.array for name, own in filled.items()}, index=frame.index)

    @property
    def coefficients_(self) -> pd.DataFrame:
        """The node models in the units of ``X``, with a row for each intercept and each term."""
        check_is_fitted(self)
        return coefficient_table(self._network, Cells(self._encoder))

    def _dependence(self, X: Any, source: Hashable, target: Hashable) -> Dependence:
        return partial_dependence(self._network, Cells(self._encoder), X, source, target)

    def _read_without(self, X: Any, node: Hashable) -> tuple[Cells, pd.DataFrame, np.ndarray]:
        check_is_fitted(self)
        cells = Cells(self._encoder)
        frame = cells.read(X, without=cells.hidden_with(node))
        return cells, frame, self._encoder.transform(frame)[0]

    def _expect(
        self, cells: Cells, frame: pd.DataFrame, values: np.ndarray, variables: list[int] | slice
    ) -> dict[int, np.ndarray]:
        wanted = np.zeros(values.shape, dtype=bool)
        wanted[:, variables] = np.isnan(values[:, variables])
        question = Question(values, wanted, self._cut_cells(frame) & ~np.isnan(values))
        return self._network.expect(question, self._encoder.n_levels, cells.decode)


def _complete(cells: Cells, values: np.ndarray, answers: dict[int, np.ndarray]) -> pd.DataFrame:
    """Return all columns, with the answers in place of missing values."""
    encoder, completed, means = cells.encoder, np.nan_to_num(values), {}
    by_level = encoder.nodes_by_level()
    for variable, answer in answers.items():
        is_node = variable < len(encoder.positions)
        if encoder.variables[variable] in encoder.endpoints:
            continue
        if not encoder.n_levels[variable]:
            means[encoder.variables[variable]] = answer[:, 0]
            best = cells.encode(variable, answer[:, 0])
        elif is_node and encoder.kinds[encoder.positions[variable]] == "ordinal":
            best = (answer.cumsum(axis=1)[:, :-1] < 0.5).sum(axis=1)
            if encoder.positions[variable] not in by_level:  # a long scale of numbers
                numbers = cells.decode(variable, np.arange(answer.shape[1]))
                means[encoder.variables[variable]] = answer @ numbers
        else:
            best = answer.argmax(axis=1)
        completed[:, variable] = np.where(np.isnan(values[:, variable]), best, values[:, variable])
    frame = cells.restore(completed)
    for name, mean in means.items():  # which the way back would round, if it is that of a count
        if frame[name].dtype.kind in "iuf":
            frame[name] = mean
    return frame


def _fill(column: pd.Series, predicted: pd.Series, holes: np.ndarray) -> pd.Series:
    """Return a column with its holes filled, in its own dtype if that can hold the fills."""
    if not holes.any():
        return column
    if holes.all():
        return predicted
    column, fills = column.reset_index(drop=True), predicted[holes]
    if isinstance(column.dtype, pd.CategoricalDtype):
        unlisted = pd.Index(fills.tolist()).unique().difference(column.cat.categories)
        column = column.cat.add_categories(unlisted)
    elif fills.dtype.kind == "f" and column.dtype.kind != "f" and (fills % 1).any():
        column = pd.to_numeric(column.mask(holes).astype(object), errors="coerce").astype(float)
    cells = column.to_numpy(dtype=object, copy=True)
    cells[holes] = fills.to_numpy(dtype=object)
    return pd.Series(cells).astype(column.dtype)
