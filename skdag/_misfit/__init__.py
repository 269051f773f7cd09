"""Check the node models, and say what a search should doubt where they fail.

Most of what a likelihood says about a direction comes from its assumptions: that noise has one
shape and one spread whatever the parents are. Where those fail, the better likelihood is that of
the direction which hides the failure better, and more rows only make it surer.
"""

from skdag._misfit.checks import CHECKED_ROWS, Misfit, check_nodes
from skdag._misfit.doubts import find_doubts

__all__ = ["CHECKED_ROWS", "Misfit", "check_nodes", "find_doubts"]
