"""Complete a table that has missing cells, by drawing them from a network fitted to it."""

from skdag._missing.completions import complete
from skdag._missing.discount import discount

__all__ = ["complete", "discount"]
