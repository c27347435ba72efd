"""Turning one board into the graph on which the line network's kernels pass messages.

Each cell and each line that is in play gets a *row* in the arrays of activations. Those are the
empty cells and the open lines or, for a sparse network, only the ones near the stones. A *link*
joins a cell's row to the row of a line through that cell.

Unpredictable branches are slow. So the lists here are built by always writing the next entry, and
then advancing the count only if that entry is wanted.
"""

from typing import NamedTuple

import numpy as np

from c3d.games.lines import LineRules, LineTable, line_directions, line_table
from c3d.jit.compiler import helper, inline
from c3d.nets.encoding import (
    DEPTHS,
    IN_PLAY_STONES,
    MOST_DEPTH,
    MOST_LACKING,
    MOST_OUT_OF_PLAY,
    MOST_OVERLAPPING,
    MOVER,
    NOBODY,
    OTHER,
)
from c3d.nets.kernels.line_weights import KINDS
from c3d.nets.spec import LineNetSpec
from c3d.utils.arrays import Array

# Lines fall into four groups: the mover's idle lines, the other side's, the lines in play, and the
# closed lines. A sparse graph leaves the empty lines out.
_IN_PLAY, _CLOSED = 2, 3
# An entry of `stones` counts the mover's stones in its low bits, and the other side's above them.
_OTHERS_SHIFT = 16
_OWN_MASK = (1 << _OTHERS_SHIFT) - 1
# An entry of `fullest` has the number of lines in its low bits. Above those is how full they
# are, from 1 to MOST_LACKING, so that the fuller of two entries is the larger.
_FULLNESS_SHIFT = 12
_NUMBER_MASK = (1 << _FULLNESS_SHIFT) - 1


class BoardGraph(NamedTuple):
    """One board's graph, in arrays that are reused. `Sizes` says how much of each is in use."""

    parity: bool  # this and `sparse` are as in `LineNetSpec`
    sparse: bool
    has_overlaps: bool  # true for version 2 of the network
    has_idle_messages: bool
    directions: Array  # [lines]
    fullest: Array  # [cells, 2 * directions] each side's fullest lines; see `encoding.OVERLAPS`
    groups: Array  # [4, lines] a list of each group's lines
    group_sizes: Array  # [4]
    tallies: Array  # [4, cells] for a sparse graph, the number of each group's lines through a cell
    rows: Array  # 0, 1, 2 and so on
    zeros: Array  # all 0: as a list of receivers, it pools every row into row 0
    in_play: Array  # [cells] 1 for each cell that has a row
    row_of: Array  # [cells] each such cell's row
    row_cells: Array  # the cell in each row
    cell_kinds: Array  # the kind of the cell in each row: its depth and perhaps its parity
    stones: Array  # [lines] both sides' numbers of stones in each line
    lines_with_stones: Array
    line_kinds: Array  # the kind of the line in each row
    link_cells: Array  # each link's cell, as a row
    link_lines: Array  # each link's line, as a row
    link_kinds: Array  # each link's kind of line, or KINDS plus the number of an overlap
    link_copies: Array  # how many lines of that kind each link stands for
    # The idle lines that pass messages have rows and links of their own.
    idle_cells: Array  # each such link's cell, as a row
    idle_lines: Array  # each such link's line, as a row
    uppers: Array  # under gravity, the row of each empty cell that is above another empty cell
    lowers: Array  # the row of the cell beneath each of `uppers`


class Sizes(NamedTuple):
    cells: int
    lines: int
    links: int
    # The first layer's links, which also include overlaps and idle and empty lines.
    first_links: int
    idle: int  # the idle lines that pass messages
    movers_idle: int  # how many of those are the mover's, which come first
    idle_links: int
    stacked: int  # pairs of `uppers` and `lowers`
    empties: int
    lead: int  # the mover's complete lines, less the other side's


