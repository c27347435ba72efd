"""The positions that the games of a match start from."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from c3d.games.base import Game
from c3d.games.batch import Batch
from c3d.games.move_notation import parse_move
from c3d.games.reading import parse_state
from c3d.games.state import GameState
from c3d.utils import threads
from c3d.utils.arrays import Array
from c3d.utils.errors import C3DError, error_prefix
from c3d.utils.files import read_lines

OPENING = 4
_GAMES_PER_BATCH = 2048  # to limit the memory that a long match needs
_OFFSETS = re.compile(r"(?>\s*[-+]?[0-9]{1,3}\s*,\s*[-+]?[0-9]{1,3}\s*(?:,\s*|$)){1,512}+")


class Opening(NamedTuple):
    start: GameState
    actions: list[int]  # the actions that lead from `start` to `board`
    board: Array  # the position at which the agents take over, as X sees it
    turn: int


def step(batch: Batch, moves: Array, log: list[Array] | None) -> None:
    """Step the batch, and append the moves to `log`, with -1 for each game that is already over."""
    if log is not None:
        log.append(np.where(batch.done, -1, moves))
    batch.step(moves)


def moves_by_game(log: list[Array], games: int) -> list[list[int]]:
    return [moves[moves >= 0].tolist() for moves in np.reshape(log, (len(log), games)).T]


def random_openings(
    game: Game, count: int, plies: int, rng: np.random.Generator, log: list[Array] | None = None
) -> Batch:
    """Games in which `plies` whole moves have been made at random."""
    batch = Batch(game, count)
    for _ in range(plies):
        step(batch, batch.random_moves(rng), log)
        while len(rows := np.flatnonzero(game.layout.is_mid_move(batch.observe()))):
            # A batch steps all its games, so the ones that are in the middle of a move are stepped
            # in a separate batch.
            boards, turn, actions = batch.seen_by_x(), batch.turn.copy(), np.full(count, -1)
            going_on = Batch.at(game, boards[rows], turn[rows])
            actions[rows] = going_on.random_moves(rng)
            going_on.step(actions[rows])
            boards[rows], turn[rows] = going_on.seen_by_x(), going_on.turn
            batch = Batch.at(game, boards, turn)
            if log is not None:
                log.append(actions)
    return batch


def drawn_openings(
    game: Game, count: int, plies: int | None, rng: np.random.Generator
) -> Iterator[list[Opening]]:
    """Yield `count` random openings of `plies` moves, in batches.

    By default the openings are short enough not to decide the game.
    """
    if plies is None:
        plies = min(OPENING, game.cells // 8)
    if not 0 <= plies < game.cells:
        raise C3DError(f"the opening must be from 0 to {game.cells - 1} moves, not {plies}")
    start = GameState.start(game)
    for first in range(0, count, _GAMES_PER_BATCH):
        log: list[Array] = []
        batch = random_openings(game, min(_GAMES_PER_BATCH, count - first), plies, rng, log)
        each = zip(
            moves_by_game(log, len(batch)), batch.seen_by_x(), batch.turn.tolist(), strict=True
        )
        yield [Opening(start, *opening) for opening in each]


def listed_openings(states: list[GameState], count: int) -> Iterator[list[Opening]]:
    """Yield `count` openings in batches, cycling through the given states."""
    openings = [Opening(state, [], state.position, state.turn) for state in states]
    for numbers in threads.shards(count, _GAMES_PER_BATCH):
        yield [openings[number % len(openings)] for number in range(count)[numbers]]


def _from_offsets(game: Game, text: str) -> GameState:
    """Parse an opening in Gomocup's format.

    It lists the moves in order, X first. Each is an x and a y offset from the centre of the board,
    and all the numbers are separated by commas.
    """
    width, height, _ = game.shape
    state = GameState.start(game)
    for dx, dy in np.array(re.findall(r"[-+]?[0-9]+", text), int).reshape(-1, 2).tolist():
        x, y = width // 2 + dx, height // 2 + dy
        if not (0 <= x < width and 0 <= y < height):
            raise C3DError(f"{dx},{dy} from the centre is off the board of {game}")
        if state.done:
            raise C3DError("the game is already over")
        state = state.after(parse_move(game, state.view, f"{x + 1},{y + 1},1"))
    return state


def read_openings(path: Path, game: Game) -> list[GameState]:
    """Read one position from each line. Blank lines are ignored, as is anything after a `#`."""
    states, is_flat = [], game.shape[2] == 1 and not game.gravity
    for number, line in enumerate(read_lines(path), start=1):
        if (text := line.partition("#")[0]).strip():
            with error_prefix(f"{path}, line {number}"):
                are_offsets = is_flat and _OFFSETS.fullmatch(text)
                states.append(_from_offsets(game, text) if are_offsets else parse_state(game, text))
                if states[-1].done:
                    raise C3DError("the game is already over")
    if not states:
        raise C3DError(f"{path} has no positions; it needs one on each line")
    return states
