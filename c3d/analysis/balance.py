"""Whether a game is fair: who wins from its real start, at several levels of skill.

Balance depends on skill, so each game is played at random, by a weak search and by a strong one.
How far each of those beats the one before shows how much room the game leaves for skill.
"""

import math
import os
import time
from dataclasses import replace
from typing import Any

import numpy as np

from c3d.agents.base import Agent, RandomAgent
from c3d.agents.factory import AgentOrSpec, as_agent, guide_for, make_agent
from c3d.agents.registry import shipped_for
from c3d.agents.spec import AgentSpec
from c3d.analysis.first_moves import classes_of_first_moves, value_first_moves
from c3d.analysis.proofs import as_json
from c3d.analysis.self_matches import AgentPerThread, play_games, score_of, statistics_of
from c3d.games.base import Game
from c3d.games.specs import load_game
from c3d.games.state import GameState
from c3d.utils import arguments, limits, machine, progress, threads
from c3d.utils.errors import C3DError, error_prefix

GAMES = 200  # for each row, unless time runs out first
_RANDOM_GAMES, _BATCH = 2000, 1000  # random games cost little, and are played many at a time
_NETWORK_BATCH = 5
_SECONDS, _LEAST_SECONDS = 40, 15  # for all the variants together, and at least for each
_STRONG_SHARE, _WEAK_SHARE, _MATCH_SHARE, _FIRST_MOVES_SHARE = 0.45, 0.06, 0.25, 0.1  # of those
# A game with at most about so many ways to play it is worth far more time for proofs.
_SMALL_GAME_TREE, _SMALL_GAME_PROOF_SECONDS, _PROOF_SECONDS = 1e15, 40, 3
_SIMULATIONS = (32, 128, 512)  # the strong search gets the most of these that fit in the time
_WEAKER_BY = 8  # the weak search has this many times fewer simulations
# For each first move. In a small game the estimates only choose the order of the proofs.
_MOST_FIRST_MOVE_SIMULATIONS, _SMALL_GAME_SIMULATIONS = 20_000, 256
_TRIAL_SIMULATIONS = 64

GameOrSpec = Game | str | os.PathLike[str]


def balance(
    *variants: GameOrSpec | list[GameOrSpec],
    agent: AgentOrSpec | None = None,
    games: int | None = None,
    seed: int | None = None,
) -> list[dict[str, Any]]:
    """What `c3d balance --json` prints: an object for each game.

    Without `games`, the number of games depends on how fast they are. So do the simulations, unless
    `agent` gives them. All the variants get the same number, so that they can be compared.
    """
    loaded = [load_game(spec) for given in variants for spec in arguments.several(given)]
    if not loaded:
        raise C3DError("name at least one game")
    count = None if games is None else arguments.whole("games", games, 2, limits.MATCH_GAMES)
    rng, seconds = arguments.seeded(seed), max(_SECONDS / len(loaded), _LEAST_SECONDS)
    studies = [_GameStudy(game, agent, rng) for game in loaded]
    each_game = _STRONG_SHARE * seconds * machine.core_count() / (count or GAMES)
    affordable = min(each_game / (x.length * x.seconds_a_simulation) for x in studies)
    simulations = max((x for x in _SIMULATIONS if x <= affordable), default=_SIMULATIONS[0])
    return [as_json(study.report(simulations, count, seconds)) for study in studies]


