"""The processor that kernels are compiled for."""

import functools

from numba.core.registry import cpu_target


@functools.cache
def features() -> frozenset[str]:
    """By LLVM's names, such as `avx2`. They follow NUMBA_CPU_FEATURES, where that is set."""
    *_, listed = cpu_target.target_context.codegen().magic_tuple()
    return frozenset(name[1:] for name in listed.split(",") if name.startswith("+"))
