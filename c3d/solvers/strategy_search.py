"""Turning a proved win into a strategy, and making that strategy small by local search.

A strategy has an *entry* for each position that can arise with the winner to move, and its size is
the number of entries. By Patashnik's (1980) conventions it needs no entry where the winner has a
VCF, or must block. So the best moves are those that leave the loser the fewest replies.

The first strategy is read from the proof graph. `shrink` then proves other winning moves in each
position, and keeps a move if the strategy gets no larger. Several positions can lead to the same
one, so references are counted to tell when a position is no longer needed.
"""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from typing import NamedTuple

from c3d.games.lines import after_each, completing_cells
from c3d.solvers.proof_number.expansion import board_of
from c3d.solvers.proof_number.graph import Node
from c3d.solvers.proof_number.search import ProofSearch
from c3d.solvers.shared_table import NO, OPEN
from c3d.utils import limits, stopping
from c3d.utils.arrays import Array
from c3d.utils.errors import C3DError

_VCF_NODES = 30_000  # more than the proof search uses, since each VCF found saves entries
_JOBS_PER_ENTRY = 6  # the budget for proving another move, for each entry that it could save
# A new move's first proof is usually larger than it need be. It is shrunk recursively if it has at
# most this many times the entries that it would replace.
_MOST_SIZE_RATIO = 2.0


class _Move(NamedTuple):
    cell: int
    after: Node  # with the loser to move


class _Effort(NamedTuple):
    moves: int  # how many unproved moves to try in each position
    depth: int  # how many levels of recursive shrinking a new move's proof gets


_EFFORTS = [_Effort(*each) for each in ((2, 0), (4, 0), (4, 1), (8, 1))]


class _OutOfTime(Exception):
    pass


