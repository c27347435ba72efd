"""`c3d train`"""

import sys
from pathlib import Path
from typing import Any

from c3d.arena.intervals import format_share
from c3d.cli.terminal import command_line, game_option
from c3d.training.config.file import parse_setting
from c3d.training.study.sweep import parse_sweep, sweep
from c3d.training.summary import Run
from c3d.training.train import train
from c3d.utils.errors import C3DError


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
        game = game_option(runs[0].game)
        folder = str(runs[0].folder.parent)
        print(f"\nCompare them: {command_line('c3d', 'compare', folder, *game)}")
        print(f"Their curves: {command_line('tensorboard', '--logdir', folder)}")
    if failures := len(results) - len(runs):
        raise C3DError(f"{failures} of the {len(results)} runs failed")


def run(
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
