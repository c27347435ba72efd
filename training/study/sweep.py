"""A sweep: one run for each combination of some settings' values."""

import hashlib
import itertools
import logging
import math
import os
import re
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from c3d.agents.base import Agent
from c3d.training.config.file import find_config, read_config
from c3d.training.summary import Run
from c3d.training.train import train
from c3d.utils import arguments, limits
from c3d.utils.errors import C3DError
from c3d.utils.options import parse_value, split_spec
from c3d.utils.run_layout import RunLayout
from c3d.utils.schema import plain_key

log = logging.getLogger("c3d")
_LONGEST_NAME = 120


def parse_sweep(setting: str) -> tuple[str, list[Any]]:
    """Parse `KEY=A,B`. A comma in quotes, brackets or a spec's options does not end a value."""
    key, _, text = setting.partition("=")
    try:
        values: list[Any] = tomllib.loads(f"values = [{text}]")["values"]
    except tomllib.TOMLDecodeError:
        texts: list[str] = []
        for piece in re.findall(r"""(?:"[^"]*"|'[^']*'|\[[^\]]*\]|[^,])+""", text):
            if texts and ":" in texts[-1] and re.fullmatch(r"\s*\w+\s*=[^:]*", piece):
                texts[-1] += f",{piece}"
            else:
                texts.append(piece)
        _check_no_path_is_split(key, texts)
        values = [parse_value(text) for text in texts if text.strip()]
    if not key.strip() or not values:
        raise C3DError(f"--sweep takes KEY=A,B, as in seed=0,1,2, not {setting!r}")
    return key.strip(), values


def _check_no_path_is_split(key: str, texts: list[str]) -> None:
    for first, last in itertools.combinations(range(len(texts)), 2):
        path = ",".join(texts[first : last + 1]).strip()
        if os.path.exists(split_spec(path)[0]) and not os.path.exists(texts[first].strip()):
            raise C3DError(f"""{path} has a comma, so it needs quotes: --sweep '{key}="{path}"'""")


def _folder_name(settings: Mapping[str, Any]) -> str:
    """A run's folder name: its settings, in characters that file systems and agent specs allow."""
    exact = ",".join(f"{key}={value}" for key, value in settings.items())
    name = re.sub(r"[^\w.,=+-]+", "-", exact.replace(":", "-")).rstrip(".")
    if name == exact.replace(":", "-") and len(name) <= _LONGEST_NAME:
        return name
    digest = hashlib.sha256(exact.encode(errors="replace")).hexdigest()[:6]
    return f"{name[:_LONGEST_NAME].rstrip('-')}-{digest}"  # the hash keeps altered names distinct


def _combinations(values: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """Each run's settings, by its folder's name."""
    lists = {}
    for key, given in values.items():
        if isinstance(given, str | bytes | Mapping) or not isinstance(given, Iterable):
            raise arguments.wrong(f"the values of {key}", "a list", given)
        lists[key] = list(itertools.islice(given, limits.SWEEP_RUNS + 1))
    if not lists or not 1 <= math.prod(map(len, lists.values())) <= limits.SWEEP_RUNS:
        raise C3DError(f"a sweep must have from 1 to {limits.SWEEP_RUNS:,} combinations")
    settings = (dict(zip(lists, x, strict=True)) for x in itertools.product(*lists.values()))
    return {_folder_name(each): each for each in settings}


def sweep(
    config: str | os.PathLike[str],
    values: Mapping[str, Iterable[Any]],
    out: str | os.PathLike[str] | None = None,
    overrides: Mapping[str, Any] | None = None,
    *,
    agents: Mapping[str, Agent] | None = None,
    progress: bool = True,
) -> dict[str, Run | Exception]:
    """Train or resume each combination, in a subfolder of `out` (default `runs/NAME-sweep`).

    Return a dict from each subfolder's name to its `Run`, or to the error that stopped it.
    """
    path, fixed = (
        find_config(arguments.path("config", config)),
        arguments.by_name("overrides", overrides),
    )
    combinations = _combinations(arguments.by_name("values", values))
    if both := {*map(plain_key, values)} & {*map(plain_key, fixed)}:
        raise C3DError(f"{both.pop()} is both set and swept")
    folder = arguments.file("out", f"runs/{path.stem}-sweep" if out is None else out)
    if RunLayout(folder).has_state:
        raise C3DError(f"{folder} holds a run; a sweep needs a folder of its own")
    _check_any_can_be_read(path, [{**fixed, **each} for each in combinations.values()])

    results: dict[str, Run | Exception] = {}
    for number, (name, settings) in enumerate(combinations.items(), start=1):
        log.info("Run %d of %d: %s", number, len(combinations), name)
        try:
            results[name] = train(
                config, folder / name, {**fixed, **settings}, agents=agents, progress=progress
            )
        except Exception as error:  # a user's network class may raise anything
            log.warning("%s failed: %s", name, error)
            results[name] = error.with_traceback(None)  # a traceback would keep the run in memory
    return results


def _check_any_can_be_read(path: Path, all_overrides: list[dict[str, Any]]) -> None:
    """Raise if no combination is a valid config, so that a mistyped key is reported only once."""
    errors = []
    for overrides in all_overrides:
        try:
            read_config(path, overrides)
            return
        except C3DError as error:
            errors.append(error)
    raise errors[0]
