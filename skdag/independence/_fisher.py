"""Fisher's z test of a partial correlation."""

import math
from collections.abc import Sequence

from skdag._linear.terms import p_value_with_terms
from skdag._linear.wilks import log_wilks, residual_df, wilks_p_value
from skdag.data import Dataset
from skdag.independence._likelihood_ratio import LikelihoodRatioTest
from skdag.independence._logit import LogitTest


class FisherZTest(LogitTest):
    """Test a partial correlation by Fisher's z transformation, as PenPC and sirDAG do.

    With ``k`` conditioning columns, ``sqrt(n - k - 3) * arctanh(r)`` is referred to the standard
    normal distribution.

    A categorical variable has a correlation for each indicator, and Wilks' lambda tests those
    together. That needs the other variable to be linear in the conditioning set, so two
    categorical variables get :class:`LikelihoodRatioTest`.

    Where a search has given the table curves or products, the test adjusts for those of the
    conditioning set, and tests those of ``x`` as well as its straight line.

    Examples
    --------
    >>> import numpy as np
    >>> from skdag.data import Dataset
    >>> from skdag.independence import FisherZTest
    >>> chain = Dataset(np.random.default_rng(0).normal(size=(200, 3)).cumsum(axis=1))
    >>> FisherZTest().is_independent(chain, 0, 2, given=(), alpha=0.01)
    False
    >>> FisherZTest().is_independent(chain, 0, 2, given=(1,), alpha=0.01)
    True
    """

    def p_value(self, data: Dataset, x: int, y: int, given: Sequence[int]) -> float:
        """Return the two-sided p-value of the partial correlation of ``x`` and ``y``."""
        if data.terms and (p_value := p_value_with_terms(data, x, y, given)) is not None:
            return p_value
        if data.is_categorical(x) and data.is_categorical(y):
            return LikelihoodRatioTest().p_value(data, x, y, given)
        if data.is_categorical(x) or data.is_categorical(y) or not data.sample.is_independent:
            return wilks_p_value(data, x, y, given)
        df = residual_df(data, given) - 2
        if df < 1:
            return 1.0
        log_unexplained = log_wilks(data, x, y, given)  # log(1 - r**2)
        z = math.log1p(math.sqrt(-math.expm1(log_unexplained))) - log_unexplained / 2
        return math.erfc(z * math.sqrt(df / 2))
