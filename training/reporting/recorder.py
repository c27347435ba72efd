"""Keeping the run's folder up to date: its table of metrics, its checkpoints and its state."""

import time

from c3d.training.budget import Round
from c3d.training.evaluation.judge import Verdict
from c3d.training.reporting.listener import Listener
from c3d.training.runs.folder import RunFolder
from c3d.training.runs.state import RunState

SAVE_SECONDS = 15.0


class Recorder(Listener):
    def __init__(self, folder: RunFolder) -> None:
        self._folder, self._saved_at = folder, time.monotonic()
        self._has_news = False  # since the last save

    def round_begins(self, state: RunState, plan: Round) -> None:
        self._folder.check_still_ours()
        if self._has_news and time.monotonic() - self._saved_at > SAVE_SECONDS:
            self._save(state)
        self._has_news = True

    def judged(self, state: RunState, verdict: Verdict) -> None:
        if verdict.checkpoint.record["games"]:  # the start has a file of its own
            file, spared = verdict.checkpoint.agent_file(state.config), state.progress.finished_at
            self._folder.add_checkpoint(file, state.config.evaluation.keep, spared)
        self._save(state)

    def _save(self, state: RunState) -> None:
        self._folder.save(state)
        self._saved_at, self._has_news = time.monotonic(), False

    interrupted = ended = _save
