"""Among moves of equal result, agents win soonest, lose latest, and block something."""

import copy
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import reference

import c3d
from c3d.games.line_game import DEFAULT_GAME
from c3d.games.reading import parse_state
from c3d.training.datasets import label_all_positions

TICTACTOE = c3d.load_game("tictactoe")


def variants_of(game, position):
    return parse_state(c3d.load_game(game), position).view[None]


@pytest.mark.parametrize("spec", ["minimax", "minimax:depth=1", "minimax:depth=2", "minimax:ms=50"])
def test_it_blocks_although_the_block_loses_as_soon(spec, rng):
    boards = variants_of("connect4", "----------------------O-----OXXX---OOOX-XX.1")
    assert set(c3d.load_agent(spec, "connect4").moves(boards.repeat(20, axis=0), rng)) == {39}


@pytest.mark.parametrize(
    "spec", ["minimax", "minimax:ms=20", "qubic:sims=1", "qubic:sims=32", "qubic:ms=20"]
)
def test_facing_two_threats_it_blocks_one(spec, rng):
    game = c3d.load_game("qubic")
    boards = reference.place(game, [21, 27, 38, 45], [0, 1, 2, 4, 8]).repeat(20, axis=0)
    agent = c3d.load_agent(spec, game)
    labels = agent.label(boards, rng)
    assert {*agent.moves(boards, rng), *labels.scores.argmax(axis=1)} <= {3, 12}


def test_in_a_points_game_it_blocks_where_the_margin_is_the_same(rng):
    game, blocks = DEFAULT_GAME, 0
    agents = [c3d.load_agent(spec) for spec in ("minimax", "connect3d:sims=32")]
    for board in reference.positions(game, 5, 60):
        results = reference.move_results(game, board)
        best = {cell for cell in results if results[cell] == max(results.values())}
        if (wanted := reference.most_urgent(game, board, best)) != best:
            blocks += 1
            assert {agent.moves(np.int8([board]), rng)[0] for agent in agents} <= wanted
    assert blocks >= 5


@pytest.mark.parametrize("spec", ["minimax", "minimax:ms=60000"])
@pytest.mark.parametrize(
    ("game", "empties"),
    [("tictactoe", 6), ("tictactoe", 5), ("connect4", 10), ("qubic:shape=4x3,connect=3", 8)],
)
def test_minimax_wins_soonest_and_loses_latest(spec, game, empties, rng):
    agent = c3d.load_agent(spec, game)
    boards = reference.positions(agent.game, empties, 25)
    for board, move in zip(boards, agent.moves(np.int8(boards), rng), strict=True):
        assert move in reference.preferred_moves(agent.game, board)


def test_exhaustive_labels_follow_the_same_rule():
    examples = label_all_positions(TICTACTOE)
    assert examples.size == 5478 - 958
    for board, _, logits, value in zip(*examples, strict=True):
        board = tuple(board.tolist())
        assert value == reference.result(TICTACTOE, board)
        assert set(np.flatnonzero(logits == 0)) == reference.preferred_moves(TICTACTOE, board)


def test_the_bare_tictactoe_network_takes_every_win_in_one():
    boards = label_all_positions(TICTACTOE).boards
    wins = np.array(
        [[reference.completes(TICTACTOE, b, c) for c in range(9)] for b in boards.tolist()]
    )
    boards, wins = boards[wins.any(axis=1)], wins[wins.any(axis=1)]
    network = c3d.load_agent("tictactoe").evaluator
    for noise in np.linspace(-2, 2, 41, dtype=np.float32):
        predicted = network(boards, np.full((len(boards), 1), noise))
        moves = predicted.masked(boards == 0).logits.argmax(axis=1)
        assert wins[np.arange(len(moves)), moves].all()


def test_the_planners_value_is_on_the_shared_scale(rng):
    boards = reference.place(DEFAULT_GAME, [0, 1, 2, 3], [20, 27, 41, 62])
    values = c3d.load_agent("planner").label(np.concatenate([boards, -boards]), rng).values
    assert values.tolist() == [0.5, -0.5]  # as for a final margin of one point


@pytest.mark.parametrize("name", ["connect3d", "tictactoe"])
def test_more_noise_is_never_less_varied(name, rng):
    def entropy(noise):
        agent = c3d.load_agent(f"{name}:noise={noise}")
        shares = np.bincount(agent.moves(np.zeros((3000, agent.game.cells), np.int8), rng)) / 3000
        return -sum(share * np.log(share) for share in shares if share)

    entropies = [entropy(noise) for noise in (0, 1, 2, 5, 100)]
    assert np.diff(entropies).min() > -0.02  # what sampling can take away
    assert entropies[-1] > entropies[1]


@pytest.mark.parametrize(
    "spec", ["connect3d:noise=0", "connect3d:noise=0,sims=32", "minimax:depth=1"]
)
def test_threads_can_share_an_agent(spec, rng):
    batches = np.int8(reference.positions(DEFAULT_GAME, 40, 64)).reshape(8, 8, 64)
    alone = [c3d.load_agent(spec).label(boards, rng).values for boards in batches]
    shared = c3d.load_agent(spec)
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(lambda boards: shared.label(boards, rng).values, [*batches] * 6))
    np.testing.assert_allclose(together, alone * 6, atol=1e-5)


def test_a_bare_network_can_be_copied(rng):
    agent, boards = c3d.load_agent("qubic:noise=0"), np.zeros((1, 64), np.int8)
    assert copy.deepcopy(agent).label(boards, rng).values == agent.label(boards, rng).values
