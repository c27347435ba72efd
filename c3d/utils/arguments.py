"""Checks on the arguments of the public functions. Each returns the value in its plain form."""

import math
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from c3d.utils.arrays import Array
from c3d.utils.errors import C3DError
from c3d.utils.spans import Span, Unfit


def wrong(name: str, wanted: str, value: object) -> C3DError:
    return C3DError(f"{name} must be {wanted}, not {value!r:.60}")


def _within(name: str, value: Any, span: Span) -> Any:
    try:
        return span.check(value)
    except Unfit as wanted:
        raise wrong(name, str(wanted), value) from None


def whole(name: str, value: Any, low: int, high: float = math.inf) -> int:
    return int(_within(name, value, Span(low, high, is_whole=True)))


def real(name: str, value: Any, low: float, high: float) -> float:
    return float(_within(name, value, Span(low, high)))


def text(name: str, value: Any) -> str:
    if not isinstance(value, str):
        raise wrong(name, "text", value)
    return value


def path(name: str, value: Any) -> str:
    found = os.fspath(value) if isinstance(value, os.PathLike) else value
    if not isinstance(found, str) or "\0" in found:
        raise wrong(name, "a name or a path", value)
    return found


def file(name: str, value: Any) -> Path:
    """The path of a file or a folder, in which `~` is the user's home."""
    return Path(os.path.expanduser(path(name, value)))


def by_name(name: str, value: Any) -> Mapping[str, Any]:
    if value is None:
        return {}
    if not isinstance(value, Mapping) or not all(isinstance(key, str) for key in value):
        raise wrong(name, "a dictionary with text for keys", value)
    return value


def several(value: Any) -> list[Any]:
    """A list of things, or one thing by itself."""
    return list(value) if isinstance(value, list | tuple | set) else [value]


def array(name: str, value: Any) -> Array:
    try:
        found = np.asarray(value)
    except ValueError:  # its rows differ in length
        raise wrong(name, "an array of numbers", value) from None
    if found.dtype.kind not in "biuf":
        raise wrong(name, "an array of numbers", value)
    return found


def generator(value: Any) -> np.random.Generator:
    if not isinstance(value, np.random.Generator):
        raise wrong("rng", "a generator, as from numpy.random.default_rng()", value)
    return value


def seeded(seed: Any) -> np.random.Generator:
    try:
        return np.random.default_rng(seed)
    except (TypeError, ValueError):
        raise wrong("seed", "a whole number of 0 or more", seed) from None
