"""Pictures of a fitted graph. They read only the public fitted attributes."""

from skdag._plot.mixin import PlotMixin

__all__ = ["PlotMixin"]
