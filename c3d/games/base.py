"""The one contract that every game implements: line games and rules files alike.

A line game, such as tic-tac-toe or gomoku, is won by placing stones in a row. A rules file is a
game that the user defines in Python. The contract keeps apart three things that happen to have the
same size in a simple game:

    position     everything that affects further play, as `position_size` numbers of type int8
    observation  what a network is shown of a position
    action       one choice of a player, numbered from 0 to `actions - 1`

A position starts with the `cells` of the board, as the side to move sees them: its own pieces are
positive. Arrays of positions are called `boards`, since in most games they hold nothing else.
`layout.py` says what may follow the cells, and how a move of several parts is split into actions.

There are three ways to play a game. Python code calls the methods of a `Game`. An `Engine` steps
many games at once. Compiled code, such as the tree search, calls the four functions at the end of
this file.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from types import MappingProxyType
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from c3d.games.layout import STONES, Layout, Observation
from c3d.games.lines import LineRules
from c3d.jit.compiler import inline, interface
from c3d.utils import arguments
from c3d.utils.arrays import Array
from c3d.utils.errors import C3DError

CompiledRules = Any  # a named tuple that implements the four functions at the end of this file

_LARGEST_ESTIMATE = 0.95  # estimates are clipped, since a value of 1 means an infinite margin


@dataclass(frozen=True, eq=False)
class Positions:
    """Unfinished positions with their legal actions, so that the rules are asked only once."""

    boards: Array  # [B, position_size] int8
    legal: Array  # [B, actions] bool

    def __len__(self) -> int:
        return len(self.boards)

    def __getitem__(self, rows: Array | slice) -> "Positions":
        return Positions(self.boards[rows], self.legal[rows])


class Symmetries(NamedTuple):
    """The permutations of the board that leave the rules unchanged, with the identity first.

    Under symmetry `s`, a position becomes `board[entries[s]]` and its policy `policy[actions[s]]`.
    """

    entries: Array  # [symmetries, position_size]
    actions: Array  # [symmetries, actions]


class Appearance(NamedTuple):
    """How to draw a game."""

    pieces: Mapping[int, str] = MappingProxyType({})  # the text for a value, as X sees the board
    grid: str = "square"  # or "hex", or "points" for stones on crossings
    unused_cells: frozenset[int] = frozenset()  # these never hold a piece, and are drawn blank


class Game(ABC):
    """A game of two players, X and O, with no chance and nothing hidden.

    Cell `x + nx * (y + ny * z)` is at (x, y, z). Games are equal if their rules are.
    """

    # -- Sizes

    @property
    @abstractmethod
    def shape(self) -> tuple[int, int, int]:
        """The board's size along x, y and z."""

    @property
    def cells(self) -> int:
        return math.prod(self.shape)

    @cached_property
    def layout(self) -> Layout:
        return Layout(self.cells)

    @property
    def position_size(self) -> int:
        return self.layout.size

    @property
    def actions(self) -> int:
        return self.layout.actions

    @property
    def observation(self) -> Observation:
        return Observation()

    @property
    def entry_bits(self) -> int:
        """How many bits the replay buffer needs for one entry of a position, sign included."""
        return 2

    # -- Playing

    @abstractmethod
    def start(self) -> Array:
        """`[position_size]` the first position, with X to move."""

    @abstractmethod
    def new_engine(self, size: int) -> "Engine":
        """An engine that holds `size` games, each at the starting position."""

    @abstractmethod
    def compiled_rules(self) -> CompiledRules:
        """The rules for compiled code. They hold working memory, so threads cannot share them."""

    @abstractmethod
    def legal(self, boards: Array) -> Array:
        """`[B, actions]` the legal actions of unfinished positions."""

    @property
    def takes_empty_cells(self) -> bool:
        """Whether the legal actions are just the empty cells or, under gravity, the lowest ones.

        If so, an exported network can compute its own mask of legal actions without the rules.
        """
        return True

    @abstractmethod
    def after(self, board: Array, action: int) -> tuple[Array, bool]:
        """The position after a legal action, and whether the same side is to move in it."""

    def values(self, margins: Array) -> Array:
        """Convert the final margins of games to values, which always lie from -1 to 1.

        The margin is how much a game was won by. Its size matters only if `counts_points`.
        """
        values = margin_value(margins) if self.counts_points else np.sign(margins)
        return np.asarray(values, np.float32)

    def expected_result(self, value: float) -> float:
        """Convert an estimated value to a margin in a points game. Other games keep the value."""
        if not self.counts_points:
            return value
        return value_margin(min(max(value, -_LARGEST_ESTIMATE), _LARGEST_ESTIMATE))

    # -- Checking input, since compiled code checks nothing

    def checked(self, given: ArrayLike) -> Array:
        """The positions as contiguous int8 `[B, position_size]`, if they are well formed."""
        boards = arguments.array("boards", given)
        if boards.shape[1:] != (self.position_size,):
            raise C3DError(f"boards must have the shape [B, {self.position_size}] in {self}")
        if not np.isin(boards, np.arange(-127, 128)).all():
            raise C3DError("boards must hold whole numbers from -127 to 127")
        has_stones_only = self.observation.kinds == STONES and not self.appearance.pieces
        if has_stones_only and not np.isin(boards[:, : self.cells], (-1, 0, 1)).all():
            raise C3DError(f"the cells of {self} must hold 1, -1 and 0")
        return np.ascontiguousarray(boards, np.int8)

    @abstractmethod
    def positions(self, given: ArrayLike, first_number: int = 0) -> Positions:
        """Check that the positions are well formed and unfinished, and find their legal actions.

        Error messages number the boards from `first_number`.
        """

    # -- Structure that search and learning can use

    @property
    @abstractmethod
    def symmetries(self) -> Symmetries: ...

    @abstractmethod
    def fingerprints(self, boards: Array) -> Array:
        """`[B]` a hash of each position that no symmetry changes."""

    @property
    @abstractmethod
    def groups(self) -> Sequence[tuple[int, ...]]:
        """Sets of cells that matter together, such as lines, for a network to look at.

        A game may have none.
        """

    @property
    def flips(self) -> dict[str, Array]:
        """The permutation for each flip, keyed by the axes that it reverses.

        A flip mirrors the board at random between two moves, to disorient a human player. Only
        symmetries are used, so a flip never changes a position's value.
        """
        return {}

    @property
    def line_rules(self) -> LineRules | None:
        """The rules of a line game, or else None. Minimax, proofs and `linenet` need them."""
        return None

    def require_lines(self, user: str = "this", instead: str = "") -> LineRules:
        if not (rules := self.line_rules):
            advice = f"; use {instead}" if instead else ""
            raise C3DError(f"{user} needs a game of lines, but {self} is a rules file{advice}")
        return rules

    @property
    def gravity(self) -> bool:
        return bool(self.line_rules and self.line_rules.gravity)

    @property
    def first_line_wins(self) -> bool:
        return bool(self.line_rules and self.line_rules.first_line_wins)

    @property
    def counts_points(self) -> bool:
        """Whether a win by a larger margin has a higher value."""
        return bool(self.line_rules and self.line_rules.counts_points)

    def is_like(self, other: "Game") -> bool:
        """Whether the two games differ at most in their boards, so one `linenet` can play both."""
        ours, theirs = self.line_rules, other.line_rules
        if not (ours and theirs):
            return self == other
        return (ours.connect, ours.win, ours.gravity) == (
            theirs.connect,
            theirs.win,
            theirs.gravity,
        )

    # -- Showing it to people

    @property
    def appearance(self) -> Appearance:
        return Appearance()

    def score(self, board: Array) -> tuple[float, float] | None:
        """The scores to show during play, the mover's first, or None if the game has none."""
        return None

    def can_move(self, board: Array) -> bool:
        """Whether the side to move has a legal move. The position need not be reachable in play."""
        return bool(self.legal(board[None]).any())

    # -- Naming and storing

    @abstractmethod
    def __str__(self) -> str:
        """The spec that `load_game` takes."""

    @property
    @abstractmethod
    def title(self) -> str:
        """The name to show to people."""

    @property
    @abstractmethod
    def description(self) -> str:
        """The rules in words."""

    @property
    def runs_code(self) -> bool:
        """Whether the game is the user's code, which c3d runs only if the user names the file."""
        return False

    @property
    def is_playable(self) -> bool:
        """False for a rules file that is known only from the outline in an agent file or a run."""
        return True

    def check_playable(self) -> None:
        if not self.is_playable:
            raise needs_naming(str(self))

    def version_for(self, stored: "Game") -> "Game | None":
        """The version of this game that matches `stored`, or None if `stored` is another game.

        `stored` is the game that an agent or a run was trained on. It may be an earlier version of
        this game, whose positions are the first entries of this version's positions.
        """
        return self if self == stored else None

    @property
    def source_text(self) -> str | None:
        """The text of its rules file, if it was loaded from one."""
        return None

    def as_stored(self) -> tuple[str, dict[str, Any] | None]:
        """What an agent file or a run stores of the game: the arguments of `outlined_game`."""
        return str(self), None


