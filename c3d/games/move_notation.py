"""Formatting moves as text, and parsing the moves that people type."""

import re
from string import ascii_lowercase

import numpy as np

from c3d.games.base import Game
from c3d.games.layout import Move, parts_of
from c3d.games.symmetry import cell_numbers, coordinates
from c3d.utils.arrays import Array
from c3d.utils.errors import C3DError

LETTER_MOVE = r"[a-z]\d\d?"


def _typed_axes(game: Game) -> list[int]:
    """The axes whose coordinates a person must type to name a move."""
    axes = [axis for axis in range(2 if game.gravity else 3) if game.shape[axis] > 1]
    return axes if game.gravity or len(axes) > 1 else [0, 1, 2]


def has_letters(game: Game) -> bool:
    """Whether the board's columns can also be named by letters, as in `h8`."""
    is_flat = game.shape[2] == 1 and (game.shape[1] > 1 or not game.line_rules)
    return is_flat and game.shape[0] <= len(ascii_lowercase)


def format_cell(game: Game, cell: int) -> str:
    """The cell's coordinates, counting from 1: two on a flat board, and otherwise three."""
    axes = [axis for axis in range(3) if game.shape[axis] > 1]
    return ",".join(
        map(str, coordinates(game.shape)[cell, axes if len(axes) == 2 else slice(3)] + 1)
    )


def lettered(game: Game, cell: int) -> str:
    """The cell as in `h8`, on a board that `has_letters`."""
    y, x = divmod(cell, game.shape[0])
    return f"{ascii_lowercase[x]}{y + 1}"


def format_move(game: Game, move: Move) -> str:
    """The move as text, with its parts joined by `-`."""
    return "-".join(format_part(game, part) for part in parts_of(move))


def format_part(game: Game, action: int) -> str:
    """A button's name, or a cell as in `b2` or `2,2`, or on an upright board just its column."""
    layout, axes = game.layout, _typed_axes(game)
    if action >= layout.cells:
        return (*layout.buttons, "end")[action - layout.cells]
    if has_letters(game) and (layout.parts > 1 or game.shape[1] == 1):
        return lettered(game, action)
    is_upright = game.gravity and len(axes) == 1
    point = coordinates(game.shape)[action]
    return str(point[axes[0]] + 1) if is_upright else format_cell(game, action)


def move_format(game: Game) -> str:
    """How to type a move, for a prompt."""
    names, parts = ",".join("xyz"[axis] for axis in _typed_axes(game) or [0]), game.layout.parts
    if has_letters(game) and game.shape[1] == 1:
        cells = "as in " + "-".join(["b1", "c1", "d1", "e1"][:parts])
    elif parts > 1:
        example = "-".join(["a2", "a3", "b4", "c4"][:parts])
        cells = f"as in {example}" if has_letters(game) else f"{names}, or several joined by -"
    elif game.gravity:
        cells = f"a column as {names}"
    else:
        cells = names + " or as in b2" * has_letters(game)
    return ", or ".join([cells, *game.layout.buttons])


def mirror_in_words(game: Game, axes: str) -> str:
    ways = {"x": "left to right", "y": "front to back", "z": "top to bottom"}
    if game.shape[2] == 1:
        ways["y"] = ways["z"]
    return f"{ways.get(axes, 'through its centre')} ({axes})"


def parse_move(game: Game, board: Array, text: str) -> Move:
    """The move that `text` names, legal or not. Under gravity, `board` says where it lands."""
    if game.layout.parts == 1:
        return _parse_part(game, board, text)
    typed = text.strip().lower()
    if listed := re.fullmatch(r"\[([\d\s,]+?)(,\s*-1)*\s*\]", typed):  # as in JSON
        typed = listed[1].replace(",", " ")
    buttons = sorted((re.escape(x.lower()) for x in game.layout.buttons), key=len, reverse=True)
    part = "|".join(
        [*(rf"{name}(?!\d)" for name in buttons), r"[a-z]\d+", r"\d+(?:\s*[,.]\s*\d+)*"]
    )
    # Captures are often written with an x, as in a2xb3.
    if not re.fullmatch(rf"(?>\(?(?:{part})\)?(?:[\s,>:–—-]|x(?=[a-z]))*)+", typed):
        raise C3DError(f"{text.strip()[:40]!r} is not a move: type {move_format(game)}")
    return tuple(_parse_part(game, board, x) for x in re.findall(part, typed))


