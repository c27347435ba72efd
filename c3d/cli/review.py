"""`c3d review`"""

import json
from pathlib import Path
from typing import Any

import numpy as np

from c3d.agents.levels import reviewer_spec
from c3d.arena.review import MARKED_LOSS, review_record
from c3d.cli.terminal import format_table, printable, reserve_output
from c3d.game.notation import format_move
from c3d.game.record import read_record
from c3d.game.rules import Game, load_game
from c3d.game.values import value_margin


def _in_words(game: Game, value: float) -> str:
    """An exact value as a result."""
    if not round(value, 3):
        return "a draw"
    margin = f" by {abs(round(value_margin(value)))}" if game.counts_points else ""
    return f"a {'win' if value > 0 else 'loss'}{margin}"


def _remark(game: Game, verdict: dict[str, Any]) -> str:
    if not verdict["marked"]:
        return ""
    better, kept = f"better was {format_move(game, verdict['best'])}", verdict["value"]
    if not verdict["exact"]:
        return f"? {better}, by about {verdict['loss']:.2f}"
    before, after = _in_words(game, kept + verdict["loss"]), _in_words(game, kept)
    return f"?? it turns {before} into {after}; {better}"


def run(path: Path, game_spec: str | None, spec: str | None, as_json: bool, seed: int) -> None:
    answer = reserve_output() if as_json else None
    record = read_record(path, load_game(game_spec) if game_spec else None)
    game, verdicts = record.now.game, review_record(record, spec, np.random.default_rng(seed))
    if answer:
        answer(json.dumps(verdicts))
        return
    x, o = map(printable, record.players)
    print(f"{game.title}. X is {x}, O is {o}.\n")
    rows = [["move", "value for X", "verdict", ""]]
    for line, state, verdict in zip(record.move_lines(), record.states, verdicts, strict=False):
        value = f"{round(state.turn * verdict['value'], 2) + 0.0:+.2f}"
        rows.append(
            [line, value, "proved" if verdict["exact"] else "estimate", _remark(game, verdict)]
        )
    print(format_table(rows))
    print(f"\n{record.now.outcome}." if record.now.done else "\nThe game is not finished.")
    marked = [verdict["exact"] for verdict in verdicts if verdict["marked"]]
    print(f"Moves that are proved to change the result (??): {sum(marked)}.")
    if not all(verdict["exact"] for verdict in verdicts):
        print(
            f"Moves that lose {MARKED_LOSS} or more, as {spec or reviewer_spec(game)} estimates "
            f"(?): {len(marked) - sum(marked)}."
        )
