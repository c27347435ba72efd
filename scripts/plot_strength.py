"""Draw the README's chart: a sweep of two seeds for each network, and then their comparison.

It needs the extra `plot`. Runs that the folder lacks are trained first, so use a quiet machine.
"""

import argparse
from pathlib import Path

import c3d

_PRESETS = {"linenet": ("connect3d", 10), "conv3d": ("conv3d", 5), "mlp": ("mlp", 2)}  # and minutes
_PICTURE = Path(__file__).parents[1] / "docs" / "images" / "strength.png"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=Path, default=Path("runs", "strength"), help="their folder")
    folder = parser.parse_args().runs
    for network, (preset, minutes) in _PRESETS.items():
        c3d.sweep(preset, {"seed": [0, 1]}, folder / network, {"minutes": minutes})
    c3d.compare([folder / network for network in _PRESETS], plot=_PICTURE)


if __name__ == "__main__":
    main()