def _parse_part(game: Game, board: Array, text: str) -> int:
    """Parse a button's name or a cell.

    A cell is given by its coordinates or its column, which count from 1, or by its number, which
    counts from 0.
    """
    typed, buttons = text.strip().strip("()[]").strip(), [x.lower() for x in game.layout.buttons]
    if typed.lower() in buttons:
        return game.cells + buttons.index(typed.lower())
    if has_letters(game) and (found := re.fullmatch(r"([a-z])\s*(\d{1,9})", typed.lower())):
        return _locate(game, board, [ascii_lowercase.index(found[1]) + 1, int(found[2])], [0, 1])
    if not re.fullmatch(r"\d{1,9}([\s,.;]+\d{1,9})*[,.]?", typed):
        raise C3DError(f"{text.strip()[:40]!r} is not a move: type {move_format(game)}")
    numbers = [int(n) for n in re.findall(r"\d+", typed)]
    axes = _typed_axes(game) or [0]
    is_upright = game.gravity and len(axes) == 1
    # On an upright board, a single digit always means a column, even one that does not exist.
    # Otherwise a typing mistake would be read as a cell number, and play somewhere else.
    is_column = is_upright and numbers[0] <= max(game.shape[axes[0]], 9)
    if len(numbers) > 1 or is_column:
        return _locate(game, board, numbers, [0, 1, 2] if _are_xyz(game, numbers) else axes)
    if numbers[0] >= game.layout.end_of_move:
        raise C3DError(f"cell numbers run from 0 to {game.cells - 1}, so not {numbers[0]}")
    return numbers[0]


def _are_xyz(game: Game, numbers: list[int]) -> bool:
    """Whether the numbers are x, y and z. On a flat board, the axis of size 1 must be 1."""
    sizes = zip(numbers, game.shape, strict=False)
    return len(numbers) == 3 and all(number == 1 for number, size in sizes if size == 1)


def without_move_number(game: Game, text: str) -> str:
    """Strip a leading move number, such as the 7 in `7. 8,8`, `7)8,8` or `7.8,8`.

    On a cube, `1.2.3` is itself a move, and is left as it is.
    """
    found = re.fullmatch(r"\d{1,9}(?:\)|\.(?=\D))\s*(.+)|\d{1,9}\.(\d.*)", text, re.DOTALL)
    if not found or found[1]:
        return found[1] if found else text
    numbers = [int(number) for number in re.findall(r"\d{1,9}", text)]
    is_one_move = _are_xyz(game, numbers) and bool(re.fullmatch(r"[\d.]+", text.strip()))
    rest_is_a_move = len(numbers) - 1 in (len(_typed_axes(game)), 3)
    return found[2] if rest_is_a_move and not is_one_move else text


def _locate(game: Game, board: Array, numbers: list[int], axes: list[int]) -> int:
    if len(numbers) != len(axes):
        raise C3DError(f"that is {len(numbers)} numbers: type {move_format(game)}")
    point = np.zeros(3, np.int64)
    for axis, number in zip(axes, numbers, strict=True):
        if not 1 <= number <= game.shape[axis]:
            name = "the columns run" if len(axes) == 1 else f"{'xyz'[axis]} runs"
            raise C3DError(f"{name} from 1 to {game.shape[axis]}, so {number} is off the board")
        point[axis] = number - 1
    cell = int(cell_numbers(game.shape, point))
    if game.gravity and 2 not in axes:
        drop = game.require_lines().drop
        empties = int((board[cell::drop] == 0).sum())
        if not empties:
            raise C3DError("that column is full")
        cell += (empties - 1) * drop
    return cell
