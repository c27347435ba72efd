"""Checking what the user gives: numbers, the arguments of public functions, and class names.

Each check returns the value in its plain form, or raises an error that names it.
"""

import contextlib
import importlib
import math
import numbers
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np

from c3d.utils.arrays import Array
from c3d.utils.errors import C3DError


class InvalidValue(ValueError):
    """A value failed a check. The message says what was expected, and the caller adds the name."""


class Range(NamedTuple):
    low: float
    high: float = math.inf
    is_whole: bool = False
    includes_low: bool = True

    def __str__(self) -> str:
        number = "a whole number" if self.is_whole else "a number"
        if not self.includes_low:
            return f"{number} greater than {self.low:,} and at most {self.high:,}"
        if self.high == math.inf:
            return f"{number} of {self.low:,} or more"
        return f"{number} from {self.low:,} to {self.high:,}"

    def check(self, value: Any) -> Any:
        """Return the value as a plain int or float, or raise `InvalidValue`."""
        is_number: bool = isinstance(value, numbers.Integral if self.is_whole else numbers.Real)
        if not (is_number and self.low <= value <= self.high):
            raise InvalidValue(self)
        if value == self.low and not self.includes_low:
            raise InvalidValue(self)
        return int(value) if self.is_whole else float(value)

    def read(self, typed: Any) -> Any:
        """Like `check`, but for typed input: it accepts text, and a whole number such as `1e5`."""
        value = typed
        if isinstance(typed, str):
            with contextlib.suppress(ValueError):
                value = float(typed)
                value = int(typed)  # if this succeeds, it keeps digits that a float would lose
        if self.is_whole and isinstance(value, float) and value.is_integer():
            value = int(value)
        if self.is_whole and isinstance(value, bool):
            raise InvalidValue(self)
        return self.check(value)


def wrong(name: str, wanted: str, value: object) -> C3DError:
    return C3DError(f"{name} must be {wanted}, not {value!r:.60}")


def _within(name: str, value: Any, span: Range) -> Any:
    try:
        return span.check(value)
    except InvalidValue as wanted:
        raise wrong(name, str(wanted), value) from None


def whole(name: str, value: Any, low: int, high: float = math.inf) -> int:
    return int(_within(name, value, Range(low, high, is_whole=True)))


def real(name: str, value: Any, low: float, high: float) -> float:
    return float(_within(name, value, Range(low, high)))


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
    """A list, tuple or set as a list, and any other value as a list of one item."""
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


Base = TypeVar("Base")


def import_class(name: str, base: type[Base]) -> type[Base]:
    """`name` is `package.module.Class`."""
    module, _, attribute = name.rpartition(".")
    try:
        found = getattr(importlib.import_module(module), attribute)
    except Exception as error:  # importing runs the user's code
        raise C3DError(f"cannot import the class {name}: {error}") from error
    if not (isinstance(found, type) and issubclass(found, base)):
        raise C3DError(f"{name} is not a subclass of c3d.{base.__name__}")
    return found