def needs_naming(name: str) -> C3DError:
    return C3DError(
        f"the rules file {name} runs only if you name it: add --game {name}, or in Python "
        f"pass game={name!r}"
    )


class Engine(ABC):
    """Holds and steps many games, in the arrays that `Batch` describes.

    An engine trusts its input, because `Batch` has already checked it.
    """

    boards: Array
    turn: Array
    legal: Array
    margin: Array
    done: Array
    live: Array  # the indices of the unfinished games, as uint32

    @abstractmethod
    def restart(self, which: Array) -> None:
        """Put these games back at their start."""

    @abstractmethod
    def place(self, boards: Array, turn: Array) -> None:
        """Set all the games to these positions, which are given as X sees them."""

    @abstractmethod
    def play(self, actions: Array) -> None:
        """Take a legal action in each unfinished game."""

    @abstractmethod
    def observe(self) -> Array:
        """`[B, position_size]` each position as its side to move sees it."""

    @abstractmethod
    def random_actions(self, rng: np.random.Generator) -> Array:
        """`[B]` a legal action for each unfinished game, all equally likely."""


@inline
def margin_value(margin: Any) -> Any:
    """The value of a points game: a win by 1, 2 or 3 is worth 1/2, 2/3 or 3/4.

    So winning matters most, but a larger margin is still better.
    """
    return margin / (abs(margin) + 1)


