"""Games from rules files: the preset `zero` after ten minutes, against OpenSpiel's MCTS bot."""

import multiprocessing
import tempfile
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pyspiel

import c3d
from c3d.utils.machine import core_count

MINUTES = 10
GAMES = {"hex": "hex(board_size=7)", "othello": "othello"}
# Our agent's options, the bot's playouts, and the games. The bot takes minutes over a long one.
MATCHES = {"search": ("sims=200", 10_000, 20), "no_search": ("sims=0", 1000, 100)}
_UCT_C, _BOT_MEMORY_MB = 2.0, 1000


def _result(name: str, spec: str, playouts: int, number: int) -> float:
    """Ours, from 0 to 1, in one game. Both engines keep the board, and must agree on its end."""
    agent, rng = c3d.load_agent(spec, f"{name}.py"), np.random.default_rng(number)
    game, our_player = pyspiel.load_game(GAMES[name]), number % 2
    rollouts = pyspiel.RandomRolloutEvaluator(1, number)
    bot = pyspiel.MCTSBot(game, rollouts, _UCT_C, playouts, _BOT_MEMORY_MB, True, number, False)
    state, batch = game.new_initial_state(), c3d.Batch(agent.game, 1)
    while not state.is_terminal():
        if state.legal_actions() == [agent.game.cells]:  # a pass, which is no move of ours
            state.apply_action(agent.game.cells)
            continue
        is_ours = state.current_player() == our_player
        move = int(agent.moves(batch.observe(), rng)[0]) if is_ours else bot.step(state)
        state.apply_action(move)
        batch.step([move])
    assert batch.values()[0] == state.returns()[0]
    return float(state.returns()[our_player] + 1) / 2


def against_the_bot(name: str, agent: str, match: str) -> float:
    options, playouts, games = MATCHES[match]
    with ProcessPoolExecutor(core_count(), multiprocessing.get_context("spawn")) as pool:
        playing = [
            pool.submit(_result, name, f"{agent}:{options}", playouts, i) for i in range(games)
        ]
        return float(np.mean([game.result() for game in playing]))


def measure() -> dict[str, float]:
    figures = {}
    for name in GAMES:
        with tempfile.TemporaryDirectory() as folder:
            settings = {"game": f"{name}.py", "minutes": MINUTES}
            agent = c3d.train("zero", folder, settings, progress=False).agent
            for match in MATCHES:
                figures[f"{name}_{match}_vs_open_spiel"] = against_the_bot(name, agent, match)
    return figures
