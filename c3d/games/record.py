"""A game record: the players, the start and the moves, as text that people can read and edit."""

import itertools
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from c3d.games.layout import Move
from c3d.games.move_notation import format_move
from c3d.games.notation import MARKS
from c3d.games.state import GameState
from c3d.utils.files import write_bytes

FORMAT = 2  # A record without variations is written as format 1, which earlier releases open too.
HUMAN = "human"
THEN = ", then "  # joins the names of a side's players, if one took over from another


class RecordedMove(NamedTuple):
    move: Move  # on the board as it was before any flip
    flip: str | None = None  # the axes of the mirror that followed


@dataclass(frozen=True)
class GameRecord:
    players: tuple[str, str]  # X and O
    flip_chance: float
    states: tuple[GameState, ...]  # the start, and then the position after each move
    moves: tuple[RecordedMove, ...] = ()  # those of the main line
    variations: tuple["GameRecord", ...] = ()  # other lines, each whole from the same start

    @property
    def now(self) -> GameState:
        return self.states[-1]

    def after(self, played: RecordedMove) -> "GameRecord":
        state = self.now.after(played.move).flipped(played.flip)
        return replace(self, states=(*self.states, state), moves=(*self.moves, played))

    def up_to(self, moves: int) -> "GameRecord":
        return replace(self, states=self.states[: moves + 1], moves=self.moves[:moves])

    def moves_shared_with(self, other: "GameRecord") -> int:
        pairs = zip(self.moves, other.moves, strict=False)
        return sum(1 for _ in itertools.takewhile(lambda pair: pair[0] == pair[1], pairs))

    def move_lines(self) -> list[str]:
        lines = []
        for count, (state, (move, axes)) in enumerate(
            zip(self.states, self.moves, strict=False), start=1
        ):
            flip = f" flip {axis_letters(axes)}" if axes else ""
            lines.append(f"{count}. {MARKS[state.turn]} {format_move(state.game, move)}{flip}")
        return lines

    def __str__(self) -> str:
        start = self.states[0]
        x, o = (" ".join(name.splitlines()) for name in self.players)
        variations = []
        for variation in self.variations:
            if (shared := self.moves_shared_with(variation)) < len(variation.moves):
                heading = f"variation: from move {shared + 1}"
                variations += ["", heading, *variation.move_lines()[shared:]]
        version = FORMAT if variations else 1
        lines = ["# A c3d game record", f"format: {version}", f"game: {start.game}"]
        lines += [f"X: {x}", f"O: {o}", f"flips: {self.flip_chance:g}", f"start: {start}", ""]
        lines += self.move_lines() + [f"# {self.now.outcome}"] * self.now.done
        return "\n".join(lines + variations) + "\n"

    def save(self, path: Path) -> None:
        write_bytes(path, str(self).encode(errors="replace"))


def latest_player(name: str) -> str:
    """Of those who played one side in turn, the one who plays on."""
    return name.rpartition(THEN)[2]


def axis_letters(axes: str) -> str:
    return "".join(sorted(re.sub(r"\band\b|[\s,]", "", axes.lower())))
