"""One board as a graph: the cells and lines in play as rows, and the links between them.

To spare branches, each entry is written first, and then counted only if it is wanted.
"""

from typing import NamedTuple

import numpy as np

from c3d.games.lines import LineRules, LineTable, line_directions, line_table
from c3d.jit.compiler import helper, inline
from c3d.nets.encoding import DEPTHS, IN_PLAY_STONES, MOST_DEPTH, MOST_LACKING, MOST_OVERLAPPING
from c3d.nets.kernels.line_weights import KINDS
from c3d.nets.spec import LineNetSpec
from c3d.utils.arrays import Array

_MOVER, _OTHER, _NOBODY = range(3)  # who owns a line
# A line with stones is *idle* if it is open but has too few to be in play. The first two rows of
# the tallies count those, by owner.
_IN_PLAY, _SHUT = 2, 3
# A line's count of stones has the mover's in its low bits, and the other's above.
_OTHERS_SHIFT = 16
_OWN_MASK = (1 << _OTHERS_SHIFT) - 1
# An entry of `fullest` has the number of lines in its low bits. Above those is how full they
# are, from 1 to MOST_LACKING, so that the fuller of two entries is the larger.
_FULLNESS_SHIFT = 12
_NUMBER_MASK = (1 << _FULLNESS_SHIFT) - 1


class BoardGraph(NamedTuple):
    parity: bool  # the network's options of these names
    sparse: bool
    has_overlaps: bool  # from version 2
    directions: Array  # [lines]
    fullest: Array  # [cells, 2 * directions] each side's fullest lines; see `encoding.OVERLAPS`
    tallies: Array  # [4, cells] of the lines with stones through each cell
    rows: Array  # 0, 1, 2 and so on
    zeros: Array  # to send every row to the first
    in_play: Array  # [cells] 1 for each cell that has a row...
    row_of: Array  # [cells] ...and that row
    row_cells: Array  # by row: each cell in play...
    cell_kinds: Array  # ...and its kind
    stones: Array  # [lines]
    row_lines: Array  # by row: each line in play...
    line_kinds: Array  # ...and its kind
    link_cells: Array  # for each link, the row of a cell...
    link_lines: Array  # ...the row of a line that holds it...
    link_kinds: Array  # ...that line's kind, or KINDS plus an overlap...
    link_copies: Array  # ...and how many such lines the link stands for
    uppers: Array  # under gravity, the rows of each empty cell...
    lowers: Array  # ...and of the empty cell beneath it


class Sizes(NamedTuple):
    cells: int
    lines: int
    links: int
    first_links: int  # those of the first round, when a cell also hears overlaps and idle lines
    stacked: int  # pairs of `uppers` and `lowers`
    empties: int
    lead: int  # the mover's, in points


def new_graph(rules: LineRules, spec: LineNetSpec) -> BoardGraph:
    directions = line_directions(rules)
    fullest = np.zeros((rules.cells, 2 * (int(directions.max()) + 1)), np.int16)
    # One length suits them all. It has room for the entry that is written past the last link.
    length = line_table(rules).lines.size + 3 * rules.cells + fullest.size + 1
    tallies, rows = np.zeros((4, rules.cells), np.uint32), np.arange(length, dtype=np.uint32)
    options = spec.parity, spec.sparse, spec.version == 2
    return BoardGraph(
        *options, directions, fullest, tallies, rows, *np.zeros((14, length), np.uint32)
    )


@inline
def _line_kind(owner: int, lacking: int) -> int:
    return owner * MOST_LACKING + min(lacking, MOST_LACKING) - 1


@inline
def _count_stones(table: LineTable, board: Array, graph: BoardGraph) -> tuple[int, int]:
    """List the lines with stones in `row_lines`. Return their number, and that of empty cells.

    It goes by the stones, so that the empty parts of a large board cost little.
    """
    filled_cells, filled, listed = graph.row_cells, 0, 0  # not yet in use
    for cell in range(len(board)):
        filled_cells[filled] = cell
        filled += board[cell] != 0
    for line in range(len(table.lines)):
        graph.stones[line] = 0
    for cell in filled_cells[:filled]:
        stone = 1 if board[cell] > 0 else 1 << _OTHERS_SHIFT
        for k in range(table.degree[cell]):
            line = table.through[cell, k]
            before = graph.stones[line]
            graph.stones[line], graph.row_lines[np.uint64(listed)] = before + stone, line
            listed += before == 0
    return listed, len(board) - filled


@inline
def _note_overlaps(
    table: LineTable, graph: BoardGraph, line: int, owner: int, lacking: int
) -> None:
    """Count an open line with stones in `fullest`, at each of its cells."""
    column = np.uint64(2 * graph.directions[line] + owner)
    fullness = MOST_LACKING + 1 - min(lacking, MOST_LACKING)
    for k in range(table.lines.shape[1]):
        cell = table.lines[line, k]
        before = graph.fullest[cell, column]
        is_as_full = before >> _FULLNESS_SHIFT == fullness
        graph.fullest[cell, column] = max(before + is_as_full, fullness << _FULLNESS_SHIFT | 1)


