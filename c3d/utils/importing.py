"""Importing a class that the user has named. Nothing that only a file names may come here."""

import importlib
from typing import TypeVar

from c3d.utils.errors import C3DError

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
