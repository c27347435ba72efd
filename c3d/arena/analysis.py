"""A position's value and leading moves, by the solver and the network's search side by side."""

import contextlib
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import Any

import numpy as np

from c3d.agents.base import Agent
from c3d.agents.levels import shipped_for
from c3d.agents.neural import NeuralAgent
from c3d.agents.player import Player
from c3d.agents.rollouts import Rollouts
from c3d.agents.specs import AgentOrSpec, AgentSpec, as_agent, common_game
from c3d.arena.leading_moves import SHOWN_MOVES, searched_moves, solver_moves
from c3d.game.notation import split_game
from c3d.game.reading import game_of_position, parse_state
from c3d.game.rules import Game
from c3d.game.state import GameState
from c3d.mcts.choosing import Reading
from c3d.solver.running import Analysis
from c3d.solver.solver import new_solver
from c3d.solver.utility import POINT, result_of
from c3d.support import arguments, limits, machine, stopping

_VARIATION_SHARE = 0.1  # of the time, kept for the solver's lines
_GLANCE_SHARE, _MOST_GLANCE_MS = 0.1, 100  # for a quick proof, which spares loading the network
_SHOW_SECONDS = 0.25  # between two views of a search under way

Report = dict[str, Any]
Show = Callable[[list[Report]], None]


def analyze(
    position: str,
    game: Game | str | None = None,
    *,
    ms: float = 10_000,
    agent: AgentOrSpec | None = None,
    seed: int | None = None,
) -> Report:
    """What `c3d analyze --json` prints: it searches until the result is proved, or for `ms`."""
    analyst = Analyst(game_to_analyse(position, game, agent), ms, agent, seed)
    return analyst.report(parse_state(analyst.game, position))


def game_to_analyse(
    position: str, game: Game | str | None, agent: AgentOrSpec | None
) -> Game | str | None:
    """A notation is only a hint, so an agent's own game comes before it."""
    if game is not None:
        return game
    named, own = split_game(position)[0], common_game([agent] if agent else [], None)
    return named or (own if own != Game() else game_of_position(position))


class Analyst:
    """Analyses one position after another, and keeps its table and its tree between them."""

    def __init__(
        self, game: Game | str | None, ms: float, agent: AgentOrSpec | None, seed: int | None
    ) -> None:
        self.game = common_game([] if agent is None else [agent], game)
        self._given, self._agent = agent, None if agent is None else as_agent(agent, self.game)
        self._ms = arguments.real("ms", ms, 1, limits.MILLISECONDS)
        self._solver, self._rng = new_solver(self.game), arguments.seeded(seed)

    @cached_property
    def _player(self) -> Player | None:
        """It searches with the agent's network, or else the shipped one, if there is either."""
        given, cores = self._given, machine.core_count()
        if isinstance(given, NeuralAgent):
            return Player(given.evaluator, ms=self._ms, noise=0, threads=cores)
        spec = None
        if given is not None and not isinstance(given, Agent):
            spec = AgentSpec.parse(arguments.path("an agent", given))
        if not (spec and spec.is_network):
            if not self.game.has_lines:
                return Player(Rollouts(self.game), ms=self._ms, threads=cores)
            if not (name := shipped_for(self.game)):
                return None
            spec = AgentSpec.parse(name)
        options: dict[str, Any] = {"threads": cores} | {
            k: x for k, x in spec.options.items() if k in ("threads", "c_scale")
        }
        return Player(spec.load_evaluator(self.game), ms=self._ms, noise=0, **options)

    def report(self, state: GameState, show: Show | None = None) -> Report:
        """`show` is given the leading moves from time to time, while the network searches."""
        report: Report = {"position": str(state)}
        if state.done:
            result = int(result_of(self.game, state.turn * state.margin * POINT))
            return report | {"value": result, "exact": True, "best": [], "line": [], "moves": []}
        glance_ms = min(_GLANCE_SHARE * self._ms, _MOST_GLANCE_MS)
        found, searched = self._solver.analyze(state.view, glance_ms), None
        if not found.exact:
            ms = self._ms * (1 - _VARIATION_SHARE) - glance_ms
            if self._player:
                found, searched = self._side_by_side(self._player, state, found, ms, show)
            else:
                found = self._solver.analyze(state.view, ms)
        if searched and not found.exact:
            moves, exact = searched_moves(self.game, searched.variations), searched.is_proved
            best = [moves[0]["move"]]
        else:
            moves = solver_moves(self._solver, state, found, _VARIATION_SHARE * self._ms)
            best, exact = np.flatnonzero(found.utilities == found.utility).tolist(), found.exact
        value, line = moves[0]["value"], moves[0]["line"]
        report |= {"value": value, "exact": exact, "best": best, "line": line, "moves": moves}
        if not exact:
            rounded = round(value) if self.game.counts_points else 0
            report |= {"value": rounded, "estimate": round(float(value), 2), "depth": found.depth}
        if self._agent:
            report["agent"] = self._opinion(self._agent, state)
        return report

    def _side_by_side(
        self, player: Player, state: GameState, glance: Analysis, ms: float, show: Show | None
    ) -> tuple[Analysis, Reading | None]:
        """Both search until the time is up, or until either has a proof."""
        stop, shown_at = threading.Event(), time.perf_counter()

        def solve() -> Analysis:
            with stopping.stop_on(stop), contextlib.suppress(stopping.Stopped):
                return self._solver.analyze(state.view, ms)
            return glance

        def watch(read: Callable[[int], Reading]) -> bool:
            nonlocal shown_at
            if show and time.perf_counter() - shown_at > _SHOW_SECONDS:
                show(searched_moves(self.game, read(SHOWN_MOVES).variations))
                shown_at = time.perf_counter()
            return not (solving.done() and solving.result().exact)

        with ThreadPoolExecutor(1) as thread:
            solving = thread.submit(solve)
            try:
                searched = player.analyse(state.view, ms, SHOWN_MOVES, watch)
                if not searched.is_proved:
                    stopping.wait_for([solving])
            finally:
                stop.set()
        return solving.result(), searched

    def _opinion(self, agent: Agent, state: GameState) -> Report:
        labels = agent.label(state.view[None], self._rng)
        move = int(labels.pick(state.legal[None], self._rng)[0])
        policy = labels.policy(state.legal)[0]
        likeliest = np.argsort(-policy, kind="stable")[: min(SHOWN_MOVES, state.legal.sum())]
        return {
            "move": move,
            "value": None if labels.values is None else round(float(labels.values[0]), 3),
            "policy": {int(cell): round(float(policy[cell]), 3) for cell in likeliest},
            "reason": agent.explain(state.view, move),
        }
