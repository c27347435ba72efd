"""Draw the README's chart of strength against minutes. It needs the extra `bench`.

Each point is a whole run of a preset with that budget. Runs that are missing from the folder are
trained first, so use a quiet machine.
"""

import argparse
from pathlib import Path

from matplotlib import pyplot, ticker

import c3d

_OPPONENT, _GAMES = "minimax:depth=2", 1000
# For each network, its runs as a preset and minutes.
_RUNS = {
    "linenet": [("connect3d", 0.25), ("connect3d", 0.64), ("connect3d", 10)],
    "conv3d": [("quickstart", 0.25), ("quickstart", 1), ("conv3d", 5)],
    "mlp": [("mlp", 0.25), ("mlp", 2)],
}
_PICTURE = Path(__file__).parents[1] / "docs" / "images" / "strength.png"


def _measure(preset: str, minutes: float, folder: Path) -> c3d.Match:
    run = c3d.train(preset, folder / f"{preset}-{minutes}", {"minutes": minutes})
    match = c3d.play_match(run.agent, _OPPONENT, _GAMES, seed=0)
    print(f"{preset}, {minutes} minutes: {match.score:.3f} +/- {match.ci95:.3f}", flush=True)
    return match


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=Path, default=Path("runs", "strength"), help="their folder")
    folder = parser.parse_args().runs
    figure, axes = pyplot.subplots(figsize=(7, 3.6), layout="constrained")
    for network, runs in _RUNS.items():
        matches = [_measure(preset, minutes, folder) for preset, minutes in runs]
        scores, intervals = [x.score for x in matches], [x.ci95 for x in matches]
        axes.errorbar(
            [minutes for _, minutes in runs],
            scores,
            intervals,
            marker="o",
            capsize=3,
            label=network,
        )
    axes.axhline(0.5, color="grey", linestyle="--", linewidth=1, label="level with the teacher")
    axes.set(
        xscale="log",
        xlabel="Minutes of training on two CPU cores",
        ylabel=f"Score against {_OPPONENT}",
    )
    axes.set_title("Connect3D, with no search")
    axes.set_xticks([0.25, 0.5, 1, 2, 5, 10])
    axes.xaxis.set(
        major_formatter=ticker.FormatStrFormatter("%g"), minor_locator=ticker.NullLocator()
    )
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, loc="upper left")
    figure.savefig(_PICTURE, dpi=130)


if __name__ == "__main__":
    main()
