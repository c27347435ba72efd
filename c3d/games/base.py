"""The one contract that every game implements: line games and rules files alike.

It keeps three things apart, which happen to have the same size in a simple game:

    position     all that decides how play can go on, as `position_size` numbers of type int8
    observation  what a network is shown of a position
    action       one choice of a player, numbered from 0 to `actions - 1`

A position starts with the `cells` of the board, as the side to move sees them: its own pieces are
positive. Arrays of positions are called `boards`, since in most games they hold nothing else.
`layout.py` says what may follow, and how a move of several parts is made of several actions.

A game is played in three ways. Python code asks a `Game` about positions, `Engine` steps many games
at once, and compiled code such as the tree search calls the four functions at the end of this file.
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

CompiledRules = Any  # a named tuple for which the four functions at the end are implemented

_LARGEST_ESTIMATE = 0.95  # since a value of 1 would stand for an infinite margin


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
    """The rearrangements that leave a game unchanged, the identity first.

    Under symmetry `s`, a position becomes `board[entries[s]]` and its policy `policy[actions[s]]`.
    """

    entries: Array  # [symmetries, position_size]
    actions: Array  # [symmetries, actions]


class Appearance(NamedTuple):
    """How to draw a game."""

    pieces: Mapping[int, str] = MappingProxyType({})  # the text for a value, as X sees the board
    grid: str = "square"  # or "hex", or "points" for stones on crossings
    unused_cells: frozenset[int] = frozenset()  # which never hold a piece, and are left blank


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
        """The bits that one entry of a position needs, with its sign."""
        return 2

    # -- Playing

    @abstractmethod
    def start(self) -> Array:
        """`[position_size]` the first position, with X to move."""

    @abstractmethod
    def new_engine(self, size: int) -> "Engine":
        """`size` games at their start."""

    @abstractmethod
    def compiled_rules(self) -> CompiledRules:
        """The rules for compiled code. Each thread needs its own, as they have working memory."""

    @abstractmethod
    def legal(self, boards: Array) -> Array:
        """`[B, actions]` the legal actions of unfinished positions."""

    @property
    def takes_empty_cells(self) -> bool:
        """Whether the legal actions are just the empty cells or, under gravity, the lowest ones.

        An exported network can then work out its own mask, with no rules to run.
        """
        return True

    @abstractmethod
    def after(self, board: Array, action: int) -> tuple[Array, bool]:
        """The position after a legal action, and whether the same side is to move in it."""

    def values(self, margins: Array) -> Array:
        """What finished games are worth, on the one scale of values: from -1 to 1."""
        values = margin_value(margins) if self.counts_points else np.sign(margins)
        return np.asarray(values, np.float32)

    def expected_result(self, value: float) -> float:
        """An estimated value in the units of a result: itself, or in a points game a margin."""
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
        """`checked`, with the legal actions. An error numbers the boards from `first_number`."""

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
        """Sets of cells that matter together, such as lines. There may be none."""

    @property
    def flips(self) -> dict[str, Array]:
        """The mirrors that may be applied between two moves, by the axes that they reverse."""
        return {}

    @property
    def line_rules(self) -> LineRules | None:
        """Its table of lines, if it is won by lines. Minimax, proofs and `linenet` need one."""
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
        """Whether the two differ at most in their boards, so that one `linenet` can play both."""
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
        """Two numbers to show during play, if it has any: the mover's and the other side's."""
        return None

    def can_move(self, board: Array) -> bool:
        """Whether the side to move has a legal move, also in a position that play never reaches."""
        return bool(self.legal(board[None]).any())

    # -- Naming and storing

    @abstractmethod
    def __str__(self) -> str:
        """The spec that `load_game` takes."""

    @property
    @abstractmethod
    def title(self) -> str:
        """Its name for people."""

    @property
    @abstractmethod
    def description(self) -> str:
        """Its rules in words."""

    @property
    def runs_code(self) -> bool:
        """Whether playing it runs the user's code, which happens only if the user names it."""
        return False

    @property
    def is_playable(self) -> bool:
        """False for a game that runs code, while it is known only from a stored file."""
        return True

    def check_playable(self) -> None:
        if not self.is_playable:
            raise needs_naming(str(self))

    def version_for(self, stored: "Game") -> "Game | None":
        """The game in which a stored agent or run was trained, if that is this one.

        It may be an earlier version, whose positions are the first entries of this one's.
        """
        return self if self == stored else None

    def as_stored(self) -> tuple[str, dict[str, Any] | None]:
        """What an agent file or a run keeps of it: the arguments of `outlined_game`."""
        return str(self), None


def needs_naming(name: str) -> C3DError:
    return C3DError(f"the rules file {name} runs only if you name it: add --game {name}")


class Engine(ABC):
    """The state of many games, in the arrays that `Batch` describes. `Batch` checks its input."""

    boards: Array
    turn: Array
    legal: Array
    margin: Array
    done: Array
    live: Array  # the numbers of the unfinished games, as uint32

    @abstractmethod
    def restart(self, which: Array) -> None:
        """Put these games back at their start."""

    @abstractmethod
    def place(self, boards: Array, turn: Array) -> None:
        """Have all the games go on from these positions, which are as X sees them."""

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
    """A points game won by 1, 2 or 3 is worth 1/2, 2/3 or 3/4: winning counts most, but not all."""
    return margin / (abs(margin) + 1)


def value_margin(value: float) -> float:
    """The inverse of `margin_value`."""
    return value / (1 - abs(value))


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
def list_actions(rules: CompiledRules, board: Array, actions: Array) -> int:
    """Write the legal actions of an unfinished position into `actions`, and return their number.

    It may leave out any that are certainly no better than one that it lists.
    """
    raise NotImplementedError


@interface
def play(rules: CompiledRules, board: Array, action: int) -> bool:
    """Change `board` into the next position. Return whether the same side is to move in it."""
    raise NotImplementedError


@interface
def exact_value(rules: CompiledRules, board: Array, proof_nodes: int) -> float:
    """The value of a finished game for the side to move, and otherwise NaN.

    Rules that include a prover also give the value of best play, if `proof_nodes` nodes prove it.
    """
    raise NotImplementedError


@interface
def position_key(rules: CompiledRules, board: Array) -> int:
    """A 64-bit hash of the position."""
    raise NotImplementedError
