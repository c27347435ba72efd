"""Rewriting the syntax tree of the rules, so that the compiled code behaves as Python does.

Without this, compiled code would hang in an endless loop, overflow the stack in endless recursion,
read an unset variable as 0, and index `.flat` with no bounds check. Numba also supports generators
only in part. Each transformer here deals with one or more of these problems.

In this file a *turn* is one iteration of a loop. The names that are added to the rules begin with
`_c3d_`, so that they cannot clash with the file's own.
"""

import ast
import collections
import time
from collections.abc import Iterable, Iterator
from types import CodeType, FunctionType
from typing import Any

from c3d.games.rules_file.constants import SEQUENCES
from c3d.games.rules_file.definitions import Definitions
from c3d.games.rules_file.dependencies import Dependencies, is_data, nested_code
from c3d.games.rules_file.source import RulesSource, plain
from c3d.utils import limits

# A call to a function is aborted after this many loop iterations, or after about this many seconds.
_MOST_TURNS, _MOST_SECONDS = 20_000_000, 5
_TURNS_BETWEEN_CLOCK_READS = 256  # reading the clock is slow
_SECOND_SHIFT, _TICKS_SHIFT = 32, 40
_MOST_DEPTH = 900  # Python's own limit is 1,000, with the callers' frames


class EndlessLoop(Exception):
    def __str__(self) -> str:
        return "this loop does not end"


def whole_seconds() -> int:
    return int(time.time())


def count_turn(state: int) -> int:
    """Count one loop iteration, and raise `EndlessLoop` if the call has gone on for too long.

    `state` packs three numbers into one integer. From the low bits up, they are the iterations so
    far, the clock's second when it was last read, and how many readings found a new second. Time is
    measured by that last count, so a machine that sleeps for an hour adds only one second.
    """
    state += 1
    if state % _TURNS_BETWEEN_CLOCK_READS:
        return state
    turns, second = state % (1 << _SECOND_SHIFT), whole_seconds() % 256
    ticks = (state >> _TICKS_SHIFT) + (second != (state >> _SECOND_SHIFT) % 256)
    if turns > _MOST_TURNS or ticks > _MOST_SECONDS:
        raise EndlessLoop
    return turns + (second << _SECOND_SHIFT) + (ticks << _TICKS_SHIFT)


def check_depth(depth: int) -> None:
    if depth > _MOST_DEPTH:
        raise RecursionError


def if_set(is_set: bool, value: Any) -> Any:
    if not is_set:
        raise UnboundLocalError
    return value


def _call(function: str, *arguments: ast.expr) -> ast.Call:
    return ast.Call(ast.Name(function, ast.Load()), list(arguments), [])


def _placed(statement: ast.stmt, place: ast.AST) -> ast.stmt:
    for node in ast.walk(statement):
        ast.copy_location(node, place)
    return statement


def _assignment(name: str, value: ast.expr, place: ast.AST) -> ast.stmt:
    return _placed(ast.Assign([ast.Name(name, ast.Store())], value), place)


def _stored_in(*nodes: ast.AST) -> set[str]:
    every = (x for node in nodes for x in ast.walk(node))
    return {x.id for x in every if isinstance(x, ast.Name) and isinstance(x.ctx, ast.Store)}


def _own_variables(scope: ast.AST) -> set[str]:
    """The variables that a scope assigns, outside its nested functions and comprehensions."""
    found = set()
    for node in ast.iter_child_nodes(scope):
        if isinstance(node, ast.Name):
            found |= _stored_in(node)
        elif not isinstance(node, ast.FunctionDef | ast.Lambda | ast.comprehension):
            found |= _own_variables(node)
    return found


class _CountingTurns(ast.NodeTransformer):
    """Gives each function a counter, which every loop passes to `count_turn` at each iteration."""

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        self.generic_visit(node)
        node.body.insert(0, _assignment("_c3d_turns", ast.Constant(0), node))
        return node

    def visit_While(self, node: ast.While | ast.For) -> ast.AST:
        self.generic_visit(node)
        counted = _call("_c3d_count_turn", ast.Name("_c3d_turns", ast.Load()))
        node.body.insert(0, _assignment("_c3d_turns", counted, node))
        if isinstance(node, ast.While):  # Numba cannot compile a loop that has no way out at all
            node.body.insert(1, _placed(ast.parse("assert _c3d_turns").body[0], node))
        return node

    visit_For = visit_While