def value_margin(value: float) -> float:
    """The inverse of `margin_value`."""
    return value / (1 - abs(value))


class RulesFault(C3DError):
    """A rules file has failed inside compiled code, which cannot build an error message.

    Each compiled rules file registers a function in `explainers`. That function returns the message
    if its own file was the one that failed, and otherwise None.
    """

    explainers: ClassVar[list[Callable[[], str | None]]] = []
    _latest: ClassVar[str] = "the rules file has failed"

    def __init__(self, message: str | None = None) -> None:
        # Numba constructs each exception twice, and an explainer reports a fault only once. So the
        # message is kept in `_latest` for the second time.
        explanations = filter(None, (explain() for explain in self.explainers))
        RulesFault._latest = message or next(explanations, RulesFault._latest)
        super().__init__(RulesFault._latest)


@interface
def list_actions(rules: CompiledRules, board: Array, actions: Array) -> int:
    """Write the legal actions of an unfinished position into `actions`, and return their number.

    An implementation may leave out actions that are certainly no better than one that it lists.
    """
    raise NotImplementedError


@interface
def play(rules: CompiledRules, board: Array, action: int) -> bool:
    """Change `board` into the next position. Return whether the same side is to move in it."""
    raise NotImplementedError


@interface
def exact_value(rules: CompiledRules, board: Array, proof_nodes: int) -> float:
    """The value of a finished game for the side to move, and otherwise NaN.

    Rules that include a prover also return the value of an unfinished position under best play, if
    they can prove it within `proof_nodes` nodes.
    """
    raise NotImplementedError


@interface
def position_key(rules: CompiledRules, board: Array) -> int:
    """A 64-bit hash of the position."""
    raise NotImplementedError
