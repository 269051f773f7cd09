"""From a fitted graph to effects on an outcome."""

from skdag.effects._backdoor import adjustment_set
from skdag.effects._causal import causal_effect
from skdag.effects._mediation import mediation
from skdag.effects._survival import survival_effects
from skdag.effects._total import total_effects

__all__ = ["adjustment_set", "causal_effect", "mediation", "survival_effects", "total_effects"]
