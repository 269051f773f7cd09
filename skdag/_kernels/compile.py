"""How kernels are compiled.

Kernels release the GIL, so that joblib's threads run them side by side. Ctrl-C waits for a
running kernel, so each call does a bounded piece of work and the outer loop stays in Python.
They allocate and return no arrays: Python hands them their scratch space.
"""

import logging
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar
from zlib import crc32

from numba import njit, typeof, types
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])

_SOURCES = crc32(b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))))
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    # Sums may be reordered, which lets them vectorise; infinities and NaN keep their meaning.
    "fastmath": {"reassoc", "contract", "nsz", "arcp"},
    "_nrt": False,  # no reference counts, which took a quarter of the sampler's time
}


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, and keep its machine code on disk."""
    return _jit_and_cache(function, no_cfunc_wrapper=True)


def subkernel(function: Function) -> Function:
    """Compile a function that only kernels call."""
    compiled = _jit(function, no_cpython_wrapper=True, no_cfunc_wrapper=True)
    # Left alone, numba compiles it again for each constant that it is called with.
    template = compiled.get_call_template
    compiled.get_call_template = lambda args, kws: template(tuple(map(types.unliteral, args)), kws)
    return compiled


def inlined(function: Function) -> Function:
    """Paste a function into its caller.

    Numba optimises a function again with each function above it, so near the top of a deep stack
    of calls every level saved shortens the first fit.
    """
    return _jit(function, inline="always")


def detached(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a large function once for all the kernels that call it.

    Calling the result with example arguments gives a pointer, which a kernel takes as an argument.
    The function has one signature, that of the first examples.
    """
    compiled = _jit_and_cache(function)
    pointers: list[Any] = []

    def pointer(*examples: Any) -> Any:
        if not pointers:
            signature = tuple(map(typeof, examples))
            compiled.compile(signature)
            pointers.append(types.CompileResultWAP(compiled.overloads[signature]))
        return pointers[0]

    return pointer


def _jit(function: Callable[..., Any], **options: Any) -> Any:
    return njit(**_OPTIONS, **options)(function)


def _jit_and_cache(function: Callable[..., Any], **options: Any) -> Any:
    # Numba notices a change to the function's own file, but not to those that it calls into. With
    # all their contents in its name, an upgrade cannot leave old machine code in use.
    function.__qualname__ += f"_{_SOURCES:08x}"
    compiled = _jit(function, **options)
    with suppress(RuntimeError):  # no writable cache folder: compile in each process instead
        compiled.enable_caching()
    return compiled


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
