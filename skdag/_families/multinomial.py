"""Fit one multinomial logit on a table."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from skdag._families.logit import LogitWork, fit_logit
from skdag._families.newton import Newton
from skdag.data import Dataset

# Weak enough to leave likelihoods as they are, and enough to survive perfect separation.
WEAK_RIDGE = 1e-6
# A Newton step costs rows times coefficients squared. Past this, searches and tests take a cheaper
# model, and a single fit takes L-BFGS.
MAX_LOGIT_COST = 1e8
# The nats that a step of L-BFGS must gain. A rough fit asks this much for each coefficient, and
# ends about 0.05 short for each, where sampling error is worth 0.5.
_LEAST_GAIN, _ROUGH_GAIN = 0.03, 0.002


class MultinomialFit(NamedTuple):
    """Log odds against level 0, linear in the design columns of the predictors."""

    intercepts: np.ndarray  # (n_levels,)
    coefficients: np.ndarray  # (n_columns, n_levels); those of any adjusters come last
    log_likelihood: float  # without the penalty
    penalty: float

    def log_probabilities(self, block: np.ndarray) -> np.ndarray:
        """Return each level's log probability for each row of design columns."""
        log_odds = self.intercepts + block @ self.coefficients
        log_odds -= log_odds.max(axis=1, keepdims=True)
        return log_odds - np.log(np.exp(log_odds).sum(axis=1, keepdims=True))


def fit_multinomial(
    data: Dataset,
    node: int,
    given: Sequence[int],
    ridge: float = WEAK_RIDGE,
    is_rough: bool = False,
) -> MultinomialFit:
    """Regress a categorical variable on others.

    ``ridge`` is the precision of a normal prior on the standardised effects. A large fit that
    ``is_rough`` stops well within its sampling error, which does for predictions but not for tests.
    """
    codes, n_levels = data.column(node), int(data.n_levels[node])
    columns = data.predictor_columns(*given)
    size = (len(columns) + 1) * (n_levels - 1)
    use_newton = max(data.n_rows, size) * size**2 <= MAX_LOGIT_COST
    newton = Newton.allocate(size, with_information=use_newton)
    work = LogitWork.allocate(newton, len(columns), n_levels, data.row_weights)
    work.shares[:] = data.level_shares[node]
    work.newton.coefficients[: n_levels - 1] = np.log(work.shares[1:] / work.shares[0])
    evaluate = partial(fit_logit, work, data.predictors, columns, codes, float(ridge))
    if not use_newton:
        least_gain = max(_LEAST_GAIN, is_rough * _ROUGH_GAIN * size)
        _quasi_newton(evaluate, work, data.contrasts[node], data.size, least_gain)
    log_likelihood, penalty = evaluate(use_newton)
    log_odds = np.zeros((len(columns) + 1, n_levels))
    log_odds[:, 1:] = work.newton.coefficients.reshape(-1, n_levels - 1)
    return MultinomialFit(log_odds[0], log_odds[1:], log_likelihood, penalty)


def _quasi_newton(
    evaluate: Callable, work: LogitWork, contrasts: np.ndarray, n_rows: float, least_gain: float
) -> None:
    """Run L-BFGS in the coordinates in which the starting information is the identity."""
    basis = (contrasts[1:] - contrasts[0]).T / np.sqrt(n_rows)
    start = work.newton.coefficients.copy()

    def loss(offsets: np.ndarray) -> tuple[float, np.ndarray]:
        work.newton.coefficients[:] = start + (offsets.reshape(-1, len(basis)) @ basis).ravel()
        log_likelihood, penalty = evaluate(False)
        gradient = work.newton.gradient.reshape(-1, len(basis)) @ basis.T
        return penalty - log_likelihood, -gradient.ravel()

    # The loss is about a nat a row, so this stops when a step gains ``least_gain``.
    options = {"maxiter": 100, "ftol": least_gain / n_rows}
    loss(minimize(loss, np.zeros_like(start), jac=True, method="L-BFGS-B", options=options).x)
