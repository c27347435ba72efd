"""Reading and writing configs as TOML: presets, files, `[[when]]` tables and `--set` overrides."""

import hashlib
import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tomli_w

from c3d.games.base import Game
from c3d.games.specs import load_game
from c3d.nets.spec import SIZES
from c3d.training.config.keys import FORMAT, Config
from c3d.utils.errors import C3DError, error_prefix, unknown
from c3d.utils.files import bundled, read_text
from c3d.utils.options import parse_value
from c3d.utils.schema import plain_key, plain_keys


def presets() -> dict[str, Path]:
    return {path.stem: path for path in sorted(bundled("configs").glob("*.toml"))}


def preset_version(path: Path) -> str:
    """A preset's name and a hash of its text, or "" if the file is not a preset.

    A run stores this, so that on resuming it can tell whether the preset has changed.
    """
    if path not in presets().values():
        return ""
    return f"{path.stem} {hashlib.sha256(read_text(path).encode()).hexdigest()[:12]}"


def find_config(name: str) -> Path:
    """The file of the preset with this name, or else the path. `./name` always means a path."""
    if preset := presets().get(name.strip().lower()):
        return preset
    path = Path(os.path.expanduser(name))
    if os.path.isfile(path):
        return path
    if os.path.isdir(path):
        raise C3DError(f"{name!r} is a folder, not a config; a run's own is its config.toml")
    if path.suffix or len(path.parts) > 1:
        raise C3DError(f"there is no config file at {name}")
    raise unknown("preset", name, presets())


def parse_setting(setting: str) -> tuple[str, Any]:
    """`KEY=VALUE`, where the value is TOML or else a bare string."""
    key, equals, text = setting.partition("=")
    if not equals or not key.strip():
        raise C3DError(f"--set takes KEY=VALUE, as in stages.0.games=500, not {setting!r}")
    return key, parse_value(text)


def _override(table: Any, path: list[str], value: Any, name: str) -> Any:
    """A copy of `table` with the value at `path` replaced."""
    if not path:
        return value
    key, rest = plain_key(path[0]), path[1:]
    if isinstance(table, list):
        # The index after the last entry appends a new one.
        if key not in map(str, range(len(table) + 1)):
            raise C3DError(f"cannot set {name}: {key!r} is not a number from 0 to {len(table)}")
        index = int(key)
        entry = _override(table[index] if index < len(table) else {}, rest, value, name)
        return [*table[:index], entry, *table[index + 1 :]]
    if not isinstance(table, dict):
        raise C3DError(f"cannot set {name}: {table!r} is a value, not a table")
    table = plain_keys(table)
    inner = table.get(key, [] if key == "stages" else {})
    return table | {key: _override(inner, rest, value, name)}


def read_config(path: Path, overrides: Mapping[str, Any] | None = None) -> Config:
    text = read_text(path)
    try:
        table = plain_keys(tomllib.loads(text))
    except (tomllib.TOMLDecodeError, C3DError, RecursionError) as error:
        hint = ""
        if any(quote in text for quote in "“”‘’"):
            hint = '. It has curly quotes; use plain ones (")'
        elif "\\" in text:
            hint = ". A Windows path needs single quotes, or / in place of \\"
        raise C3DError(f"{path} is not valid TOML: {error}{hint}") from None
    if isinstance(version := table.get("format"), int) and version > FORMAT:
        raise C3DError(f"{path} is in config format {version}, newer than this c3d reads: upgrade")
    settings = table | {plain_key(name): value for name, value in (overrides or {}).items()}
    game = settings.get("game", Config.model_fields["game"].default)
    table = for_game(table, game, str(path))
    has_users_init = settings.get("init") != table.get("init")
    if has_users_init and preset_version(path) and "network" in table:
        # The network must fit the weights of `init`, so ignore the preset's version and size.
        rest = {k: x for k, x in table["network"].items() if k not in {"version", *SIZES}}
        table |= {"network": rest}
    config = with_overrides(table, overrides, str(path))
    return config.with_rules(load_game(config.game))


def with_overrides(
    table: dict[str, Any], overrides: Mapping[str, Any] | None, source: str
) -> Config:
    """Apply the overrides to `table`, and validate the result.

    An error message names `source`, unless it is the overrides that cause the error.
    """
    changed = table
    for name, value in (overrides or {}).items():
        value = os.fspath(value) if isinstance(value, os.PathLike) else value
        changed = _override(changed, name.split("."), value, name)
    try:
        return Config.read(changed, source="")
    except C3DError as error:
        try:
            Config.read(table, source)
        except C3DError as without_overrides:
            if str(without_overrides).endswith(str(error)):
                raise without_overrides from None
        raise


def to_toml(config: Config) -> str:
    return tomli_w.dumps(config.model_dump(mode="json", exclude_none=True))


ANY_RULES_FILE = "*.py"


def for_game(table: dict[str, Any], game: Any, source: str) -> dict[str, Any]:
    """Merge into the config the first `[[when]]` table that names `game`, and remove them all.

    Every such table is validated, so that a mistake is reported whichever game is trained.
    """
    general = dict(table)
    if (cases := general.pop("when", None)) is None:
        return general
    if not isinstance(cases, list) or not all(isinstance(case, dict) for case in cases):
        raise C3DError(f"{source}: when must be a list of tables, each headed [[when]]")
    Config.read(general, source)
    by_game: dict[Game | str, dict[str, Any]] = {}
    for index, case in enumerate(cases):
        with error_prefix(f"{source}: when.{index}"):
            settings = plain_keys(case)
            games, merged = _games(settings.pop("game", None)), _merged(general, settings)
            Config.read(merged, source="")
        by_game = dict.fromkeys(games, merged) | by_game
    asked = load_game(game)  # the file's own game is valid, so an error here is an override's
    return by_game.get(asked, by_game.get(ANY_RULES_FILE, general) if asked.runs_code else general)


def _games(named: Any) -> list[Game | str]:
    specs = [named] if isinstance(named, str) else named
    if not specs or not isinstance(specs, list):
        raise C3DError('it needs a game or a list of games, as in game = "qubic"')
    return [spec if spec == ANY_RULES_FILE else load_game(spec) for spec in specs]


def _merged(general: Any, special: Any) -> Any:
    """Merge tables key by key. Any other value, even the list of stages, is replaced whole."""
    if not (isinstance(general, dict) and isinstance(special, dict)):
        return special
    general, special = plain_keys(general), plain_keys(special)
    return general | {key: _merged(general.get(key), value) for key, value in special.items()}
