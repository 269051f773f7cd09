"""Complete a table that has missing cells, by drawing them from a network fitted to it."""

from skdag._missing.completions import complete

__all__ = ["complete"]
