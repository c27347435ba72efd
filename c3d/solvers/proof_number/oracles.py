"""The solvers below the proof-number search: one for each kind of game, and one for each thread.

Each answers whether the side to move can force a result of at least a target, or leaves it OPEN.
Their budgets are all in nodes of the search under gravity, which are the cheapest.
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

NODES_PER_SECOND = 3_000_000  # about; it only serves to keep a deadline
_ENDGAME_NODE_COST, _BREAKER_NODE_COST = 5, 50
# Most runs of threats are found in few nodes or not at all. These are the most for a position,
# and for each of the replies to a three.
_VCF_NODES, _REPLY_NODES = 2000, 300
_VCF_TABLE_NODES, _ENDGAME_TABLE_NODES = 2**12, 2**20  # size each thread's own table


class Oracle(ABC):
    # How the proof-number search is to go about this game. With these values it keeps to a move
    # until that fails, as suits a solver that can finish the job. `growth` is how many times
    # larger a proof gets with each empty cell, and `trust` the weight of the network's policy.
    growth, trust = 1.7, 0.5
    # Whether it asks the network itself. It then does better than the graph could, so every thread
    # keeps at the same leaf until that is answered.
    is_guided = False

    def __init__(self, rules: LineRules, table_nodes: int) -> None:
        self._rules, self._group = rules, line_symmetries(rules)
        self._prover: Any = Solver(rules, table_nodes).prover

    @property
    def nodes(self) -> int:
        """Those that it has searched so far. Only a guided oracle has to count them."""
        return 0

    def decide(self, board: Array, target: int, nodes: int) -> int:
        """YES, NO or OPEN, for a board where no game has been won by a first line."""
        if np.count_nonzero(board) == len(board):
            return YES if margin(self._rules, board) >= target else NO
        return self._search(board, target, nodes)

    @abstractmethod
    def _search(self, board: Array, target: int, nodes: int) -> int:
        """`decide`, where there is an empty cell."""

    def vcf_move(self, board: Array, nodes: int = _VCF_NODES) -> int | None:
        """The first move of a win by a run of threats, if it finds one."""
        return None

    def moves(self, board: Array) -> Array:
        """`[cells]` those that a proof has to consider, where there is no win at once."""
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
    """Wins by runs of threats, and draws by the Maker-Breaker game."""

    # Here the graph is the whole proof, and looking wide finds the moves that keep it small.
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
        if self._rules.gravity:  # Breaker could not play where it needs to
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
    """A whole search on bitboards, which answers anything given the nodes."""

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
# Each line that the mover completes then has an image that the follower does, so the mover cannot
# end ahead. If the answering cell is the follower's already, any move will do: no stone hurts.


@functools.cache
def _mirrors(rules: LineRules) -> Array:
    """`[mirrors, cells]` the symmetries that swap cells in pairs.

    One may leave a cell in its place, if each line through that holds both cells of some pair.
    """
    cells, lines, found = np.arange(rules.cells), line_table(rules).lines, []
    for symmetry in line_symmetries(rules):
        if (symmetry[symmetry] == cells).all():
            at_risk = lines[(symmetry[lines] == lines).any(axis=1)]
            images = np.where(symmetry[at_risk] == at_risk, -1, symmetry[at_risk])
            if (images[:, :, None] == at_risk[:, None]).any(axis=(1, 2)).all():
                found.append(symmetry)
    return np.array(found, np.intp).reshape(-1, rules.cells)


def can_be_mirrored(rules: LineRules, board: Array) -> bool:
    """Whether the other side can hold the side to move to a draw in this way."""
    stones = np.flatnonzero(board == 1)
    partners = _mirrors(rules)[:, stones]
    return bool(((board[partners] == -1) | (partners == stones)).all(axis=1).any())
