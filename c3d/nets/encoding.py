"""How positions and noise are encoded as a network's input.

The torch modules and the kernels share these definitions, so this file does not import torch.
"""

from typing import NamedTuple

from c3d.games.base import Game
from c3d.games.layout import STONES

NOISE_LIMIT = 2.0  # noise is clipped to plus or minus this, so training covers all of its range
MASKED = -1e9  # the logit of an illegal action

# A line is *open* if it is not complete and holds the stones of at most one side, its owner. An
# open line's *kind* encodes its owner and how many stones it lacks. That number is capped, so that
# a kind means the same on any board:
#
#     0-3    the mover's lines that lack 1, 2, 3, or at least 4 stones
#     4-7    the other side's, likewise
#     8-11   empty lines, likewise
MOVER, OTHER, NOBODY = range(3)  # a line's owner
MOST_LACKING = 4
LINE_KINDS = 3 * MOST_LACKING
CLOSED = LINE_KINDS  # the kind of a line that is complete, or holds stones of both sides

# In Gomoku, three stones in a row with both ends free lie in more open lines than three with one
# end blocked, and are far more dangerous. *Overlaps* show a network that difference. For one cell,
# one direction and one side, take the side's open lines through the cell that have the most stones.
# The overlap encodes the kind of those lines and how many there are, capped at this.
MOST_OVERLAPPING = 4
OVERLAPS = 2 * MOST_LACKING * MOST_OVERLAPPING

MOST_DEPTH = 7  # a cell's depth is the number of empty cells beneath it, capped at this
DEPTHS = MOST_DEPTH + 1
# The *summary* describes the whole position in three numbers: the mover's lead (in complete lines,
# or for a pattern network in stones), the share of cells that are empty, and whether the number of
# empty cells is odd.
SUMMARY_SIZE = 3

POOLING_SCALE = 0.5  # keeps a sum along a line, or over a cell's lines, near the size of its terms

# A sparse line network keeps vectors only for the lines and cells near the stones, which are said
# to be *in play*; see `Features.in_play`. An open line with a single stone is *idle*. It has no
# vector, but it can pass messages between its cells; see `Features.idle_senders`.
IN_PLAY_STONES = 2  # the fewest stones that put an open line in play
OUT_OF_PLAY = -10.0  # the logit of a legal cell that is not in play
MOST_OUT_OF_PLAY = 1  # an idle line with more empty cells out of play passes no messages

# The linear term of `features.Wide` is multiplied by this. A threat is worth many logits, but the
# optimiser moves a weight by only about the learning rate in each step. Without the gain, a short
# run could not make those weights large enough.
WIDE_GAIN = 32.0


# -- Planes
#
# A position that holds more than plain stones is shown to a network as *planes*, each of which has
# one number for each cell. The game's `Observation` decides which planes there are.
#
# A *cell plane* can differ from cell to cell. They are, in order:
#
#     kinds of piece     a plane for each value, with 1 where a cell holds it. A value outside
#                        the range counts as the nearest one inside.
#     counts             each cell's value itself, scaled. A game of plain stones has none.
#     chosen cells       a plane for each part of a move but the last, with 1 at the cell that was
#                        chosen as that part
#
# A *board plane* has the same number on every cell. They are, in order:
#
#     the side to move   1 for O. There is none if O's positions are mirrored into X's.
#     variables          for each one, a plane for each of its values, and then its value, scaled
#     chosen buttons     for each part of a move but the last, a plane for each button

_MOST_VALUES = 64  # the most values of one cell or variable that get a plane each


class Values(NamedTuple):
    """How the value of a cell or of a variable is encoded as planes."""

    lowest: int
    planes: int  # one for each value from the lowest up
    scale: float  # brings the number itself to about -1 to 1


def _values(low: int, high: int) -> Values:
    lowest = max(low, min(high - _MOST_VALUES + 1, -_MOST_VALUES // 2))
    return Values(lowest, min(high - lowest + 1, _MOST_VALUES), 1 / max(-low, high, 1))


class Encoding(NamedTuple):
    """Which planes a game's positions have."""

    kinds: Values
    has_counts: bool
    variables: tuple[Values, ...]
    shows_side: bool
    parts: int  # the most parts of a move that can already be chosen: all but the last
    buttons: int

    @property
    def cell_planes(self) -> int:
        return self.kinds.planes + self.has_counts + self.parts

    @property
    def board_planes(self) -> int:
        return (
            self.shows_side + sum(x.planes + 1 for x in self.variables) + self.parts * self.buttons
        )

    @property
    def planes(self) -> int:
        return self.cell_planes + self.board_planes

    @property
    def is_plain(self) -> bool:
        """Whether a position is only a board of stones, with nothing else to encode."""
        return not (self.has_counts or self.parts or self.board_planes)


def encoding_of(game: Game) -> Encoding:
    layout, seen = game.layout, game.observation
    return Encoding(
        _values(*seen.kinds),
        has_counts=seen.kinds != STONES,
        variables=tuple(_values(*each) for each in seen.variables),
        shows_side=layout.has_side and seen.mirror is None,
        parts=layout.parts - 1,
        buttons=len(layout.buttons),
    )
