"""Helpers that cost little to compile. Nothing here changes what they compute.

Left to itself, Numba makes a copy of a function for each integer type and each constant that it is
called with. It optimises each copy, with all its callees, and turns it into machine code that is
never run, since the caller takes in a copy of its own. That is most of the wait at a first start.
"""

from collections.abc import Mapping
from typing import Any

from numba import types
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.registry import CPUDispatcher


class _Unoptimised(JITCodeLibrary):
    """LLVM code that is only linked. The kernel that takes it in is optimised as a whole."""

    def _optimize_final_module(self) -> None:
        """Left to the kernel."""

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _StopAtLLVM(Compiler):
    def compile_extra(self, function: Any) -> Any:
        self.state.library = _Unoptimised(self.state.targetctx.codegen(), function.__qualname__)
        self.state.flags.no_compile = True
        return super().compile_extra(function)


class Helper(CPUDispatcher):
    def __init__(self, function: Any, options: dict[str, Any]) -> None:
        super().__init__(function, targetoptions=options, pipeline_class=_StopAtLLVM)

    def __call__(self, *arguments: Any) -> Any:
        return self.py_func(*arguments)

    def get_call_template(self, arguments: Any, keywords: Any) -> Any:
        # One copy also makes recursion safe: copies that call each other crash when cached.
        return super().get_call_template(tuple(map(_widened, arguments)), keywords)

    def add_overload(self, compiled: Any) -> None:
        # Callers find a function by its entry point, and with no machine code there is none.
        compiled = compiled._replace(entry_point=compiled.fndesc)
        self.targetctx.insert_user_function(compiled.fndesc, compiled.fndesc, [compiled.library])
        self.overloads[tuple(compiled.signature.args)] = compiled


class Choice(Helper):
    """Compiles one of several helpers in its place, by the class of the first argument."""

    def __init__(self, helpers: Mapping[type, Any]) -> None:
        first = next(iter(helpers.values()))
        super().__init__(first.py_func, first.targetoptions)
        self._helpers = helpers

    def get_call_template(self, arguments: Any, keywords: Any) -> Any:
        chosen = self._helpers[arguments[0].instance_class]
        template = chosen.get_call_template(arguments, keywords)
        self.overloads.update(chosen.overloads)
        return template


def _widened(kind: Any) -> Any:
    kind = types.unliteral(kind)
    return types.int64 if isinstance(kind, types.Integer) and kind.bitwidth < 64 else kind
