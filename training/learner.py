"""The learner: gradient steps on examples from the replay buffer.

Each step samples a minibatch, applies a random symmetry to each example, computes the gradient of
the loss (`loss.py`), and has the optimiser update the weights (`soap.py`). On a CPU, threads
compute the gradient in parts, called shards. On a GPU, the step is replayed as a CUDA graph.
"""

import functools
import logging
import math
import statistics
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from c3d.games.base import Game
from c3d.nets.base import KernelNetwork, Network, weights_of
from c3d.training import cuda_graph
from c3d.training.config.keys import Learning
from c3d.training.examples import Examples
from c3d.training.loss import (
    GradientFunction,
    Minibatch,
    can_be_sharded,
    gradient_function,
    make_minibatch,
    metrics,
)
from c3d.training.replay import ExampleTensors, ReplayBuffer
from c3d.training.soap import Optimiser
from c3d.utils import stopping, threads
from c3d.utils.arrays import Array
from c3d.utils.errors import C3DError

log = logging.getLogger("c3d")
_WARM_UP_STEPS = 30  # over which the learning rate rises from 0
# Minibatches are sampled several at a time, in *pieces* of about this many board cells.
_PIECE_CELLS = 2**15
_PIECES = 8  # how many pieces are sampled in parallel
_REPORTED_SAMPLES = 1024  # the training metrics are means over about this many of the last samples
_CHECK_RATE = 1e-3
# A CUDA graph is checked by taking one step with it and one without, at `_CHECK_RATE`. The updates
# may differ by this share of their norm, since a GPU may add numbers in any order.
_CHECK_TOLERANCE = 0.05

Step = Callable[..., Sequence[Tensor]]  # from a minibatch's tensors to the logits and the values


class LearnerState(NamedTuple):
    steps: int
    weights: dict[str, Array]  # the moving average; the latest are in the optimiser's state
    optimiser: dict[str, Array]


class _ForVariant(NamedTuple):
    """What the learner needs for examples of one board. A linenet can learn from several."""

    network: Network
    gradient: GradientFunction
    symmetries: list[Tensor]  # as in `Symmetries`


