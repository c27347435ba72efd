"""Comparing runs.

Runs that differ only in their seeds form a group. Each group's metrics are averaged over its runs,
and the groups get Elo ratings from matches between their agents.
"""

import itertools
import json
import logging
import math
import os
import statistics
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from c3d.agents.base import Agent
from c3d.agents.factory import load_agent
from c3d.arena.intervals import capped, student_half_width
from c3d.arena.match import Match, match_seeds, play_match
from c3d.arena.ratings import fit_elo
from c3d.games.base import Game
from c3d.games.specs import load_game
from c3d.training.checkpoint import Row
from c3d.training.config.keys import Config
from c3d.training.runs.folder import RunFolder
from c3d.training.study.comparison_plot import check_can_plot, plot_strength
from c3d.utils import arguments, limits, progress
from c3d.utils.errors import C3DError
from c3d.utils.files import check_writable, write_csv
from c3d.utils.run_layout import RunLayout

log = logging.getLogger("c3d")
# Groups are named by the settings in which they differ, if at most this many do, and else by
# folder.
NAMED_SETTINGS = 3
_Paths = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]


class _Found(NamedTuple):
    folder: Path
    config: Config
    metrics: tuple[Row, ...]
    final: Row
    is_finished: bool


def compare(
    folders: _Paths,
    *,
    games: int = 200,
    csv: str | os.PathLike[str] | None = None,
    plot: str | os.PathLike[str] | None = None,
    networks: Collection[str] = (),
    game: Game | str | Sequence[Game | str] = (),
    seed: int | None = 0,
) -> list[dict[str, Any]]:
    """Compare the runs in or below `folders`, and return what `c3d compare --json` prints.

    `networks` names the custom classes that may be imported, and `game` the rules files that may
    be run. Runs are rated only against others of their own game.
    """
    games, match_seed = (
        arguments.whole("games", games, 2, limits.MATCH_GAMES),
        int(arguments.seeded(seed).integers(2**32)),
    )
    trusted = [arguments.text("a network", name) for name in arguments.several(networks)]
    csv_path, plot_path = (
        None if given is None else Path(arguments.path(name, given))
        for name, given in (("csv", csv), ("plot", plot))
    )
    for path in filter(None, (csv_path, plot_path)):
        check_writable(path)
    if plot_path:
        check_can_plot(plot_path)

    spellings: dict[Game, str] = {}  # two specs may name one game
    # Two rules files of one name may differ, so the game is part of the key.
    by_settings: dict[tuple[Game, str], list[_Found]] = {}
    for run in _find_runs(arguments.several(folders)):
        spelling = spellings.setdefault(run.config.rules, run.config.game)
        run = run._replace(config=run.config.model_copy(update={"game": spelling}))
        key = run.config.rules, json.dumps(_settings(run), sort_keys=True)
        by_settings.setdefault(key, []).append(run)
    groups = list(by_settings.values())
    differing = _differing_settings(groups)
    rules = [load_game(each) for each in arguments.several(game) if each is not None]
    teams = [_agents(group, trusted, rules) for group in groups]
    names, ratings = _names(groups, differing), _ratings(teams, games, match_seed)
    reports = [_report(*each) for each in zip(groups, names, differing, ratings, strict=True)]
    if csv_path:
        write_csv(csv_path, [_flat(report) for report in reports])
    if plot_path:
        curves = [[run.metrics for run in group] for group in groups]
        plot_strength(plot_path, dict(zip(names, curves, strict=True)))
    return reports


def _find_runs(folders: Iterable[Any]) -> list[_Found]:
    found: dict[Path, _Found] = {}
    for given in folders:
        top = arguments.file("a folder", given)
        if not top.is_dir():
            raise C3DError(f"there is no folder at {top}")
        below = sorted(Path(folder) for folder, _, _ in os.walk(top))
        if not (runs := [folder for folder in below if RunLayout(folder).has_state]):
            raise C3DError(f"there is no run in or below {top}")
        for folder in runs:
            try:
                found.setdefault(folder.resolve(), _read(folder))
            except C3DError as error:
                log.warning("%s is left out: %s", folder, error)
    if not found:
        raise C3DError("there is no run to compare")
    return list(found.values())


def _read(folder: Path) -> _Found:
    state = RunFolder(folder).load()
    if state is None or not (row := state.agents_row):
        raise C3DError("it has not yet been evaluated")
    done = state.progress
    final = {"minutes": done.seconds / 60, "games": done.games, "steps": state.learner.steps}
    final |= {tag: figure for tag, figure in row.items() if "/" in tag}
    return _Found(folder, state.config, state.metrics, final, state.is_complete)


def _settings(run: _Found) -> dict[str, Any]:
    return {key: value for key, value in run.config.flat().items() if key != "seed"}


def _differing_settings(groups: list[list[_Found]]) -> list[dict[str, Any]]:
    """For each group, its values of the settings that are not the same in all groups.

    A network's option counts only if it differs among the networks that have that option.
    """
    each = [_settings(group[0]) for group in groups]

    def differs(key: str) -> bool:
        values = [x.get(key) for x in each if key in x or not key.startswith("network.")]
        return any(value != values[0] for value in values)

    differing = list(filter(differs, dict.fromkeys(key for settings in each for key in settings)))
    return [{key: settings.get(key) for key in differing} for settings in each]


