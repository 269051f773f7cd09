"""The interface of a conditional independence test."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from sklearn.base import BaseEstimator

from skdag.data import Dataset


class CITest(BaseEstimator, ABC):
    """Base class of the conditional independence tests.

    A subclass stores its parameters in ``__init__`` and implements :meth:`p_value`. If it has a
    ``random_state`` that is None, the estimator sets that from its own.

    Examples
    --------
    >>> from scipy.stats import kendalltau
    >>> from skdag.data import Dataset
    >>> from skdag.independence import CITest
    >>> class MarginalKendall(CITest):
    ...     def p_value(self, data, x, y, given):
    ...         return kendalltau(data.column(x), data.column(y)).pvalue
    >>> data = Dataset([[row, row**2] for row in range(10)])
    >>> MarginalKendall().is_independent(data, 0, 1, given=(), alpha=0.05)
    False
    """

    @abstractmethod
    def p_value(self, data: Dataset, x: int, y: int, given: Sequence[int]) -> float:
        """Test that two variables are independent given others.

        Parameters
        ----------
        data : Dataset
            The encoded table.
        x, y : int
            The two variables. Where the search has a direction in mind, ``y`` is the child.
        given : sequence of int
            The variables to condition on, instruments included.

        Returns
        -------
        float
            The p-value.
        """

    def is_independent(
        self, data: Dataset, x: int, y: int, given: Sequence[int], alpha: float
    ) -> bool:
        """Decide at level ``alpha``. A test that can decide early overrides this."""
        return bool(self.p_value(data, x, y, given) >= alpha)
