"""Games from rules files: the preset `zero` after ten minutes, against tree searches."""

import multiprocessing
import tempfile
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pyspiel

import c3d
from benchmarks.open_spiel_games import COUNTERPARTS
from c3d.agents.base import choose_move
from c3d.games.state import GameState
from c3d.utils.machine import core_count

MINUTES, GAMES, SIMS = 10, 40, 200
# The playouts of OpenSpiel's bot for each move. The other games are played against `ROLLOUTS`.
PLAYOUTS = {"hex": 10_000, "othello": 10_000, "breakthrough": 10_000, "kalah": 10_000, "go": 2000}
ROLLOUTS = "rollouts:sims=2000"
_UCT_C, _BOT_MEMORY_MB = 2.0, 1000


def _result(name: str, spec: str, number: int) -> float:
    """Ours, from 0 to 1, in one game from the start. Both engines keep the board."""
    agent, rng = c3d.load_agent(spec, f"{name}.py"), np.random.default_rng(number)
    their_spec, our_move = COUNTERPARTS[name]
    game, our_player = pyspiel.load_game(their_spec), number % 2
    rollouts = pyspiel.RandomRolloutEvaluator(1, number)
    bot = pyspiel.MCTSBot(
        game, rollouts, _UCT_C, PLAYOUTS[name], _BOT_MEMORY_MB, True, number, False
    )
    theirs, ours = game.new_initial_state(), GameState.start(agent.game)
    while not theirs.is_terminal():
        actions = {our_move(theirs, action): action for action in theirs.legal_actions()}
        if None in actions:
            theirs.apply_action(actions[None])
            continue
        is_ours = theirs.current_player() == our_player
        move = choose_move(agent, ours, rng) if is_ours else our_move(theirs, bot.step(theirs))
        assert move is not None
        theirs.apply_action(actions[move])
        ours = ours.after(move)
    return float(theirs.returns()[our_player] + 1) / 2


def score(name: str, agent: str, games: int = GAMES) -> float:
    spec = f"{agent}:sims={SIMS}"
    if name not in PLAYOUTS:
        return c3d.play_match(spec, ROLLOUTS, games, game=f"{name}.py", seed=0).score
    with ProcessPoolExecutor(core_count(), multiprocessing.get_context("spawn")) as pool:
        playing = [pool.submit(_result, name, spec, number) for number in range(games)]
        return float(np.mean([game.result() for game in playing]))


def measure() -> dict[str, float]:
    figures = {}
    for name in (*PLAYOUTS, "checkers", "pylos"):
        with tempfile.TemporaryDirectory() as folder:
            settings = {"game": f"{name}.py", "minutes": MINUTES}
            agent = c3d.train("zero", folder, settings, progress=False).agent
            figures[f"{name}_score"] = score(name, agent)
    return figures
