"""The search that plays: its proofs, its clock, its tree, its memory and its threads."""

import itertools
import time

import numpy as np
import pytest
import reference
from stand_ins import Function, blind

import c3d
from c3d.agents.factory import as_opponent, load_opponent
from c3d.agents.mcts import MCTSAgent, SelfPlayTeacher
from c3d.games.line_game import DEFAULT_GAME
from c3d.mcts import puct as thinking
from c3d.mcts.best_move import read_actions
from c3d.mcts.gumbel import GumbelSearch, Sigma
from c3d.mcts.puct import Puct, PuctSearch, SearchLimits
from c3d.mcts.search import Settings
from c3d.mcts.tree import SHORT_LIST, fullness, used
from c3d.solvers.solver import Solver
from c3d.utils.machine import core_count

EMPTY = np.zeros((1, 64), np.int8)


def puct_search(evaluator, threads=1, memory=2**24):
    rules = [Solver(evaluator.game.require_lines(), 100).search_rules for _ in range(threads)]
    return PuctSearch(evaluator, rules, Puct(), Settings(0, 1.0, transposes=True), memory)


@pytest.fixture
def clock(monkeypatch):
    """Time that passes only as the network is asked: a millisecond for each board."""

    class Clock:
        now = 0.0

        def timing(self, evaluator):
            def evaluate(boards):
                self.now += len(boards) / 1000
                return evaluator(boards)

            return Function(evaluator.game, evaluate)

    fake = Clock()
    monkeypatch.setattr(time, "perf_counter", lambda: fake.now)
    return fake


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize(
    ("spec", "empties"), [("tictactoe", 7), ("connect4", 9), ("connect4:win=points", 8)]
)
def test_enough_simulations_prove_the_true_value(spec, empties, threads):
    game = c3d.load_game(spec)
    boards, network = reference.positions(game, empties, 25), blind(game, 1.0)
    array = np.array(boards, np.int8)
    (found,) = puct_search(network, threads).run(array, network(array), SearchLimits(5000))
    assert found.proved.mean() > 0.5
    for board, value, move in itertools.compress(
        zip(boards, found.values, found.actions, strict=True), found.proved
    ):
        result = reference.result(game, board)
        assert reference.move_results(game, board)[move] == result
        assert value == pytest.approx(
            result if game.first_line_wins else result / (abs(result) + 1)
        )


@pytest.mark.parametrize("kind", ["play", "self-play"])
def test_a_proved_root_never_plays_a_worse_move_than_its_proof(kind):
    """The priors are strong and wrong, and the rules have no prover for this game."""
    game = c3d.load_game("connect4:win=points")
    boards = [x for empties in (2, 3, 4) for x in reference.positions(game, empties, 60)]
    array, network = np.array(boards, np.int8), blind(game, 20.0)
    if kind == "play":
        (found,) = puct_search(network).run(array, network(array), SearchLimits(400))
    else:
        search = GumbelSearch(network, Solver(game.require_lines()).search_rules, 400, Sigma(), 0)
        found = search.run(array, network(array), np.zeros(array.shape))
    assert found.proved.sum() > 40
    for board, move in itertools.compress(zip(boards, found.actions, strict=True), found.proved):
        assert reference.move_results(game, board)[move] == reference.result(game, board)


def test_a_loss_is_proved_only_once_the_moves_beyond_the_short_list_are_refuted(clock):
    """It makes an open three, whose only answers are the network's last choices."""
    game = c3d.load_game("gomoku:shape=7x7")
    board, network = reference.place(game, [23, 24], [0, 48]), blind(game, 1.0)

    def evaluate(boards):
        logits, values = network(boards)
        logits[:, [22, 26]] -= 5
        logits[:, 25] += 30 * (boards[:, 23] == 1)
        return logits, values

    misled = clock.timing(Function(game, evaluate))
    search = PuctSearch(
        misled, [Solver(game.require_lines()).search_rules], Puct(), Settings(40, 1.0, True), 0
    )
    (best,), is_proved = search.analyse(board[0], misled(board), 0.1, 1, lambda _: True)
    assert not is_proved
    assert best.line[:2] in ([25, 22], [25, 26])


@pytest.mark.parametrize("name", ["connect3d", "gomoku"])
@pytest.mark.parametrize("agent", [MCTSAgent, SelfPlayTeacher])
def test_the_search_in_the_kernel_equals_the_one_that_calls_python(name, agent, monkeypatch):
    monkeypatch.setattr(thinking, "_TORCH_BATCH", 1)
    network, batch = c3d.load_agent(name).evaluator.for_search, c3d.Batch(name, 5)
    for _ in range(8):
        batch.step(c3d.load_agent(name).moves(batch.observe(), np.random.default_rng(0)))
    inside, outside = (
        agent(evaluator, 300, noise=0).label(batch.observe(), np.random.default_rng(0))
        for evaluator in (network, Function(name, network))
    )
    for field in ("scores", "values", "moves", "exact"):
        np.testing.assert_array_equal(getattr(inside, field), getattr(outside, field))


def test_a_search_of_so_many_simulations_is_repeatable_whatever_came_before(rng):
    agent = c3d.load_agent("score-four:sims=500,noise=0")
    boards = np.array(reference.positions(agent.game, 52, 4), np.int8)
    first = agent.label(boards, rng)
    agent.label(-boards[::-1], rng)
    np.testing.assert_array_equal(agent.label(boards, rng).scores, first.scores)


