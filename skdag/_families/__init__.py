"""The kinds of node, and their models."""

from skdag._families.base import Family
from skdag._families.categorical import Categorical
from skdag._families.gaussian import Gaussian
from skdag._families.intervened import Intervened, set_rows
from skdag.data import Dataset

__all__ = ["GAUSSIAN", "Family", "family_of", "gaussian_family"]

GAUSSIAN, _CATEGORICAL, _INTERVENED = Gaussian(), Categorical(), Intervened()


def family_of(data: Dataset, node: int) -> Family:
    """Return the family that a node was given, or else the plain one for its number of levels."""
    if node in data.families or data.n_levels[node]:
        return data.families.get(node, _CATEGORICAL)
    return gaussian_family(data, node)


def gaussian_family(data: Dataset, node: int) -> Family:
    """Return the family of a node's stand-in column."""
    return _INTERVENED if len(set_rows(data, node)) else GAUSSIAN
