"""Hidden factors: common causes of many nodes, fitted together with a graph."""

from skdag._hidden.factors import Factors

__all__ = ["Factors"]
