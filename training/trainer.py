"""The training loop. Imitation and self-play differ only in who the teacher is."""

import copy
import time
from typing import Any

import numpy as np
from torch import Tensor
from tqdm import tqdm

from c3d.nets.agent_file import AgentFile
from c3d.nets.base import Network
from c3d.support import stopping
from training.checks import pick_device
from training.config import Config
from training.config_file import to_toml
from training.curves import Curves
from training.examples import ReplayBuffer
from training.folder import RunFolder
from training.gauntlet import Examiner
from training.generate import Job
from training.learner import Learner
from training.schedule import Round, finish_round, learning_rate, next_round
from training.state import Best, State
from training.workers import Workers

SAVE_SECONDS = 15.0
_VALIDATION_POSITIONS = 2000
_PLAY, _LEARN, _VALIDATE = range(3)  # separate streams of randomness


class Trainer:
    def __init__(self, config: Config, folder: RunFolder, state: State) -> None:
        assert config.network is not None
        self.config, self.folder, self.spec = config, folder, config.network
        self.progress, self.best = state.progress, state.best
        self.learner = Learner(
            self._network(state.weights),
            config.learning,
            pick_device(config.device),
        )
        self.learner.restore(state.steps, state.optimiser)
        self.buffer = ReplayBuffer(config.learning.buffer, config.rules.cells)
        self.buffer.add(state.buffer)
        self.validation = ReplayBuffer(_VALIDATION_POSITIONS, config.rules.cells)
        self.validation.add(state.validation)
        self.examiner = Examiner(config)
        self._mark()

    def run(self, workers: Workers, curves: Curves, bar: "tqdm[Any]") -> None:
        saved_at = time.monotonic()
        curves.add_config(self.learner.steps + 1, to_toml(self.config))
        try:
            while plan := next_round(self.config, self.progress):
                bar.set_description(self.config.stages[plan.stage].teacher)
                self._round(plan, workers, curves)
                self._mark()
                bar.set_postfix(self.best.record["scores"] if self.best else {}, refresh=False)
                bar.update(plan.games)
                if plan.evaluates or time.monotonic() - saved_at > SAVE_SECONDS:
                    self.save()
                    saved_at = time.monotonic()
        except stopping.Stopped:
            self.save()
            raise

    def _round(self, plan: Round, workers: Workers, curves: Curves) -> None:
        """Generate, and meanwhile learn from what the buffer already holds."""
        progress, started = self.progress, time.perf_counter()
        playing = workers.start(self._jobs(plan))

        if progress.steps_due:
            rate = learning_rate(self.config, progress)
            figures = self.learner.learn(self.buffer, progress.steps_due, rate, self._rng(_LEARN))
            samples = progress.steps_due * self.config.learning.batch
            speed = samples / (time.perf_counter() - started)
            curves.add_learning(self.learner.steps, "training", figures)
            curves.add(
                self.learner.steps,
                {"schedule/learning_rate": rate, "throughput/samples_per_second": speed},
            )
        if plan.evaluates:
            self._evaluate(curves)

        played = workers.collect(playing)
        fresh = [self.examiner.without_test_positions(job.training) for job in played]
        for job, examples in zip(played, fresh, strict=True):
            self.buffer.add(examples)
            self.validation.add(job.validation)

        seconds = time.perf_counter() - started
        if played and progress.steps_due:
            curves.add(self.learner.steps, {"throughput/games_per_second": plan.games / seconds})
        progress.seconds += seconds
        finish_round(self.config, progress, plan, sum(examples.size for examples in fresh))

    def _rng(self, stream: int) -> np.random.Generator:
        return np.random.default_rng((self.config.seed, self.progress.round, stream))

    def _jobs(self, plan: Round) -> list[Job]:
        learner, stage = self._agent_file(self.learner.weights()), self.config.stages[plan.stage]
        games, size = (
            range(self.progress.games, self.progress.games + plan.games),
            self.config.learning.job_games,
        )
        seed = (self.config.seed, self.progress.round, _PLAY)
        return [
            Job(
                learner,
                stage,
                games[start : start + size],
                (*seed, start),
                str(self.learner.device),
            )
            for start in range(0, plan.games, size)
        ]

    def _evaluate(self, curves: Curves) -> None:
        network, step = self.learner.network, self.learner.steps
        if self.validation.size:
            figures = self.learner.validate(self.validation.contents(), self._rng(_VALIDATE))
            curves.add_learning(step, "validation", figures)
        figures = self.examiner.measure(network)
        curves.add(step, figures)
        curves.add_policy(step, network)

        scores = {name: figures[f"score/{name}"] for name in self.config.evaluation.opponents}
        checkpoint = Best(
            self.learner.weights(), {"step": step, "games": self.progress.games, "scores": scores}
        )
        self.folder.add_checkpoint(step, self._export(checkpoint), self.config.evaluation.keep)
        if self.best is None or self.examiner.is_as_good(network, self._network(self.best.weights)):
            self.best = checkpoint

    def _agent_file(self, weights: dict[str, Tensor], **training: Any) -> AgentFile:
        return AgentFile(self.config.rules, self.spec, weights, training)

    def _network(self, weights: dict[str, Tensor]) -> Network:
        return self._agent_file(weights).network(self.spec.kind)

    def _export(self, checkpoint: Best) -> AgentFile:
        config = self.config.model_dump(mode="json", exclude={"ray_address", "workers"})
        return self._agent_file(checkpoint.weights, **checkpoint.record, config=config)

    def _mark(self) -> None:
        """Note the state between two rounds, which is what gets saved if the next is cut short.

        The buffers need no copy: a round changes them only after its last chance to stop.
        """
        learner = self.learner
        self._marked = (
            copy.deepcopy(self.progress),
            learner.steps,
            learner.weights(),
            learner.optimiser_state(),
            self.best,
        )

    def save(self) -> None:
        state = State(
            self.config, *self._marked, self.buffer.contents(), self.validation.contents()
        )
        self.folder.save(state)
        self.export_best()

    def export_best(self) -> None:
        if best := self._marked[-1]:
            self._export(best).save(self.folder.best)
