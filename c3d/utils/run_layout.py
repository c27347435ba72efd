"""Where things are in a run folder. The trainer writes them, and agents and the page read them."""

import os
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

from c3d.utils.options import split_rules_spec

_AGENT_SUFFIX = ".safetensors"


@dataclass
class RunLayout:
    folder: Path

    @property
    def best(self) -> Path:
        return self.folder / f"agent{_AGENT_SUFFIX}"

    @property
    def start(self) -> Path:
        """The network before any learning."""
        return self.folder / f"start{_AGENT_SUFFIX}"

    @property
    def metrics(self) -> Path:
        return self.folder / "metrics.csv"

    @property
    def config(self) -> Path:
        return self.folder / "config.toml"

    @property
    def versions(self) -> Path:
        """A line for each version of c3d that has trained the run."""
        return self.folder / "version.txt"

    def rules_copy(self, game_spec: str) -> Path:
        """Where the run keeps a copy of the rules file that the spec names."""
        name = split_rules_spec(game_spec)[0]
        return self.folder / "rules" / PureWindowsPath(name).name  # which splits at / and \ alike

    def pointer_to_rules(self, game_spec: str) -> str:
        """For an error: how to name the rules that the run was trained on, if it has a copy."""
        if not (copy := self.rules_copy(game_spec)).is_file():
            return ""
        parameters = split_rules_spec(game_spec)[1]
        spec = f"{copy}:{parameters}" if parameters else copy
        return f" The run keeps a copy of its rules: add --game {spec}"

    @property
    def events(self) -> Path:
        return self.folder / "events"

    @property
    def lock(self) -> Path:
        return self.folder / "trainer.lock"

    @property
    def states(self) -> tuple[Path, Path]:
        """The newest saved state, and the one before it."""
        return self.folder / "state.bin", self.folder / "state.previous.bin"

    @property
    def has_state(self) -> bool:
        return any(map(os.path.exists, self.states))

    def result(self, step: int) -> Path:
        """The run's agent as it was when a budget was finished at this step."""
        return self.folder / "finished" / f"{step}{_AGENT_SUFFIX}"

    @property
    def checkpoint_folder(self) -> Path:
        return self.folder / "checkpoints"

    def checkpoint(self, step: int) -> Path:
        return self.checkpoint_folder / f"{step}{_AGENT_SUFFIX}"

    def checkpoints(self) -> dict[int, Path]:
        """The checkpoint files that exist, keyed by step in increasing order."""
        paths = self.checkpoint_folder.glob(f"*{_AGENT_SUFFIX}")
        return dict(sorted((int(path.stem), path) for path in paths if path.stem.isdecimal()))
