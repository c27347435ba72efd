"""Fixed sets of examples: a dataset in a NumPy `.npz` file, or every position of a small game.

Reading a dataset runs no code from it.
"""

import difflib
import functools
import math
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.lib import format as npy

from c3d.games.base import Game
from c3d.games.batch import Batch
from c3d.games.layout import STONES
from c3d.games.notation import likely_turns
from c3d.games.specs import stored_game
from c3d.solvers.solver import FULL_SLACK, Solver
from c3d.solvers.utility import preferred_moves, result_of
from c3d.training.examples import Examples
from c3d.utils import limits, machine, threads
from c3d.utils.arrays import Array
from c3d.utils.errors import C3DError, error_prefix, warn_once
from c3d.utils.files import replacing

FORMAT = 1
_CHUNK_CELLS = 2**18  # a file is converted this many cells at a time, to limit temporary memory
_ROUNDING = 1e-6  # the rounding error that is tolerated in a dataset's policies and values
_LONGEST_NAME = 1000  # bytes, for `game` and `format`


class Part(NamedTuple):
    """Some rows of a dataset, with the names and types that the file has."""

    boards: Array  # int8
    policy: Array  # float32
    value: Array  # float32


class _Header(NamedTuple):
    shape: tuple[int, ...]
    dtype: np.dtype[Any]

    @property
    def bytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize


def write_dataset(path: Path, game: Game, parts: Sequence[Part]) -> None:
    """Write what `numpy.savez` would, but part by part, so that the data is never copied."""
    with replacing(path) as scratch, zipfile.ZipFile(scratch, "w") as archive:

        def add(name: str, shape: tuple[int, ...], pieces: Sequence[Array]) -> None:
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                header = {"descr": pieces[0].dtype.str, "fortran_order": False, "shape": shape}
                npy.write_array_header_1_0(member, header)
                for piece in pieces:
                    member.write(piece.data)

        for name, pieces in zip(Part._fields, zip(*parts, strict=True), strict=True):
            add(name, (sum(map(len, pieces)), *pieces[0].shape[1:]), pieces)
        add("game", (), [np.array([game.as_stored()[0]])])
        add("format", (), [np.array([FORMAT])])


def read_dataset(path: Path, game: Game) -> tuple[Examples, bool]:
    """Return a dataset's examples, and whether it has values. If not, their values are all 0."""
    with error_prefix(path):
        try:
            with path.open("rb") as file:
                return _read(path, np.lib.npyio.NpzFile(file, allow_pickle=False), game)
        except C3DError:
            raise
        except OSError as error:
            raise C3DError(f"cannot read it: {error.strerror or error}") from None
        except (zipfile.BadZipFile, zlib.error, ValueError, EOFError) as error:
            raise C3DError(f"it is damaged, or not from numpy.savez ({error})") from None


