"""Proof-number search (Allis, van der Meulen and van den Herik, 1994), on a graph of positions.

A node asks whether its side to move can force a result of at least its target. It can if, after
some move, the other side cannot force `1 - target`. A node's proof number estimates the work to
show that it can, and its disproof number the work to show that it cannot. The search repeatedly
follows the move that looks cheapest to prove down to a leaf, works on that leaf, and updates the
numbers on the way back.

As in focused search (Henderson, 2010; Gao, Müller and Hayward, 2017), a node considers only the few
moves that the network finds likeliest, and adds more as those are refuted. The network's values
give the leaves their initial numbers.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from c3d.solvers.shared_table import NO, OPEN, YES

_WIDTH = 6  # how many unanswered moves a new node considers at once
# Another move must look this many times better for the search to switch to it.
_SWITCH_FACTOR = 1.1
# The estimated work for a proof grows by a factor of about exp(_SHARPNESS) for each unit by which
# the expected result falls short of what is to be proved, up to _MOST_SHORTFALL units.
_SHARPNESS = 6.0
_MOST_SHORTFALL = 4.0


class Edge(NamedTuple):
    cell: int
    child: "Node"
    handicap: float  # 1 or more: multiplies the estimated work, more for a less likely move


@dataclass(slots=True, eq=False)
class Node:
    board: bytes
    target: int
    answer: int = OPEN
    proof: float = 1.0
    disproof: float = 1.0
    is_likely: bool = False  # whether its initial estimate favours the answer YES
    edges: list[Edge] = field(default_factory=list)
    untried: list[int] | None = None  # moves with no edge, likeliest last; None until listed
    handicaps: Sequence[float] = ()  # one for each untried move
    open_edges: list[Edge] = field(default_factory=list)  # edges to unanswered children, best first
    plies: int = 0  # once it is answered: the height of its proof in the graph
    visits: int = 0
    is_busy: bool = False

    def estimate(self, result: float, size: float) -> None:
        """Set a leaf's numbers from its expected `result` and the typical `size` of a proof."""

        def work(shortfall: float) -> float:
            return size * (1 + math.exp(_SHARPNESS * min(shortfall, _MOST_SHORTFALL)))

        self.proof, self.disproof = work(self.target - result), work(result - (self.target - 1))
        self.is_likely = self.proof <= self.disproof

    def moves_wanted(self) -> int:
        """How many untried moves to add now. They come in batches, and more visits allow more."""
        width = _WIDTH + math.isqrt(self.visits)
        lacking = width - len(self.open_edges)
        return lacking if 2 * lacking >= _WIDTH else 0

    def refresh(self) -> None:
        """Recompute the node's answer and its numbers from its children."""
        if self.answer != OPEN or self.untried is None:
            return
        favourite = self.open_edges[0] if self.open_edges else None
        open_edges = self.open_edges = []
        for edge in self.edges:
            if edge.child.answer == OPEN:
                open_edges.append(edge)
            elif edge.child.answer == NO:
                self.answer, self.plies = YES, edge.child.plies + 1
                return
        if not open_edges:
            if not self.untried:
                self.answer = NO
                self.plies = 1 + max((edge.child.plies for edge in self.edges), default=0)
            return
        refutations = [edge.child.proof for edge in open_edges]
        self.disproof = sum(refutations) + len(self.untried) * min(refutations)

        least_handicap = open_edges[0].handicap
        open_edges.sort(
            key=lambda x: x.child.disproof * x.handicap / (_SWITCH_FACTOR if x is favourite else 1)
        )
        self.proof = open_edges[0].child.disproof * open_edges[0].handicap / least_handicap


def most_proving_path(node: Node) -> list[Node] | None:
    """The path to the leaf to work on next, listed from that leaf up to `node`.

    Return None if other threads are busy with every suitable leaf. The path may also end at a node
    that has been answered through another parent, so that the nodes on this path get refreshed.
    """
    if node.answer != OPEN:
        return [node]
    if not node.is_busy and (node.untried is None or (node.untried and node.moves_wanted())):
        return [node]
    # Where one good move is likely to be enough, all threads follow the best move. They spread out
    # only where every move will have to be refuted, so that little work is wasted.
    for edge in node.open_edges[:1] if node.is_likely else node.open_edges:
        if path := most_proving_path(edge.child):
            path.append(node)
            return path
    return None
