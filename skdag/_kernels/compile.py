"""How kernels are compiled.

Kernels release the GIL, so that joblib's threads run them side by side. Ctrl-C waits for a
running kernel, so each call does a bounded piece of work and the outer loop stays in Python.
"""

import logging
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from numba import njit
from numba.core import event
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered, which lets them vectorise; infinities and NaN keep their meaning.
_OPTIONS = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract", "nsz", "arcp"},
    "no_cfunc_wrapper": True,
}


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, and keep its machine code on disk."""
    compiled = njit(**_OPTIONS, _nrt=True)(function)
    with suppress(RuntimeError):  # no writable cache folder: compile in each process instead
        compiled.enable_caching()
    return compiled


def subkernel(function: Function) -> Function:
    """Compile a function that only kernels call, and that allocates and returns no array.

    It then needs no reference counts, which would cost more than most of these functions do.
    """
    return register_jitable(**_OPTIONS, _nrt=False)(function)


class _CompilationNotice(event.Listener):
    """Tell the user, once, why the first fit is slow."""

    given = False

    def on_start(self, started: event.Event) -> None:
        if not self.given and started.data["dispatcher"].__module__.startswith(__package__):
            self.given = True
            logging.getLogger("skdag").warning("skdag is compiling its kernels for first use.")

    def on_end(self, ended: event.Event) -> None:
        pass


event.register("numba:compile", _CompilationNotice())
