"""The proof-number search and its oracles, against brute force and published results."""

import functools
import math
import re
import time

import numpy as np
import pytest
import reference
import stand_ins

import c3d
from c3d.agents.factory import make_evaluator
from c3d.agents.spec import AgentSpec
from c3d.arena.solved_positions import sensible_positions
from c3d.games.lines import line_table
from c3d.games.reading import parse_state
from c3d.nets.build import build_network
from c3d.nets.spec import LineNetSpec
from c3d.solvers.proof_number import expansion, maker_breaker, search
from c3d.solvers.proof_number.oracles import can_be_mirrored, new_oracles
from c3d.solvers.proof_number.search import ProofSearch
from c3d.solvers.shared_table import OPEN, YES, new_table
from c3d.solvers.solver import Solver
from c3d.solvers.utility import result_of
from c3d.utils import limits

# With the empty cells that brute force can manage.
SMALL = {
    "tictactoe": 8,
    "tictactoe:wrap=true": 7,
    "tictactoe:shape=4x3": 8,
    "gomoku:shape=4x4,connect=4": 8,
    "qubic:shape=4x4x2": 7,
    "connect4:shape=4x4,connect=3": 11,
    "connect4:shape=5x3,connect=3": 10,
    "connect4": 11,
    "score-four": 8,
    "score-four:shape=3x2x3,connect=3,wrap=true": 12,
    "connect3d": 7,
    "connect3d:size=3": 8,
    "connect3d:shape=3x3x2,connect=2": 7,
}


def never():
    return time.perf_counter() + 3600


def advisers(game, rng):
    """None, random, as wrong as can be, and not even numbers."""

    def wrong(boards):
        logits = np.zeros(boards.shape)
        for row, board in zip(logits, boards.tolist(), strict=True):
            if board.count(0) <= 6:
                results = reference.move_results(game, tuple(board))
                row[list(results)] = [-20 * result for result in results.values()]
        return logits, np.sign(logits.min(axis=1))

    def random(boards):
        return 9 * rng.normal(size=boards.shape), rng.uniform(-1, 1, len(boards))

    def broken(boards):
        return np.full(boards.shape, np.nan), np.full(len(boards), np.nan)

    return [None, *(stand_ins.Function(game, each) for each in (random, wrong, broken))]


@pytest.fixture(params=["the oracles", "the graph"])
def who_works(request, monkeypatch):
    if request.param == "the graph":
        monkeypatch.setattr(search, "_LEAF_SECONDS", 0)
        monkeypatch.setattr(expansion, "_QUICK_NODES", 0)


@pytest.mark.parametrize("spec", SMALL)
def test_results_and_moves_are_brute_forces_whatever_the_advice(spec, who_works, rng):
    game = c3d.load_game(spec)
    boards = [x for n in range(3) for x in reference.positions(game, SMALL[spec] - n, 4, seed=n)]
    for network in advisers(game, rng):
        prover = ProofSearch(game, network, cores=2, seconds=0)
        for board in boards:
            results, view = reference.move_results(game, board), np.array(board, np.int8)
            result = prover.result(view, rng.uniform(-3, 3), never())
            assert result == max(results.values())
            if game.counts_points or result >= 0:
                assert results[prover.keeping_move(view, result, never())] == result


@pytest.mark.parametrize(
    ("spec", "empties"),
    [
        ("connect4", 18),
        ("connect4:shape=5x5", 19),
        ("connect4:shape=5x7", 18),
        ("connect4:shape=8x8", 16),
        ("connect4:shape=6x4,wrap=true", 17),
        ("score-four", 14),
        ("score-four:shape=4x4x3", 14),
        ("gomoku:shape=5x4,connect=4", 13),
    ],
)
def test_concessions_and_an_untrained_network_agree_with_plain_alpha_beta(spec, empties):
    """Deeper than brute force, where columns are conceded and the kernel calls the network."""
    game = c3d.load_game(spec)
    network = build_network(game, LineNetSpec(depth=1), 0).evaluator()
    prover, solver = ProofSearch(game, network, cores=2, seconds=0), Solver(game.require_lines())
    quiet = []
    for board in sensible_positions(game, 150, np.random.default_rng(0)):
        if empties - 4 < (board == 0).sum() <= empties:
            quiet.append(board)
    assert len(quiet) > 10
    for board in quiet[:60]:
        utilities = solver.to_depth(board[None], np.array([game.cells]))
        assert prover.result(board, 0, never()) == result_of(game, utilities.max())


def test_threads_that_share_a_guided_search_need_no_graph():
    game = c3d.load_game("connect4:shape=6x5")
    prover = ProofSearch(game, build_network(game, LineNetSpec(depth=1), 0).evaluator(), 3, 1)
    root = prover.node(game.start(), 1)
    assert prover.answer(root, never(), jobs=1) == OPEN
    assert prover.result(game.start(), 0, never()) == 0  # Tromp's table
    assert not root.edges
    assert re.fullmatch(r"Proving: [1-9][\d,]{4,} positions", prover.progress(root))


@functools.cache
def _maker_wins(lines, is_makers_turn):
    """The Maker-Breaker game by brute force. Lines are sets of their empty cells."""
    if not lines or not all(lines):
        return bool(lines)
    cells = set().union(*lines)
    if is_makers_turn:
        return any(_maker_wins(frozenset(x - {cell} for x in lines), False) for cell in cells)
    return all(_maker_wins(frozenset(x for x in lines if cell not in x), True) for cell in cells)


