"""Tests of conditional independence, which remove edges that the data do not need."""

from skdag.independence._base import CITest
from skdag.independence._fisher import FisherZTest
from skdag.independence._likelihood_ratio import LikelihoodRatioTest
from skdag.independence._permutation import PermutationTest

__all__ = ["CITest", "FisherZTest", "LikelihoodRatioTest", "PermutationTest"]
