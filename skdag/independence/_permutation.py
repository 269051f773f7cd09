"""The permutation test of mDAG (Zhong et al., 2020)."""

from collections.abc import Sequence
from numbers import Integral

import numpy as np
from scipy.special import bdtr, bdtrc, gammaincc
from sklearn.utils import check_scalar

from skdag._families.multinomial import fit_multinomial
from skdag._linear.regression import fit_gaussian
from skdag._linear.wilks import residual_df, wilks_p_value
from skdag.data import Dataset
from skdag.independence._fisher import FisherZTest
from skdag.independence._likelihood_ratio import LikelihoodRatioTest
from skdag.independence._logit import LogitTest, is_too_large
from skdag.independence._shuffle import count_exceedances

MAX_PERMUTATION_COST = 20_000  # rows times the widths of both residuals
_MAX_BATCH = 2048
_DOUBT = 1e-6  # the chance, at each look, that stopping early gives the wrong decision
_LEAST_VARIANCE = 1e-8  # of a residual that is more than rounding
# Without a floor, one surprise among rows fitted as nearly certain outweighs all other rows.
_LEAST_LEVEL_VARIANCE = 1e-3
_MAX_OVERLAP = 1.5  # see _uncertainty_overlap


class PermutationTest(LogitTest):
    """Correlate the residuals of two variables, and compare with permutations, as mDAG does.

    Each variable is regressed on the conditioning set, by least squares if it is continuous and
    by a multinomial logit if it is categorical. The latter leaves one Pearson residual for each
    level. Two continuous variables need no permutations, and get :class:`FisherZTest`.

    Parameters
    ----------
    n_permutations : int, default=10000
        The p-value is ``(1 + exceedances) / (1 + n_permutations)``. A decision at a given level
        stops as soon as its chance of being wrong is below one in a million.
    statistic : {"pillai", "sum"}, default="pillai"
        ``"pillai"`` is the sum of the squared canonical correlations of the residuals. ``"sum"``
        is the paper's: it adds up the residuals of all levels but the last, so effects of
        opposite signs cancel and the result depends on the order of the levels.
    random_state : int or None, default=None
        Seeds the permutations. None takes the estimator's seed, or 0 outside an estimator.

    Notes
    -----
    The mean and variance of the statistic over all permutations are known exactly. The gamma
    distribution that shares them gives the p-values below ``1 / (1 + n_permutations)``, so that
    any ``alpha`` works, and all p-values where the rows times the widths of both residuals
    exceed 20,000. Where the rows times the square of a logit's coefficients exceed 1e8,
    Wilks' lambda gives the p-value instead.

    Rows with weights, groups or covariates are not exchangeable, and get :class:`FisherZTest`.

    Where the conditioning set nearly determines two categorical variables, both vary only in the
    same few rows. Permutations would part those rows and reject too often, so such a pair gets
    :class:`LikelihoodRatioTest`.

    Examples
    --------
    >>> import numpy as np
    >>> from skdag.data import Dataset
    >>> from skdag.independence import PermutationTest
    >>> group = np.arange(90) % 3
    >>> response = np.array([1, -1, 0])[group] + np.random.default_rng(0).normal(size=90)
    >>> data = Dataset(np.column_stack([group, response]), n_levels=[3, 0])
    >>> PermutationTest().is_independent(data, 0, 1, given=(), alpha=0.01)
    False
    >>> PermutationTest(statistic="sum").is_independent(data, 0, 1, given=(), alpha=0.01)
    True
    """

    def __init__(
        self,
        n_permutations: int = 10_000,
        statistic: str = "pillai",
        random_state: int | None = None,
    ) -> None:
        self.n_permutations = n_permutations
        self.statistic = statistic
        self.random_state = random_state

    def p_value(self, data: Dataset, x: int, y: int, given: Sequence[int]) -> float:
        """Return the two-sided p-value of the residuals of ``x`` and ``y`` being unrelated."""
        return self._p_value(data, x, y, given, alpha=None)

    def is_independent(
        self, data: Dataset, x: int, y: int, given: Sequence[int], alpha: float
    ) -> bool:
        """Decide at level ``alpha``, with no more permutations than that takes."""
        return self._p_value(data, x, y, given, alpha) >= alpha

    def _p_value(
        self, data: Dataset, x: int, y: int, given: Sequence[int], alpha: float | None
    ) -> float:
        """Return the p-value or, given ``alpha``, a rougher one on the same side of it."""
        self._check_parameters()
        if not (data.is_simple and (data.is_categorical(x) or data.is_categorical(y))):
            return FisherZTest().p_value(data, x, y, given)
        if is_too_large(data, x, given) or is_too_large(data, y, given):
            return wilks_p_value(data, x, y, given)
        df = residual_df(data, given)
        if df < max(data.widths[x] + data.widths[y], 3):
            return 1.0
        fitted = {variable: _fitted_values(data, variable, given) for variable in (x, y)}
        are_categorical = data.is_categorical(x) and data.is_categorical(y)
        if are_categorical and _uncertainty_overlap(fitted[x], fitted[y]) > _MAX_OVERLAP:
            return LikelihoodRatioTest().p_value(data, x, y, given)
        bases = [self._residual_basis(data, variable, fitted[variable]) for variable in (x, y)]
        shuffled, fixed = sorted(bases, key=len)
        return self._compare(fixed, shuffled, df, alpha)

    def _compare(
        self, fixed: np.ndarray, shuffled: np.ndarray, df: float, alpha: float | None
    ) -> float:
        """Return the p-value of Pillai's trace between two bases of residuals."""
        mean, variance = _permutation_moments(fixed, shuffled)
        if variance <= 1e-9 * mean**2:  # every permutation gives the same statistic
            return 1.0
        # Residuals span df dimensions and their permutations all n - 1, so these correlate less.
        observed = float(np.square(fixed @ shuffled.T).sum()) * df / (fixed.shape[1] - 1)

        tail = float(gammaincc(mean**2 / variance, observed * mean / variance))
        if fixed.size * len(shuffled) > MAX_PERMUTATION_COST:
            return tail
        resolution = 1 / (1 + self.n_permutations)
        at_most = variance / (variance + max(observed - mean, 0) ** 2)  # Cantelli's inequality
        if at_most < max(resolution, alpha or 0):
            return min(tail, at_most)
        count, done = self._permute(fixed, shuffled, observed, alpha)
        return (1 + count) / (1 + done) if count else min(tail, 1 / (1 + done))

    def _permute(
        self, fixed: np.ndarray, shuffled: np.ndarray, observed: float, alpha: float | None
    ) -> tuple[int, int]:
        """Return how many permutations reach the observed statistic, and how many were made."""
        key, count, done = np.uint64(self.random_state or 0), 0, 0
        observed *= 1 - 1e-9  # a tie counts, whatever the rounding
        while done < self.n_permutations:
            stop = min(done + min(max(done // 2, 48), _MAX_BATCH), self.n_permutations)
            count += count_exceedances(fixed, shuffled, observed, key, done, stop)
            done = stop
            if alpha and min(bdtr(count, done, alpha), bdtrc(count - 1, done, alpha)) < _DOUBT:
                break
        return count, done

    def _residual_basis(self, data: Dataset, variable: int, fitted: np.ndarray) -> np.ndarray:
        """Return orthonormal rows that span the residuals; none if the fit leaves nothing."""
        if data.is_categorical(variable):
            residuals = _pearson_residuals(data.column(variable), fitted)
            if self.statistic == "sum":
                residuals = residuals[:-1].sum(axis=0, keepdims=True)
        else:
            residuals = data.column(variable) - fitted
        residuals -= residuals.mean(axis=1, keepdims=True)
        # The levels' residuals are nearly dependent. Dropping the least principal component
        # instead of one level leaves no level special.
        squares, axes = np.linalg.eigh(residuals @ residuals.T)
        kept = squares > _LEAST_VARIANCE * max(data.n_rows, squares[-1])
        kept[: -data.widths[variable]] = False
        return (axes[:, kept] / np.sqrt(squares[kept])).T @ residuals

    def _check_parameters(self) -> None:
        check_scalar(self.n_permutations, "n_permutations", Integral, min_val=1)
        if self.random_state is not None:
            check_scalar(self.random_state, "random_state", Integral, min_val=0)
        if self.statistic not in ("pillai", "sum"):
            raise ValueError(f"statistic must be 'pillai' or 'sum'; got {self.statistic!r}.")


def _fitted_values(data: Dataset, variable: int, given: Sequence[int]) -> np.ndarray:
    """Return one row of means or, for a categorical variable, of probabilities for each level."""
    block = data.block(*given)
    if data.is_categorical(variable):
        return np.exp(fit_multinomial(data, variable, given).log_probabilities(block)).T
    return (block @ fit_gaussian(data, variable, given).coefficients)[None]


def _uncertainty_overlap(first: np.ndarray, second: np.ndarray) -> float:
    """Return the mean product of two fits' variances in a row, over that in shuffled rows."""
    one, other = ((p * (1 - p)).sum(axis=0) + _LEAST_VARIANCE for p in (first, second))
    return float(np.mean(one * other) / (one.mean() * other.mean()))


def _pearson_residuals(codes: np.ndarray, fitted: np.ndarray) -> np.ndarray:
    """Return each level's standardised residuals, of shape (n_levels, n_rows)."""
    observed = codes == np.arange(len(fitted))[:, None]
    return (observed - fitted) / np.sqrt(np.maximum(fitted * (1 - fitted), _LEAST_LEVEL_VARIANCE))


def _leverage(basis: np.ndarray) -> float:
    """Return the sum of the squared diagonal of the projection onto orthonormal rows."""
    diagonal = np.square(basis).sum(axis=0)
    return float(diagonal @ diagonal)


def _permutation_moments(first: np.ndarray, second: np.ndarray) -> tuple[float, float]:
    """Return the mean and variance of Pillai's trace (Kazi-Aoual et al., 1995)."""
    p, q, n = len(first), len(second), first.shape[1]
    normal_part = 2 * p * q * (n - 1 - p) * (n - 1 - q) / ((n - 1) ** 2 * (n + 1) * (n - 2))
    kurtosis_first = n * (n + 1) * _leverage(first) - (n - 1) * p * (p + 2)
    kurtosis_second = n * (n + 1) * _leverage(second) - (n - 1) * q * (q + 2)
    kurtosis_part = kurtosis_first * kurtosis_second / ((n + 1) * n * (n - 1) * (n - 2) * (n - 3))
    return p * q / (n - 1), normal_part + kurtosis_part
