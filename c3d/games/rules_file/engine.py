"""Playing by a compiled rules file: for the search, and for `Batch`."""

import functools
import math
from typing import NamedTuple

import numpy as np

from c3d.games.base import Engine, Game, RulesFault, exact_value, list_actions, play, position_key
from c3d.games.rules_file.compiling import MOVES, PLAY, RESULT, UNFINISHED, compile_rules
from c3d.games.rules_file.interpreter import Interpreter, place_of
from c3d.games.rules_file.source import RulesSource
from c3d.jit import linking
from c3d.jit.compiler import helper, implements, inline, kernel
from c3d.jit.hashing import zobrist_hash, zobrist_keys
from c3d.utils import limits
from c3d.utils.arrays import Array
from c3d.utils.errors import C3DError

IS_SET, QUESTION, CELL, BOARD = range(4)  # the places in a note; the board takes the rest


class CompiledFile(NamedTuple):
    """One thread at a time, since it includes working memory."""

    address: int  # of the file's kernel
    board: Array  # [2 * cells] the copy that it is asked about, and room for another
    answer: Array  # [1 + cells]
    zobrist_keys: Array
    fault: Array


@helper
def _ask(rules: CompiledFile, question: int, board: Array, cell: int) -> int:
    for i in range(len(board)):
        rules.board[i] = board[i]
    if not linking.call(rules.address, (question, rules.board, cell, rules.answer)):
        for i in range(len(board)):
            rules.fault[BOARD + i] = board[i]
        rules.fault[QUESTION], rules.fault[CELL], rules.fault[IS_SET] = question, cell, True
        raise RulesFault
    return int(rules.answer[0])


@implements(list_actions, CompiledFile)
@inline
def _list_actions(rules: CompiledFile, board: Array, moves: Array) -> int:
    count = _ask(rules, MOVES, board, 0)
    for i in range(count):
        moves[i] = rules.answer[1 + i]
    return count


@implements(play, CompiledFile)
@inline
def _play(rules: CompiledFile, board: Array, move: int) -> bool:
    moves_again = _ask(rules, PLAY, board, move) != 0
    for i in range(len(board)):
        board[i] = rules.board[i] if moves_again else -rules.board[i]
    return moves_again


@implements(exact_value, CompiledFile)
@inline
def _exact_value(rules: CompiledFile, board: Array, proof_nodes: int) -> float:
    result = _ask(rules, RESULT, board, 0)
    return math.nan if result == UNFINISHED else float(result)


@implements(position_key, CompiledFile)
@inline
def _position_key(rules: CompiledFile, board: Array) -> int:
    return zobrist_hash(rules.zobrist_keys, board)


@kernel
def _static_result(rules: CompiledFile, boards: Array, legal: Array, results: Array) -> None:
    for b in range(len(boards)):
        results[b] = exact_value(rules, boards[b], 0)
        for i in range(_ask(rules, MOVES, boards[b], 0) if math.isnan(results[b]) else 0):
            legal[b, rules.answer[1 + i]] = True


@kernel
def _play_each(rules: CompiledFile, boards: Array, moves: Array, moves_again: Array) -> None:
    for b in range(len(boards)):
        moves_again[b] = play(rules, boards[b], moves[b])


class Survey(NamedTuple):
    legal: Array  # [B, cells] nowhere in a finished game
    results: Array  # [B] for the side to move; NaN while the game goes on


class RulesKernel:
    """Boards are `[B, cells]`, as the side to move sees them. Threads may share it."""

    def __init__(self, source: RulesSource, cells: int) -> None:
        self._kernel, self._faults = compile_rules(source, cells), FaultLog(source, cells)
        self._address, self._keys = linking.address_of(self._kernel), zobrist_keys(cells)

    def new_rules(self) -> CompiledFile:
        cells = len(self._keys)
        board, answer = np.zeros(2 * cells, np.int8), np.zeros(1 + cells, np.int16)
        return CompiledFile(self._address, board, answer, self._keys, self._faults.note)

    def survey(self, boards: Array) -> Survey:
        found = Survey(np.zeros(boards.shape, bool), np.empty(len(boards), np.float32))
        _static_result(self.new_rules(), np.array(boards, np.int8, order="C"), *found)
        return found

    def after(self, boards: Array, moves: Array) -> tuple[Array, Array]:
        """The next boards, and whether in each the same side moves again."""
        boards, moves_again = np.array(boards, np.int8, order="C"), np.empty(len(boards), bool)
        _play_each(self.new_rules(), boards, np.array(moves, np.int64), moves_again)
        return boards, moves_again


kernel_of = functools.cache(RulesKernel)


class FaultLog:
    """A kernel cannot build a message. It leaves a `note` here of what it asked, and raises."""

    def __init__(self, source: RulesSource, cells: int) -> None:
        self._source, self.note = source, np.zeros(BOARD + cells, np.int64)
        RulesFault.explainers.append(self._explanation)

    def _explanation(self) -> str | None:
        if not self.note[IS_SET]:
            return None
        self.note[IS_SET] = False
        board, cell = self.note[BOARD:].astype(np.int8), int(self.note[CELL])
        question, python = self.note[QUESTION], Interpreter(self._source)
        try:
            if question == MOVES:
                python.legal(board)
            elif question == PLAY:
                python.after(board, cell)
            else:
                python.result(board)
        except C3DError as error:
            return str(error)
        name = {MOVES: "is_legal", PLAY: "play"}.get(question, "result")
        message = f"{name} fails once compiled, but not as Python{place_of(board)}"
        return str(python.error_in(name, message))


class RulesEngine(Engine):
    """A game that reaches the limit of moves is a draw."""

    def __init__(self, game: Game, kernel: RulesKernel, size: int) -> None:
        self._game, self._kernel = game, kernel
        self.boards = np.zeros((size, game.cells), np.int8)
        self.legal, self.done = np.zeros((size, game.actions), bool), np.zeros(size, bool)
        self.turn, self.margin = np.ones(size, np.int8), np.zeros(size, np.int32)
        self._moves_made = np.zeros(size, int)
        self.restart(np.arange(size))

    def restart(self, which: Array) -> None:
        self._set(which, self._game.start()[None], np.ones(1, np.int8), 0)

    def place(self, boards: Array, turn: Array) -> None:
        self._set(slice(None), self._game.seen_by(boards, turn), turn, 0)

    def _set(self, which: Array | slice, views: Array, turn: Array, moves: int | Array) -> None:
        legal, results = self._kernel.survey(views)
        goes_on = np.isnan(results) & (moves < limits.GAME_MOVES)
        self.boards[which] = self._game.seen_by(views, turn)
        self.turn[which], self._moves_made[which] = turn, moves
        self.legal[which], self.done[which] = legal & goes_on[:, None], ~goes_on
        self.margin[which] = np.nan_to_num(results) * turn
        self.live = np.flatnonzero(~self.done).astype(np.uint32)

    def play(self, actions: Array) -> None:
        live = self.live
        views, moves_again = self._kernel.after(self.observe()[live], actions[live])
        turn = np.where(moves_again, self.turn[live], -self.turn[live])
        self._set(live, views, turn, self._moves_made[live] + 1)

    def observe(self) -> Array:
        return self._game.seen_by(self.boards, self.turn)

    def random_actions(self, rng: np.random.Generator) -> Array:
        draws = rng.random(self.legal.shape, np.float32)
        return np.asarray((self.legal + draws / 2).argmax(axis=1))