def _names(groups: list[list[_Found]], differing: list[dict[str, Any]]) -> list[str]:
    names = [", ".join(f"{key}={value}" for key, value in x.items()) for x in differing]
    if 0 < len(differing[0]) <= NAMED_SETTINGS and len(set(names)) == len(names):
        return names
    firsts = [group[0].folder.absolute() for group in groups]
    homes = [Path(os.path.commonpath([x.folder.absolute() for x in group])) for group in groups]
    top = Path(os.path.commonpath([folder.parent for folder in homes]))
    folders = homes if len(set(homes)) == len(homes) else firsts
    return [folder.relative_to(top).as_posix() for folder in folders]


def _is_share(tag: str) -> bool:
    return tag.startswith(
        (
            "score/",
            "strength/mistake_rate",
            "teacher_agreement/",
            "variety/",
            "self_play/x_score",
            "self_play/draws",
        )
    )


def _over_seeds(tag: str, group: list[_Found]) -> dict[str, float | None]:
    figures = [run.final[tag] for run in group if tag in run.final]
    mean, ci95 = statistics.fmean(figures), student_half_width(figures)
    return {"mean": mean, "ci95": capped(mean, ci95) if ci95 and _is_share(tag) else ci95}


def _report(
    group: list[_Found], name: str, settings: dict[str, Any], elo: dict[str, float] | None
) -> dict[str, Any]:
    tags = dict.fromkeys(tag for run in group for tag in run.final)
    figures = {tag: _over_seeds(tag, group) for tag in tags}
    return {
        "name": name,
        "game": group[0].config.game,
        "runs": [str(run.folder) for run in group],
        "unfinished": [str(run.folder) for run in group if not run.is_finished],
        "settings": settings,
        "elo": elo,
        **figures,
    }


def _flat(report: dict[str, Any]) -> dict[str, Any]:
    row = {"name": report["name"], "runs": len(report["runs"])}
    row |= {"unfinished": len(report["unfinished"])}
    for key, value in report["settings"].items():
        # A setting and a metric may share a name: `minutes` is both the budget and the time spent.
        row[f"{key} (setting)" if key in report else key] = value
    for tag, figure in report.items():
        if isinstance(figure, dict) and tag != "settings":
            row |= {tag: figure["mean"], f"{tag} ci95": figure["ci95"]}
    return row


def _agents(group: list[_Found], trusted: list[str], rules: list[Game]) -> list[Agent]:
    """The agent of each run in the group, or an empty list if any of them cannot be loaded."""
    network, trust = group[0].config.network_spec, ""
    if network.is_custom:
        if not (names := [name for name in trusted if network.is_named_by(name)]):
            log.warning(
                "To rate %s, name its class %s with --network", group[0].folder, network.kind
            )
            return []
        trust = f":network={names[0]}"
    folder, config = group[0].folder, group[0].config
    game = next((named for named in rules if named.version_for(config.rules)), None)
    if config.rules.runs_code and not game:
        pointer = RunLayout(folder).pointer_to_rules(config.game)
        log.warning(
            "To rate %s, name its rules file %s with --game.%s", folder, config.game, pointer
        )
        return []
    try:
        return [
            load_agent(f"{RunLayout(run.folder.absolute()).best}{trust}", game) for run in group
        ]
    except C3DError as error:
        log.warning("The group of %s is not rated: %s", group[0].folder, error)
        return []


def _ratings(teams: list[list[Agent]], games: int, seed: int) -> list[dict[str, float] | None]:
    """Elo ratings from a round robin among the groups of each game, with the first group at 0."""
    ratings: list[dict[str, float] | None] = [None] * len(teams)
    for game in dict.fromkeys(team[0].game for team in teams if team):
        members = [index for index, team in enumerate(teams) if team and team[0].game == game]
        pairs, matches = list(itertools.combinations(range(len(members)), 2)), {}
        with progress.step("Playing matches", len(pairs)) as advance:
            for (a, b), own in zip(pairs, match_seeds(seed, len(pairs)), strict=True):
                matches[a, b] = _team_match(teams[members[a]], teams[members[b]], games, own)
                advance()
        elos, intervals = fit_elo(matches) if matches else ([0.0], [0.0])
        for index, elo, interval in zip(members, elos, intervals, strict=True):
            ratings[index] = {"mean": float(elo), "ci95": float(interval)}
    return ratings


def _team_match(first: list[Agent], second: list[Agent], games: int, seed: int) -> Match:
    """A match between two groups, whose games are divided among the agents of their runs."""
    pairings = max(len(first), len(second))
    each = 2 * math.ceil(games / (2 * pairings))
    return Match.joined(
        [
            play_match(first[i % len(first)], second[i % len(second)], each, seed=seed + i)
            for i in range(pairings)
        ]
    )