class _GeneratorsToLists(ast.NodeTransformer):
    """Turns a generator function into one that returns a list of everything it would yield."""

    def __init__(self) -> None:
        self._yields = False  # whether the function being visited is a generator

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        outer, self._yields = (
            self._yields,
            any(isinstance(x, ast.Yield | ast.YieldFrom) for x in _own_nodes(node)),
        )
        self.generic_visit(node)
        if self._yields:
            node.body = [
                *_parsed("_c3d_items = []", node),
                *node.body,
                *_parsed("return _c3d_items", node),
            ]
        self._yields = outer
        return node

    def visit_Return(self, node: ast.Return) -> Any:
        return _parsed("return _c3d_items", node) if self._yields else self.generic_visit(node)

    def visit_Expr(self, node: ast.Expr) -> Any:
        self.generic_visit(node)
        if not isinstance(given := node.value, ast.Yield | ast.YieldFrom):
            return node
        is_one = isinstance(given, ast.Yield)
        # A Numba list holds items of one type, so `_c3d_widened` converts every integer to int64.
        head, *rest = _parsed(
            ("_c3d_item = 0\n" if is_one else "for _c3d_item in 0: pass\n")
            + "_c3d_items.append(_c3d_widened(_c3d_item))\n"
            + f"assert len(_c3d_items) <= {limits.LEGAL_MOVES}",
            node,
        )
        if isinstance(head, ast.For):
            head.iter, head.body = given.value or head.iter, rest
            return head
        assert isinstance(head, ast.Assign)
        head.value = given.value or head.value
        return [head, *rest]

    def visit_Call(self, node: ast.Call) -> ast.AST:
        """Rewrite `next(moves(board), None)` to take the first item of the returned list."""
        self.generic_visit(node)
        if isinstance(node.func, ast.Name) and node.func.id == "next" and node.args:
            made = node.args[0]
            is_iter = isinstance(made, ast.Call) and ast.unparse(made.func) == "iter"
            if isinstance(made, ast.Call | ast.GeneratorExp) and not is_iter:
                if len(node.args) == 1:
                    return ast.copy_location(ast.Subscript(made, ast.Constant(0), ast.Load()), node)
                node.func.id = "_c3d_first_or"
        return node


def first_or(items: list[Any], default: Any) -> Any:
    return items[0] if len(items) else default


def _own_nodes(scope: ast.AST) -> Iterator[ast.AST]:
    """The nodes within a scope, apart from those of nested functions."""
    for node in ast.iter_child_nodes(scope):
        if not isinstance(node, ast.FunctionDef | ast.Lambda):
            yield node
            yield from _own_nodes(node)


def _parsed(code: str, place: ast.AST) -> list[ast.stmt]:
    return [_placed(statement, place) for statement in ast.parse(code).body]


class _CountingDepth(ast.NodeTransformer):
    """Gives each recursive function a depth parameter, which it checks and passes on plus 1."""

    def __init__(self, recursive: list[FunctionType], names: dict[str, Any]) -> None:
        self._lines = {function.__code__.co_firstlineno for function in recursive}
        self._callees = {name for name, x in names.items() if any(plain(x) is y for y in recursive)}

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        if min([node.lineno, *(x.lineno for x in node.decorator_list)]) not in self._lines:
            return self.generic_visit(node)
        depth = ast.Name("_c3d_depth", ast.Load())
        for call in (x for x in ast.walk(node) if isinstance(x, ast.Call)):
            if isinstance(call.func, ast.Name) and call.func.id in self._callees:
                call.keywords.append(
                    ast.keyword("_c3d_depth", ast.BinOp(depth, ast.Add(), ast.Constant(1)))
                )
        node.args.args.append(ast.arg("_c3d_depth"))
        node.args.defaults.append(ast.Constant(0))
        node.body.insert(0, ast.Expr(_call("_c3d_check_depth", depth)))
        return node


