from typing import NamedTuple

import numpy as np
import pytest
import runs
import torch

from c3d.training.examples import NEVER_PLAYED, Examples
from c3d.training.replay import ReplayBuffer
from c3d.utils.arrays import joined


class Sizes(NamedTuple):
    """All that the buffer needs of a game."""

    position_size: int
    actions: int
    entry_bits: int


def random_examples(count, game, rng):
    """Any action may be legal, as in a rules file, and many logits are alike."""
    most = 2 ** (game.entry_bits - 1) - 1
    boards = rng.integers(-most, most, (count, game.position_size), np.int8, endpoint=True)
    legal = rng.random((count, game.actions)) < 0.7
    logits = np.where(legal, rng.choice([NEVER_PLAYED, -10, -1.5, 0], legal.shape), NEVER_PLAYED)
    return Examples(boards, legal, logits.astype(np.float16), rng.random(count, np.float32))


@pytest.mark.parametrize(
    "game", [Sizes(1, 1, 2), Sizes(9, 9, 2), Sizes(75, 37, 8), Sizes(512, 512, 2)]
)
def test_it_holds_and_samples_just_the_latest_examples_as_they_were(game):
    rng = np.random.default_rng(game)
    buffer, expected = ReplayBuffer.empty(game, 5), Examples.blank(0, game)
    for turn in range(200):
        if turn % 20 == 19:
            buffer.capacity = rng.integers(1, 40)
        new = random_examples(rng.integers(turn == 0, 12), game, rng)
        buffer.add(new)
        expected = joined([expected, new]).take(slice(-buffer.capacity, None))
        np.testing.assert_equal(buffer.contents(), expected)
        rows = np.random.default_rng(turn).integers(expected.size, size=7)
        taken = [x.numpy() for x in buffer.take(torch.tensor(rows))]
        np.testing.assert_equal(taken, expected.take(rows))


def test_self_play_on_a_large_board_stores_logits_only_for_the_cells_in_play(tmp_path):
    stage = {"teacher": "self:sims=4", "games": 4}
    settings = {"init": "gomoku", "stages": [stage], "evaluation__opponents": ["random"]}
    runs.train(tmp_path, "gomoku", game="gomoku:shape=20x20", evaluation__games=2, **settings)
    buffer = runs.state(tmp_path).buffer
    packed, whole = (sum(x.nbytes for x in xs) for xs in (buffer.packed, buffer.contents()))
    assert packed < whole / 3


def test_taking_examples_reads_nothing_back_from_the_device(rng):
    """Tensors on the meta device have shapes and no data, so any read-back fails."""
    buffer = ReplayBuffer.of(random_examples(20, Sizes(9, 9, 2), rng), Sizes(9, 9, 2))
    buffer.move_to(torch.device("meta"))
    taken = buffer.take(torch.zeros(7, dtype=torch.long, device="meta"))
    assert [x.shape for x in taken] == [(7, 9), (7, 9), (7, 9), (7,)]
