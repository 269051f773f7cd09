"""Simulated tables whose true graph is known."""

from skdag.datasets._eqtl import make_eqtl_dag
from skdag.datasets._mixed import make_mixed_dag
from skdag.datasets._screen import make_screen

__all__ = ["make_eqtl_dag", "make_mixed_dag", "make_screen"]
