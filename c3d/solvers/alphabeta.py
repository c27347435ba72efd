"""Depth-limited alpha-beta (Knuth and Moore, 1975), in its fail-soft negamax form.

It is exact when the depth reaches the end of the game. Otherwise it has three usual additions:

- Threat extension: the first move tried costs no depth if it completes or blocks a line.
- Quiescence search: at depth 0 it keeps playing the most promising move until the position is
  *quiet*, which means that neither side has a threat.
- Forward pruning: in a points game it tries only the few most promising moves. In a first-line game
  on a large board, it searches one move that is far from the stones and assumes that the others are
  as good, unless that would make a proof unsound.
"""

from c3d.jit.compiler import helper, inline, kernel
from c3d.solvers.endgame import LineStack, final_margin, is_endgame
from c3d.solvers.evaluation import (
    FAR,
    OpenLines,
    move_and_count,
    move_gain,
    recount,
    static_evaluation,
)
from c3d.solvers.memory import (
    NODES_LEFT,
    Memory,
    exhausted,
    gives_cutoff,
    next_move,
    prioritised,
    probe,
    store,
)
from c3d.solvers.position import (
    EMPTIES,
    HASH,
    MAKE,
    UNMAKE,
    Position,
    lead,
    load,
    playable,
    threats,
)
from c3d.solvers.threat_space import win_within
from c3d.solvers.utility import INFINITY, POINT, UNKNOWN, WIN
from c3d.utils.arrays import Array

_HORIZON_THREATS = 2  # at depth 0, it looks for a VCF of up to this many threats
_WIDTH = 7  # how many moves forward pruning keeps below the root
_ROOT_WIDTH = 5  # how many it keeps at the root, for each ply of depth


@inline
def _full_width(position: Position, depth: int) -> bool:
    """Whether every move must be considered, because the result may be used as a proof."""
    return bool(position.table.first_line_wins or depth >= position.state[EMPTIES])


@inline
def _is_remote(
    position: Position, open_lines: OpenLines, player: int, cell: int, depth: int
) -> bool:
    """Whether the move is so far from the stones that the evaluation scores it like a pass."""
    table = position.table
    has_long_lines = table.first_line_wins and table.lines.shape[1] > FAR and not table.drop
    may_prune = has_long_lines and depth < position.state[EMPTIES]
    return bool(may_prune and move_gain(open_lines, player, cell) == 0)


@inline
def _completes_or_blocks(open_lines: OpenLines, cell: int) -> bool:
    return bool(open_lines.through[0, 1, cell] or open_lines.through[1, 1, cell])


@inline
def _is_candidate(
    position: Position, open_lines: OpenLines, player: int, cell: int, depth: int, quiet: bool
) -> bool:
    if position.table.first_line_wins:
        return quiet or _completes_or_blocks(open_lines, cell)
    if depth >= position.state[EMPTIES]:
        return True
    threats_made = open_lines.through[player, 2, cell]
    if quiet:
        return bool(depth > 0 or threats_made > 1)  # at depth 0, only forks
    return bool(_completes_or_blocks(open_lines, cell) or (depth > 0 and threats_made))