@inline
def _list_lines(table: LineTable, graph: BoardGraph, with_stones: int) -> tuple[int, int]:
    """Those in play. Return their number and the mover's lead. A sparse graph tallies the rest."""
    connect, count, lead = table.lines.shape[1], 0, 0
    for i in range(with_stones if graph.sparse else len(table.lines)):
        line = graph.row_lines[i] if graph.sparse else graph.rows[i]
        both = np.int64(graph.stones[line])
        own, other = both & _OWN_MASK, both >> _OTHERS_SHIFT
        lead += (own == connect) - (other == connect)
        owner, stones = (own == 0) + (both == 0), own + other
        is_open = ((own == 0) | (other == 0)) & (stones < connect)
        is_in_play = is_open & ((stones >= IN_PLAY_STONES) | (not graph.sparse))
        row = np.uint64(count)
        graph.row_lines[row], graph.line_kinds[row] = line, _line_kind(owner, connect - stones)
        count += is_in_play
        if graph.has_overlaps and is_open and stones:
            _note_overlaps(table, graph, line, owner, connect - stones)
        if graph.sparse:
            tally = np.uint64(_IN_PLAY if is_in_play else owner if is_open else _SHUT)
            for k in range(connect):
                graph.tallies[tally, table.lines[line, k]] += 1
    return count, lead


@inline
def _mark_cells_in_play(table: LineTable, board: Array, graph: BoardGraph) -> None:
    """As `Features.in_play` does."""
    connect, tallies, near_cells = table.lines.shape[1], graph.tallies, 0
    for cell in range(len(board) if graph.sparse else 0):
        idle = tallies[_MOVER, cell] + tallies[_OTHER, cell]
        is_near = (board[cell] == 0) & ((tallies[_IN_PLAY, cell] > 0) | (idle >= connect - 1))
        graph.in_play[cell] = is_near
        near_cells += is_near
    for cell in range(0 if near_cells else len(board)):
        graph.in_play[cell] = board[cell] == 0


@inline
def _list_cells(table: LineTable, board: Array, graph: BoardGraph, empties: int) -> tuple[int, int]:
    """Return the number of rows, and of stacked pairs."""
    cells = stacked = 0
    for from_bottom in range(len(board)):
        cell = np.uint64(len(board) - 1 - from_bottom)
        graph.row_of[cell], graph.row_cells[np.uint64(cells)] = cells, cell
        cells += graph.in_play[cell]
    for row in range(cells):
        upper, kind = graph.row_cells[row], 0
        beneath = upper + table.drop
        if upper < beneath < len(board) and board[beneath] == 0:
            lower = graph.row_of[beneath]
            kind = min(graph.cell_kinds[lower] % DEPTHS + 1, MOST_DEPTH)
            graph.uppers[stacked], graph.lowers[stacked] = row, lower
            stacked += 1
        if graph.parity:
            kind += DEPTHS * ((empties - upper // table.columns) & 1)
        graph.cell_kinds[row] = kind
    return cells, stacked


@inline
def _list_links(table: LineTable, graph: BoardGraph, lines: int) -> int:
    """Those of the lines in play. Return their number."""
    links = 0
    for row in range(lines):
        line, kind = graph.row_lines[row], graph.line_kinds[row]
        for k in range(table.lines.shape[1]):
            cell, link = table.lines[line, k], np.uint64(links)
            graph.link_cells[link], graph.link_lines[link] = graph.row_of[cell], row
            graph.link_kinds[link] = kind
            links += graph.in_play[cell]
    graph.link_copies[:links] = 1
    return links


@inline
def _add_idle_links(table: LineTable, graph: BoardGraph, cells: int, links: int) -> int:
    """Give each cell one link for all its idle or empty lines of a kind. Return the new number."""
    connect, tallies = table.lines.shape[1], graph.tallies
    for owner in (_MOVER, _OTHER, _NOBODY):
        kind = _line_kind(owner, connect - (owner != _NOBODY))
        for row in range(cells):
            cell, link = graph.row_cells[row], np.uint64(links + row)
            copies = np.int64(tallies[owner, cell])
            if owner == _NOBODY:
                idle = tallies[_MOVER, cell] + tallies[_OTHER, cell]
                with_stones = idle + tallies[_IN_PLAY, cell] + tallies[_SHUT, cell]
                copies = np.int64(table.degree[cell] - with_stones)
            graph.link_cells[link], graph.link_kinds[link] = row, kind
            graph.link_copies[link] = copies
        links += cells
    return links


@inline
def _add_overlap_links(graph: BoardGraph, cells: int, links: int) -> int:
    """Link each cell to each side's overlap in each direction. Return the new number of links."""
    first = links
    for row in range(cells):
        cell = graph.row_cells[row]
        for column in range(graph.fullest.shape[1]):
            entry, link = int(graph.fullest[cell, column]), np.uint64(links)
            kind = _line_kind(column & 1, MOST_LACKING + 1 - (entry >> _FULLNESS_SHIFT))
            number = min(entry & _NUMBER_MASK, MOST_OVERLAPPING)
            overlap = kind * MOST_OVERLAPPING + number - 1
            graph.link_cells[link], graph.link_kinds[link] = row, KINDS + overlap
            links += entry != 0
    graph.link_copies[first:links] = 1
    return links


@helper
def build_graph(table: LineTable, board: Array, graph: BoardGraph) -> Sizes:
    for tally in range(len(graph.tallies) if graph.sparse else 0):
        for cell in range(len(board)):
            graph.tallies[tally, cell] = 0
    if graph.has_overlaps:
        graph.fullest.fill(0)
    with_stones, empties = _count_stones(table, board, graph)
    lines, lead = _list_lines(table, graph, with_stones)
    _mark_cells_in_play(table, board, graph)
    cells, stacked = _list_cells(table, board, graph, empties)
    links = _list_links(table, graph, lines)
    first_links = _add_idle_links(table, graph, cells, links) if graph.sparse else links
    if graph.has_overlaps:
        first_links = _add_overlap_links(graph, cells, first_links)
    return Sizes(cells, lines, links, first_links, stacked, empties, lead)
