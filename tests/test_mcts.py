"""The tree search with stand-ins for the network, so that the search alone is on trial."""

import itertools

import numpy as np
import pytest
import reference
import torch

import c3d
from c3d.agents.searching import SearchingAgent
from c3d.agents.swindle import swindle_move
from c3d.game.state import GameState
from c3d.mcts.halving import candidates_in_phase, next_phase
from c3d.mcts.parameters import SearchParameters
from c3d.mcts.search import TreeSearch
from c3d.mcts.selection import select_move
from c3d.mcts.tree import EDGE, NODE
from c3d.nets.evaluator import Evaluator, Prediction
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


class Function(Evaluator):
    def __init__(self, game, function):
        super().__init__(c3d.load_game(game), 1)
        self.function = function

    def _predict(self, boards, noise):
        return Prediction(*self.function(boards))


def blind(game, scale=0.0):
    return Blind(game, scale).evaluator()


def tree_search(evaluator):
    return TreeSearch(evaluator, Solver(evaluator.game).prover)


def bare_search(evaluator, boards, sims):
    """Without the agent's proof at the root."""
    arguments = boards, evaluator(boards), np.zeros(boards.shape), SearchParameters(sims)
    return tree_search(evaluator).run(*arguments)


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
    boards = GameState.parse(c3d.load_game("tictactoe"), position).view[None]
    agent = SearchingAgent(blind("tictactoe"), sims, explore=True)
    labels, searched = agent.label(boards, rng), bare_search(blind("tictactoe"), boards, sims)
    for found, logits in ((labels, labels.scores), (searched, searched.logits)):
        assert found.moves[0] == logits[0].argmax() == move
        assert value is None or found.values[0] == value


def test_enough_simulations_prove_the_true_value():
    game = c3d.load_game("tictactoe")
    boards = reference.positions(game, 6, 40) + reference.positions(game, 5, 40)
    found = bare_search(blind(game), np.array(boards, np.int8), 2000)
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
    labels = SearchingAgent(blind(game), 32).label(np.array(boards, np.int8), rng)
    margins = np.array([reference.result(game, board) for board in boards])
    assert labels.values == pytest.approx(margins / (abs(margins) + 1))
    for board, move, margin in zip(boards, labels.moves, margins, strict=True):
        assert reference.move_results(game, board)[move] == margin


def test_the_target_leans_to_the_move_that_the_values_favour():
    def evaluate(boards):  # whoever holds cell 2 is winning
        logits = np.where(np.arange(64) < 4, 0, -5) + np.where(boards == 0, 0, -1e9)
        return logits.astype(np.float32), 0.8 * boards[:, 2].astype(np.float32)

    found = bare_search(Function("connect3d", evaluate), np.zeros((1, 64), np.int8), 32)
    assert found.moves[0] == found.logits[0].argmax() == 2
    assert found.values[0] == pytest.approx(0.8)


@pytest.mark.parametrize("spec", ["connect3d", "connect4", "connect3d:gravity=true"])
@pytest.mark.parametrize(("sims", "scale"), [(1, 0), (3, 1e30), (40, 1e6)])
def test_it_stays_finite_and_legal_to_the_last_move(spec, sims, scale, rng):
    agent, batch = SearchingAgent(blind(spec, scale), sims, explore=True), c3d.Batch(spec, 4)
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
    agent = SearchingAgent(network.evaluator(), 50)
    first = agent.label(boards, rng)
    assert 1 < network.asked <= 51
    network.asked = 0
    assert (agent.label(boards, rng).scores == first.scores).all()
    assert network.asked == 1  # the root, which takes fresh noise


def test_games_that_reach_one_position_share_the_question_and_the_answer():
    def search(games):
        network = Blind("connect4", 1.0)
        boards = np.zeros((games, 42), np.int8)
        found = bare_search(network.evaluator(), boards, 32)
        return found.logits, network.asked - games  # less the roots

    (one, asked_for_one), (five, asked_for_five) = search(1), search(5)
    assert asked_for_five == asked_for_one > 0
    assert (five == one).all()


def test_a_search_that_was_cut_off_leaves_nothing_behind():
    game, boards = c3d.Game(), np.zeros((1, 64), np.int8)
    fixed, calls = blind(game, 1.0), itertools.count()

    def evaluate(boards):
        if next(calls) == 1:
            raise KeyboardInterrupt
        return fixed(boards).logits, boards[:, 60:].sum(axis=1, dtype=np.float32) / 5

    search = tree_search(Function(game, evaluate))
    arguments = boards, fixed(boards), np.zeros(boards.shape), SearchParameters(32)
    with pytest.raises(KeyboardInterrupt):
        search.run(*arguments)
    fresh = tree_search(Function(game, evaluate)).run(*arguments)
    assert (search.run(*arguments).logits == fresh.logits).all()


def test_in_a_lost_position_it_still_stops_the_fork_and_keeps_its_threats():
    game = c3d.load_game("qubic")
    board = reference.place(game, [61, 62, 27, 37], [1, 2, 4, 8])[0]
    tempting = np.isin(np.arange(64), [60, 63]) * 9.0  # its own forcing moves
    assert swindle_move(Solver(game), board, tempting) in (0, 3, 12)


def test_a_timed_search_takes_wins_and_plays_on(rng):
    game = c3d.load_game("qubic")
    boards = np.concatenate(
        [reference.place(game, [0, 1, 2], [9, 20, 40]), reference.place(game, [0])]
    )
    moves = SearchingAgent(blind(game), ms=5).moves(boards, rng)
    assert moves[0] == 3
    assert moves[1] != 0