class _GameStudy:
    """The measurements of one game."""

    def __init__(self, game: Game, agent: AgentOrSpec | None, rng: np.random.Generator) -> None:
        self._game, self._agent, self._rng = game, agent, rng.spawn(1)[0]
        self._random = AgentPerThread("random", lambda: RandomAgent(game), _BATCH)
        is_spec = agent is not None and not isinstance(agent, Agent)
        self._spec = AgentSpec.parse(arguments.path("an agent", agent)) if is_spec else None
        # What searches: the agent's network, or else the shipped one, or else random playouts.
        self._searcher = AgentSpec.parse(shipped_for(game) or "rollouts")
        if self._spec and (self._spec.is_network or self._spec.name == "rollouts"):
            self._searcher = self._spec
        with error_prefix(game):
            self._given = None if agent is None else as_agent(agent, game)
        a_few = play_games(game, self._random, self._random, 20, np.random.default_rng(0))
        self.length = float(np.mean([len(x.actions) for x in a_few])) / game.layout.parts
        self.seconds_a_simulation = self._time_a_simulation(a_few[0].actions)

    def _searching(self, simulations: int) -> AgentPerThread:
        options = {key: x for key, x in self._searcher.options.items() if key != "ms"}
        return self._player(replace(self._searcher, options=options | {"sims": simulations}))

    def _player(self, spec: AgentSpec) -> AgentPerThread:
        # With rollouts, the games of a batch would share one seed, and so all be the same.
        size = _NETWORK_BATCH if spec.is_network and "ms" not in spec.options else 1
        return AgentPerThread(str(spec), lambda: make_agent(spec, self._game), size)

    def _time_a_simulation(self, actions: tuple[int, ...]) -> float:
        """Timed at the start of a game, and again a third of the way through it."""
        agent, state, times = (
            self._searching(_TRIAL_SIMULATIONS).agent,
            GameState.start(self._game),
            [],
        )
        agent.label_positions(state.positions, self._rng)  # this compiles the search
        for ply, action in enumerate(actions[: len(actions) // 3 + 1]):
            if ply in (0, len(actions) // 3):
                started = time.thread_time()
                agent.label_positions(state.positions, self._rng)
                times.append(time.thread_time() - started)
            state = state.take(action)
        return max(max(times) / _TRIAL_SIMULATIONS, 1e-6)

    def _players(self, simulations: int) -> list[AgentPerThread]:
        """In order of strength. An agent with no number of simulations has only one strength."""
        spec, given = self._spec, self._given
        if given is None or (spec is self._searcher and not {"sims", "ms"} & spec.options.keys()):
            return [self._random, *map(self._searching, (simulations // _WEAKER_BY, simulations))]
        if spec and spec.name == "random":
            return [self._random]
        if spec is self._searcher and (own := spec.options.get("sims", 0)) >= _WEAKER_BY:
            return [self._random, self._searching(own // _WEAKER_BY), self._player(spec)]
        if spec and not spec.is_external:
            return [self._random, self._player(spec)]
        return [
            self._random,
            AgentPerThread(str(spec or type(given).__name__), lambda: given, batch_size=1),
        ]

    def report(self, simulations: int, count: int | None, seconds: float) -> dict[str, Any]:
        players, game = self._players(simulations), self._game
        is_users_code = self._given is not None and (not self._spec or self._spec.is_external)
        with progress.step(f"Playing {game}", len(players) + 1) as advance:
            with threads.sharing_among(1 if is_users_code else machine.core_count()):
                rows = []
                for index in range(len(players)):
                    rows.append(self._row(players, index, count, seconds))
                    advance()
            with threads.sharing_among(machine.core_count()):
                openings, valued_by = self._first_moves(seconds, rows[0])
        strongest = {key: x for key, x in rows[-1].items() if key != "against_weaker"}
        return {
            "game": str(game),
            **strongest,
            "players": rows,
            "openings": openings,
            "openings_by": valued_by,
        }

    def _row(
        self, players: list[AgentPerThread], index: int, count: int | None, seconds: float
    ) -> dict[str, Any]:
        player, is_strongest = players[index], index == len(players) - 1

        def play(opponent: AgentPerThread, games: int, share: float) -> Any:
            deadline = math.inf if count else time.perf_counter() + share * seconds
            return play_games(self._game, player, opponent, games, self._rng, deadline)

        games = count or GAMES
        if player is self._random and not (is_strongest and count):
            games = max(games, _RANDOM_GAMES)
        row = statistics_of(
            self._game, play(player, games, _STRONG_SHARE if is_strongest else _WEAK_SHARE)
        )
        match = None
        if index:
            weaker = players[index - 1]
            played = play(weaker, count or GAMES, _MATCH_SHARE if is_strongest else _WEAK_SHARE / 2)
            match = {"agent": weaker.name} | score_of(played)
        return {"agent": player.name} | row | {"against_weaker": match}

    def _first_moves(
        self, seconds: float, at_random: dict[str, Any]
    ) -> tuple[list[dict[str, Any]], str]:
        """Each first move's value, and the spec of the search that made the estimates."""
        classes = classes_of_first_moves(self._game)
        each = _FIRST_MOVES_SHARE * seconds * machine.core_count() / len(classes)
        log_tree_size = at_random["length"] * math.log(at_random["branching"])
        is_small = log_tree_size < math.log(_SMALL_GAME_TREE)
        most = _SMALL_GAME_SIMULATIONS if is_small else _MOST_FIRST_MOVE_SIMULATIONS
        affordable = min(max(each / self.seconds_a_simulation, 1), most)
        player = self._searching(4 ** int(math.log(affordable, 4)))
        proof_seconds = _SMALL_GAME_PROOF_SECONDS if is_small else _PROOF_SECONDS
        values = value_first_moves(
            self._game,
            classes,
            player,
            lambda: guide_for(self._game, self._agent),
            proof_seconds,
            self._rng,
        )
        return values, player.name
