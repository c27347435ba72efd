"""A winning strategy, and reading and writing its file.

The file has a header, and then one line for each position, with the cell to play there.
"""

import re
import zlib
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from c3d.games.base import Game
from c3d.games.line_game import line_game
from c3d.games.notation import format_position, parse_position
from c3d.games.symmetry import canonical_symmetry
from c3d.utils import limits
from c3d.utils.arrays import Array
from c3d.utils.errors import C3DError, error_prefix
from c3d.utils.files import read_text, split_lines, write_bytes

FORMAT = 1
_MOST_LINES = 2 * limits.STRATEGY_MOVES + 100  # leaves room for a comment line on each move
_NOTE = """\
# A winning strategy. Each line is a position with the winner to move, and the cell to play.
# The first is the start, and each stands for all its symmetric images. Positions are left out
# where the winner wins at once, wins by an unbroken run of threats, or must block.
"""


@dataclass(frozen=True)
class Strategy:
    game: Game
    cells: dict[bytes, int]  # the move for each canonical board, as the winner sees it

    def move(self, board: Array) -> int | None:
        group = self.game.symmetries.entries
        symmetry = group[canonical_symmetry(group, board)]
        cell = self.cells.get(board[symmetry].tobytes())
        return None if cell is None else int(symmetry[cell])


def _checksum(lines: Iterable[str]) -> str:
    return f"{zlib.crc32(' '.join(lines).encode()):08x}"


def write_strategy(path: Path, game: Game, winner: int, moves: Iterable[tuple[Array, int]]) -> int:
    """Write the file, and return the number of moves in it.

    The header spells the rules out in full, so that an independent checker can read them.
    """
    lines = [
        f"{format_position(game.layout, board * winner, winner)} {cell}" for board, cell in moves
    ]
    rules = asdict(game.require_lines()) | {"shape": "x".join(map(str, game.shape))}
    spelt_out = ",".join(f"{key}={value}".lower() for key, value in rules.items())
    header = {
        "format": FORMAT,
        "game": f"{str(game).partition(':')[0]}:{spelt_out}",
        "checksum": _checksum(lines),
    }
    rows = [*(f"{key}: {value}" for key, value in header.items()), *lines]
    write_bytes(path, (_NOTE + "\n".join(rows) + "\n").encode())
    return len(lines)


def _split(text: str) -> tuple[dict[str, str], dict[int, str]]:
    """Split a file into its header's values by key, and its other lines by line number."""
    header, lines = {}, {}
    for number, whole_line in enumerate(split_lines(text, _MOST_LINES), start=1):
        if len(line := whole_line.partition("#")[0]) > limits.LINE_CHARACTERS:
            raise C3DError(f"line {number} is too long to be a position and a cell")
        line = " ".join(line.split())
        if keyed := re.fullmatch(r"(format|game|checksum) ?: ?(.*)", line, re.IGNORECASE):
            header[keyed[1].lower()] = keyed[2]
        elif line:
            lines[number] = line
    return header, lines


def _listed_move(game: Game, line: str) -> tuple[Array, int]:
    position, _, cell = line.rpartition(" ")
    if not (position and re.fullmatch(r"[0-9]{1,9}", cell)):
        raise C3DError("it is not a position, a space and the number of a cell")
    board, turn = parse_position(game, position)
    if int(cell) >= game.cells or not game.legal(board[None])[0, int(cell)]:
        raise C3DError(f"cell {cell} is not a legal move there")
    return board * np.int8(turn), int(cell)


def read_strategy(path: Path) -> Strategy:
    """Read a strategy, checking that its moves are legal and unchanged, but not that they win."""
    text = read_text(path)
    with error_prefix(path):
        header, lines = _split(text)
        if "game" not in header or not lines:
            raise C3DError("it is not a strategy, which has a line `game: ...` and then moves")
        if header.get("format", str(FORMAT)) != str(FORMAT):
            raise C3DError(f"this c3d reads strategy format {FORMAT}, not {header['format']}")
        if not (game := line_game(header["game"])).first_line_wins:
            raise C3DError(f"a strategy is for a game that the first line wins, unlike {game}")
        if len(lines) > limits.STRATEGY_MOVES:
            raise C3DError(f"it is over the limit of {limits.STRATEGY_MOVES:,} moves")
        group, cells = game.symmetries.entries, {}
        for number, line in lines.items():
            with error_prefix(f"line {number}"):
                board, cell = _listed_move(game, line)
            symmetry = group[canonical_symmetry(group, board)]
            cells[board[symmetry].tobytes()] = int((symmetry == cell).argmax())
        if header.get("checksum", found := _checksum(lines.values())).lower() != found:
            raise C3DError(
                "it is cut short or changed, since its checksum does not fit. If you changed it "
                "yourself, delete the checksum's line"
            )
    return Strategy(game, cells)