@helper
def _negamax(
    position: Position,
    open_lines: OpenLines,
    memory: Memory,
    player: int,
    depth: int,
    alpha: int,
    beta: int,
) -> int:
    """The utility for `player`, to move: exact inside (alpha, beta), and a bound outside."""
    empties = position.state[EMPTIES]
    if empties == 0:
        return POINT * lead(position, player)
    own_threats = threats(position, player).number
    other_threats = threats(position, 1 - player).number
    quiet = own_threats + other_threats == 0
    best = -INFINITY
    if position.table.first_line_wins:
        if own_threats:
            return int(WIN + empties - 1)
        if other_threats > 1:
            return int(-WIN - empties + 2)
        if depth == 0 and quiet:
            forced_win = win_within(position, memory, player, _HORIZON_THREATS)
            return forced_win or static_evaluation(position.board, open_lines, player)
    elif depth == 0 and quiet:
        best = static_evaluation(position.board, open_lines, player)  # stand pat: it may stop here
        if best >= beta:
            return best

    depth = min(depth, empties)
    key = position.state[HASH] + player
    entry, best_move = probe(memory.transpositions, key), -1
    if depth and entry.key == key:
        if gives_cutoff(entry, depth, alpha, beta):
            return int(entry.utility)
        best_move = entry.move  # the hash move, which is tried first
    memory.budget[NODES_LEFT] -= 1

    moves, count = memory.move_lists[empties], 0
    for cell in range(len(position.board)):
        if _is_candidate(position, open_lines, player, cell, depth, quiet) and playable(
            position, cell
        ):
            priority = INFINITY if cell == best_move else move_gain(open_lines, player, cell)
            moves[count] = prioritised(priority, cell)
            count += 1
    width = 1 if depth == 0 else count if _full_width(position, depth) else _WIDTH
    for tried in range(min(count, width)):
        cell = next_move(moves, tried, count)
        extended = tried == 0 and _completes_or_blocks(open_lines, cell)
        deeper = depth if extended else max(depth - 1, 0)
        floor = max(alpha, best)
        move_and_count(position, open_lines, player, cell, MAKE)
        utility = -_negamax(position, open_lines, memory, 1 - player, deeper, -beta, -floor)
        move_and_count(position, open_lines, player, cell, UNMAKE)
        if exhausted(memory.budget):
            return 0
        if utility > best:
            best, best_move = utility, cell
            if best >= beta:
                break
        # After the hash move, moves come in order of gain, so the remaining ones are remote too.
        if tried and best > -WIN and _is_remote(position, open_lines, player, cell, depth):
            break
    if depth:
        store(entry, key, depth, best, best_move, alpha, beta)
    return best


@kernel
def search_moves(
    position: Position,
    open_lines: OpenLines,
    line_stack: LineStack,
    memory: Memory,
    boards: Array,
    depths: Array,
    slack: int,
    utilities: Array,
) -> None:
    """Fill `utilities`, `[B, cells]`, with the utility of each move. Illegal cells get UNKNOWN.

    Moves within `slack` of the best get accurate utilities, and the rest are only known to be
    worse. On entry, `utilities` holds the results of a shallower search, which order the moves, or
    zeros.
    """
    for b in range(len(boards)):
        load(position, boards[b])
        recount(position, open_lines)
        depth, found = depths[b], utilities[b]
        moves, count = memory.move_lists[-1], 0
        for cell in range(len(found)):
            if playable(position, cell):
                moves[count] = prioritised(found[cell] or move_gain(open_lines, 0, cell), cell)
                count += 1
            found[cell] = UNKNOWN
        width = count if _full_width(position, depth) else _ROOT_WIDTH * depth
        solves_endgame = depth >= position.state[EMPTIES] and is_endgame(position)

        best, of_remote_moves = -INFINITY, UNKNOWN
        for tried in range(count):
            cell = next_move(moves, tried, count)
            if tried >= width:  # pruned, so only estimated: one or two points below the best
                found[cell] = best - 2 * POINT + min(move_gain(open_lines, 0, cell), POINT)
                continue
            is_remote = _is_remote(position, open_lines, 0, cell, depth)
            if is_remote and of_remote_moves != UNKNOWN:
                found[cell] = of_remote_moves
                continue
            move_and_count(position, open_lines, 0, cell, MAKE)
            if position.table.first_line_wins and lead(position, 0):
                found[cell] = WIN + position.state[EMPTIES]
            elif solves_endgame:
                found[cell] = -POINT * final_margin(position, line_stack, memory, 1)
            else:
                floor = max(best - slack, -INFINITY) - 1
                found[cell] = -_negamax(
                    position, open_lines, memory, 1, depth - 1, -INFINITY, -floor
                )
            move_and_count(position, open_lines, 0, cell, UNMAKE)
            if exhausted(memory.budget):
                return
            best = max(best, found[cell])
            if is_remote and abs(found[cell]) < WIN:
                of_remote_moves = found[cell]
