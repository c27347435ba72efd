"""Running the user's own `Agent` subclass: checking its answers, and reporting its failures."""

import inspect
import traceback
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from c3d.agents.base import Agent, Labels
from c3d.agents.external.base import ExternalAgent
from c3d.games.base import Game, Positions
from c3d.games.line_game import DEFAULT_GAME
from c3d.utils.arguments import import_class
from c3d.utils.arrays import Array
from c3d.utils.errors import C3DError


def _described(error: BaseException) -> str:
    place = traceback.extract_tb(error.__traceback__)[-1]
    return f"{type(error).__name__}: {error} ({place.filename}, line {place.lineno})"


def construct(name: str, game: Game | None, options: Mapping[str, Any]) -> Agent:
    """Import the class that `name` names, and make an instance with these options.

    The game is passed as the first argument if that parameter has no default, or if it is called
    `game` and the caller gave one.
    """
    own_class = import_class(name, Agent)  # type: ignore[type-abstract]
    positional = []
    for first in list(inspect.signature(own_class).parameters.values())[:1]:
        is_positional = first.kind < first.KEYWORD_ONLY and first.name not in options
        if is_positional and (first.default is first.empty or (first.name == "game" and game)):
            positional.append(game or DEFAULT_GAME)
    try:
        agent = own_class(*positional, **options)
    except Exception as error:
        raise C3DError(f"cannot build {name}: {_described(error)}") from error
    if not isinstance(getattr(agent, "game", None), Game):
        raise C3DError(f"{name}'s __init__ must call super().__init__(game)")
    if game and agent.game != game:
        raise C3DError(f"{name} plays {agent.game}, not {game}")
    return agent


class UserAgent(ExternalAgent):
    def __init__(self, name: str, agent: Agent, timeout: float) -> None:
        super().__init__(name, agent.game, timeout)
        self._agent = agent

    def __reduce__(self) -> tuple[Any, ...]:
        return UserAgent, (self.name, self._agent, self._timeout)

    def label_positions(self, positions: Positions, rng: np.random.Generator) -> Labels:
        if not len(boards := positions.boards):
            return Labels(np.zeros(positions.legal.shape))
        labels = self._ask(lambda some: self._agent.label(some, rng), boards)
        if not isinstance(labels, Labels):
            raise self._fault(f"must give c3d.Labels, not {labels!r:.40}", boards[0])
        legal = positions.legal
        values, moves, exact = labels.values, labels.moves, labels.exact
        scores = self._numbers("scores", labels.scores, boards, legal.shape).astype(float)
        self._require(
            ((scores < np.inf) | ~legal).all(1), "scores that are not NaN or +inf", boards
        )
        if values is not None:
            values = self._numbers("values", values, boards, (len(boards),))
            self._require(abs(values) <= 1, "values from -1 to 1", boards)
        if exact is not None:
            exact = self._numbers("exact", exact, boards, (len(boards),)).astype(bool)
        return Labels(
            scores, values, None if moves is None else self._legal(moves, positions), exact
        )

    def pick_actions(self, positions: Positions, rng: np.random.Generator) -> Array:
        boards = positions.boards
        if type(self._agent).moves is Agent.moves or not len(boards):
            return super().pick_actions(positions, rng)  # uses its labels, which are checked
        return self._legal(self._ask(lambda some: self._agent.moves(some, rng), boards), positions)

    def explain(self, board: Array, move: int) -> str | None:
        reason = self._ask(lambda some: self._agent.explain(some[0], move), board[None])
        return None if reason is None else str(reason)

    def _ask(self, method: Callable[[Array], Any], boards: Array) -> Any:
        def attempt(some: Array) -> Any:
            self._awaiting(some[0])
            try:
                return method(some.copy())
            except (Exception, SystemExit) as error:
                for board in some if len(some) > 1 else ():  # find which board makes it fail
                    attempt(board[None])
                raise self._fault(f"raised {_described(error)}", some[0]) from error

        return self._watch(lambda: attempt(boards))

    def _numbers(self, field: str, given: Any, boards: Array, shape: tuple[int, ...]) -> Array:
        try:
            found = np.asarray(given)
        except (ValueError, TypeError, RuntimeError):  # ragged, or a tensor with a gradient
            found = np.asarray(None)
        if found.shape != shape or found.dtype.kind not in "biuf":
            wanted = f"{field} as an array of numbers of shape {list(shape)}"
            shown = f"one of shape {list(found.shape)}" if found.ndim else f"{given!r:.40}"
            raise self._fault(f"must give {wanted}, not {shown}", boards[0])
        return found

    def _require(self, is_sound: Any, wanted: str, boards: Array) -> None:
        if not is_sound.all():
            raise self._fault(f"must give {wanted}", boards[is_sound.argmin()])

    def _legal(self, given: Any, positions: Positions) -> Array:
        boards = positions.boards
        moves = self._numbers("moves", given, boards, (len(boards),))
        is_chosen = moves[:, None] == np.arange(self.game.actions)
        is_legal = (is_chosen & positions.legal).any(axis=1)
        if not is_legal.all():
            row = is_legal.argmin()
            raise self._fault(f"played {moves[row]}, which is not a legal move", boards[row])
        return moves.astype(np.int64)
