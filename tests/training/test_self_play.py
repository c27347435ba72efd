import collections

import numpy as np
import pytest
import torch

import c3d
from c3d.nets.agent_file import AgentFile
from c3d.nets.base import weights_of
from c3d.nets.build import build_network
from c3d.nets.spec import LineNetSpec, MLPSpec
from c3d.training.config.keys import Learning, Stage
from c3d.training.learner import Learner
from c3d.training.self_play import Job
from c3d.utils.arrays import joined


def play(teacher, games=40, seed=0, td_lambda=0.7, agents=None, **options):
    game, spec = c3d.load_game("tictactoe"), MLPSpec()
    learner = AgentFile(game, spec, weights_of(build_network(game, spec)), {})
    stage = Stage(teacher=teacher, games=games, **options)
    return Job(learner, stage, td_lambda, range(games), (seed,)).run(agents or {})


def test_validation_games_are_held_out_whole():
    played = play("random")
    starts = [(~part.boards.any(axis=1)).sum() for part in (played.training, played.validation)]
    assert starts == [38, 2]


def test_without_a_value_of_its_own_a_teacher_uses_the_result():
    games = [play("random", games=1, seed=seed).training.values for seed in range(12)]
    assert {values[-1] for values in games} == {0, 1}  # whoever moves last draws or wins
    assert all((values[1:] == -values[:-1]).all() for values in games)


class Scripted(c3d.Agent):
    """X wins along the top row. The values are made up, and the one at `proved` is called exact."""

    VALUES = np.array([0.1, 0.2, -0.3, 0.4, 0.5])

    def __init__(self, proved=None):
        super().__init__("tictactoe")
        self.proved = proved

    def label(self, boards, rng):
        ply = (boards != 0).sum(axis=1)
        wanted = np.array([0, 3, 1, 4, 2, 5, 6, 7, 8])[ply]
        return c3d.Labels(
            np.eye(9)[wanted], np.resize(self.VALUES, 9)[ply], exact=ply == self.proved
        )


@pytest.mark.parametrize(
    ("td_lambda", "proved", "targets"),
    [
        (0, None, [0.1, 0.2, -0.3, 0.4, 0.5]),  # the teacher's own
        (1, None, [1, -1, 1, -1, 1]),  # the result
        (0.5, None, [-0.015625, 0.13125, -0.0625, -0.175, 0.75]),
        (0.5, 2, [-0.075, 0.25, -0.3, -0.175, 0.75]),
    ],
)
def test_value_targets_are_lambda_returns(td_lambda, proved, targets):
    quiet = {"opponents": [], "opening": 0, "random_moves": 0}
    played = play("mine", 1, td_lambda=td_lambda, agents={"mine": Scripted(proved)}, **quiet)
    assert played.training.values == pytest.approx(targets)


@pytest.mark.parametrize(
    ("proved", "targets"),
    [
        (None, [0.5**5, -(0.5**4), 0.5**3, -(0.5**2), 0.5]),  # the result, by its distance
        (2, [-0.3 / 4, 0.3 / 2, -0.3, -(0.5**2), 0.5]),  # a proved value is kept whole
    ],
)
def test_the_discount_shrinks_a_target_until_it_is_proved(proved, targets):
    stage = {"opponents": [], "opening": 0, "random_moves": 0, "discount": 0.5}
    played = play("mine", 1, td_lambda=1, agents={"mine": Scripted(proved)}, **stage)
    assert played.training.values == pytest.approx(targets)


def test_most_games_are_resigned_and_keep_the_teachers_last_value():
    stage = {"opponents": [], "opening": 0, "random_moves": 0, "resign": 0.3}
    games = [
        play("mine", 1, seed, td_lambda=1, agents={"mine": Scripted()}, **stage).training.values
        for seed in range(100)
    ]
    endings = collections.Counter(tuple(np.round(x.tolist(), 3)) for x in games)
    assert endings.keys() == {(-0.3, 0.3, -0.3), (1, -1, 1, -1, 1)}
    assert 10 < endings[1, -1, 1, -1, 1] < 30


def test_a_resigned_game_leaves_the_rest_of_its_batch_playing():
    stage = {"opponents": [], "opening": 0, "random_moves": 0, "resign": 0.3}
    played = play("mine", 100, td_lambda=1, agents={"mine": Scripted()}, **stage).training
    games_by_ply = np.bincount((played.boards != 0).sum(axis=1)).tolist()
    played_out = games_by_ply[-1]
    assert games_by_ply == [95, 95, 95, played_out, played_out]
    assert (abs(played.values) == 1).sum() == 5 * played_out


def test_logits_of_illegal_cells_do_not_reach_the_loss():
    examples = play("minimax").training
    learner = Learner(
        build_network(c3d.load_game("tictactoe"), LineNetSpec()), Learning(), torch.device("cpu")
    )
    tempting = examples._replace(logits=np.where(examples.boards == 0, examples.logits, 50))
    plain, tempted = (learner.validate(x, seed=0) for x in (examples, tempting))
    assert plain == tempted


class Fixed(c3d.Agent):
    """It takes the first empty cell or the last. Its value tells the number of stones."""

    def __init__(self, sign):
        super().__init__("tictactoe")
        self.sign = sign

    def label(self, boards, rng):
        scores = np.zeros(boards.shape) + self.sign * np.arange(9)
        return c3d.Labels(scores, (boards != 0).sum(axis=1) / 10)


