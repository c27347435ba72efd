"""The board as text: slanted layers, one above another, or a plain grid if it is flat."""

from string import ascii_lowercase

from c3d.games.notation import MARKS, format_move, has_letters
from c3d.games.state import GameState

_COLOURS = {1: "1;31", -1: "1;36", 0: "2"}


def _paint(text: str, code: str, colour: bool) -> str:
    return f"\x1b[{code}m{text}\x1b[0m" if colour else text


def _cells(state: GameState, colour: bool) -> list[str]:
    """Three characters each. The marks carry the meaning, so colour is never needed."""
    scored = {cell for side in (1, -1) for cell in state.complete_lines(side).ravel().tolist()}
    drawn = []
    for cell, stone in enumerate(state.board.tolist()):
        left, right = "[]" if cell == state.last else "**" if cell in scored else "  "
        code = _COLOURS[stone] + (";7" if cell in scored else "")
        drawn.append(_paint(left + (MARKS[stone] if stone else ".") + right, code, colour))
    return drawn


def draw(state: GameState, colour: bool = False) -> str:
    nx, ny, nz = state.game.shape
    cells = _cells(state, colour)
    rows = [" ".join(cells[start : start + nx]) for start in range(0, len(cells), nx)]
    columns = " ".join(f"{x + 1:^3}" for x in range(nx))
    if ny == 1 or nz == 1:
        down = "y" if nz == 1 else "z"
        lines = [f"    x {columns}"]
        lines += [f"{down if i == 0 else ' '}{i + 1:>2} | {row} |" for i, row in enumerate(rows)]
        if has_letters(state.game):
            lines.append("      " + " ".join(f"{letter:^3}" for letter in ascii_lowercase[:nx]))
    else:
        lines = [" " * (7 + 2 * ny) + f" x {columns}"]
        for z in range(nz):
            for y in range(ny):
                layer = f"z={z + 1}" if y == 0 else ""
                label = f"{'y' if y == 0 else ' '}{y + 1:>2}"
                lines.append(f"{layer:<5}{'  ' * (ny - 1 - y)} {label} /{rows[z * ny + y]} /")
            lines.append("")
        lines.pop()
    return "\n".join([*lines, "", _caption(state, colour)]).rstrip()


def _caption(state: GameState, colour: bool) -> str:
    parts = []
    if state.game.counts_points:
        x, o = (_paint(f"{MARKS[s]} {state.points(s)}", _COLOURS[s], colour) for s in (1, -1))
        parts.append(f"Score: {x}, {o}")
    if state.last is not None:
        parts.append(
            f"Last move: [{MARKS[state.board[state.last]]}] {format_move(state.game, state.last)}"
        )
    if state.points(1) or state.points(-1):
        parts.append("* marks a complete line")
    return "    ".join(parts)
