"""What the exact and depth-limited searches share: a transposition table, stacks and a budget."""

from typing import Any, NamedTuple

import numpy as np

from c3d.game.lines import tables
from c3d.game.rules import PRESETS, Game
from c3d.solver.position import new_position
from c3d.support.arrays import Array
from c3d.support.jit import inline

ENDGAME_CELLS = 60  # the endgame solver gives each empty cell a bit of an int64
UNLIMITED = 2**62
NODES, HALT, CUTS = 0, 1, 2
INFINITY = 1 << 28

_ENTRY = np.dtype(
    [("key", "i8"), ("score", "i4"), ("move", "i2"), ("depth", "u1"), ("bound", "i1")], align=True
)
_AT_MOST, _EXACT, _AT_LEAST = -1, 0, 1


class Workspace(NamedTuple):
    table: Array  # entries, a power of two of them; a new one overwrites the old
    moves: Array  # [level, cells] the moves being tried at each level; last, the root's
    masks: Array  # [level, lines] the endgame solver's open lines...
    owners: Array  # [level, lines] ...and whose they are
    # [NODES, HALT, CUTS] nodes left, a flag that another thread may raise, and a count of the
    # forcing sequences that were given up for their length
    budget: Array


def new_workspace(game: Game, table_bits: int) -> Workspace:
    levels = (ENDGAME_CELLS + 2, len(tables(game).lines))
    return Workspace(
        table=np.zeros(2**table_bits, _ENTRY),
        moves=np.zeros((game.cells + 2, game.cells), np.int64),
        masks=np.zeros(levels, np.int64),
        owners=np.zeros(levels, np.int8),
        budget=np.array([UNLIMITED, 0, 0]),
    )


# The first two arguments of every recursive search, for its signature.
EXAMPLES = new_position(PRESETS["tictactoe"]), new_workspace(PRESETS["tictactoe"], 0)


@inline
def exhausted(work: Workspace) -> bool:
    """Once this is true, searches unwind, and what they return means nothing."""
    return bool(work.budget[NODES] < 0 or work.budget[HALT])


@inline
def entry_for(work: Workspace, key: int) -> Any:
    return work.table[key & (len(work.table) - 1)]


@inline
def settles(entry: Any, depth: int, alpha: int, beta: int) -> bool:
    """Whether the entry's score answers a search of its position to `depth` in this window."""
    return bool(
        entry.depth >= depth
        and (
            entry.bound == _EXACT
            or (entry.bound == _AT_LEAST and entry.score >= beta)
            or (entry.bound == _AT_MOST and entry.score <= alpha)
        )
    )


@inline
def store(entry: Any, key: int, depth: int, score: int, move: int, alpha: int, beta: int) -> None:
    entry.key, entry.depth, entry.score, entry.move = key, min(depth, 255), score, move
    entry.bound = _AT_MOST if score <= alpha else _AT_LEAST if score >= beta else _EXACT


@inline
def ranked(priority: int, cell: int) -> int:
    """A move and its priority as one number, for `next_move`."""
    return priority << 10 | cell


@inline
def next_move(moves: Array, tried: int, count: int) -> int:
    """The best of the `ranked` moves not yet tried. Cut-offs come early, so sorting is wasted."""
    best = tried
    for i in range(tried + 1, count):
        if moves[i] > moves[best]:
            best = i
    moves[tried], moves[best] = moves[best], moves[tried]
    return int(moves[tried] & 1023)
