"""Tests of conditional independence, which remove edges that the data do not need."""

from skdag.independence._base import CITest

__all__ = ["CITest"]
