"""Shortening the wait for a searching agent's first move, when nothing has been compiled yet.

The network and the tree search take about equally long to compile, and Numba compiles one function
at a time. So a second process compiles the search, and leaves it in the cache on disk.
"""

import subprocess
import sys

from c3d.nets.inference import Evaluator, KernelEvaluator
from c3d.utils.machine import core_count

# The search's machine code is the same for every evaluator, and `rollouts` needs no network.
_COMPILE_SEARCH = "import sys, c3d; c3d.load_agent('rollouts:ms=1', sys.argv[1])"


def compile_on_two_cores(evaluator: Evaluator) -> None:
    """Compile the network and the search side by side, if that is needed and possible.

    Should the second process fail, this one compiles the search when it first runs.
    """
    game = evaluator.game
    needs_compiling = isinstance(evaluator, KernelEvaluator) and not evaluator.is_compiled
    if not needs_compiling or game.runs_code or core_count() < 2:
        return
    command, nowhere = [sys.executable, "-P", "-c", _COMPILE_SEARCH, str(game)], subprocess.DEVNULL
    with subprocess.Popen(command, stdin=nowhere, stdout=nowhere, stderr=nowhere) as other:
        try:
            evaluator(game.start()[None])
            other.wait()
        finally:
            other.kill()
