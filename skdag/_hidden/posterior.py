"""The factors' scores in new rows, given whichever cells are observed."""

from collections.abc import Iterator

import numpy as np
from scipy.sparse import csc_array, diags_array, eye_array, vstack

from skdag._hidden.factors import matched_noise
from skdag._hidden.regressions import Regressions
from skdag.data import Dataset

_MIN_NOISE = 1e-8


def _with_depth(data: Dataset, n_factors: int) -> Dataset:
    """Return the table as it was given and, if it has reads, their log depth before the factors."""
    whole = data.unadjusted
    if data.depths is None:
        return whole
    scores = whole.design[-n_factors:].T * whole.scales[-n_factors:] + whole.means[-n_factors:]
    return whole.with_variables(np.column_stack([np.log(data.depths), scores]), n_factors)


class ScorePosterior:
    """A normal distribution over all design columns and the factors, which follows a graph.

    The last ``n_factors`` covariates of ``data`` are drawn scores, and ``arrows`` has one
    (variable, node) a row. Values are encoded, with NaN for a missing cell, and have no factors.
    """

    def __init__(self, data: Dataset, arrows: np.ndarray, n_factors: int) -> None:
        whole = _with_depth(data, n_factors)
        self._starts, self._contrasts = whole.starts[:-n_factors], whole.contrasts
        self._means, self._scales = whole.means[:-n_factors], whole.scales[:-n_factors]
        # The values of these nodes are not their stand-ins, so they count as missing.
        self._means = np.where(
            np.isin(range(len(self._means)), [*whole.given_values]), np.nan, self._means
        )
        self._origin, self._units = whole.means[-n_factors:], whole.scales[-n_factors:]
        self._prior_root = np.linalg.cholesky(whole.gram[-n_factors:, -n_factors:])

        covariates = np.arange(data.n_variables, whole.n_variables)
        everywhere = np.stack(np.meshgrid(covariates, np.arange(data.n_nodes)), -1).reshape(-1, 2)
        regressions = Regressions(whole, np.vstack([arrows, everywhere]))
        n_responses, n_columns = whole.starts[whole.n_nodes], whole.starts[-1]
        slopes, _, noise = regressions.solve(np.empty((n_columns, 0)), np.empty((n_responses, 0)))
        noise = noise.clip(_MIN_NOISE)
        prior = np.zeros((n_factors, n_columns))
        prior[:, -n_factors:] = np.linalg.inv(self._prior_root)
        residuals = eye_array(n_responses, n_columns) - slopes
        others = eye_array(n_columns - n_factors - n_responses, n_columns, k=n_responses)
        # It turns a row into independent standard normal values.
        self._whitener = csc_array(vstack([diags_array(noise**-0.5) @ residuals, others, prior]))

    def mean(self, values: np.ndarray) -> np.ndarray:
        """Return the expected scores, of shape (n_rows, n_factors)."""
        return next(self.propose(values, np.zeros((1, len(self._units)))))[0]

    def typical(self, values: np.ndarray) -> np.ndarray:
        """Return the expected scores with the noise that :meth:`Factors.typical` explains."""
        scores, patterns = self._condition(values)
        columns, roots = np.nan_to_num(self._design(values)).T, np.full(len(values), len(values))
        importances = np.square(columns @ scores).sum(axis=1)
        noise = matched_noise(columns, importances, roots**-0.5, len(self._units))
        for rows, root in patterns:
            scores[rows] += noise[rows] @ root.T
        return self._origin + self._units * scores

    def draw_prior(self, n_rows: int, rng: np.random.Generator) -> np.ndarray:
        """Draw the scores of rows of which nothing is known."""
        noise = rng.normal(size=(n_rows, len(self._units)))
        return self._origin + self._units * (noise @ self._prior_root.T)

    def draw(
        self, row: np.ndarray, n_draws: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Draw scores for one row, with log weights that turn their posterior into their prior."""
        mean, ((_, root),) = self._condition(row)
        points = rng.normal(size=(n_draws, len(root)))
        scores = mean + points @ root.T
        white = np.linalg.solve(self._prior_root, scores.T).T
        return self._origin + self._units * scores, (points**2 - white**2).sum(axis=1) / 2

    def propose(
        self, values: np.ndarray, points: np.ndarray
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Map each standard normal point to scores for every row.

        Yield those, with the log of their prior over their posterior density.
        """
        means, patterns = self._condition(values)
        for point in points:
            scores, log_weights = means.copy(), np.empty(len(values))
            for rows, root in patterns:
                scores[rows] += root @ point
                log_weights[rows] = np.log(root.diagonal() / self._prior_root.diagonal()).sum()
            white = np.linalg.solve(self._prior_root, scores.T)
            log_weights += (point @ point - np.square(white).sum(axis=0)) / 2
            yield self._origin + self._units * scores, log_weights

    def _condition(
        self, values: np.ndarray
    ) -> tuple[np.ndarray, list[tuple[np.ndarray, np.ndarray]]]:
        """Return the means, and for each pattern of holes its rows and its covariance's root."""
        n_factors, design = len(self._units), self._design(values)
        holes = np.isnan(design)
        residuals = self._whitener[:, :-n_factors] @ np.where(holes, 0, design).T
        by_pattern: dict[bytes, list[int]] = {}
        for row, key in enumerate(np.packbits(holes, axis=1)):
            by_pattern.setdefault(key.tobytes(), []).append(row)
        means, patterns = np.empty((len(values), n_factors)), []
        for rows in map(np.array, by_pattern.values()):
            unknown = self._whitener[:, np.append(holes[rows[0]], [True] * n_factors)].toarray()
            covariance = np.linalg.inv(unknown.T @ unknown)[-n_factors:]
            means[rows] = -(covariance @ unknown.T @ residuals[:, rows]).T
            patterns.append((rows, np.linalg.cholesky(covariance[:, -n_factors:])))
        return means, patterns

    def _design(self, values: np.ndarray) -> np.ndarray:
        n_unseen = len(self._means) - values.shape[1]  # the depth
        values = np.pad(values, ((0, 0), (0, n_unseen)), constant_values=np.nan)
        design = np.repeat((values - self._means) / self._scales, np.diff(self._starts), axis=1)
        for variable, contrasts in self._contrasts.items():
            seen = ~np.isnan(values[:, variable])
            own = slice(*self._starts[variable : variable + 2])
            design[seen, own] = contrasts[values[seen, variable].astype(np.intp)]
        return design