def new_graph(rules: LineRules, spec: LineNetSpec) -> BoardGraph:
    directions = line_directions(rules)
    fullest = np.zeros((rules.cells, 2 * (int(directions.max()) + 1)), np.int16)
    # All the lists get one length, which is enough for the longest. The 1 leaves room for the
    # unwanted entry that may be written after the last link.
    length = line_table(rules).lines.size + 3 * rules.cells + fullest.size + 1
    tallies, rows = np.zeros((4, rules.cells), np.uint32), np.arange(length, dtype=np.uint32)
    groups = np.zeros((4, len(directions)), np.uint32), np.zeros(4, np.uint32)
    options = spec.parity, spec.sparse, spec.version == 2, spec.idle_layers > 0
    return BoardGraph(
        *options, directions, fullest, *groups, tallies, rows, *np.zeros((16, length), np.uint32)
    )


@inline
def _line_kind(owner: int, lacking: int) -> int:
    return owner * MOST_LACKING + min(lacking, MOST_LACKING) - 1


@inline
def _count_stones(table: LineTable, board: Array, graph: BoardGraph) -> tuple[int, int]:
    """Fill in `stones` and `lines_with_stones`. Return the numbers of those and of empty cells.

    It loops over the stones and not the lines, so the empty parts of a large board cost little.
    """
    filled_cells, filled, listed = graph.row_cells, 0, 0  # `row_cells` is free to use as scratch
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
            graph.stones[line], graph.lines_with_stones[np.uint64(listed)] = before + stone, line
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
    """Give each line in play a row. Return their number, and the mover's lead.

    This also sorts the lines into `groups`.
    """
    connect, lead = table.lines.shape[1], 0
    graph.group_sizes.fill(0)
    for i in range(with_stones if graph.sparse else len(table.lines)):
        line = graph.lines_with_stones[i] if graph.sparse else graph.rows[i]
        both = np.int64(graph.stones[line])
        own, other = both & _OWN_MASK, both >> _OTHERS_SHIFT
        lead += (own == connect) - (other == connect)
        owner, stones = (own == 0) + (both == 0), own + other
        is_open = ((own == 0) | (other == 0)) & (stones < connect)
        is_in_play = is_open & ((stones >= IN_PLAY_STONES) | (not graph.sparse))
        graph.line_kinds[graph.group_sizes[_IN_PLAY]] = _line_kind(owner, connect - stones)
        group = np.uint64(_IN_PLAY if is_in_play else owner if is_open else _CLOSED)
        graph.groups[group, graph.group_sizes[group]] = line
        graph.group_sizes[group] += 1
    return int(np.int64(graph.group_sizes[_IN_PLAY])), lead


@inline
def _tally_lines(table: LineTable, graph: BoardGraph) -> None:
    graph.tallies.fill(0)
    for group in range(len(graph.tallies)):
        for line in graph.groups[group, : graph.group_sizes[group]]:
            for k in range(table.lines.shape[1]):
                graph.tallies[group, table.lines[line, k]] += 1


@inline
def _find_fullest_lines(table: LineTable, graph: BoardGraph) -> None:
    graph.fullest.fill(0)
    for owner in (MOVER, OTHER):
        for line in graph.groups[owner, : graph.group_sizes[owner]]:
            _note_overlaps(table, graph, line, owner, table.lines.shape[1] - 1)
    for row, line in enumerate(graph.groups[_IN_PLAY, : graph.group_sizes[_IN_PLAY]]):
        owner, shortfall = divmod(int(graph.line_kinds[row]), MOST_LACKING)
        if owner != NOBODY:
            _note_overlaps(table, graph, line, owner, shortfall + 1)


