"""The base class of external agents: the user's own classes, and other programs.

Such an agent may fail, or never answer. So it is called in a thread of its own, while the calling
thread waits, enforces the timeout, and stays able to stop.
"""

import queue
import threading
import time
import weakref
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import Any, NoReturn, TypeVar

from c3d.agents.base import BuiltInAgent
from c3d.games.base import Game
from c3d.games.notation import format_view
from c3d.utils import stopping, threads
from c3d.utils.arrays import Array
from c3d.utils.errors import ExternalAgentError

Result = TypeVar("Result")
_Requests = queue.SimpleQueue[tuple[Callable[[], Any], Future[Any]] | None]


def _serve(requests: _Requests) -> None:
    """Run each request's function and put the outcome in its future, until None arrives."""
    threads.keep_to_torchs_thread_count()
    while request := requests.get():
        try:
            request[1].set_result(request[0]())
        except BaseException as error:
            request[1].set_exception(error)
        del request  # it refers to the agent, which could otherwise never be garbage collected


class ExternalAgent(BuiltInAgent):
    """An agent whose code is not c3d's. `timeout` is the seconds that one answer may take."""

    plays_one_game = False  # whether a match should give it one game at a time, and not a batch

    def __init__(self, name: str, game: Game, timeout: float) -> None:
        super().__init__(game)
        self.name, self._timeout = name, timeout
        self._awaited: tuple[float, Array] | None = None  # when the wait began, and for which board
        self._failure: ExternalAgentError | None = None  # once set, every request raises it
        self._requests: _Requests = queue.SimpleQueue()
        # A daemon thread, since Python waits at exit for a ThreadPoolExecutor's threads, even if
        # they are stuck.
        threading.Thread(target=_serve, args=(self._requests,), daemon=True).start()
        weakref.finalize(self, self._requests.put, None)

    def close(self) -> None:
        """End any process that the agent has started."""

    def _fault(self, what: str, board: Array) -> ExternalAgentError:
        return ExternalAgentError(
            f"{self.name} {what}, in the position {format_view(self.game.layout, board)}"
        )

    def _give_up(self, failure: ExternalAgentError) -> NoReturn:
        self._failure = self._failure or failure
        self.close()
        raise self._failure

    def _awaiting(self, board: Array) -> None:
        """Restart the timeout. The `work` given to `_watch` calls this before each answer."""
        self._awaited = time.monotonic(), board

    def _watch(self, work: Callable[[], Result]) -> Result:
        """Run `work` in the agent's thread and return its result, unless an answer times out."""

        def timed_work() -> Result:
            if self._failure:
                raise self._failure
            try:
                return work()
            finally:
                self._awaited = None

        answer: Future[Result] = Future()
        self._requests.put((timed_work, answer))
        while wait([answer], stopping.WATCH_SECONDS).not_done:
            stopping.check()
            if (awaited := self._awaited) and time.monotonic() - awaited[0] > self._timeout:
                limit = f"{self._timeout:g} seconds (the option timeout sets this limit)"
                self._give_up(self._fault(f"gave no answer within {limit}", awaited[1]))
        return answer.result()
