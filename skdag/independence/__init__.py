"""Tests of conditional independence, which remove edges that the data do not need."""

from skdag.independence._base import CITest
from skdag.independence._wilks import WilksTest

__all__ = ["CITest", "WilksTest"]