class _CheckingUnset(ast.NodeTransformer):
    """Rewrites one function so that reading an unset variable raises an error, as in Python.

    Each variable that may be unset where it is read gets a flag, `_c3d_has_NAME`. Assignments set
    the flag, and those reads check it.
    """

    def __init__(self, function: ast.FunctionDef) -> None:
        parameters = {x.arg for x in ast.walk(function.args) if isinstance(x, ast.arg)}
        self._needs_flag: set[str] = set()
        # The variables that may be unset at the current statement. A variable that is assigned in a
        # way that `_with_flags` does not track, such as by `:=`, is never checked.
        self._unset = _own_variables(function) - parameters
        for node in ast.walk(function):
            if isinstance(node, ast.NamedExpr | ast.Match | ast.With):
                self._unset -= _stored_in(node)
            elif isinstance(node, ast.Nonlocal):
                self._unset -= set(node.names)
        self._statements(function.body)
        function.body = self._with_flags(function.body)
        function.body[:0] = (self._flag(x, False, function) for x in sorted(self._needs_flag))

    def _statements(self, body: list[ast.stmt]) -> None:
        for statement in body:
            if isinstance(statement, ast.If):
                statement.test = self.visit(statement.test)
                self._unset = self._branch(statement.body) | self._branch(statement.orelse)
            elif isinstance(statement, ast.For):
                statement.iter = self.visit(statement.iter)
                self._branch(statement.body, _stored_in(statement.target))
                self._branch(statement.orelse)
            elif isinstance(statement, ast.While):
                statement.test = self.visit(statement.test)
                self._branch(statement.body)
                self._branch(statement.orelse)
            elif isinstance(statement, ast.Try):
                for body in (statement.body, *(x.body for x in statement.handlers)):
                    self._branch(body)
                self._branch(statement.orelse + statement.finalbody)
            elif isinstance(statement, ast.AugAssign):
                self.generic_visit(statement)
                if isinstance(statement.target, ast.Name) and statement.target.id in self._unset:
                    statement.value = self._checked(statement.target.id, statement.value)
            elif not isinstance(statement, ast.FunctionDef):  # it is rewritten separately
                self.generic_visit(statement)
                if isinstance(statement, ast.Assign):
                    self._unset -= _stored_in(*statement.targets)
                elif isinstance(statement, ast.Return | ast.Raise | ast.Break | ast.Continue):
                    self._unset = set()

    def _branch(self, body: list[ast.stmt], given: Iterable[str] = ()) -> set[str]:
        """Visit statements that may not run. Return the variables that may be unset after them."""
        before, self._unset = self._unset, self._unset - set(given)
        self._statements(body)
        after, self._unset = self._unset, before
        return after

    def visit_ListComp(self, node: ast.ListComp) -> ast.AST:
        before = self._unset
        self._unset = before - _stored_in(*(x.target for x in node.generators))
        self.generic_visit(node)
        self._unset = before
        return node

    def visit_Lambda(self, node: ast.Lambda) -> ast.AST:
        return node

    def visit_Name(self, node: ast.Name) -> ast.AST:
        may_be_unset = isinstance(node.ctx, ast.Load) and node.id in self._unset
        return self._checked(node.id, node) if may_be_unset else node

    def _checked(self, name: str, value: ast.expr) -> ast.expr:
        self._needs_flag.add(name)
        return ast.copy_location(
            _call("_c3d_if_set", ast.Name(f"_c3d_has_{name}", ast.Load()), value), value
        )

    def _flag(self, name: str, is_set: bool, place: ast.AST) -> ast.stmt:
        return _assignment(f"_c3d_has_{name}", ast.Constant(is_set), place)

    def _with_flags(self, body: list[ast.stmt]) -> list[ast.stmt]:
        """After each assignment to a variable that has a flag, add a statement that sets it."""
        flagged = []
        for statement in body:
            is_own = not isinstance(statement, ast.FunctionDef)
            for part in (statement, *getattr(statement, "handlers", ())) if is_own else ():
                for field in filter(vars(part).get, ("body", "orelse", "finalbody")):
                    setattr(part, field, self._with_flags(getattr(part, field)))
            targets = list(getattr(statement, "targets", ()))
            if isinstance(statement, ast.For | ast.AnnAssign) and getattr(statement, "value", True):
                targets.append(statement.target)
            flags = [
                self._flag(x, True, statement)
                for x in sorted(_stored_in(*targets) & self._needs_flag)
            ]
            if isinstance(statement, ast.For):
                statement.body[:0], flags = flags, []
            flagged += [statement, *flags]
        return flagged