def moves_played(examples):
    """For one game, the cell played in each position but the last."""
    return ((examples.boards[1:] != 0) & (examples.boards[:-1] == 0)).argmax(axis=1)


def test_the_opponent_takes_one_side_after_the_opening_and_the_teacher_labels_both():
    agents, seen = {"first": Fixed(-1), "last": Fixed(1)}, collections.Counter()
    for seed in range(200):
        stage = {"opponents": ["last"], "opening": 0, "random_moves": 0}
        played = play("first", 1, seed, agents=agents, **stage).training
        firsts = (played.boards == 0).argmax(axis=1)
        assert (played.logits.argmax(axis=1) == firsts).all()
        seen[tuple(moves_played(played)[:4] == firsts[:4])] += 1
    itself, as_o, as_x = (True,) * 4, (False, True) * 2, (True, False) * 2
    assert seen == pytest.approx({itself: 100, as_o: 50, as_x: 50}, abs=20)


def test_an_opening_has_up_to_so_many_random_moves():
    strayed = np.zeros(4)
    for seed in range(300):
        stage = {"opponents": [], "opening": 2, "random_moves": 0}
        played = play("first", 1, seed, agents={"first": Fixed(-1)}, **stage).training
        strayed += moves_played(played)[:4] != (played.boards == 0).argmax(axis=1)[:4]
    assert strayed / 300 == pytest.approx([2 / 3 * 8 / 9, 1 / 3 * 7 / 8, 0, 0], abs=0.08)
    assert not strayed[2:].any()


def test_the_value_target_around_a_random_move():
    """It is the teacher's own where that move is played. The positions before still learn of it."""
    cuts = 0
    for seed in range(20):
        stage = {"opponents": [], "opening": 0, "random_moves": 0.3}
        played = play("first", 1, seed, 0.5, {"first": Fixed(-1)}, **stage).training
        is_followed = moves_played(played) == (played.boards == 0).argmax(axis=1)[:-1]
        own, following = np.arange(len(is_followed)) / 10, -played.values[1:]
        expected = np.where(is_followed, (own + following) / 2, own)
        assert played.values[:-1] == pytest.approx(expected, abs=1e-6)
        cuts += (~is_followed).sum()
    assert cuts > 10


class Counting(Fixed):
    """It notes how many games each call is for."""

    def __init__(self):
        super().__init__(0)
        self.sizes = []

    def label(self, boards, rng):
        self.sizes.append(len(boards))
        return c3d.Labels(np.zeros(boards.shape))


def chain_of_jobs(count, teacher, **options):
    """Each hands its unfinished games to the next, and the last plays all to the end."""
    game, spec = c3d.load_game("tictactoe"), MLPSpec()
    network = AgentFile(game, spec, weights_of(build_network(game, spec)), {})
    stage, unfinished = Stage(teacher="mine", opponents=[], games=10 * count, **options), None
    for job in range(count):
        games, hands_over = range(10 * job, 10 * job + 10), job + 1 < count
        played = Job(network, stage, 1, games, (job,), unfinished, hands_over).run(
            {"mine": teacher}
        )
        unfinished = played.unfinished
        yield played


def test_a_job_that_is_too_late_to_start_games_still_finishes_those_that_it_took_over():
    game, spec, teacher = c3d.load_game("tictactoe"), MLPSpec(), Counting()
    network = AgentFile(game, spec, weights_of(build_network(game, spec)), {})
    first = next(chain_of_jobs(2, teacher))
    stage = Stage(teacher="mine", opponents=[], games=20)
    late = Job(network, stage, 1, range(10, 20), (1,), first.unfinished, True, start_by=0)
    second = late.run({"mine": teacher})
    assert first.games < first.games + second.games == 10
    assert second.unfinished is None
    assert sum(x.training.size + x.validation.size for x in (first, second)) == sum(teacher.sizes)


def test_a_batch_stays_full_as_games_end_and_no_game_is_lost():
    teacher, results = Counting(), []
    for played in chain_of_jobs(12, teacher):
        results.append(played)
        assert not played.unfinished or set(teacher.sizes) == {10}
    assert sum(played.unfinished is not None for played in results) > 8
    assert sum(played.games for played in results) == 120
    examples = joined([part for x in results for part in (x.training, x.validation)])
    assert examples.size == sum(teacher.sizes)
    assert (~examples.boards.any(axis=1)).sum() == 120


def test_a_game_that_is_handed_over_gives_its_result_to_its_earlier_positions():
    """Random tic-tac-toe: X wins 58.5% of games and O 28.8%, so the first board is worth 0.297."""
    examples = joined([played.training for played in chain_of_jobs(150, Counting())])
    assert set(examples.values) == {-1, 0, 1}
    assert examples.values[~examples.boards.any(axis=1)].mean() == pytest.approx(0.297, abs=0.06)


def test_restarts_take_their_share_of_a_full_batch():
    results = list(chain_of_jobs(12, Counting(), restarts=0.5, opening=0))
    assert sum(played.games for played in results) == 120
    examples = joined([part for x in results for part in (x.training, x.validation)])
    assert 60 <= (~examples.boards.any(axis=1)).sum() < 80  # a restart may be from the first board
