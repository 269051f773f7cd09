"""What the tests that fit multinomial logits share: bounds on their work."""

import heapq
from collections.abc import Iterable, Sequence

from skdag._families.multinomial import MAX_LOGIT_COST
from skdag._linear.wilks import log_wilks
from skdag.data import Dataset
from skdag.independence._base import CITest

SHORTLIST = 3


class LogitTest(CITest):
    """A test that is far dearer for categorical variables than a linear one would be."""

    def shortlist(
        self, data: Dataset, x: int, y: int, sets: Iterable[tuple[int, ...]]
    ) -> Iterable[tuple[int, ...]]:
        """Keep the conditioning sets that leave a categorical pair the least linear association."""
        if not (data.is_categorical(x) or data.is_categorical(y)):
            return sets
        return heapq.nlargest(SHORTLIST, sets, key=lambda given: log_wilks(data, x, y, given))


def is_too_large(data: Dataset, variable: int, given: Sequence[int]) -> bool:
    """Tell whether a variable needs a logit on ``given`` that is past the limit."""
    n_coefficients = (1 + len(data.adjusters) + len(data.columns(*given))) * int(
        data.widths[variable]
    )
    return data.is_categorical(variable) and data.n_rows * n_coefficients**2 > MAX_LOGIT_COST
