"""The encoded table that selectors, tests and searches work on."""

from skdag.data._dataset import Dataset

__all__ = ["Dataset"]
