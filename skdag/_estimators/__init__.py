"""The estimators."""

from skdag._estimators.bootstrap import BootstrapDAG
from skdag._estimators.mixed import MixedDAG
from skdag._estimators.surrogate import SurrogateInterventionDAG

__all__ = ["BootstrapDAG", "MixedDAG", "SurrogateInterventionDAG"]