@inline
def _mark_cells_in_play(table: LineTable, board: Array, graph: BoardGraph) -> None:
    """Fill in `in_play`: the empty cells or, if sparse, those that `Features.in_play` picks."""
    connect, tallies, near_cells = table.lines.shape[1], graph.tallies, 0
    for cell in range(len(board) if graph.sparse else 0):
        idle = tallies[MOVER, cell] + tallies[OTHER, cell]
        is_near = (board[cell] == 0) & ((tallies[_IN_PLAY, cell] > 0) | (idle >= connect - 1))
        graph.in_play[cell] = is_near
        near_cells += is_near
    for cell in range(0 if near_cells else len(board)):
        graph.in_play[cell] = board[cell] == 0


@inline
def _list_cells(table: LineTable, board: Array, graph: BoardGraph, empties: int) -> tuple[int, int]:
    """Give each cell in play a row and a kind. Return the number of rows, and of stacked pairs.

    Rows are numbered from the bottom up, so a cell's depth follows from that of the cell beneath.
    """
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
    """Link each line in play to its cells that are in play. Return the number of links."""
    links = 0
    for row in range(lines):
        line, kind = graph.groups[_IN_PLAY, row], graph.line_kinds[row]
        for k in range(table.lines.shape[1]):
            cell, link = table.lines[line, k], np.uint64(links)
            graph.link_cells[link], graph.link_lines[link] = graph.row_of[cell], row
            graph.link_kinds[link] = kind
            links += graph.in_play[cell]
    graph.link_copies[:links] = 1
    return links


@inline
def _add_out_of_play_links(table: LineTable, graph: BoardGraph, cells: int, links: int) -> int:
    """Add first-layer links for the open lines not in play. Return the new number of links.

    Such a line has one stone or none, so there are three kinds. Each cell gets one link for each
    kind, with the number of its lines of that kind in `link_copies`.
    """
    connect, tallies = table.lines.shape[1], graph.tallies
    for owner in (MOVER, OTHER, NOBODY):
        kind = _line_kind(owner, connect - (owner != NOBODY))
        for row in range(cells):
            cell, link = graph.row_cells[row], np.uint64(links + row)
            copies = np.int64(tallies[owner, cell])
            if owner == NOBODY:
                idle = tallies[MOVER, cell] + tallies[OTHER, cell]
                with_stones = idle + tallies[_IN_PLAY, cell] + tallies[_CLOSED, cell]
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


@inline
def _list_idle_senders(
    table: LineTable, graph: BoardGraph, owner: int, rows: int, links: int
) -> tuple[int, int]:
    """Add rows and links for those of the owner's idle lines that `Features.idle_senders` picks.

    Return the new numbers of rows and of links.
    """
    connect = table.lines.shape[1]
    for line in graph.groups[owner, : graph.group_sizes[owner]]:
        first = links
        for k in range(connect):
            cell, link = table.lines[line, k], np.uint64(links)
            graph.idle_cells[link], graph.idle_lines[link] = graph.row_of[cell], rows
            links += graph.in_play[cell]
        sends = connect - 1 - (links - first) <= MOST_OUT_OF_PLAY
        rows, links = rows + sends, links if sends else first
    return rows, links


@helper
def build_graph(table: LineTable, board: Array, graph: BoardGraph) -> Sizes:
    with_stones, empties = _count_stones(table, board, graph)
    lines, lead = _list_lines(table, graph, with_stones)
    if graph.sparse:
        _tally_lines(table, graph)
    _mark_cells_in_play(table, board, graph)
    cells, stacked = _list_cells(table, board, graph, empties)
    links = _list_links(table, graph, lines)
    first_links = _add_out_of_play_links(table, graph, cells, links) if graph.sparse else links
    if graph.has_overlaps:
        _find_fullest_lines(table, graph)
        first_links = _add_overlap_links(graph, cells, first_links)
    idle = movers_idle = idle_links = 0
    if graph.has_idle_messages:
        movers_idle, idle_links = _list_idle_senders(table, graph, MOVER, 0, 0)
        idle, idle_links = _list_idle_senders(table, graph, OTHER, movers_idle, idle_links)
    return Sizes(
        cells, lines, links, first_links, idle, movers_idle, idle_links, stacked, empties, lead
    )
