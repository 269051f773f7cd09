"""The permutation distribution of the association between two blocks of residuals."""

import numpy as np

from skdag._numba.compile import kernel
from skdag._numba.random import uniform


@kernel
def count_exceedances(
    fixed: np.ndarray, shuffled: np.ndarray, observed: float, key: np.uint64, first: int, stop: int
) -> int:
    """Count the permutations, numbered ``first:stop``, whose statistic reaches ``observed``.

    The statistic is the sum of the squares of ``fixed @ shuffled.T``. Each permutation reorders
    the columns of ``shuffled`` in place, by Fisher and Yates' method.
    """
    n_rows, count = fixed.shape[1], 0
    for permutation in range(first, stop):
        for row in range(1, n_rows):
            other = np.uint64(uniform(key, permutation * n_rows + row) * (row + 1))
            for level in range(len(shuffled)):
                held = shuffled[level, row]
                shuffled[level, row] = shuffled[level, other]
                shuffled[level, other] = held
        statistic = 0.0
        for own in range(len(fixed)):
            for level in range(len(shuffled)):
                correlation = 0.0
                for row in range(n_rows):
                    correlation += fixed[own, row] * shuffled[level, row]
                statistic += correlation**2
        count += statistic >= observed
    return count
