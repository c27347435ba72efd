"""An agent that plays by plans, which vote for moves and for each other, and can say why."""

import functools
from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np

from c3d.agents.base import BuiltInAgent, Labels
from c3d.games.base import Game, Positions, margin_value
from c3d.games.lines import LineRules, legal_cells, line_counts, line_table, margin
from c3d.games.move_notation import format_cell
from c3d.games.symmetry import coordinates
from c3d.utils import arguments, stopping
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
def _planes(rules: LineRules) -> dict[tuple[int, int], list[int]]:
    """The lines in each layer, along each axis."""
    planes = defaultdict(list)
    for line, points in enumerate(coordinates(rules.shape)[line_table(rules).lines]):
        for axis in range(3):
            if rules.shape[axis] > 1 and len(set(points[:, axis])) == 1:
                planes[axis, int(points[0, axis])].append(line)
    return planes


def make_plans(rules: LineRules, board: Array, side: int) -> list[Plan]:
    """One side's plans, each listed before those that it needs."""
    own, other = line_counts(rules, board * side)
    stones, legal = board.tolist(), legal_cells(rules, board).tolist()
    lines: dict[int, Plan] = {}
    crossing = defaultdict(list)
    for line in np.flatnonzero((other == 0) & (own < rules.connect)).tolist():
        cells = line_table(rules).lines[line].tolist()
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
    for where, members in _planes(rules).items() if side > 0 else ():
        inside = [lines[line] for line in members if line in lines]
        if len(inside) > max(2, len(members) * 0.6):
            turns = sum(sorted(plan.turns for plan in inside)[:3]) / 3 + 1
            planes.append(Plan("plane", side, where, turns, needs=inside))
    return [*planes, *forks, *lines.values()]


def race(rules: LineRules, board: Array, plans: list[Plan]) -> float:
    """From -1 to 1: how much sooner the mover finishes than the other side, relative to both.

    To finish is to go ahead, so a side that trails needs more lines, and one that leads none.
    """
    lead = margin(rules, board)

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


_PATIENCE = 0.4  # each turn that a plan needs multiplies its weight by this
_URGENCY = {1: 40.0, 1.5: 8.0}  # by turns: a line to complete now, and a fork to play now
_SPOILING = 0.8  # the other side's plan weighs this much, against the same plan of one's own
_SHARPNESS = 8.0  # logits between moves whose support differs by a factor of e


@dataclass(frozen=True)
class Vote:
    lead: float  # the race estimate
    support: dict[Plan, float]
    backer: dict[Plan, Plan]  # a plan's strongest backer, where it gave more than the plan had


class Planner(BuiltInAgent):
    def __init__(self, game: Game) -> None:
        super().__init__(game)
        self._rules = self.game.require_lines()

    def vote(self, board: Array) -> Vote:
        plans = make_plans(self._rules, board, 1) + make_plans(self._rules, board, -1)
        lead = race(self._rules, board, plans)
        weights = {plan: self._weigh(plan, lead) for plan in plans}
        support = dict(weights)
        backer: dict[Plan, Plan] = {}
        for plan in plans:
            for needed in plan.needs:
                share = weights[plan] / len(plan.needs)
                support[needed] += share
                rival = backer.get(needed)
                if share > (weights[rival] / len(rival.needs) if rival else weights[needed] / 4):
                    backer[needed] = plan
        return Vote(lead, support, backer)

    def _weigh(self, plan: Plan, lead: float) -> float:
        weight: float = _PATIENCE**plan.turns * _URGENCY.get(plan.turns, 1.0)
        if plan.turns == 1 and plan.side > 0 and self.game.first_line_wins:
            return 1000 * weight  # it ends the game
        if plan.kind == "line" and plan.turns == 2 and plan.side > 0:
            weight /= 2  # a lone threat is only blocked, and is worth more kept for a fork
        # Whoever is ahead in the race presses on, and whoever is behind defends.
        return weight * (1 + lead / 4 if plan.side > 0 else _SPOILING * (1 - lead / 4))

    def label_positions(self, positions: Positions, rng: np.random.Generator) -> Labels:
        boards = positions.boards
        totals = np.full(boards.shape, 1e-6)
        values = []
        for row, board in zip(totals, boards, strict=True):
            stopping.check()
            vote = self.vote(board)
            values.append(self._value(board, vote.lead))
            for plan, support in vote.support.items():
                for cell in plan.moves:
                    row[cell] += support
        return Labels(_SHARPNESS * np.log(totals).round(6), np.array(values, np.float32))

    def _value(self, board: Array, race_lead: float) -> float:
        """In a points game it expects the margin to stand, and the race to settle a level one."""
        if self.game.first_line_wins:
            return race_lead
        return float(margin_value(margin(self._rules, board) or race_lead))

    def explain(self, board: Array, move: int) -> str:
        move = arguments.whole("move", move, 0, self.game.cells - 1)
        vote = self.vote(self.game.positions([board]).boards[0])
        acting = [plan for plan in vote.support if move in plan.moves]
        if not acting:
            return "no plan can use this move"
        plan = max(acting, key=lambda plan: vote.support[plan])
        reason = plan.describe(self.game)
        if plan in vote.backer:
            reason += f", to {vote.backer[plan].describe(self.game)}"
        standing = f"{'ahead' if vote.lead > 0 else 'behind'} by {abs(vote.lead):.0%}"
        return f"{reason} (the race: {standing if vote.lead else 'level'})"
