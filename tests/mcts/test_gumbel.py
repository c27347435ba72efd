"""Gumbel AlphaZero's search, with stand-ins for the network."""

import itertools

import numpy as np
import pytest
import reference
from stand_ins import Blind, Function, blind

import c3d
from c3d.agents.mcts import SelfPlayTeacher
from c3d.games.line_game import DEFAULT_GAME
from c3d.games.reading import parse_state
from c3d.jit import atomic
from c3d.mcts.best_move import read_actions
from c3d.mcts.gumbel import (
    GumbelSearch,
    Sigma,
    candidates_for,
    candidates_in_phase,
    most_lagging,
    next_phase,
)
from c3d.mcts.tree import Size, new_tree
from c3d.solvers.solver import Solver


def gumbel_search(evaluator, sims, *sigma):
    return GumbelSearch(
        evaluator, Solver(evaluator.game.require_lines()).search_rules, sims, Sigma(*sigma), 40
    )


def bare_search(evaluator, boards, sims, *sigma):
    """Without the agent's proof at the root, or any noise."""
    search = gumbel_search(evaluator, sims, *sigma)
    return search.run(boards, evaluator(boards), np.zeros(boards.shape))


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
    boards = parse_state(c3d.load_game("tictactoe"), position).view[None]
    agent = SelfPlayTeacher(blind("tictactoe"), sims)
    labels, searched = agent.label(boards, rng), bare_search(blind("tictactoe"), boards, sims)
    assert labels.moves[0] == labels.scores[0].argmax() == move
    assert searched.actions[0] == searched.logits[0].argmax() == move
    assert value is None or labels.values[0] == searched.values[0] == value


def test_enough_simulations_prove_the_true_value():
    game = c3d.load_game("tictactoe")
    boards = reference.positions(game, 6, 40) + reference.positions(game, 5, 40)
    found = bare_search(blind(game), np.array(boards, np.int8), 2000)
    assert {reference.result(game, board) for board in boards} == {-1, 0, 1}
    assert found.proved.mean() > 0.5
    for board, value, move, proved in zip(
        boards, found.values, found.actions, found.proved, strict=True
    ):
        assert reference.move_results(game, board)[move] == reference.result(game, board)
        assert not proved or value == reference.result(game, board)


def test_the_target_leans_to_the_move_that_the_values_favour():
    def evaluate(boards):  # whoever holds cell 2 is winning
        logits = np.where(np.arange(64) < 4, 0, -5) + np.where(boards == 0, 0, -1e9)
        return logits.astype(np.float32), 0.8 * boards[:, 2].astype(np.float32)

    found = bare_search(Function("connect3d", evaluate), np.zeros((1, 64), np.int8), 32)
    assert found.actions[0] == found.logits[0].argmax() == 2
    assert found.values[0] == pytest.approx(0.8)


@pytest.mark.parametrize("spec", ["connect3d", "connect4", "connect3d:gravity=true"])
@pytest.mark.parametrize(("sims", "scale"), [(1, 0), (3, 1e30), (40, 1e6)])
def test_it_stays_finite_and_legal_to_the_last_move(spec, sims, scale, rng):
    agent, batch = SelfPlayTeacher(blind(spec, scale), sims), c3d.Batch(spec, 4)
    while (live := ~batch.done).any():
        labels = agent.label(batch.observe()[live], rng)
        policy = labels.policy(batch.legal[live])
        assert policy.sum(axis=1) == pytest.approx(1)
        assert (abs(labels.values) <= 1).all()
        moves = np.zeros(4, int)
        moves[live] = labels.moves
        batch.step(moves)  # refuses an illegal one


def test_the_network_is_not_asked_twice_and_its_memory_changes_nothing():
    network, boards = Blind("connect3d", 1.0), np.zeros((1, 64), np.int8)
    teacher = SelfPlayTeacher(network.evaluator(), 50)
    first = teacher.label(boards, np.random.default_rng(0))
    assert 1 < network.asked <= 51
    network.asked = 0
    assert (teacher.label(boards, np.random.default_rng(0)).scores == first.scores).all()
    assert network.asked == 1  # the root, which may take noise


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
    game, boards = DEFAULT_GAME, np.zeros((1, 64), np.int8)
    fixed, calls = blind(game, 1.0), itertools.count()

    def evaluate(boards):
        if next(calls) == 1:
            raise KeyboardInterrupt
        return fixed(boards).logits, boards[:, 60:].sum(axis=1, dtype=np.float32) / 5

    search = gumbel_search(Function(game, evaluate), 32)
    arguments = boards, fixed(boards), np.zeros(boards.shape)
    with pytest.raises(KeyboardInterrupt):
        search.run(*arguments)
    fresh = gumbel_search(Function(game, evaluate), 32).run(*arguments)
    assert (search.run(*arguments).logits == fresh.logits).all()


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
    boards = np.zeros((1, 64), np.int8)
    search = gumbel_search(world, 32).grow(boards, world(boards), np.zeros((1, 64)))
    visits = read_actions(search.tree, search.roots["node"], 64)[0]["visits"]
    assert visits.tolist() == [2, 2, 2, 2, 4, 4, 8, 8] + [0] * 56


