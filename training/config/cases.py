"""A config's `[[when]]` tables: settings that replace its own when it trains on certain games."""

from typing import Any

from c3d.games.line_game import Game, load_game
from c3d.training.config.keys import Config
from c3d.utils.errors import C3DError, blaming
from c3d.utils.schema import plain_keys

ANY_RULES_FILE = "*.py"


def for_game(table: dict[str, Any], game: Any, source: str) -> dict[str, Any]:
    """The config without its `when`, and with the settings of the first case that names `game`.

    Every case is checked, so that a mistake shows whichever game is trained.
    """
    general = dict(table)
    if (cases := general.pop("when", None)) is None:
        return general
    if not isinstance(cases, list) or not all(isinstance(case, dict) for case in cases):
        raise C3DError(f"{source}: when must be a list of tables, each headed [[when]]")
    Config.read(general, source)
    by_game: dict[Game | str, dict[str, Any]] = {}
    for index, case in enumerate(cases):
        with blaming(f"{source}: when.{index}"):
            settings = plain_keys(case)
            games, merged = _games(settings.pop("game", None)), _merged(general, settings)
            Config.read(merged, source="")
        by_game = dict.fromkeys(games, merged) | by_game
    asked = load_game(game)  # a fault here is in an override
    return by_game.get(asked, general if asked.has_lines else by_game.get(ANY_RULES_FILE, general))


def _games(named: Any) -> list[Game | str]:
    specs = [named] if isinstance(named, str) else named
    if not specs or not isinstance(specs, list):
        raise C3DError('it needs a game or a list of games, as in game = "qubic"')
    return [spec if spec == ANY_RULES_FILE else load_game(spec) for spec in specs]


def _merged(general: Any, special: Any) -> Any:
    """Tables merge key by key. Anything else is replaced whole, the list of stages too."""
    if not (isinstance(general, dict) and isinstance(special, dict)):
        return special
    general, special = plain_keys(general), plain_keys(special)
    return general | {key: _merged(general.get(key), value) for key, value in special.items()}
