"""Games as other programs write them: letter and number, columns, Piskvork's files and SGF."""

import itertools
import re
from dataclasses import replace
from typing import NamedTuple

from sgfmill import sgf_grammar

from c3d.game.notation import LETTER_MOVE
from c3d.game.rules import PRESETS, Game
from c3d.support.errors import C3DError

_PISKVORK_SIDE = 20  # where the file does not say
_PISKVORK_HEADER = re.compile(r"piskvorky\s+(\d{1,4})\s*x\s*(\d{1,4})\b.*", re.IGNORECASE)
_PISKVORK_MOVE = re.compile(r"(\d{1,4})\s*,\s*(\d{1,4})\s*,\s*-?\d+")
_MOVE_NUMBER = r"\d{1,3}[.)]"
_LETTER_MOVES = re.compile(rf"(?:(?:{_MOVE_NUMBER}\s*)?{LETTER_MOVE}[\s,;]*)+", re.IGNORECASE)
_SGF_GOMOKU = "4"


class Transcript(NamedTuple):
    game: Game  # the likeliest...
    states_its_board: bool  # ...unless the text leaves no doubt
    moves: list[str]  # as they would be typed, perhaps after a mark
    players: tuple[str, str] = ("", "")
    stones: tuple[tuple[str, int], ...] = ()  # on the board before the first move, with their sides


def _gomoku(width: int, height: int) -> Game:
    return replace(PRESETS["gomoku"], shape=(width, height, 1))


def read_transcript(text: str) -> Transcript | None:
    """None if the text is in none of these forms."""
    text = text.strip()
    if re.match(r"\(\s*;", text):
        return _sgf(text)
    if re.fullmatch(r"[0-9][0-9\s,]*", text):
        return Transcript(PRESETS["connect4"], False, re.findall(r"\d", text))
    if _LETTER_MOVES.fullmatch(text):
        moves = re.findall(LETTER_MOVE, text.lower())
        reach = max(max(ord(move[0]) - ord("a") + 1, int(move[1:])) for move in moves)
        side = PRESETS["gomoku"].shape[0]
        side = side if reach <= side else _PISKVORK_SIDE
        return Transcript(_gomoku(side, side), False, moves)
    return _piskvork([line.strip() for line in text.splitlines()])


def _piskvork(lines: list[str]) -> Transcript | None:
    """A .psq has a header, the moves and perhaps names. A .rec has two names and the moves."""
    header = _PISKVORK_HEADER.fullmatch(lines[0]) if lines else None
    names, rest = ([], lines[1:]) if header else (lines[:2], list(filter(None, lines[2:])))
    found = list(itertools.takewhile(bool, map(_PISKVORK_MOVE.fullmatch, rest)))
    moves = [f"{move[1]},{move[2]}" for move in found if move]
    if header:
        names = [line for line in rest[len(moves) :] if re.search(r"[^\W\d]", line)]
        game = _gomoku(int(header[1]), int(header[2]))
    elif moves and not any(map(_PISKVORK_MOVE.fullmatch, names)):
        game = _gomoku(_PISKVORK_SIDE, _PISKVORK_SIDE)
    else:
        return None
    return Transcript(game, bool(header), moves, (names[0], names[1]) if names[1:] else ("", ""))


def _sgf(text: str) -> Transcript:
    try:
        tree = sgf_grammar.parse_sgf_game(text.encode(errors="replace"))
    except ValueError as error:
        raise C3DError(f"it is not sound SGF: {error}") from None
    nodes = [
        {key: [sgf_grammar.simpletext_value(x).decode() for x in raw] for key, raw in node.items()}
        for node in sgf_grammar.main_sequence_iter(tree)
    ]
    root = {key: values[0].strip() for key, values in nodes[0].items()}
    if root.get("GM", _SGF_GOMOKU) != _SGF_GOMOKU:
        raise C3DError(f"it is SGF of another game, GM[{root['GM'][:9]}]; gomoku is GM[4]")
    if not (size := re.fullmatch(r"(\d{1,4})(?::(\d{1,4}))?", root.get("SZ", "15"))):
        raise C3DError(f"SZ[{root['SZ'][:9]}] is not the size of a board")

    def point(letters: str) -> str:
        if not re.fullmatch("[a-z]{2}", letters):
            raise C3DError(f"[{letters[:9]}] is not a point of the board; there is no passing")
        return ",".join(str(ord(letter) - ord("a") + 1) for letter in letters)

    def listed(keys: dict[str, str]) -> list[tuple[str, str]]:
        return [(point(x), keys[k]) for node in nodes for k in keys for x in node.get(k, [])]

    return Transcript(
        _gomoku(int(size[1]), int(size[2] or size[1])),
        "SZ" in root,
        [f"{mark} {move}" for move, mark in listed({"B": "X", "W": "O"})],
        (root.get("PB", ""), root.get("PW", "")),
        tuple((move, 1 if mark == "X" else -1) for move, mark in listed({"AB": "X", "AW": "O"})),
    )
