"""Scoring an agent against ground truth."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from c3d.agents.base import Agent, Labels
from c3d.agents.specs import AgentOrSpec, as_agent, common_game
from c3d.arena.datasets import PositionFile, read_positions
from c3d.arena.mistakes import Rate, agrees_up_to_symmetry, by_stage, mistaken
from c3d.arena.solved import Solved, from_move_results, sample_positions, solve_positions
from c3d.games.line_game import Game, load_game
from c3d.games.lines import legal_cells
from c3d.utils import arguments, limits, progress
from c3d.utils.arrays import Array
from c3d.utils.errors import C3DError

WIN_SEEN = 0.5  # a value above this counts as seeing a win


def evaluate(
    agent: AgentOrSpec,
    file: str | os.PathLike[str] | None = None,
    *,
    game: Game | str | None = None,
    positions: int = 1000,
    empty: Sequence[int] | None = None,
    nodes: int = 200_000,
    seed: int | None = None,
) -> dict[str, Any]:
    """What `c3d evaluate --json` prints: mistakes on a file's positions, or on generated ones."""
    rng = arguments.seeded(seed)
    positions = arguments.whole("positions", positions, 1, limits.SOLVED_POSITIONS)
    nodes = arguments.whole("nodes", nodes, 1, limits.NODES)
    counts = [] if empty is None else arguments.array("empty", empty).ravel().tolist()
    empty = [arguments.whole("empty", count, 1) for count in counts]
    if file is None:
        player = as_agent(agent, common_game([agent], game))
        source = f"positions from {'sensible' if player.game.has_lines else 'random'} play"
        # Unseeded, every agent still gets the same positions, so that their rates compare.
        solved = solve_positions(
            player.game,
            sample_positions(player.game, positions, 0 if seed is None else seed, empty),
            nodes,
        )
        figures = _mistakes(player, solved, rng)
    else:
        if empty:
            raise C3DError("--empty picks generated positions, so it cannot go with a file")
        data, source = read_positions(arguments.file("file", file)), str(file)
        if game is not None and load_game(game) != data.game:
            raise C3DError(f"{file} holds positions of {data.game}, not {game}")
        player = as_agent(agent, data.game)
        if data.move_results is not None:
            solved = from_move_results(data.game, data.boards, data.move_results)
            figures = _mistakes(player, solved, rng)
        elif data.moves is None:
            figures = _mistakes(player, solve_positions(data.game, data.boards, nodes), rng)
        else:
            figures = _agreement(player, data, data.moves, rng)
    name = type(agent).__name__ if isinstance(agent, Agent) else str(agent)
    return {"agent": name, "game": str(player.game), "source": source} | figures


def _described(rate: Rate) -> dict[str, Any]:
    return vars(rate) | {"rate": rate.share, "ci95": list(rate.interval)}


def _mistakes(agent: Agent, solved: Solved, rng: np.random.Generator) -> dict[str, Any]:
    with progress.step("Asking the agent"):
        labels = agent.label(solved.boards, rng) if len(solved.boards) else Labels(solved.best)
    wrong = mistaken(solved, labels.pick(legal_cells(agent.game, solved.boards), rng))
    stages = by_stage(solved, wrong)
    figures = {
        "mistakes": _described(Rate.of(wrong)),
        "mistakes_of_all": _described(Rate(int(wrong.sum()), len(wrong) + solved.all_equal)),
        "stages": [{"empty": list(span)} | _described(rate) for span, rate in stages.items()],
        "all_moves_equal": solved.all_equal,
        "unsolved": solved.unsolved,
    }
    if labels.values is not None:
        named = np.sign(labels.values) == np.sign(solved.results)
        figures["winner_named"] = _described(Rate.of(named[solved.results != 0]))
    return figures


def _agreement(
    agent: Agent, data: PositionFile, listed: Array, rng: np.random.Generator
) -> dict[str, Any]:
    with progress.step("Asking the agent"):
        labels = agent.label(data.boards, rng)
    moves = labels.pick(legal_cells(data.game, data.boards), rng)
    same = agrees_up_to_symmetry(data.game, data.boards, moves, listed)
    figures = {"agreement": _described(Rate.of(same))}
    if labels.values is not None:
        figures["win_seen"] = _described(Rate.of(labels.values > WIN_SEEN))
    return figures
