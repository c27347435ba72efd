"""The games as a PettingZoo environment."""

from typing import Any, ClassVar

import numpy as np

from c3d.games.base import Game
from c3d.games.drawing import draw
from c3d.games.layout import STONES
from c3d.games.specs import load_game
from c3d.games.state import GameState
from c3d.utils import arguments
from c3d.utils.arrays import Array
from c3d.utils.errors import C3DError, unknown

try:
    from gymnasium import spaces
    from pettingzoo import AECEnv
    from pettingzoo.utils.wrappers import OrderEnforcingWrapper
except ImportError:
    raise C3DError("this needs PettingZoo: install c3d with the extra [pettingzoo]") from None

_SIDES = {"player_0": 1, "player_1": -1}


def pettingzoo_env(game: Game | str = "connect3d", render_mode: str | None = None) -> Any:
    """An AEC environment with the agents `player_0` (X) and `player_1` (O).

    An observation has `observation`, the board as agents see it, and `action_mask`.
    Rewards come at the end, on the scale of values. Each part of a move is one step.
    """
    return OrderEnforcingWrapper(Environment(load_game(game), render_mode))


def _cell(action: Any) -> int:
    try:
        return int(action)
    except (TypeError, ValueError, OverflowError):
        raise arguments.wrong("an action", "a cell's number", action) from None


class Environment(AECEnv):  # type: ignore[misc]
    metadata: ClassVar = {"name": "c3d_v0", "render_modes": ["ansi", "human"]}

    def __init__(self, game: Game, render_mode: str | None) -> None:
        super().__init__()
        modes = self.metadata["render_modes"]
        if render_mode is not None and arguments.text("render_mode", render_mode) not in modes:
            raise unknown("render mode", render_mode, modes)
        self.game, self.render_mode = game, render_mode
        self.possible_agents = list(_SIDES)
        self.action_spaces = {agent: spaces.Discrete(game.actions) for agent in _SIDES}
        is_simple = game.observation.kinds == STONES and not game.layout.variables
        largest = 1 if is_simple and game.layout.parts == 1 else 127
        self.observation_spaces = {
            agent: spaces.Dict(
                observation=spaces.Box(-largest, largest, (game.position_size,), np.int8),
                action_mask=spaces.Box(0, 1, (game.actions,), np.int8),
            )
            for agent in _SIDES
        }

    def observation_space(self, agent: str) -> Any:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> Any:
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: Any = None) -> None:
        self._now = GameState.start(self.game)
        self.agents = list(_SIDES)
        self.agent_selection = self.agents[0]
        self.rewards = dict.fromkeys(_SIDES, 0.0)
        self._cumulative_rewards = dict.fromkeys(_SIDES, 0.0)
        self.terminations = dict.fromkeys(_SIDES, False)
        self.truncations = dict.fromkeys(_SIDES, False)
        self.infos: dict[str, dict[str, Any]] = {agent: {} for agent in _SIDES}

    def observe(self, agent: str) -> dict[str, Array]:
        mask = self._now.legal & (self._now.turn == _SIDES[agent])
        return {
            "observation": self.game.layout.seen_by(self._now.position, _SIDES[agent]),
            "action_mask": mask.astype(np.int8),
        }

    def step(self, action: Any) -> None:
        if self.terminations[self.agent_selection]:
            self._was_dead_step(action)
            return
        action = _cell(action)
        if self.game.layout.parts == 1:
            self._now = self._now.after(action)
        elif 0 <= action < self.game.actions and self._now.legal[action]:
            self._now = self._now.take(action)
        else:
            raise C3DError(f"action {action} is not legal; see the observation's action_mask")
        if self._now.done:
            self.rewards = {agent: side * self._now.value for agent, side in _SIDES.items()}
            self.terminations = dict.fromkeys(_SIDES, True)
            self._accumulate_rewards()
        self.agent_selection = self.possible_agents[self._now.turn < 0]
        if self.render_mode == "human":
            self.render()

    def render(self) -> str | None:
        if self.render_mode == "human":
            print(draw(self._now))
            return None
        return draw(self._now)

    def close(self) -> None:
        """Do nothing, since the environment holds no resources."""
