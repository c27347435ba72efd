"""Positions and moves as text."""

import re
from string import ascii_lowercase

import numpy as np

from c3d.games.base import Game
from c3d.games.line_game import PRESETS, line_game
from c3d.games.lines import line_counts
from c3d.games.symmetry import cell_numbers, coordinates
from c3d.utils import arguments, limits
from c3d.utils.arrays import Array
from c3d.utils.errors import C3DError

MARKS = {1: "X", -1: "O", 0: "-"}
_STONES = {"X": 1, "O": -1, "-": 0, " ": 0, ".": 0, "_": 0}
LETTER_MOVE = r"[a-z]\d\d?"
_START_WORDS = ("start", "empty")
_QUOTES = "'\"‘’“”"


def format_position(board: Array, turn: int) -> str:
    return "".join(MARKS[stone] for stone in board.tolist()) + (".0" if turn == 1 else ".1")


def format_view(board: Array) -> str:
    """An agent's board as a position. The side to move is X, unless it has fewer stones."""
    turn = -1 if board.sum() < 0 else 1
    return format_position(board * turn, turn)


def split_game(text: str) -> tuple[Game | None, str]:
    """The game that a position names before it, as a copied one does, and the position itself."""
    text = arguments.text("a position", text).strip("\ufeff\r\n").replace("\xa0", " ")
    if (bare := text.strip()) and bare[0] in _QUOTES and bare[-1] in _QUOTES:
        text = bare.strip(_QUOTES)
    spec, _, position = text.lstrip().partition(" ")
    if spec.partition(":")[0].lower() in PRESETS:
        return line_game(spec), position
    return None, text


def parse_position(game: Game, text: str) -> tuple[Array, int]:
    """The board (1 for X, -1 for O) and the side to move."""
    named, text = split_game(text)
    if len(text) > limits.LINE_CHARACTERS:
        raise C3DError(f"a position of {game} has {game.cells} cells, but this has {len(text):,}")
    if game.runs_code:  # as the page copies it
        text = text.removeprefix(f"{game} ")
    if named and named != game:
        raise C3DError(f"that is a position of {named}, not of {game}")
    if text.strip().lower() in _START_WORDS or (named and not text):
        return game.start(), 1
    if listed := re.fullmatch(r"\s*\[([\s,012]*)\]\s*", text):  # Kaggle's: 1 for X, and 2 for O
        text = "".join("-XO"[int(digit)] for digit in re.findall(r"\d", listed[1]))
    turn = 0
    if suffixed := re.fullmatch(r"(.*)\.(\d)\s*", text, re.DOTALL):
        text, digit = suffixed.groups()
        if digit not in "01":
            raise C3DError(f"a position ends in .0 (X to move) or .1 (O to move), not .{digit}")
        turn = 1 if digit == "0" else -1
    is_upright = game.gravity and game.shape[1] == 1 and game.shape[0] < 10
    if is_upright and re.fullmatch(r"\s*[0-9][0-9\s,]*", text):
        board = play_columns(game, re.sub(r"[\s,]", "", text))
        return board, turn or (1 if board.sum() == 0 else -1)
    if re.search(r"[/|\r\n]", text.strip()):
        text = _joined_rows(game, text)
    # Spaces are cells, so stray ones are dropped only where just one reading fits the board.
    if len(text.strip()) == game.cells:
        text = text.strip()
    elif len(text) > game.cells and not suffixed and not text[game.cells :].strip():
        text = text[: game.cells]
    for cell, mark in enumerate(text):
        if mark.upper() not in _STONES:
            raise C3DError(f"a position holds X, O and -, but character {cell + 1} is {mark!r}")
    if len(text) != game.cells:
        raise C3DError(f"a position of {game} has {game.cells} cells, but this has {len(text)}")
    board = np.array([_STONES[mark.upper()] for mark in text], np.int8)
    game.checked(board[None])
    return board, turn or (1 if board.sum() <= 0 else -1)


def _joined_rows(game: Game, text: str) -> str:
    """A board that was written row by row, with or without spaces or bars between its cells."""
    width = game.shape[0]
    rows: list[str] = []
    for line in filter(None, re.split(r"[/\r\n]", text)):
        parts = [part for part in line.split("|") if part]
        has_bars_between_cells = len(parts) > 1 and all(len(x.strip()) <= 1 < width for x in parts)
        rows += ["".join(x.strip() or "-" for x in parts)] if has_bars_between_cells else parts
    # Spaces may be cells, or padding. Only one of the two readings can have the right length.
    for reading in (rows, [row for row in (re.sub(r"\s", "", row) for row in rows) if row]):
        if sum(map(len, reading)) == game.cells and not any(len(row) % width for row in reading):
            return "".join(reading)
    lengths = ", ".join(str(len(row)) for row in reading[:20])
    raise C3DError(
        f"a position of {game} has {game.cells // width} rows of {width} cells, "
        f"but these have {lengths or 'none'}"
    )


