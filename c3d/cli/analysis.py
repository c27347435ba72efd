"""`c3d analyze` and `c3d review`: printing what the analysis finds."""

import functools
import itertools
import json
import shutil
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from c3d.agents.registry import reviewer_spec
from c3d.analysis.analyze import Analyst, Interrupted, Report, Show, game_to_analyse
from c3d.analysis.review import Verdict, chances, leading_move_in_words, review_record
from c3d.cli.terminal import can_redraw, format_table, printable, reserve_output, wants_colour
from c3d.games.base import Game
from c3d.games.drawing import draw
from c3d.games.layout import Move
from c3d.games.move_notation import format_move, format_part
from c3d.games.notation import MARKS
from c3d.games.reading import parse_state, read_main_line
from c3d.games.record import GameRecord
from c3d.games.specs import load_game
from c3d.games.state import GameState
from c3d.solvers.strategy import write_strategy
from c3d.solvers.strategy_search import StrategySearch
from c3d.utils import progress
from c3d.utils.errors import C3DError
from c3d.utils.files import arriving_lines, check_writable

_SHOWN_PLIES = 8  # of each line in the table
_LEAST_STRATEGY_SECONDS = 5  # allowed even if the proof or compilation has used up --ms
_ERASE_LINE_ABOVE = "\x1b[F\x1b[K"


def _moves(game: Game, moves: Sequence[Move]) -> str:
    return "  ".join(format_move(game, move) for move in moves)


def _table(game: Game, moves: list[Report]) -> list[str]:
    rows = [["move", "value", "then"]]
    for move in moves:
        value = f"{move['value']:+} proved" if move["exact"] else f"{move['value']:+.2f}"
        replies = _moves(game, move["line"][1:_SHOWN_PLIES])
        rows.append([format_move(game, move["move"]), value, replies])
    return format_table(rows).split("\n")


@contextmanager
def _showing(game: Game, is_live: bool) -> Iterator[Show]:
    """Yield a function that shows the progress of an analysis.

    If `is_live`, each call redraws the table of leading moves in place, and the table is erased at
    the end.
    """
    if not is_live:
        with progress.step("Analysing") as advance:
            yield lambda _, proof: advance(proof)
        return
    drawn = 0

    def draw_over(lines: list[str]) -> None:
        nonlocal drawn
        width = shutil.get_terminal_size().columns - 1  # a line that wrapped could not be erased
        text = "".join(f"{line[:width]}\n" for line in lines)
        print(_ERASE_LINE_ABOVE * drawn + text, end="", flush=True)
        drawn = len(lines)

    try:
        yield lambda moves, proof: draw_over([*_table(game, moves), proof])
    finally:
        draw_over([])


def _describe(state: GameState, report: Report) -> str:
    game, mover, value = state.game, MARKS[state.turn], report["value"]

    lines = [draw(state, wants_colour())]
    if state.done:
        return f"{lines[0]}\nThe game is over. {state.outcome}.\n"
    if report["exact"]:
        verdict = f"{MARKS[state.turn * np.sign(value)]} wins" if value else "a draw"
        verdict += f" by {abs(value)}" if value and game.counts_points else ""
        lines.append(f"{mover} to move. Value {value:+}, proved: {verdict}.")
    else:
        lines.append(f"{mover} to move. Value about {report['estimate']:+.2f}, not proved.")
    lines += [
        f"Best moves: {_moves(game, report['best'])}",
        f"Main line:  {_moves(game, report['line'])}",
    ]
    lines += ["", *_table(game, report["moves"])]
    if view := report.get("agent"):
        reason = f": {view['reason']}" if view["reason"] else ""
        lines.append(f"\nThe agent plays {_moves(game, [view['move']])}{reason}")
        if view["value"] is not None:
            lines.append(f"Its value:  {view['value']:+.2f}, on the scale from -1 to 1")
        shares = (
            f"{format_part(game, cell)} ({share:.0%})" for cell, share in view["policy"].items()
        )
        lines.append(f"Its policy: {'  '.join(shares)}")
    return "\n".join(lines) + "\n"


def _check_strategy_suits(game: Game, position: str | None, path: Path) -> None:
    if not game.first_line_wins:
        raise C3DError(f"--strategy is for a game that the first line wins, unlike {game}")
    if position is None:
        raise C3DError("--strategy needs one position to start from, such as start")
    check_writable(path)


