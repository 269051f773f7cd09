"""The kinds of node, and their models."""

from skdag._families.base import Family
from skdag._families.categorical import Categorical
from skdag._families.gaussian import Gaussian
from skdag.data import Dataset

__all__ = ["GAUSSIAN", "Family", "family_of"]

GAUSSIAN, _CATEGORICAL = Gaussian(), Categorical()


def family_of(data: Dataset, node: int) -> Family:
    """Return the family that a node was given, or else the plain one for its number of levels."""
    return data.families.get(node) or (_CATEGORICAL if data.n_levels[node] else GAUSSIAN)
