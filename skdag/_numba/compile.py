"""How kernels are compiled.

Kernels release the GIL, so that joblib's threads run them side by side. Ctrl-C waits for a
running kernel, so each call does a bounded piece of work and the outer loop stays in Python.
They allocate and return no arrays: Python hands them their scratch space. With
``NUMBA_DISABLE_JIT=1`` they run as plain Python, for a debugger.

``_nrt``, the two ``no_*_wrapper`` options, ``get_call_template``, a function's address and what
``linking`` overrides are not public in numba, which is why pyproject.toml caps its version. The
first speeds up every fit, and the options, the template and the overrides shorten the first.
"""

import gc
import logging
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar
from zlib import crc32

import numpy as np
from numba import config, njit, typeof, types
from numba.core import event
from numba.extending import intrinsic

from skdag._numba.linking import SubkernelCompiler

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "no_cfunc_wrapper": True,
    "error_model": "numpy",
    # Sums may be reordered, which lets them vectorise; infinities and NaN keep their meaning.
    "fastmath": {"reassoc", "contract", "nsz", "arcp"},
    "_nrt": False,  # no reference counts, which took a quarter of the sampler's time
}
_IS_INTERPRETED = config.DISABLE_JIT  # type: ignore[attr-defined]
_INTERPRETED: dict[int, Callable[..., float]] = {}
_ENTRY_POINTS: set[Any] = set()


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, and keep its machine code on disk."""
    return _jit_and_cache(function)


def subkernel(function: Function) -> Function:
    """Compile a function that only kernels call, without the wrappers that take time to build."""
    return _jit_for_linking(function, forceinline=False)


def inlined(function: Function) -> Function:
    """Paste a function into its caller.

    For a short function in an inner loop, which LLVM might leave as a call.
    """
    return _jit_for_linking(function, forceinline=True)


def detached(function: Callable[..., float]) -> Callable[..., int]:
    """Compile a large function once for all its callers, and only when a table needs it.

    Calling the result with example arguments gives an address for :func:`call`, which is valid in
    this process. The function has one signature, that of the first examples.
    """
    compiled = _jit_and_cache(function, no_cpython_wrapper=True)
    addresses: list[int] = []

    def address(*examples: Any) -> int:
        if _IS_INTERPRETED:
            _INTERPRETED[id(function)] = function
            return id(function)
        if not addresses:
            signature = tuple(map(typeof, examples))
            compiled.compile(signature)
            result = compiled.overloads[signature]
            addresses.append(result.library.get_pointer_to_function(result.fndesc.llvm_func_name))
        return addresses[0]

    return address


def _interpret(address: int, arguments: tuple) -> float:
    return _INTERPRETED[address](*arguments)


@intrinsic
def _jump(typing_context: Any, address: Any, arguments: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        convention, shape = context.call_conv, (types.float64, arguments.types)
        target = builder.inttoptr(values[0], convention.get_function_type(*shape).as_pointer())
        unpacked = [builder.extract_value(values[1], index) for index in range(len(arguments))]
        return convention.call_function(builder, target, *shape, unpacked)[1]

    return types.float64(types.int64, arguments), generate


# In a kernel, ``call(address, arguments)`` runs a detached function. Nothing checks that the
# arguments have the types of its examples, or that it returns a float.
call: Any = _interpret if _IS_INTERPRETED else _jump


def _jit(function: Callable[..., Any], **options: Any) -> Any:
    return njit(**_OPTIONS, **options)(function)


def _jit_for_linking(function: Callable[..., Any], **options: Any) -> Any:
    if _IS_INTERPRETED:
        return function
    compiled = _jit(function, no_cpython_wrapper=True, pipeline_class=SubkernelCompiler, **options)
    # Left alone, numba compiles it again for each constant that it is called with.
    template = compiled.get_call_template
    compiled.get_call_template = lambda args, kws: template(tuple(map(types.unliteral, args)), kws)
    return compiled


def _jit_and_cache(function: Callable[..., Any], **options: Any) -> Any:
    if _IS_INTERPRETED:  # hashes overflow on purpose, and machine code is silent about it
        return np.errstate(all="ignore")(function)
    # Numba notices a change to the function's own file, but not to those that it calls into. With
    # all their contents in its name, an upgrade cannot leave old machine code in use.
    function.__qualname__ += f"_{_checksum()}"
    try:
        compiled = _jit(function, cache=True, **options)
    except RuntimeError:  # no writable cache folder: compile in each process instead
        compiled = _jit(function, **options)
    _ENTRY_POINTS.add(compiled)
    return compiled


@cache
def _checksum() -> str:
    """Sum up the modules of this folder, and each of the package that imports from this one."""
    folder, statement = Path(__file__).parent, f"from {__name__} import".encode()
    sources = {path: path.read_bytes() for path in sorted(folder.parent.rglob("*.py"))}
    used = (text for path, text in sources.items() if path.parent == folder or statement in text)
    return f"{crc32(b''.join(used)):08x}"


@cache
def _remove_stale_code(folder: str) -> None:
    """Delete the machine code of other checksums. Numba gives each package a folder of its own."""
    for path in Path(folder).glob("*.nb[ic]"):
        if _checksum() not in path.name:
            with suppress(OSError):  # another process was quicker, or has it open
                path.unlink()


@cache
def _announce_compilation() -> None:
    logging.getLogger("skdag").warning("skdag is compiling its kernels for first use.")


class _CacheMissListener(event.Listener):
    """Numba calls this for all that it compiles in the process, other people's functions too.

    It does so under its lock. Collecting garbage among the compiler's many objects would take a
    seventh of its time, so that waits for the end of each kernel.
    """

    def on_start(self, started: event.Event) -> None:
        compiled = started.data["dispatcher"]
        if compiled in _ENTRY_POINTS:
            self._collects = gc.isenabled()
            gc.disable()
            _announce_compilation()
            if compiled.stats.cache_path:
                _remove_stale_code(compiled.stats.cache_path)

    def on_end(self, ended: event.Event) -> None:
        if ended.data["dispatcher"] in _ENTRY_POINTS and self._collects:
            gc.enable()


event.register("numba:compile", _CacheMissListener())
