"""How early in a game `c3d.analyze` can prove the result, going back from its end on a clock.

The game is the longest of a few that the shipped agent plays against itself, so it is a level one.
"""

import argparse
import time

import numpy as np

import c3d
from c3d.arena.openings import random_openings
from c3d.games.layout import Layout
from c3d.games.notation import format_view

_GAMES, _RANDOM_MOVES = 10, 2
_STEP = 2  # stones, so that the same side is always to move


def level_game(name: str) -> list[str]:
    """Its positions, from the end of its random opening."""
    agent, rng = c3d.load_agent(f"{name}:sims=32"), np.random.default_rng(0)
    batch = random_openings(agent.game, _GAMES, _RANDOM_MOVES, rng)
    games: list[list[str]] = [[] for _ in range(_GAMES)]
    while len(live := np.flatnonzero(~batch.done)):
        boards, moves = batch.observe()[live], np.zeros(_GAMES, int)
        for number, board in zip(live, boards, strict=True):
            games[number].append(format_view(Layout(len(board)), board))
        moves[live] = agent.moves(boards, rng)
        batch.step(moves)
    return max(games, key=len)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("game", help="one that has a shipped agent")
    parser.add_argument("--minutes", type=float, default=60, help="for all the positions together")
    arguments = parser.parse_args()
    positions = list(enumerate(level_game(arguments.game), _RANDOM_MOVES))[::_STEP]
    deadline = time.perf_counter() + 60 * arguments.minutes
    for stones, position in reversed(positions):
        start = time.perf_counter()
        report = c3d.analyze(position, arguments.game, ms=max(1000 * (deadline - start), 1))
        outcome = f"result {report['value']}" if report["exact"] else "not proved"
        print(f"{stones} stones: {outcome}, {time.perf_counter() - start:.1f} s", flush=True)
        if not report["exact"]:
            break


if __name__ == "__main__":
    main()
