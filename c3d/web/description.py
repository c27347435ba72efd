"""A game as data for the page, so that its names and flips are worked out in one place."""

from typing import Any

from c3d.games.line_game import Game
from c3d.games.notation import format_move, has_letters, mirror_in_words
from c3d.games.state import FLIP_CHANCE, default_flip
from c3d.games.symmetry import flips


def describe(game: Game) -> dict[str, Any]:
    return game.settings | {
        "title": game.title,
        "moveNames": [format_move(game, cell) for cell in range(game.cells)],
        "hasLetters": has_letters(game),
        "mirrorWords": {axes: mirror_in_words(game, axes) for axes in flips(game)},
        "flips": default_flip(game) > 0,
        "flipChance": FLIP_CHANCE,
        "mirrors": {axes: mirror.tolist() for axes, mirror in flips(game).items()},
    }
