"""The tree search with stand-ins for the network, so that the search alone is on trial."""

import itertools

import numpy as np
import pytest
import reference
import torch

import c3d
from c3d.agents.neural import NeuralAgent
from c3d.agents.searching import SearchingAgent
from c3d.agents.swindle import stubborn_move
from c3d.game.state import Moment
from c3d.mcts.search import TreeSearch
from c3d.solver.solver import Solver


class Blind(c3d.Network):
    """Fixed logits of the given size, and a value of 0."""

    def __init__(self, game, scale=0.0):
        super().__init__(c3d.load_game(game))
        self.logits = scale * torch.linspace(-1, 1, self.game.cells)
        self.asked = 0

    def heads(self, board, noise):
        self.asked += len(board)
        return self.logits.expand(len(board), -1), torch.zeros(len(board))


def bare_search(game, boards, sims, evaluate=None):
    """Without the agent's proof at the root."""
    evaluate = evaluate or NeuralAgent(Blind(game)).evaluate
    search = TreeSearch(Solver(c3d.load_game(game)), evaluate)
    return search.run(boards, *evaluate(boards), np.zeros(boards.shape), sims)


@pytest.mark.parametrize("sims", [1, 16])
@pytest.mark.parametrize(
    ("position", "move", "value"),
    [
        ("XX-OO----.0", 2, 1),
        ("XX-OO---X.1", 5, 1),
        ("X--OO---X.0", 5, None),
        ("XX--O----.1", 2, None),
    ],
)
def test_both_colours_take_wins_and_block(position, move, value, sims, rng):
    boards = Moment.parse(c3d.load_game("tictactoe"), position).view[None]
    agent = SearchingAgent(Blind("tictactoe"), sims, explore=True)
    for found in (agent.label(boards, rng), bare_search("tictactoe", boards, sims)):
        assert found.moves[0] == found.scores[0].argmax() == move
        assert value is None or found.values[0] == value


def test_enough_simulations_prove_the_true_value():
    game = c3d.load_game("tictactoe")
    boards = reference.positions(game, 6, 40) + reference.positions(game, 5, 40)
    found = bare_search(game, np.array(boards, np.int8), 2000)
    assert {reference.result(game, board) for board in boards} == {-1, 0, 1}
    assert found.proved.mean() > 0.5
    for board, value, move, proved in zip(
        boards, found.values, found.moves, found.proved, strict=True
    ):
        assert reference.move_results(game, board)[move] == reference.result(game, board)
        assert not proved or value == reference.result(game, board)


def test_a_points_game_is_valued_by_its_exact_margin(rng):
    game = c3d.Game()
    boards = reference.positions(game, 6, 10)
    labels = SearchingAgent(Blind(game), 32).label(np.array(boards, np.int8), rng)
    margins = np.array([reference.result(game, board) for board in boards])
    assert labels.values == pytest.approx(margins / (abs(margins) + 1))
    for board, move, margin in zip(boards, labels.moves, margins, strict=True):
        assert reference.move_results(game, board)[move] == margin


def test_the_target_leans_to_the_move_that_the_values_favour():
    def evaluate(boards):  # whoever holds cell 2 is winning
        logits = np.where(np.arange(64) < 4, 0, -5) + np.where(boards == 0, 0, -1e9)
        return logits.astype(np.float32), 0.8 * boards[:, 2].astype(np.float32)

    found = bare_search("connect3d", np.zeros((1, 64), np.int8), 32, evaluate)
    assert found.moves[0] == found.scores[0].argmax() == 2
    assert found.values[0] == pytest.approx(0.8)


@pytest.mark.parametrize("spec", ["connect3d", "connect4", "connect3d:gravity=true"])
@pytest.mark.parametrize(("sims", "scale"), [(1, 0), (3, 1e30), (40, 1e6)])
def test_it_stays_finite_and_legal_to_the_last_move(spec, sims, scale, rng):
    agent, batch = SearchingAgent(Blind(spec, scale), sims, explore=True), c3d.Batch(spec, 4)
    while (live := ~batch.done).any():
        labels = agent.label(batch.observe()[live], rng)
        policy = labels.policy(batch.legal[live])
        assert policy.sum(axis=1) == pytest.approx(1)
        assert (abs(labels.values) <= 1).all()
        moves = np.zeros(4, int)
        moves[live] = labels.moves
        batch.step(moves)  # refuses an illegal one


def test_the_network_is_not_asked_twice(rng):
    network, boards = Blind("connect3d"), np.zeros((1, 64), np.int8)
    agent = SearchingAgent(network, 50)
    first = agent.label(boards, rng)
    assert 1 < network.asked <= 51
    network.asked = 0
    assert (agent.label(boards, rng).scores == first.scores).all()
    assert network.asked == 1  # the root, which takes fresh noise


def test_games_that_reach_one_position_share_the_question_and_the_answer():
    def search(games):
        network = Blind("connect4", 1.0)
        boards = np.zeros((games, 42), np.int8)
        found = bare_search("connect4", boards, 32, NeuralAgent(network).evaluate)
        return found.scores, network.asked - games  # less the roots

    (one, asked_for_one), (five, asked_for_five) = search(1), search(5)
    assert asked_for_five == asked_for_one > 0
    assert (five == one).all()


def test_a_search_that_was_cut_off_leaves_nothing_behind():
    game, boards = c3d.Game(), np.zeros((1, 64), np.int8)
    blind, calls = NeuralAgent(Blind(game, 1.0)).evaluate, itertools.count()

    def evaluate(boards):
        if next(calls) == 1:
            raise KeyboardInterrupt
        return blind(boards)[0], boards[:, 60:].sum(axis=1, dtype=np.float32) / 5

    search = TreeSearch(Solver(game), evaluate)
    arguments = boards, *blind(boards), np.zeros(boards.shape), 32
    with pytest.raises(KeyboardInterrupt):
        search.run(*arguments)
    fresh = TreeSearch(Solver(game), evaluate).run(*arguments)
    assert (search.run(*arguments).scores == fresh.scores).all()


def test_in_a_lost_position_it_still_stops_the_fork_and_keeps_its_threats():
    game = c3d.load_game("qubic")
    board = reference.place(game, [61, 62, 27, 37], [1, 2, 4, 8])[0]
    tempting = np.isin(np.arange(64), [60, 63]) * 9.0  # its own forcing moves
    assert stubborn_move(Solver(game), board, tempting) in (0, 3, 12)


def test_a_timed_search_takes_wins_and_plays_on(rng):
    game = c3d.load_game("qubic")
    boards = np.concatenate(
        [reference.place(game, [0, 1, 2], [9, 20, 40]), reference.place(game, [0])]
    )
    moves = SearchingAgent(Blind(game), ms=5).moves(boards, rng)
    assert moves[0] == 3
    assert moves[1] != 0
