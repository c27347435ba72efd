"""`c3d move` and `c3d brain`: answering another program, line by line."""

import queue
import sys
import threading
import time
from contextlib import suppress

import numpy as np
import psutil

from c3d.agents.base import Agent
from c3d.agents.factory import load_agent, network_file
from c3d.agents.spec import AgentSpec
from c3d.cli.terminal import reserve_output
from c3d.games.batch import Batch
from c3d.games.line_game import PRESETS
from c3d.games.reading import parse_state
from c3d.interop.gomocup import Brain
from c3d.utils import progress, stopping
from c3d.utils.errors import C3DError
from c3d.utils.files import arriving_lines


def _whole_moves(agent: Agent, batch: Batch, rng: np.random.Generator) -> list[list[int]]:
    """The parts of the agent's move in each game; none in a finished one."""
    layout, moves = agent.game.layout, [list[int]() for _ in range(len(batch))]
    rows = np.flatnonzero(~batch.done)
    positions = batch.positions(rows)
    while len(rows):
        actions = agent.pick_actions(positions, rng).tolist()
        for row, action in zip(rows, actions, strict=True):
            moves[row] += [action] * (action != layout.end_of_move)
        boards = np.array(
            [agent.game.after(*x)[0] for x in zip(positions.boards, actions, strict=True)]
        )
        goes_on = layout.is_mid_move(boards)
        rows, positions = rows[goes_on], agent.game.positions(boards[goes_on])
    return moves


def run_move(spec: str, game: str | None, seed: int | None) -> bool:
    """Answer each line of input with exactly one line. Return True if there were no errors."""
    answer = reserve_output()
    agent, rng = load_agent(spec, game), np.random.default_rng(seed)
    failures = 0
    for lines in arriving_lines(sys.stdin.fileno()):
        answers = ["error: the game is already over"] * len(lines)
        positions = {}
        for index, line in enumerate(lines):
            try:
                state = parse_state(agent.game, line)
                positions[index] = state.position, state.turn
            except C3DError as error:
                answers[index] = f"error: {error}"
        if positions:
            batch = Batch.from_boards(agent.game, *zip(*positions.values(), strict=True))
            with progress.step("Thinking"):
                for index, parts in zip(positions, _whole_moves(agent, batch, rng), strict=True):
                    answers[index] = " ".join(map(str, parts)) or answers[index]
        failures += sum(text.startswith("error") for text in answers)
        answer("\n".join(answers))
    if failures:
        print(f"c3d: {failures} of the lines got an error in place of a move", file=sys.stderr)
    return not failures


# -- c3d brain

# Input that is read this soon after the reader starts was sent while the process was starting up.
# The manager's clock was already running, so such input is dated from the process's launch.
_ALREADY_WAITING_SECONDS = 0.02


class _Commands:
    """The manager's lines, read in a thread of their own so that END can stop a search."""

    def __init__(self) -> None:
        self.ended = threading.Event()
        # Each item is the lines that arrived together, with their time. None ends the input.
        self.arrivals: queue.SimpleQueue[tuple[list[str], float] | None] = queue.SimpleQueue()
        threading.Thread(target=self._read, args=(sys.stdin.fileno(),), daemon=True).start()

    def _read(self, descriptor: int) -> None:
        started = time.perf_counter()
        launched = started - (time.time() - psutil.Process().create_time())
        try:
            for lines in arriving_lines(descriptor):
                now = time.perf_counter()
                # END stops a search only if no other lines are queued before it. So a script that
                # is piped in whole, and finishes with END, still gets all its answers.
                if lines[0].strip().upper() == "END" and self.arrivals.empty():
                    self.ended.set()
                self.arrivals.put(
                    (lines, launched if now - started < _ALREADY_WAITING_SECONDS else now)
                )
        finally:
            self.arrivals.put(None)


def run_brain(text: str, seed: int | None) -> None:
    answer, commands = reserve_output(), _Commands()
    spec = AgentSpec.parse(text)
    if spec.is_network:
        network_file(spec, PRESETS["gomoku"])  # a wrong agent is reported now, not in a match
    brain = Brain(spec, np.random.default_rng(seed))
    with suppress(stopping.Stopped), stopping.stop_on(commands.ended):
        while arrival := commands.arrivals.get():
            for line in arrival[0]:
                reply = brain.answer(line, sent_at=arrival[1])
                if brain.has_ended or commands.ended.is_set():
                    return
                if reply is not None:
                    answer(reply)
