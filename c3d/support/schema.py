"""Checked records for what people write by hand: forgiving of form, exact about mistakes."""

from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, model_validator

from c3d.support.errors import C3DError, unknown


def _lower(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _count(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("must be a whole number")
    if isinstance(value, str) and "e" in value.lower():
        try:
            return float(value)  # as in "1e5"
        except ValueError:
            pass
    return value


Lowered = BeforeValidator(_lower)
Count = Annotated[int, BeforeValidator(_count)]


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

    @classmethod
    def read(cls, given: Any, source: str) -> Self:
        """Check `given`; an error names the source, the key and the cause."""
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            first = error.errors()[0]
            cause = first["msg"].removeprefix("Value error, ")
            if first["type"] not in ("value_error", "missing"):
                cause += f", not {first['input']!r:.60}"
            key = ".".join(map(str, first["loc"]))
            raise C3DError(": ".join(filter(None, (source, key, cause)))) from None

    @model_validator(mode="wrap")
    @classmethod
    def _check_keys(cls, given: Any, validate: Any) -> Any:
        if isinstance(given, dict):
            given = plain_keys(given)
            if strange := [key for key in given if key not in cls.model_fields]:
                raise unknown("key", strange[0], cls.model_fields)
        return validate(given)
