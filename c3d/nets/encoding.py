"""How positions and noise are put to a network. The torch modules and the kernels share this."""

from typing import NamedTuple

from c3d.games.base import Game
from c3d.games.layout import STONES

NOISE_LIMIT = 2.0  # noise is clipped to plus or minus this, so training covers all of its range
MASKED = -1e9  # the logit of an illegal cell

# A line's kind is its owner and the stones it lacks, capped, so it means the same on any board:
# 0-3 the mover's, lacking 1, 2, 3, or 4 and more; 4-7 the other side's; 8-11 nobody's yet.
MOST_LACKING = 4
LINE_KINDS = 3 * MOST_LACKING
CLOSED = LINE_KINDS  # complete, or spoilt for both sides

# The number of parallel lines through a cell tells an open three from a closed one. An *overlap* is
# the kind of one side's fullest lines through a cell in one direction, with their number, capped.
MOST_OVERLAPPING = 4
OVERLAPS = 2 * MOST_LACKING * MOST_OVERLAPPING

MOST_DEPTH = 7  # a cell's depth is the number of empty cells beneath it, capped at this
DEPTHS = MOST_DEPTH + 1
SUMMARY_SIZE = 3  # half the mover's lead, the share of cells that are empty, and their parity

POOLING_SCALE = 0.5  # keeps a sum along a line, or over a cell's lines, near the size of its terms

# For a sparse line network; see `Features.in_play`.
IN_PLAY_STONES = 2
OUT_OF_PLAY = -10.0  # the logit of a legal cell that is not in play

# A threat is worth many logits, and the optimiser moves a weight by about its rate in a step. So
# a wide network's linear part is multiplied by this, which lets a short run learn it.
WIDE_GAIN = 32.0


# A position as planes over the cells, which is how a network sees more than plain stones.
#
# `Observation` says what a game shows. A *cell plane* can differ from cell to cell:
#
#     one for each kind   1 where a cell holds that value; a value past the range counts as the last
#     the count           each cell's value itself, scaled, unless the game has only stones
#     one for each part   1 at the cell that was chosen as that part of the move; none for the last
#
# A *board plane* is the same on every cell:
#
#     the side to move    1 for O, unless O is shown X's game through a mirror
#     for each variable   a plane for each of its values, and then its value itself, scaled
#     for each part       a plane for each button that may have been chosen as that part
#
# This needs no torch, since the pattern network's kernels share it.

_MOST_VALUES = 64  # of a cell or a variable that get a plane each


class Values(NamedTuple):
    """How one number becomes planes."""

    lowest: int
    planes: int  # one for each value from the lowest up
    scale: float  # brings the number itself to about -1 to 1


def _values(low: int, high: int) -> Values:
    lowest = max(low, min(high - _MOST_VALUES + 1, -_MOST_VALUES // 2))
    return Values(lowest, min(high - lowest + 1, _MOST_VALUES), 1 / max(-low, high, 1))


class Encoding(NamedTuple):
    kinds: Values
    has_counts: bool
    variables: tuple[Values, ...]
    shows_side: bool
    parts: int  # that can have been chosen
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
        """Whether the stones are all that there is to see."""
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
