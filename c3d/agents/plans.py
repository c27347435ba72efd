"""The plans that the planner makes of a position, and the race between the two sides."""

import functools
from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np

from c3d.games.line_game import Game
from c3d.games.lines import coordinates, legal_cells, line_counts, line_table, margin
from c3d.games.notation import format_cell
from c3d.utils.arrays import Array

_NEVER = 12  # turns, for a line that a side needs but cannot get


@dataclass(eq=False)
class Plan:
    """A goal of one side. The other side's goals are there to be spoilt."""

    kind: str  # "line", "fork" or "plane"
    side: int  # 1 for the mover, -1 for the other
    where: tuple[int, ...]  # a line's two ends, a fork's cell, or a plane's axis and layer
    turns: float  # until it completes a line
    moves: list[int] = field(default_factory=list)  # where it can act now
    needs: list["Plan"] = field(default_factory=list)  # the plans that bring it nearer

    def describe(self, game: Game) -> str:
        if self.kind == "plane":
            return f"take over the plane {'xyz'[self.where[0]]}={self.where[1] + 1}"
        place = " to ".join(format_cell(game, cell) for cell in self.where)
        if self.kind == "fork":
            return f"{'build' if self.side > 0 else 'spoil'} a fork at {place}"
        verb = "block" if self.side < 0 else "finish" if self.turns == 1 else "extend"
        return f"{verb} the line {place}"


@functools.cache
def _planes(game: Game) -> dict[tuple[int, int], list[int]]:
    """The lines in each layer, along each axis."""
    planes = defaultdict(list)
    for line, points in enumerate(coordinates(game)[line_table(game).lines]):
        for axis in range(3):
            if game.shape[axis] > 1 and len(set(points[:, axis])) == 1:
                planes[axis, int(points[0, axis])].append(line)
    return planes


def make_plans(game: Game, board: Array, side: int) -> list[Plan]:
    """One side's plans, each listed before those that it needs."""
    own, other = line_counts(game, board * side)
    stones, legal = board.tolist(), legal_cells(game, board).tolist()
    lines: dict[int, Plan] = {}
    crossing = defaultdict(list)
    for line in np.flatnonzero((other == 0) & (own < game.connect)).tolist():
        cells = line_table(game).lines[line].tolist()
        empty = [cell for cell in cells if not stones[cell]]
        moves = [cell for cell in empty if legal[cell]]
        waits = len(moves) < len(empty)  # for support, under gravity
        lines[line] = Plan("line", side, (cells[0], cells[-1]), len(empty) + waits, moves)
        for cell in empty if len(empty) > 1 else ():
            crossing[cell].append(lines[line])

    forks = []
    for cell, through in crossing.items():
        if len(legs := sorted(through, key=lambda plan: plan.turns)[:2]) == 2:
            quiet = sum(leg.turns - 2 for leg in legs)
            # The forking move forces an answer, so it costs less than a whole turn.
            fork = Plan("fork", side, (cell,), quiet + 1.5)
            fork.moves, fork.needs = ([], legs) if quiet else ([cell], [])
            forks.append(fork)

    planes = []
    for where, members in _planes(game).items() if side > 0 else ():
        inside = [lines[line] for line in members if line in lines]
        if len(inside) > max(2, len(members) * 0.6):
            turns = sum(sorted(plan.turns for plan in inside)[:3]) / 3 + 1
            planes.append(Plan("plane", side, where, turns, needs=inside))
    return [*planes, *forks, *lines.values()]


def race(game: Game, board: Array, plans: list[Plan]) -> float:
    """From -1 to 1: how much sooner the mover finishes than the other side, relative to both.

    To finish is to go ahead, so a side that trails needs more lines, and one that leads none.
    """
    lead = margin(game, board)

    def turns(side: int) -> float:
        wanted = max(int(-side * lead) + 1, 0)
        quickest = sorted(
            plan.turns + (plan.kind == "line" and plan.turns > 1)  # a lone line gets blocked
            for plan in plans
            if plan.side == side and plan.kind != "plane"
        )
        return sum((quickest + [_NEVER] * wanted)[:wanted])

    mine, theirs = turns(1), turns(-1)
    if 0 < mine < _NEVER:
        mine -= 0.5  # it is the mover's turn
    return (theirs - mine) / (theirs + mine)
