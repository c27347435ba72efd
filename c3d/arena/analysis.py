"""A position's value, best moves and principal variation."""

import time
from typing import Any

import numpy as np

from c3d.agents.base import Agent
from c3d.agents.specs import AgentOrSpec, as_agent, common_game
from c3d.game.lines import margin
from c3d.game.notation import split_game
from c3d.game.rules import Game
from c3d.game.state import GameState
from c3d.solver.solver import Analysis, Solver
from c3d.solver.tie_breaks import preferred_moves
from c3d.solver.utility import POINT, result_of, utility_value
from c3d.support import arguments, limits, progress

_VARIATION_SHARE = 0.1  # of the time, kept for the principal variation
_SHOWN_MOVES = 5


def analyze(
    position: str,
    game: Game | str | None = None,
    *,
    ms: float = 10_000,
    agent: AgentOrSpec | None = None,
    seed: int | None = None,
) -> dict[str, Any]:
    """What `c3d analyze --json` prints: it searches until the result is proved, or for `ms`."""
    analyst = Analyst(split_game(position)[0] if game is None else game, ms, agent, seed)
    return analyst.report(GameState.parse(analyst.game, position))


class Analyst:
    """Analyses one position after another, and keeps its transposition table between them."""

    def __init__(
        self, game: Game | str | None, ms: float, agent: AgentOrSpec | None, seed: int | None
    ) -> None:
        self.game = common_game([] if agent is None else [agent], game)
        self._agent = None if agent is None else as_agent(agent, self.game)
        self._ms = arguments.real("ms", ms, 1, limits.MILLISECONDS)
        self._solver, self._rng = Solver(self.game), arguments.seeded(seed)

    def report(self, state: GameState) -> dict[str, Any]:
        with progress.step("Analysing"):
            return self._report(state)

    def _report(self, state: GameState) -> dict[str, Any]:
        report: dict[str, Any] = {"position": str(state)}
        if state.done:
            result = int(result_of(self.game, margin(self.game, state.view) * POINT))
            return report | {"value": result, "exact": True, "best": [], "line": []}
        found = self._solver.analyze(state.view, self._ms * (1 - _VARIATION_SHARE))
        report |= {
            "value": int(result_of(self.game, found.utility)),
            "exact": found.exact,
            "best": np.flatnonzero(found.utilities == found.utility).tolist(),
            "line": self._principal_variation(state, found),
        }
        if not found.exact:
            first_line_wins = self.game.first_line_wins
            estimate = utility_value(found.utility) if first_line_wins else found.utility / POINT
            value = 0 if first_line_wins else round(estimate)
            report |= {"value": value, "estimate": round(estimate, 2), "depth": found.depth}
        if self._agent:
            report["agent"] = self._opinion(self._agent, state)
        return report

    def _principal_variation(self, state: GameState, found: Analysis) -> list[int]:
        """Best moves in turn, for as long as they are proved, or as deep as the search went."""
        moves: list[int] = []
        step, deadline = found, time.perf_counter() + _VARIATION_SHARE * self._ms / 1000
        while step.exact or not found.exact:
            preferred = preferred_moves(self.game, state.view[None], step.utilities[None])
            moves.append(int(preferred.argmax()))
            state = state.after(moves[-1])
            depth = self.game.cells if found.exact else found.depth - len(moves)
            ms_left = 1000 * (deadline - time.perf_counter())
            if state.done or state.is_decided or depth < 1 or ms_left < 1:
                break
            step = self._solver.analyze(state.view, ms_left / 2, most_depth=depth)
        return moves

    def _opinion(self, agent: Agent, state: GameState) -> dict[str, Any]:
        labels = agent.label(state.view[None], self._rng)
        move = int(labels.pick(state.legal[None], self._rng)[0])
        policy = labels.policy(state.legal)[0]
        likeliest = np.argsort(-policy, kind="stable")[: min(_SHOWN_MOVES, state.legal.sum())]
        return {
            "move": move,
            "value": None if labels.values is None else round(float(labels.values[0]), 3),
            "policy": {int(cell): round(float(policy[cell]), 3) for cell in likeliest},
            "reason": agent.explain(state.view, move),
        }
