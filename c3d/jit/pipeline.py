"""Kernels and helpers that cost little to compile. Nothing here changes what they compute.

Left to itself, Numba makes a copy of a function for each integer type and each constant that it is
called with. It optimises each copy, with all its callees, and turns it into machine code that is
never run, since the caller takes in a copy of its own. That is most of the wait at a first start.
"""

from typing import Any

from llvmlite import binding
from numba import types
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.registry import CPUDispatcher


class _Library(JITCodeLibrary):
    """LLVM code that is optimised once and lightly. Our hot loops are unrolled by hand."""

    def _passes(self) -> Any:
        options = binding.create_pipeline_tuning_options(speed_level=2)
        options.loop_vectorization = True
        options.slp_vectorization = options.loop_unrolling = options.loop_interleaving = False
        return binding.create_pass_builder(self._codegen._tm, options)

    def _optimize_functions(self, module: Any) -> None:
        """Just enough to shrink Numba's code before it is copied into its callers."""
        module.data_layout = self._codegen._data_layout
        for function in module.functions:
            if not function.is_declaration:
                tidying = binding.create_new_function_pass_manager()
                tidying.add_sroa_pass()
                tidying.add_instruction_combine_pass()
                tidying.add_simplify_cfg_pass()
                tidying.run(function, self._passes())

    def _optimize_final_module(self) -> None:
        passes = self._passes()
        passes.getModulePassManager().run(self._final_module, passes)


class KernelCompiler(Compiler):
    def compile_extra(self, function: Any) -> Any:
        self.state.library = _Library(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        return super().compile_extra(function)


class _Unoptimised(_Library):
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

    def __init__(self, function: Any, options: dict[str, Any]) -> None:
        super().__init__(function, options)
        self.helpers: dict[type, Any] = {}

    def get_call_template(self, arguments: Any, keywords: Any) -> Any:
        chosen = self.helpers[arguments[0].instance_class]
        template = chosen.get_call_template(arguments, keywords)
        self.overloads.update(chosen.overloads)
        return template


def _widened(kind: Any) -> Any:
    kind = types.unliteral(kind)
    return types.int64 if isinstance(kind, types.Integer) and kind.bitwidth < 64 else kind
