"""Running a rules file as Python, and reading what it defines."""

import ast
import difflib
import hashlib
import traceback
from dataclasses import dataclass
from types import FunctionType
from typing import Any

from c3d.utils.errors import C3DError, warn_once

_PARAMETERS = {
    "result": "board",
    "start": "",
    "is_legal": "board, cell",
    "play": "board, cell",
}
_LISTS = ("groups", "symmetries")
_QUOTES = ("'", '"', '"""', "'''")  # in the order in which `ast.unparse` prefers them
_LIKENESS = 0.75  # of a misspelt name


def plain(value: Any) -> Any:
    """The function itself, if the user has applied Numba to it."""
    return getattr(value, "py_func", value)


class _ForHashing(ast.NodeTransformer):
    """It drops docstrings, and spells f-strings one way whichever Python this is.

    Most versions of `ast.unparse` put an f-string in quotes that are nowhere within it. Some
    releases of Python 3.12 and 3.13 heed only the text outside its braces.
    """

    def __init__(self, heeds_braces: bool) -> None:
        self._heeds_braces = heeds_braces

    def visit_Expr(self, node: ast.Expr) -> ast.AST | None:
        return None if isinstance(node.value, ast.Constant) else self.generic_visit(node)

    def visit_JoinedStr(self, node: ast.JoinedStr) -> ast.AST:
        for part in node.values:
            if isinstance(part, ast.FormattedValue):
                part.value = self.visit(part.value)
        text = ast.unparse(node).removeprefix("f")
        width = 3 if text.startswith(_QUOTES[2:]) else 1
        inside = text[width:-width]
        outside_braces = "".join(str(x.value) for x in node.values if isinstance(x, ast.Constant))
        heeded = inside if self._heeds_braces else outside_braces
        quote = next((x for x in _QUOTES if x not in heeded and x[0] != heeded[-1:]), text[:width])
        return ast.Name(f"f{quote}{inside}{quote}")


@dataclass(frozen=True)
class RulesSource:
    name: str  # as the user gave it
    text: str

    def parsed(self) -> ast.Module:
        try:
            return ast.parse(self.text, self.name)
        except (SyntaxError, ValueError, RecursionError) as error:
            cause = getattr(error, "msg", error)
            raise self.error(f"it is not Python: {cause}", getattr(error, "lineno", None)) from None

    @property
    def digests(self) -> tuple[str, ...]:
        """Of its code, in which comments and layout do not count. The first is the one to store,
        and the other is what an earlier c3d may have stored under another version of Python.
        """
        spellings = (ast.unparse(_ForHashing(x).visit(self.parsed())) for x in (True, False))
        return tuple(hashlib.sha256(code.encode()).hexdigest()[:16] for code in spellings)

    def run(self) -> dict[str, Any]:
        """Its globals, afresh."""
        # Numba loads cached code only if it can import the module that the functions claim.
        tree, names = self.parsed(), {"__name__": __name__, "__file__": self.name}
        try:
            exec(compile(tree, self.name, "exec"), names)
        except (Exception, SystemExit) as error:
            raise self.failure(error) from None
        self._check_spelling(tree, names)
        self._check_functions(names)
        return names

    def _check_spelling(self, tree: ast.Module, names: dict[str, Any]) -> None:
        """What the file defines and never uses was probably meant for us."""
        every_name = [x for x in ast.walk(tree) if isinstance(x, ast.Name)]
        used = {x.id for x in every_name if isinstance(x.ctx, ast.Load)}
        lines = {x.id: x.lineno for x in every_name}
        lines |= {x.name: x.lineno for x in tree.body if isinstance(x, ast.FunctionDef)}
        for name in sorted(lines.keys() & names.keys() - used - {*_PARAMETERS, *_LISTS}):
            is_function = isinstance(plain(names[name]), FunctionType)
            if not (is_function or hasattr(names[name], "__len__")):
                continue
            missing = [x for x in (_PARAMETERS if is_function else _LISTS) if x not in names]
            if is_function:
                count = plain(names[name]).__code__.co_argcount
                missing = [x for x in missing if len(_PARAMETERS[x].split()) == count]
            for meant in difflib.get_close_matches(name.lower(), missing, 1, _LIKENESS):
                raise self.error(f"nothing uses {name}: did you mean {meant}?", lines[name])
            if is_function:
                ours = ", ".join(_PARAMETERS)
                warn_once(str(self.error(f"nothing calls {name}; c3d calls {ours}.", lines[name])))

    def _check_functions(self, names: dict[str, Any]) -> None:
        for name in ("shape", "result"):
            if name not in names:
                raise self.error(f"a rules file must define {name}")
        for name in filter(names.__contains__, _PARAMETERS):
            function, wanted = plain(names[name]), f"def {name}({_PARAMETERS[name]})"
            if not isinstance(function, FunctionType):
                raise self.error(f"{name} must be a function, as in {wanted}")
            if (count := function.__code__.co_argcount) != len(_PARAMETERS[name].split()):
                message = f"{name} has {count} parameter{'s' * (count != 1)}, but must be {wanted}"
                message += ", since a move is one cell" * (count > 2 and "cell" in wanted)
                raise self.error(message, function.__code__.co_firstlineno)

    def error(self, message: str, line: int | None = None) -> C3DError:
        return C3DError(f"{self.name}{f', line {line}' if line else ''}: {message}")

    def failure(self, error: BaseException, circumstances: str = "") -> C3DError:
        """An exception of the file's own code, placed at the last line of it that ran."""
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == self.name]
        message = f"{type(error).__name__}: {error}{circumstances}"
        return self.error(message, lines[-1] if lines else getattr(error, "lineno", None))
