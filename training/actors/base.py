"""What a pool of workers is, wherever they are."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Protocol

from c3d.agents.base import Agent


class Task(Protocol):
    """It can be pickled. `guests` are the user's own players, by their names."""

    def run(self, guests: Mapping[str, Agent]) -> Any: ...


class Underway(Protocol):
    def results(self) -> Iterator[Any]:
        """In the order of the jobs, each as soon as it is there."""

    def cancel(self) -> None: ...


class Workers(Protocol):
    def start(self, jobs: Sequence[Task]) -> Underway: ...

    def are_all_busy(self) -> bool:
        """Whether they are on this machine, and each is at work."""

    def close(self) -> None:
        """Give up any work in hand."""