def one_ply_world(logits, q_values):
    """Connect3D in which the first stone alone decides the value, so every Q-value is known.

    It goes on one of the first 8 cells, and no later stone does.
    """

    def evaluate(boards):
        first = np.where(np.arange(64) < 8, np.resize(logits, 64), -45)
        later = np.where(np.arange(64) < 8, -1e9, 0)
        chosen = np.where(boards.any(axis=1, keepdims=True), later, first)
        values = np.where(boards.any(axis=1), boards[:, :8] @ q_values, 0.1)
        return np.where(boards == 0, chosen, -1e9).astype("f4"), values.astype("f4")

    return Function("connect3d", evaluate)


def root_visits(evaluator, parameters):
    boards = np.zeros((1, 64), np.int8)
    trees = tree_search(evaluator).grow(boards, evaluator(boards), np.zeros((1, 64)), parameters)
    nodes, visits = trees.nodes[0, 1 : trees.roots["nodes_used"][0]], np.zeros(64, int)
    children = nodes[nodes["parent"] == 0]
    visits[children["move"]] = children["visits"]
    return visits


@pytest.mark.parametrize(
    ("candidates", "sims", "widths"),
    [
        (8, 24, [8, 4, 4, 2, 2, 2, 2]),  # three phases of 8, as in the paper
        (4, 16, [4, 4, 2, 2, 2, 2]),
        (5, 15, [5, 3, 3, 2, 2]),  # halves round up
        (2, 6, [2, 2, 2]),
    ],
)
def test_the_halving_schedule(candidates, sims, widths):
    found, phase = [], 0
    while sum(found) < sims:
        phase = next_phase(candidates, phase, sum(found) / sims)
        found.append(candidates_in_phase(candidates, phase))
    assert found == widths


def test_halving_gives_its_visits_to_the_best_moves():
    world = one_ply_world(np.zeros(8), np.linspace(-0.4, 0.3, 8))
    visits = root_visits(world, SearchParameters(24, simulations_per_candidate=3))
    assert visits.tolist() == [1, 1, 1, 1, 3, 3, 7, 7] + [0] * 56


@pytest.mark.parametrize(("sims", "candidates"), [(1, 2), (8, 2), (32, 8), (64, 16), (800, 16)])
def test_the_number_of_candidates(sims, candidates):
    assert SearchParameters(sims).candidates == candidates


@pytest.mark.parametrize(("c_visit", "c_scale"), [(50.0, 0.4), (5.0, 1.0)])
def test_the_improved_policy_follows_the_papers_formula(c_visit, c_scale):
    logits, q = np.linspace(0, -2, 8), np.array([0.05, -0.1, 0.2, 0.15, 0.9, 0.9, 0.9, 0.9])
    world, boards = one_ply_world(logits, q), np.zeros((1, 64), np.int8)
    parameters = SearchParameters(16, c_visit, c_scale)
    found = tree_search(world).run(boards, world(boards), np.zeros((1, 64)), parameters)

    visits = np.array([2, 2, 6, 6, 0, 0, 0, 0])  # 4 candidates twice, and the best 2 four times
    prior, visited = np.exp(logits), visits > 0
    mixed_value = (0.1 + 16 * (prior * q)[visited].sum() / prior[visited].sum()) / (1 + 16)
    completed = np.where(visited, q, mixed_value)
    expected = logits + (c_visit + 6) * c_scale * completed
    assert found.logits[0, :8] == pytest.approx(expected, abs=1e-4)
    assert (found.moves[0], found.values[0]) == (2, pytest.approx(0.2))


@pytest.mark.parametrize("seed", range(20))
def test_below_the_root_it_picks_the_move_that_lags_the_improved_policy(seed):
    rng = np.random.default_rng(seed)
    prior, q = rng.dirichlet(np.ones(5)), rng.uniform(-0.1, 0.1, 5)
    visits = np.array([*rng.integers(1, 6, 3), 0, 0])
    nodes, edges = np.zeros(4, NODE), np.zeros((4, 5), EDGE)
    nodes[0] = 0, 1, 0, 0, 2, 1 + visits.sum(), 1, 0.02, 0, False
    for move in range(3):
        nodes[move + 1] = 0, 0, (move + 2) % 4, move, 0, visits[move], prior[move], 0, -q[move], 0
    edges[0, :2] = [(3, prior[3]), (4, prior[4])]

    mean_q = (prior * q)[:3].sum() / prior[:3].sum()
    completed = np.where(visits, q, (0.02 + visits.sum() * mean_q) / (1 + visits.sum()))
    improved = prior * np.exp((50 + visits.max()) * 0.4 * completed)
    lag = improved / improved.sum() - visits / (1 + visits.sum())
    records = nodes.view(np.recarray), edges.view(np.recarray)
    assert select_move(*records, 0, SearchParameters(32)) == lag.argmax()


def test_gumbel_noise_samples_from_the_policy(rng):
    """With equal Q-values the search adds nothing, and the Gumbel-max trick is left."""
    logits = np.log([0.4, 0.25, 0.15, 0.1, 0.04, 0.03, 0.02, 0.01])
    world, boards = one_ply_world(logits, np.full(8, 0.1)), np.zeros((4000, 64), np.int8)
    moves = SearchingAgent(world, 8, explore=True).moves(boards, rng)
    assert np.bincount(moves) / len(moves) == pytest.approx(np.exp(logits), abs=0.02)
    assert not SearchingAgent(world, 8).moves(boards[:50], rng).any()
