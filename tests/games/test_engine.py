import copy

import numpy as np
import pytest
import reference

from c3d import Batch, C3DError, load_game
from c3d.games.lines import line_table
from c3d.training.datasets import positions_by_ply


@pytest.mark.parametrize(
    ("spec", "count"),
    {
        "tictactoe": 8,
        "connect3d:size=3": 49,
        "connect3d": 76,
        "connect3d:size=5": 109,
        "connect4": 69,
        "connect3d:wrap=true": 208,
        "tictactoe:wrap=true": 12,
    }.items(),
)
def test_published_line_counts(spec, count):
    assert len(line_table(load_game(spec).require_lines()).lines) == count


@pytest.mark.parametrize(
    ("spec", "count"), {"tictactoe": 8, "connect3d": 192, "score-four": 8, "connect4": 2}.items()
)
def test_published_symmetry_counts(spec, count):
    assert len(np.unique(load_game(spec).symmetries.entries, axis=0)) == count


def canonical(game, boards):
    return {min(map(bytes, board[game.symmetries.entries])) for board in boards}


def test_published_counts_of_cube_openings():
    game, boards, counts = load_game("connect3d"), np.zeros((1, 64), np.int8), [1]
    for side in (1, -1, 1):
        stones = side * np.eye(64, dtype=np.int8)
        found = canonical(game, [b + stones[c] for b in boards for c in np.flatnonzero(b == 0)])
        boards = [np.frombuffer(key, np.int8) for key in found]
        counts.append(len(found))
    assert counts == [1, 2, 35, 757]


def test_published_tictactoe_counts():
    game = load_game("tictactoe")
    plies = list(positions_by_ply(game))
    boards = np.concatenate([batch.boards for batch, _ in plies])
    assert (len(boards), len(canonical(game, boards))) == (5478, 765)
    endings = [
        sum(ways[batch.done & (batch.values() == value)].sum() for batch, ways in plies)
        for value in (1, -1, 0)
    ]
    assert endings == [131_184, 77_904, 46_080]


def test_final_tictactoe_boards_are_the_published_ones(public_data):
    rows = [row.split(",") for row in (public_data / "tic-tac-toe.data").read_text().split()[1:]]
    published = {(*("obx".index(m) - 1 for m in row[:9]), row[9] == "positive") for row in rows}
    ours = {
        (*board, value > 0)
        for batch, _ in positions_by_ply(load_game("tictactoe"))
        for board, value in zip(batch.boards[batch.done], batch.values()[batch.done], strict=True)
    }
    assert len(ours) == 958
    assert ours == published


@pytest.mark.parametrize("spec", reference.GAMES)
def test_random_games_follow_the_reference(spec, rng):
    game = load_game(spec)
    assert set(map(frozenset, line_table(game.require_lines()).lines.tolist())) == reference.lines(
        game
    )
    batch, boards = Batch(game, 12), [[0] * game.cells for _ in range(12)]
    for ply in range(game.cells + 1):
        side, moves = 1 - 2 * (ply % 2), batch.random_moves(rng)
        rebuilt = Batch.from_boards(game, batch.boards, batch.turn)
        for slot, board in enumerate(boards):
            legal = reference.legal(game, board)
            for each in (batch, rebuilt):
                assert each.boards[slot].tolist() == board
                assert np.flatnonzero(each.legal[slot]).tolist() == legal
                assert each.done[slot] == (not legal)
                assert each.margin[slot] == reference.margin(game, board)
            if legal:
                assert batch.observe()[slot].tolist() == [side * stone for stone in board]
                board[moves[slot]] = side
        batch = rebuilt if ply % 5 == 4 else batch
        batch.step(moves)
    assert batch.done.all()
    assert (np.sign(batch.values()) == np.sign(batch.margin)).all()


@pytest.mark.parametrize("spec", reference.GAMES)
def test_every_symmetry_moves_board_and_policy_together(spec, rng):
    game = load_game(spec)
    group = game.symmetries.entries
    board = np.array(reference.positions(game, game.cells * 2 // 3, 1), np.int8)

    # The policy names each cell by what is special about it: its stone, and the margin it makes.
    def policy(board):
        legal = reference.legal(game, board)
        return [
            -reference.margin(game, reference.after(board, c)) if c in legal else -9
            for c in range(game.cells)
        ]

    chosen = group[rng.permutation(len(group))[:192]]
    moved = board[0][chosen], np.array(policy(board[0].tolist()))[chosen]
    for permutation, board, scores in zip(chosen, *moved, strict=True):
        lines = {frozenset(permutation[list(line)].tolist()) for line in reference.lines(game)}
        assert lines == reference.lines(game)
        assert scores.tolist() == policy(board.tolist())
        assert (game.legal(board) == (scores > -9)).all()


def test_random_moves_are_uniform(rng):
    batch = Batch("tictactoe", 16_000)
    batch.step(np.full(len(batch), 3))
    counts = np.bincount(batch.random_moves(rng))
    assert counts == pytest.approx([2000] * 3 + [0] + [2000] * 5, rel=0.08)


def test_a_copy_goes_its_own_way():
    batch = Batch("tictactoe", 1)
    cached = copy.deepcopy(batch)
    cached.step([4])
    assert (cached.observe().sum(), batch.observe().sum()) == (-1, 0)


def test_no_cell_of_a_wrapped_board_is_special():
    assert set(load_game("connect3d:wrap=true").symmetries.entries[:, 0]) == set(range(64))


def test_flips_keep_gravity():
    assert list(load_game("connect3d").flips) == ["x", "y", "z", "x, y and z"]
    assert list(load_game("score-four").flips) == ["x", "y"]


def test_a_draw_is_finished_and_worth_exactly_zero():
    batch = Batch("tictactoe", 1)
    for cell in (0, 1, 2, 4, 3, 5, 7, 6, 8):
        assert not batch.done[0]
        batch.step([cell])
    assert batch.done[0]
    assert batch.values()[0] == 0


@pytest.mark.parametrize("spec", ["connect3d", "connect4"])
def test_a_reused_slot_equals_a_new_game(spec, rng):
    used, new = Batch(spec, 8), Batch(spec, 8)
    while not used.done.all():
        used.step(used.random_moves(rng))
    used.reset([0, 1, 2])
    assert used.done.tolist() == [False] * 3 + [True] * 5
    used.reset(used.done)
    while not new.done.all():
        for batch in (used, new):
            batch.step(batch.random_moves(np.random.default_rng(1)))
        for name in ("boards", "turn", "legal", "margin", "done"):
            assert (getattr(used, name) == getattr(new, name)).all()


@pytest.mark.parametrize("moves", [[35, 0], [35, 42], [35, -1], [35], [35.0, 36.0]])
def test_a_bad_move_changes_nothing(moves):
    batch = Batch("connect4", 2)
    with pytest.raises(C3DError):
        batch.step(moves)
    assert not batch.boards.any()
