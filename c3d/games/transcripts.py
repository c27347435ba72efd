"""Games as other programs write them: letter and number, columns, and Piskvork's files."""

import re
from dataclasses import replace
from typing import NamedTuple

from c3d.games.line_game import PRESETS, Game
from c3d.games.notation import LETTER_MOVE
from c3d.utils import limits
from c3d.utils.errors import C3DError

_LONGEST = 10 * limits.LINE_CHARACTERS  # far more than a game that fills the largest board
_OUR_HEADER = re.compile(r"^[ \t]*+(game|format)[ \t]*+[:=]", re.IGNORECASE | re.MULTILINE)
_PISKVORK_SIDE = 20  # where the file does not say
_PISKVORK_HEADER = re.compile(r"piskvorky\s+(\d{1,4})\s*x\s*(\d{1,4})\b.*", re.IGNORECASE)
_PISKVORK_MOVE = re.compile(r"(\d{1,4})\s*,\s*(\d{1,4})\s*,\s*-?\d+")
_PISKVORK_LEAGUE = re.compile(r"\d,\s*[a-z]{4}.*", re.IGNORECASE)  # Gomocup adds it at the end
_OTHER_LEAGUES = re.compile("standard|renju|caro", re.IGNORECASE)
_LETTER_MOVES = re.compile(rf"(?>(?:\d{{1,3}}[.)]\s*)?{LETTER_MOVE}[\s,;]*)++", re.IGNORECASE)
# Digits in groups, or else single ones between commas. Rows of those would be a table.
_COLUMNS = re.compile(r"[0-9][0-9\s]*|[0-9](?:[ \t]*+,[ \t]*+[0-9])*+,?")


class Transcript(NamedTuple):
    game: Game  # the likeliest...
    states_its_board: bool  # ...unless the text leaves no doubt
    moves: list[str]  # as they would be typed, perhaps after a mark
    players: tuple[str, str] = ("", "")
    stones: tuple[tuple[str, int], ...] = ()  # on the board before the first move, with their sides
    first: str | None = None  # the mark of the side that moves first, if it is stated
    other_rules: str | None = None  # how it says that it is not freestyle, if it does


def gomoku_on(width: int, height: int) -> Game:
    return replace(PRESETS["gomoku"], shape=(width, height, 1))


def read_transcript(text: str) -> Transcript | None:
    """None if the text is in none of these forms."""
    if len(text := text.strip()) > _LONGEST or _OUR_HEADER.search(text):
        return None
    if _COLUMNS.fullmatch(text):
        return Transcript(PRESETS["connect4"], False, re.findall(r"\d", text))
    if _LETTER_MOVES.fullmatch(text):
        moves = re.findall(LETTER_MOVE, text.lower())
        reach = max(max(ord(move[0]) - ord("a") + 1, int(move[1:])) for move in moves)
        side = PRESETS["gomoku"].shape[0]
        side = side if reach <= side else _PISKVORK_SIDE
        return Transcript(gomoku_on(side, side), False, moves)
    lines = enumerate(map(str.strip, text.splitlines()), start=1)
    return _piskvork([(number, line) for number, line in lines if line])


def _is_name(line: str) -> bool:
    """As against a move, a number, or a row of a table."""
    return bool(re.search(r"[^\W\d]", line)) and not re.search("[,;]", line)


def _piskvork(lines: list[tuple[int, str]]) -> Transcript | None:
    """A .psq has a header, moves that count from 1, and perhaps names. A .rec has two names, and
    moves that count from 0. Either may end with a number, which says how the game ended.
    """
    texts = [line for _, line in lines]
    header = _PISKVORK_HEADER.fullmatch(texts[0]) if texts else None
    is_rec = texts[2:] and all(map(_is_name, texts[:2])) and _PISKVORK_MOVE.fullmatch(texts[2])
    if not (header or is_rec):
        return None
    names, body, origin = ([], lines[1:], 1) if header else (texts[:2], lines[2:], 0)
    found = [_PISKVORK_MOVE.fullmatch(line) for _, line in body]
    moves = [f"{int(x[1]) + 1 - origin},{int(x[2]) + 1 - origin}" for x in found if x]
    rule = None
    for place, (number, line) in enumerate(body):
        if found[place]:
            continue
        is_after_the_moves = place >= len(moves)
        if is_after_the_moves and _PISKVORK_LEAGUE.fullmatch(line):
            rule = stated[0] if (stated := _OTHER_LEAGUES.search(line)) else None
        elif is_after_the_moves and _is_name(line):
            names.append(line)
        elif not (is_after_the_moves and re.fullmatch(r"-?\d", line)):
            raise C3DError(f"line {number}: {line[:40]!r} is not a move, which is x,y,ms")
    size = (int(header[1]), int(header[2])) if header else (_PISKVORK_SIDE, _PISKVORK_SIDE)
    players = (names[0], names[1]) if names[1:] else ("", "")
    return Transcript(gomoku_on(*size), bool(header), moves, players, other_rules=rule)
