"""The likelihood-ratio test between two nested node models."""

from collections.abc import Sequence

from scipy.special import chdtrc

from skdag._families.multinomial import fit_multinomial
from skdag._linear.wilks import residual_df, wilks_p_value
from skdag.data import Dataset
from skdag.independence._logit import LogitTest, is_too_large


class LikelihoodRatioTest(LogitTest):
    """Test whether ``x`` improves the regression of ``y`` on the conditioning set.

    For a continuous ``y`` the ratio has an exact distribution, that of the F-test. A categorical
    ``y`` gets multinomial logits, and twice the log ratio is referred to the chi-squared
    distribution after Bartlett's correction for small samples.

    Notes
    -----
    Where the rows times the square of a logit's coefficients exceed 1e8, Wilks' lambda
    gives the p-value instead.

    Examples
    --------
    >>> import numpy as np
    >>> from skdag.data import Dataset
    >>> from skdag.independence import LikelihoodRatioTest
    >>> chain = np.random.default_rng(0).normal(size=(200, 3)).cumsum(axis=1)
    >>> chain[:, 2] = chain[:, 2] > 0
    >>> data = Dataset(chain, n_levels=[0, 0, 2])
    >>> LikelihoodRatioTest().is_independent(data, 0, 2, given=(), alpha=0.01)
    False
    >>> LikelihoodRatioTest().is_independent(data, 0, 2, given=(1,), alpha=0.01)
    True
    """

    def p_value(self, data: Dataset, x: int, y: int, given: Sequence[int]) -> float:
        """Return the p-value of all coefficients of ``x`` being zero in the model of ``y``."""
        has_logit = data.is_categorical(y) and data.sample.is_independent
        if not has_logit or is_too_large(data, y, [*given, x]):
            return wilks_p_value(data, x, y, given)
        width_x, width_y, df = data.widths[x], data.widths[y], residual_df(data, given)
        if df < width_x + width_y:
            return 1.0
        gain = fit_multinomial(data, y, [*given, x]).log_likelihood
        gain -= fit_multinomial(data, y, given).log_likelihood
        correction = (df - (width_x + width_y + 1) / 2) / data.size
        return float(chdtrc(width_x * width_y, max(2 * gain * correction, 0.0)))
