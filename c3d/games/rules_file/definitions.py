"""Reading what a rules file defines, and checking it against what c3d expects.

A file may use a name such as `score` or `grid` for a purpose of its own. So a definition that does
not have the expected form is an error only if the file itself never reads it.
"""

import ast
import difflib
import inspect
import math
import numbers
import re
from collections.abc import Callable
from types import FunctionType
from typing import Annotated, Any, Self, TypeVar, cast

import numpy as np
from pydantic import model_validator

from c3d.games.rules_file.source import RulesSource, names_read, plain
from c3d.games.symmetry import Shape
from c3d.utils import limits
from c3d.utils.arguments import InvalidValue
from c3d.utils.errors import C3DError, warn_once
from c3d.utils.schema import Schema, whole

# Each function that c3d calls, with its parameters. All but `start` may also take `state`.
_PARAMETERS = {
    "result": ("board",),
    "start": (),
    "is_legal": ("board", "cell"),
    "play": ("board", "move"),
    "moves": ("board",),
    "score": ("board",),
}
_VALUES = ("groups", "symmetries", "buttons", "variables", "pieces", "grid", "swap_signs")
_COMPILED = ("result", "is_legal", "play", "moves")
_GRIDS = ("square", "hex", "points")
_LIKENESS = 0.75  # how similar a name must be to one of c3d's, to count as a misspelling
# A button cannot have one of these names, which are commands at the prompt of `c3d play`.
_RESERVED_WORDS = ("undo", "u", "hint", "h", "save", "quit", "q", "exit", "help")
_MOST_PIECE_CHARACTERS = 4

Value = TypeVar("Value")
Size = Annotated[int, whole(1, limits.CELLS)]


class BoardShape(Schema):
    shape: tuple[Size, Size, Size]

    @model_validator(mode="after")
    def _has_few_enough_cells(self) -> Self:
        if not 2 <= (cells := math.prod(self.shape)) <= limits.CELLS:
            raise ValueError(f"shape must give from 2 to {limits.CELLS} cells, not {cells:,}")
        return self


