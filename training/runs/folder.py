"""A run's folder: its lock, its saved state and its checkpoints."""

import itertools
import logging
import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import filelock

from c3d.games.base import Game
from c3d.nets.agent_file import AgentFile, read_agent_file
from c3d.training.config.file import to_toml
from c3d.training.runs.state import Damaged, RunState
from c3d.utils.errors import C3DError
from c3d.utils.files import SCRATCH_SUFFIX, read_text, write_bytes, write_csv
from c3d.utils.run_layout import RunLayout
from c3d.utils.version import __version__

log = logging.getLogger("c3d")


class RunFolder(RunLayout):
    _locked_file: os.stat_result | None = None

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Lock the folder against other trainers. The system frees the lock if the process dies."""
        lock = filelock.FileLock(self.lock, blocking=False)
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            lock.acquire()
        except filelock.Timeout:
            raise C3DError(f"another trainer is already using {self.folder}") from None
        except OSError as error:
            raise C3DError(f"cannot use {self.folder} as a run folder: {error.strerror}") from None
        try:
            self._locked_file = self.lock.stat()
            yield
        finally:
            lock.release()

    def check_still_ours(self) -> None:
        """Raise an error if the folder has been deleted or moved since it was locked.

        The lock does not prevent that, and another run may since have started at the same path.
        """
        with suppress(OSError):
            if not self._locked_file or os.path.samestat(self._locked_file, self.lock.stat()):
                return
        raise C3DError(f"{self.folder} was deleted or moved during training, so this trainer stops")

    def load(self, named: Game | None = None) -> RunState | None:
        """The newest saved state that is not damaged, or None in a new folder.

        A damaged state is deleted only if the folder is locked, so a mere reader changes nothing.
        `named` is as for `RunState.load`.
        """
        damaged = []
        for path in filter(Path.exists, self.states):
            try:
                state = RunState.load(path, named)
            except Damaged:
                damaged.append(path)
                continue
            for bad in damaged:
                log.warning("%s is damaged; going back to the state before it", bad)
                if self._locked_file:
                    bad.unlink()  # or the next save would keep it as the backup, over the good one
            return state
        if damaged:
            raise C3DError(
                f"every saved state in {self.folder} is damaged. To go on from its weights, train "
                f"into another folder with --set init={self.folder}"
            )
        if self.best.exists() or self.checkpoints() or self.config.exists() or self.start.exists():
            raise C3DError(
                f"{self.folder} holds a config or agents, but no state to resume from. "
                "Choose another --out, so that they are not overwritten"
            )
        return None

    def save(self, state: RunState) -> None:
        self.check_still_ours()
        state.save(*self.states)
        self._write_results(state)

    def _write_results(self, state: RunState) -> None:
        state.agent.agent_file(state.config).save(self.best)
        if state.metrics:
            write_csv(self.metrics, state.metrics)

    def prepare(self, stored: RunState | None, state: RunState) -> None:
        """Make the folder agree with the state that the run starts from."""
        if stored:
            if state.progress.finished_at != stored.progress.finished_at:
                self.result(stored.learner.steps).parent.mkdir(exist_ok=True)
                stored.agent.agent_file(stored.config).save(self.result(stored.learner.steps))
            self._forget_after(state.learner.steps)
        if not state.is_trained or not self.states[0].exists():
            self.save(state)
        else:
            self._write_results(state)  # the trainer may have been killed before it wrote these
        if not state.progress.games:
            state.agent.agent_file(state.config).save(self.start)
        note = "# The config of this run, with every default filled in. Each start rewrites it.\n"
        write_bytes(self.config, (note + to_toml(state.config)).encode())
        self._note_origin(state)

    def _note_origin(self, state: RunState) -> None:
        """Keep c3d's version, and a copy of any rules file. Nothing ever runs that copy unasked."""
        versions = read_text(self.versions).splitlines() if self.versions.exists() else []
        version = f"c3d {__version__}"
        if not state.is_trained and not any(
            line.startswith(f"{version},") for line in versions[-1:]
        ):
            versions.append(f"{version}, from game {state.progress.games}")
            write_bytes(self.versions, "".join(f"{line}\n" for line in versions).encode())
        text, copy = state.config.rules.source_text, self.rules_copy(state.config.game)
        if text is not None and not (copy.exists() and state.progress.games):
            copy.parent.mkdir(exist_ok=True)
            write_bytes(copy, text.encode())

    def add_checkpoint(self, file: AgentFile, keep: int, spared: Collection[int] = ()) -> None:
        """Save a checkpoint, and delete others until `keep` remain, besides the `spared` steps."""
        self.check_still_ours()
        self.checkpoint_folder.mkdir(exist_ok=True)
        file.save(self.checkpoint(file.training["step"]))
        steps = [at for at in self._own_checkpoints() if at not in spared]
        while len(steps) > keep:
            # Delete the one whose removal leaves the smallest gap. The first and last always stay.
            _, step = min((after - before, at) for before, at, after in _triples(steps))
            steps.remove(step)
            # Windows cannot delete a file that is being read. The next call tries again.
            with suppress(PermissionError):
                self.checkpoint(step).unlink()

    def _forget_after(self, step: int) -> None:
        """Remove what was written after the saved state, since that work is about to be redone."""
        later = [self.checkpoint(at) for at in self._own_checkpoints() if at > step]
        for path in itertools.chain(later, self.checkpoint_folder.glob(f"*{SCRATCH_SUFFIX}")):
            path.unlink()

    def _own_checkpoints(self) -> list[int]:
        """The steps of the checkpoints that the trainer wrote, which it may therefore delete.

        A file whose recorded step differs from its name is taken to be the user's.
        """
        steps = []
        for step in self.checkpoints():
            with suppress(C3DError):
                if read_agent_file(self.checkpoint(step)).training.get("step") == step:
                    steps.append(step)
        return steps


def _triples(items: list[int]) -> Iterator[tuple[int, int, int]]:
    return zip(items, items[1:], items[2:], strict=False)
