from dataclasses import replace

import numpy as np

from c3d.nets.agent_file import read_agent_file
from c3d.training.runs.folder import RunFolder


def test_checkpoints_are_pruned_evenly(tiny_run, tmp_path):
    file = read_agent_file(tiny_run / "agent.safetensors")
    for step in range(1, 101):
        RunFolder(tmp_path).add_checkpoint(replace(file, training={"step": step}), keep=6)
    steps = list(RunFolder(tmp_path).checkpoints())
    assert (len(steps), steps[0], steps[-1]) == (6, 1, 100)
    assert np.diff(steps).max() <= 40
