"""Fisher's z test of a partial correlation."""

import math
from collections.abc import Sequence

from skdag._models.gaussian import log_wilks
from skdag.data import Dataset
from skdag.independence._base import CITest
from skdag.independence._wilks import WilksTest


class FisherZTest(CITest):
    """Test a partial correlation by Fisher's z transformation, as PenPC and sirDAG do.

    With ``k`` conditioning columns, ``sqrt(n - k - 3) * arctanh(r)`` is referred to the standard
    normal distribution. A binary variable counts as its indicator. One with more levels has
    several correlations, which :class:`WilksTest` tests together.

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
        if data.widths[x] > 1 or data.widths[y] > 1:
            return WilksTest().p_value(data, x, y, given)
        df = data.n_rows - 3 - len(data.columns(*given))
        if df < 1:
            return 1.0
        log_unexplained = log_wilks(data, x, y, given)  # log(1 - r**2)
        z = math.log1p(math.sqrt(-math.expm1(log_unexplained))) - log_unexplained / 2
        return math.erfc(z * math.sqrt(df / 2))
