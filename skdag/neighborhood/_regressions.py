"""Penalised regressions of one node on all others, solved for one penalty after another.

Each variable's coefficients form a group, weighted by the root of their number. On that scale a
variable first enters when ``lam`` falls below its root mean square correlation with the node,
whatever the kinds of the two.
"""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Sequence

import numpy as np

from skdag.data import Dataset
from skdag.neighborhood._descent import descend, soft_threshold

_MAX_ROUNDS = 50  # of letting in more variables, at one penalty
_MAX_GRADIENT_STEPS = 500
_LEAST_VARIANCE = 1e-12


class PenalizedRegression(ABC):
    """The state of a regression. It starts as the fit on ``given``, which is never penalised."""

    def __init__(self, data: Dataset, node: int, given: Sequence[int]) -> None:
        self.data = data
        self.width = int(data.widths[node])
        self.weights = np.sqrt(data.widths * float(self.width))
        self.weights[data.n_nodes :] = self.weights[node] = np.inf
        self.weights[list(given)] = 0.0
        self.is_candidate = np.isfinite(self.weights) & (self.weights > 0)
        self.targets = data.gram[data.starts[node] : data.starts[node + 1]]
        self.gradient = self.targets.copy()
        self.coefficients = np.zeros_like(self.gradient)
        self._owners = np.repeat(np.arange(data.n_variables), data.widths)  # of each column

    @abstractmethod
    def solve(self, lam: float, tolerance: float) -> float:
        """Move to the optimum for a penalty, and return -2 log-likelihood up to a constant."""

    def selected(self) -> np.ndarray:
        """Return the penalised variables that have a coefficient other than zero."""
        is_in = np.zeros(len(self.weights), dtype=bool)
        is_in[self._owners[self.coefficients.any(axis=0)]] = True
        return (is_in & self.is_candidate).nonzero()[0]

    def entry_penalty(self) -> float:
        """Return the largest penalty at which a candidate would enter."""
        norms = self._norms(self.gradient)[self.is_candidate]
        return float((norms / self.weights[self.is_candidate]).max(initial=0.0))

    def _norms(self, values: np.ndarray) -> np.ndarray:
        return np.sqrt(np.add.reduceat((values * values).sum(axis=0), self.data.starts[:-1]))


class LeastSquares(PenalizedRegression):
    """Regress a node's design columns, with the log penalty or, for infinite ``tau``, the lasso."""

    def __init__(self, data: Dataset, node: int, given: Sequence[int], tau: float = np.inf) -> None:
        super().__init__(data, node, given)
        self.tau = tau
        scratch = np.empty((2, len(data.gram)), dtype=np.int64)
        self._problem = (data.gram, data.starts, self.weights, self.targets)
        self._state = (self.coefficients, self.gradient, scratch)

    def solve(self, lam: float, tolerance: float) -> float:
        for _ in range(_MAX_ROUNDS):
            variance, is_complete = descend(*self._problem, *self._state, lam, self.tau, tolerance)
            if is_complete:
                break
        return self.data.size * self.width * np.log(max(variance, _LEAST_VARIANCE))


class MultinomialLasso(PenalizedRegression):
    """A multinomial logit whose log odds are ``contrasts @ (intercepts + coefficients @ x)``.

    The node's whitened contrasts make the information at the start the identity, so that no level
    is special and gradient steps are well scaled.
    """

    def __init__(self, data: Dataset, node: int, given: Sequence[int]) -> None:
        super().__init__(data, node, given)
        self.contrasts = data.contrasts[node]
        self.response = data.design[data.starts[node] : data.starts[node + 1]]
        shares = data.level_shares[node]
        self.intercepts = (shares * np.log(shares)) @ self.contrasts

    def solve(self, lam: float, tolerance: float) -> float:
        active = self._norms(self.coefficients) > 0
        for _ in range(_MAX_ROUNDS):
            active |= self._norms(self.gradient) > lam * self.weights
            loss = self._minimize(np.flatnonzero(active), lam, tolerance)
            if not (self._norms(self.gradient) > lam * self.weights + tolerance)[~active].any():
                break
        return 2 * self.data.n_rows * loss

    def _minimize(self, variables: np.ndarray, lam: float, tolerance: float) -> float:
        """Take proximal gradient steps of Barzilai-Borwein length (SpaRSA; Wright et al., 2009)."""
        columns = self.data.columns(*variables)
        predictors = np.vstack([np.ones(self.data.n_rows), self.data.design[columns]])
        starts = np.cumsum([1, *self.data.widths[variables]])
        thresholds = lam * self.weights[variables]
        point = np.column_stack([self.intercepts, self.coefficients[:, columns]])

        loss, residuals = self._evaluate(point, predictors)
        gradient = residuals @ predictors.T
        recent = deque([loss + thresholds @ self._norms(self.coefficients)[variables]], maxlen=5)
        length = 1.0
        for _ in range(_MAX_GRADIENT_STEPS):
            trial = point + length * gradient
            penalty = soft_threshold(trial, starts, length * thresholds) / length
            move = trial - point
            if np.abs(move).max() <= tolerance * length:
                break
            trial_loss, trial_residuals = self._evaluate(trial, predictors)
            if trial_loss + penalty > max(recent):
                length /= 4
                continue
            trial_gradient = trial_residuals @ predictors.T
            curvature = np.vdot(move, gradient - trial_gradient) / np.vdot(move, move)
            length = 1 / max(curvature, 1e-4)
            point, gradient, loss, residuals = trial, trial_gradient, trial_loss, trial_residuals
            recent.append(loss + penalty)

        self.intercepts, self.coefficients[:, columns] = point[:, 0], point[:, 1:]
        self.gradient = residuals @ self.data.design.T
        return loss

    def _evaluate(self, point: np.ndarray, predictors: np.ndarray) -> tuple[float, np.ndarray]:
        """Return the mean negative log-likelihood, and the residuals over the number of rows."""
        scores = point @ predictors
        odds = self.contrasts @ scores
        largest = odds.max(axis=0)
        odds -= largest
        total = np.exp(odds, out=odds).sum(axis=0)
        loss = (largest + np.log(total)).sum() - np.vdot(self.response, scores)
        residuals = self.response - self.contrasts.T @ odds / total
        return loss / len(total), residuals / len(total)