class Definitions:
    """What a rules file defines, found by running it once. `names` holds its globals."""

    def __init__(self, source: RulesSource) -> None:
        self.source, self.names = source, source.run()
        self._tree = source.parsed()
        self._used = names_read(self._tree)
        self._lines = {x.id: x.lineno for x in ast.walk(self._tree) if isinstance(x, ast.Name)}
        self._lines |= {x.name: x.lineno for x in self._tree.body if isinstance(x, ast.FunctionDef)}
        self._check_spelling()
        self._check_answers_are_not_text()
        for name in ("shape", "result"):
            if name not in self.names:
                raise source.error(f"a rules file must define {name}")
        # Maps the name of each function that c3d calls to whether that function takes `state`.
        self.takes_state = {name: self._takes_state(name) for name in self._functions_for_c3d()}
        self.shape = self._shape()
        self.buttons: tuple[str, ...] = self._optional("buttons", _buttons, ())
        self.variables: tuple[tuple[str, int], ...] = self._optional("variables", _variables, ())
        self.swap_signs = self._optional("swap_signs", _switch, True)
        self.pieces: dict[int, str] = self._optional("pieces", _pieces, {})
        self.grid = self._optional("grid", _grid, "square")
        self.description = ast.get_docstring(self._tree) or ""
        if not self.has_state:
            if self.variables and "variables" not in self._used:
                raise self.error_at(
                    "variables", "no function takes state, which holds the variables"
                )
            self.variables = ()

    @property
    def compiled(self) -> list[str]:
        """The names of the functions that define the rules. They and their callees are compiled."""
        return [name for name in _COMPILED if name in self.takes_state]

    @property
    def lister(self) -> str:
        """The name of the function that says which moves are legal."""
        return "moves" if "moves" in self.takes_state else "is_legal"

    @property
    def has_state(self) -> bool:
        return any(self.takes_state.values())

    def uses(self, name: str) -> bool:
        """Whether the file's own code reads this name."""
        return name in self._used

    def function(self, name: str) -> FunctionType:
        return cast(FunctionType, plain(self.names[name]))

    def error_at(self, name: str, message: str) -> C3DError:
        """An error that gives the line of this name in the file."""
        return self.source.error(message, self._lines.get(name))

    def cell_lists(self, name: str) -> list[list[Any]] | None:
        if name not in self.names:
            return None
        try:
            return [np.ravel(list(each)).tolist() for each in self.names[name]]
        except (TypeError, ValueError):
            raise self.source.error(f"{name} must be a list of lists of cells") from None

    def _shape(self) -> Shape:
        sizes = np.ravel(np.array(self.names["shape"], object)).tolist()
        if not 1 <= len(sizes) <= 3:
            raise self.source.error("shape must be one, two or three sizes, as in shape = (8, 8)")
        return BoardShape.read({"shape": [*sizes, 1, 1][:3]}, self.source.name).shape

    def _optional(self, name: str, read: Callable[[Any], Value], default: Value) -> Value:
        try:
            return read(self.names[name]) if name in self.names else default
        except InvalidValue as wanted:
            if name in self._used:
                return default
            raise self.error_at(name, f"{name} must be {wanted}") from None

    def _functions_for_c3d(self) -> list[str]:
        found = [name for name in _PARAMETERS if name in self.names]
        if "score" in self._used and not self._has_usual_parameters("score"):
            found = [name for name in found if name != "score"]
        if "moves" in found:
            is_generator = inspect.isgeneratorfunction(plain(self.names["moves"]))
            if "moves" not in self._used and not is_generator:
                raise self.error_at("moves", "moves must be a function that yields each legal move")
            leaves_it_to_is_legal = "is_legal" in found and "is_legal" not in self._used
            is_helper = "moves" in self._used and (
                leaves_it_to_is_legal or not (is_generator and self._has_usual_parameters("moves"))
            )
            if leaves_it_to_is_legal and not is_helper:
                raise self.error_at("is_legal", "define either moves or is_legal, not both")
            found = [name for name in found if name != ("moves" if is_helper else "is_legal")]
        return found

    def _has_usual_parameters(self, name: str) -> bool:
        if not isinstance(function := plain(self.names.get(name)), FunctionType):
            return False
        given = function.__code__.co_varnames[: function.__code__.co_argcount]
        return len(given) - (given[-1:] == ("state",)) == len(_PARAMETERS[name])

    def _takes_state(self, name: str) -> bool:
        function, usual = self.function(name), _PARAMETERS[name]
        wanted = f"def {name}({', '.join(usual)})"
        if not isinstance(function, FunctionType):
            raise self.source.error(f"{name} must be a function, as in {wanted}")
        if self._has_usual_parameters(name) and (usual or not function.__code__.co_argcount):
            return function.__code__.co_argcount > len(usual)
        count = function.__code__.co_argcount
        message = f"{name} has {count} parameter{'s' * (count != 1)}, but must be {wanted}"
        message += ", with perhaps a last one named state" * bool(usual)
        message += ". A move of several parts is one tuple" * (name == "play" and count > 2)
        raise self.error_at(name, message)

    def _check_answers_are_not_text(self) -> None:
        """The compiler's own message for this mistake is of no help."""
        advice = {
            "moves": "yield numbers: a button's is the number of cells plus its index in buttons",
            "result": "return None or a number, which is positive if the side to move has won",
        }
        for function in self._tree.body:
            if not (isinstance(function, ast.FunctionDef) and function.name in advice):
                continue
            for node in ast.walk(function):
                if isinstance(node, ast.Return | ast.Yield):
                    parts = node.value.elts if isinstance(node.value, ast.Tuple) else [node.value]
                    if any(isinstance(x, ast.Constant) and isinstance(x.value, str) for x in parts):
                        message = f"{function.name} must {advice[function.name]}"
                        raise self.source.error(message, node.lineno)

    def _check_spelling(self) -> None:
        """Report names that the file defines but never uses: they may be misspellings of c3d's."""
        for name in sorted(
            self._lines.keys() & self.names.keys() - self._used - {*_PARAMETERS, *_VALUES}
        ):
            value = plain(self.names[name])
            is_function = isinstance(value, FunctionType)
            if not (is_function or hasattr(value, "__len__") or isinstance(value, bool)):
                continue
            missing = [x for x in (_PARAMETERS if is_function else _VALUES) if x not in self.names]
            if is_function:
                given = value.__code__.co_varnames[: value.__code__.co_argcount]
                count = len(given) - ("state" in given)
                missing = [x for x in missing if len(_PARAMETERS[x]) == count]
            for meant in difflib.get_close_matches(name.lower(), missing, 1, _LIKENESS):
                doubt = self.error_at(name, f"nothing uses {name}: did you mean {meant}?")
                if meant in ("result", "start", "is_legal", "play", "groups", "symmetries"):
                    raise doubt
                # Only a warning, since older rules files predate this name and must still load.
                warn_once(str(doubt))
                break
            else:
                if is_function:
                    ours = ", ".join(_PARAMETERS)
                    warn_once(str(self.error_at(name, f"nothing calls {name}; c3d calls {ours}.")))


