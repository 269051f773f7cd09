"""Complete a table that has missing cells, by drawing them from a network fitted to it."""

from skdag._missing.augmentation import complete, complete_with_terms, impute, n_completions
from skdag._missing.shrinkage import shrunken_mean
from skdag._missing.unseen import UnseenPairs

__all__ = [
    "UnseenPairs",
    "complete",
    "complete_with_terms",
    "impute",
    "n_completions",
    "shrunken_mean",
]
