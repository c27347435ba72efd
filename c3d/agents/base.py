"""The `Agent` interface, and two simple agents: one plays at random, and one adds a temperature.

An agent's one task is to *label* positions with policy logits and, if it can, values. The same
labels serve to choose its moves and as training targets, so every agent can both play and teach.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace

import numpy as np

from c3d.games.base import Game, Positions
from c3d.games.layout import Move
from c3d.games.specs import load_game
from c3d.games.state import GameState
from c3d.utils import arguments
from c3d.utils.arrays import Array
from c3d.utils.errors import C3DError

LOWEST_LOGIT = np.float32(-1e30)  # replaces -inf, so that a row of all -inf becomes uniform


@dataclass(frozen=True)
class Labels:
    """What an agent says about a batch of positions. Only `scores` is required.

    scores  `[B, actions]` logits: a softmax over the legal actions is the policy to learn
    values  `[B]` from -1 to 1 for the side to move; if None, training uses the game's result
    moves   `[B]` the actions to take; if None, the highest logit, with ties going at random
    exact   `[B]` which values are proved
    """

    scores: Array
    values: Array | None = None
    moves: Array | None = None
    exact: Array | None = None

    def policy(self, legal: Array) -> Array:
        """`[B, actions]` the logits as probabilities."""
        shares: Array = np.maximum(self._legal_logits(legal), LOWEST_LOGIT)
        shares -= shares.max(axis=1, keepdims=True)  # in place, since a dataset's array is large
        np.exp(shares, out=shares)
        shares *= np.asarray(legal, bool)
        shares /= shares.sum(axis=1, keepdims=True)
        return shares

    def pick(self, legal: Array, rng: np.random.Generator) -> Array:
        """`[B]` the actions to take."""
        if self.moves is not None:
            return self.moves
        logits = self._legal_logits(legal)
        best = np.logical_and(legal, logits == logits.max(axis=1, keepdims=True))
        return np.asarray((best + arguments.generator(rng).random(best.shape)).argmax(axis=1))

    def _legal_logits(self, legal: Array) -> Array:
        logits, mask = arguments.array("scores", self.scores), arguments.array("legal", legal)
        if (
            logits.ndim != 2
            or not logits.shape[1]
            or mask.shape not in (logits.shape, logits.shape[1:])
        ):
            shapes = f"{list(logits.shape)} and {list(mask.shape)}"
            raise C3DError(f"scores and legal must both have the shape [B, actions], not {shapes}")
        return np.where(mask, logits, -np.inf)


class Agent(ABC):
    """A player and a teacher of one game. A subclass defines `label`.

    An agent is given unfinished positions, int8 `[B, position_size]`, as the side to move sees
    them. It takes all its randomness from `rng`. Threads may share the built-in agents.
    """

    def __init__(self, game: Game | str = "connect3d") -> None:
        self.game = load_game(game)

    @abstractmethod
    def label(self, boards: Array, rng: np.random.Generator) -> Labels:
        """Give every action a logit."""

    def moves(self, boards: Array, rng: np.random.Generator) -> Array:
        """`[B]` the action to take in each position."""
        positions = self.game.positions(boards)
        return self.label_positions(positions, arguments.generator(rng)).pick(positions.legal, rng)

    def explain(self, board: Array, move: int) -> str | None:
        """One line that says why the agent plays `move` on this board, or None if it cannot say."""
        return None

    # c3d itself calls these two methods in place of `label` and `moves`. It passes positions that
    # are already checked and come with their legal actions, so that neither is done twice.

    def label_positions(self, positions: Positions, rng: np.random.Generator) -> Labels:
        return self.label(positions.boards, rng)

    def pick_actions(self, positions: Positions, rng: np.random.Generator) -> Array:
        return self.moves(positions.boards, rng)


def choose_move(agent: Agent, state: GameState, rng: np.random.Generator) -> Move:
    """The whole move that the agent makes, which may take several actions."""
    while (state := state.take(int(agent.pick_actions(state.positions, rng)[0]))).is_mid_move:
        pass
    assert state.last is not None
    return state.last


def label_and_move(agent: Agent, state: GameState, rng: np.random.Generator) -> tuple[Labels, Move]:
    """The agent's labels for the position, and the whole move that it makes there."""
    labels = agent.label_positions(state.positions, rng)
    after = state.take(int(labels.pick(state.legal[None], rng)[0]))
    move = choose_move(agent, after, rng) if after.is_mid_move else after.last
    assert move is not None
    return labels, move


class BuiltInAgent(Agent):
    """An agent that defines `label_positions` in place of `label`.

    Its `label` and `moves` check the user's boards and convert them to `Positions`.
    """

    @abstractmethod
    def label_positions(self, positions: Positions, rng: np.random.Generator) -> Labels:
        """Give every action a logit."""

    def pick_actions(self, positions: Positions, rng: np.random.Generator) -> Array:
        return self.label_positions(positions, rng).pick(positions.legal, rng)

    def label(self, boards: Array, rng: np.random.Generator) -> Labels:
        return self.label_positions(self.game.positions(boards), arguments.generator(rng))

    def moves(self, boards: Array, rng: np.random.Generator) -> Array:
        return self.pick_actions(self.game.positions(boards), arguments.generator(rng))


class RandomAgent(BuiltInAgent):
    def label_positions(self, positions: Positions, rng: np.random.Generator) -> Labels:
        return Labels(np.zeros(positions.legal.shape, np.float32))


class SamplingAgent(BuiltInAgent):
    """Wraps an agent so that its action is sampled from `softmax(logits / temperature)`.

    The logits and values that it reports are unchanged.
    """

    def __init__(self, agent: Agent, temperature: float) -> None:
        super().__init__(agent.game)
        self._agent, self._temperature = agent, temperature

    def label_positions(self, positions: Positions, rng: np.random.Generator) -> Labels:
        labels = self._agent.label_positions(positions, rng)
        # The Gumbel-max trick: the argmax of logits plus Gumbel noise is a sample from their
        # softmax. The noise is multiplied by the temperature, since dividing the logits by a tiny
        # one could overflow.
        perturbed = labels.scores + self._temperature * rng.gumbel(size=positions.legal.shape)
        return replace(labels, moves=Labels(perturbed).pick(positions.legal, rng))

    def explain(self, board: Array, move: int) -> str | None:
        return self._agent.explain(board, move)
