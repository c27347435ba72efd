"""The training loop. Imitation and self-play differ only in who the teacher is."""

import time
from dataclasses import replace
from typing import Any

import numpy as np
from tqdm import tqdm

from c3d.nets.agent_file import AgentFile
from c3d.nets.build import build_network
from c3d.nets.loading import load_evaluator
from c3d.support import stopping
from c3d.training.config_file import to_toml
from c3d.training.curves import Curves
from c3d.training.devices import pick_device
from c3d.training.folder import RunFolder
from c3d.training.gauntlet import Gauntlet
from c3d.training.generate import Job
from c3d.training.held_out import HeldOut
from c3d.training.learner import Learner
from c3d.training.schedule import Round, after_round, learning_rate, next_round
from c3d.training.state import Checkpoint, LearnerState, RunState
from c3d.training.workers import Workers

SAVE_SECONDS = 15.0
_PLAY, _LEARN, _VALIDATE = range(3)  # separate streams of randomness


class Trainer:
    """`state` is replaced at the end of each round, so one that is cut short leaves no trace."""

    def __init__(self, state: RunState, folder: RunFolder) -> None:
        self.state, self.folder, config = state, folder, state.config
        network = build_network(config.rules, config.network_spec, seed=None)
        self._learner = Learner(network, config.learning, pick_device(config.device))
        self._learner.restore(state.learner)
        self._held_out = HeldOut(config.rules, config.evaluation.positions)
        self._gauntlet = Gauntlet(config, self._held_out)

    def run(self, workers: Workers, curves: Curves, bar: "tqdm[Any]") -> None:
        saved_at, config = time.monotonic(), self.state.config
        curves.add_config(self.state.learner.steps + 1, to_toml(config))
        try:
            while plan := next_round(config, self.state.progress):
                bar.set_description(config.stages[plan.stage].teacher)
                self.state = self._round(plan, workers, curves)
                best = self.state.best
                bar.set_postfix(best.record["scores"] if best else {}, refresh=False)
                bar.update(plan.games)
                if plan.evaluates or time.monotonic() - saved_at > SAVE_SECONDS:
                    self.folder.save(self.state)
                    saved_at = time.monotonic()
        except stopping.Stopped:
            self.folder.save(self.state)
            raise

    def _round(self, plan: Round, workers: Workers, curves: Curves) -> RunState:
        """Generate, and meanwhile learn from what the buffer already holds."""
        state, started = self.state, time.perf_counter()
        config, progress = state.config, state.progress
        playing = workers.start(self._jobs(plan))

        if progress.steps_due:
            rate = learning_rate(config, progress)
            figures = self._learner.learn(state.buffer, progress.steps_due, rate, self._rng(_LEARN))
            speed = progress.steps_due * config.learning.batch / (time.perf_counter() - started)
            curves.add_learning(self._learner.steps, "training", figures)
            curves.add(
                self._learner.steps,
                {"schedule/learning_rate": rate, "throughput/samples_per_second": speed},
            )
        learnt = self._learner.snapshot()
        best = self._evaluate(learnt, curves) if plan.evaluates else state.best

        played = workers.collect(playing)
        fresh = [self._held_out.dropped_from(job.training) for job in played]
        # The buffers change in place, so only now, after the round's last chance to stop.
        for job, examples in zip(played, fresh, strict=True):
            state.buffer.add(examples)
            state.validation.add(job.validation)

        seconds = time.perf_counter() - started
        if played and progress.steps_due:
            curves.add(learnt.steps, {"throughput/games_per_second": plan.games / seconds})
        positions = sum(examples.size for examples in fresh)
        progress = after_round(config, progress, plan, positions, seconds)
        return replace(state, progress=progress, learner=learnt, best=best)

    def _rng(self, stream: int) -> np.random.Generator:
        return np.random.default_rng((self.state.config.seed, self.state.progress.round, stream))

    def _jobs(self, plan: Round) -> list[Job]:
        config, progress = self.state.config, self.state.progress
        learner = AgentFile(config.rules, config.network_spec, self.state.learner.weights, {})
        games, size = range(progress.games, progress.games + plan.games), config.learning.job_games
        return [
            Job(
                learner,
                config.stages[plan.stage],
                config.learning.td_lambda,
                games[start : start + size],
                (config.seed, progress.round, _PLAY, start),
                str(self._learner.device),
            )
            for start in range(0, plan.games, size)
        ]

    def _evaluate(self, learnt: LearnerState, curves: Curves) -> Checkpoint:
        """Measure the network and write a checkpoint; return the best so far."""
        state, step, evaluator = self.state, learnt.steps, self._learner.network.evaluator()
        config = state.config
        if state.validation.size:
            figures = self._learner.validate(state.validation.contents(), self._rng(_VALIDATE))
            curves.add_learning(step, "validation", figures)
        figures = self._gauntlet.measure(evaluator)
        curves.add(step, figures)
        curves.add_policy(step, evaluator)

        scores = {name: figures[f"score/{name}"] for name in config.evaluation.opponents}
        record = {"step": step, "games": state.progress.games, "scores": scores}
        checkpoint = Checkpoint(learnt.weights, record)
        self.folder.add_checkpoint(step, checkpoint.agent_file(config), config.evaluation.keep)
        if state.best is None:
            return checkpoint
        best = load_evaluator(state.best.agent_file(config), config.network_spec.kind)
        return checkpoint if self._gauntlet.passes_gate(evaluator, best) else state.best