def _read(path: Path, arrays: Any, game: Game) -> tuple[Examples, bool]:
    headers = _read_headers(arrays.zip)
    _check_description(arrays, headers, game)
    count = _check_shapes(headers, game)
    needed = sum(headers[name].bytes for name in headers.keys() & {"boards", "policy", "value"})
    # The examples are held twice: as converted, and as split into training and validation.
    needed += 2 * count * Examples.bytes_each(game)
    if needed > (free := machine.free_memory()):
        raise C3DError(
            f"its {count:,} positions need {needed / 2**30:,.1f} GB, "
            f"but {free / 2**30:.1f} GB of memory is free"
        )
    boards, policy, has_values = arrays["boards"], arrays["policy"], "value" in headers
    values = arrays["value"].reshape(count) if has_values else np.zeros(count)
    examples = Examples.blank(count, game)
    for rows in threads.shards(count, _CHUNK_CELLS // game.cells):
        converted = _convert(game, rows.start, boards[rows], policy[rows], values[rows])
        for whole, part in zip(examples, converted, strict=True):
            whole[rows] = part
    for warning in _warnings(game, headers, examples):
        warn_once(f"{path} {warning}.")
    return examples, has_values


def _warnings(game: Game, headers: dict[str, _Header], examples: Examples) -> Iterator[str]:
    """Messages about things in a dataset that are allowed, but are usually mistakes."""
    if "value" not in headers:
        alike = [name for name, x in headers.items() if x.shape[:1] == (examples.size,)]
        spare = ", ".join(repr(name) for name in alike if name not in ("boards", "policy"))
        advice = f". If the results are in {spare}, name that array 'value'" if spare else ""
        yield f"has no array named 'value', so only the policy is learnt{advice}"
    if game.line_rules and (ahead := np.count_nonzero(examples.boards.sum(axis=1) > 0)):
        yield (
            f"gives the side to move more stones than the other in {ahead:,} of its "
            f"{examples.size:,} rows. 1 must stand for the side to move, and not always for X"
        )


def _read_headers(archive: zipfile.ZipFile) -> dict[str, _Header]:
    """Read each array's shape and type, so that it can be checked before it is loaded."""
    headers = {}
    for member in archive.namelist():
        with archive.open(member) as file:
            is_first_version = npy.read_magic(file) == (1, 0)
            read = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
            shape, _, dtype = read(file)
        name = member.removesuffix(".npy")
        if dtype.hasobject:
            raise C3DError(f"{name} is a pickled array, which could run code; save plain numbers")
        headers[name] = _Header(shape, dtype)
    return headers


def _check_description(arrays: Any, headers: dict[str, _Header], game: Game) -> None:
    def text(name: str) -> str:
        if math.prod(headers[name].shape) != 1 or headers[name].bytes > _LONGEST_NAME:
            raise C3DError(f"{name} must be a single short value")
        return str(arrays[name].astype(str).item())

    if "format" in headers and text("format").removesuffix(".0") != str(FORMAT):
        raise C3DError(f"it is in dataset format {text('format')}; this c3d reads {FORMAT}")
    if "game" in headers and stored_game(text("game"), game) != game:
        raise C3DError(f"it holds positions of the game {text('game')}, not {game}")


def _check_shapes(headers: dict[str, _Header], game: Game) -> int:
    """Check the arrays' names, types and shapes, and return the number of positions."""
    for name in ("boards", "policy", "value"):
        if name not in headers:
            for misspelt in difflib.get_close_matches(name, headers, n=1, cutoff=0.75):
                raise C3DError(f"its array {misspelt!r} should be named {name!r}")
            if name != "value":
                raise C3DError(f"it has no array named {name!r}")
        elif headers[name].dtype.kind not in "biuf":
            raise C3DError(f"{name} must hold numbers, not {headers[name].dtype}")
    count = (*headers["boards"].shape, 0)[0]
    allowed: dict[str, list[tuple[int, ...]]] = {
        "boards": [(count, game.position_size)],
        "policy": [(count, game.actions)],
        "value": [(count,), (count, 1)],
    }
    if game.position_size == game.cells + 1 and game.takes_empty_cells:
        # The side to move may be left out, since it can be inferred from the stones.
        allowed["boards"].append((count, game.cells))
    for name, shapes in allowed.items():
        if name in headers and headers[name].shape not in shapes:
            found = list(headers[name].shape)
            raise C3DError(f"{name} must have the shape {list(shapes[0])} for {game}, not {found}")
    if not count:
        raise C3DError("it holds no positions")
    return count


def _convert(game: Game, first_row: int, boards: Array, policy: Array, values: Array) -> Examples:
    """Check some rows of a dataset, and turn them into examples."""

    def refuse(is_faulty: Any, fault: str) -> None:
        if is_faulty.any():
            raise C3DError(f"row {first_row + is_faulty.argmax()} (counting from 0) has {fault}")

    for name, numbers in (("board", boards), ("policy", policy), ("value", values[:, None])):
        refuse(~np.isfinite(numbers).all(axis=1), f"NaN or an infinity in its {name}")
    if game.layout.size == game.cells and game.observation.kinds == STONES:
        refuse(~np.isin(boards, (-1, 0, 1)).all(axis=1), "a board with more than 1, -1 and 0 in it")
    if boards.shape[1] < game.position_size:
        boards = game.layout.positions(boards, likely_turns(game.layout, boards))
    positions = game.positions(game.checked(boards), first_row)
    legal, weights = positions.legal, policy.astype(float)
    refuse((weights < 0).any(axis=1), "a negative weight in its policy; give probabilities")
    refuse(~weights.any(axis=1), "a policy of all zeros")
    stray = (weights * ~legal).sum(axis=1) > _ROUNDING * weights.sum(axis=1)
    refuse(stray, "weight on an illegal cell in its policy")
    refuse(abs(values.astype(float)) > 1 + _ROUNDING, "a value outside -1 to 1")
    with np.errstate(divide="ignore"):
        return Examples.of(positions, np.log(weights), values)


def _check_size(game: Game) -> None:
    game.require_lines('source = "exhaustive"')
    if game.cells > limits.EXHAUSTIVE_CELLS:
        raise C3DError(
            f"{game} is too large to enumerate: it has {game.cells} cells, and "
            f'source = "exhaustive" takes at most {limits.EXHAUSTIVE_CELLS}'
        )


def positions_by_ply(game: Game) -> Iterator[tuple[Batch, Array]]:
    """For each ply, the distinct positions, and how many sequences of moves lead to each."""
    _check_size(game)
    batch, ways = Batch(game, 1), np.ones(1, np.int64)
    while True:
        yield batch, ways
        parents, moves = np.nonzero(batch.legal)
        if not len(moves):
            return
        boards = batch.boards[parents]
        boards[np.arange(len(moves)), moves] = batch.turn[0]
        boards, same = np.unique(boards, axis=0, return_inverse=True)
        ways = np.bincount(same, ways[parents]).astype(np.int64)
        batch = Batch.from_boards(game, boards, -batch.turn[0])


@functools.cache
def label_all_positions(game: Game) -> Examples:
    boards = np.concatenate([batch.observe()[~batch.done] for batch, _ in positions_by_ply(game)])
    solver = Solver(game.require_lines())
    utilities = solver.to_depth(boards, np.full(len(boards), game.cells), FULL_SLACK)
    logits = np.where(preferred_moves(game, boards, utilities), 0, -np.inf)
    values = game.values(result_of(game, utilities.max(axis=1)))
    return Examples.of(game.positions(boards), logits, values)
