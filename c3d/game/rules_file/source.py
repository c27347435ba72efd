"""Running a rules file as Python, and reading what it defines."""

import ast
import hashlib
import traceback
from dataclasses import dataclass
from typing import Any

from c3d.support.errors import C3DError

_PARAMETERS = {
    "result": "board",
    "start": "",
    "is_legal": "board, cell",
    "play": "board, cell",
}


class _WithoutDocstrings(ast.NodeTransformer):
    def visit_Expr(self, node: ast.Expr) -> ast.AST | None:
        return None if isinstance(node.value, ast.Constant) else node


class _WithLists(ast.NodeTransformer):
    """Numba compiles a list comprehension, but not the generator in `all(x for x in y)`."""

    def visit_GeneratorExp(self, node: ast.GeneratorExp) -> ast.AST:
        self.generic_visit(node)
        return ast.copy_location(ast.ListComp(node.elt, node.generators), node)


@dataclass(frozen=True)
class Source:
    name: str  # as the user gave it
    text: str

    def _parsed(self) -> ast.Module:
        try:
            return ast.parse(self.text, self.name)
        except (SyntaxError, ValueError, RecursionError) as error:
            cause = getattr(error, "msg", error)
            raise self.error(f"it is not Python: {cause}", getattr(error, "lineno", None)) from None

    @property
    def digest(self) -> str:
        """Of its code. Comments and layout do not count."""
        code = ast.unparse(_WithoutDocstrings().visit(self._parsed()))
        return hashlib.sha256(code.encode()).hexdigest()[:16]

    def run(self, for_numba: bool = False) -> dict[str, Any]:
        """Its globals, afresh."""
        # Numba loads cached code only if it can import the module that the functions claim.
        tree, names = self._parsed(), {"__name__": __name__, "__file__": self.name}
        if for_numba:
            for function in (x for x in ast.walk(tree) if isinstance(x, ast.FunctionDef)):
                _WithLists().visit(function)
        try:
            exec(compile(tree, self.name, "exec"), names)
        except (Exception, SystemExit) as error:
            raise self.failure(error) from None
        self._check_functions(names)
        return names

    def _check_functions(self, names: dict[str, Any]) -> None:
        for name in ("shape", "result"):
            if name not in names:
                raise self.error(f"a rules file must define {name}")
        for name, parameters in _PARAMETERS.items():
            code = getattr(getattr(names.get(name), "py_func", names.get(name)), "__code__", None)
            if name in names and (not code or code.co_argcount != len(parameters.split())):
                line = code.co_firstlineno if code else None
                raise self.error(f"{name} must be a function, as in def {name}({parameters})", line)

    def error(self, message: str, line: int | None = None) -> C3DError:
        return C3DError(f"{self.name}{f', line {line}' if line else ''}: {message}")

    def failure(self, error: BaseException, circumstances: str = "") -> C3DError:
        """An exception of the file's own code, placed at the last line of it that ran."""
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == self.name]
        message = f"{type(error).__name__}: {error}{circumstances}"
        return self.error(message, lines[-1] if lines else getattr(error, "lineno", None))
