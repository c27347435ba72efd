"""Oracles: the fast solvers that the proof-number search asks about its leaves.

An oracle answers whether the side to move can force a result of at least a target, or returns OPEN
if it cannot tell within its budget. There is a class for each kind of game, and each thread has its
own instance. All budgets are in nodes of the gravity solver, which are the cheapest, and the other
solvers divide them by their own cost for a node.
"""

import functools
from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from c3d.games.lines import LineRules, legal_cells, line_symmetries, line_table, margin
from c3d.games.symmetry import drop_symmetric_moves
from c3d.nets.inference import Evaluator
from c3d.solvers.gravity import search as gravity
from c3d.solvers.gravity.bitboards import fits_bitboards, new_grid
from c3d.solvers.proof_number.maker_breaker import breaker_holds, new_stack
from c3d.solvers.prover import reaches_margin
from c3d.solvers.shared_table import NO, OPEN, YES
from c3d.solvers.solver import Solver
from c3d.solvers.vct import NO_MOVE, drop_losing_moves, vcf_move
from c3d.utils.arrays import Array

NODES_PER_SECOND = 3_000_000  # a rough figure, used only to turn a time into a budget of nodes
_ENDGAME_NODE_COST, _BREAKER_NODE_COST = 5, 50
# A VCF is usually found in few nodes or not at all. These are the budgets for finding one in a
# position, and after each reply that `drop_losing_moves` tests.
_VCF_NODES, _REPLY_NODES = 2000, 300
_VCF_TABLE_NODES, _ENDGAME_TABLE_NODES = 2**12, 2**20  # set the size of each thread's table


class Oracle(ABC):
    # These two tune the proof-number search for this kind of game. `growth` is how many times
    # larger a proof gets with each empty cell, and `trust` is the weight of the network's policy.
    # With these values the search stays with one move until it fails, which suits an oracle that
    # can solve any position that is deep enough.
    growth, trust = 1.7, 0.5
    # Whether the oracle calls the network itself. Such an oracle does better than the graph could,
    # so its leaf is never expanded, and all threads work on that leaf until it is answered.
    is_guided = False

    def __init__(self, rules: LineRules, table_nodes: int) -> None:
        self._rules, self._group = rules, line_symmetries(rules)
        self._prover: Any = Solver(rules, table_nodes).prover

    @property
    def nodes(self) -> int:
        """How many nodes it has searched so far. Only a guided oracle has to count them."""
        return 0

    def decide(self, board: Array, target: int, nodes: int) -> int:
        """YES, NO or OPEN. In a first-line game, neither side may have completed a line yet."""
        if np.count_nonzero(board) == len(board):
            return YES if margin(self._rules, board) >= target else NO
        return self._search(board, target, nodes)

    @abstractmethod
    def _search(self, board: Array, target: int, nodes: int) -> int:
        """The same as `decide`, for a board that has an empty cell."""

    def vcf_move(self, board: Array, nodes: int = _VCF_NODES) -> int | None:
        """The first move of a VCF (see `threat_space.py`), or None if it finds none."""
        return None

    def moves(self, board: Array) -> Array:
        """`[cells]` a mask of the moves that a proof must consider, given no immediate win."""
        moves = legal_cells(self._rules, board)
        drop_symmetric_moves(self._group, board, moves)
        return moves


class PointsOracle(Oracle):
    def __init__(self, rules: LineRules) -> None:
        super().__init__(rules, _ENDGAME_TABLE_NODES)

    def _search(self, board: Array, target: int, nodes: int) -> int:
        if target > 0 and can_be_mirrored(self._rules, board):
            return NO
        own_nodes = nodes // _ENDGAME_NODE_COST
        is_known, reaches = reaches_margin(self._prover, board, target, own_nodes)
        return (YES if reaches else NO) if is_known else OPEN


