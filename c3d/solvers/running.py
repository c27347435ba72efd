"""Running a search's kernel, on a budget of nodes or against the clock."""

import math
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass
from typing import Any

import numpy as np

from c3d.solvers.memory import HALT, NODES_LEFT, UNLIMITED, new_memory
from c3d.utils import stopping
from c3d.utils.arrays import Array

QUICK_NODES = 300_000  # a smaller search ends so soon that it need not be interruptible
_MOST_TABLE_BITS = 21  # 32 MB
_TABLE_BITS_OVER_NODES = 6  # the table holds what about 64 searches find


@dataclass(frozen=True)
class Analysis:
    utilities: Array  # [actions] each move's utility; UNKNOWN if it is illegal or not known
    depth: int
    exact: bool

    @property
    def utility(self) -> int:
        return int(self.utilities.max())


class Searcher:
    """The base class of the solvers. It keeps its transposition table from one call to the next.

    Only one thread may use it at a time. Boards hold 1 for the side to move, and must be
    unfinished.
    """

    def __init__(self, actions: int, nodes: int) -> None:
        """`nodes` is a typical search's budget. A small table fits the CPU cache, so is faster."""
        table_bits = min(nodes.bit_length() + _TABLE_BITS_OVER_NODES, _MOST_TABLE_BITS)
        self._memory = new_memory(actions, table_bits)
        self._thread = ThreadPoolExecutor(1)

    def forget(self) -> None:
        """Empty the table."""
        self._memory.transpositions.view(np.uint8).fill(0)

    def _run(
        self,
        deadline: float,
        search: Callable[..., None],
        *arguments: Any,
        is_quick: bool,
        nodes: int = UNLIMITED,
    ) -> bool:
        """Run a kernel, halting it at the deadline or on Ctrl-C; return whether it finished.

        A kernel can check neither the clock nor signals. So a slow one runs in a second thread,
        while this thread checks both and sets the HALT flag.
        """
        budget = self._memory.budget
        budget[NODES_LEFT], budget[HALT] = nodes, 0
        stopping.check()
        if is_quick and deadline == math.inf:
            search(*arguments)
            return True
        running = self._thread.submit(search, *arguments)
        try:
            while not running.done() and (left := deadline - time.perf_counter()) > 0:
                wait([running], min(left, stopping.WATCH_SECONDS))
                stopping.check()
            return running.done()
        finally:
            budget[HALT] = 1
            running.result()
            budget[HALT] = 0
