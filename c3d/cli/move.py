"""`c3d move`"""

import sys

import numpy as np

from c3d.agents.specs import load_agent
from c3d.cli.terminal import reserve_output
from c3d.games.batch import Batch
from c3d.games.reading import parse_state
from c3d.utils import progress
from c3d.utils.errors import C3DError
from c3d.utils.text import arriving_lines


def run(spec: str, game: str | None, seed: int | None) -> bool:
    """Answer each line with exactly one; return whether none was an error."""
    answer = reserve_output()
    agent, rng = load_agent(spec, game), np.random.default_rng(seed)
    failures = 0
    for lines in arriving_lines(sys.stdin.fileno()):
        answers = ["error: the game is already over"] * len(lines)
        positions = {}
        for index, line in enumerate(lines):
            try:
                state = parse_state(agent.game, line)
                positions[index] = state.board, state.turn
            except C3DError as error:
                answers[index] = f"error: {error}"
        if positions:
            batch = Batch.from_boards(agent.game, *zip(*positions.values(), strict=True))
            if (live := ~batch.done).any():
                with progress.step("Thinking"):
                    moves = agent.moves(batch.observe()[live], rng)
                for index, cell in zip(np.array(list(positions))[live], moves, strict=True):
                    answers[index] = str(cell)
        failures += sum(text.startswith("error") for text in answers)
        answer("\n".join(answers))
    if failures:
        print(f"c3d: {failures} of the lines got an error in place of a move", file=sys.stderr)
    return not failures
