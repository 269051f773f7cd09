"""Complete a table that has missing cells, by drawing them from a network fitted to it."""

from skdag._missing.augmentation import Completions, impute
from skdag._missing.shrinkage import shrunken_mean
from skdag._missing.unseen import UnseenPairs

__all__ = ["Completions", "UnseenPairs", "impute", "shrunken_mean"]
