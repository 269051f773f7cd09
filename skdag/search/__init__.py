"""Searches, which find a graph and the probability of each arrow."""

from skdag.search._base import Problem, Search, Structure

__all__ = ["Problem", "Search", "Structure"]
