import numpy as np
import pytest
import runs
import torch

from c3d.training.examples import NEVER_PLAYED, Examples
from c3d.training.replay import ReplayBuffer
from c3d.utils.arrays import joined


def random_examples(count, cells, rng):
    """Any cell may be legal, as in a rules file, and many logits are alike."""
    boards = rng.integers(-1, 2, (count, cells), np.int8)
    logits = rng.choice([NEVER_PLAYED, -10, -1.5, 0], (count, cells))
    return Examples(boards, logits.astype(np.float16), rng.random(count, np.float32))


@pytest.mark.parametrize("cells", [1, 9, 64, 512])
def test_it_holds_and_samples_just_the_latest_examples_as_they_were(cells):
    rng = np.random.default_rng(cells)
    buffer, expected = ReplayBuffer.empty(cells, 5), Examples.blank(0, cells)
    for turn in range(200):
        if turn % 20 == 19:
            buffer.capacity = rng.integers(1, 40)
        new = random_examples(rng.integers(turn == 0, 12), cells, rng)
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
    buffer = ReplayBuffer.of(random_examples(20, 9, rng))
    buffer.move_to(torch.device("meta"))
    taken = buffer.take(torch.zeros(7, dtype=torch.long, device="meta"))
    assert [x.shape for x in taken] == [(7, 9), (7, 9), (7,)]
