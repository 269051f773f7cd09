"""Pairs of nodes that share a hidden cause.

The model is a bow-free acyclic path diagram (Brito and Pearl, 2002): two nodes are unrelated,
joined by an arrow, or *siblings*, whose errors are correlated.
"""

from skdag._confounding.averaging import DiagramChains
from skdag._confounding.signs import NEGLIGIBLE, Signs, look_for_signs
from skdag._confounding.slots import open_slots

__all__ = ["NEGLIGIBLE", "DiagramChains", "Signs", "look_for_signs", "open_slots"]
