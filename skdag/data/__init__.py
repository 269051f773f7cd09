"""The encoded table that selectors, tests and searches work on."""

from skdag.data._dataset import Dataset
from skdag.data._sample import Sample

__all__ = ["Dataset", "Sample"]
