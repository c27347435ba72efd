"""Every command and network takes a game with moves of several parts, kinds and variables."""

import json

import numpy as np
import onnxruntime
import pytest
import runs
import torch
from pettingzoo.test import api_test

import c3d
from c3d.games.move_notation import parse_move
from c3d.games.reading import parse_record, parse_state, read_record
from c3d.games.state import GameState
from c3d.utils import limits

GAME = "checkers.py"
# X's man on d3 must take O's last, on c2, and is then crowned.
JUMP = ",".join(str({10: -1, 19: 1}.get(cell, 0)) for cell in range(64)) + ".0:quiet=3"
TINY = {"game": GAME, "stages__0__games": 2, "evaluation__points": 1, "evaluation__games": 2}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("checkers")
    runs.train(folder, "zero", evaluation__opponents=["random"], evaluation__positions=0, **TINY)
    return folder


def test_parameters_are_set_by_name_in_any_case():
    game = c3d.load_game("go.py:Size=3,komi=0.5")
    end = GameState.start(game).after(4).after(9).after(9)
    assert (game.shape, end.outcome) == ((3, 3, 1), "X wins by 8.5")
    with pytest.raises(c3d.C3DError, match="did you mean 'komi'"):
        c3d.load_game("go.py:kommi=1")


@pytest.mark.parametrize("typed", ["a6-b5", "A6 B5", "a6b5", "a6xb5", "1,6-2,5", "[40, 33]"])
def test_a_move_as_people_type_it(typed):
    state = GameState.start(c3d.load_game(GAME))
    assert parse_move(state.game, state.view, typed) == (40, 33)


def test_a_position_holds_its_kinds_and_variables():
    game = c3d.load_game(GAME)
    crowned = parse_state(game, JUMP).after((19, 1))
    assert str(crowned) == "0,2" + ",0" * 62 + ".1:quiet=0"
    assert (parse_state(game, str(crowned)).position == crowned.position).all()


def test_an_endless_game_is_drawn(monkeypatch):
    game = c3d.load_game(GAME)
    monkeypatch.setattr(limits, "GAME_MOVES", 2)
    end = parse_record(f"game: {GAME}\nX: a6-b5\nO: b3-a4", game).now
    assert (end.done, end.outcome) == (True, "Draw")


def test_play_shows_the_rules_and_answers_an_illegal_move_with_the_legal_ones(cli, run):
    typed = "a6-a5\na6-b5\nsave game.txt\nquit\n"
    shown = cli("play", f"{run}:sims=4", "--game", GAME, stdin=typed).stdout
    assert "You must jump" in shown
    assert "Score: X 12, O 12" in shown
    assert "a6-a5 is not a legal move. The legal ones are a6-b5 c6-b5" in shown
    verdicts = json.loads(cli("review", "game.txt", "--game", GAME, "--json").stdout)
    assert (len(verdicts), verdicts[0]["move"]) == (2, [40, 33])


def test_move_and_analyze_give_whole_moves(cli, run):
    assert cli("move", "--agent", run, "--game", GAME, stdin=JUMP).stdout.split() == ["19", "1"]
    report = c3d.analyze(JUMP, GAME, ms=200)
    assert (report["value"], report["exact"], report["best"]) == (1, True, [[19, 1]])


def test_a_matchs_records_become_a_dataset_that_trains(cli, run, tmp_path):
    cli("arena", run, "random", "--game", GAME, "--games", 2, "--save", "games")
    game = c3d.load_game(GAME)
    records = [read_record(path, game) for path in (tmp_path / "games").iterdir()]
    assert [record.now.done for record in records] == [True, True]
    cli("label", "set.npz", "--teacher", f"{run}:sims=2", "--records", "games", "--game", GAME)
    data = np.load(tmp_path / "set.npz")
    assert (data["boards"].shape[1], data["policy"].shape[1]) == (game.position_size, game.actions)
    assert not data["policy"][~game.legal(data["boards"])].any()
    stages = [{"source": str(tmp_path / "set.npz"), "games": 1}]
    quiet = {"evaluation__opponents": ["random"], "evaluation__positions": 0}
    runs.train(tmp_path / "run", "zero", game=GAME, stages=stages, evaluation__points=1, **quiet)
    assert runs.state(tmp_path / "run").learner.steps > 0


def test_onnx_gives_the_networks_logits(cli, run, tmp_path):
    cli("export", run, "net.onnx", "--game", GAME)
    agent = c3d.load_agent(run, GAME)
    start = GameState.start(agent.game)
    boards = np.array([x.view for x in (start, start.take(40), start.after((40, 33)))])
    noise, legal = np.zeros((3, agent.evaluator.noise_size), "f4"), agent.game.legal(boards)
    session = onnxruntime.InferenceSession(tmp_path / "net.onnx")
    logits, values = session.run(None, {"board": boards.astype("f4"), "noise": noise})
    expected = agent.evaluator(boards, noise)
    np.testing.assert_allclose(logits[legal], expected.logits[legal], atol=1e-3)
    np.testing.assert_allclose(values, expected.values, atol=1e-3)


class Planar(c3d.Network):
    def __init__(self, game, width, depth):
        super().__init__(game)
        self.layer = torch.nn.Linear(self.plane_count * game.cells, game.actions + 1)

    def heads(self, board, noise, planes):
        outputs = self.layer(planes.flatten(1))
        return outputs[:, :-1], outputs[:, -1]


@pytest.mark.parametrize("kind", ["conv3d", "mlp", f"{__name__}.Planar"])
def test_the_other_networks_learn_from_planes(kind, tmp_path):
    quiet = {"evaluation__opponents": ["random"], "evaluation__positions": 0}
    network = {"kind": kind, "width": 8, "depth": 1}
    runs.train(tmp_path, "zero", network=network, stages__0__teacher="random", **TINY | quiet)
    assert runs.state(tmp_path).learner.steps > 0


@pytest.mark.filterwarnings("ignore")
def test_pettingzoo_takes_each_part_as_a_step():
    api_test(c3d.pettingzoo_env(GAME), num_cycles=100)


def test_a_row_of_counts_is_typed_by_letters_and_a_long_list_follows_the_move(cli, tmp_path):
    (tmp_path / "row.py").write_text(
        "shape = (8,)\n"
        "swap_signs = False\n"
        "def start(): return [1, 2] * 4\n"
        "def moves(board):\n"
        "    for n in range(8 ** 3):\n"
        "        if n % 8: yield n // 64, n // 8 % 8, n % 8\n"
        "def play(board, move): board[move[2]] += 1\n"
        "def result(board): return 0 if board.sum() > 14 else None\n"
    )
    shown = cli(
        "play", "--game", "row.py", "--o", "human", "--x", "human", stdin="c1-d1-a1\n"
    ).stdout
    assert "|  1   2   1   2 " in shown
    assert "(as in b1-c1-d1;" in shown
    assert "Those that begin with c1-d1 are c1-d1-b1 c1-d1-c1" in shown
