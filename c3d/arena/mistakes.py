"""How often an agent's move worsens the exact result."""

import math
from dataclasses import dataclass

import numpy as np

from c3d.arena.intervals import Z_95
from c3d.arena.solved import Solved
from c3d.games.line_game import Game
from c3d.games.symmetry import symmetries
from c3d.utils.arrays import Array

_STAGE_CELLS = 4


@dataclass(frozen=True)
class Rate:
    count: int
    positions: int

    @property
    def share(self) -> float | None:
        return self.count / self.positions if self.positions else None

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's 95% interval, which stays sensible when the count is 0."""
        n, z = self.positions, Z_95
        spread = z * math.sqrt(self.count * (n - self.count) / max(n, 1) + z * z / 4)
        middle = self.count + z * z / 2
        return max(0, (middle - spread) / (n + z * z)), min(1, (middle + spread) / (n + z * z))

    @classmethod
    def of(cls, flags: Array) -> "Rate":
        return cls(int(flags.sum()), len(flags))


def mistaken(solved: Solved, moves: Array) -> Array:
    """`[N]` whether each position's move worsens its result."""
    return np.asarray(~solved.best[np.arange(len(moves)), moves])


def by_stage(solved: Solved, wrong: Array) -> dict[tuple[int, int], Rate]:
    """Mistake rates by the range of empty cells, earliest in the game first."""
    empties = (solved.boards == 0).sum(axis=1)
    stages = (empties - 1) // _STAGE_CELLS
    found = {}
    for stage in np.unique(stages)[::-1]:
        inside = stages == stage
        found[int(empties[inside].min()), int(empties[inside].max())] = Rate.of(wrong[inside])
    return found


def agrees_up_to_symmetry(game: Game, boards: Array, moves: Array, listed: Array) -> Array:
    """`[N]` whether each move is the listed one, or its image under a symmetry of that board."""
    group = symmetries(game)
    return np.array(
        [
            move in group[(board[group] == board).all(axis=1), wanted]
            for board, move, wanted in zip(boards, moves, listed, strict=True)
        ]
    )
