"""Helpers for tests that train."""

from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import c3d
from c3d.training.runs.state import RunState


def train(folder, preset="tiny", **overrides):
    """Keys are spelt with __ for the dots."""
    named = {key.replace("__", "."): value for key, value in overrides.items()}
    return c3d.train(preset, folder, named, progress=False)


def state(folder):
    return RunState.load(folder / "state.bin")


def weights(folder):
    return {name: x.tobytes() for name, x in state(folder).learner.weights.items()}


def events(folder):
    """What TensorBoard would show."""
    return EventAccumulator(str(folder / "events"), {"scalars": 0}).Reload()


def curves(folder):
    found = events(folder)
    return {tag: [(e.step, e.value) for e in found.Scalars(tag)] for tag in found.Tags()["scalars"]}
