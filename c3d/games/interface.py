"""All that the tree search knows of a game. `solver/prover.py` implements it for line games,
and `rules_file/engine.py` for the user's own.

A position is a board, int8 `[cells]`, as the side to move sees it, and a move is a cell. A side
may move twice running, and a position may come again. The `rules` are any record that the four
functions are registered for. They may hold working memory, so each thread has its own.
"""

from collections.abc import Callable
from typing import Any, ClassVar

from c3d.jit.compiler import interface
from c3d.utils.arrays import Array
from c3d.utils.errors import C3DError

Rules = Any


class RulesFault(C3DError):
    """The rules have failed inside a kernel, which cannot build a message.

    Each of the `explainers` gives one if it was its rules that failed.
    """

    explainers: ClassVar[list[Callable[[], str | None]]] = []
    _latest: ClassVar[str] = "the rules file has failed"

    def __init__(self, message: str | None = None) -> None:
        # Numba builds each exception twice, and only the first finds something to explain.
        explanations = filter(None, (explain() for explain in self.explainers))
        RulesFault._latest = message or next(explanations, RulesFault._latest)
        super().__init__(RulesFault._latest)


@interface
def list_moves(rules: Rules, board: Array, moves: Array) -> int:
    """Write the legal moves of an unfinished position into `moves`, and return their number.

    It may leave out any that are certainly no better than one that it lists.
    """
    raise NotImplementedError


@interface
def play(rules: Rules, board: Array, move: int) -> bool:
    """Change the board into the next position. Return whether the same side moves again."""
    raise NotImplementedError


@interface
def exact_value(rules: Rules, board: Array, proof_nodes: int) -> float:
    """The result of a finished game for the side to move, from -1 to 1, and otherwise NaN.

    Rules with a prover also give the result of best play, if `proof_nodes` nodes prove it.
    """
    raise NotImplementedError


@interface
def position_key(rules: Rules, board: Array) -> int:
    """A 64-bit hash."""
    raise NotImplementedError
