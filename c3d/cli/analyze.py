"""`c3d analyze`"""

import itertools
import json
import sys
import time
from typing import Any

import numpy as np

from c3d.agents.base import Agent
from c3d.agents.specs import common_game, load_agent
from c3d.cli.stdin import waiting_lines
from c3d.cli.terminal import wants_colour
from c3d.game.drawing import draw
from c3d.game.notation import MARKS, format_cell
from c3d.game.state import Moment
from c3d.solver.evaluation import POINT, score_value
from c3d.solver.solver import Analysis, Solver, result_of
from c3d.support.errors import C3DError

_LINE_SHARE = 0.1  # of the time, kept for the main line
_SHOWN_MOVES = 5


def _main_line(solver: Solver, moment: Moment, found: Analysis, ms: float) -> list[int]:
    """Best moves in turn, for as long as they are proved, or else as deep as the search went."""
    line: list[int] = []
    step, deadline = found, time.perf_counter() + ms / 1000
    while step.exact or not found.exact:
        line.append(int(step.scores.argmax()))
        moment = moment.after(line[-1])
        depth = solver.game.cells if found.exact else found.depth - len(line)
        left = 1000 * (deadline - time.perf_counter())
        if moment.done or moment.is_decided or depth < 1 or left < 1:
            break
        step = solver.analyze(moment.view, left / 2, most_depth=depth)
    return line


def _report(solver: Solver, moment: Moment, ms: float) -> dict[str, Any]:
    game = solver.game
    if moment.done:
        margin = moment.points(moment.turn) - moment.points(-moment.turn)
        return {
            "value": int(result_of(game, margin * POINT)),
            "exact": True,
            "best": [],
            "line": [],
        }
    found = solver.analyze(moment.view, ms * (1 - _LINE_SHARE))
    report: dict[str, Any] = {
        "value": int(result_of(game, found.score)),
        "exact": found.exact,
        "best": np.flatnonzero(found.scores == found.score).tolist(),
        "line": _main_line(solver, moment, found, ms * _LINE_SHARE),
    }
    if not found.exact:
        estimate = score_value(found.score) if game.first_line_wins else found.score / POINT
        value = 0 if game.first_line_wins else round(estimate)
        report |= {"value": value, "estimate": round(estimate, 2), "depth": found.depth}
    return report


def _agent_view(agent: Agent, moment: Moment, rng: np.random.Generator) -> dict[str, Any]:
    labels = agent.label(moment.view[None], rng)
    move, policy = int(labels.pick(moment.legal[None], rng)[0]), labels.policy(moment.legal)[0]
    likeliest = np.argsort(-policy, kind="stable")[: min(_SHOWN_MOVES, moment.legal.sum())]
    return {
        "move": move,
        "value": None if labels.values is None else round(float(labels.values[0]), 3),
        "policy": {int(cell): round(float(policy[cell]), 3) for cell in likeliest},
        "reason": agent.explain(moment.view, move),
    }


def _describe(moment: Moment, report: dict[str, Any]) -> str:
    game, mover, value = moment.game, MARKS[moment.turn], report["value"]

    def cells(numbers: list[int]) -> str:
        return "  ".join(format_cell(game, cell) for cell in numbers)

    lines = [draw(moment, wants_colour())]
    if moment.done:
        return f"{lines[0]}\nThe game is over. {moment.outcome}.\n"
    if report["exact"]:
        verdict = f"{MARKS[moment.turn * np.sign(value)]} wins" if value else "a draw"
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
    game = common_game([spec] if spec else [], game_spec)
    agent = load_agent(spec, game) if spec else None
    solver, rng, all_read = Solver(game), np.random.default_rng(seed), True
    texts = itertools.chain.from_iterable(waiting_lines()) if position is None else [position]
    for number, text in enumerate(texts, start=1):
        try:
            moment = Moment.parse(game, text)
        except C3DError as error:
            if position is not None:
                raise
            all_read = False
            print(f"c3d: line {number}: {error}", file=sys.stderr)
            if as_json:
                print(json.dumps({"error": str(error)}), flush=True)
            continue
        report = {"position": str(moment)} | _report(solver, moment, ms)
        if agent and not moment.done:
            report["agent"] = _agent_view(agent, moment, rng)
        print(json.dumps(report) if as_json else _describe(moment, report), flush=True)
    return all_read
