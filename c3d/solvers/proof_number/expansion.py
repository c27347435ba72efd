"""Growing the proof graph: creating nodes, and ordering their moves by the network's policy.

Symmetric positions share one node, which holds their canonical form. If there is no network,
`Potential` stands in for one.
"""

import threading
from array import array

import numpy as np

from c3d.games.base import Game, margin_value
from c3d.games.lines import after_each, incidence
from c3d.games.symmetry import canonical_symmetry
from c3d.nets.inference import Evaluator, Prediction
from c3d.solvers.proof_number.graph import Edge, Node
from c3d.solvers.proof_number.oracles import Oracle
from c3d.solvers.shared_table import OPEN
from c3d.utils import limits
from c3d.utils.arrays import Array

_QUICK_NODES = 100  # the oracle's budget at each new node: about the cost of a network call
# A node's estimated memory, with its edge, board and untried moves: a fixed part, and a part for
# each cell.
_NODE_BYTES, _CELL_BYTES = 800, 6
_LARGEST_GAP = 30.0  # caps how far a move's logit counts as being below the best


def board_of(node: Node) -> Array:
    return np.frombuffer(node.board, np.int8).copy()


class ProofGraph:
    """The nodes of a proof search, by canonical position and target.

    Threads may expand different nodes at once. They hold the lock `changed` to read or add edges.
    """

    def __init__(self, game: Game, network: Evaluator) -> None:
        self._game, self._network, self._group = game, network, game.symmetries.entries
        self._nodes: dict[tuple[bytes, int], Node] = {}
        self._most_nodes = limits.PROOF_GRAPH_BYTES // (_NODE_BYTES + _CELL_BYTES * game.cells)
        self.changed = threading.Condition()

    def __len__(self) -> int:
        return len(self._nodes)

    @property
    def is_full(self) -> bool:
        return len(self) >= self._most_nodes

    def keep_only_answers(self) -> None:
        """Free memory by dropping the nodes that have no answer yet."""
        self._nodes = {key: node for key, node in self._nodes.items() if node.answer != OPEN}
        for node in self._nodes.values():
            node.edges = [edge for edge in node.edges if edge.child.answer != OPEN]
            node.untried, node.handicaps, node.open_edges = None, (), []

    def symmetry(self, board: Array) -> Array:
        """For each cell of the board's canonical form, the matching cell of `board`."""
        return np.asarray(self._group[canonical_symmetry(self._group, board)])

    def nodes(self, oracle: Oracle, boards: Array, target: int) -> list[Node]:
        """Find or create each board's node. A new one gets a quick answer, or else an estimate."""
        canonical_boards = [board[self.symmetry(board)] for board in boards]
        keys = [(canonical.tobytes(), target) for canonical in canonical_boards]
        new = {
            key: Node(*key, oracle.decide(canonical, target, _QUICK_NODES))
            for key, canonical in zip(keys, canonical_boards, strict=True)
            if key not in self._nodes
        }
        if unanswered := [node for node in new.values() if node.answer == OPEN]:
            results = self._likely_results(np.array(list(map(board_of, unanswered))))
            size = oracle.growth ** unanswered[0].board.count(0)
            for node, result in zip(unanswered, results, strict=True):
                node.estimate(result, size)
        # If another thread has made one of them meanwhile, that one stays.
        return [self._nodes.get(key) or self._nodes.setdefault(key, new[key]) for key in keys]

    def guess(self, board: Array) -> float:
        return self._likely_results(board[None])[0]

    def _likely_results(self, boards: Array) -> list[float]:
        values = self._network(boards).values.tolist()  # a user's network may give NaN
        return [self._game.expected_result(x if abs(x) <= 1 else 0.0) for x in values]

    def list_moves(self, oracle: Oracle, node: Node) -> None:
        board = board_of(node)
        cells = oracle.moves(board).nonzero()[0]
        logits = self._network(board[None]).logits[0, cells] if len(cells) > 1 else 0.0 * cells
        gaps = np.fmin(logits.max(initial=-np.inf) - logits, _LARGEST_GAP)
        order = (-gaps).argsort()
        node.edges, node.open_edges = [], []
        node.handicaps = array("f", np.exp(oracle.trust * gaps[order]).tolist())
        node.untried = cells[order].tolist()

    def widen(self, oracle: Oracle, node: Node, count: int) -> None:
        """Add edges and children for the node's `count` likeliest untried moves."""
        if not (node.untried and count):
            return
        cells = node.untried[::-1][:count]
        handicaps = node.handicaps[len(node.untried) - 1 :: -1]
        children = self.nodes(oracle, after_each(board_of(node), cells), 1 - node.target)
        with self.changed:
            node.edges += map(Edge, cells, children, handicaps)
            del node.untried[-len(cells) :]
            node.refresh()


_SHARPNESS = 4  # a cell's logit is this times the logarithm of its gain
_TINY = 1e-9


class Potential(Evaluator):
    """A heuristic evaluator, for proofs without a network.

    Its value comes from the number of lines that each side could expect to complete if every empty
    cell went to a random player. Its policy prefers the cells that change those numbers most.
    """

    def __init__(self, game: Game) -> None:
        super().__init__(game, game.cells)
        self._rules = game.require_lines()

    def _predict(self, boards: Array, noise: Array) -> Prediction:
        lines = incidence(self._rules)
        own, other = (boards > 0) @ lines.T, (boards < 0) @ lines.T
        chances = 2 ** (np.array([own, other]) - self._rules.connect) * [other == 0, own == 0]
        gains = chances.sum(axis=0) @ lines * (boards == 0)
        # The sides take the best cells in turn, so moving first gains about half of the best cell.
        margins = (chances[0] - chances[1]).sum(axis=1) + gains.max(axis=1) / 2
        return Prediction(_SHARPNESS * np.log(gains + _TINY), margin_value(margins))
