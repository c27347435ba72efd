"""Loading a rules file, and trying it out in random games before anything relies on it."""

import functools
import os
import threading
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from c3d.game.interface import RulesFault
from c3d.game.notation import format_view
from c3d.game.rules_file.compiling import RESULT
from c3d.game.rules_file.engine import Engine
from c3d.game.rules_file.faults import explain
from c3d.game.rules_file.game import Outline, RulesGame
from c3d.game.rules_file.source import Source
from c3d.game.symmetry import box_symmetries
from c3d.support import limits
from c3d.support.arrays import Array
from c3d.support.files import bundled
from c3d.support.text import read_text

_GAMES = 300
_PATIENCE_SECONDS = 60  # for one move of all those games
_SYMMETRY_POSITIONS = 3000  # with a move, besides every last position


class _Trial(NamedTuple):
    boards: Array  # some from the middle of the games...
    moves: Array  # ...with the move that was made
    endings: Array


def examples() -> dict[str, Path]:
    return {path.name: path for path in sorted(bundled("configs").glob("*.py"))}


def load_rules_file(name: str) -> RulesGame:
    """The file at this path, or else the example of this name. This runs it."""
    path = Path(os.path.expanduser(name))
    return _load(Source(name, read_text(path if path.exists() else examples().get(name, path))))


@functools.cache
def _load(source: Source) -> RulesGame:
    names = source.run()
    outline = Outline.read(_outline(source, names), source.name)
    start = _start(source, names, int(np.prod(outline.shape)))
    game = replace(RulesGame.outlined(source.name, outline), source=source, start=start.tobytes())
    if mistake := explain(source, RESULT, start, 0):  # Python says more of it than the compiler
        raise mistake
    trial = _play_at_random(source, game.engine, start)
    if "symmetries" in names:
        for index, symmetry in enumerate(np.array(outline.symmetries)):
            if fault := _asymmetry(game.engine, trial, symmetry):
                raise source.error(f"symmetries[{index}] is false: {fault}")
        found = list(np.array(outline.symmetries))
    else:
        found = [x for x in box_symmetries(game) if not _asymmetry(game.engine, trial, x)]
    with_identity = dict.fromkeys(tuple(map(int, x)) for x in [range(game.cells), *found])
    return replace(game, outline=outline.model_copy(update={"symmetries": tuple(with_identity)}))


def _outline(source: Source, names: dict[str, Any]) -> dict[str, Any]:
    def lists(name: str) -> list[list[Any]]:
        try:
            return [np.ravel(list(each)).tolist() for each in names[name]]
        except (TypeError, ValueError):
            raise source.error(f"{name} must be a list of lists of cells") from None

    shape = np.ravel(np.array(names["shape"], object)).tolist()
    if not 1 <= len(shape) <= 3:
        raise source.error("shape must be one, two or three sizes, as in shape = (8, 8)")
    return {
        "digest": source.digest,
        "shape": [*shape, 1, 1][:3],
        "groups": lists("groups") if "groups" in names else None,
        "symmetries": lists("symmetries") if "symmetries" in names else [],
        "takes_empty_cells": "is_legal" not in names,
    }


def _start(source: Source, names: dict[str, Any], cells: int) -> Array:
    if "start" not in names:
        return np.zeros(cells, np.int8)
    try:
        board = np.ravel(names["start"]())
    except Exception as error:
        raise source.failure(error) from None
    if len(board) != cells or not all(stone in (1, 0, -1) for stone in board):
        raise source.error(f"start must return {cells} cells, each of them 1, -1 or 0")
    return board.astype(np.int8)


def _play_at_random(source: Source, engine: Engine, start: Array) -> _Trial:
    """The engine checks each answer. This adds that games begin, and that they end."""
    rng, boards = np.random.default_rng(0), np.tile(start, (_GAMES, 1))
    played: list[tuple[Array, Array]] = []
    endings = []

    def move(boards: Array) -> Array:
        legal, results = engine.survey(boards)
        goes_on = np.isnan(results)
        endings.append(boards[~goes_on])
        played.append((boards[goes_on], (legal + rng.random(legal.shape)).argmax(axis=1)[goes_on]))
        return engine.after(*played[-1])[0]

    move(boards[:0])  # so that our kernels are compiled before the patience begins
    for _ in range(limits.GAME_MOVES + 1):
        if not len(boards := _patiently(source, functools.partial(move, boards))):
            break
    else:
        raise source.error(
            f"a random game has not ended after {limits.GAME_MOVES:,} moves, which is the limit. "
            f"It is then at {format_view(boards[0])}"
        )
    middles, moves = map(np.concatenate, zip(*played, strict=True))
    if not len(moves):
        raise source.error("result says that the game is over before its first move")
    some = rng.permutation(len(moves))[:_SYMMETRY_POSITIONS]
    return _Trial(middles[some], moves[some], np.concatenate(endings))


def _patiently(source: Source, work: Callable[[], Array]) -> Array:
    """Nothing can interrupt a compiled loop, so it gets a thread that can be left behind."""
    answer: Future[Array] = Future()

    def run() -> None:
        try:
            answer.set_result(work())
        except Exception as error:
            answer.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    try:
        return answer.result(_PATIENCE_SECONDS)
    except TimeoutError:
        raise source.error(
            "one of its functions does not return; look for an endless loop"
        ) from None


def _asymmetry(engine: Engine, trial: _Trial, symmetry: Array) -> str | None:
    """How the rules treat some position unlike its image, if they do."""
    boards = np.concatenate([trial.boards, trial.endings])
    try:
        plain, moved = engine.survey(boards), engine.survey(boards[:, symmetry])
        results_differ = np.nan_to_num(plain.results, nan=2) != np.nan_to_num(moved.results, nan=2)
        if results_differ.any():
            return f"it changes the result of {format_view(boards[results_differ.argmax()])}"
        if (moves_differ := (plain.legal[:, symmetry] != moved.legal).any(axis=1)).any():
            return f"it changes the legal moves of {format_view(boards[moves_differ.argmax()])}"
        after, again = engine.after(trial.boards, trial.moves)
        image, image_again = engine.after(
            trial.boards[:, symmetry], symmetry.argsort()[trial.moves]
        )
    except RulesFault as fault:
        return f"on an image, {fault}"
    if (differ := (after[:, symmetry] != image).any(axis=1) | (again != image_again)).any():
        board, cell = trial.boards[differ.argmax()], trial.moves[differ.argmax()]
        return f"it changes what cell {cell} does in {format_view(board)}"
    return None
