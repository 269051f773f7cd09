"""Transformers for pipelines with a graph in them."""

from skdag.preprocessing._blanket import MarkovBlanketSelector
from skdag.preprocessing._residualizer import Residualizer

__all__ = ["MarkovBlanketSelector", "Residualizer"]
