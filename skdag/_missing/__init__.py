"""Complete a table that has missing cells, by drawing them from a network fitted to it."""

from skdag._missing.augmentation import Completions, for_predictions, impute
from skdag._missing.shrinkage import shrunken_mean
from skdag._missing.unseen import UnseenPairs

__all__ = ["Completions", "UnseenPairs", "for_predictions", "impute", "shrunken_mean"]
