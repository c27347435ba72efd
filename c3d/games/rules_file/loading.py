"""Loading a rules file, and trying it out in random games before anything relies on it."""

import ast
import functools
import os
import threading
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from c3d.games.base import RulesFault
from c3d.games.notation import format_view
from c3d.games.rules_file.dependencies import CHANCE_MODULES, digest_of, find_dependencies
from c3d.games.rules_file.engine import RulesKernel
from c3d.games.rules_file.game import Outline, RulesGame
from c3d.games.rules_file.interpreter import Interpreter, place_of
from c3d.games.rules_file.source import RulesSource
from c3d.games.symmetry import box_symmetries
from c3d.utils import limits
from c3d.utils.arrays import Array
from c3d.utils.errors import warn_once
from c3d.utils.files import bundled, read_text

_GAMES = 300
_TIMEOUT_SECONDS = 60  # for one move of all those games
_SYMMETRY_POSITIONS = 3000  # with a move, besides every last position
_PYTHON_WORK = 300_000  # calls and turns of loops, in comparing answers: a fraction of a second
_RUNS_WITH_CHANCE = 24
_MOST_SEARCHED_POSITIONS = 20_000  # for an end, if no random game has reached one


class _Trial(NamedTuple):
    boards: Array  # some from the middle of the games...
    moves: Array  # ...with the move that was made
    endings: Array


def examples() -> dict[str, Path]:
    return {path.name: path for path in sorted(bundled("configs").glob("games/*.py"))}


def load_rules_file(name: str) -> RulesGame:
    """The file at this path, or else the example of this name. This runs it."""
    path = Path(os.path.expanduser(name))
    return _load(
        RulesSource(name, read_text(path if path.exists() else examples().get(name, path)))
    )


@functools.cache
def _load(source: RulesSource) -> RulesGame:
    python, outline, start = _run_once(source)
    names = python.names
    game = RulesGame(source.name, outline, source, start.tobytes())
    # Python says more of a mistake on the first board than the compiler would.
    if not np.isnan(python.result(start)):
        raise source.error("result says that the game is over before its first move")
    python.after(start, int(python.legal(start).argmax()))
    trial = _play_at_random(source, game.kernel, start)
    _compare_with_python(python, game.kernel, trial)
    if not len(trial.endings):
        _check_it_can_end(source, game.kernel, start)
    if "symmetries" in names:
        for index, symmetry in enumerate(np.array(outline.symmetries)):
            if fault := _asymmetry(game.kernel, trial, symmetry):
                raise source.error(f"symmetries[{index}] is false: {fault}")
        found = list(np.array(outline.symmetries))
    else:
        found = [x for x in box_symmetries(game.shape) if not _asymmetry(game.kernel, trial, x)]
    with_identity = dict.fromkeys(tuple(map(int, x)) for x in [range(game.cells), *found])
    return replace(game, outline=outline.model_copy(update={"symmetries": tuple(with_identity)}))


def _run_once(source: RulesSource) -> tuple[Interpreter, Outline, Array]:
    """The file as it runs, with its outline and its first board. Every run must give the same."""

    def look() -> tuple[Interpreter, Outline, Array]:
        python = Interpreter(source)
        constants = find_dependencies(source, python.names).constants
        outline = Outline.read(_outline(source, python.names), source.name)
        start = python.start(int(np.prod(outline.shape)))
        everything = constants | {"start()": start, "groups": outline.groups}
        return python, outline.model_copy(update={"constants": digest_of(everything)}), start

    first = look()
    # Outside the rules, a seeded generator is no chance: it fills a table the same way each time.
    words = {module.rpartition(".")[2] for module in CHANCE_MODULES}
    nodes = (x for x in ast.walk(source.parsed()) if isinstance(x, ast.expr | ast.stmt | ast.alias))
    spellings = ((x, getattr(x, key, None)) for x in nodes for key in ("attr", "name", "module"))
    lines = [x.lineno for x, name in spellings if str(name).rpartition(".")[2] in words]
    if lines and any(look()[1] != first[1] for _ in range(_RUNS_WITH_CHANCE)):
        message = "random makes the game differ from run to run, but the rules may have no chance"
        raise source.error(message, max(lines))
    return first


def _outline(source: RulesSource, names: dict[str, Any]) -> dict[str, Any]:
    def lists(name: str) -> list[list[Any]]:
        try:
            return [np.ravel(list(each)).tolist() for each in names[name]]
        except (TypeError, ValueError):
            raise source.error(f"{name} must be a list of lists of cells") from None

    shape = np.ravel(np.array(names["shape"], object)).tolist()
    if not 1 <= len(shape) <= 3:
        raise source.error("shape must be one, two or three sizes, as in shape = (8, 8)")
    return {
        "digest": source.digests[0],
        "shape": [*shape, 1, 1][:3],
        "groups": lists("groups") if "groups" in names else None,
        "symmetries": lists("symmetries") if "symmetries" in names else [],
        "takes_empty_cells": "is_legal" not in names,
    }


