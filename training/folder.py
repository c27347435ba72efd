"""A run's folder: its lock, its saved state and its checkpoints."""

import itertools
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import filelock

from c3d.agents.specs import BEST_FILE, checkpoints
from c3d.nets.agent_file import AgentFile
from c3d.support.errors import C3DError
from c3d.support.files import write_bytes
from training.config import Config
from training.config_file import to_toml
from training.state import Damaged, State

log = logging.getLogger("c3d")
_LOCK = "trainer.lock"


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.events = path / "events"
        self.best = path / BEST_FILE
        self._states = path / "state.bin", path / "state.previous.bin"

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Hold the folder. The system frees the lock however this process ends."""
        lock = filelock.FileLock(self.path / _LOCK, blocking=False)
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            lock.acquire()
        except filelock.Timeout:
            raise C3DError(f"another trainer is already using {self.path}") from None
        except OSError as error:
            raise C3DError(f"cannot use {self.path} as a run folder: {error.strerror}") from None
        try:
            yield
        finally:
            lock.release()

    def load(self) -> State | None:
        """The newest sound state, or None in a new folder."""
        damaged = []
        for path in filter(Path.exists, self._states):
            try:
                state = State.load(path)
            except Damaged:
                damaged.append(path)
                continue
            for bad in damaged:
                log.warning("%s is damaged; going back to the state before it", bad)
                bad.unlink()  # or the next save would keep it in place of the sound one
            return state
        if damaged:
            raise C3DError(
                f"every saved state in {self.path} is damaged. To go on from its weights, train "
                f"into another folder with --set init={self.path}"
            )
        if self.best.exists() or checkpoints(self.path) or (self.path / "config.toml").exists():
            raise C3DError(
                f"{self.path} holds a config or agents, but no state to resume from. "
                "Choose another --out, so that they are not overwritten"
            )
        return None

    def save(self, state: State) -> None:
        state.save(*self._states)

    def write_config(self, config: Config) -> None:
        note = "# The config of this run, with every default filled in. Each start rewrites it.\n"
        write_bytes(self.path / "config.toml", (note + to_toml(config)).encode())

    def add_checkpoint(self, step: int, file: AgentFile, keep: int) -> None:
        (self.path / "checkpoints").mkdir(exist_ok=True)
        file.save(self.path / "checkpoints" / f"{step}.safetensors")
        found = checkpoints(self.path)
        while len(found) > keep:
            # Drop the one whose loss leaves the smallest gap; the first and last always stay.
            steps = list(found)
            _, step = min((after - before, at) for before, at, after in _triples(steps))
            found.pop(step).unlink()

    def forget_after(self, step: int) -> None:
        """Remove what was written after the saved state, since that work is about to be redone."""
        later = [path for at, path in checkpoints(self.path).items() if at > step]
        for path in itertools.chain(later, self.path.glob("checkpoints/*.partial")):
            path.unlink()


def _triples(items: list[int]) -> Iterator[tuple[int, int, int]]:
    return zip(items, items[1:], items[2:], strict=False)
