"""Check that a strategy wins against every reply: python scripts/check_strategy.py FILE

It imports nothing from c3d, so that a fault in the prover cannot hide itself here. It finds the
lines and the symmetries from the header, and a board is a plain array.
"""

import itertools
import json
import math
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numba
import numpy as np

Array = np.ndarray[Any, Any]
WINNER, LOSER = 1, -1
_LONGEST_AXIS_TO_SHUFFLE = 6
_MOST_CELLS = 512
_SETTINGS = {
    "shape": r"[1-9][0-9]{0,2}(x[1-9][0-9]{0,2}){2}",
    "connect": r"[0-9]{1,3}",
    "win": "first",
    "gravity": "true|false",
    "wrap": "false",
}
_jit: Any = numba.njit(no_cfunc_wrapper=True)


class Refuted(Exception):
    pass


class Rules(NamedTuple):
    lines: Array  # [lines, connect] their cells
    drop: int  # from a cell to the one that it rests on; 0 without gravity


def find_rules(settings: dict[str, str]) -> tuple[Rules, Array]:
    """And the symmetries, each as the cell that it brings to every cell."""
    nx, ny, nz = shape = tuple(map(int, settings["shape"].split("x")))
    length, has_gravity = int(settings["connect"]), settings["gravity"] == "true"
    points = [(x, y, z) for z in range(nz) for y in range(ny) for x in range(nx)]
    cell_at = {point: cell for cell, point in enumerate(points)}
    runs = (
        frozenset(cell_at.get((x + i * a, y + i * b, z + i * c), -1) for i in range(length))
        for (x, y, z), (a, b, c) in itertools.product(
            points, itertools.product((-1, 0, 1), repeat=3)
        )
    )
    lines = {run for run in runs if len(run) == length and -1 not in run}
    rules = Rules(np.array([sorted(line) for line in lines]), nx * ny * has_gravity)

    # Try turning and mirroring the box, and putting the layers of its longest axes in one order.
    longest, cube, found = max(shape), np.arange(len(points)).reshape(nz, ny, nx), []
    shuffles = longest <= _LONGEST_AXIS_TO_SHUFFLE
    orders = itertools.permutations(range(longest)) if shuffles else [tuple(range(longest))]
    for order in orders:
        shuffled = cube[np.ix_(*(order if n == longest else range(n) for n in cube.shape))]
        for axes, signs in itertools.product(
            itertools.permutations(range(3)), itertools.product((1, -1), repeat=3)
        ):
            image = shuffled.transpose(axes)[:: signs[0], :: signs[1], :: signs[2]].ravel()
            if all(frozenset(line) in lines for line in image[rules.lines[:4]].tolist()):
                keeps_lines = set(map(frozenset, image[rules.lines].tolist())) == lines
                drop = rules.drop
                keeps_support = not drop or (image[:-drop] + drop == image[drop:]).all()
                found += [image] if keeps_lines and keeps_support else []
    return rules, np.unique(found, axis=0)


@_jit
def is_legal(rules: Rules, board: Array, cell: int) -> bool:
    is_supported = rules.drop == 0 or cell + rules.drop >= len(board) or board[cell + rules.drop]
    return bool(board[cell] == 0 and is_supported)


@_jit
def winning_cells(rules: Rules, board: Array, side: int) -> tuple[int, int]:
    """Up to two cells where the side could complete a line now, and -1 for each that it lacks."""
    first, (count, length) = -1, rules.lines.shape
    for line in range(count):
        total, gap = 0, 0
        for i in range(length):
            total += board[rules.lines[line, i]]
        if total * side == length - 1:
            for i in range(length):
                gap += rules.lines[line, i] * (board[rules.lines[line, i]] == 0)
            if gap != first and is_legal(rules, board, gap):
                if first >= 0:
                    return first, gap
                first = gap
    return first, -1


@_jit
def may_threaten(rules: Rules, board: Array) -> Array:
    """`[cells]` it only spares time: a wrong answer here can refuse a strategy, not pass one."""
    found = np.full(len(board), rules.drop != 0)
    for line in range(len(rules.lines)):
        total = 0
        for i in range(rules.lines.shape[1]):
            total += board[rules.lines[line, i]]
        for i in range(rules.lines.shape[1] * (total == rules.lines.shape[1] - 2)):
            found[rules.lines[line, i]] = True
    return found


@_jit
def has_run(rules: Rules, board: Array, most: int, width: int, hints: Array, failed: Any) -> bool:
    """Whether the winner, to move, wins by at most so many threats, each with one answer.

    It tries `width` cells for each, from that of the last run that was found, in `hints`. `failed`
    has, by a hash of the board, the lengths that were too few.
    """
    if winning_cells(rules, board, WINNER)[0] >= 0:
        return True
    key = np.int64(0)
    for stone in board:
        key = key * 1_000_003 + stone
    if most == 0 or (key in failed and failed[key] >= most):
        return False
    candidates, hint = may_threaten(rules, board), hints[0]
    for turn in range(width):
        cell = (hint + turn) % len(board)
        if not (candidates[cell] and is_legal(rules, board, cell)):
            continue
        board[cell] = WINNER
        threat, second = winning_cells(rules, board, WINNER)
        wins = threat >= 0 and winning_cells(rules, board, LOSER)[0] < 0
        if wins and second < 0:
            board[threat] = LOSER
            wins = has_run(rules, board, most - 1, width, hints[1:], failed)
            board[threat] = 0
        board[cell] = 0
        if wins:
            hints[0] = cell
            return True
    failed[key] = most
    return False


