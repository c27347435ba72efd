"""What an agent is, and the two that need nothing else: random play, and sampling."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace

import numpy as np

from c3d.games.line_game import Game, load_game
from c3d.games.lines import legal_cells
from c3d.games.validation import unfinished_boards
from c3d.utils import arguments
from c3d.utils.arrays import Array
from c3d.utils.errors import C3DError

LOWEST_LOGIT = np.float32(-1e30)  # in place of -inf, so that a row of those gives equal chances


@dataclass(frozen=True)
class Labels:
    """An agent's opinion of a batch of positions. Only `scores` is required.

    scores  `[B, cells]` logits: a softmax over the legal cells is the policy to learn
    values  `[B]` from -1 to 1 for the side to move; if None, training uses the game's result
    moves   `[B]` the cells to play; if None, the highest logit, with ties going at random
    exact   `[B]` which values are proved
    """

    scores: Array
    values: Array | None = None
    moves: Array | None = None
    exact: Array | None = None

    def policy(self, legal: Array) -> Array:
        """`[B, cells]` the logits as probabilities."""
        shares: Array = np.maximum(self._legal_logits(legal), LOWEST_LOGIT)
        shares -= shares.max(axis=1, keepdims=True)  # in place, since a dataset's are large
        np.exp(shares, out=shares)
        shares *= np.asarray(legal, bool)
        shares /= shares.sum(axis=1, keepdims=True)
        return shares

    def pick(self, legal: Array, rng: np.random.Generator) -> Array:
        """`[B]` the cells to play."""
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
            raise C3DError(f"scores and legal must both have the shape [B, cells], not {shapes}")
        return np.where(mask, logits, -np.inf)


class Agent(ABC):
    """A player and a teacher of one game.

    It is given unfinished boards, int8 `[B, cells]`, with 1 for the side to move and -1 for the
    other, and takes all its randomness from `rng`. Threads may share the built-in agents.
    """

    def __init__(self, game: Game | str = "connect3d") -> None:
        self.game = load_game(game)

    @abstractmethod
    def label(self, boards: Array, rng: np.random.Generator) -> Labels:
        """Give every move a logit."""

    def moves(self, boards: Array, rng: np.random.Generator) -> Array:
        """`[B]` the cell to play on each board."""
        boards = self._checked(boards, rng)
        return self.label(boards, rng).pick(legal_cells(self.game, boards), rng)

    def explain(self, board: Array, move: int) -> str | None:
        """Why it plays `move` on one board, in a line, if it can say."""
        return None

    def _checked(self, boards: Array, rng: np.random.Generator) -> Array:
        """The boards as kernels need them."""
        arguments.generator(rng)
        return unfinished_boards(self.game, boards)


class RandomAgent(Agent):
    def label(self, boards: Array, rng: np.random.Generator) -> Labels:
        return Labels(np.zeros(self._checked(boards, rng).shape, np.float32))


class SamplingAgent(Agent):
    """It draws from `softmax(logits / temperature)`. What it teaches is unchanged."""

    def __init__(self, agent: Agent, temperature: float) -> None:
        super().__init__(agent.game)
        self._agent, self._temperature = agent, temperature

    def label(self, boards: Array, rng: np.random.Generator) -> Labels:
        boards = self._checked(boards, rng)
        labels = self._agent.label(boards, rng)
        # The Gumbel-max trick. Scaling the noise, and not the logits, cannot overflow.
        perturbed = labels.scores + self._temperature * rng.gumbel(size=boards.shape)
        return replace(labels, moves=Labels(perturbed).pick(legal_cells(self.game, boards), rng))

    def explain(self, board: Array, move: int) -> str | None:
        return self._agent.explain(board, move)
