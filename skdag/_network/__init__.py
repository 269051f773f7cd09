"""A graph with a fitted model for each node: it scores rows, draws rows and fills holes."""

from skdag._network.mixture import Mixture
from skdag._network.network import Network

__all__ = ["Mixture", "Network"]
