"""Positions with the exact result of every move: solved here, or read from a published file."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from c3d.agents.heuristic import Heuristic
from c3d.agents.minimax import Minimax
from c3d.arena.openings import OPENING, random_openings
from c3d.games.base import Game, Positions
from c3d.games.batch import Batch
from c3d.games.line_game import PRESETS
from c3d.games.lines import (
    LineRules,
    after_each,
    completing_cells,
    legal_cells,
    line_counts,
    line_table,
)
from c3d.games.notation import play_columns
from c3d.solvers.gravity.bitboards import fits_bitboards
from c3d.solvers.proof_number.oracles import Oracle, new_oracles
from c3d.solvers.shared_table import NO, OPEN, new_table
from c3d.solvers.solver import new_solver
from c3d.solvers.utility import result_of
from c3d.utils import progress, stopping
from c3d.utils.arrays import Array
from c3d.utils.errors import C3DError
from c3d.utils.files import read_lines

_TABLE_BYTES = 2**23
_LAST_MOVES = 10
_RANDOM_SHARE = 0.25
# Minimax is too slow if lines × connect × cells exceeds this. For 5x5x5 that product is 68,125.
_MOST_MINIMAX_WORK = 100_000


@dataclass(frozen=True)
class Solved:
    """Solved positions in which the choice of move matters, and counts of the ones left out."""

    positions: Positions
    best: Array  # [N, actions] the moves that keep the exact result
    results: Array  # [N] the exact result, for the side to move
    all_equal: int
    unsolved: int


def sensible_positions(game: Game, games: int, rng: np.random.Generator) -> Array:
    """`[N, cells]` every unfinished position of games between imperfect players.

    A game is 4 random moves, then depth-2 minimax moves, a quarter of them random. On a large
    board, where minimax would take minutes, the heuristic plays instead.
    """
    batch = random_openings(game, games, min(OPENING, game.cells // 4), rng)
    is_large = line_table(game.require_lines()).lines.size * game.cells > _MOST_MINIMAX_WORK
    player = Heuristic(game) if is_large else Minimax(game, depth=2)
    found = [np.empty((0, game.cells), np.int8)]
    with progress.step("Playing games for positions, moves made", game.cells) as advance:
        while (live := ~batch.done).any():
            stopping.check()
            positions = batch.positions(live)
            found.append(positions.boards)
            moves = batch.random_moves(rng)
            careful = rng.random(len(found[-1])) >= _RANDOM_SHARE
            moves[np.flatnonzero(live)[careful]] = player.pick_actions(positions[careful], rng)
            batch.step(moves)
            advance()
    return np.concatenate(found)


def _move_results(oracle: Oracle, rules: LineRules, board: Array, nodes: int) -> Array | None:
    """`[cells]` the exact result of each legal move, or None if one needs over `nodes` nodes."""
    results = completing_cells(rules, board).astype(int)
    cells = np.flatnonzero(legal_cells(rules, board) & (results == 0)).tolist()
    for cell, after in zip(cells, after_each(board, cells), strict=True):
        results[cell] = 1
        for target in (0, 1):  # can the opponent force a draw, and then a win? Each yes costs 1
            if (answer := oracle.decide(after, target, nodes)) == OPEN:
                return None
            if answer == NO:
                break
            results[cell] -= 1
    return results


def solve_positions(game: Game, boards: Array, nodes: int) -> Solved:
    """Solve every move of each board, giving up on a board after `nodes` nodes of search."""
    solver, rules, oracle = new_solver(game), game.line_rules, None
    if rules and fits_bitboards(rules):
        (oracle,) = new_oracles(rules, new_table(_TABLE_BYTES))
    solutions = {}
    with progress.step("Solving positions", len(boards)) as advance:
        for index, board in enumerate(boards):
            if (
                oracle
                and (results := _move_results(oracle, game.require_lines(), board, nodes))
                is not None
            ):
                solutions[index] = results
            elif not oracle and (utilities := solver.solve(board, nodes)) is not None:
                solutions[index] = result_of(game, utilities)
            advance()
    move_results = np.array(list(solutions.values())).reshape(-1, game.actions)
    solved = from_move_results(game, boards[list(solutions)], move_results)
    return replace(solved, unsolved=len(boards) - len(solutions))


def from_move_results(game: Game, boards: Array, move_results: Array) -> Solved:
    """Build a `Solved` from `move_results`, `[N, actions]`: the exact result of each legal move."""
    legal = game.legal(boards)
    results = np.where(legal, move_results, -np.inf).max(axis=1)
    best = legal & (move_results == results[:, None])
    matters = (best != legal).any(axis=1)
    all_equal = len(boards) - int(matters.sum())
    return Solved(
        Positions(boards, legal)[matters], best[matters], results[matters].astype(int), all_equal, 0
    )


def empty_cells(game: Game, boards: Array) -> Array:
    return np.asarray((boards[:, : game.cells] == 0).sum(axis=1))


def _late_positions(
    game: Game, count: int, rng: np.random.Generator, empties: Sequence[int] | None
) -> Array:
    """Sample positions from random games of a rules file.

    By default they come from the last few moves of each game, where the solver can reach the end.
    """
    batch, seen = Batch(game, count if empties else count // 2 + 1), []
    while (live := ~batch.done).any():
        stopping.check()
        seen.append((batch.observe()[live], np.flatnonzero(live)))
        batch.step(batch.random_moves(rng))
    boards, games = map(np.concatenate, zip(*seen, strict=True))
    plies = np.repeat(np.arange(len(seen)), [len(games) for _, games in seen])
    is_late = np.bincount(games)[games] - plies <= _LAST_MOVES * min(game.layout.parts, 2)
    is_wanted = np.isin(empty_cells(game, boards), empties) if empties else is_late
    is_wanted &= ~game.layout.is_mid_move(boards)
    return rng.permutation(np.unique(boards[is_wanted], axis=0))[:count]


def sample_positions(
    game: Game, count: int, seed: int | None, empties: Sequence[int] | None = None
) -> Array:
    """Up to `count` different positions from sensible play, with these numbers of empty cells.

    By default they come from the part of the game that the solver can usually reach.
    """
    rng = np.random.default_rng(seed)
    if not game.line_rules:
        return _late_positions(game, count, rng, empties)
    games = count if empties else count // 4 + 1
    boards = np.unique(sensible_positions(game, games, rng), axis=0)
    left = (boards == 0).sum(axis=1)
    if empties:
        boards = boards[np.isin(left, empties)]
    elif len(boards):
        reach = 12 if game.gravity and not game.first_line_wins else 24
        boards = boards[left <= max(reach, np.median(left) * game.first_line_wins)]
    return rng.permutation(boards)[:count]


# -- Reading the two published formats of solved positions
#
# Pascal Pons's Connect Four sets have the columns played, then the exact score for the side to
# move. The score may be replaced by a letter for each column: W, D or L for the result of playing
# there, or a dot if the column is full.
#
# Oren Patashnik's Qubic dictionary has a header, then positions that X wins, each with a winning
# move.

_RECORD = re.compile(r"([xo\d]{0,200})[\s,;]+([-+]?\d{1,9}|[wdl.]{7})\s*", re.ASCII)
_LETTERS = {"w": 1, "d": 0, "l": -1, ".": -1}


@dataclass(frozen=True)
class PositionFile:
    game: Game
    boards: Array  # [N, cells] the stones of the side to move are 1
    results: Array  # [N] 1, 0 or -1, for the side to move
    moves: Array | None = None  # [N] one winning move, where the format gives it
    move_results: Array | None = None  # [N, cells] each legal move's result, if it is given


def _pons(columns: str, verdict: str) -> tuple[list[int], int | list[int]]:
    board = play_columns(PRESETS["connect4"], columns) * (-1 if len(columns) % 2 else 1)
    if verdict[0] not in _LETTERS:
        return board.tolist(), int(verdict)
    if [letter == "." for letter in verdict] != (board[: len(verdict)] != 0).tolist():
        raise ValueError("a dot must stand for each full column, and for no other")
    return board.tolist(), [_LETTERS[letter] for letter in verdict]


def _patashnik(stones: str, verdict: str) -> tuple[list[int], int | list[int]]:
    move = int(verdict)
    board: list[int] = []
    for token in re.findall(r"[xo]|\d+", stones):
        board += [0] * min(int(token), 65) if token.isdigit() else [1 if token == "x" else -1]
    if len(board) > 64:
        raise ValueError("the position has more than 64 cells")
    board += [0] * (64 - len(board))
    if not 0 <= move < 64 or board[move]:
        raise ValueError(f"the move {move} is not an empty cell")
    return board, move


def read_positions(path: Path) -> PositionFile:
    lines = dict(enumerate(map(str.lower, read_lines(path)), start=1))
    records = {number: _RECORD.fullmatch(line) for number, line in lines.items() if line.strip()}
    is_qubic = any(found and "x" in found[1] for found in records.values())
    game, read = (PRESETS["qubic"], _patashnik) if is_qubic else (PRESETS["connect4"], _pons)
    rows = {}
    for number, found in records.items():
        try:
            if found:
                rows[number] = read(found[1], found[2])
            elif rows or (not is_qubic and lines[number].strip()[0].isdigit()):  # not a header
                raise ValueError(f"expected a position and a number, not {lines[number][:40]!r}")
        except ValueError as error:
            raise C3DError(f"{path}, line {number}: {error}") from None
    if not rows:
        raise C3DError(f"{path} holds no positions in Pons's format or in Patashnik's")
    if len({type(verdict) for _, verdict in rows.values()}) > 1:
        raise C3DError(f"{path} gives a score for some positions, and letters for others")
    boards, numbers = (np.array(column) for column in zip(*rows.values(), strict=True))
    has_line = np.max(line_counts(game.rules, boards), axis=(0, 2)) == game.rules.connect
    if (over := has_line | boards.all(axis=1)).any():
        raise C3DError(f"{path}, line {list(rows)[over.argmax()]}: the game is already over")
    boards = boards.astype(np.int8)
    if is_qubic:
        return PositionFile(game, boards, np.ones(len(boards), np.int64), moves=numbers)
    if numbers.ndim == 1:
        return PositionFile(game, boards, np.sign(numbers))
    by_cell = np.tile(numbers, game.shape[2])
    return PositionFile(game, boards, numbers.max(axis=1), move_results=by_cell)