class StrategySearch:
    """Chooses a winning move for every position that the loser can reach from a won `start`."""

    def __init__(self, search: ProofSearch, start: Array, deadline: float) -> None:
        self._search, self._start, self._deadline = search, start, deadline
        self._root = search.node(start, 1)
        self._chosen: dict[Node, _Move | None] = {}  # None where a VCF wins
        self._blocks: set[Node] = set()
        self._reply_counts: dict[Node, dict[int, int]] = {}
        self._uses: Counter[Node] = Counter()  # how many positions of the strategy lead to each
        self.size = 0
        try:
            self._add_reference(self._root)
        except _OutOfTime:
            raise C3DError(
                f"the win is proved, but its strategy was still growing at {self.size:,} moves "
                "when the time or the memory ran out; raise --ms, or start later in the game"
            ) from None

    def moves(self) -> Iterator[tuple[Array, int]]:
        """Each entry's board and move. The start comes first, even if it would need no entry."""
        if move := self._chosen[self._root]:
            yield self._start, int(self._search.graph.symmetry(self._start)[move.cell])
        else:
            cell = self._search.oracle.vcf_move(self._start, limits.NODES)
            assert cell is not None
            yield self._start, cell
        for node in self._positions()[1:]:
            if (move := self._chosen[node]) and node not in self._blocks:
                yield board_of(node), move.cell

    def shrink(self, watch: Callable[[int], object]) -> None:
        """Shrink the strategy until the deadline, or until every level of effort has been tried.

        `watch` is called with the current size after each position.
        """
        try:
            for effort in _EFFORTS:
                for node in reversed(self._positions()):
                    if self._search.graph.is_full:
                        self._search.graph.keep_only_answers()
                    self._improve(node, effort)
                    watch(self.size)
        except _OutOfTime:
            return

    def _positions(self) -> list[Node]:
        """All the positions of the strategy, in breadth-first order."""
        found, seen = [self._root], {self._root}
        for node in found:  # grows as we go
            new = [reply for reply in self._replies(node) if reply not in seen]
            seen.update(new)
            found += new
        return found

    def _replies(self, node: Node) -> list[Node]:
        move = self._chosen[node]
        return list(dict.fromkeys(edge.child for edge in move.after.edges)) if move else []

    def _check_time(self) -> None:
        stopping.check()
        if time.perf_counter() > self._deadline:
            raise _OutOfTime

    def _explain(self, node: Node) -> None:
        self._check_time()
        if not self._search.explained(node, self._deadline):
            raise _OutOfTime

    def _first_choice(self, node: Node) -> _Move | None:
        board, search = board_of(node), self._search
        if search.oracle.vcf_move(board, _VCF_NODES) is not None:
            return None
        if completing_cells(search.rules, -board).any():
            self._blocks.add(node)
        self._explain(node)
        wins = (edge for edge in node.edges if edge.child.answer == NO)
        edge = min(wins, key=lambda edge: edge.child.plies)
        self._explain(edge.child)
        return _Move(edge.cell, edge.child)

    def _entries(self, node: Node) -> int:
        return int(self._chosen[node] is not None and node not in self._blocks)

    def _add_reference(self, node: Node, added: list[Node] | None = None) -> None:
        """Count a reference to the position. If it is the first, add it and all that follow it.

        The positions that are new to the strategy are appended to `added`, the deepest first.
        """
        self._uses[node] += 1
        if self._uses[node] > 1:
            return
        if node not in self._chosen:
            self._chosen[node] = self._first_choice(node)
        self.size += self._entries(node)
        if self.size > limits.STRATEGY_MOVES:
            raise C3DError(f"its strategy is over the limit of {limits.STRATEGY_MOVES:,} moves")
        for reply in self._replies(node):
            self._add_reference(reply, added)
        if added is not None:
            added.append(node)

    def _drop_reference(self, node: Node) -> None:
        self._uses[node] -= 1
        if not self._uses[node]:
            self.size -= self._entries(node)
            for reply in self._replies(node):
                self._drop_reference(reply)

    def _switch(self, node: Node, move: _Move) -> list[Node]:
        """Make `move` the choice in this position, and return the positions that this adds."""
        old_replies, self._chosen[node] = self._replies(node), move
        added: list[Node] = []
        for reply in self._replies(node):
            self._add_reference(reply, added)
        for reply in old_replies:
            self._drop_reference(reply)
        return added

    def _dependent_entries(self, node: Node) -> int:
        """How many entries are needed only because of the move chosen in this position."""
        size = self.size
        for reply in self._replies(node):
            self._drop_reference(reply)
        dependent = size - self.size
        for reply in self._replies(node):
            self._add_reference(reply)
        return dependent

    def _promising_moves(self, node: Node, dependent: int) -> list[_Move]:
        """The other moves that leave few enough replies to save entries, easiest to prove first."""
        search, board = self._search, board_of(node)
        if node not in self._reply_counts:
            cells = search.oracle.moves(board).nonzero()[0].tolist()
            counts = (int(search.oracle.moves(after).sum()) for after in after_each(board, cells))
            self._reply_counts[node] = dict(zip(cells, counts, strict=True))
        cells = [cell for cell, count in self._reply_counts[node].items() if count <= dependent]
        afters = search.graph.nodes(search.oracle, after_each(board, cells), 0)
        for after in afters:
            if after.answer == OPEN and after.untried is None:
                search.graph.list_moves(search.oracle, after)
                search.graph.widen(search.oracle, after, after.moves_wanted())
                after.refresh()  # in case it has no move
        moves = map(_Move, cells, afters)
        hopeful = [x for x in moves if x.after.answer in (OPEN, NO) and x != self._chosen[node]]
        return sorted(hopeful, key=lambda x: x.after.disproof * (x.after.answer == OPEN))

    def _improve(self, node: Node, effort: _Effort) -> None:
        if not (
            self._uses[node]
            and self._entries(node)
            and (dependent := self._dependent_entries(node))
        ):
            return
        self._check_time()
        tries = effort.moves
        for move in self._promising_moves(node, dependent):
            tries -= move.after.answer == OPEN
            if tries < 0 or not dependent:
                return
            if self._search.answer(move.after, self._deadline, _JOBS_PER_ENTRY * dependent) == NO:
                dependent -= self._try(node, move, dependent, effort)

    def _try(self, node: Node, move: _Move, dependent: int, effort: _Effort) -> int:
        """Keep the move if it makes the strategy no larger, and return the entries saved."""
        self._explain(move.after)
        held, size = self._chosen[node], self.size
        assert held
        try:
            added = self._switch(node, move)
            if effort.depth and self.size - size + dependent <= _MOST_SIZE_RATIO * dependent:
                for position in added:
                    self._improve(position, effort._replace(depth=effort.depth - 1))
        except BaseException:
            self._chosen[node] = held  # `moves` then works, but the reference counts are wrong
            raise
        if self.size > size:
            self._switch(node, held)
        return size - self.size
