"""Plotting each group's score against time and against games, with a band for its seeds."""

import importlib.util
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from c3d.training.checkpoint import Row
from c3d.utils.arrays import Array
from c3d.utils.errors import C3DError
from c3d.utils.files import replacing

_SUFFIXES = (".png", ".svg", ".pdf")
_Runs = Sequence[Sequence[Row]]


def check_can_plot(path: Path) -> None:
    if not importlib.util.find_spec("matplotlib"):
        raise C3DError("a plot needs matplotlib: install c3d with the extra [plot]")
    if path.suffix.lower() not in _SUFFIXES:
        raise C3DError(f"the plot's name must end in {', '.join(_SUFFIXES)}, unlike {path}")


def _commonest_score(groups: Mapping[str, _Runs]) -> str:
    """The score tag that most runs have.

    A tie goes to the last, which is the strongest opponent's, since configs list the weakest first.
    """
    runs = [run for group in groups.values() for run in group]
    tags = [tag for run in runs for tag in dict.fromkeys(key for row in run for key in row)]
    if not (scores := [tag for tag in tags if tag.startswith("score/")]):
        raise C3DError("none of these runs has a score to plot")
    return max(reversed(scores), key=scores.count)


def _on_one_grid(runs: _Runs, axis: str, tag: str) -> tuple[Array, Array]:
    """Interpolate the runs' curves onto common points. Return those and `[runs, points]` values."""
    curves = [[(row[axis], row[tag]) for row in run if tag in row] for run in runs]
    points = [np.array(curve).T for curve in curves if curve]
    grid = np.unique([place for places, _ in points for place in places])
    return grid, np.array([np.interp(grid, *each) for each in points])


def plot_strength(path: Path, groups: Mapping[str, _Runs]) -> None:
    import matplotlib
    from matplotlib.figure import Figure

    tag = _commonest_score(groups)
    with matplotlib.rc_context({"text.parse_math": False}):  # a name may hold a $
        figure = Figure(figsize=(9, 4), layout="constrained")
        by_time, by_games = figure.subplots(1, 2, sharey=True)
        legend = {}
        for axes, axis, unit in ((by_time, "seconds", 60), (by_games, "games", 1)):
            for name, runs in groups.items():
                grid, scores = _on_one_grid(runs, axis, tag)
                if len(grid):
                    marker = "o" if len(grid) == 1 else ""
                    (legend[name],) = axes.plot(grid / unit, scores.mean(0), marker=marker)
                    band = {"color": legend[name].get_color(), "alpha": 0.2, "linewidth": 0}
                    axes.fill_between(grid / unit, scores.min(0), scores.max(0), **band)
            axes.grid(alpha=0.3)
            axes.spines[["top", "right"]].set_visible(False)
        by_time.set(xlabel="Minutes of training", ylabel=tag.replace("score/", "Score against ", 1))
        by_games.set(xlabel="Games played")
        title = "Mean over the seeds; each band runs from the worst to the best"
        figure.legend(
            legend.values(), legend, loc="outside lower center", title=title, frameon=False
        )
        with replacing(path) as scratch:
            figure.savefig(scratch, format=path.suffix[1:].lower(), dpi=120)
