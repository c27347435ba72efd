"""Turning a game spec, such as `qubic:size=5` or `go.py`, into a `Game`.

A rules file is code, so it runs only if the user has named it, and never because a stored file
mentions it.
"""

import os
from typing import Any

from c3d.games.base import Game, needs_naming
from c3d.games.line_game import line_game
from c3d.utils import arguments
from c3d.utils.errors import C3DError
from c3d.utils.options import split_rules_spec


def is_rules_file(spec: str) -> bool:
    """Whether the spec is `FILE.py`, with or without parameters."""
    return split_rules_spec(spec)[0].lower().endswith(".py")


def load_game(spec: str | os.PathLike[str] | Game) -> Game:
    """The game that `PRESET[:key=value,...]` or `FILE.py` names. A rules file is run to load it."""
    if isinstance(spec, Game):
        return spec
    if is_rules_file(text := arguments.path("a game", spec)):
        # Imported here, so that line games start faster.
        from c3d.games.rules_file.loading import load_rules_file

        return load_rules_file(text.strip())
    return line_game(text)


def stored_game(spec: str, named: Game | None) -> Game:
    """The game that a stored file, such as a record, gives as `spec`.

    A rules file is never loaded here. The user must have named it, and it is passed in as `named`.
    """
    if not is_rules_file(spec):
        return line_game(spec)
    if named is None:
        raise needs_naming(spec)
    if not named.runs_code:
        raise C3DError(f"its game is the rules file {spec}, not {named}")
    if (parameters := split_rules_spec(spec)[1]) and parameters != split_rules_spec(str(named))[1]:
        raise C3DError(f"its game is {spec}, not {named}: add --game {spec}")
    return named


def outlined_game(name: str, outline: dict[str, Any] | None) -> Game:
    """The game of an agent file or a run.

    For a rules file they store only an `Outline`, so the game that is returned cannot be played.
    """
    if outline is None:
        return line_game(name)
    from c3d.games.rules_file.game import Outline, RulesGame

    return RulesGame(name, Outline.read(outline, "rules"))
