"""One board as a graph: the cells and lines in play as rows, and the links between them.

To spare branches, each entry is written first, and then counted only if it is wanted.
"""

from typing import NamedTuple

import numpy as np

from c3d.game.lines import LineTable
from c3d.nets.encoding import CLOSED, DEPTHS, IN_PLAY_STONES, MOST_DEPTH, MOST_LACKING
from c3d.support.arrays import Array
from c3d.support.jit import helper, inline


class Graph(NamedTuple):
    parity: bool  # the network's options of these names
    sparse: bool
    rows: Array  # 0, 1, 2 and so on
    in_play: Array  # [cells] 1 for each cell that has a row...
    row_of: Array  # [cells] ...and that row
    cell_kinds: Array  # by row
    own_stones: Array  # [lines] the mover's in each line...
    all_stones: Array  # [lines] ...and both sides'
    idle_kinds: Array  # [lines] the kind of each line that is open but not in play, or else CLOSED
    open_lines: Array  # by row: each line in play...
    line_kinds: Array  # ...and its kind
    link_cells: Array  # for each link, the row of a cell...
    link_lines: Array  # ...the row of a line that holds it...
    link_kinds: Array  # ...and that line's kind
    uppers: Array  # under gravity, the rows of each empty cell...
    lowers: Array  # ...and of the empty cell beneath it


class Sizes(NamedTuple):
    cells: int
    lines: int
    links: int
    first_links: int  # those of the first round, when a cell also hears the lines out of play
    stacked: int  # pairs of `uppers` and `lowers`
    empties: int
    lead: int  # the mover's, in points


def new_graph(table: LineTable, parity: bool, sparse: bool) -> Graph:
    # One length suits them all. It has room for the entry that is written past the last link.
    length = max(table.lines.size, len(table.degree)) + 1
    rows = np.arange(length, dtype=np.uint32)
    return Graph(parity, sparse, rows, *np.zeros((13, length), np.uint32))


@inline
def _count_stones(table: LineTable, board: Array, graph: Graph) -> None:
    """It goes by the stones, so that the empty parts of a large board cost little."""
    for line in range(len(table.lines)):
        graph.own_stones[line] = graph.all_stones[line] = 0
    for cell in range(len(board)):
        for k in range(table.degree[cell] if board[cell] else 0):
            line = table.through[cell, k]
            graph.own_stones[line] += board[cell] > 0
            graph.all_stones[line] += 1


@inline
def _list_open_lines(table: LineTable, graph: Graph) -> tuple[int, int]:
    """Return their number, and the mover's lead. A sparse graph leaves out those with no stone."""
    connect, count, lead = table.lines.shape[1], 0, 0
    for line in range(len(table.lines)):
        own, stones = np.int64(graph.own_stones[line]), np.int64(graph.all_stones[line])
        lead += (own == connect) - (stones - own == connect)
        owner = (own == 0) + (stones == 0)
        kind = owner * MOST_LACKING + min(connect - stones, MOST_LACKING) - 1
        is_open = ((own == 0) | (own == stones)) & (stones < connect)
        graph.idle_kinds[line] = kind if is_open & (stones < IN_PLAY_STONES) else CLOSED
        graph.open_lines[count], graph.line_kinds[count] = line, kind
        count += is_open & ((stones > 0) | (not graph.sparse))
    return count, lead


@inline
def _narrow_to_play(table: LineTable, board: Array, graph: Graph, open_lines: int) -> int:
    """`Features.in_play`. It keeps the rows of the lines in play, and returns their number."""
    connect, lines, nearness = table.lines.shape[1], 0, graph.row_of  # not yet in use
    for cell in range(len(board)):
        nearness[cell] = 0
    for row in range(open_lines):
        line = graph.open_lines[row]
        is_in_play = graph.all_stones[line] >= IN_PLAY_STONES
        weight = connect if is_in_play else 1
        for k in range(connect):
            nearness[table.lines[line, k]] += weight
        graph.open_lines[lines], graph.line_kinds[lines] = line, graph.line_kinds[row]
        lines += is_in_play
    near_cells = 0
    for cell in range(len(board)):
        near_cells += graph.in_play[cell] & (nearness[cell] >= connect - 1)
    for cell in range(len(board) if near_cells else 0):
        graph.in_play[cell] &= nearness[cell] >= connect - 1
    return lines


@inline
def _list_cells(table: LineTable, board: Array, graph: Graph, empties: int) -> tuple[int, int]:
    """Return the number of rows, and of stacked pairs."""
    cells = stacked = 0
    for cell in range(len(board) - 1, -1, -1):  # from the bottom up
        graph.row_of[cell], kind = cells, 0
        beneath = cell + table.drop
        if cell < beneath < len(board) and board[beneath] == 0:
            lower = graph.row_of[beneath]
            kind = min(graph.cell_kinds[lower] % DEPTHS + 1, MOST_DEPTH)
            graph.uppers[stacked], graph.lowers[stacked] = cells, lower
            stacked += 1
        if graph.parity:
            kind += DEPTHS * ((empties - cell // table.columns) & 1)
        graph.cell_kinds[cells] = kind
        cells += graph.in_play[cell]
    return cells, stacked


@inline
def _list_links(table: LineTable, graph: Graph, lines: int) -> int:
    """Those of the lines in play. Return their number."""
    links = 0
    for row in range(lines):
        for k in range(table.lines.shape[1]):
            cell = table.lines[graph.open_lines[row], k]
            graph.link_cells[links], graph.link_lines[links] = graph.row_of[cell], row
            graph.link_kinds[links] = graph.line_kinds[row]
            links += graph.in_play[cell]
    return links


@inline
def _add_idle_links(table: LineTable, graph: Graph, links: int) -> int:
    """Link each cell in play to its open lines that are not, and return the new number."""
    for cell in range(len(table.degree)):
        row = graph.row_of[cell]
        for k in range(table.degree[cell] if graph.in_play[cell] else 0):
            kind = graph.idle_kinds[table.through[cell, k]]
            graph.link_cells[links], graph.link_kinds[links] = row, kind
            links += kind != CLOSED
    return links


@helper
def build_graph(table: LineTable, board: Array, graph: Graph) -> Sizes:
    empties = 0
    for cell in range(len(board)):
        graph.in_play[cell] = board[cell] == 0
        empties += board[cell] == 0
    _count_stones(table, board, graph)
    open_lines, lead = _list_open_lines(table, graph)
    lines = _narrow_to_play(table, board, graph, open_lines) if graph.sparse else open_lines
    cells, stacked = _list_cells(table, board, graph, empties)
    links = _list_links(table, graph, lines)
    first_links = _add_idle_links(table, graph, links) if graph.sparse else links
    return Sizes(cells, lines, links, first_links, stacked, empties, lead)
