"""A game as data for the page, so that its names and flips are worked out in one place."""

from dataclasses import asdict
from typing import Any

from c3d.games.base import Game
from c3d.games.move_notation import format_move, has_letters, mirror_in_words
from c3d.games.state import FLIP_CHANCE, default_flip


def describe(game: Game) -> dict[str, Any]:
    no_lines = {"shape": game.shape, "connect": 0, "win": "rules", "gravity": False, "wrap": False}
    return (asdict(game.line_rules) if game.line_rules else no_lines) | {
        "title": game.title,
        "moveNames": [format_move(game, cell) for cell in range(game.cells)],
        "hasLetters": has_letters(game),
        "mirrorWords": {axes: mirror_in_words(game, axes) for axes in game.flips},
        "flips": default_flip(game) > 0,
        "flipChance": FLIP_CHANCE,
        "mirrors": {axes: mirror.tolist() for axes, mirror in game.flips.items()},
    }
