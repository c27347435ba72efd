"""A rules file as kernels take it: the second implementation of `game/interface.py`."""

import functools
import math
from typing import NamedTuple

import numpy as np

from c3d.games.interface import RulesFault, exact_value, list_moves, play, position_key
from c3d.games.rules_file.compiling import MOVES, PLAY, RESULT, UNFINISHED, compile_rules
from c3d.games.rules_file.faults import BOARD, CELL, IS_SET, QUESTION, FaultLog
from c3d.games.rules_file.source import RulesSource
from c3d.jit import linking
from c3d.jit.compiler import helper, implements, inline, kernel
from c3d.jit.hashing import zobrist_hash, zobrist_keys
from c3d.utils.arrays import Array


class CompiledRules(NamedTuple):
    """One thread at a time, since it includes working memory."""

    address: int  # of the file's kernel
    board: Array  # [2 * cells] the copy that it is asked about, and room for another
    answer: Array  # [1 + cells]
    zobrist_keys: Array
    fault: Array


@helper
def _ask(rules: CompiledRules, question: int, board: Array, cell: int) -> int:
    for i in range(len(board)):
        rules.board[i] = board[i]
    if not linking.call(rules.address, (question, rules.board, cell, rules.answer)):
        for i in range(len(board)):
            rules.fault[BOARD + i] = board[i]
        rules.fault[QUESTION], rules.fault[CELL], rules.fault[IS_SET] = question, cell, True
        raise RulesFault
    return int(rules.answer[0])


@implements(list_moves, CompiledRules)
@inline
def _list_moves(rules: CompiledRules, board: Array, moves: Array) -> int:
    count = _ask(rules, MOVES, board, 0)
    for i in range(count):
        moves[i] = rules.answer[1 + i]
    return count


@implements(play, CompiledRules)
@inline
def _play(rules: CompiledRules, board: Array, move: int) -> bool:
    moves_again = _ask(rules, PLAY, board, move) != 0
    for i in range(len(board)):
        board[i] = rules.board[i] if moves_again else -rules.board[i]
    return moves_again


@implements(exact_value, CompiledRules)
@inline
def _exact_value(rules: CompiledRules, board: Array, proof_nodes: int) -> float:
    result = _ask(rules, RESULT, board, 0)
    return math.nan if result == UNFINISHED else float(result)


@implements(position_key, CompiledRules)
@inline
def _position_key(rules: CompiledRules, board: Array) -> int:
    return zobrist_hash(rules.zobrist_keys, board)


@kernel
def _static_result(rules: CompiledRules, boards: Array, legal: Array, results: Array) -> None:
    for b in range(len(boards)):
        results[b] = exact_value(rules, boards[b], 0)
        for i in range(_ask(rules, MOVES, boards[b], 0) if math.isnan(results[b]) else 0):
            legal[b, rules.answer[1 + i]] = True


@kernel
def _play_each(rules: CompiledRules, boards: Array, moves: Array, moves_again: Array) -> None:
    for b in range(len(boards)):
        moves_again[b] = play(rules, boards[b], moves[b])


class Survey(NamedTuple):
    legal: Array  # [B, cells] nowhere in a finished game
    results: Array  # [B] for the side to move; NaN while the game goes on


class Engine:
    """Boards are `[B, cells]`, as the side to move sees them. Threads may share it."""

    def __init__(self, source: RulesSource, cells: int) -> None:
        self._kernel, self._faults = compile_rules(source, cells), FaultLog(source, cells)
        self._address, self._keys = linking.address_of(self._kernel), zobrist_keys(cells)

    def new_rules(self) -> CompiledRules:
        cells = len(self._keys)
        board, answer = np.zeros(2 * cells, np.int8), np.zeros(1 + cells, np.int16)
        return CompiledRules(self._address, board, answer, self._keys, self._faults.note)

    def survey(self, boards: Array) -> Survey:
        found = Survey(np.zeros(boards.shape, bool), np.empty(len(boards), np.float32))
        _static_result(self.new_rules(), np.array(boards, np.int8, order="C"), *found)
        return found

    def after(self, boards: Array, moves: Array) -> tuple[Array, Array]:
        """The next boards, and whether in each the same side moves again."""
        boards, moves_again = np.array(boards, np.int8, order="C"), np.empty(len(boards), bool)
        _play_each(self.new_rules(), boards, np.array(moves, np.int64), moves_again)
        return boards, moves_again


engine_of = functools.cache(Engine)
