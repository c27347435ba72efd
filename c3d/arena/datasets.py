"""The two public formats of solved positions, read as they are published.

Pascal Pons's Connect Four sets: the columns played, then the exact score for the side to move.
In its place may stand a letter for each column: W, D or L for the result of playing it, or a dot.
Oren Patashnik's Qubic dictionary: a header, then positions with X to win and a winning move.
"""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from c3d.games.line_game import PRESETS, Game
from c3d.games.lines import line_counts
from c3d.games.notation import play_columns
from c3d.utils.arrays import Array
from c3d.utils.errors import C3DError, blaming
from c3d.utils.text import read_text, split_lines

_RECORD = re.compile(r"([xo\d]{0,200})[\s,;]+([-+]?\d{1,9}|[wdl.]{7})\s*", re.ASCII)
_LETTERS = {"w": 1, "d": 0, "l": -1, ".": -1}


@dataclass(frozen=True)
class PositionFile:
    game: Game
    boards: Array  # [N, cells] 1 for the side to move
    results: Array  # [N] 1, 0 or -1 for that side
    moves: Array | None = None  # [N] one winning move, where the format gives it
    move_results: Array | None = None  # [N, cells] likewise: the result of each legal move


def _pons(columns: str, verdict: str) -> tuple[list[int], int | list[int]]:
    board = play_columns(PRESETS["connect4"], columns) * (-1 if len(columns) % 2 else 1)
    if verdict[0] not in _LETTERS:
        return board.tolist(), int(verdict)
    if [letter == "." for letter in verdict] != (board[: len(verdict)] != 0).tolist():
        raise ValueError("a dot must stand for each full column, and for no other")
    return board.tolist(), [_LETTERS[letter] for letter in verdict]


def _patashnik(stones: str, verdict: str) -> tuple[list[int], int | list[int]]:
    move = int(verdict)
    board: list[int] = []
    for token in re.findall(r"[xo]|\d+", stones):
        board += [0] * min(int(token), 65) if token.isdigit() else [1 if token == "x" else -1]
    if len(board) > 64:
        raise ValueError("the position has more than 64 cells")
    board += [0] * (64 - len(board))
    if not 0 <= move < 64 or board[move]:
        raise ValueError(f"the move {move} is not an empty cell")
    return board, move


def read_positions(path: Path) -> PositionFile:
    text = read_text(path).lower()
    with blaming(path):
        lines = dict(enumerate(split_lines(text), start=1))
    records = {number: _RECORD.fullmatch(line) for number, line in lines.items() if line.strip()}
    is_qubic = any(found and "x" in found[1] for found in records.values())
    game, read = (PRESETS["qubic"], _patashnik) if is_qubic else (PRESETS["connect4"], _pons)
    rows = {}
    for number, found in records.items():
        try:
            if found:
                rows[number] = read(found[1], found[2])
            elif rows or (not is_qubic and lines[number].strip()[0].isdigit()):  # not a header
                raise ValueError(f"expected a position and a number, not {lines[number][:40]!r}")
        except ValueError as error:
            raise C3DError(f"{path}, line {number}: {error}") from None
    if not rows:
        raise C3DError(f"{path} holds no positions in Pons's format or in Patashnik's")
    if len({type(verdict) for _, verdict in rows.values()}) > 1:
        raise C3DError(f"{path} gives a score for some positions, and letters for others")
    boards, numbers = (np.array(column) for column in zip(*rows.values(), strict=True))
    has_line = np.max(line_counts(game, boards), axis=(0, 2)) == game.connect
    if (over := has_line | boards.all(axis=1)).any():
        raise C3DError(f"{path}, line {list(rows)[over.argmax()]}: the game is already over")
    boards = boards.astype(np.int8)
    if is_qubic:
        return PositionFile(game, boards, np.ones(len(boards), np.int64), moves=numbers)
    if numbers.ndim == 1:
        return PositionFile(game, boards, np.sign(numbers))
    by_cell = np.tile(numbers, game.shape[2])
    return PositionFile(game, boards, numbers.max(axis=1), move_results=by_cell)
