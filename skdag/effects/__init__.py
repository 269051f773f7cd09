"""From a fitted graph to effects on an outcome."""

from skdag.effects._mediation import mediation
from skdag.effects._survival import survival_effects
from skdag.effects._total import total_effects

__all__ = ["mediation", "survival_effects", "total_effects"]
