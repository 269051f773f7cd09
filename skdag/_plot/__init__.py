"""Pictures of a fitted graph."""

from skdag._plot.mixin import PlotMixin

__all__ = ["PlotMixin"]
