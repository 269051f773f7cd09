"""The default test: partial canonical correlation."""

import math
from collections.abc import Sequence

from scipy.special import fdtrc

from skdag._models.gaussian import log_wilks
from skdag.data import Dataset
from skdag.independence._base import CITest


class WilksTest(CITest):
    """Test for linear dependence between variables of any kinds, by Wilks' lambda.

    A categorical variable enters as its indicators. This is the t-test of a partial correlation
    for two continuous variables, analysis of covariance for one of each kind, and close to
    Pearson's chi-squared test for two categorical ones. The p-value is Rao's F approximation.
    It needs only the Gram matrix, so its cost does not grow with the number of rows.

    Examples
    --------
    >>> import numpy as np
    >>> from skdag.data import Dataset
    >>> from skdag.independence import WilksTest
    >>> chain = Dataset(np.random.default_rng(0).normal(size=(200, 3)).cumsum(axis=1))
    >>> WilksTest().p_value(chain, 0, 2, given=()) < 0.001
    True
    >>> WilksTest().p_value(chain, 0, 2, given=(1,)) < 0.001
    False
    """

    def p_value(self, data: Dataset, x: int, y: int, given: Sequence[int]) -> float:
        """Return the p-value of ``x`` and ``y`` being uncorrelated given ``given``."""
        width_x, width_y = int(data.widths[x]), int(data.widths[y])
        residual_df = data.n_rows - 1 - sum(int(data.widths[other]) for other in given)
        if residual_df < width_x + width_y:
            return 1.0
        df = width_x * width_y
        root = math.sqrt((df**2 - 4) / (width_x**2 + width_y**2 - 5)) if df > 2 else 1.0
        error_df = (residual_df - (width_x + width_y + 1) / 2) * root - (df - 2) / 2
        ratio = math.expm1(min(-log_wilks(data, x, y, given) / root, 700))
        return float(fdtrc(df, error_df, ratio * error_df / df))
