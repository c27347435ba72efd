"""Writing the games of matches as records, in one folder."""

import functools
import itertools
from pathlib import Path

from c3d.games.record import GameRecord, Move
from c3d.games.state import GameState
from c3d.utils.errors import C3DError


class Archive:
    """Its files are numbered, and never take the place of one that is there."""

    def __init__(self, folder: Path) -> None:
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise C3DError(f"cannot use {folder} as a folder for games: {error.strerror}") from None
        paths = (folder / f"{number:04}.txt" for number in itertools.count(1))
        self._free_paths = (path for path in paths if not path.exists())

    def add(
        self, first: str, second: str, first_is_x: bool, start: GameState, cells: list[int]
    ) -> None:
        record = GameRecord((first, second) if first_is_x else (second, first), 0, (start,))
        functools.reduce(GameRecord.after, map(Move, cells), record).save(next(self._free_paths))
