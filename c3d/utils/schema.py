"""Pydantic models for hand-written input, such as configs.

Keys may be in any case and use `-` or `_`. An error names the key and says what was expected.
"""

from typing import Any, ClassVar, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, model_validator

from c3d.utils.arguments import InvalidValue, Range, wrong
from c3d.utils.errors import C3DError, unknown


def _lower(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


Lowered = BeforeValidator(_lower)


def whole(low: int, high: int) -> BeforeValidator:
    return BeforeValidator(Range(low, high, is_whole=True).read)


def real(low: float, high: float) -> BeforeValidator:
    return BeforeValidator(Range(low, high).read)


def positive(high: float) -> BeforeValidator:
    return BeforeValidator(Range(0, high, includes_low=False).read)


def plain_key(key: str) -> str:
    return key.strip().lower().replace("-", "_")


def plain_keys(given: dict[str, Any]) -> dict[str, Any]:
    plain: dict[str, Any] = {}
    for key, value in given.items():
        if plain_key(key) in plain:
            raise C3DError(f"{plain_key(key)} is given twice, in different spellings")
        plain[plain_key(key)] = value
    return plain


class Schema(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)
    # Keys that are taken out before validation. The error for a mistyped key suggests them too.
    keys_read_earlier: ClassVar[tuple[str, ...]] = ()

    @classmethod
    def read(cls, given: Any, source: str) -> Self:
        """Check `given`; an error names the source, the key and the cause."""
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            first = error.errors()[0]
            cause = first["msg"].removeprefix("Value error, ")
            if isinstance(first.get("ctx", {}).get("error"), InvalidValue):
                cause = str(wrong("it", cause, first["input"]))
            elif first["type"] not in ("value_error", "missing"):
                cause += f", not {first['input']!r:.60}"
            key = ".".join(map(str, first["loc"]))
            raise C3DError(": ".join(filter(None, (source, key, cause)))) from None

    @model_validator(mode="wrap")
    @classmethod
    def _check_keys(cls, given: Any, validate: Any) -> Any:
        if isinstance(given, dict):
            given = plain_keys(given)
            if strange := [key for key in given if key not in cls.model_fields]:
                raise unknown("key", strange[0], [*cls.model_fields, *cls.keys_read_earlier])
        return validate(given)
