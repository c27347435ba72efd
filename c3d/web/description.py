"""A game as data for the page, so that its names and its look are worked out in one place."""

import functools
import hashlib
import json
from dataclasses import asdict
from typing import Any

import numpy as np

from c3d.games.base import Game
from c3d.games.move_notation import (
    format_cell,
    format_part,
    has_letters,
    lettered,
    mirror_in_words,
)
from c3d.games.state import FLIP_CHANCE, GameState, default_flip
from c3d.utils.errors import C3DError


def describe(game: Game) -> dict[str, Any]:
    layout, lines, appearance = game.layout, game.line_rules, game.appearance
    name_cell = lettered if has_letters(game) else format_cell
    cell_names = [name_cell(game, cell) for cell in range(game.cells)]
    record_names = [format_part(game, action) for action in range(layout.end_of_move)]
    is_upright = game.gravity and "," not in record_names[0]  # a move is named by its column
    return {
        "game": str(game),
        "version": _version(game),
        "title": game.title,
        "description": game.description,
        "lineRules": asdict(lines) if lines else None,
        "drop": lines.drop if lines else 0,
        "countsPoints": game.counts_points,
        "shape": game.shape,
        "cells": game.cells,
        "parts": layout.parts,
        "hasSides": layout.swap_signs,
        "grid": appearance.grid,
        "pieces": dict(appearance.pieces),
        "unused": sorted(appearance.unused_cells),
        "edges": _edge_owners(game),
        "lightsMoves": _lights_moves(game),
        "cellNames": cell_names,
        "recordNames": record_names,
        "names": record_names if is_upright else [*cell_names, *layout.buttons],
        "isUpright": is_upright,
        "hasLetters": has_letters(game),
        "flips": default_flip(game) > 0,
        "flipChance": FLIP_CHANCE,
        "mirrors": {axes: mirror.tolist() for axes, mirror in game.flips.items()},
        "mirrorWords": {axes: mirror_in_words(game, axes) for axes in game.flips},
    }


def _version(game: Game) -> str | None:
    """A hash of a rules file's rules, by which a tab notices that the file has been edited."""
    if (outline := game.as_stored()[1]) is None:
        return None
    rules = [outline.get(key) for key in ("digest", "constants", "shape")]
    return hashlib.sha256(json.dumps(rules).encode()).hexdigest()[:16]


@functools.cache
def _lights_moves(game: Game) -> bool:
    """Whether to point out the legal cells. Where nearly all are, the others are shaded instead."""
    start = GameState.start(game)
    takes_empty_cells = (start.legal[: game.cells] == (start.board == 0)).all()
    return not game.line_rules and (game.layout.parts > 1 or not takes_empty_cells)


@functools.cache
def _edge_owners(game: Game) -> list[int]:
    """In a game like Hex, the side that joins left to right, and the side that joins top to bottom.

    A rules file does not state its edges, so they are found by playing: X fills the first row
    while O fills the last, and then X the first column while O fills the last. If a whole row wins
    for one side and a whole column for the other, those are their directions.
    """
    nx, ny, nz = game.shape
    if game.line_rules or game.layout.parts > 1 or nz > 1 or min(nx, ny) < 2:
        return []
    rows = np.arange(game.cells).reshape(ny, nx)
    owners = [_wins_by_filling(game, x[0].tolist(), x[-1].tolist()) for x in (rows, rows.T)]
    return owners if set(owners) == {1, -1} else []


def _wins_by_filling(game: Game, xs_cells: list[int], os_cells: list[int]) -> int:
    """The side that wins with the last of its cells, when each takes its own in turn; or else 0."""
    state, left = GameState.start(game), {1: xs_cells, -1: os_cells}
    try:
        while not state.done and left[mover := state.turn]:
            state = state.after(left[mover].pop())
    except C3DError:  # the rules forbid one of those moves
        return 0
    return mover if state.done and not left[mover] and state.margin * mover > 0 else 0
