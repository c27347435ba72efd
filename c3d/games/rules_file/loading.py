"""Loading a rules file: running it, compiling it and testing it in random games."""

import ast
import functools
import logging
import math
import os
from pathlib import Path

import numpy as np

from c3d.games.rules_file.definitions import Definitions
from c3d.games.rules_file.dependencies import CHANCE_MODULES, digest_of, find_dependencies
from c3d.games.rules_file.engine import kernel_of
from c3d.games.rules_file.game import Outline, RulesGame
from c3d.games.rules_file.interpreter import Interpreter
from c3d.games.rules_file.source import RulesSource
from c3d.games.rules_file.trial import Trial
from c3d.games.symmetry import box_symmetries, symmetry_name
from c3d.utils.files import bundled, read_text
from c3d.utils.options import split_rules_spec

log = logging.getLogger("c3d")

# A file that mentions `random` is run this many more times, to check that the game never varies.
_RUNS_WITH_CHANCE = 24


def examples() -> dict[str, Path]:
    return {path.name: path for path in sorted(bundled("configs").glob("games/*.py"))}


def load_rules_file(spec: str) -> RulesGame:
    """Run a rules file and return its game.

    `spec` is a path or the name of a bundled example, perhaps with parameters, as in
    `go.py:size=9`.
    """
    name, parameters = split_rules_spec(spec)
    path = Path(os.path.expanduser(name))
    text = read_text(path if path.exists() else examples().get(name, path))
    return _load(RulesSource(name, text).with_parameters(parameters))


@functools.cache
def _load(source: RulesSource) -> RulesGame:
    python, outline = _run_without_chance(source)
    # Play the first move in plain Python before compiling, since Python's errors say more than the
    # compiler's.
    if not np.isnan(python.result(python.start)):
        raise source.error(
            "result says that the game is over before its first move. While it goes on, return None"
        )
    position, is_mid_move = python.start, True
    while is_mid_move:
        position, _ = python.after(position, int(python.legal(position).argmax()))
        is_mid_move = bool(python.layout.is_mid_move(position))

    trial = Trial(python, kernel_of(source, python.layout))
    trial.compare_with_python()
    trial.check_it_can_end()
    symmetries, mirror = _find_symmetries(python.file, outline, trial)
    found = {"kinds": trial.kinds, "variable_ranges": tuple(trial.variable_ranges)}
    outline = outline.model_copy(update=found | {"symmetries": symmetries, "mirror": mirror})
    log.info("%s: %s", source.spec, _symmetries_in_words(outline))
    start, earlier = python.start.tobytes(), _earlier_text(source)
    load_earlier = functools.partial(_load, RulesSource(source.name, earlier)) if earlier else None
    return RulesGame(source.spec, outline, source, start, trial.unused_cells, load_earlier)


def _earlier_text(source: RulesSource) -> str | None:
    """If the source is an example that has been rewritten, its text in the last release."""
    for path in bundled("configs").glob("games/earlier/*.py"):
        if source.digests[0] == RulesSource(path.name, read_text(examples()[path.name])).digests[0]:
            return read_text(path)
    return None


def _run_without_chance(source: RulesSource) -> tuple[Interpreter, Outline]:
    """Run the file, and check that it defines the same game every time that it is run."""
    python = Interpreter(source)
    outline = _outline(python)
    # The top level of the file may use a seeded generator, which fills a table the same way each
    # time. So a mention of `random` is an error only if repeated runs differ.
    words = {module.rpartition(".")[2] for module in CHANCE_MODULES}
    nodes = (x for x in ast.walk(source.parsed()) if isinstance(x, ast.expr | ast.stmt | ast.alias))
    spellings = ((x, getattr(x, key, None)) for x in nodes for key in ("attr", "name", "module"))
    lines = [x.lineno for x, name in spellings if str(name).rpartition(".")[2] in words]
    if lines and any(_outline(Interpreter(source)) != outline for _ in range(_RUNS_WITH_CHANCE)):
        message = "random makes the game differ from run to run, but the rules may have no chance"
        raise source.error(message, max(lines))
    return python, outline


def _outline(python: Interpreter) -> Outline:
    """The game's outline, without the symmetries and value ranges that the trial will find."""
    file, layout = python.file, python.layout
    described = layout._asdict() | {
        "digest": file.source.digests[0],
        "shape": file.shape,
        "groups": file.cell_lists("groups"),
        "symmetries": file.cell_lists("symmetries") or [],
        "takes_empty_cells": file.lister not in file.takes_state and not layout.buttons,
        "variable_ranges": [(first, first) for _, first in layout.variables],
    }
    del described["cells"]
    outline = Outline.read(described, file.source.name)
    constants = find_dependencies(file).constants | {
        "start()": python.start,
        "groups": outline.groups,
    }
    return outline.model_copy(update={"constants": digest_of(constants)})


Order = tuple[int, ...]  # a permutation of the cells


def _find_symmetries(
    file: Definitions, outline: Outline, trial: Trial
) -> tuple[tuple[Order, ...], Order | None]:
    """Return the game's symmetries, with the identity first, and its `Observation.mirror`.

    The symmetries keep the side to move. The mirror is a permutation that turns O's game into X's,
    or None if there is none.
    """
    identity, is_listed = tuple(range(math.prod(outline.shape))), "symmetries" in file.names
    # Skip any permutation that moves pieces onto unused cells, such as the light squares in
    # checkers. Positions like that never occur, so training on them would teach nothing.
    unused = list(trial.unused_cells)
    boxes = [
        tuple(x.tolist()) for x in box_symmetries(outline.shape) if set(x[unused]) == set(unused)
    ]

    def swaps_sides(order: Order) -> bool:
        return outline.has_side and not trial.asymmetry(np.array(order), swaps_sides=True)

    kept = [identity]
    for index, order in enumerate(outline.symmetries if is_listed else boxes):
        if not (fault := trial.asymmetry(np.array(order))):
            kept.append(order)
        elif is_listed and not swaps_sides(order):
            raise file.source.error(f"symmetries[{index}] is false: {fault}")
    mirror = next(filter(swaps_sides, [identity, *outline.symmetries, *boxes]), None)
    return tuple(dict.fromkeys(kept)), mirror


def _symmetries_in_words(outline: Outline) -> str:
    shape, (identity, *others) = outline.shape, outline.symmetries
    if not others:
        words = "no symmetry was found."
    elif len(others) > 3:
        is_all = set(outline.symmetries) == {tuple(x.tolist()) for x in box_symmetries(shape)}
        words = (
            f"{len(others) + 1} symmetries were found"
            + ": all the board's mirrors and turns" * is_all
            + "."
        )
    else:
        names = ", ".join(symmetry_name(shape, np.array(x)) for x in others)
        words = f"{len(others) + 1} symmetries were found: the identity, {names}."
    if outline.mirror and outline.mirror != identity:
        words += f" O's game is X's under {symmetry_name(shape, np.array(outline.mirror))}."
    return words
