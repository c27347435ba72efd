"""What a pool of actors is, wherever they run."""

from collections.abc import Mapping
from concurrent.futures import Future
from typing import Any, Protocol

from c3d.agents.base import Agent


class Task(Protocol):
    """It can be pickled. `guests` are the user's own players, by their names."""

    @property
    def players(self) -> tuple[str, ...]:
        """The names of all who play in it."""

    def run(self, guests: Mapping[str, Agent]) -> Any: ...


class Actors(Protocol):
    def submit(self, task: Task) -> Future[Any]:
        """Tasks begin in the order in which they are submitted, each on the next free actor."""

    def close(self) -> None:
        """Give up any work in hand."""
