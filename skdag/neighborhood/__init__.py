"""Selectors, which propose the possible neighbours of each node."""

from skdag.neighborhood._base import NeighborhoodSelector

__all__ = ["NeighborhoodSelector"]
