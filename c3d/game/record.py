"""A game record: the players, the start and the moves, as text that people can read and edit."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from c3d.game.notation import MARKS, format_move, parse_move, without_move_number
from c3d.game.rules import Game, stored_game
from c3d.game.state import GameState, default_flip
from c3d.game.symmetry import flips
from c3d.support.errors import C3DError, blaming, unknown
from c3d.support.files import write_bytes
from c3d.support.options import number
from c3d.support.text import read_text

FORMAT = 1
HUMAN = "human"
_KEYS = ("format", "game", "x", "o", "flips", "start")
_HEADER_LINE = re.compile(r"([a-z]+)\s*[:=]\s*(.*)", re.IGNORECASE)
_MARKED_MOVE = re.compile(r"(?:(?P<mark>[xo])\s*[:=]?)?(?P<move>.*)", re.IGNORECASE)
_SIDES_MOVE = re.compile(r"[xo]\s*[:=]\s*[(\[]?\d[\d\s,.;)\]]*(flip.*)?(#.*)?", re.IGNORECASE)


class Move(NamedTuple):
    cell: int  # on the board as it was before any flip
    flip: str | None = None  # the axes of the mirror that followed


@dataclass(frozen=True)
class GameRecord:
    players: tuple[str, str]  # X and O
    flip_chance: float
    states: tuple[GameState, ...]  # the start, and then the position after each move
    moves: tuple[Move, ...] = ()

    @property
    def now(self) -> GameState:
        return self.states[-1]

    def after(self, move: Move) -> "GameRecord":
        state = self.now.after(move.cell).flipped(move.flip)
        return replace(self, states=(*self.states, state), moves=(*self.moves, move))

    def up_to(self, moves: int) -> "GameRecord":
        return replace(self, states=self.states[: moves + 1], moves=self.moves[:moves])

    def move_lines(self) -> list[str]:
        lines = []
        for count, (state, move) in enumerate(zip(self.states, self.moves, strict=False), start=1):
            flip = f" flip {_axis_letters(move.flip)}" if move.flip else ""
            lines.append(f"{count}. {MARKS[state.turn]} {format_move(state.game, move.cell)}{flip}")
        return lines

    def __str__(self) -> str:
        start = self.states[0]
        x, o = (" ".join(name.splitlines()) for name in self.players)
        lines = ["# A c3d game record", f"format: {FORMAT}", f"game: {start.game}"]
        lines += [f"X: {x}", f"O: {o}", f"flips: {self.flip_chance:g}", f"start: {start}", ""]
        lines += self.move_lines() + [f"# {self.now.outcome}"] * self.now.done
        return "\n".join(lines) + "\n"

    def save(self, path: Path) -> None:
        write_bytes(path, str(self).encode(errors="replace"))


def _axis_letters(axes: str) -> str:
    return "".join(sorted(re.sub(r"\band\b|[\s,]", "", axes.lower())))


def read_record(path: Path, game: Game | None = None) -> GameRecord:
    """This loads none of the players that it names, and a rules file only if it is the `game`."""
    text = read_text(path)
    with blaming(path):
        header, move_lines = _split(text)
        record = _start(header, game)
        for count, (line_number, line) in enumerate(move_lines, start=1):
            with blaming(f"line {line_number}, move {count}"):
                record = record.after(_parse_move(record.now, line))
    return record


def _split(text: str) -> tuple[dict[str, str], list[tuple[int, str]]]:
    header: dict[str, str] = {}
    move_lines = []
    lines = [line.strip() for line in text.split("\n")]
    # `X: 2,2` is a move. Only above the start, where we write the players, can a name be a number.
    start_at = next((i for i, line in enumerate(lines) if line.lower().startswith("start")), 0)
    for line_number, line in enumerate(lines, start=1):
        is_move = line_number > start_at and _SIDES_MOVE.fullmatch(line)
        if not is_move and (found := _HEADER_LINE.fullmatch(line)):
            key, value = found[1].lower(), re.split(r"(?:^|\s+)#", found[2])[0]
            if key == "format" and value != str(FORMAT):
                raise C3DError(f"it is in record format {value[:20]}; this c3d reads {FORMAT}")
            with blaming(f"line {line_number}"):
                if key not in _KEYS:
                    raise unknown("key", key[:40], _KEYS)
                if key in header:
                    raise C3DError(f"{key} is given twice")
            header[key] = value
        elif move := line.partition("#")[0].strip():
            move_lines.append((line_number, move))
    return header, move_lines


def _start(header: dict[str, str], named: Game | None) -> GameRecord:
    if "game" not in header:
        raise C3DError("it is not a game record, which has a line such as `game: qubic`")
    game = stored_game(header["game"], named)
    if named and named != game:
        raise C3DError(f"it is a game of {game}, not {named}")
    with blaming("start"):
        start = GameState.parse(game, header["start"]) if "start" in header else None
    try:
        chance = number(0, 1)(header.get("flips", str(default_flip(game))))
    except ValueError as error:
        raise C3DError(f"flips must be {error}, not {header['flips'][:20]!r}") from None
    players = header.get("x") or HUMAN, header.get("o") or HUMAN
    return GameRecord(players, chance, (start or GameState.start(game),))


def _parse_move(state: GameState, line: str) -> Move:
    typed, has_flip, axes = line.lower().partition("flip")
    parts = _MARKED_MOVE.fullmatch(without_move_number(state.game, typed))
    assert parts is not None  # every part may be empty
    if state.done:
        raise C3DError("the game is already over")
    if parts["mark"] and parts["mark"].upper() != MARKS[state.turn]:
        raise C3DError(f"it is {MARKS[state.turn]}'s turn")
    cell = parse_move(state.game, state.view, parts["move"])
    if not has_flip:
        return Move(cell)
    allowed = {_axis_letters(each): each for each in flips(state.game)}
    if (letters := _axis_letters(axes)) not in allowed:
        raise unknown("flip", axes.strip()[:20], allowed)
    return Move(cell, allowed[letters])