@pytest.mark.parametrize(("sims", "candidates"), [(1, 2), (8, 2), (32, 8), (64, 16), (800, 16)])
def test_the_number_of_candidates(sims, candidates):
    assert candidates_for(sims) == candidates


@pytest.mark.parametrize(("c_visit", "c_scale"), [(50.0, 0.4), (5.0, 1.0)])
def test_the_improved_policy_follows_the_papers_formula(c_visit, c_scale):
    logits, q = np.linspace(0, -2, 8), np.array([0.05, -0.1, 0.2, 0.15, 0.9, 0.9, 0.9, 0.9])
    world, boards = one_ply_world(logits, q), np.zeros((1, 64), np.int8)
    found = bare_search(world, boards, 16, c_visit, c_scale)

    visits = np.array([2, 2, 6, 6, 0, 0, 0, 0])  # 4 candidates twice, and the best 2 four times
    prior, visited = np.exp(logits), visits > 0
    mixed_value = (0.1 + 16 * (prior * q)[visited].sum() / prior[visited].sum()) / (1 + 16)
    completed = np.where(visited, q, mixed_value)
    expected = logits + (c_visit + 6) * c_scale * completed
    assert found.logits[0, :8] == pytest.approx(expected, abs=1e-4)
    assert (found.actions[0], found.values[0]) == (2, pytest.approx(0.2))


def test_root_gain_changes_the_move_and_leaves_the_target():
    """The second move is 1 logit less likely, and its Q-value is worth 0.6 of that."""
    world = one_ply_world(np.array([0, -1, *[-40] * 6]), np.array([0, 0.03, *[0] * 6]))
    boards, rules = np.zeros((1, 64), np.int8), Solver(DEFAULT_GAME.require_lines()).search_rules
    searches = (GumbelSearch(world, rules, 2, Sigma(), 0, gain) for gain in (1.0, 2.5))
    plain, greedy = (x.run(boards, world(boards), np.zeros(boards.shape)) for x in searches)
    assert (plain.actions[0], greedy.actions[0]) == (0, 1)
    assert greedy.logits == pytest.approx(plain.logits)


def test_a_bad_move_that_was_only_explored_hardly_lowers_its_nodes_value():
    world = one_ply_world(np.zeros(8), np.array([0.1, -0.9, *[0.1] * 6]))
    boards = np.zeros((1, 64), np.int8)
    gumbel = np.where(np.arange(64) < 2, 9.0, 0)[None]
    search = gumbel_search(world, 2).grow(boards, world(boards), gumbel)
    # The network's value for the root is 0.1 too, so the plain mean of the three would be -0.23.
    assert 0 < search.tree.nodes["value"][search.roots["node"][0]] < 0.1


@pytest.mark.parametrize("seed", range(20))
def test_below_the_root_it_picks_the_move_that_lags_the_improved_policy(seed, monkeypatch):
    monkeypatch.setattr(atomic, "load", getattr)  # it runs as plain Python here
    rng = np.random.default_rng(seed)
    prior, q = rng.dirichlet(np.ones(5)), rng.uniform(-0.1, 0.1, 5)
    prior[3:] = sorted(prior[3:], reverse=True)
    visits = np.array([*rng.integers(1, 6, 3), 0, 0])
    tree = new_tree(Size(5, 4, 5), Size(0, 0, 0))
    tree = tree._replace(nodes=tree.nodes.view(np.recarray), edges=tree.edges.view(np.recarray))
    tree.nodes[:], tree.priors[:5] = 0, prior
    tree.nodes.exact, tree.nodes.visits[1:4], tree.nodes.value[1:4] = np.nan, visits[:3], -q[:3]
    for move in range(3):  # edge 1 leads to node 1, and so on
        tree.edges[move + 1] = move + 1, move, visits[move], prior[move], 0, move, move, -1
    node = tree.nodes[4]
    node.edge, node.action_count, node.listed, node.visits, node.raw_value = (
        3,
        5,
        5,
        1 + sum(visits),
        0.02,
    )

    mean_q = (prior * q)[:3].sum() / prior[:3].sum()
    completed = np.where(visits, q, (0.02 + visits.sum() * mean_q) / (1 + visits.sum()))
    improved = prior * np.exp((50 + visits.max()) * 0.4 * completed)
    lag = improved / improved.sum() - visits / (1 + visits.sum())
    assert most_lagging(tree, node, Sigma()) == (lag.argmax() + 1) % 4


def test_gumbel_noise_samples_from_the_policy(rng):
    """With equal Q-values the search adds nothing, and the Gumbel-max trick is left."""
    logits = np.log([0.4, 0.25, 0.15, 0.1, 0.04, 0.03, 0.02, 0.01])
    world, boards = one_ply_world(logits, np.full(8, 0.1)), np.zeros((4000, 64), np.int8)
    moves = SelfPlayTeacher(world, 8).moves(boards, rng)
    assert np.bincount(moves) / len(moves) == pytest.approx(np.exp(logits), abs=0.02)
