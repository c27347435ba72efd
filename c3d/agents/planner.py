"""An agent that plays by plans, which vote for moves and for each other, and can say why."""

from dataclasses import dataclass

import numpy as np

from c3d.agents.base import Agent, Labels
from c3d.agents.plans import Plan, make_plans, race
from c3d.games.lines import margin
from c3d.games.validation import unfinished_boards
from c3d.games.values import margin_value
from c3d.utils import arguments, stopping
from c3d.utils.arrays import Array

_PATIENCE = 0.4  # each turn that a plan needs multiplies its weight by this
_URGENCY = {1: 40.0, 1.5: 8.0}  # by turns: a line to complete now, and a fork to play now
_SPOILING = 0.8  # the other side's plan weighs this much, against the same plan of one's own
_SHARPNESS = 8.0  # logits between moves whose support differs by a factor of e


@dataclass(frozen=True)
class Vote:
    lead: float  # the race estimate
    support: dict[Plan, float]
    backer: dict[Plan, Plan]  # a plan's strongest backer, where it gave more than the plan had


class Planner(Agent):
    def vote(self, board: Array) -> Vote:
        plans = make_plans(self.game, board, 1) + make_plans(self.game, board, -1)
        lead = race(self.game, board, plans)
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

    def label(self, boards: Array, rng: np.random.Generator) -> Labels:
        boards = self._checked(boards, rng)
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
        return float(margin_value(margin(self.game, board) or race_lead))

    def explain(self, board: Array, move: int) -> str:
        move = arguments.whole("move", move, 0, self.game.cells - 1)
        vote = self.vote(unfinished_boards(self.game, [board])[0])
        acting = [plan for plan in vote.support if move in plan.moves]
        if not acting:
            return "no plan can use this move"
        plan = max(acting, key=lambda plan: vote.support[plan])
        reason = plan.describe(self.game)
        if plan in vote.backer:
            reason += f", to {vote.backer[plan].describe(self.game)}"
        standing = f"{'ahead' if vote.lead > 0 else 'behind'} by {abs(vote.lead):.0%}"
        return f"{reason} (the race: {standing if vote.lead else 'level'})"