class _ForNumba(ast.NodeTransformer):
    """Rewrites what Numba cannot compile, or would compile unsafely, in one outermost function.

    It evaluates constant attributes and operations on constant lists ahead of time, replaces
    `.flat` by a form with bounds checks, and turns generator expressions into list comprehensions.
    """

    def __init__(self, function: ast.AST, names: dict[str, Any]) -> None:
        parameters = {x.arg for x in ast.walk(function) if isinstance(x, ast.arg)}
        self._locals, self._names = _stored_in(function) | parameters, names

    def _is_constant(self, node: ast.AST) -> bool:
        parts = list(ast.walk(node))
        names = {x.id for x in parts if isinstance(x, ast.Name)}
        has_call = any(isinstance(x, ast.Call | ast.comprehension) for x in parts)
        return bool(names) and not has_call and names <= self._names.keys() - self._locals

    def _value(self, node: ast.expr) -> Any:
        expression = ast.fix_missing_locations(ast.Expression(node))
        try:
            return eval(compile(expression, "", "eval"), self._names)
        except Exception:  # leave the expression in place, to fail only if it is reached
            return NotImplemented

    def _folded(self, node: ast.expr) -> ast.AST:
        if not (self._is_constant(node) and is_data(value := self._value(node))):
            return node
        self._names[name := f"_c3d_constant_{len(self._names)}"] = value
        return ast.copy_location(ast.Name(name, ast.Load()), node)

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        if isinstance(node.ctx, ast.Load) and (folded := self._folded(node)) is not node:
            return folded
        self.generic_visit(node)
        return (
            ast.copy_location(_call("_c3d_flat", node.value), node) if node.attr == "flat" else node
        )

    def visit_Subscript(self, node: ast.Subscript) -> ast.AST:
        """Rewrite a read of `x.flat[i]` as `x.ravel()[i]`, which works for any array.

        `ravel` may return a copy, so an assignment cannot be rewritten in this way.
        """
        array = node.value
        if (
            isinstance(node.ctx, ast.Load)
            and isinstance(array, ast.Attribute)
            and array.attr == "flat"
        ):
            ravel = ast.Call(ast.Attribute(array.value, "ravel", ast.Load()), [], [])
            node.value = ast.copy_location(ravel, array)
        return self.generic_visit(node)

    def visit_For(self, node: ast.For | ast.comprehension) -> ast.AST:
        """Keep a loop over `.flat`: it stays in bounds, and works on non-contiguous arrays too."""
        given = node.iter
        self.generic_visit(node)
        if isinstance(given, ast.Attribute) and given.attr == "flat":
            node.iter = given
        return node

    visit_comprehension = visit_For

    def visit_BinOp(self, node: ast.BinOp | ast.Compare) -> ast.AST:
        self.generic_visit(node)
        operands = [x for x in ast.iter_child_nodes(node) if isinstance(x, ast.expr)]
        has_list = any(
            self._is_constant(x) and isinstance(self._value(x), SEQUENCES) for x in operands
        )
        return self._folded(node) if has_list else node

    visit_Compare = visit_BinOp

    def visit_GeneratorExp(self, node: ast.GeneratorExp) -> ast.AST:
        """Numba compiles a list comprehension, but not the generator in `all(x for x in y)`."""
        self.generic_visit(node)
        return ast.copy_location(ast.ListComp(node.elt, node.generators), node)


def _outermost_functions(node: ast.AST) -> Iterable[ast.FunctionDef | ast.Lambda]:
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.FunctionDef | ast.Lambda):
            yield child
        else:
            yield from _outermost_functions(child)


def _replace_code(source: RulesSource, tree: ast.Module, functions: Iterable[FunctionType]) -> None:
    """Give the functions their rewritten code, without running the file's top level again."""
    by_place: dict[tuple[int, str], list[CodeType]] = collections.defaultdict(list)
    for code in nested_code(compile(ast.fix_missing_locations(tree), source.name, "exec")):
        by_place[code.co_firstlineno, code.co_qualname].append(code)
    for function in functions:
        old = function.__code__
        # Two lambdas on one line cannot be told apart, so they keep their code.
        if len(found := by_place[old.co_firstlineno, old.co_qualname]) == 1:
            if found[0].co_argcount > old.co_argcount:
                function.__defaults__ = (*(function.__defaults__ or ()), 0)
            function.__code__ = found[0]


def rewrite_for_python(file: Definitions) -> None:
    """Add only the check for endless loops, since Python makes the other checks itself.

    The caller defines the function that the loops call, `_c3d_count_turn`.
    """
    source, names = file.source, file.names
    tree = source.parsed()
    for function in _outermost_functions(tree):
        _CountingTurns().visit(function)
    functions = [x for x in map(plain, names.values()) if isinstance(x, FunctionType)]
    _replace_code(source, tree, {x for x in functions if x.__globals__ is names})


def rewrite_for_numba(file: Definitions, used: Dependencies) -> None:
    """Apply every rewrite to the functions that the rules use.

    Constants that are evaluated ahead of time are added to `file.names`. The caller must add the
    compiled helpers that the new code calls, such as `_c3d_count_turn`.
    """
    source, names = file.source, file.names
    tree = source.parsed()
    for function in list(_outermost_functions(tree)):
        _GeneratorsToLists().visit(function)
        _ForNumba(function, names).visit(function)
        for inner in [x for x in ast.walk(function) if isinstance(x, ast.FunctionDef)]:
            _CheckingUnset(inner)
        _CountingTurns().visit(function)
    _CountingDepth(used.recursive, names).visit(tree)
    _replace_code(source, tree, used.functions)