@pytest.mark.parametrize("ms", [50, 400, 5000])
def test_a_timed_search_uses_its_time_and_keeps_its_deadline(ms, clock, rng):
    player = MCTSAgent(clock.timing(blind("connect3d", 1.0)), ms=ms)
    start = clock.now
    player.label(EMPTY, rng)
    one_batch = 0.016
    assert ms / 1000 <= clock.now - start <= ms / 1000 + one_batch + 1e-6


def test_a_forced_move_takes_little_time(clock, rng):
    game = c3d.load_game("qubic")
    player = MCTSAgent(clock.timing(blind(game)), ms=5000)
    assert player.moves(reference.place(game, [20, 41], [0, 1, 2]), rng)[0] == 3
    assert clock.now < 0.1


def test_on_a_match_clock_it_stops_once_its_choice_cannot_be_overtaken(clock):
    network = clock.timing(blind("connect3d", 300.0))
    (found,) = puct_search(network).run(
        EMPTY, network(EMPTY), SearchLimits(deadline=2, saves_time=True)
    )
    assert found.actions[0] == 63
    assert 0.5 < clock.now < 1.8


def test_the_tree_is_kept_for_the_next_move(clock):
    network = clock.timing(blind("connect3d", 30.0))
    search = puct_search(network)
    reading = search.analyse(EMPTY[0], network(EMPTY), 1.0, 1, lambda _: True)
    move, reply, *_ = reading.variations[0].line
    later = reference.place(network.game, [move], [reply])
    kept, fresh = (
        x.analyse(later[0], network(later), clock.now, 1, lambda _: True).variations[0].line
        for x in (search, puct_search(network))
    )
    assert kept[:3] == reading.variations[0].line[2:5]
    assert len(kept) > len(fresh)


def test_a_nodes_memory_follows_its_likely_moves_and_not_the_board(clock):
    network = clock.timing(blind("gomoku", 30.0))
    search, board = puct_search(network), np.zeros((1, 225), np.int8)
    search.run(board, network(board), SearchLimits(deadline=1))
    assert used(search._kept).actions < 2 * SHORT_LIST * used(search._kept).nodes


def test_a_full_tree_is_pruned_and_the_search_goes_on_with_what_it_knew(clock):
    network = clock.timing(blind("connect3d", 3.0))
    search = puct_search(network, memory=2**20)
    opened = search._open(EMPTY, network(EMPTY), SearchLimits(deadline=20))
    grown = search._grow(opened, SearchLimits(deadline=20), lambda _: True)
    assert clock.now >= 20
    assert grown.tree is not opened.tree
    assert fullness(grown.tree) < 1.01
    visits = read_actions(grown.tree, grown.roots["node"], 64)["visits"]
    assert visits.sum() == search.simulations > 2 * len(grown.tree.nodes)


def test_threads_share_the_simulations_and_leave_nothing_pending():
    network = c3d.load_agent("connect3d").evaluator.for_search
    search = puct_search(network, threads=4)
    grown = search._grow(
        search._open(EMPTY, network(EMPTY), SearchLimits(5000)), SearchLimits(5000), bool
    )
    counts = used(grown.tree)
    assert 5000 <= search.simulations < 5004
    assert not grown.tree.edges[1 : counts.edges]["pending"].any()
    assert not grown.tree.nodes[1 : counts.nodes]["is_waiting"].any()
    visits = read_actions(grown.tree, grown.roots["node"], 64)["visits"].sum()
    assert visits == pytest.approx(search.simulations, abs=20)  # less those of moves tried twice


def test_people_get_every_core_and_programs_one():
    def workers(agent):
        return len(agent.search._workers)

    assert workers(load_opponent(as_opponent("connect3d"), DEFAULT_GAME)) == core_count()
    assert workers(load_opponent(as_opponent("connect3d:threads=3"), DEFAULT_GAME)) == 3
    assert workers(c3d.load_agent("connect3d:ms=5")) == 1


def test_a_search_that_was_cut_off_leaves_nothing_behind(clock):
    network, calls = clock.timing(blind("connect3d", 1.0)), itertools.count()

    def evaluate(boards):
        if next(calls) == 3:
            raise KeyboardInterrupt
        return network(boards)

    search = puct_search(Function("connect3d", evaluate))
    with pytest.raises(KeyboardInterrupt):
        search.run(EMPTY, network(EMPTY), SearchLimits(deadline=10))
    search.run(EMPTY, network(EMPTY), SearchLimits(deadline=clock.now + 0.2))
    assert not search._kept.nodes[1 : used(search._kept).nodes]["is_waiting"].any()


@pytest.mark.parametrize("spec", ["connect3d", "connect4", "connect3d:gravity=true"])
@pytest.mark.parametrize(("sims", "scale"), [(1, 0), (3, 1e30), (40, 1e6)])
def test_it_stays_finite_and_legal_to_the_last_move(spec, sims, scale, rng):
    agent, batch = MCTSAgent(blind(spec, scale), sims), c3d.Batch(spec, 1)
    while not batch.done.all():
        labels = agent.label(batch.observe(), rng)
        assert labels.policy(batch.legal).sum() == pytest.approx(1)
        assert abs(labels.values[0]) <= 1
        batch.step(labels.moves)  # refuses an illegal one


def test_a_points_game_is_valued_by_its_exact_margin(rng):
    game = DEFAULT_GAME
    boards = reference.positions(game, 6, 10)
    labels = MCTSAgent(blind(game), 32).label(np.array(boards, np.int8), rng)
    margins = np.array([reference.result(game, board) for board in boards])
    assert labels.values == pytest.approx(margins / (abs(margins) + 1))
    for board, move, margin in zip(boards, labels.moves, margins, strict=True):
        assert reference.move_results(game, board)[move] == margin
