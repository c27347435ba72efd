"""A rule-based agent that chooses its move by making plans, and can explain its choice.

    1. It lists both sides' plans: to complete a line, to make a fork, or to take over a plane.
    2. It weighs each plan. The fewer turns a plan needs, the more it weighs.
    3. A plan that cannot act yet shares its weight among the line plans that it needs.
    4. Each plan votes for its moves with its *support*: its own weight plus those shares.

A vote by one of the opponent's plans is a vote to take that cell first, and so to block the plan.
"""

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

_NEVER = 12  # the turns that are counted for a line that a side needs but has no plan for


@dataclass(eq=False)
class Plan:
    """A goal of one side. The agent pursues the mover's goals, and blocks the other side's."""

    kind: str  # "line", "fork" or "plane"
    side: int  # 1 for the mover, -1 for the other
    where: tuple[int, ...]  # a line's two ends, a fork's cell, or a plane's axis and layer
    turns: float  # an estimate of the turns until it completes a line
    moves: list[int] = field(default_factory=list)  # the legal moves that advance it
    needs: list["Plan"] = field(default_factory=list)  # the line plans that it depends on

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
    """The lines that lie in each plane of the board, keyed by the plane's axis and coordinate."""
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
        waits = len(moves) < len(empty)  # under gravity, a cell beneath must be filled first
        lines[line] = Plan("line", side, (cells[0], cells[-1]), len(empty) + waits, moves)
        for cell in empty if len(empty) > 1 else ():
            crossing[cell].append(lines[line])

    forks = []
    for cell, through in crossing.items():
        if len(legs := sorted(through, key=lambda plan: plan.turns)[:2]) == 2:
            # The moves that it takes to bring both lines to within two stones of complete.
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
    """Estimate who is ahead in the race to lead in complete lines, from -1 to 1 for the mover.

    Each side's time is the turns that its quickest plans need to put it in the lead. So a side that
    trails needs several lines, and one that leads needs none. The result is the difference between
    the two times, divided by their sum.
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
_URGENCY = {1: 40.0, 1.5: 8.0}  # factors for a line to complete now, and a fork to play now
_SPOILING = 0.8  # the weight of the other side's plan, relative to the same plan of the mover's
_SHARPNESS = 8.0  # logits between moves whose support differs by a factor of e


@dataclass(frozen=True)
class Vote:
    lead: float  # the result of `race`
    support: dict[Plan, float]
    backer: dict[Plan, Plan]  # the plan that gave each the largest share, if over 1/4 of its weight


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
            weight /= 2  # a lone threat just gets blocked, so the line is better kept for a fork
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
        """The race estimate or, in a points game where one side leads, the value of its margin.

        In a points game that is level, the race estimate is used as the margin.
        """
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
