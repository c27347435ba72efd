"""Drawing the board as text: a flat board as a grid, and a 3D board as slanted layers."""

from collections.abc import Mapping
from string import ascii_lowercase

import numpy as np

from c3d.games.layout import parts_of
from c3d.games.move_notation import format_move, has_letters
from c3d.games.notation import MARKS
from c3d.games.state import GameState

_COLOURS = {1: "1;31", -1: "1;36", 0: "2"}  # by the sign of a cell's value


def _paint(text: str, code: str, colour: bool) -> str:
    return f"\x1b[{code}m{text}\x1b[0m" if colour else text


def piece_texts(state: GameState) -> list[str]:
    """What to show on each cell; nothing for an empty one."""
    pieces = state.game.appearance.pieces
    texts = [pieces.get(x, MARKS[x] if abs(x) == 1 else str(x or "")) for x in state.board.tolist()]
    for cell in state.game.appearance.unused_cells:
        texts[cell] = texts[cell] if state.board[cell] else ""
    return texts


def _cells(state: GameState, colour: bool, labels: Mapping[int, str]) -> tuple[list[str], int]:
    """The text of each cell, and the width that they all share.

    Brackets mark the last move and stars a complete line, so the board is readable without colour.
    """
    game = state.game
    texts = [labels.get(cell, text) for cell, text in enumerate(piece_texts(state))]
    empty, width = "+" if game.appearance.grid == "points" else ".", max(1, *map(len, texts))
    scored = {cell for side in (1, -1) for cell in state.complete_lines(side).ravel().tolist()}
    last = () if state.last is None else parts_of(state.last)
    drawn = []
    for cell, (value, text) in enumerate(zip(state.board.tolist(), texts, strict=True)):
        left, right = "[]" if cell in last else "**" if cell in scored else "  "
        text = text or (" " if cell in game.appearance.unused_cells else empty)
        code = _COLOURS[int(np.sign(value))] if game.layout.swap_signs or not value else "1"
        drawn.append(
            _paint(f"{left}{text:>{width}}{right}", code + ";7" * (cell in scored), colour)
        )
    return drawn, width + 2


def draw(state: GameState, colour: bool = False, labels: Mapping[int, str] | None = None) -> str:
    """`labels` has text to show on some cells, in place of their pieces and with no caption."""
    (nx, ny, nz), (cells, width) = state.game.shape, _cells(state, colour, labels or {})
    rows = [" ".join(cells[start : start + nx]) for start in range(0, len(cells), nx)]
    columns = " ".join(f"{x + 1:^{width}}" for x in range(nx))
    if ny == 1 or nz == 1:
        # In a grid of hexagons, each row starts half a cell further right than the one above.
        is_hex = state.game.appearance.grid == "hex"
        down, edge, shift = (
            "y" if nz == 1 else "z",
            "\\" if is_hex else "|",
            is_hex * (width + 1) // 2,
        )
        lines = [f"    x {columns}"]
        for y, row in enumerate(rows):
            lines.append(
                f"{' ' * shift * y}{down if y == 0 else ' '}{y + 1:>2} {edge} {row} {edge}"
            )
        if has_letters(state.game):
            letters = " ".join(f"{letter:^{width}}" for letter in ascii_lowercase[:nx])
            lines.append(" " * (6 + shift * (len(rows) - 1)) + letters)
    else:
        lines = [" " * (7 + 2 * ny) + f" x {columns}"]
        for z in range(nz):
            for y in range(ny):
                layer = f"z={z + 1}" if y == 0 else ""
                label = f"{'y' if y == 0 else ' '}{y + 1:>2}"
                lines.append(f"{layer:<5}{'  ' * (ny - 1 - y)} {label} /{rows[z * ny + y]} /")
            lines.append("")
        lines.pop()
    return "\n".join([*lines, "", "" if labels else _caption(state, colour)]).rstrip()


def _caption(state: GameState, colour: bool) -> str:
    game, parts = state.game, []
    if score := state.score:
        x, o = (
            _paint(f"{MARKS[s]} {n:g}", _COLOURS[s], colour)
            for s, n in zip((1, -1), score, strict=True)
        )
        parts.append(f"Score: {x}, {o}")
    if state.last is not None:
        mark = f"[{MARKS[-state.turn]}] " if game.line_rules else ""
        parts.append(f"Last move: {mark}{format_move(game, state.last)}")
    if any(len(state.complete_lines(side)) for side in (1, -1)):
        parts.append("* marks a complete line")
    return "    ".join(parts)
