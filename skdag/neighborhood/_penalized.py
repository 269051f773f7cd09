"""The selectors of the two papers: penalised regressions, tuned by the extended BIC."""

import math
from collections.abc import Callable, Sequence
from numbers import Real
from typing import NamedTuple

import numpy as np
from sklearn.utils import check_scalar

from skdag._linear.regression import fit_gaussian
from skdag._linear.wilks import log_wilks
from skdag.data import Dataset
from skdag.neighborhood._base import NeighborhoodSelector
from skdag.neighborhood._regressions import LeastSquares, MultinomialLasso, PenalizedRegression
from skdag.neighborhood._screening import ScreeningSelector

MAX_LOGIT_CELLS = 50_000  # rows times levels
_PATIENCE = 15  # a path ends once it holds this many more variables than its best model
_PATH_TOLERANCE = 3e-3  # on the gradient, as a share of the penalty
_FINAL_TOLERANCE = 1e-6
_NEGLIGIBLE = 1e-6  # a covariance that only rounding or an unfinished fit leaves
_PROHIBITIVE = 10.0  # a penalty that no covariance of standardised columns reaches

# Penalties, as shares of the one at which the first variable enters.
_LASSO_PATH = np.geomspace(1, 1e-3, 100)
_LOGIT_PATH = np.geomspace(1, 1e-2, 30)
_LOG_PATH = np.geomspace(1, 1e-1, 100)


class LassoSelector(NeighborhoodSelector):
    """Select neighbours by the lasso, as mDAG does.

    A continuous node gets a linear regression and a categorical one a multinomial logit. All
    coefficients of a variable are penalised as one group, so no level is a reference.

    Parameters
    ----------
    lam : float or "ebic", default="ebic"
        The penalty on the standardised scale, which for continuous variables is ``alpha`` of
        scikit-learn's ``Lasso``. ``"ebic"`` chooses it for each node along a path, by
        ``-2 loglik + k log(n) + 2 gamma k log(m)`` for ``k`` coefficients and ``m`` columns.
    rule : {"or", "and"}, default="or"
        Whether a pair needs to be selected by either of its nodes, or by both.
    gamma : float, default=0.25
        From 0 to 1. Larger values select fewer neighbours, and 0 gives the plain BIC.

    Notes
    -----
    Where a node's levels times the rows exceed 50,000, its indicators get a linear regression
    instead of the logit. So they do with weights, groups or covariates.

    Examples
    --------
    >>> import numpy as np
    >>> from skdag.data import Dataset
    >>> from skdag.neighborhood import LassoSelector
    >>> values = np.random.default_rng(0).normal(size=(200, 4))
    >>> values[:, 0] += values[:, 2]
    >>> LassoSelector().select(Dataset(values), 0, given=())
    [2]
    """

    def __init__(self, lam: float | str = "ebic", rule: str = "or", gamma: float = 0.25) -> None:
        self.lam = lam
        self.rule = rule
        self.gamma = gamma

    def select(self, data: Dataset, node: int, given: Sequence[int]) -> list[int]:
        """Return the nodes that the lasso adds to an unpenalised fit on ``given``."""
        _check_parameters(self.lam, self.rule, self.gamma)
        if data.is_simple and 0 < data.n_rows * data.n_levels[node] <= MAX_LOGIT_CELLS:
            regression, path = _start(MultinomialLasso(data, node, given)), _LOGIT_PATH
        else:
            regression, path = _start(LeastSquares(data, node, given)), _LASSO_PATH
        largest = regression.entry_penalty()
        if largest < _NEGLIGIBLE:
            return []
        if not isinstance(self.lam, str):
            return _fit_at(regression, largest, self.lam, lambda k: 0.0).nodes
        price = math.log(data.size) + 2 * self.gamma * math.log(_n_columns(regression))

        def cost(k: int) -> float:
            return price * k * regression.width

        best = _best_on_path(regression, largest * path, cost)
        return _add_faint_neighbors(data, node, given, best.nodes, cost)