def play_columns(game: Game, columns: str) -> Array:
    """The board after stones are dropped in these columns, a digit each, X first."""
    width, height = game.shape[0], game.shape[2]
    board, filled, cell = np.zeros(game.cells, np.int8), [0] * width, 0
    for ply, column in enumerate(columns):
        if column not in "123456789"[:width]:
            raise C3DError(f"{column!r} is not a column from 1 to {width}")
        x = int(column) - 1
        if filled[x] == height:
            raise C3DError(f"column {column} is played when it is full")
        filled[x] += 1
        cell = x + width * (height - filled[x])
        board[cell] = -1 if ply % 2 else 1
    before_last = np.where(np.arange(game.cells) == cell, 0, board)
    rules = game.require_lines()
    if rules.first_line_wins and np.max(line_counts(rules, before_last)) == rules.connect:
        raise C3DError("the game is over before the last of those moves")
    return board


def _typed_axes(game: Game) -> list[int]:
    """The coordinates that a person needs to give."""
    axes = [axis for axis in range(2 if game.gravity else 3) if game.shape[axis] > 1]
    return axes if game.gravity or len(axes) > 1 else [0, 1, 2]


def has_letters(game: Game) -> bool:
    """Whether its columns also go by letters, as in `h8`."""
    return game.shape[2] == 1 and game.shape[1] > 1 and game.shape[0] <= len(ascii_lowercase)


def format_cell(game: Game, cell: int) -> str:
    """Its coordinates from 1: two on a flat board, and otherwise three."""
    axes = [axis for axis in range(3) if game.shape[axis] > 1]
    return ",".join(
        map(str, coordinates(game.shape)[cell, axes if len(axes) == 2 else slice(3)] + 1)
    )


def format_move(game: Game, cell: int) -> str:
    """As `format_cell`, but on an upright board just the column."""
    axes = _typed_axes(game)
    is_upright = game.gravity and len(axes) == 1
    return (
        str(coordinates(game.shape)[cell, axes[0]] + 1) if is_upright else format_cell(game, cell)
    )


def move_format(game: Game) -> str:
    """How to type a move, for a prompt."""
    names = ",".join("xyz"[axis] for axis in _typed_axes(game) or [0])
    return f"a column as {names}" if game.gravity else names + " or as in b2" * has_letters(game)


def mirror_in_words(game: Game, axes: str) -> str:
    ways = {"x": "left to right", "y": "front to back", "z": "top to bottom"}
    if game.shape[2] == 1:
        ways["y"] = ways["z"]
    return f"{ways.get(axes, 'through its centre')} ({axes})"


def parse_move(game: Game, board: Array, text: str) -> int:
    """The legal cell that `text` names: by coordinates from 1, by column, or by number from 0.

    The `board` is as the mover sees it.
    """
    typed = text.strip().strip("()[]").strip()
    if has_letters(game) and (lettered := re.fullmatch(r"([a-z])\s*(\d{1,9})", typed.lower())):
        typed = f"{ascii_lowercase.index(lettered[1]) + 1},{lettered[2]}"
    if not re.fullmatch(r"\d{1,9}([\s,.;]+\d{1,9})*[,.]?", typed):
        raise C3DError(f"{text.strip()[:40]!r} is not a move: type {move_format(game)}")
    numbers = [int(n) for n in re.findall(r"\d+", typed)]
    axes = _typed_axes(game) or [0]
    is_upright = game.gravity and len(axes) == 1
    # One digit is a column also where there is no such column, or a slip would play elsewhere.
    is_column = is_upright and numbers[0] <= max(game.shape[axes[0]], 9)
    if len(numbers) == 1 and not is_column:
        if numbers[0] >= game.cells:
            raise C3DError(f"cell numbers run from 0 to {game.cells - 1}, so not {numbers[0]}")
        cell = numbers[0]
    else:
        cell = _locate(game, board, numbers, [0, 1, 2] if _are_xyz(game, numbers) else axes)
    if not game.legal(board[None])[0, cell]:
        raise C3DError(why_illegal(game, board, cell))
    return cell


def why_illegal(game: Game, board: Array, cell: int) -> str:
    otherwise = "has an empty cell beneath it" if game.gravity else "is not a legal move"
    return f"{format_cell(game, cell)} {'is taken' if board[cell] else otherwise}"


def _are_xyz(game: Game, numbers: list[int]) -> bool:
    """A flat board takes all three coordinates too, if 1 is given for the axis that it lacks."""
    sizes = zip(numbers, game.shape, strict=False)
    return len(numbers) == 3 and all(number == 1 for number, size in sizes if size == 1)


def without_move_number(game: Game, text: str) -> str:
    """`7. 8,8`, `7)8,8` and `7.8,8` less the 7. But on a cube `1.2.3` is a move in itself."""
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
