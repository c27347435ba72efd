"""How positions and noise are put to a network. The torch modules and the kernels share this."""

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
