"""Playing by a compiled rules file: for the search, and for `Batch`.

Everything here calls the kernel `ask` from `compiling.py`. If that fails, the same question is put
to the plain Python rules, to get an error message with a line number.
"""

import functools
import math
from typing import NamedTuple

import numpy as np

from c3d.games.base import Engine, Game, RulesFault, exact_value, list_actions, play, position_key
from c3d.games.layout import Layout
from c3d.games.rules_file.compiling import (
    ACTIONS,
    PLAY,
    RESULT,
    Scratch,
    compile_rules,
    new_scratch,
)
from c3d.games.rules_file.interpreter import Interpreter
from c3d.games.rules_file.source import RulesSource
from c3d.jit import linking
from c3d.jit.compiler import helper, implements, inline, kernel
from c3d.jit.hashing import zobrist_hash, zobrist_keys
from c3d.utils import limits
from c3d.utils.arrays import Array
from c3d.utils.errors import C3DError

# Indices into `CompiledFile.fault`. The position fills the array from `_POSITION` on.
_IS_SET, _QUESTION, _ACTION, _POSITION = range(4)


class CompiledFile(NamedTuple):
    """The `CompiledRules` of a rules file (see `games/base.py`). Threads cannot share one."""

    address: int  # the address of the file's kernel, `ask`
    scratch: Scratch
    zobrist_keys: Array
    fault: Array  # compiled code cannot build a message, so it records the failed question here


@helper
def _ask(rules: CompiledFile, question: int, board: Array, action: int) -> int:
    for i in range(len(board)):
        rules.scratch.position[i] = board[i]
    if not linking.call(rules.address, (question, rules.scratch, action)):
        for i in range(len(board)):
            rules.fault[_POSITION + i] = board[i]
        rules.fault[_QUESTION], rules.fault[_ACTION], rules.fault[_IS_SET] = question, action, True
        raise RulesFault
    return int(rules.scratch.answer[0])


@implements(list_actions, CompiledFile)
@inline
def _list_actions(rules: CompiledFile, board: Array, actions: Array) -> int:
    count = _ask(rules, ACTIONS, board, 0)
    for i in range(count):
        actions[i] = rules.scratch.answer[1 + i]
    return count


@implements(play, CompiledFile)
@inline
def _play(rules: CompiledFile, board: Array, action: int) -> bool:
    moves_again = _ask(rules, PLAY, board, action) != 0
    for i in range(len(board)):
        board[i] = rules.scratch.position[i]
    return moves_again


@implements(exact_value, CompiledFile)
@inline
def _exact_value(rules: CompiledFile, board: Array, proof_nodes: int) -> float:
    _ask(rules, RESULT, board, 0)
    result = rules.scratch.result[0]
    return math.nan if math.isnan(result) else float(int(result > 0) - int(result < 0))


@implements(position_key, CompiledFile)
@inline
def _position_key(rules: CompiledFile, board: Array) -> int:
    return zobrist_hash(rules.zobrist_keys, board)


@kernel
def _survey(rules: CompiledFile, boards: Array, legal: Array, results: Array) -> None:
    for b in range(len(boards)):
        _ask(rules, RESULT, boards[b], 0)
        results[b] = rules.scratch.result[0]
        for i in range(_ask(rules, ACTIONS, boards[b], 0) if math.isnan(results[b]) else 0):
            legal[b, rules.scratch.answer[1 + i]] = True


@kernel
def _play_each(rules: CompiledFile, boards: Array, actions: Array, moves_again: Array) -> None:
    for b in range(len(boards)):
        moves_again[b] = play(rules, boards[b], actions[b])


class Survey(NamedTuple):
    legal: Array  # [B, actions] all False in a finished game
    results: Array  # [B] for the side to move; NaN while the game goes on


