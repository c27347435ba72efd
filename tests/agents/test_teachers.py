import numpy as np
import pytest
import reference
from reference import place

from c3d import C3DError, load_agent, load_game, play_match
from c3d.agents.factory import make_agent
from c3d.agents.planner import Planner
from c3d.agents.spec import AgentSpec


def choices(spec, game, boards, rng):
    return set(load_agent(spec, game).moves(boards.repeat(300, axis=0), rng).tolist())


@pytest.mark.parametrize(
    ("spec", "own", "other", "expected"),
    [
        ("connect3d", [0, 1, 2], [60, 61, 62], {63}),  # it blocks before it completes
        ("qubic", [0, 1, 2], [60, 61, 62], {3}),  # unless completing wins
        ("connect3d", [0, 1, 2], [60, 61], {3}),
        ("connect3d", [0, 1], [60, 61], {2, 3}),
        ("connect3d", [0], [60, 61], {62, 63}),
        ("tictactoe", [], [], {4}),  # the most open lines
        ("connect4", [40], [35, 36, 37], {38}),
    ],
)
def test_heuristic_rules_in_order(spec, own, other, expected, rng):
    game = load_game(spec)
    assert choices("heuristic", game, place(game, own, other), rng) == expected


@pytest.mark.parametrize(
    "name",
    ["random", "heuristic", "minimax", "planner", "builder", "tictactoe", "tictactoe:sims=8"],
)
def test_bad_boards_never_reach_a_kernel(name, rng):
    agent = load_agent(name, "tictactoe")
    for boards, cause in [
        (np.array([[1, -1, 1, 1, -1, -1, -1, 1, 1]]), "full"),
        (np.zeros((1, 64)), "shape"),
        (np.full((1, 9), 2), "hold"),
        (np.full((1, 9), 2, np.int8), "hold"),
        (np.int8([[-1, -1, -1, 1, 1, 0, 0, 0, 0]]), "complete line"),
        (np.int8([[-1, -1, -1, 1, 1, 1, 0, 0, 0]]), "impossible"),
    ]:
        with pytest.raises(C3DError, match=cause):
            agent.moves(boards, rng)


def test_a_generous_time_limit_does_not_deepen_minimax(rng):
    boards = np.array(reference.positions(load_game("connect3d"), 14, 5), np.int8)
    timed, plain = (
        load_agent(f"minimax:depth=1{ms}").label(boards, rng) for ms in (",ms=9999", "")
    )
    assert (timed.scores == plain.scores).all()


def test_miss_is_the_chance_of_overlooking_a_line(rng):
    agent = load_agent("heuristic:miss=0.3")
    moves = agent.moves(place(agent.game, [], [4, 6, 7]).repeat(2000, axis=0), rng)
    assert (moves == 5).mean() == pytest.approx(0.7, abs=0.04)


def test_minimax_is_perfect_at_tictactoe(rng):
    game, boards, frontier = load_game("tictactoe"), [], {(0,) * 9}
    while frontier := {board for board in frontier if reference.legal(game, board)}:
        boards += frontier
        frontier = {reference.after(b, c) for b in frontier for c in reference.legal(game, b)}
    agent = load_agent("minimax", game)
    moves = agent.moves(np.array(boards, np.int8), rng)
    labels = agent.label(np.array(boards, np.int8), rng)
    for board, move, value in zip(boards, moves, labels.values, strict=True):
        assert reference.move_results(game, board)[move] == reference.result(game, board) == value


