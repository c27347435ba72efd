"""A solver for any game, which needs only its rules: depth-first search with iterative deepening.

It has no evaluation function, so it asks only yes-or-no questions: can this side force at least
this result within so many actions? A variation that has not ended by then counts as no. So a yes is
always a proof, even in a game where positions can repeat.
"""

import math
import time
from typing import NamedTuple

import numpy as np

from c3d.games.base import CompiledRules, Game, exact_value, list_actions, play, position_key
from c3d.jit.compiler import helper, inline, kernel
from c3d.solvers.memory import (
    LENGTH_CUTOFFS,
    MOST_DEPTH,
    NODES_LEFT,
    UNLIMITED,
    Memory,
    exhausted,
    next_move,
    prioritised,
    probe,
    store,
)
from c3d.solvers.running import QUICK_NODES, Analysis, Searcher
from c3d.solvers.utility import UNKNOWN, WIN
from c3d.utils import limits
from c3d.utils.arrays import Array

_DEPTHS = (1, 2, 3, 4, 5, 6, 8, 12, 16, 24, 32, 64, MOST_DEPTH - 1)
_SALT = 0x2545F4914F6CDD1D  # gives each question its own keys in the transposition table
_NODE_COST = 40  # a node here takes about as long as this many nodes of the line solvers
_DRAW, _WIN = 0, 1


class Stack(NamedTuple):
    rules: CompiledRules
    boards: Array  # [depth, position_size] indexed by the remaining depth
    moves: Array  # [depth, cells]
    history: Array  # [actions] the history heuristic: moves that caused more cutoffs go first


@helper
def _forces(stack: Stack, memory: Memory, depth: int, is_mover: bool, least: int) -> bool:
    """Whether a side can force a result of at least `least` from `boards[depth]`, in `depth` plies.

    That side is the one to move if `is_mover`, and otherwise its opponent.
    """
    board, budget = stack.boards[depth], memory.budget
    key = position_key(stack.rules, board) + _SALT * (1 + is_mover + 2 * least)
    entry = probe(memory.transpositions, key)
    if entry.key == key and (entry.depth <= depth if entry.utility else entry.depth >= depth):
        budget[LENGTH_CUTOFFS] += entry.utility == 0 and entry.depth < MOST_DEPTH
        return bool(entry.utility)
    budget[NODES_LEFT] -= 1
    result = exact_value(stack.rules, board, 0)
    if not math.isnan(result):
        return bool((result if is_mover else -result) >= least)
    if depth == 0:
        budget[LENGTH_CUTOFFS] += 1
        return False

    moves, cutoffs_before = stack.moves[depth], budget[LENGTH_CUTOFFS]
    count = list_actions(stack.rules, board, moves)
    for i in range(count):
        moves[i] = prioritised(stack.history[moves[i]], moves[i])
    answer = not is_mover  # the mover needs one move to work; its opponent needs all to
    for tried in range(count):
        cell = next_move(moves, tried, count)
        keeps_turn = _play_into(stack, depth - 1, board, cell)
        reply = _forces(stack, memory, depth - 1, is_mover == keeps_turn, least)
        if exhausted(budget):
            return False
        if reply == is_mover:
            answer = is_mover
            stack.history[cell] += 1
            break
    # A no that never ran into the depth limit holds at every depth.
    is_for_good = not answer and budget[LENGTH_CUTOFFS] == cutoffs_before
    store(entry, key, MOST_DEPTH if is_for_good else depth, answer, -1, 0, 1)
    return answer


@inline
def _play_into(stack: Stack, depth: int, board: Array, cell: int) -> bool:
    for i in range(len(board)):
        stack.boards[depth, i] = board[i]
    return play(stack.rules, stack.boards[depth], cell)


@kernel
def _prove_moves(
    stack: Stack, memory: Memory, board: Array, depth: int, stops_at_win: bool, utilities: Array
) -> None:
    """Write the utility of each move that is UNKNOWN, and can be proved within `depth` moves."""
    moves, left = stack.moves[depth], depth - 1
    count = list_actions(stack.rules, board, moves)
    for least in (_WIN, _DRAW):
        for cell in moves[:count]:
            if utilities[cell] != UNKNOWN:
                continue
            keeps_turn = _play_into(stack, left, board, cell)
            we_force = _forces(stack, memory, left, keeps_turn, least)
            they_force = False
            if we_force == (least == _DRAW):
                they_force = _forces(stack, memory, left, not keeps_turn, least)
            if exhausted(memory.budget):
                return
            if least == _WIN and (we_force or they_force):  # a quicker result scores more
                utilities[cell] = (WIN + MOST_DEPTH - depth) * (1 if we_force else -1)
                if we_force and stops_at_win:
                    return
            elif we_force and they_force:
                utilities[cell] = 0


class GenericSolver(Searcher):
    """The counterpart of `Solver` for a game without lines. It gives proofs, but no estimates."""

    def __init__(self, game: Game, nodes: int = UNLIMITED) -> None:
        super().__init__(game.actions, nodes // _NODE_COST)
        self.game, self.search_rules = game, game.compiled_rules()
        boards = np.zeros((MOST_DEPTH, game.position_size), np.int8)
        moves = np.zeros((MOST_DEPTH, game.actions), np.int64)
        self._stack = Stack(self.search_rules, boards, moves, np.zeros(game.actions, np.int64))

    def forget(self) -> None:
        super().forget()
        self._stack.history.fill(0)

    def prove_moves(self, boards: Array, nodes: int, deadline: float = math.inf) -> Array:
        """`[B, actions]` the utilities of the proved moves, and UNKNOWN for the others.

        A row is all UNKNOWN unless the result of its position is proved.
        """
        utilities = np.full((len(boards), self.game.actions), UNKNOWN)
        nodes = self.game.actions + nodes // _NODE_COST
        if not len(boards):  # a call with no boards is a request to compile the kernel
            self._deepen(self.game.start(), 0, math.inf, every_move=False)
        for row, board in zip(utilities, boards, strict=True):
            if (found := self._deepen(board, nodes, deadline, every_move=False)).exact:
                row[:] = found.utilities
        return utilities

    def solve(self, board: Array, nodes: int) -> Array | None:
        """`[actions]` every move's exact utility, or None if that takes over `nodes` nodes."""
        found = self._deepen(board, nodes, math.inf, every_move=True)
        return found.utilities if found.exact else None

    def analyze(
        self, board: Array, ms: float, slack: int = 0, most_depth: int = limits.CELLS
    ) -> Analysis:
        """Deepen until the result is proved or the time is up. Unproved moves stay UNKNOWN."""
        self.prove_moves(board[None][:0], 0)
        return self._deepen(board, UNLIMITED, time.perf_counter() + ms / 1000, every_move=False)

    def _deepen(self, board: Array, nodes: int, deadline: float, every_move: bool) -> Analysis:
        utilities, legal = np.full(self.game.actions, UNKNOWN), self.game.legal(board[None])[0]
        for depth in _DEPTHS:
            arguments = self._stack, self._memory, board.copy(), depth, not every_move, utilities
            is_quick = nodes * _NODE_COST < QUICK_NODES
            in_time = self._run(deadline, _prove_moves, *arguments, is_quick=is_quick, nodes=nodes)
            is_won = utilities.max() >= WIN and not every_move
            if is_won or (utilities[legal] != UNKNOWN).all():
                return Analysis(utilities, depth, exact=True)
            if not in_time or (nodes := int(self._memory.budget[NODES_LEFT])) < 0:
                break
        return Analysis(utilities, depth - 1, exact=False)