class ThreatOracle(Oracle):
    """Proves a win by finding a VCF, and that a side cannot win by the Maker-Breaker game."""

    # This oracle solves few positions, so most of the proof is in the graph. A wider search then
    # finds the moves that keep the proof small.
    growth, trust = 1.0, 0.1

    def __init__(self, rules: LineRules, table: Array) -> None:
        super().__init__(rules, _VCF_TABLE_NODES)
        self._table, self._stack = table, new_stack(rules)
        self._vcfs = np.empty((2, rules.cells + 2), np.int64)

    def vcf_move(self, board: Array, nodes: int = _VCF_NODES) -> int | None:
        cell = vcf_move(self._prover, board, nodes)
        return None if cell == NO_MOVE else cell

    def _search(self, board: Array, target: int, nodes: int) -> int:
        if self.vcf_move(board, min(nodes, _VCF_NODES)) is not None:
            return YES
        if self._rules.gravity:  # Maker-Breaker assumes that every empty cell is playable
            return OPEN
        maker, if_held = (1, NO) if target > 0 else (-1, YES)
        scratch = line_table(self._rules), self._stack, self._table
        holds = breaker_holds(*scratch, board, maker, nodes // _BREAKER_NODE_COST)
        return if_held if holds else OPEN

    def moves(self, board: Array) -> Array:
        moves = super().moves(board)
        drop_losing_moves(self._prover, board, _REPLY_NODES, self._vcfs, moves)
        return moves


class GravityOracle(ThreatOracle):
    """A complete search on bitboards, which can answer any position if it has enough nodes."""

    growth, trust = Oracle.growth, Oracle.trust

    def __init__(
        self, rules: LineRules, table: Array, network: Evaluator | None, claims: Array
    ) -> None:
        super().__init__(rules, table)
        self._grid, self._network, self._claims = new_grid(rules), network, claims
        self.is_guided = bool(network and network.compiled)

    @property
    def nodes(self) -> int:
        return int(self._grid["nodes"])

    def _search(self, board: Array, target: int, nodes: int) -> int:
        compiled = self._network.compiled if self._network else None  # this thread's own
        guide = gravity.new_guide(len(board), compiled, self._claims)
        return gravity.reaches(self._grid, self._table, guide, board, target, nodes)


def has_oracle(rules: LineRules) -> bool:
    return rules.first_line_wins or not rules.gravity


def new_oracles(
    rules: LineRules, table: Array, network: Evaluator | None = None, threads: int = 1
) -> list[Oracle]:
    if fits_bitboards(rules):
        claims = gravity.new_claims()
        return [GravityOracle(rules, table, network, claims) for _ in range(threads)]
    if rules.first_line_wins:
        return [ThreatOracle(rules, table) for _ in range(threads)]
    return [PointsOracle(rules) for _ in range(threads)]


# The mirror strategy of a points game: answer each move in the cell that a symmetry swaps it with.
#
# For each line that the mover completes, the follower then completes the mirrored line, so the
# mover cannot end ahead. If the follower already holds the answering cell, it can play anywhere,
# since an extra stone never hurts.


@functools.cache
def _mirrors(rules: LineRules) -> Array:
    """`[mirrors, cells]` the symmetries that swap cells in pairs.

    A symmetry may also leave a cell fixed, provided that every line through that cell contains both
    cells of some pair. The mover can then never complete such a line.
    """
    cells, lines, found = np.arange(rules.cells), line_table(rules).lines, []
    for symmetry in line_symmetries(rules):
        if (symmetry[symmetry] == cells).all():
            at_risk = lines[(symmetry[lines] == lines).any(axis=1)]
            mirrored = np.where(symmetry[at_risk] == at_risk, -1, symmetry[at_risk])
            if (mirrored[:, :, None] == at_risk[:, None]).any(axis=(1, 2)).all():
                found.append(symmetry)
    return np.array(found, np.intp).reshape(-1, rules.cells)


def can_be_mirrored(rules: LineRules, board: Array) -> bool:
    """Whether the mirror strategy lets the opponent hold the side to move to a draw at best."""
    stones = np.flatnonzero(board == 1)
    partners = _mirrors(rules)[:, stones]
    return bool(((board[partners] == -1) | (partners == stones)).all(axis=1).any())
