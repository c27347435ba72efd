"""Stopping long work promptly, whichever thread it runs in."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_request: ContextVar[threading.Event | None] = ContextVar("request", default=None)


class Stopped(KeyboardInterrupt):
    """Raised by `check` once a stop has been asked for."""


@contextmanager
def stop_on(request: threading.Event) -> Iterator[None]:
    """Within this block, in this thread, `check` raises once `request` is set."""
    token = _request.set(request)
    try:
        yield
    finally:
        _request.reset(token)


def check() -> None:
    """Long loops call this wherever it is safe to give up."""
    request = _request.get()
    if request is not None and request.is_set():
        raise Stopped
