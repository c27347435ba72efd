"""Scoring an agent against solved positions: how often its move worsens the exact result."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from c3d.agents.base import Agent, Labels
from c3d.agents.factory import AgentOrSpec, as_agent, common_game
from c3d.arena.intervals import Z_95
from c3d.arena.solved_positions import (
    PositionFile,
    Solved,
    empty_cells,
    from_move_results,
    read_positions,
    sample_positions,
    solve_positions,
)
from c3d.games.base import Game
from c3d.games.specs import load_game
from c3d.utils import arguments, limits, progress
from c3d.utils.arrays import Array
from c3d.utils.errors import C3DError

# Mistakes are also reported by stage of the game. A stage spans this many counts of empty cells.
_STAGE_CELLS = 4


@dataclass(frozen=True)
class Rate:
    count: int
    positions: int

    @property
    def share(self) -> float | None:
        return self.count / self.positions if self.positions else None

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's 95% interval, which stays sensible when the count is 0."""
        n, z = self.positions, Z_95
        spread = z * math.sqrt(self.count * (n - self.count) / max(n, 1) + z * z / 4)
        middle = self.count + z * z / 2
        return max(0, (middle - spread) / (n + z * z)), min(1, (middle + spread) / (n + z * z))

    @classmethod
    def of(cls, flags: Array) -> "Rate":
        return cls(int(flags.sum()), len(flags))


def mistaken(
    agent: Agent, solved: Solved, actions: Array, nodes: int, rng: np.random.Generator
) -> Array:
    """`[N]` whether the agent's move in each position worsens the exact result.

    `actions` holds the first action of each move. If a move has more parts, the agent is asked for
    each of them, and each is checked by the solver.
    """
    game, wrong = agent.game, ~solved.best[np.arange(len(actions)), actions]
    for row in np.flatnonzero(~wrong) if game.layout.parts > 1 else ():
        board, _ = game.after(solved.positions.boards[row], actions[row])
        while game.layout.is_mid_move(board) and not wrong[row]:
            (action,) = agent.pick_actions(game.positions(board[None]), rng)
            # `best` has no rows if all actions are equally good, or if the position could not be
            # solved. Neither case counts as a mistake.
            wrong[row] = not solve_positions(game, board[None], nodes).best[:, action].all()
            board, _ = game.after(board, action)
    return np.asarray(wrong)


def by_stage(game: Game, solved: Solved, wrong: Array) -> dict[tuple[int, int], Rate]:
    """Mistake rates by the range of empty cells, earliest in the game first."""
    empties = empty_cells(game, solved.positions.boards)
    stages = (empties - 1) // _STAGE_CELLS
    found = {}
    for stage in np.unique(stages)[::-1]:
        inside = stages == stage
        found[int(empties[inside].min()), int(empties[inside].max())] = Rate.of(wrong[inside])
    return found


def agrees_up_to_symmetry(game: Game, boards: Array, moves: Array, listed: Array) -> Array:
    """`[N]` whether each move is the listed one, or equivalent to it by a symmetry of the board."""
    group = game.symmetries.entries
    return np.array(
        [
            move in group[(board[group] == board).all(axis=1), wanted]
            for board, move, wanted in zip(boards, moves, listed, strict=True)
        ]
    )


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
        source = f"positions from {'sensible' if player.game.line_rules else 'random'} play"
        # With no seed, every agent gets the same positions, so that their rates can be compared.
        solved = solve_positions(
            player.game,
            sample_positions(player.game, positions, 0 if seed is None else seed, empty),
            nodes,
        )
        figures = _mistakes(player, solved, nodes, rng)
    else:
        if empty:
            raise C3DError("--empty picks generated positions, so it cannot go with a file")
        data, source = read_positions(arguments.file("file", file)), str(file)
        if game is not None and load_game(game) != data.game:
            raise C3DError(f"{file} holds positions of {data.game}, not {game}")
        player = as_agent(agent, data.game)
        if data.move_results is not None:
            solved = from_move_results(data.game, data.boards, data.move_results)
            figures = _mistakes(player, solved, nodes, rng)
        elif data.moves is None:
            figures = _mistakes(player, solve_positions(data.game, data.boards, nodes), nodes, rng)
        else:
            figures = _agreement(player, data, data.moves, rng)
    name = type(agent).__name__ if isinstance(agent, Agent) else str(agent)
    return {"agent": name, "game": str(player.game), "source": source} | figures


def _described(rate: Rate) -> dict[str, Any]:
    return vars(rate) | {"rate": rate.share, "ci95": list(rate.interval)}


def _mistakes(agent: Agent, solved: Solved, nodes: int, rng: np.random.Generator) -> dict[str, Any]:
    with progress.step("Asking the agent"):
        positions = solved.positions
        labels = agent.label_positions(positions, rng) if len(positions) else Labels(solved.best)
    wrong = mistaken(agent, solved, labels.pick(positions.legal, rng), nodes, rng)
    stages = by_stage(agent.game, solved, wrong)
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
        positions = data.game.positions(data.boards)
        labels = agent.label_positions(positions, rng)
    moves = labels.pick(positions.legal, rng)
    same = agrees_up_to_symmetry(data.game, data.boards, moves, listed)
    figures = {"agreement": _described(Rate.of(same))}
    if labels.values is not None:
        figures["win_seen"] = _described(Rate.of(labels.values > WIN_SEEN))
    return figures
