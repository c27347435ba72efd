"""Gradient steps on examples from the replay buffer."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from c3d.game.symmetry import symmetries
from c3d.nets.base import Network, weights_of
from c3d.support import stopping, threads
from c3d.support.arrays import Array
from c3d.support.errors import C3DError
from c3d.training.config.keys import Learning
from c3d.training.examples import Examples
from c3d.training.loss import Minibatch, differentiator, figures, make_minibatch
from c3d.training.replay import ReplayBuffer
from c3d.training.soap import Optimiser

_PIECE_CELLS = 2**16  # minibatches are prepared in pieces of about this many cells...
_PIECES = 8  # ...and this many pieces at a time
_REPORTED_SAMPLES = 1024  # the training figures are means over a round's last samples


class LearnerState(NamedTuple):
    steps: int
    weights: dict[str, Array]
    optimiser: dict[str, Array]


class Learner:
    """`settings` may be replaced between calls of `learn`, as when a run's batch grows."""

    def __init__(self, network: Network, settings: Learning, device: torch.device) -> None:
        self.network, self.settings, self.device = network.to(device), settings, device
        named = [(name, x) for name, x in network.named_parameters() if x.requires_grad]
        optimiser = Optimiser((x for _, x in named), settings.optimiser, settings.weight_decay)
        in_order = dict(named[index] for index in optimiser.order)
        self._optimiser = optimiser
        self._differentiate = differentiator(network, in_order, optimiser.weights)
        self.steps = 0

    def learn(
        self,
        buffer: ReplayBuffer,
        steps: int,
        rate: Callable[[int], float],
        rng: np.random.Generator,
    ) -> dict[str, float]:
        """Take `steps` steps, or fewer if time runs out, each at the `rate` for its number."""
        reported: list[tuple[Tensor, ...]] = []
        self.network.train()
        for batch in self._minibatches(buffer, steps, rng):
            logits, values, gradient = self._differentiate(self.settings.value_weight, batch)
            self.steps += 1
            self._optimiser.step(
                gradient, self.steps, rate(self.steps), self.settings.max_grad_norm
            )
            reported.append((logits, values, *batch))
            del reported[: -math.ceil(_REPORTED_SAMPLES / self.settings.batch)]
            stopping.check_request()
            if stopping.is_out_of_time():
                break
        self.network.eval()

        logits, values, *fields = map(torch.cat, zip(*reported, strict=True))
        means = figures(logits, values, Minibatch(*fields))
        finite = self._optimiser.weights.isfinite().all()
        if not (finite and np.isfinite(list(means.values())).all()):
            raise C3DError(
                f"the loss turned NaN by step {self.steps}. The last saved state is intact; "
                "resume with a lower learning_rate"
            )
        return means

    def validate(self, examples: Examples, rng: np.random.Generator) -> dict[str, float]:
        batch = make_minibatch(self.network, examples, self.settings.noise, rng)
        predicted = self.network.evaluator()(examples.boards, batch.noise.numpy(force=True))
        logits, values = (torch.tensor(x, device=self.device) for x in predicted)
        return figures(logits, values, batch)

    def warm_up(self) -> None:
        """Have the kernels compiled. It changes no weight."""
        blank = Examples.blank(1, self.network.game.cells)
        blank.boards[0], before = self.network.game.first_board(), self.snapshot()
        self.learn(ReplayBuffer.of(blank), 1, lambda _: 0.0, np.random.default_rng(0))
        self.restore(before)

    def _minibatches(
        self, buffer: ReplayBuffer, steps: int, rng: np.random.Generator
    ) -> Iterator[Minibatch]:
        """Each example comes under a random symmetry of the game: data augmentation."""
        group, size = symmetries(self.network.game), self.settings.batch

        def prepare(piece: tuple[int, np.random.Generator]) -> list[Minibatch]:
            batches, rng = piece
            examples = buffer.sample(batches * size, rng)
            examples = examples.transformed(group[rng.integers(len(group), size=examples.size)])
            return make_minibatch(self.network, examples, self.settings.noise, rng).split(size)

        in_piece = math.ceil(_PIECE_CELLS / (size * self.network.game.cells))
        counts = [min(in_piece, steps - done) for done in range(0, steps, in_piece)]
        for some in threads.shards(len(counts), _PIECES):
            pieces = list(zip(counts[some], rng.spawn(len(counts[some])), strict=True))
            for prepared in threads.share(prepare, pieces):
                yield from prepared

    def snapshot(self) -> LearnerState:
        return LearnerState(self.steps, weights_of(self.network), self._optimiser.snapshot())

    def restore(self, saved: LearnerState) -> None:
        self.network.load_state_dict({name: torch.tensor(x) for name, x in saved.weights.items()})
        self._optimiser.restore(saved.optimiser)
        self.steps = saved.steps