@pytest.mark.parametrize(
    "name", ["random", "heuristic:miss=0.5", "minimax:depth=2", "planner", "builder"]
)
@pytest.mark.parametrize("spec", reference.GAMES)
def test_teachers_play_and_label_legal_cells(name, spec, rng):
    agent = load_agent(name, spec)
    boards = reference.positions(agent.game, agent.game.cells * 2 // 3, 3)
    labels = agent.label(np.array(boards, np.int8), rng)
    for board, move, scores in zip(
        boards, agent.moves(np.array(boards, np.int8), rng), labels.scores, strict=True
    ):
        assert move in reference.legal(agent.game, board)
        assert np.isfinite(scores[reference.legal(agent.game, board)]).all()


@pytest.mark.parametrize(
    ("stronger", "weaker", "least"),
    [
        ("heuristic", "random", 0.9),
        ("planner", "heuristic", 0.75),
        ("minimax:depth=3", "minimax:depth=1", 0.6),
    ],
)
def test_teachers_rank_as_expected(stronger, weaker, least):
    assert play_match(stronger, weaker, 40, seed=0).score >= least


@pytest.mark.parametrize(
    ("own", "other", "expected"),
    [
        ([0, 1, 2, 3, 4], [210, 211, 212, 213, 214], {5}),  # it completes before it blocks
        ([1, 2, 3, 4, 6, 12, 18, 24], [210, 211, 212, 213, 214], {215}),  # blocks before it forks
        ([1, 2, 3, 4, 6, 12, 18, 24], [210, 211, 212, 213], {0}),
    ],
)
def test_the_builders_tactics_in_order(own, other, expected, rng):
    game = load_game("connect3d:size=6")
    assert choices("builder", game, place(game, own, other), rng) == expected


def test_the_builder_holds_back_a_line_that_would_only_be_blocked(rng):
    game = load_game("connect3d:size=6")
    assert not choices("builder", game, place(game, [7, 8, 9], []), rng) & {6, 10, 11}


def test_the_builder_beats_the_heuristic_on_a_cube_where_minimax_cannot():
    builder, minimax = (
        play_match(name, "heuristic", 20, game="connect3d:size=7", seed=0).score
        for name in ("builder", "minimax:depth=2")
    )
    assert builder >= 0.75 > minimax


@pytest.mark.parametrize(
    ("own", "other", "move", "reason"),
    [
        ([0, 1, 2], [60, 61, 62], 3, "finish the line 1,1,1 to 4,1,1"),
        ([0, 1], [60, 61, 62], 63, "block the line 1,4,4 to 4,4,4"),
        ([1, 2, 4, 8], [62, 45, 27], 0, "build a fork at 1,1,1"),
        ([62, 45, 27], [1, 2, 4, 8], 0, "spoil a fork at 1,1,1"),
    ],
)
def test_the_planner_says_why(own, other, move, reason, rng):
    planner = Planner("qubic")
    boards = place(planner.game, own, other)
    assert planner.moves(boards, rng)[0] == move
    assert planner.explain(boards[0], move).startswith(reason)


def test_a_fork_that_cannot_act_backs_its_lines():
    planner = Planner("qubic")
    vote = planner.vote(place(planner.game, [1, 2, 4], [62, 45, 27])[0])
    assert any(plan.kind == "line" and by.kind == "fork" for plan, by in vote.backer.items())


def test_the_race_favours_the_quicker_side():
    planner = Planner("qubic")
    board = place(planner.game, [1, 2, 4, 8], [62, 45, 27, 23])[0]
    assert planner.vote(board).lead > 0 > planner.vote(-board).lead


@pytest.mark.parametrize("name", ["builder", "heuristic"])
def test_a_four_is_always_blocked(name, rng):
    game, boards = load_game("gomoku"), []
    for line in rng.choice(sorted(map(sorted, reference.lines(game))), 150):
        board, gap = np.zeros(game.cells, np.int8), rng.choice(line)
        board[rng.choice(game.cells, 6, replace=False)] = 1
        board[line], board[gap] = -1, 0
        boards.append(board)
    reported = reference.place(game, [5, 112, 144, 224], [1, 2, 3, 4])
    moves = load_agent(name, game).moves(np.array([*boards, *reported]), rng)
    for board, move in zip([*boards, *reported], moves, strict=True):
        blocked = np.where(np.arange(game.cells) == move, -1, board)
        assert reference.margin(game, blocked.tolist()) < 0  # it took a cell that completes a line


def test_a_saved_network_teaches_its_best_moves(rng):
    def teacher(spec):
        return make_agent(AgentSpec.parse(spec), teaches=True)

    boards = np.zeros((20, 64), np.int8)
    assert len(set(teacher("connect3d").moves(boards, rng))) == 1
    assert len(set(teacher("connect3d:noise=1").moves(boards, rng))) > 1


def test_an_option_that_needs_search_says_so(caplog):
    load_agent("tictactoe:c_scale=2")
    assert "tictactoe has no search, so c_scale does nothing" in caplog.text
