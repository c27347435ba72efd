"""Analysing a position: its value and its best moves, proved if time allows and else estimated.

A short alpha-beta search comes first. If that proves nothing, two searches alternate in rounds that
double in length: the tree search (MCTS) estimates the moves, and the proof-number search tries to
prove the result. Where a game lacks one of the two, alpha-beta takes its place. The last of the
time is used to extend each leading move into a line of best play.
"""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from c3d.agents.base import Agent, label_and_move
from c3d.agents.factory import AgentOrSpec, as_agent, common_game, guide_for
from c3d.agents.mcts import MCTSAgent
from c3d.agents.rollouts import Rollouts
from c3d.agents.spec import AgentSpec
from c3d.analysis.proofs import (
    SHOWN_MOVES,
    Entry,
    Proofs,
    as_json,
    estimated_moves,
    proved_moves,
    searched_moves,
    solved_moves,
)
from c3d.games.base import Game
from c3d.games.layout import parts_of
from c3d.games.line_game import DEFAULT_GAME
from c3d.games.notation import split_game
from c3d.games.reading import game_of_position, parse_state
from c3d.games.state import GameState
from c3d.mcts.best_move import RootSummary
from c3d.nets.inference import Evaluator
from c3d.solvers.proof_number.graph import Node
from c3d.solvers.running import Analysis
from c3d.solvers.utility import POINT, result_of, utility_value
from c3d.utils import arguments, limits, machine

_LINES_SHARE = 0.05  # the share of the time that is kept for finding the lines of best play
# The time for the first alpha-beta search. If that finds a proof, no network has to be loaded.
_QUICK_SHARE, _MOST_QUICK_MS = 0.1, 50
# Estimating and proving then take turns. Each round is twice as long as the last.
_FIRST_ROUND_SECONDS = 0.25
# The share of a round that goes to proving, when a proof looks likely and when it does not.
_HOPEFUL_SHARE, _HOPELESS_SHARE = 0.96, 0.25
# A proof looks likely in a first-line game if at most _FIRST_LINE_REACH cells are empty, or if the
# estimate is more than _CLEAR_LEAD from 0. In a points game the limit is _POINTS_REACH empty cells
# for one second of search, and one more cell for each doubling of the time.
_FIRST_LINE_REACH, _POINTS_REACH, _CLEAR_LEAD = 64, 34, 0.4
_SHOW_SECONDS = 0.25  # the time between two updates of the display

Report = dict[str, Any]
Show = Callable[[list[Entry], str], object]  # takes the leading moves and the proof's progress


class Interrupted(KeyboardInterrupt):
    """Ctrl-C has ended an analysis. `report` holds what it had found so far."""

    def __init__(self, report: Report) -> None:
        self.report = report


@dataclass
class _Findings:
    """What the searches of one position have found so far."""

    alpha_beta: Analysis
    searched: list[Entry] = field(default_factory=list)  # the tree search's leading moves
    result: int | None = None  # set once the tree search or the proof-number search has proved it
    proof: str = ""
    shown_at: float = field(default_factory=time.perf_counter)

    @property
    def is_proved(self) -> bool:
        return self.alpha_beta.exact or self.result is not None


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
    return dict(as_json(analyst.report(parse_state(analyst.game, position))))


def game_to_analyse(
    position: str, game: Game | str | None, agent: AgentOrSpec | None
) -> Game | str | None:
    """Choose the game: `game`, else one that the position names, else the agent's own.

    The position's notation is only a hint, so it decides only if the agent implies no other game
    than the default.
    """
    if game is not None:
        return game
    named, own = split_game(position)[0], common_game([agent] if agent else [], None)
    return named or (own if own != DEFAULT_GAME else game_of_position(position))


