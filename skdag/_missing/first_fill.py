"""Fill missing cells before there is a graph, from the columns that predict them best."""

import numpy as np

from skdag._parallel import batches
from skdag._table import EncodedTable
from skdag.data import Dataset

_MAX_NEIGHBOURS = 6  # added in each pass
_N_PASSES = 2  # the second finds the other parents of a column's children
_N_DONORS = 5
_BATCH_SIZE = 256


def first_fill(table: EncodedTable, rng: np.random.Generator) -> np.ndarray:
    """Give each missing cell the value of an observed row with a similar prediction."""
    values, missing = table.values.copy(), table.missing
    incomplete = np.flatnonzero(missing.any(axis=0)).tolist()
    for variable in incomplete:
        holes = missing[:, variable]
        values[holes, variable] = rng.choice(values[~holes, variable], holes.sum())
    data = table.dataset(values).unadjusted
    observed = np.repeat(~missing.T, data.widths, axis=0)
    design = data.design - np.mean(data.design, axis=1, where=observed, keepdims=True)
    design *= observed

    for batch in batches(incomplete, _BATCH_SIZE):
        regressions = [_Regression(data, design, v, ~missing[:, v]) for v in batch]
        for _ in range(_N_PASSES):
            residuals = np.vstack([regression.residuals for regression in regressions])
            products = np.square(residuals @ design.T)
            stops = np.cumsum(data.widths[batch])
            for regression, own in zip(regressions, np.split(products, stops[:-1]), strict=True):
                regression.grow(own)
        for variable, regression in zip(batch, regressions, strict=True):
            if regression.columns:
                values[missing[:, variable], variable] = values[regression.donors(rng), variable]
    return values


class _Regression:
    """Least squares for one variable's block, on the rows in which it is observed."""

    def __init__(self, data: Dataset, design: np.ndarray, variable: int, rows: np.ndarray) -> None:
        self.design, self.rows, self.own = design, rows, data.columns(variable)
        self.columns: list[int] = []
        self.residuals = design[self.own]

    def grow(self, squared_products: np.ndarray) -> None:
        """Add the columns that correlate with the residuals by more than chance, and refit."""
        n_rows = int(self.rows.sum())
        spreads = np.square(self.residuals).sum(axis=1, keepdims=True) + 1e-12
        statistics = (squared_products / spreads).max(axis=0)
        statistics[[*self.own, *self.columns]] = 0
        candidates = np.flatnonzero(statistics > 2 * np.log(len(self.design) * len(self.own)) + 2)
        best = candidates[np.argsort(-statistics[candidates], kind="stable")]
        self.columns += best[: min(_MAX_NEIGHBOURS, n_rows // 10)].tolist()
        if self.columns:
            predictors, block = self.design[self.columns].T, self.design[self.own].T
            predictors = predictors - predictors[self.rows].mean(axis=0)
            coefficients = np.linalg.lstsq(predictors[self.rows], block[self.rows], rcond=1e-6)[0]
            self.fitted = predictors @ coefficients
            self.residuals = (block - self.fitted).T * self.rows

    def donors(self, rng: np.random.Generator) -> np.ndarray:
        """Choose for each other row one of the observed rows that are predicted most like it."""
        axis = np.linalg.eigh(self.fitted.T @ self.fitted).eigenvectors[:, -1]
        # Noise far below any real difference spreads tied rows over all of their donors.
        predicted = self.fitted @ axis + 1e-9 * rng.normal(size=len(self.rows))
        ranked = np.flatnonzero(self.rows)[np.argsort(predicted[self.rows])]
        places = np.searchsorted(predicted[ranked], predicted[~self.rows])
        places += rng.integers(-_N_DONORS // 2, _N_DONORS // 2 + 1, len(places))
        return ranked[np.clip(places, 0, len(ranked) - 1)]
