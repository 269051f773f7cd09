"""Searches, which find a graph and the probability of each arrow."""

from skdag.search._base import Problem, Search, Structure
from skdag.search._fixed import FixedGraph
from skdag.search._hill_climbing import HillClimbing
from skdag.search._meek import MeekRules
from skdag.search._order.search import OrderSearch
from skdag.search._sequential import SequentialAveraging

__all__ = [
    "FixedGraph",
    "HillClimbing",
    "MeekRules",
    "OrderSearch",
    "Problem",
    "Search",
    "SequentialAveraging",
    "Structure",
]
