"""What a picture of one effect shows, apart from how it is drawn."""

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np
import pandas as pd


class Dependence(NamedTuple):
    """A target's prediction at each setting of a source, and the rows around it."""

    curve: pd.DataFrame  # indexed by the source; the target's mean, or a column for each level
    places: np.ndarray  # each row's value of the source, or the number of its level in the index
    points: np.ndarray  # (n_rows, n_columns): the curve at the row, plus the row's residual
    target: str
    source_has_levels: bool
    target_has_levels: bool  # and the curve holds their probabilities
    ticks: dict[float, Hashable]  # the number that stands for each level of a rating
