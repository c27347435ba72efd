"""Formatting positions as text, and parsing them.

A position is written as its cells, then `.0` if X is to move or `.1` if O is, as in `X---O----.0`.
The cells are numbers with commas if X, O and - cannot express them. A rules file's variables follow
a colon, as in `:passes=1`.
"""

import re

import numpy as np

from c3d.games.base import Game
from c3d.games.layout import STONES, Layout
from c3d.games.line_game import PRESETS, line_game
from c3d.games.lines import line_counts
from c3d.utils import arguments, limits
from c3d.utils.arrays import Array
from c3d.utils.errors import C3DError
from c3d.utils.options import number, read_options

MARKS = {1: "X", -1: "O", 0: "-"}
_STONES = {"X": 1, "O": -1, "-": 0, " ": 0, ".": 0, "_": 0}
_COLUMNS = re.compile(r"\s*[0-9][0-9\s,]*")
_START_WORDS = ("start", "empty")
_QUOTES = "'\"‘’“”"


def format_position(layout: Layout, position: Array, turn: int) -> str:
    """Format a position that is given as X sees it. A partly chosen move is left out."""
    board = position[: layout.cells].tolist()
    if layout.swap_signs and set(board) <= MARKS.keys():
        text = "".join(MARKS[stone] for stone in board)
    else:
        text = ",".join(map(str, board))
    values = position[layout.variables_start : layout.chosen_start].tolist()
    variables = ",".join(
        f"{name}={x}" for (name, _), x in zip(layout.variables, values, strict=True)
    )
    return f"{text}.{int(turn < 0)}:{variables}".removesuffix(":")


def format_view(layout: Layout, board: Array) -> str:
    """Format a position that is given as the side to move sees it.

    If the position does not record the side to move, that is guessed from the numbers of stones.
    """
    turn = int(layout.sides(board)) if layout.has_side else int(likely_turns(layout, board))
    return format_position(layout, layout.seen_by(board, turn), turn)


def likely_turns(layout: Layout, boards: Array) -> Array:
    """Guess the side to move in boards as the mover sees them: O if it has fewer stones, else X."""
    return np.where(boards[..., : layout.cells].sum(axis=-1) < 0, -1, 1)


def split_game(text: str) -> tuple[Game | None, str]:
    """Split text such as `qubic X---...` into its game, or None if it names none, and its position.

    A position that is copied from the web page has its game in front like this.
    """
    text = arguments.text("a position", text).strip("\ufeff\r\n").replace("\xa0", " ")
    if (bare := text.strip()) and bare[0] in _QUOTES and bare[-1] in _QUOTES:
        text = bare.strip(_QUOTES)
    spec, _, position = text.lstrip().partition(" ")
    if spec.partition(":")[0].lower() in PRESETS:
        return line_game(spec), position
    return None, text


def parse_position(game: Game, text: str) -> tuple[Array, int]:
    """The position as X sees it, and the side to move."""
    (named, text), layout = split_game(text), game.layout
    if len(text) > limits.LINE_CHARACTERS:
        raise C3DError(f"a position of {game} has {game.cells} cells, but this has {len(text):,}")
    if game.runs_code:  # the web page puts the game's name before a position that it copies
        text = text.removeprefix(f"{game} ")
    if named and named != game:
        raise C3DError(f"that is a position of {named}, not of {game}")
    if text.strip().lower() in _START_WORDS or (named and not text):
        return game.start(), 1
    text, _, settings = text.partition(":") if layout.variables else (text, "", "")
    turn = 0
    if suffixed := re.fullmatch(r"(.*)\.(\d)\s*", text, re.DOTALL):
        text, digit = suffixed.groups()
        if digit not in "01":
            raise C3DError(f"a position ends in .0 (X to move) or .1 (O to move), not .{digit}")
        turn = 1 if digit == "0" else -1
    if game.gravity and game.shape[1] == 1 and game.shape[0] < 10 and _COLUMNS.fullmatch(text):
        board = play_columns(game, re.sub(r"[\s,]", "", text))
        return board, turn or (1 if board.sum() == 0 else -1)

    is_kaggles = re.fullmatch(r"\s*\[[\s,012]*\]\s*", text) and game.observation.kinds == STONES
    if game.runs_code and re.search(r"\d", text) and not is_kaggles:
        board = _board_of_numbers(game, text)
    else:
        board = _board_of_marks(game, text, bool(suffixed))
    if not turn and layout.has_side and not game.takes_empty_cells:
        raise C3DError(f"a position of {game} must end in .0 if X is to move, or .1 if O is")
    turn = turn or (1 if board.sum() <= 0 else -1)
    position = layout.positions(board[None], turn)[0]
    readers = {name.lower(): number(-127, 127, whole=True) for name, _ in layout.variables}
    given = read_options("position", settings, readers)
    values = [given.get(name.lower(), first) for name, first in layout.variables]
    position[layout.variables_start : layout.chosen_start] = values
    return game.checked(position[None])[0], turn


def _board_of_numbers(game: Game, text: str) -> Array:
    items = re.split(r"[\s,/|]+", text.strip().strip("[]").strip())
    for cell, item in enumerate(items):
        if not (re.fullmatch(r"[-+]?\d{1,3}", item) and abs(int(item)) <= 127):
            raise C3DError(f"cell {cell} of a position must be from -127 to 127, not {item[:20]!r}")
    if len(items) != game.cells:
        raise C3DError(f"a position of {game} has {game.cells} cells, but this has {len(items)}")
    return np.array(list(map(int, items)), np.int8)


def _board_of_marks(game: Game, text: str, has_suffix: bool) -> Array:
    if listed := re.fullmatch(r"\s*\[([\s,012]*)\]\s*", text):  # Kaggle's: 1 for X, and 2 for O
        text = "".join("-XO"[int(digit)] for digit in re.findall(r"\d", listed[1]))
    if re.search(r"[/|\r\n]", text.strip()):
        text = _joined_rows(game, text)
    # A space can stand for an empty cell. So outer spaces are dropped only if the remaining
    # characters exactly fill the board.
    if len(text.strip()) == game.cells:
        text = text.strip()
    elif len(text) > game.cells and not has_suffix and not text[game.cells :].strip():
        text = text[: game.cells]
    for cell, mark in enumerate(text):
        if mark.upper() not in _STONES:
            raise C3DError(f"a position holds X, O and -, but character {cell + 1} is {mark!r}")
    if len(text) != game.cells:
        raise C3DError(f"a position of {game} has {game.cells} cells, but this has {len(text)}")
    return np.array([_STONES[mark.upper()] for mark in text], np.int8)


def _joined_rows(game: Game, text: str) -> str:
    """Join the rows of a board into one string. Spaces or bars may separate the cells of a row."""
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