def _buttons(given: Any) -> tuple[str, ...]:
    names = [given] if isinstance(given, str) else given
    wanted = f'a list of up to {limits.BUTTONS} different names, as in buttons = ["pass"]'
    if not (isinstance(names, list | tuple) and all(isinstance(x, str) for x in names)):
        raise InvalidValue(wanted)
    if len({x.lower() for x in names}) < len(names) or len(names) > limits.BUTTONS:
        raise InvalidValue(wanted)
    for name in names:
        is_a_word = re.fullmatch(r"[^\W\d][\w ]{0,30}\w|[^\W\d]", name)
        if (
            not is_a_word
            or re.fullmatch(r"[a-z]\d+", name.lower())
            or name.lower() in _RESERVED_WORDS
        ):
            raise InvalidValue(
                f"words that begin with a letter, and are neither a cell nor a command such as "
                f"undo, unlike {name[:40]!r}"
            )
    return tuple(names)


def _variables(given: Any) -> tuple[tuple[str, int], ...]:
    wanted = (
        f"a dictionary of up to {limits.VARIABLES} names, each with a first value from -127 to 127"
    )
    if not isinstance(given, dict) or len(given) > limits.VARIABLES:
        raise InvalidValue(f'{wanted}, as in variables = {{"passes": 0}}')
    for name, value in given.items():
        if not (isinstance(name, str) and name.isidentifier() and is_entry(value)):
            raise InvalidValue(f"{wanted}, unlike {name!r:.40}: {value!r:.40}")
        if name == "side" or name.startswith("_"):
            raise InvalidValue(f"named otherwise than {name}, which is c3d's")
    if len(set(map(str.lower, given))) < len(given):
        raise InvalidValue("named so that they differ in more than upper and lower case")
    return tuple((name, int(value)) for name, value in given.items())


def is_entry(value: Any) -> bool:
    """Whether the value is a number that a position can hold."""
    return isinstance(value, numbers.Real | np.bool) and value in range(-127, 128)


def _switch(given: Any) -> bool:
    if not isinstance(given, int) or given not in (0, 1):
        raise InvalidValue("True or False")
    return bool(given)


def _pieces(given: Any) -> dict[int, str]:
    is_sound = isinstance(given, dict) and all(
        is_entry(value) and isinstance(text, str) and len(text) <= _MOST_PIECE_CHARACTERS
        for value, text in given.items()
    )
    if not is_sound or not all(text.isprintable() for text in given.values()):
        raise InvalidValue(
            f"a dictionary from values to text of up to {_MOST_PIECE_CHARACTERS} characters, as in "
            'pieces = {2: "K", -2: "k"}'
        )
    return {int(value): text for value, text in given.items()}


def _grid(given: Any) -> str:
    if not isinstance(given, str) or given.lower() not in _GRIDS:
        raise InvalidValue(", ".join(f'"{x}"' for x in _GRIDS[:-1]) + f' or "{_GRIDS[-1]}"')
    return given.lower()
