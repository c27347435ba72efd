"""Stopping long work promptly, on request or at a deadline, whichever thread it runs in."""

import math
import signal
import sys
import threading
import time
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import FIRST_EXCEPTION, Future, wait
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

_request: ContextVar[threading.Event | None] = ContextVar("request", default=None)
_deadline: ContextVar[float] = ContextVar("deadline", default=math.inf)
WATCH_SECONDS = 0.05  # between a waiting thread's calls of `check`


class Stopped(KeyboardInterrupt):
    """Raised by `check` once a stop has been asked for."""


class OutOfTime(Exception):
    """Raised by `check` once the deadline has passed."""


@contextmanager
def stop_on(request: threading.Event) -> Iterator[None]:
    """Within this block, in this thread, `check` raises once `request` is set."""
    token = _request.set(request)
    try:
        yield
    finally:
        _request.reset(token)


@contextmanager
def within(seconds: float) -> Iterator[None]:
    """Within this block, in this thread, `check` raises once `seconds` have passed."""
    token = _deadline.set(time.monotonic() + seconds)
    try:
        yield
    finally:
        _deadline.reset(token)


def end_signals() -> set[signal.Signals]:
    """The signals that ask this process to end. Only the main thread can handle any."""
    if threading.current_thread() is not threading.main_thread():
        return set()
    # Windows has no SIGHUP, and under nohup it is to be ignored.
    if sys.platform == "win32" or signal.getsignal(signal.SIGHUP) == signal.SIG_IGN:
        return {signal.SIGINT, signal.SIGTERM}
    return {signal.SIGINT, signal.SIGTERM, signal.SIGHUP}


@contextmanager
def handling_end_signals(handler: Callable[..., None] | signal.Handlers) -> Iterator[None]:
    before = {number: signal.signal(number, handler) for number in end_signals()}
    try:
        yield
    finally:
        for number, earlier in before.items():
            signal.signal(number, earlier)


def has_deadline() -> bool:
    return _deadline.get() < math.inf


def is_out_of_time() -> bool:
    return time.monotonic() > _deadline.get()


def check_request() -> None:
    request = _request.get()
    if request is not None and request.is_set():
        raise Stopped


def check() -> None:
    """Raise if a stop was requested or time is up. Long loops call it where stopping is safe."""
    check_request()
    if is_out_of_time():
        raise OutOfTime


def wait_for(futures: Collection["Future[Any]"]) -> None:
    """Wait until all the futures are done. If one fails, raise its error at once."""
    while True:
        done, running = wait(futures, WATCH_SECONDS, FIRST_EXCEPTION)
        for future in done:
            future.result()
        if not running:
            return
        check()