class Analyst:
    """Analyses one position after another, reusing its transposition tables and its search tree."""

    def __init__(
        self, game: Game | str | None, ms: float, agent: AgentOrSpec | None, seed: int | None
    ) -> None:
        self.game = common_game([] if agent is None else [agent], game)
        self._given, self._agent = agent, None if agent is None else as_agent(agent, self.game)
        self._ms, self._rng = (
            arguments.real("ms", ms, 1, limits.MILLISECONDS),
            arguments.seeded(seed),
        )
        self.proofs = Proofs(self.game, lambda: self._network, self._ms / 1000)

    @cached_property
    def _network(self) -> Evaluator | None:
        return guide_for(self.game, self._given)

    @cached_property
    def _player(self) -> MCTSAgent | None:
        network = self._network or (None if self.game.line_rules else Rollouts(self.game))
        options: dict[str, Any] = {"threads": machine.core_count()}
        if self._given is not None and not isinstance(self._given, Agent):
            given = AgentSpec.parse(arguments.path("an agent", self._given)).options
            options |= {key: given[key] for key in ("threads", "c_scale") if key in given}
        noise = 0 if self._network else 1  # rollouts use the noise as their random seed
        return MCTSAgent(network, ms=self._ms, noise=noise, **options) if network else None

    def report(self, state: GameState, show: Show | None = None) -> Report:
        """Analyse one position. `show` is called with the progress from time to time."""
        if state.done:
            result = int(result_of(self.game, state.turn * state.margin * POINT))
            ended: Report = {"value": result, "exact": True, "best": [], "line": [], "moves": []}
            return {"position": str(state)} | ended
        quick_ms = min(_QUICK_SHARE * self._ms, _MOST_QUICK_MS)
        found = _Findings(self.proofs.solver.analyze(state.view, quick_ms))
        if not found.is_proved:
            _ = self._player, self.proofs.search  # load and compile them before the clock starts
        deadline = time.perf_counter() + (self._ms - quick_ms) / 1000
        try:
            self._deepen(state, found, deadline - _LINES_SHARE * self._ms / 1000, show)
            return self._build_report(state, found, deadline)
        except KeyboardInterrupt:
            raise Interrupted(self._build_report(state, found, time.perf_counter())) from None

    def _deepen(self, state: GameState, found: _Findings, end: float, show: Show | None) -> None:
        def update() -> None:
            if show and time.perf_counter() - found.shown_at > _SHOW_SECONDS:
                show(found.searched, found.proof)
                found.shown_at = time.perf_counter()

        seconds = _FIRST_ROUND_SECONDS
        while not found.is_proved and (left := end - time.perf_counter()) > 0:
            seconds = left if left < 2 * seconds else seconds
            round_end = time.perf_counter() + seconds
            self._estimate(
                state, found, 1000 * seconds * (1 - self._proof_share(state, found)), update
            )
            if not found.is_proved:
                self._prove(state, found, round_end, update)
            seconds *= 2

    def _guess(self, found: _Findings) -> float:
        """The best estimate so far of the position's result."""
        if found.searched:
            return float(found.searched[0]["value"])
        utility = found.alpha_beta.utility
        return utility / POINT if self.game.counts_points else utility_value(utility)

    def _proof_share(self, state: GameState, found: _Findings) -> float:
        if not self.proofs.search:
            return 0.5 if self._player else 0.0
        empties = (state.board == 0).sum()
        if self.game.counts_points:
            is_hopeful = empties <= _POINTS_REACH + math.log2(self._ms / 1000)
        else:
            is_hopeful = empties <= _FIRST_LINE_REACH or abs(self._guess(found)) > _CLEAR_LEAD
        return _HOPEFUL_SHARE if is_hopeful else _HOPELESS_SHARE

    def _estimate(
        self, state: GameState, found: _Findings, ms: float, update: Callable[[], None]
    ) -> None:
        if not self._player:
            self._alpha_beta(state, found, ms)
            return

        def note(reading: RootSummary) -> None:
            found.searched = searched_moves(state, reading.variations)
            is_proved = reading.is_proved and found.searched
            found.result = found.searched[0]["value"] if is_proved else None

        def watch(read: Callable[[int], RootSummary]) -> bool:
            if time.perf_counter() - found.shown_at > _SHOW_SECONDS:
                note(read(SHOWN_MOVES))
                update()
            return True

        note(self._player.analyse(state.view, ms, SHOWN_MOVES, watch))

    def _prove(
        self, state: GameState, found: _Findings, deadline: float, update: Callable[[], None]
    ) -> None:
        if not (search := self.proofs.search):
            if self._player:
                self._alpha_beta(state, found, 1000 * (deadline - time.perf_counter()))
            return

        def watch(root: Node) -> None:
            found.proof = search.progress(root)
            update()

        if search.graph.is_full:
            search.graph.keep_only_answers()
        found.result = search.result(state.view, self._guess(found), deadline, watch)

    def _alpha_beta(self, state: GameState, found: _Findings, ms: float) -> None:
        again = self.proofs.solver.analyze(state.view, ms)
        found.alpha_beta = max(again, found.alpha_beta, key=lambda x: (x.exact, x.depth))

    def _build_report(self, state: GameState, found: _Findings, deadline: float) -> Report:
        proofs, alpha_beta, moves = self.proofs, found.alpha_beta, []
        if alpha_beta.exact:
            moves = solved_moves(proofs, state, alpha_beta, deadline)
        elif found.result is not None:
            moves = proved_moves(proofs, state, found.result, found.searched, deadline)
        exact = bool(moves)
        moves = moves or found.searched
        best = [moves[0]["move"]] if moves else []
        if alpha_beta.exact or not moves:
            best = proofs.best_whole_moves(state, alpha_beta)
        moves = moves or estimated_moves(proofs, state, alpha_beta, deadline)
        best = best or [moves[0]["move"]]
        value, line = moves[0]["value"], moves[0]["line"]
        report: Report = {"position": str(state), "value": value, "exact": exact, "best": best}
        report |= {"line": line, "moves": moves}
        if not exact:
            rounded = round(value) if self.game.counts_points else 0
            report |= {"value": rounded, "estimate": round(value, 2), "depth": alpha_beta.depth}
        if self._agent:
            report["agent"] = self._agents_view(self._agent, state)
        return report

    def _agents_view(self, agent: Agent, state: GameState) -> Report:
        labels, move = label_and_move(agent, state, self._rng)
        policy = labels.policy(state.legal)[0]
        likeliest = np.argsort(-policy, kind="stable")[: min(SHOWN_MOVES, state.legal.sum())]
        return {
            "move": move,
            "value": None if labels.values is None else round(float(labels.values[0]), 3),
            "policy": {int(cell): round(float(policy[cell]), 3) for cell in likeliest},
            "reason": agent.explain(state.view, parts_of(move)[0]),
        }
