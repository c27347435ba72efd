"""One board as a graph: the cells and lines in play as rows, and the links between them.

To spare branches, each entry is written first, and then counted only if it is wanted.
"""

from typing import NamedTuple

import numpy as np

from c3d.game.lines import LineTable
from c3d.nets.encoding import DEPTHS, IN_PLAY_STONES, MOST_DEPTH, MOST_LACKING
from c3d.support.arrays import Array
from c3d.support.jit import helper, inline


class Graph(NamedTuple):
    parity: bool  # the network's options of these names
    sparse: bool
    rows: Array  # 0, 1, 2 and so on
    in_play: Array  # [cells] 1 for each cell that has a row...
    row_of: Array  # [cells] ...and that row
    cell_kinds: Array  # by row
    open_lines: Array  # by row: each line, with those in play first...
    line_kinds: Array  # ...its kind...
    line_stones: Array  # ...and the stones in it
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
    return Graph(parity, sparse, rows, *np.zeros((11, length), np.uint32))


@inline
def _list_open_lines(table: LineTable, board: Array, graph: Graph) -> tuple[int, int]:
    """Return their number, and the mover's lead."""
    connect, count, lead = table.lines.shape[1], 0, 0
    for line in range(len(table.lines)):
        balance = stones = 0
        for k in range(connect):
            stone = board[table.lines[line, k]]
            balance, stones = balance + stone, stones + (stone & 1)
        lead += (balance == connect) - (balance == -connect)
        owner = (balance <= 0) + (stones == 0)
        graph.line_kinds[count] = owner * MOST_LACKING + min(connect - stones, MOST_LACKING) - 1
        graph.open_lines[count], graph.line_stones[count] = line, stones
        count += (abs(balance) == stones) & (stones < connect)
    return count, lead


@inline
def _narrow_to_play(table: LineTable, board: Array, graph: Graph, open_lines: int) -> int:
    """`Features.in_play`. It moves the lines in play to the front, and returns their number."""
    connect, lines, nearness = table.lines.shape[1], 0, graph.row_of  # not yet in use
    for cell in range(len(board)):
        nearness[cell] = 0
    for row in range(open_lines):
        line, stones = graph.open_lines[row], graph.line_stones[row]
        for k in range(connect if stones else 0):
            nearness[table.lines[line, k]] += connect if stones >= IN_PLAY_STONES else stones
        if stones >= IN_PLAY_STONES:
            kinds = graph.line_kinds
            graph.open_lines[row], graph.open_lines[lines] = graph.open_lines[lines], line
            kinds[row], kinds[lines] = kinds[lines], kinds[row]
            lines += 1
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
def _list_links(table: LineTable, graph: Graph, first_row: int, end_row: int, links: int) -> int:
    """Add those of these lines to the `links` so far, and return the new number."""
    for row in range(first_row, end_row):
        for k in range(table.lines.shape[1]):
            cell = table.lines[graph.open_lines[row], k]
            graph.link_cells[links], graph.link_lines[links] = graph.row_of[cell], row
            graph.link_kinds[links] = graph.line_kinds[row]
            links += graph.in_play[cell]
    return links


@helper
def build_graph(table: LineTable, board: Array, graph: Graph) -> Sizes:
    empties = 0
    for cell in range(len(board)):
        graph.in_play[cell] = board[cell] == 0
        empties += board[cell] == 0
    open_lines, lead = _list_open_lines(table, board, graph)
    lines = _narrow_to_play(table, board, graph, open_lines) if graph.sparse else open_lines
    cells, stacked = _list_cells(table, board, graph, empties)
    links = _list_links(table, graph, 0, lines, 0)
    first_links = _list_links(table, graph, lines, open_lines, links)
    return Sizes(cells, lines, links, first_links, stacked, empties, lead)
