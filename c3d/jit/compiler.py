"""How Python functions become machine code, through Numba.

A *kernel* is called from Python. A *helper* is compiled into the kernels that call it. Nothing is
compiled until a kernel is first called, so each command pays only for what it uses.
"""

import functools
import gc
import logging
from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba.core import event
from numba.core.registry import CPUDispatcher
from tqdm import tqdm

from c3d.jit.cache import KernelCache
from c3d.jit.pipeline import Choice, Helper, KernelCompiler, NotForPython

F = TypeVar("F", bound=Callable[..., Any])

_OPTIONS: dict[str, Any] = {
    "nopython": True,
    # Kernels never allocate: callers pass outputs in. That lets us drop reference counting,
    # which is most of the cost of a call with a tuple of arrays.
    "_nrt": False,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}
_HELPER_OPTIONS = _OPTIONS | {"no_cpython_wrapper": True}


def _cached(function: F, dispatcher_class: Any, options: dict[str, Any]) -> F:
    dispatcher = dispatcher_class(function, targetoptions=options, pipeline_class=KernelCompiler)
    dispatcher._cache = KernelCache(f"{function.__module__}.{function.__qualname__}")
    return cast(F, dispatcher)


def kernel(function: F) -> F:
    """A kernel releases the GIL, so threads can run kernels side by side."""
    return _cached(function, CPUDispatcher, _OPTIONS | {"nogil": True})


def closure_kernel(function: F) -> F:
    """A kernel that is called only through `linking.bind`.

    It has no code for converting its arguments from Python, which is slow to compile.
    """
    return _cached(function, NotForPython, _HELPER_OPTIONS)


def has_machine_code(compiled: Any) -> bool:
    """Whether this kernel has been compiled, by this process or by one that cached it."""
    return bool(compiled.overloads or compiled._cache.has_files())


def helper(function: F) -> F:
    """A function for kernels to call. Called from Python, it runs as plain Python."""
    return cast(F, Helper(function, _HELPER_OPTIONS))


def inline(function: F) -> F:
    """A helper that is inlined into each caller, because it is tiny or is called very often."""
    return cast(F, Helper(function, _HELPER_OPTIONS | {"forceinline": True}))


def interface(function: F) -> F:
    """Declare a helper that has several implementations, each registered with `implements`.

    The class of its first argument, a named tuple, selects the implementation. That happens at
    compile time, so the other implementations are not compiled at all.
    """
    return cast(F, Choice(function, _HELPER_OPTIONS))


def implements(choice: Callable[..., Any], *classes: type) -> Callable[[F], F]:
    """Register a helper as the implementation of an `interface` for these named tuple classes."""

    def register(function: F) -> F:
        cast(Choice, choice).helpers.update(dict.fromkeys(classes, function))
        return function

    return register


class _Progress(event.Listener):
    """Tells the user that kernels are being compiled, and on a terminal shows which function."""

    def __init__(self) -> None:
        self._depth = self._compiled = 0
        self._line: Any = None

    def on_start(self, started: Any) -> None:
        function = started.data["dispatcher"].py_func
        if not function.__module__.startswith("c3d."):
            return
        if not self._depth:
            _announce()
            self._line = tqdm(
                initial=self._compiled,
                bar_format="Compiling: {n} functions done, now {desc}",
                ncols=70,  # tqdm shows nothing on a terminal that reports no size
                nrows=20,
                leave=False,
                disable=None,
            )
        self._depth += 1
        self._line.set_description_str(function.__name__)

    def on_end(self, ended: Any) -> None:
        if not ended.data["dispatcher"].py_func.__module__.startswith("c3d."):
            return
        self._depth -= 1
        self._compiled += 1
        self._line.update()
        if not self._depth:
            self._line.close()


@functools.cache
def _announce() -> None:
    logging.getLogger("c3d").info("First use: compiling kernels, which later starts will reuse.")


class _NoCollections(event.Listener):
    """Pauses the garbage collector while Numba compiles, where it takes a tenth of the time."""

    def __init__(self) -> None:
        self._were_enabled: list[bool] = []  # one for each function that is being compiled

    def on_start(self, started: Any) -> None:
        self._were_enabled.append(gc.isenabled())
        gc.disable()

    def on_end(self, ended: Any) -> None:
        if self._were_enabled.pop():
            gc.enable()


event.register("numba:compile", _Progress())
event.register("numba:compile", _NoCollections())
