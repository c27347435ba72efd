"""Finding what the rules depend on: the functions that they call, and the constants they read.

The functions are needed because each must be compiled. The constants are needed to identify the
game: they may come from another module, the environment or a data file, so a hash of the code alone
would not show that they have changed.
"""

import dis
import enum
import hashlib
import itertools
from collections.abc import Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from c3d.games.rules_file.definitions import Definitions
from c3d.games.rules_file.source import RulesSource, plain

CHANCE_MODULES = ("random", "numpy.random", "secrets")
_LIBRARIES = ("numpy", "math", "cmath", "operator", "numba")  # Numba supports their functions
_MOST_NESTING = 12  # the depth to which a constant is hashed, since a list may contain itself
_UNCHECKED = ("as_strided", "carray", "farray", "ctypes")  # these bypass the bounds checks
_DATA = (
    int,
    float,
    complex,
    str,
    bytes,
    tuple,
    list,
    set,
    frozenset,
    range,
    np.ndarray,
    np.generic,
)


class Dependencies(NamedTuple):
    functions: list[FunctionType]
    constants: dict[str, Any]  # keyed by the name used in the code, such as `settings.SIZE`
    recursive: list[FunctionType]  # the functions that call themselves, directly or indirectly


def is_data(value: Any) -> bool:
    return value is None or isinstance(value, _DATA)


def nested_code(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from nested_code(constant)


def _module_of(value: Any) -> str:
    """The name of the module that defines the value, or the value's own name if it is a module."""
    if isinstance(value, ModuleType):
        return value.__name__
    owner = getattr(value, "__self__", value)  # `random.choice` is a method of a hidden object
    return str(getattr(value, "__module__", None) or type(owner).__module__)


def _is_from(value: Any, modules: tuple[str, ...]) -> bool:
    return any(f"{_module_of(value)}.".startswith(f"{module}.") for module in modules)


def _globals_read(
    source: RulesSource, function: FunctionType
) -> Iterator[tuple[str, Any, int | None]]:
    """Yield the name, value and line of each global that the function reads.

    Attributes of a module or a class are followed, so `settings.SIZE` is yielded as one name.
    """
    for code in nested_code(function.__code__):
        steps = [x for x in dis.get_instructions(code) if x.opname != "EXTENDED_ARG"]
        for index, step in enumerate(steps):
            name, line = step.argval, step.positions and step.positions.lineno
            if step.opname == "STORE_GLOBAL":
                raise source.error(
                    f"the rules cannot change the global {name}; make it one of the variables",
                    line,
                )
            if step.opname == "IMPORT_NAME":
                raise source.error(f"import {name} at the top of the file, not in the rules", line)
            if step.opname in ("LOAD_GLOBAL", "LOAD_ATTR", "LOAD_METHOD") and name in _UNCHECKED:
                raise source.error(f"{name} cannot be checked against an array's bounds", line)
            if step.opname != "LOAD_GLOBAL" or name not in function.__globals__:
                continue
            value = function.__globals__[name]
            for after in itertools.islice(steps, index + 1, None):
                is_attribute = after.opname in ("LOAD_ATTR", "LOAD_METHOD")
                if is_data(value) or not (is_attribute and hasattr(value, after.argval)):
                    break
                name, value = f"{name}.{after.argval}", getattr(value, after.argval)
            yield name, plain(value), line


def _values_used(
    source: RulesSource, function: FunctionType
) -> Iterator[tuple[str, Any, int | None]]:
    yield from _globals_read(source, function)
    code, cells = function.__code__, function.__closure__ or ()
    bound = [*(cell.cell_contents for cell in cells), *(function.__defaults__ or ())]
    for index, value in enumerate(bound):
        yield f"{function.__qualname__}'s value {index}", plain(value), code.co_firstlineno


def find_dependencies(file: Definitions) -> Dependencies:
    """Follow the calls from the rules' functions, and collect the functions and constants used.

    Raises `C3DError` for anything that the rules may not use, such as random numbers.
    """
    source, names, waiting = file.source, file.names, list(map(file.function, file.compiled))
    callees: dict[FunctionType, set[FunctionType]] = {}
    constants = {}
    while waiting:
        if (function := waiting.pop()) in callees:
            continue
        if function.__globals__ is not names:
            raise source.error(f"{function.__name__} must be defined in this file, to be compiled")
        callees[function] = set()
        for name, value, line in _values_used(source, function):
            if _is_from(value, CHANCE_MODULES):
                raise source.error(f"{name} is chance, which the rules may not have", line)
            if not (callable(value) or isinstance(value, ModuleType)):
                constants[name] = value
            elif _is_from(value, _LIBRARIES):
                continue
            elif isinstance(value, FunctionType) and value.__globals__ is names:
                callees[function].add(value)
                waiting.append(value)
            elif isinstance(value, FunctionType | ModuleType):
                raise source.error(
                    f"{name} cannot be compiled. From another module, the rules can only read "
                    "numbers, lists and arrays, as in settings.SIZE",
                    line,
                )
    return Dependencies(list(callees), constants, [x for x in callees if _reaches(callees, x)])


def _reaches(callees: dict[FunctionType, set[FunctionType]], function: FunctionType) -> bool:
    """Whether the function calls itself, directly or indirectly."""
    reached = set(callees[function])
    while more := {y for x in reached for y in callees[x]} - reached:
        reached |= more
    return function in reached


def _stable_text(value: Any, depth: int = _MOST_NESTING) -> str:
    """The value as text for hashing, which is the same in every version of Python and NumPy.

    Floats are rounded, since processors may differ in their last digits.
    """
    if isinstance(value, enum.Enum):
        value = value.value
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, float):
        return f"{value:.12g}"
    if isinstance(value, set | frozenset) and depth:
        return f"{{{','.join(sorted(_stable_text(x, depth - 1) for x in value))}}}"
    if isinstance(value, tuple | list) and depth:
        return f"[{','.join(_stable_text(x, depth - 1) for x in value)}]"
    if depth and isinstance(fields := getattr(value, "__dict__", value), dict):
        return _stable_text(list(fields.items()), depth - 1)
    return ascii(value) if is_data(value) and depth else type(value).__name__


def digest_of(constants: dict[str, Any]) -> str:
    listed = ";".join(f"{name}={_stable_text(constants[name])}" for name in sorted(constants))
    return hashlib.sha256(listed.encode()).hexdigest()[:16]
