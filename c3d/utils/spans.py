"""The one check of a number, for a function's argument, a spec's option or a config's key."""

import contextlib
import math
import numbers
from typing import Any, NamedTuple


class Unfit(ValueError):
    """A value is not what was wanted. The message is what was, and the caller adds the name."""


class Span(NamedTuple):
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
        """The value as a plain int or float."""
        is_number: bool = isinstance(value, numbers.Integral if self.is_whole else numbers.Real)
        if not (is_number and self.low <= value <= self.high):
            raise Unfit(self)
        if value == self.low and not self.includes_low:
            raise Unfit(self)
        return int(value) if self.is_whole else float(value)

    def read(self, typed: Any) -> Any:
        """`check`, for what a person has written: it may be text, and a count may be `1e5`."""
        value = typed
        if isinstance(typed, str):
            with contextlib.suppress(ValueError):
                value = float(typed)
                value = int(typed)  # which keeps every digit
        if self.is_whole and isinstance(value, float) and value.is_integer():
            value = int(value)
        if self.is_whole and isinstance(value, bool):
            raise Unfit(self)
        return self.check(value)