def _play_at_random(source: RulesSource, kernel: RulesKernel, start: Array) -> _Trial:
    """The engine checks each answer. A game that reaches the limit of moves is left there."""
    rng, boards = np.random.default_rng(0), np.tile(start, (_GAMES, 1))
    played: list[tuple[Array, Array]] = []
    endings = []

    def move(boards: Array) -> Array:
        legal, results = kernel.survey(boards)
        goes_on = np.isnan(results)
        endings.append(boards[~goes_on])
        played.append((boards[goes_on], (legal + rng.random(legal.shape)).argmax(axis=1)[goes_on]))
        return kernel.after(*played[-1])[0]

    move(boards[:0])  # so that our kernels are compiled before the patience begins
    for _ in range(limits.GAME_MOVES + 1):
        if not len(boards := _with_timeout(source, functools.partial(move, boards))):
            break
    middles, moves = map(np.concatenate, zip(*played, strict=True))
    some = rng.permutation(len(moves))[:_SYMMETRY_POSITIONS]
    return _Trial(middles[some], moves[some], np.concatenate(endings))


def _compare_with_python(python: Interpreter, kernel: RulesKernel, trial: _Trial) -> None:
    """On as many of the trial's positions as Python is quick enough for."""

    def refuse_unless(agrees: Any, name: str, board: Array, cell: int | None = None) -> None:
        if not agrees:
            raise python.error_in(
                name,
                f"{name} answers otherwise once compiled than as Python{place_of(board, cell)}. "
                "Numbers from the board are int8 in Python, so try int() on them",
            )

    endings = np.random.default_rng(0).permutation(np.unique(trial.endings, axis=0))
    legal, results = kernel.survey(np.concatenate([trial.boards, endings]))
    afters, agains = kernel.after(trial.boards, trial.moves)
    most_work = python.work + _PYTHON_WORK
    for row, board in enumerate(trial.boards):
        cell = int(trial.moves[row])
        refuse_unless(np.isnan(python.result(board)), "result", board)
        refuse_unless((python.legal(board) == legal[row]).all(), "is_legal", board)
        after, again = python.after(board, cell)
        refuse_unless(again == agains[row] and (after == afters[row]).all(), "play", board, cell)
        if row < len(endings):
            result = results[len(trial.boards) + row]
            refuse_unless(python.result(endings[row]) == result, "result", endings[row])
        if python.work > most_work:
            break


def _check_it_can_end(source: RulesSource, kernel: RulesKernel, start: Array) -> None:
    """Refuse a game of which every position can be listed, if none of them is an end."""
    seen, boards = {start.tobytes()}, start[None]
    while len(boards) and len(seen) < _MOST_SEARCHED_POSITIONS:
        legal, results = kernel.survey(boards)
        if not np.isnan(results).all():
            return
        rows, moves = (x[:_MOST_SEARCHED_POSITIONS] for x in legal.nonzero())
        if len(moves) == _MOST_SEARCHED_POSITIONS:
            break
        new = {board.tobytes(): board for board in kernel.after(boards[rows], moves)[0]}
        boards = np.array([board for key, board in new.items() if key not in seen])
        seen.update(new)
    if not len(boards):
        raise source.error("the game never ends: result is None in every position that it reaches")
    warn_once(
        f"{source.name}: no random game has ended within {limits.GAME_MOVES:,} moves, at which a "
        "game is a draw. Is result right?"
    )


def _with_timeout(source: RulesSource, work: Callable[[], Array]) -> Array:
    """A recursion may be finite and yet take for ever, and cannot be interrupted. So the work
    gets a thread that can be left behind.
    """
    answer: Future[Array] = Future()

    def run() -> None:
        try:
            answer.set_result(work())
        except Exception as error:
            answer.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    try:
        return answer.result(_TIMEOUT_SECONDS)
    except TimeoutError:
        raise source.error("one of its functions does not return within a minute") from None


def _asymmetry(kernel: RulesKernel, trial: _Trial, symmetry: Array) -> str | None:
    """How the rules treat some position unlike its image, if they do."""
    boards = np.concatenate([trial.boards, trial.endings])
    try:
        plain, moved = kernel.survey(boards), kernel.survey(boards[:, symmetry])
        results_differ = np.nan_to_num(plain.results, nan=2) != np.nan_to_num(moved.results, nan=2)
        if results_differ.any():
            return f"it changes the result of {format_view(boards[results_differ.argmax()])}"
        if (moves_differ := (plain.legal[:, symmetry] != moved.legal).any(axis=1)).any():
            return f"it changes the legal moves of {format_view(boards[moves_differ.argmax()])}"
        after, again = kernel.after(trial.boards, trial.moves)
        image, image_again = kernel.after(
            trial.boards[:, symmetry], symmetry.argsort()[trial.moves]
        )
    except RulesFault as fault:
        return f"on an image, {fault}"
    if (differ := (after[:, symmetry] != image).any(axis=1) | (again != image_again)).any():
        board, cell = trial.boards[differ.argmax()], trial.moves[differ.argmax()]
        return f"it changes what cell {cell} does in {format_view(board)}"
    return None
