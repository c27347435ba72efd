"""`c3d train`"""

import sys
from pathlib import Path

from c3d.cli.terminal import command_line
from c3d.training.config_file import parse_setting
from c3d.training.run import train


def run(config: str, out: Path | None, settings: list[str], shortcuts: dict[str, object]) -> None:
    overrides = dict(map(parse_setting, settings))
    overrides |= {key: value for key, value in shortcuts.items() if value is not None}
    try:
        result = train(config, out, overrides)
    except KeyboardInterrupt:
        print("Stopped and saved. The same command resumes.", file=sys.stderr)
        raise
    print(f"\nTrained in {result.seconds / 60:.1f} minutes.")
    if result.scores:
        print("The best checkpoint, with no search, scores (wins plus half the draws):")
    else:
        print("There was no time to finish a match on this board; measure it with c3d arena.")
    for opponent, score in result.scores.items():
        print(f"  {score:.2f} against {opponent}")
    if match := result.against_previous:
        print(
            f"  {match.score:.2f} +/- {match.ci95:.2f} against the agent from before the extension,"
        )
        print(f"  which is kept as {result.previous}")
    print(f"\nPlay it:        {command_line('c3d', 'play', result.agent)}")
    print(f"In the browser: {command_line('c3d', 'serve', result.agent)}")
    print(f"Its curves:     {command_line('tensorboard', '--logdir', str(result.folder))}")
