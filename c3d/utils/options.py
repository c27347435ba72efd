"""The `NAME:key=value,...` notation that game specs and agent specs share."""

import re
import tomllib
from collections.abc import Callable, Mapping
from typing import Any

from c3d.utils.arguments import InvalidValue, Range, wrong
from c3d.utils.errors import C3DError, unknown

Reader = Callable[[str], Any]  # parses one option's value, or raises InvalidValue


def split_spec(spec: str) -> tuple[str, str]:
    """The name and its options. A colon before a path, as in `C:\\runs`, is part of the name."""
    found = re.fullmatch(r"(.+?):([^:/\\]*)", spec.strip(), re.DOTALL)
    return (found[1].strip(), found[2]) if found else (spec.strip(), "")


def split_rules_spec(spec: str) -> tuple[str, str]:
    """A rules file's path and its parameters. A spec that ends in `.py` is all path."""
    return (spec.strip(), "") if spec.strip().lower().endswith(".py") else split_spec(spec)


def read_options(
    name: str, text: str, readers: Mapping[str, Reader], others: Reader | None = None
) -> dict[str, Any]:
    """Parse `key=value,...`, reading each value with its key's entry in `readers`.

    `others` reads any key that `readers` lacks. Without it, such a key is an error.
    """
    options: dict[str, Any] = {}
    for item in filter(str.strip, text.split(",")):
        key, equals, value = (part.strip() for part in item.partition("="))
        key = key if others and key.lower() not in readers else key.lower()
        if not (read := readers.get(key, others)):
            raise unknown(f"{name} option", key, readers)
        if not equals:
            raise C3DError(f"{name}: {key} needs a value, as in {key}=VALUE")
        if key in options:
            raise C3DError(f"{name}: {key} is given twice")
        try:
            options[key] = read(value)
        except InvalidValue as wanted:
            raise wrong(f"{name}: {key}", str(wanted), value) from None
    return options


def number(low: float, high: float, whole: bool = False) -> Reader:
    return Range(low, high, whole).read


def parse_value(text: str) -> Any:
    """A TOML value, or else a bare string."""
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        return text.strip()


def switch(text: str) -> bool:
    if text.lower() in ("true", "yes", "on", "1"):
        return True
    if text.lower() in ("false", "no", "off", "0"):
        return False
    raise InvalidValue("true or false")