def _write_strategy(
    analyst: Analyst, state: GameState, report: Report, path: Path, deadline: float
) -> None:
    """Write a winning strategy, after using the remaining time to make it smaller.

    Ctrl-C stops the shrinking, and the strategy is then written as it stands.
    """
    if state.done or not (report["exact"] and report["value"] > 0):
        unproved = "nothing was proved in the time; raise --ms"
        cause = f"{MARKS[state.turn]} has no win to force" if report["exact"] else unproved
        raise C3DError(f"no strategy is written, since {cause}")
    assert analyst.proofs.search
    deadline = max(deadline, time.perf_counter() + _LEAST_STRATEGY_SECONDS)
    with progress.step("Listing the strategy"):
        strategy_search = StrategySearch(analyst.proofs.search, state.view, deadline)
    try:
        with progress.step("Making the strategy smaller") as advance:
            strategy_search.shrink(
                lambda size: advance(f"Making the strategy smaller: {size:,} moves")
            )
    finally:
        moves = write_strategy(path, analyst.game, state.turn, strategy_search.moves())
        print(f"Wrote {path}: {moves:,} move{'s' * (moves > 1)}.", file=sys.stderr)


def run_analyze(
    position: str | None,
    game_spec: str | None,
    ms: int,
    spec: str | None,
    strategy: Path | None,
    as_json: bool,
    seed: int | None,
) -> bool:
    """Return whether every position could be read."""
    answer = reserve_output() if as_json else functools.partial(print, flush=True)

    def give(state: GameState, report: Report) -> None:
        answer(json.dumps(report) if as_json else _describe(state, report))

    game = game_to_analyse(position, game_spec, spec) if position else game_spec
    analyst, all_read = Analyst(game, ms, spec, seed), True
    if strategy:
        _check_strategy_suits(analyst.game, position, strategy)
    texts = (
        itertools.chain.from_iterable(arriving_lines(sys.stdin.fileno()))
        if position is None
        else [position]
    )
    for number, text in enumerate(texts, start=1):
        try:
            state = parse_state(analyst.game, text)
        except C3DError as error:
            if position is not None:
                raise
            all_read = False
            print(f"c3d: line {number}: {error}", file=sys.stderr)
            if as_json:
                answer(json.dumps({"error": str(error)}))
            continue
        started = time.perf_counter()
        try:
            with _showing(analyst.game, can_redraw() and not as_json) as show:
                report = analyst.report(state, show)
        except Interrupted as interruption:
            give(state, interruption.report)
            raise
        give(state, report)
        if strategy:
            _write_strategy(analyst, state, report, strategy, started + ms / 1000)
    return all_read


# -- c3d review

_LEADING_MS = 500


def _summary(record: GameRecord, verdicts: list[Verdict], spec: str | None) -> list[str]:
    """Describe the deciding move and the best moves in its position, then the loser's worst."""
    game, moves = record.now.game, record.move_lines()
    lines: list[str] = []
    for ply, verdict in enumerate(verdicts):
        if verdict["deciding"]:
            leading = Analyst(game, _LEADING_MS, spec, 0).report(record.states[ply])["moves"]
            shown = (
                f"{format_move(game, x['move'])} ({leading_move_in_words(game, x)})"
                for x in leading
            )
            lines[:0] = (
                f"The deciding move: {moves[ply]}. {verdict['remark']}",
                f"The leading moves there: {', '.join(shown)}",
            )
        elif verdict["worst"]:
            lines.append(
                f"{MARKS[record.states[ply].turn]}'s worst: {moves[ply]}. {verdict['remark']}"
            )
    if not lines and record.now.value:
        return ["No move decided it: the loser had none that was better."]
    return lines


def _rows(record: GameRecord, verdicts: list[Verdict]) -> list[list[str]]:
    rows = [["move", "X's chances", "verdict", ""]]
    for line, state, verdict in zip(record.move_lines(), record.states, verdicts, strict=False):
        share = chances(state.game, state.turn * verdict["value"])
        before, after = np.sign(np.round([verdict["value"] + verdict["loss"], verdict["value"]], 3))
        sign = "??" if verdict["exact"] and before != after else "?"
        remark = f"{sign} {verdict['remark'].partition(': ')[2]}" if verdict["marked"] else ""
        rows.append([line, f"{share:.0%}", "proved" if verdict["exact"] else "estimate", remark])
    return rows


def run_review(
    path: Path, game_spec: str | None, spec: str | None, as_json: bool, seed: int
) -> None:
    answer = reserve_output() if as_json else None
    record = read_main_line(path, load_game(game_spec) if game_spec else None)
    game, verdicts = record.now.game, review_record(record, spec, np.random.default_rng(seed))
    if answer:
        answer(json.dumps(verdicts))
        return
    x, o = map(printable, record.players)
    ending = record.now.outcome if record.now.done else "The game is not finished"
    print(f"{game.title}. X is {x}, O is {o}. {ending}.")
    print(*_summary(record, verdicts, spec), "", format_table(_rows(record, verdicts)), sep="\n")
    print("\n?? is proved to change the result, and ? marks any other mistake.")
    if not all(verdict["exact"] for verdict in verdicts):
        print(
            f"The estimates are by {spec or reviewer_spec(game)}. A draw counts as chances of 50%."
        )
