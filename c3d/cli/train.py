"""`c3d train`"""

import sys
from pathlib import Path

from c3d.cli.terminal import command_line
from c3d.training.config_file import parse_setting
from c3d.training.run import train


def run(config: str, out: Path | None, settings: list[str], seed: int | None) -> None:
    overrides = dict(map(parse_setting, settings))
    if seed is not None:
        overrides["seed"] = seed
    try:
        result = train(config, out, overrides)
    except KeyboardInterrupt:
        print("Stopped and saved. The same command resumes.", file=sys.stderr)
        raise
    print(f"\nTrained in {result.seconds / 60:.1f} minutes.")
    print("The best checkpoint, with no search, scores (wins plus half the draws):")
    for opponent, score in result.scores.items():
        print(f"  {score:.2f} against {opponent}")
    print(f"\nPlay it:        {command_line('c3d', 'play', result.agent)}")
    print(f"In the browser: {command_line('c3d', 'serve', result.agent)}")
    print(f"Its curves:     {command_line('tensorboard', '--logdir', str(result.folder))}")