@pytest.mark.parametrize("spec", ["gomoku:shape=5x5,connect=4", "gomoku:shape=9x8,connect=4"])
def test_breaker_holds_only_where_brute_force_says_so(spec, rng):
    game, verdicts = c3d.load_game(spec), []
    scratch = (
        line_table(game.require_lines()),
        maker_breaker.new_stack(game.require_lines()),
        new_table(2**12),
    )
    for _ in range(400):
        board = rng.choice(np.array([1, -1], np.int8), game.cells, p=[0.4, 0.6])
        board[rng.permutation(25)[:11] % 5 + game.shape[0] * rng.integers(4, size=11)] = 0
        maker = int(rng.choice([1, -1]))
        open_lines = [x for x in reference.lines(game) if all(board[c] != -1 for c in x)]
        lines = frozenset(frozenset(c for c in x if not board[c]) for x in open_lines)
        if all(lines):
            holds = maker_breaker.breaker_holds(*scratch, board * np.int8(maker), maker, 10**6)
            verdicts.append((holds, _maker_wins(lines, maker == 1)))
    assert (True, True) not in verdicts
    assert verdicts.count((True, False)) > 20 * verdicts.count((False, False))
    assert verdicts.count((False, True)) > 20


@pytest.mark.parametrize(
    ("spec", "result"),
    [
        ("gomoku:shape=5x5,connect=4", 0),  # Berlekamp, Conway and Guy, 1982
        ("gomoku:shape=6x6", 0),
        ("qubic:size=3", 1),
        ("connect4:shape=6x4", -1),  # Tromp's table
        ("connect4:shape=5x5", 0),
    ],
)
def test_published_results_of_empty_boards(spec, result):
    game = c3d.load_game(spec)
    assert ProofSearch(game, None, 2, 1).result(game.start(), 0.5, never()) == result


@pytest.mark.parametrize(("name", "count"), [("L3_R1", 200), ("L2_R2", 100), ("L1_R2", 10)])
def test_pons_scores(name, count, public_data):
    game = c3d.load_game("connect4")
    prover = ProofSearch(game, make_evaluator(AgentSpec.parse("connect4")), 2, 1)
    for line in (public_data / "connect4" / f"Test_{name}").read_text().splitlines()[:count]:
        columns, score = line.split()
        board = parse_state(game, columns).view
        assert prover.result(board, prover.graph.guess(board), never()) == np.sign(int(score))


@pytest.mark.parametrize(
    "spec",
    [
        "connect3d:shape=3x3,connect=3",
        "connect3d:shape=3x2x2,connect=2",
        "connect3d:shape=4x3,connect=3",
    ],
)
def test_a_side_that_can_be_mirrored_never_ends_ahead(spec, rng):
    game, mirrored = c3d.load_game(spec), 0
    for board in rng.choice(np.array([0, 1, -1], np.int8), (400, game.cells), p=[0.5, 0.2, 0.3]):
        if 0 < (board == 0).sum() <= 7 and can_be_mirrored(game.require_lines(), board):
            mirrored += board.max() > 0
            assert reference.result(game, tuple(board.tolist())) <= 0
    assert mirrored > 10


@pytest.mark.parametrize("spec", ["connect3d", "connect3d:size=3", "connect3d:size=5"])
def test_an_empty_cube_for_points_is_drawn_by_mirroring(spec, rng):
    """Checked by playing the mirror through the centre, against random moves."""
    game = c3d.load_game(spec)
    assert ProofSearch(game, None, 1, 0).result(game.start(), 0, never()) == 0
    for _ in range(20):
        board = [0] * game.cells
        for cell in rng.permutation(game.cells):
            if not board[cell]:
                board[-1 - cell], board[cell] = -1, 1
        assert reference.margin(game, board) == 0


def test_a_double_three_wins_unless_a_four_can_break_it_up():
    game = c3d.load_game("gomoku")
    [oracle] = new_oracles(game.require_lines(), new_table(2**12))
    threes = [112, 113, 114, 129, 144]  # a row and a column, which meet at 114
    far = [0, 14, 210, 224]
    lost = reference.place(game, own=far, other=threes)[0]
    assert not oracle.moves(lost).any()
    # With three of its own in the row above, a four at 99 blocks the column and keeps the move.
    saved = reference.place(game, own=[0, 96, 97, 98], other=[*threes, 95])[0]
    assert oracle.moves(saved)[99]
    assert ProofSearch(game, None, 1, 0).result(lost, 0, never()) == -1
    assert oracle.decide(-lost, 1, 1000) == YES


def test_it_keeps_to_its_memory_and_goes_on_from_its_answers(monkeypatch):
    game = c3d.load_game("qubic")
    monkeypatch.setattr(limits, "PROOF_GRAPH_BYTES", 300_000)
    prover = ProofSearch(game, None, 2, 0)
    assert prover.answer(prover.node(game.start(), 1), math.inf) == OPEN
    assert 250 < len(prover.graph) < 350
    prover.graph.keep_only_answers()
    assert not prover.graph.is_full
