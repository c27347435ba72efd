"""Changes to Numba's compiler that make it faster. They do not change what a function computes.

By default, Numba compiles a separate copy of a function for each integer type and each constant
that it is called with. It optimises each copy, with all its callees, and turns it into machine
code. For a helper that code never runs, because each caller links in a copy of its own. This was
most of the wait at a first start. So here a helper is compiled for as few types as possible, and
only as far as LLVM code, and each kernel is optimised once as a whole.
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
        """Run a few cheap passes, to shrink each function before it is copied into its callers."""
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
    """A helper's LLVM code, which is optimised only as part of each kernel that links it in."""

    def _optimize_final_module(self) -> None:
        """Do nothing, since the kernel that calls this helper will optimise it."""

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _StopAtLLVM(Compiler):
    def compile_extra(self, function: Any) -> Any:
        self.state.library = _Unoptimised(self.state.targetctx.codegen(), function.__qualname__)
        self.state.flags.no_compile = True
        return super().compile_extra(function)


class NotForPython(CPUDispatcher):
    """A function whose machine code Python cannot call. Such a call runs it as plain Python."""

    def __call__(self, *arguments: Any) -> Any:
        return self.py_func(*arguments)


class Helper(NotForPython):
    def __init__(self, function: Any, options: dict[str, Any]) -> None:
        super().__init__(function, targetoptions=options, pipeline_class=_StopAtLLVM)

    def get_call_template(self, arguments: Any, keywords: Any) -> Any:
        # Widening the argument types leaves one compiled copy. That also makes recursion safe,
        # since several copies that call each other crash when they are loaded from the cache.
        return super().get_call_template(tuple(map(_widened, arguments)), keywords)

    def add_overload(self, compiled: Any) -> None:
        # Numba looks a function up by its entry point. A helper has no machine code and so no entry
        # point, and its descriptor serves as the key instead.
        compiled = compiled._replace(entry_point=compiled.fndesc)
        self.targetctx.insert_user_function(compiled.fndesc, compiled.fndesc, [compiled.library])
        self.overloads[tuple(compiled.signature.args)] = compiled


class Choice(Helper):
    """An `interface`: a call compiles the helper registered for its first argument's class."""

    def __init__(self, function: Any, options: dict[str, Any]) -> None:
        super().__init__(function, options)
        self.helpers: dict[type, Any] = {}

    def get_call_template(self, arguments: Any, keywords: Any) -> Any:
        chosen = self.helpers[arguments[0].instance_class]
        template = chosen.get_call_template(arguments, keywords)
        self.overloads.update(chosen.overloads)
        return template


def _widened(kind: Any) -> Any:
    """Turn a constant's type into its plain type, and any narrow integer type into int64."""
    kind = types.unliteral(kind)
    return types.int64 if isinstance(kind, types.Integer) and kind.bitwidth < 64 else kind
