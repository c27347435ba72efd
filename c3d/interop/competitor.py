"""An agent in a tournament: keeping to the manager's limits on time and memory."""

import functools
import gc
import math
import time
from typing import NamedTuple

import numpy as np
import psutil

from c3d.agents.base import Agent
from c3d.agents.player import Player
from c3d.agents.specs import AgentSpec
from c3d.games.line_game import Game
from c3d.games.validation import unfinished_boards
from c3d.mcts.thinking import Budget
from c3d.utils import limits
from c3d.utils.arrays import Array
from c3d.utils.errors import C3DError

MOST_BYTES = 350_000_000  # Gomocup's usual limit
_SPARE_BYTES = 20_000_000  # for the solver's tables and whatever else grows
_PRUNING_ROOM = 1.5  # a full tree and its pruned copy, over the tree alone

_MOVES_TO_GO = 15  # the match clock is shared as if this many were always left
# Kept back for the search's last slice, a swindle, the pipes and the system: a share of a short
# turn, and a little more than a fixed time of a long one.
_MARGIN_SHARE, _MOST_MARGIN_MS, _LONG_MARGIN_SHARE = 0.2, 40, 0.02
_LATE_SHARE, _MOST_LATE_MS = 0.1, 50
_WARM_UP_MS = 20


class Limits(NamedTuple):
    """As INFO names them, in milliseconds and bytes. For the last two, 0 means none."""

    timeout_turn: float = 1000
    time_left: float = math.inf
    timeout_match: int = 0
    max_memory: int = 0

    @property
    def _match_ms(self) -> float:
        """What is left on the match clock."""
        return self.time_left if self.time_left < math.inf else self.timeout_match or math.inf

    @property
    def _share_of_match(self) -> float:
        return self._match_ms / _MOVES_TO_GO

    @property
    def match_clock_binds(self) -> bool:
        return self._share_of_match < self.timeout_turn

    @property
    def thinking_ms(self) -> float:
        ms = min(self.timeout_turn, self._share_of_match, limits.MILLISECONDS)
        margin = min(_MARGIN_SHARE * ms, _MOST_MARGIN_MS) + _LONG_MARGIN_SHARE * ms
        return max(ms - margin, 0)

    def after(self, seconds: float) -> "Limits":
        """With so much taken off the match clock, in case the manager does not say what is left."""
        return self._replace(time_left=self._match_ms - 1000 * seconds)


class Competitor:
    """A network thinks for as long as it is allowed, unless its spec says less."""

    def __init__(self, spec: AgentSpec, game: Game, rng: np.random.Generator) -> None:
        if spec.is_network and spec.options.get("sims") != 0:
            spec = spec.with_defaults(ms=limits.MILLISECONDS, noise=0.0)
        if spec.searches and spec.options.get("temperature"):
            raise C3DError("a search on a match's clock takes no temperature; vary it by noise")
        self.game, self._spec, self._rng = game, spec, rng
        # Minimax takes its limit when it is made.
        self._agent_within = functools.lru_cache(1)(functools.partial(spec.load, game))
        self._agent = self._agent_within(limits.MILLISECONDS)
        # All that is slow the first time is done now, while the turn's clock is not running.
        self._base_bytes = 0
        board = np.zeros(game.cells, np.int8)
        unfinished_boards(game, board[None])
        self.move(board, Limits(timeout_turn=_WARM_UP_MS), time.perf_counter())
        gc.collect()
        gc.freeze()  # or a full collection, of the compiler's many objects, could take a turn
        self._base_bytes = psutil.Process().memory_info().rss + _SPARE_BYTES

    def move(self, board: Array, given: Limits, asked_at: float) -> int:
        ms = min(given.thinking_ms, self._spec.options.get("ms", math.inf))
        # Starting may have used the turn up. It is then too late to gain by hurrying any more.
        ms = max(ms - 1000 * (time.perf_counter() - asked_at), min(_LATE_SHARE * ms, _MOST_LATE_MS))
        agent: Agent = self._agent
        if isinstance(agent, Player):
            most_bytes = min(given.max_memory, MOST_BYTES) if given.max_memory > 0 else MOST_BYTES
            agent.search.limit_memory(int((most_bytes - self._base_bytes) / _PRUNING_ROOM))
            deadline = time.perf_counter() + ms / 1000
            budget = Budget(self._spec.options.get("sims"), deadline, given.match_clock_binds)
            return int(agent.think(board[None], self._rng, budget).moves[0])
        if self._spec.name == "minimax":
            agent = self._agent_within(max(ms, 1))
        return int(agent.moves(board[None], self._rng)[0])
