"""Random numbers inside a kernel, by SplitMix64 (Steele, Lea and Flood, 2014)."""

from typing import Any

import numpy as np

from c3d.jit.compiler import inline


@inline
def next_draw(state: Any, count: int) -> tuple[Any, Any]:
    """The next state, which is a uint64, and a whole number below `count`."""
    state += np.uint64(0x9E3779B97F4A7C15)
    draw = (state ^ state >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    draw = (draw ^ draw >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return state, (draw >> np.uint64(32)) * np.uint64(count) >> np.uint64(32)