class LogPenaltySelector(NeighborhoodSelector):
    """Select neighbours by the log penalty, as PenPC and sirDAG do.

    Least squares is penalised by ``lam * tau * sum(log(abs(b) + tau))``, which shrinks large
    coefficients far less than the lasso does. A categorical node is regressed as its indicators,
    and all coefficients of a variable are penalised as one group. ``tau`` is the best of six
    values by ``n log(RSS / n) + k log(n) + 2 gamma log(binom(m, k))``, for ``k`` of ``m`` columns.

    Parameters
    ----------
    lam : float or "ebic", default="ebic"
        The covariance with the residuals that a standardised variable needs to enter.
        ``"ebic"`` chooses it for each node together with ``tau``, from 100 values.
    rule : {"or", "and"}, default="or"
        Whether a pair needs to be selected by either of its nodes, or by both.
    gamma : float or None, default=None
        From 0 to 1. Larger values select fewer neighbours. None takes
        ``1 - log(n) / (2 log(m))``, or 0 if that is negative.

    Examples
    --------
    >>> import numpy as np
    >>> from skdag.data import Dataset
    >>> from skdag.neighborhood import LogPenaltySelector
    >>> chain = Dataset(np.random.default_rng(0).normal(size=(200, 5)).cumsum(axis=1))
    >>> LogPenaltySelector().select(chain, 2, given=())
    [1, 3]
    """

    def __init__(
        self, lam: float | str = "ebic", rule: str = "or", gamma: float | None = None
    ) -> None:
        self.lam = lam
        self.rule = rule
        self.gamma = gamma

    def select(self, data: Dataset, node: int, given: Sequence[int]) -> list[int]:
        """Return the nodes that the log penalty adds to an unpenalised fit on ``given``."""
        _check_parameters(self.lam, self.rule, 0.0 if self.gamma is None else self.gamma)
        first = _start(LeastSquares(data, node, given))
        largest = first.entry_penalty()
        if largest < _NEGLIGIBLE:
            return []
        cost = self._size_cost(data.size, _n_columns(first), first.width)
        taus = np.geomspace(1e-6, largest, 6)
        regressions = (_start(LeastSquares(data, node, given, tau)) for tau in taus)
        if not isinstance(self.lam, str):
            return min(_fit_at(each, largest, self.lam, cost) for each in regressions).nodes
        best = min(_best_on_path(each, largest * _LOG_PATH, cost) for each in regressions)
        return _add_faint_neighbors(data, node, given, best.nodes, cost)

    def _size_cost(self, n: float, m: int, width: int) -> Callable[[int], float]:
        gamma = self.gamma
        if gamma is None:
            gamma = 1 - math.log(n) / (2 * math.log(m)) if m * m > n else 0.0

        def cost(k: int) -> float:
            log_subsets = math.lgamma(m + 1) - math.lgamma(k + 1) - math.lgamma(m - k + 1)
            return k * width * math.log(n) + 2 * gamma * log_subsets

        return cost


class _Model(NamedTuple):
    ebic: float
    nodes: list[int]


def _check_parameters(lam: float | str, rule: str, gamma: float) -> None:
    if not (lam == "ebic" or (isinstance(lam, Real) and lam >= 0)):
        raise ValueError(f"lam must be 'ebic' or a number of at least 0; got {lam!r}.")
    if rule not in ("or", "and"):
        raise ValueError(f"rule must be 'or' or 'and'; got {rule!r}.")
    check_scalar(gamma, "gamma", Real, min_val=0, max_val=1)


def _start(regression: PenalizedRegression) -> PenalizedRegression:
    """Fit the unpenalised variables alone."""
    regression.solve(_PROHIBITIVE, _NEGLIGIBLE / 100)
    return regression


def _n_columns(regression: PenalizedRegression) -> int:
    return int(regression.data.widths[regression.is_candidate].sum())


def _max_columns(data: Dataset) -> float:
    """With more columns than this, a search among many can fit noise as well as it likes."""
    return data.size / max(math.log(data.size), 2)


def _best_on_path(
    regression: PenalizedRegression, penalties: np.ndarray, cost: Callable[[int], float]
) -> _Model:
    """Return the model of least EBIC, where ``cost`` prices its number of columns."""
    data = regression.data
    best = _Model(math.inf, [])
    for lam in penalties.tolist():
        deviance = regression.solve(lam, lam * _PATH_TOLERANCE)
        nodes = regression.selected()
        n_columns = int(data.widths[nodes].sum())
        if n_columns > _max_columns(data) or len(nodes) > len(best.nodes) + _PATIENCE:
            break
        best = min(best, _Model(deviance + cost(n_columns), nodes.tolist()))
    return best


def _add_faint_neighbors(
    data: Dataset, node: int, given: Sequence[int], nodes: list[int], cost: Callable[[int], float]
) -> list[int]:
    """Go on by forward selection, on the same EBIC, where the node is nearly determined.

    A penalty lets a variable in by its covariance with the residuals. For a near-copy of the node
    that is at most the residual variance, however plain its partial correlation is. So once that
    variance is below the end of a path, the path is blind. Partial correlations have no scale.
    """
    if data.is_categorical(node):
        return nodes
    if fit_gaussian(data, node, [*given, *nodes]).variance > _LOG_PATH[-1]:
        return nodes
    screening = ScreeningSelector(lam="ebic", max_neighbors=1)
    while True:
        known, size = [*given, *nodes], len(data.columns(*nodes))
        changes = [
            (data.size * log_wilks(data, other, node, known) + cost(size + width), other)
            for other in screening.select(data, node, known)
            if other < data.n_nodes and size + (width := data.widths[other]) <= _max_columns(data)
        ]
        if not changes or min(changes)[0] >= cost(size):
            return sorted(nodes)
        nodes = [*nodes, min(changes)[1]]


def _fit_at(
    regression: PenalizedRegression, largest: float, lam: float, cost: Callable[[int], float]
) -> _Model:
    """Return the model at one penalty, approached gradually so that strong variables come first."""
    lam = float(np.clip(lam, _NEGLIGIBLE, _PROHIBITIVE))
    for earlier in (largest * _LASSO_PATH[::2]).tolist():
        if earlier > lam:
            regression.solve(earlier, earlier * _PATH_TOLERANCE)
    deviance = regression.solve(lam, _FINAL_TOLERANCE)
    nodes = regression.selected()
    return _Model(deviance + cost(int(regression.data.widths[nodes].sum())), nodes.tolist())
