"""The example rules files beside OpenSpiel's versions of the same games. The tests use this too."""

from collections.abc import Callable
from typing import Any, NamedTuple

from c3d.games.layout import Move


class Counterpart(NamedTuple):
    spec: str  # for `pyspiel.load_game`
    # Our move for one of its actions in a state. It is None for a pass that is no move of ours.
    our_move: Callable[[Any, int], Move | None]


def _from_and_to(size: int) -> Callable[[Any, int], Move]:
    """It names a move as in `a5b4`, and counts the rows from the bottom."""

    def our_move(state: Any, action: int) -> Move:
        name = state.action_to_string(action)
        return tuple(ord(name[i]) - ord("a") + size * (size - int(name[i + 1])) for i in (0, 2))

    return our_move


COUNTERPARTS = {
    "hex": Counterpart("hex(board_size=7)", lambda _, action: action),
    "othello": Counterpart("othello", lambda _, action: action if action < 64 else None),
    "breakthrough": Counterpart("breakthrough(rows=6,columns=6)", _from_and_to(6)),
    # It numbers the first player's pits from 1 to 6, and goes on round the board.
    "kalah": Counterpart("mancala", lambda _, pit: 8 + pit if pit < 7 else 14 - pit),
    "go": Counterpart("go(board_size=7,komi=7.5,max_game_length=1500)", lambda _, action: action),
    "checkers": Counterpart("checkers", _from_and_to(8)),
}
