"""A rules file's text with its parameters: running it as Python, and hashing its code."""

import ast
import hashlib
import traceback
from dataclasses import dataclass, replace
from typing import Any

from c3d.utils.arguments import InvalidValue
from c3d.utils.errors import C3DError
from c3d.utils.options import parse_value, read_options

_FOR_DISPLAY = ("grid", "pieces", "score")
_QUOTES = ("'", '"', '"""', "'''")  # in the order in which `ast.unparse` prefers them


def plain(value: Any) -> Any:
    """Unwrap a function that the user has compiled with Numba. Other values are unchanged."""
    return getattr(value, "py_func", value)


class _ForHashing(ast.NodeTransformer):
    """Drops docstrings, and writes f-strings the same way in every version of Python.

    Most versions of `ast.unparse` enclose an f-string in a kind of quote that appears nowhere
    inside it. Some releases of Python 3.12 and 3.13 consider only the text outside its braces.
    `heeds_braces` chooses the first behaviour if True, and the second if False.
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


def names_read(node: ast.AST) -> set[str]:
    return {x.id for x in ast.walk(node) if isinstance(x, ast.Name) and isinstance(x.ctx, ast.Load)}


def _without_display(tree: ast.Module) -> ast.Module:
    """Drop the definitions that only affect how the game is drawn.

    They are left out of the hash, so that changing them does not invalidate a trained agent.
    """
    unused = set(_FOR_DISPLAY) - names_read(tree)

    def is_for_display(statement: ast.stmt) -> bool:
        if isinstance(statement, ast.Assign):
            return all(isinstance(x, ast.Name) and x.id in unused for x in statement.targets)
        return isinstance(statement, ast.FunctionDef) and statement.name in unused

    return ast.Module([x for x in tree.body if not is_for_display(x)], [])


def _top_level_numbers(tree: ast.Module) -> dict[str, ast.expr]:
    """Map each name that the top level sets to a plain number to the node of its first such number.

    These are the names that a spec can set, as in `go.py:size=9`.
    """
    found: dict[str, ast.expr] = {}
    for statement in tree.body:
        if isinstance(statement, ast.Assign):
            pairs = [(target, statement.value) for target in statement.targets]
        elif isinstance(statement, ast.AnnAssign) and statement.value:
            pairs = [(statement.target, statement.value)]
        else:
            continue
        for target, value in pairs:  # the list grows, to handle `WIDTH, HEIGHT = 7, 6`
            if isinstance(target, ast.Tuple) and isinstance(value, ast.Tuple):
                pairs += zip(target.elts, value.elts, strict=False)
            elif isinstance(target, ast.Name) and _is_number(value):
                found.setdefault(target.id, value)
    return found


def _is_number(node: ast.expr) -> bool:
    if isinstance(node, ast.UnaryOp):
        return _is_number(node.operand)
    if isinstance(node, ast.BinOp):
        return _is_number(node.left) and _is_number(node.right)
    return isinstance(node, ast.Constant) and isinstance(node.value, int | float)


def _read_number(text: str) -> float:
    value = parse_value(text.lower())
    if not (isinstance(value, int | float) and abs(value) < 2**63):
        raise InvalidValue("a number, or true or false")
    return value


class _Replacing(ast.NodeTransformer):
    def __init__(self, values: dict[ast.expr, float]) -> None:
        self._values = values

    def visit(self, node: ast.AST) -> Any:
        if isinstance(node, ast.expr) and node in self._values:
            number = ast.parse(repr(self._values[node]), mode="eval").body
            for part in ast.walk(number):
                ast.copy_location(part, node)
            return number
        return self.generic_visit(node)


@dataclass(frozen=True)
class RulesSource:
    name: str  # as the user gave it
    text: str
    parameters: tuple[tuple[str, float], ...] = ()  # new values for its top-level numbers

    @property
    def spec(self) -> str:
        given = ",".join(f"{name.lower()}={value}".lower() for name, value in self.parameters)
        return f"{self.name}:{given}".removesuffix(":")

    def with_parameters(self, text: str) -> "RulesSource":
        """A copy with the parameters in `text`, such as `size=9,komi=5.5`. Names ignore case."""
        names = _top_level_numbers(self.parsed())
        readers = {name.lower(): _read_number for name in names}
        given = read_options(self.name, text, readers)
        for key in given:
            if len(alike := [name for name in names if name.lower() == key]) > 1:
                raise self.error(
                    f"{' and '.join(alike)} differ only in case, so neither can be set"
                )
        chosen = ((name, given[name.lower()]) for name in names if name.lower() in given)
        return replace(self, parameters=tuple(chosen))

    def parsed(self) -> ast.Module:
        try:
            tree = ast.parse(self.text, self.name)
        except (SyntaxError, ValueError, RecursionError) as error:
            cause = getattr(error, "msg", error)
            raise self.error(f"it is not Python: {cause}", getattr(error, "lineno", None)) from None
        numbers, values = _top_level_numbers(tree), dict(self.parameters)
        _Replacing({numbers[name]: value for name, value in values.items()}).visit(tree)
        return tree

    @property
    def digests(self) -> tuple[str, ...]:
        """Hashes of the file's code, which ignore comments and formatting.

        The first is the one to store, and also ignores the definitions that only affect drawing.
        The others are the hashes that an earlier c3d may have stored, depending on its Python
        version.
        """
        trees = [
            (_without_display(self.parsed()), True),
            (self.parsed(), True),
            (self.parsed(), False),
        ]
        spellings = (ast.unparse(_ForHashing(heeds).visit(tree)) for tree, heeds in trees)
        hashes = (hashlib.sha256(code.encode()).hexdigest()[:16] for code in spellings)
        return tuple(dict.fromkeys(hashes))

    def run(self) -> dict[str, Any]:
        """Run the file in a new namespace, and return its globals."""
        # Numba loads cached code only if it can import the module that a function's `__module__`
        # names, so the file borrows this module's name.
        tree, names = self.parsed(), {"__name__": __name__, "__file__": self.name}
        try:
            exec(compile(tree, self.name, "exec"), names)
        except (Exception, SystemExit) as error:
            raise self.failure(error) from None
        return names

    def error(self, message: str, line: int | None = None) -> C3DError:
        return C3DError(f"{self.name}{f', line {line}' if line else ''}: {message}")

    def failure(self, error: BaseException, circumstances: str = "") -> C3DError:
        """Convert an exception from the file's code to an error at its last line that ran."""
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == self.name]
        message = f"{type(error).__name__}: {error}{circumstances}"
        return self.error(message, lines[-1] if lines else getattr(error, "lineno", None))
