"""`c3d evaluate`"""

import json
from pathlib import Path
from typing import Any

import numpy as np

from c3d.agents.base import Agent, Labels
from c3d.agents.specs import load_agent
from c3d.arena.datasets import Dataset, read_dataset
from c3d.arena.mistakes import Rate, agrees_up_to_symmetry, by_stage, mistaken
from c3d.arena.solved import Solved, generate_solved, solve_positions
from c3d.cli.terminal import format_table
from c3d.game.lines import legal_cells
from c3d.game.rules import load_game
from c3d.support.errors import C3DError

_TITLES = {
    "mistakes": "mistakes, all stages",
    "winner_named": "its value names the winner, draws aside",
    "agreement": "plays the listed move, up to symmetry",
    "win_seen": "its value sees the win (above 0.5)",
}


def _rate(rate: Rate) -> dict[str, Any]:
    return vars(rate) | {"rate": rate.share, "ci95": rate.interval}


def _mistakes(agent: Agent, solved: Solved, rng: np.random.Generator) -> dict[str, Any]:
    labels = agent.label(solved.boards, rng) if len(solved.boards) else Labels(solved.best)
    wrong = mistaken(solved, labels.pick(legal_cells(agent.game, solved.boards), rng))
    report = {
        "mistakes": _rate(Rate.of(wrong)),
        "stages": [{"empty": span} | _rate(x) for span, x in by_stage(solved, wrong).items()],
        "all_moves_equal": solved.all_equal,
        "unsolved": solved.unsolved,
    }
    if labels.values is not None:
        named = np.sign(labels.values) == np.sign(solved.results)
        report["winner_named"] = _rate(Rate.of(named[solved.results != 0]))
    return report


def _on_dataset(
    agent: Agent, data: Dataset, nodes: int, rng: np.random.Generator
) -> dict[str, Any]:
    if data.moves is None:
        return _mistakes(agent, solve_positions(data.game, data.boards, nodes), rng)
    labels = agent.label(data.boards, rng)
    moves = labels.pick(legal_cells(data.game, data.boards), rng)
    same = agrees_up_to_symmetry(data.game, data.boards, moves, data.moves)
    report = {"agreement": _rate(Rate.of(same))}
    if labels.values is not None:
        report["win_seen"] = _rate(Rate.of(labels.values > 0.5))
    return report


def _describe(report: dict[str, Any]) -> str:
    rates = {
        f"mistakes, {'-'.join(map(str, dict.fromkeys(stage['empty'])))} empty cells": stage
        for stage in report.get("stages", [])
    } | {title: report[key] for key, title in _TITLES.items() if key in report}
    rows = [["", "count", "of", "rate", "95% interval"]]
    for title, x in rates.items():
        share, (low, high) = "-" if x["rate"] is None else f"{x['rate']:.1%}", x["ci95"]
        rows.append(
            [title, str(x["count"]), str(x["positions"]), share, f"{low:.1%} to {high:.1%}"]
        )
    text = f"{report['agent']} at {report['game']}, on {report['source']}\n{format_table(rows)}\n"
    if "unsolved" in report:
        text += (
            f"Left out: {report['all_moves_equal']} where every move is equal, and "
            f"{report['unsolved']} not solved within --nodes.\n"
        )
    return text


def run(
    spec: str,
    files: list[Path],
    game_spec: str | None,
    positions: int,
    empty: list[int] | None,
    nodes: int,
    as_json: bool,
    seed: int | None,
) -> None:
    rng = np.random.default_rng(seed)

    def show(agent: Agent, source: str, figures: dict[str, Any]) -> None:
        report = {"agent": spec, "game": str(agent.game), "source": source} | figures
        print(json.dumps(report) if as_json else _describe(report), flush=True)

    if files and empty:
        raise C3DError("--empty picks generated positions, so it cannot go with a file")
    for path, data in [(path, read_dataset(path)) for path in files]:
        if game_spec and load_game(game_spec) != data.game:
            raise C3DError(f"{path} holds positions of {data.game}, not {game_spec}")
        agent = load_agent(spec, data.game)
        show(agent, str(path), _on_dataset(agent, data, nodes, rng))
    if not files:
        agent = load_agent(spec, game_spec)
        # Unseeded, every agent still gets the same positions, so that their rates compare.
        solved = generate_solved(agent.game, positions, nodes, seed or 0, empty)
        show(agent, "positions from sensible play", _mistakes(agent, solved, rng))