class Learner:
    """Trains a network. `settings` may be replaced between calls, as when a run's batch grows.

    On a CPU each minibatch is split into a shard for each of the `workers`, if it is large enough.
    """

    def __init__(
        self, network: Network, settings: Learning, device: torch.device, workers: int = 1
    ) -> None:
        self.network, self.settings, self.device = network.to(device), settings, device
        named = [(name, x) for name, x in network.named_parameters() if x.requires_grad]
        self._optimiser = Optimiser(
            (x for _, x in named), settings.optimiser, settings.weight_decay
        )
        self._parameters = dict(named[index] for index in self._optimiser.order)
        self._most_shards = workers if device.type == "cpu" and can_be_sharded(network) else 1
        self._variants: dict[Game, _ForVariant] = {}
        # For each board, the CUDA graph, and the settings with which it was captured.
        self._graphs: dict[Game, tuple[Learning, Step]] = {}
        self.uses_graph = cuda_graph.has_graphs(device)
        self._latest: deque[tuple[Tensor, ...]] = deque()  # the last steps' outputs and minibatches
        self.steps = 0

    def _for_variant(self, variant: Game) -> _ForVariant:
        if variant not in self._variants:
            network = self.network
            if variant != network.game:  # a module for that board, with the very same parameters
                assert isinstance(network, KernelNetwork)
                network = type(network)(variant, network.spec).to(self.device)
                network.load_state_dict(self._parameters, assign=True)
            weights, shards = self._optimiser.weights, self._most_shards
            self._variants[variant] = _ForVariant(
                network,
                gradient_function(network, self._parameters, weights, shards),
                [torch.tensor(x, dtype=torch.long, device=self.device) for x in variant.symmetries],
            )
        return self._variants[variant]

    def train_steps(
        self, buffers: Sequence[ReplayBuffer], steps: int, rate: float, seed: int
    ) -> None:
        """Take `steps` steps, or fewer if time runs out. There is a buffer for each board."""
        self._latest = deque(maxlen=math.ceil(_REPORTED_SAMPLES / self.settings.batch))
        self.network.train()
        for variant, batch in self._minibatches(buffers, steps, seed):
            step = self._graph_for(variant, batch) or functools.partial(self._step, variant)
            self.steps += 1
            self._optimiser.prepare(self.steps, rate * min(1, self.steps / _WARM_UP_STEPS))
            self._latest.append((*step(*batch), *batch))
            self._optimiser.finish(self.steps)
            stopping.check_request()
            if stopping.is_out_of_time():
                break
        self.network.eval()
        if not self._optimiser.weights.isfinite().all():
            raise C3DError(
                f"the loss turned NaN by step {self.steps}. The last saved state is intact; "
                "resume with a lower learning_rate"
            )

    def training_metrics(self) -> dict[str, float]:
        """The `metrics` of the last samples that `train_steps` took."""
        each = [metrics(logits, values, Minibatch(*rest)) for logits, values, *rest in self._latest]
        return {name: statistics.fmean(x[name] for x in each) for name in each[0]}

    def _step(self, variant: Game, *batch: Tensor) -> Sequence[Tensor]:
        """One gradient step. Return the network's logits and values.

        Its shapes are fixed and it reads nothing back to the CPU, so a CUDA graph can replay it.
        """
        settings = self.settings
        shards = max(min(self._most_shards, settings.batch // self.network._least_shard), 1)
        logits, values, gradient = self._for_variant(variant).gradient(
            Minibatch(*batch), settings.value_weight, math.ceil(settings.batch / shards)
        )
        self._optimiser.update(gradient, settings.max_grad_norm)
        return logits, values

    def _minibatches(
        self, buffers: Sequence[ReplayBuffer], steps: int, seed: int
    ) -> Iterator[tuple[Game, Minibatch]]:
        """Sample a minibatch for each step, uniformly from the buffers. Each is of one board.

        For data augmentation, each example is transformed by a random symmetry of the game.
        """
        size, device, first_step = self.settings.batch, self.device, self.steps
        sizes, prepared = (
            np.array([x.size for x in buffers]),
            [self._for_variant(x.game) for x in buffers],
        )
        for buffer in buffers:
            buffer.move_to(device)

        def sample(piece: range) -> list[tuple[Game, Minibatch]]:
            key = seed, first_step + piece.start
            chosen = np.random.default_rng(key).choice(len(buffers), p=sizes / sizes.sum())
            buffer, for_variant, generator = (
                buffers[chosen],
                prepared[chosen],
                self._generator(*key),
            )

            def draw(choices: int) -> Tensor:
                shape = (len(piece) * size,)
                return torch.randint(choices, shape, generator=generator, device=device)

            boards, legal, logits, values = buffer.take(draw(buffer.size))
            symmetries = draw(len(for_variant.symmetries[0]))
            entries, actions = (x.index_select(0, symmetries) for x in for_variant.symmetries)
            examples = ExampleTensors(
                boards.gather(1, entries),
                legal.gather(1, actions),
                logits.gather(1, actions),
                values,
            )
            whole = make_minibatch(for_variant.network, examples, self.settings.noise, generator)
            return [(buffer.game, batch) for batch in whole.split(size)]

        in_piece = math.ceil(_PIECE_CELLS / (size * max(x.game.cells for x in buffers)))
        pieces = [range(steps)[some] for some in threads.shards(steps, in_piece)]
        for some in threads.shards(len(pieces), _PIECES):
            for batches in threads.share(sample, pieces[some]):
                yield from batches

    def _generator(self, *key: int) -> torch.Generator:
        """A generator seeded by the run's seed and a step's number, so no state need be saved."""
        (state,) = np.random.SeedSequence(key).generate_state(1, np.uint64)
        return torch.Generator(self.device).manual_seed(int(state))

    def _graph_for(self, variant: Game, batch: Minibatch) -> Step | None:
        """`_step` as a CUDA graph, or None if graphs are unavailable or this one fails its check.

        The graph is captured again whenever the settings have changed.
        """
        self._graphs = {game: x for game, x in self._graphs.items() if x[0] == self.settings}
        if self.uses_graph and variant not in self._graphs:
            before, step = self.snapshot(), functools.partial(self._step, variant)
            try:
                self._graphs[variant] = self.settings, self._checked_graph(step, batch, before)
            except RuntimeError as error:
                log.warning("Learning goes on with no CUDA graph, and so more slowly: %s", error)
                self.uses_graph = False
            self.restore(before)
        return self._graphs[variant][1] if variant in self._graphs else None

    def _checked_graph(self, plain_step: Step, batch: Minibatch, before: LearnerState) -> Step:
        """Capture a step, and raise RuntimeError unless a replay matches a plain step."""
        # The capture uses other examples and another learning rate than the check, so the check
        # fails if either was frozen into the graph.
        self._optimiser.prepare(1, rate=0)
        graph = cuda_graph.CudaGraph(plain_step, [x[:1].expand_as(x).contiguous() for x in batch])

        def update_by(step: Step) -> Tensor:
            self.restore(before)
            weights = self._optimiser.weights.clone()
            self._optimiser.prepare(self.steps + 1, _CHECK_RATE)
            step(*batch)
            return self._optimiser.weights - weights

        plain, replayed = update_by(plain_step), update_by(graph)
        if not (plain - replayed).norm() <= _CHECK_TOLERANCE * plain.norm():
            raise RuntimeError("its replay of a step differs from the plain step")
        return graph

    def validate(self, examples: Examples, seed: int) -> dict[str, float]:
        """The `metrics` on these examples, without learning from them."""
        tensors = ExampleTensors(*(torch.tensor(x, device=self.device) for x in examples))
        generator = self._generator(seed, self.steps, 1)
        batch = make_minibatch(self.network, tensors, self.settings.noise, generator)
        with self._optimiser.averaged():
            predicted = self.network.evaluator()(examples.boards, batch.noise.numpy(force=True))
        logits, values = (
            torch.tensor(x, device=self.device) for x in predicted.masked(examples.legal)
        )
        return metrics(logits, values, batch)

    def trial_steps(self, examples: Examples, steps: int) -> None:
        """Take steps and undo them, in order to time them or to warm up.

        The first step that a learner takes compiles the kernels, or captures the CUDA graph.
        """
        before = self.snapshot()
        self.train_steps([ReplayBuffer.of(examples, self.network.game)], steps, rate=0, seed=0)
        self.restore(before)

    def snapshot(self) -> LearnerState:
        with self._optimiser.averaged():
            weights = weights_of(self.network)
        return LearnerState(self.steps, weights, self._optimiser.snapshot())

    def restore(self, saved: LearnerState) -> None:
        self.network.load_state_dict({name: torch.tensor(x) for name, x in saved.weights.items()})
        self._optimiser.restore(saved.optimiser)
        self.steps = saved.steps
