"""The games and opponents that the server offers. The page can name nothing else."""

import functools
from dataclasses import replace
from pathlib import Path

from c3d.agents.base import Agent
from c3d.agents.factory import as_opponent, load_opponent
from c3d.agents.registry import LEVEL_NAMES, level_spec
from c3d.agents.spec import AgentSpec
from c3d.games.base import Game
from c3d.games.line_game import PRESETS
from c3d.games.specs import stored_game
from c3d.utils.errors import C3DError
from c3d.utils.run_layout import RunLayout

MOST_MS = 2000
_TEACHERS = ("heuristic", "planner", "builder", "minimax", "random")


class Roster:
    def __init__(self, game: Game, served: AgentSpec | None) -> None:
        self.game, self._served = game, served
        self.games = PRESETS | {str(game): game}
        # Settled now, so that the other opponents outlive a run that is deleted.
        folder = RunLayout(Path(served.name).expanduser()) if served and served.is_network else None
        self._is_run = bool(served and folder and served.path() == folder.best)
        self._loaded = functools.lru_cache(8)(self._load)

    def game_named(self, spec: str) -> Game:
        """The page may have any spec of a game, but can have no rules file run."""
        return self.offering(self.games.get(spec) or stored_game(spec, None))

    def offering(self, asked: Game) -> Game:
        """The game, under the name that is offered. Gomoku's records come in many sizes."""
        if offered := next((game for game in self.games.values() if game == asked), None):
            return offered
        if (
            PRESETS["gomoku"].is_like(asked)
            and min(asked.shape) == 1
            and not asked.require_lines().wrap
        ):
            self.games = self.games | {str(asked): asked}  # a new one, as other threads read it
            return asked
        raise C3DError(f"this server does not offer {asked}; start c3d serve with --game {asked}")

    def _offers(self, game: Game) -> dict[str, tuple[str, AgentSpec]]:
        """A label and a spec for each id. A run folder is read afresh, as it may be training."""
        offers = {}
        if self._served and game == self.game:
            path = Path(self._served.name).expanduser()
            is_run = self._is_run
            offers["served"] = (path.name + ", best" * is_run, self._served)
            for step, file in reversed(RunLayout(path).checkpoints().items() if is_run else ()):
                label = f"{path.name}, step {step:,}"
                offers[f"step-{step}"] = (label, replace(self._served, name=str(file)))
        for level, name in enumerate(LEVEL_NAMES, start=1):
            offers[f"level-{level}"] = (
                f"Level {level}: {name}",
                as_opponent(level_spec(game, level)),
            )
        for name in _TEACHERS if game.line_rules else ("random",):
            offers[name] = (name.capitalize(), AgentSpec.parse(name))
        return offers

    def opponents(self, game: Game) -> list[dict[str, str]]:
        offers = self._offers(game).items()
        return [{"id": key, "label": label, "spec": str(spec)} for key, (label, spec) in offers]

    def _load(self, game: Game, key: str, version: int) -> Agent:
        return load_opponent(self._spec(game, key), game, MOST_MS)

    def _spec(self, game: Game, key: str) -> AgentSpec:
        if offer := self._offers(game).get(key):
            return offer[1]
        raise C3DError("that opponent is not on the server's list; choose another")

    def agent(self, game: Game, key: str) -> Agent:
        spec = self._spec(game, key)
        version = spec.path().stat().st_mtime_ns if spec.is_network else 0
        return self._loaded(game, key, version)
