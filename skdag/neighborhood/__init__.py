"""Selectors, which propose the possible neighbours of each node."""

from skdag.neighborhood._base import NeighborhoodSelector
from skdag.neighborhood._penalized import LassoSelector, LogPenaltySelector
from skdag.neighborhood._screening import ScreeningSelector

__all__ = ["LassoSelector", "LogPenaltySelector", "NeighborhoodSelector", "ScreeningSelector"]