class RulesKernel:
    """Lets Python call the compiled file on `[B, position_size]` arrays. Threads may share it."""

    def __init__(self, source: RulesSource, layout: Layout) -> None:
        self._source, self._layout, self._ask = source, layout, compile_rules(source, layout)
        self._address = linking.address_of(self._ask)
        self._fault = np.zeros(_POSITION + layout.size, np.int64)
        RulesFault.explainers.append(self._explain_fault)

    def new_rules(self) -> CompiledFile:
        keys = zobrist_keys(self._layout.size)
        return CompiledFile(self._address, new_scratch(self._layout), keys, self._fault)

    def survey(self, boards: Array) -> Survey:
        """The legal actions and the result of each position."""
        found = Survey(np.zeros((len(boards), self._layout.actions), bool), np.empty(len(boards)))
        _survey(self.new_rules(), np.array(boards, np.int8, order="C"), *found)
        return found

    def after(self, boards: Array, actions: Array) -> tuple[Array, Array]:
        """The next positions, and whether in each the same side is to move."""
        boards, moves_again = np.array(boards, np.int8, order="C"), np.empty(len(boards), bool)
        _play_each(self.new_rules(), boards, np.array(actions, np.int64), moves_again)
        return boards, moves_again

    def _explain_fault(self) -> str | None:
        """The message for this file's latest fault, or None if this file has not failed.

        It repeats the failed question in plain Python, whose errors have a line and a cause.
        """
        if not self._fault[_IS_SET]:
            return None
        self._fault[_IS_SET] = False
        board, question = self._fault[_POSITION:].astype(np.int8), self._fault[_QUESTION]
        python = Interpreter(self._source)
        try:
            if question == ACTIONS:
                python.legal(board)
            elif question == PLAY:
                python.after(board, int(self._fault[_ACTION]))
            else:
                python.result(board)
        except C3DError as error:
            return str(error)
        name = {ACTIONS: python.file.lister, PLAY: "play"}.get(question, "result")
        message = f"{name} fails once compiled, but not as Python{python.place(board)}"
        return str(python.file.error_at(name, message))


kernel_of = functools.cache(RulesKernel)


class RulesEngine(Engine):
    """The `Engine` of a rules file. A game that reaches `limits.GAME_MOVES` moves is a draw."""

    def __init__(self, game: Game, kernel: RulesKernel, size: int) -> None:
        self._layout, self._start, self._kernel = game.layout, game.start(), kernel
        self._positions = np.zeros((size, game.position_size), np.int8)  # as X sees them
        self.boards = self._positions[:, : game.cells]
        self.legal, self.done = np.zeros((size, game.actions), bool), np.zeros(size, bool)
        self.turn, self.margin = np.ones(size, np.int8), np.zeros(size)
        self._moves_made = np.zeros(size, int)
        self.restart(np.arange(size))

    def restart(self, which: Array) -> None:
        self._set(which, self._start[None], np.ones(1, np.int8), 0)

    def place(self, boards: Array, turn: Array) -> None:
        self._set(slice(None), self._layout.seen_by(boards, turn), turn, 0)

    def _set(self, which: Array | slice, views: Array, turn: Array, moves: int | Array) -> None:
        legal, results = self._kernel.survey(views)
        goes_on = np.isnan(results) & (moves < limits.GAME_MOVES)
        self._positions[which] = self._layout.seen_by(views, turn)
        self.turn[which], self._moves_made[which] = turn, moves
        self.legal[which], self.done[which] = legal & goes_on[:, None], ~goes_on
        self.margin[which] = np.where(np.isnan(results), 0, results * turn) + 0.0  # never -0.0
        self.live = np.flatnonzero(~self.done).astype(np.uint32)

    def play(self, actions: Array) -> None:
        live = self.live
        views, moves_again = self._kernel.after(self.observe()[live], actions[live])
        turn = np.where(moves_again, self.turn[live], -self.turn[live])
        self._set(live, views, turn, self._moves_made[live] + ~self._layout.is_mid_move(views))

    def observe(self) -> Array:
        return self._layout.seen_by(self._positions, self.turn)

    def random_actions(self, rng: np.random.Generator) -> Array:
        draws = rng.random(self.legal.shape, np.float32)
        return np.asarray((self.legal + draws / 2).argmax(axis=1))
