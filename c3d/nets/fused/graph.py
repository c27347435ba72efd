"""One board as a graph: its empty cells and open lines as rows, and the links between them."""

from typing import NamedTuple

import numpy as np

from c3d.game.lines import LineTable
from c3d.nets.encoding import MOST_DEPTH, MOST_LACKING
from c3d.support.arrays import Array
from c3d.support.jit import helper


class Graph(NamedTuple):
    rows: Array  # 0, 1, 2 and so on
    row_of: Array  # [cells] each empty cell's row
    open_lines: Array  # the line in each row
    depths: Array  # by row: each cell's...
    kinds: Array  # ...and each line's
    link_cells: Array  # for each link, the row of a cell...
    link_lines: Array  # ...the row of a line that holds it...
    link_kinds: Array  # ...and that line's kind
    uppers: Array  # under gravity, the rows of each empty cell...
    lowers: Array  # ...and of the empty cell beneath it


class Sizes(NamedTuple):
    cells: int
    lines: int
    links: int
    stacked: int  # pairs of `uppers` and `lowers`
    lead: int  # the mover's, in points


def new_graph(table: LineTable) -> Graph:
    # One length suits them all. It has room for the entry that is written past the last link.
    length = max(table.lines.size, len(table.degree)) + 1
    return Graph(np.arange(length, dtype=np.uint32), *np.zeros((9, length), np.uint32))


@helper
def build_graph(table: LineTable, board: Array, graph: Graph) -> Sizes:
    """To spare branches, each entry is written first, and then counted only if it is wanted."""
    cells = lines = links = stacked = lead = 0
    for cell in range(len(board) - 1, -1, -1):  # from the bottom up
        graph.row_of[cell], graph.depths[cells] = cells, 0
        beneath = cell + table.drop
        if cell < beneath < len(board) and board[beneath] == 0:
            lower = graph.row_of[beneath]
            graph.depths[cells] = min(graph.depths[lower] + 1, MOST_DEPTH)
            graph.uppers[stacked], graph.lowers[stacked] = cells, lower
            stacked += 1
        cells += board[cell] == 0

    connect = table.lines.shape[1]
    for line in range(len(table.lines)):
        balance = stones = 0
        for k in range(connect):
            stone = board[table.lines[line, k]]
            balance, stones = balance + stone, stones + (stone & 1)
        lead += (balance == connect) - (balance == -connect)
        owner = (balance <= 0) + (stones == 0)
        kind = owner * MOST_LACKING + min(connect - stones, MOST_LACKING) - 1
        graph.kinds[lines], graph.open_lines[lines] = kind, line
        lines += (abs(balance) == stones) & (stones < connect)

    for row in range(lines):
        for k in range(connect):
            cell = table.lines[graph.open_lines[row], k]
            graph.link_cells[links], graph.link_lines[links] = graph.row_of[cell], row
            graph.link_kinds[links] = graph.kinds[row]
            links += board[cell] == 0
    return Sizes(cells, lines, links, stacked, lead)
