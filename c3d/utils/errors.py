"""The errors that a user can cause or fix, and helpers for wording their messages."""

import difflib
import functools
import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class C3DError(ValueError):
    """Bad input, or a run that cannot go on. The message names the cause."""


class ExternalAgentError(C3DError):
    """An external agent (the user's class or program) failed. Earlier results are still valid."""


def unknown(kind: str, name: str, choices: Iterable[str]) -> C3DError:
    """The error for an unknown name. It lists the choices, and suggests the closest one."""
    known = list(choices)
    if not known:
        return C3DError(f"unknown {kind} {name!r}: there are none")
    nearest = difflib.get_close_matches(name.lower(), known, n=1, cutoff=0.6)
    hint = f": did you mean {nearest[0]!r}?" if nearest else ""
    return C3DError(f"unknown {kind} {name!r}{hint} (choose from {', '.join(known)})")


@functools.cache
def warn_once(message: str) -> None:
    """Log each distinct warning only once. Use it for valid input that may be a mistake."""
    logging.getLogger("c3d").warning("%s", message)


@contextmanager
def error_prefix(source: object) -> Iterator[None]:
    """Put the name of a file or a key before the message of any `C3DError` raised inside."""
    try:
        yield
    except C3DError as error:
        raise C3DError(f"{source}: {error}") from None