@_jit
def wins_by_threats(rules: Rules, board: Array, hints: Array) -> bool:
    failed, most = {np.int64(0): 0}, 2
    if has_run(rules, board, len(board), 1, hints, {np.int64(0): 0}):
        return True
    while not has_run(rules, board, min(most, len(board)), len(board), hints, failed):
        if most >= len(board):
            return False
        most += 1 + most // 4
    return True


@_jit
def first_image(symmetries: Array, board: Array) -> int:
    first = 0
    for index in range(len(symmetries)):
        for cell in range(len(board)):
            difference = board[symmetries[index, cell]] - board[symmetries[first, cell]]
            if difference:
                first = index if difference < 0 else first
                break
    return first


def read_game(text: str) -> tuple[Rules, Array]:
    """Only a header that spells out every rule will do, since this knows no presets."""
    game = re.search(r"^[ \t]*game[ \t]*:[^:\n]*:([^#\n]*)", text.lower(), re.MULTILINE)
    settings = dict(re.findall(r"(\w+)=(\w+)", game[1].replace(" ", ""))) if game else {}
    if settings.keys() != _SETTINGS.keys():
        raise Refuted(f"its header must spell out the game, with {', '.join(_SETTINGS)}")
    for key, form in _SETTINGS.items():
        if not re.fullmatch(form, settings[key]):
            raise Refuted(
                f"{key}={settings[key][:20]} in its header is not a rule that this checks"
            )
    sizes = list(map(int, settings["shape"].split("x")))
    if not (math.prod(sizes) <= _MOST_CELLS and 2 <= int(settings["connect"]) <= max(sizes)):
        raise Refuted(f"it must have at most {_MOST_CELLS} cells, and lines that fit the board")
    return find_rules(settings)


def read_moves(text: str, cells: int) -> Iterator[tuple[str, Array, int]]:
    """Each position as it is written, as the winner sees it, and the cell to play."""
    for number, whole_line in enumerate(text.splitlines(), start=1):
        line = whole_line.partition("#")[0].strip().upper()
        if not line or re.match(r"(FORMAT|GAME|CHECKSUM)\s*:", line):
            continue
        if not (found := re.fullmatch(rf"(([-XO]{{{cells}}})\.([01]))\s+([0-9]{{1,9}})", line)):
            raise Refuted(f"line {number} is not a position of {cells} cells and then a cell")
        position, marks, turn, cell = found.groups()
        if int(cell) >= cells:
            raise Refuted(f"line {number} plays {cell}, which is off the board")
        stones = {"-": 0, "XO"[int(turn)]: WINNER, "OX"[int(turn)]: LOSER}
        yield position, np.array([stones[mark] for mark in marks], np.int8), int(cell)


def check(text: str) -> tuple[str, int]:
    """The start that is shown to be won, and the number of listed moves that the win uses."""
    rules, symmetries = read_game(text)
    cells, listed = symmetries.shape[1], {}
    if not (moves := list(read_moves(text, cells))):
        raise Refuted("it lists no move")
    for _, board, cell in moves:
        symmetry = symmetries[first_image(symmetries, board)]
        listed[board[symmetry].tobytes()] = symmetry.tolist().index(cell)
    position, start, _ = moves[0]
    if (abs(start[rules.lines].sum(axis=1)) == rules.lines.shape[1]).any():
        raise Refuted(f"the game is already over at its start, {position}")
    if rules.drop and (start[: -rules.drop].astype(bool) & (start[rules.drop :] == 0)).any():
        raise Refuted(f"a stone floats at its start, {position}")
    seen, waiting, hints = set(), [start], np.zeros(cells + 2, np.int64)

    def refuted(board: Array, why: str) -> Refuted:
        return Refuted(f"{why}, with the winner as X, in {''.join('-XO'[x] for x in board)}")

    while waiting:
        as_played = waiting.pop()  # in which the hints from its siblings still fit
        board = as_played[symmetries[first_image(symmetries, as_played)]]
        if (key := board.tobytes()) in seen:
            continue
        seen.add(key)
        if key not in listed and wins_by_threats(rules, as_played, hints):
            continue
        move = listed.get(key, winning_cells(rules, board, LOSER)[0])
        if move < 0 or not is_legal(rules, board, move):
            raise refuted(board, "there is no move")
        board[move] = WINNER
        if (board[rules.lines] == WINNER).all(axis=1).any():
            continue
        if board.all() or winning_cells(rules, board, LOSER)[0] >= 0:
            raise refuted(board, "the other side draws or wins")
        for reply in range(cells):
            if is_legal(rules, board, reply):
                waiting.append(board.copy())
                waiting[-1][reply] = LOSER
    return position, len(seen & listed.keys())


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    try:
        data = Path(sys.argv[1]).read_bytes()
        start, used = check(data.decode(json.detect_encoding(data), "replace"))
    except (Refuted, OSError) as error:
        sys.exit(f"Not shown to win: {error}")
    winner, stones = "XO"[int(start[-1])], len(start[:-2].replace("-", ""))
    where = f"a start with {stones} stones already placed" if stones else "the empty board"
    print(f"{winner}, to move, wins from {where}, by {used:,} listed moves. That start is {start}")
