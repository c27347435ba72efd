"""Proof-number search (Allis, van der Meulen and van den Herik, 1994), on a graph of positions.

A node asks whether its side to move can force a result of at least its target. It can if, after
some move, the other side cannot force `1 - target`. A node's proof number estimates the work to
show that it can, and its disproof number the work to show that it cannot.

As in focused search (Henderson, 2010; Gao, Müller and Hayward, 2017), only the network's
likeliest few moves are open at a time, and its values give the leaves their numbers.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from c3d.solvers.shared_table import NO, OPEN, YES

_WIDTH = 6  # the moves that are open at a new node
_SWITCH_FACTOR = (
    1.1  # another move must look this many times better, for the search to switch to it
)
_SHARPNESS = 6.0  # the logarithm of the work that it takes to be a whole result wrong...
_MOST_SHORTFALL = 4.0  # ...and the most results by which a number counts that


class Edge(NamedTuple):
    cell: int
    child: "Node"
    handicap: float  # multiplies the work that is expected of a move that the network dislikes


@dataclass(slots=True, eq=False)
class Node:
    board: bytes
    target: int
    answer: int = OPEN
    proof: float = 1.0
    disproof: float = 1.0
    is_likely: bool = False  # to be a YES, by its estimate
    edges: list[Edge] = field(default_factory=list)
    untried: list[int] | None = None  # the other moves, the likeliest last; None until listed
    handicaps: Sequence[float] = ()  # of those
    open_edges: list[Edge] = field(default_factory=list)  # as last seen, the best first
    plies: int = 0  # once it is answered: the height of its proof in the graph
    visits: int = 0
    is_busy: bool = False

    def estimate(self, result: float, size: float) -> None:
        """Give a leaf its numbers, from its likely result and the size of any proof from there."""

        def work(shortfall: float) -> float:
            return size * (1 + math.exp(_SHARPNESS * min(shortfall, _MOST_SHORTFALL)))

        self.proof, self.disproof = work(self.target - result), work(result - (self.target - 1))
        self.is_likely = self.proof <= self.disproof

    def moves_wanted(self) -> int:
        """How many untried moves to open now. They come in batches, and a hard node gets more."""
        width = _WIDTH + math.isqrt(self.visits)
        lacking = width - len(self.open_edges)
        return lacking if 2 * lacking >= _WIDTH else 0

    def refresh(self) -> None:
        """Bring it up to date with its children."""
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
    """From the node that is to be worked on next, up to this one. None if other threads have it.

    It also ends at a node that has been answered by way of another parent.
    """
    if node.answer != OPEN:
        return [node]
    if not node.is_busy and (node.untried is None or (node.untried and node.moves_wanted())):
        return [node]
    # Threads part only where every move will have to be refuted, so that little work is wasted.
    for edge in node.open_edges[:1] if node.is_likely else node.open_edges:
        if path := most_proving_path(edge.child):
            path.append(node)
            return path
    return None
