"""Telling the person at the command line what a long step is doing."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from tqdm import tqdm

QUIET_SECONDS = 3.0  # a step that ends sooner than this shows no progress line
_TICK_SECONDS = 1.0

# Only the command line turns this on, and only in its own thread, so that c3d prints nothing when
# it is used as a library.
is_shown: ContextVar[bool] = ContextVar("is_shown", default=False)


@contextmanager
def step(description: str, total: int | None = None) -> Iterator[Callable[..., object]]:
    """Show a progress line while the block runs.

    It yields a function to call after each of the `total` parts, optionally with a new description.
    The elapsed time is updated even if that function is never called.
    """
    if not is_shown.get():
        yield lambda *_: None
        return
    layout = "{desc}: {n_fmt}/{total_fmt} [{elapsed}]" if total else "{desc} [{elapsed}]"
    done, ended = 0, threading.Event()

    def advance(news: str = "") -> None:
        nonlocal done, description
        done, description = done + 1, news or description

    def tick() -> None:
        style = {"ncols": 70, "nrows": 20, "leave": False, "miniters": 0, "delay": QUIET_SECONDS}
        with tqdm(desc=description, total=total, bar_format=layout, **style) as line:  # type: ignore[call-overload]
            while not ended.wait(_TICK_SECONDS):
                line.set_description_str(description, refresh=False)
                line.update(done - line.n)

    # Steps inside this one show no line of their own.
    ticker, token = threading.Thread(target=tick, daemon=True), is_shown.set(False)
    ticker.start()
    try:
        yield advance
    finally:
        is_shown.reset(token)
        ended.set()
        ticker.join()
