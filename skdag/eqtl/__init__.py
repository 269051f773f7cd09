"""Find instruments for genes."""

from skdag.eqtl._cis import cis_instruments

__all__ = ["cis_instruments"]
