"""`c3d train`, `c3d compare` and `c3d config`: printing what training gives."""

import json
import sys
from pathlib import Path
from typing import Any

from c3d.arena.intervals import format_share
from c3d.cli.terminal import command_line, format_table, game_option, reserve_output
from c3d.games.rules_file.loading import examples
from c3d.training.checkpoint import is_headline
from c3d.training.config.file import parse_setting, presets
from c3d.training.study.comparison import NAMED_SETTINGS, compare
from c3d.training.study.sweep import parse_sweep, sweep
from c3d.training.summary import Run
from c3d.training.train import train
from c3d.utils.errors import C3DError, unknown
from c3d.utils.files import read_text


def _scores(result: Run) -> list[str]:
    def shown(name: str, score: float) -> str:
        return format_share(score, result.ci95[name], 2) if name in result.ci95 else f"{score:.2f}"

    return [f"{shown(name, score)} against {name}" for name, score in result.scores.items()]


def _show_run(result: Run) -> None:
    print(f"\nTrained in {result.seconds / 60:.1f} minutes.")
    if result.scores:
        print(
            "The best checkpoint, with no search, scores (wins plus half the draws; 95% interval):"
        )
    else:
        print("There was no time to finish a match on this board; measure it with c3d arena.")
    for score in _scores(result):
        print(f"  {score}")
    if match := result.against_previous:
        score = format_share(match.score, match.ci95, 2)
        print(f"  {score} against the agent from before the extension,")
        print(f"  which is kept as {result.previous}")
    if gain := result.last_half:
        low, high = gain.elo - gain.ci95, gain.elo + gain.ci95
        advice = (
            "It was still improving."
            if low > 0
            else "It got worse."
            if high < 0
            else "That is no clear gain."
        )
        interval = f"{low:+.0f} to {high:+.0f}"
        print(f"The last half of the run gained {gain.elo:+.0f} Elo ({interval}). {advice}")
    if result.left_out:
        print(f"For lack of time, it left out {'; '.join(result.left_out)}.")
    if result.warning:
        print(f"\n{result.warning}")
    game = game_option(result.game)
    print(f"\nPlay it:        {command_line('c3d', 'play', result.agent, *game)}")
    print(f"In the browser: {command_line('c3d', 'serve', result.agent, *game)}")
    print(f"Its curves:     {command_line('tensorboard', '--logdir', str(result.folder))}")


def _show_sweep(results: dict[str, Run | Exception]) -> None:
    print()
    for name, result in results.items():
        if isinstance(result, Run):
            print(f"{name}: {', '.join(_scores(result)) or 'finished'}")
            if result.warning:
                print(f"  {result.warning}")
        else:
            print(f"{name} failed: {result}")
    if runs := [result for result in results.values() if isinstance(result, Run)]:
        game = [x for spec in dict.fromkeys(run.game for run in runs) for x in game_option(spec)]
        folder = str(runs[0].folder.parent)
        print(f"\nCompare them: {command_line('c3d', 'compare', folder, *game)}")
        print(f"Their curves: {command_line('tensorboard', '--logdir', folder)}")
    if failures := len(results) - len(runs):
        raise C3DError(f"{failures} of the {len(results)} runs failed")


def run_train(
    config: str,
    out: Path | None,
    settings: list[str],
    shortcuts: dict[str, object],
    sweeps: list[str],
) -> None:
    overrides = dict(map(parse_setting, settings))
    overrides |= {key: value for key, value in shortcuts.items() if value is not None}
    swept: dict[str, list[Any]] = {}
    for key, values in map(parse_sweep, sweeps):
        swept.setdefault(key, []).extend(values)
    try:
        if swept:
            _show_sweep(sweep(config, swept, out, overrides))
        else:
            _show_run(train(config, out, overrides))
    except KeyboardInterrupt:
        print("Stopped and saved. The same command resumes.", file=sys.stderr)
        raise


def _cell(figure: dict[str, Any] | None, layout: str, with_interval: bool = True) -> str:
    if figure is None:
        return "-"
    interval = f" +/- {figure['ci95']:{layout.lstrip('+')}}" if figure["ci95"] else ""
    return f"{figure['mean']:{layout}}{interval * with_interval}"


def _share_cell(figure: dict[str, Any] | None) -> str:
    if figure and figure["ci95"]:
        return format_share(figure["mean"], figure["ci95"], 3)
    return _cell(figure, ".3f")


def _show_comparison(groups: list[dict[str, Any]]) -> None:
    tags = list(dict.fromkeys(tag for group in groups for tag in filter(is_headline, group)))
    tags = [tag for tag in tags if not tag.endswith("elo")]  # the round robin's is shown
    games = list(dict.fromkeys(group["game"] for group in groups))
    groups = sorted(groups, key=lambda group: games.index(group["game"]))
    rows = [["group", "runs", "minutes", "games", *tags, "Elo"]]
    for group in groups:
        spent = _cell(group["minutes"], ".2f", False), _cell(group["games"], ",.0f", False)
        figures = [_share_cell(group.get(tag)) for tag in tags]
        rows.append(
            [group["name"], str(len(group["runs"])), *spent, *figures, _cell(group["elo"], "+.0f")]
        )
    print(format_table(rows))
    print("\nIntervals are 95%: over the seeds, or for Elo over the round robin's games.")
    if len(games) > 1:
        print("Each game has its own round robin, whose first group is at 0.")
    if unfinished := [run for group in groups for run in group["unfinished"]]:
        print(f"Not finished, and counted as they stand: {', '.join(unfinished)}")
    if len(keys := groups[0]["settings"]) > NAMED_SETTINGS:
        rows = [["setting", *(group["name"] for group in groups)]]
        for key in keys:
            values = (group["settings"][key] for group in groups)
            rows.append([key, *("-" if value is None else str(value) for value in values)])
        print(f"\n{format_table(rows)}")


def run_compare(
    folders: list[Path],
    games: int,
    csv: Path | None,
    plot: Path | None,
    networks: list[str],
    game: list[str],
    as_json: bool,
    seed: int,
) -> None:
    answer = reserve_output() if as_json else None
    groups = compare(
        folders, games=games, csv=csv, plot=plot, networks=networks, game=game, seed=seed
    )
    if answer:
        answer(json.dumps(groups))
    else:
        _show_comparison(groups)


_QUOTE = '"'


def run_config(preset: str | None) -> None:
    texts = {name: read_text(path) for name, path in (presets() | examples()).items()}
    if preset is None:
        for name, text in texts.items():
            print(f"{name:<17}{text.splitlines()[0].strip('# ' + _QUOTE)}")
    elif preset.lower() in texts:
        print(texts[preset.lower()], end="")
    else:
        raise unknown("preset", preset, texts)
