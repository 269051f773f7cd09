"""Causal graphs from mixed tables and eQTL data, in the scikit-learn style."""

from skdag._estimators import BootstrapDAG, MixedDAG, SurrogateInterventionDAG
from skdag._knowledge import Knowledge

__all__ = ["BootstrapDAG", "Knowledge", "MixedDAG", "SurrogateInterventionDAG"]
