"""`c3d analyze`"""

import itertools
import json
import sys
from typing import Any

import numpy as np

from c3d.arena.analysis import Analyst
from c3d.cli.stdin import waiting_lines
from c3d.cli.terminal import wants_colour
from c3d.game.drawing import draw
from c3d.game.notation import MARKS, format_move, split_game
from c3d.game.state import GameState
from c3d.support.errors import C3DError


def _describe(state: GameState, report: dict[str, Any]) -> str:
    game, mover, value = state.game, MARKS[state.turn], report["value"]

    def cells(numbers: list[int]) -> str:
        return "  ".join(format_move(game, cell) for cell in numbers)

    lines = [draw(state, wants_colour())]
    if state.done:
        return f"{lines[0]}\nThe game is over. {state.outcome}.\n"
    if report["exact"]:
        verdict = f"{MARKS[state.turn * np.sign(value)]} wins" if value else "a draw"
        verdict += f" by {abs(value)}" if value and not game.first_line_wins else ""
        lines.append(f"{mover} to move. Value {value:+}, proved: {verdict}.")
    else:
        estimate, depth = report["estimate"], report["depth"]
        lines.append(f"{mover} to move. Value about {estimate:+.2f} at depth {depth}, not proved.")
    lines += [f"Best moves: {cells(report['best'])}", f"Main line:  {cells(report['line'])}"]
    if view := report.get("agent"):
        reason = f": {view['reason']}" if view["reason"] else ""
        lines.append(f"The agent plays {cells([view['move']])}{reason}")
        if view["value"] is not None:
            lines.append(f"Its value:  {view['value']:+.2f}, on the scale from -1 to 1")
        shares = (f"{cells([cell])} ({share:.0%})" for cell, share in view["policy"].items())
        lines.append(f"Its policy: {'  '.join(shares)}")
    return "\n".join(lines) + "\n"


def run(
    position: str | None,
    game_spec: str | None,
    ms: int,
    spec: str | None,
    as_json: bool,
    seed: int | None,
) -> bool:
    """Return whether every position could be read."""
    game = game_spec or split_game(position or "")[0]
    analyst, all_read = Analyst(game, ms, spec, seed), True
    texts = itertools.chain.from_iterable(waiting_lines()) if position is None else [position]
    for number, text in enumerate(texts, start=1):
        try:
            state = GameState.parse(analyst.game, text)
        except C3DError as error:
            if position is not None:
                raise
            all_read = False
            print(f"c3d: line {number}: {error}", file=sys.stderr)
            if as_json:
                print(json.dumps({"error": str(error)}), flush=True)
            continue
        report = analyst.report(state)
        print(json.dumps(report) if as_json else _describe(state, report), flush=True)
    return all_read
