"""What the agents that search with a network share: a proof at the root, where that is quick."""

import math
import threading
from collections.abc import Callable

import numpy as np

from c3d.agents.minimax import logits_from_utilities, values_from_utilities
from c3d.agents.neural import NeuralAgent
from c3d.games.line_game import Game
from c3d.mcts.search import SearchResult
from c3d.nets.encoding import MASKED
from c3d.nets.inference import Evaluator, Prediction
from c3d.solvers.utility import UNKNOWN
from c3d.utils.arrays import Array

# Nodes for the solver to try for a proof in. At a leaf, that is about what one call of the network
# costs. The root gets more, in proportion to the search that a proof would spare.
LEAF_PROOF_NODES = 40
ROOT_PROOF_NODES_PER_SIMULATION = 5
_LOWEST_TASTE = -12  # logits: the most that the network's dislike counts against a proved move


class SearchingAgent(NeuralAgent):
    def __init__(self, evaluator: Evaluator, noise: float) -> None:
        super().__init__(evaluator.for_search, noise)
        self._lock = threading.Lock()  # its solver and its tree serve one search at a time


def proved_or_searched(
    game: Game,
    boards: Array,
    utilities: Array,
    predicted: Prediction,
    order: Array,
    search: Callable[[Array | slice], SearchResult],
) -> SearchResult:
    """The solver's result where `utilities` has one, and for the other rows `search(rows)`.

    Of the moves that are provably best, it plays the one that is highest in `order`.
    """
    if utilities.max(initial=UNKNOWN) == UNKNOWN:  # as for most of a game
        return search(slice(None))
    proved_logits = logits_from_utilities(game, boards, utilities)
    # Among moves that are provably as good, keep the network's taste. Teaching it that they are
    # all alike makes it stray to the ones that it cannot tell from mistakes.
    favourite = np.where(proved_logits == 0, predicted.logits, MASKED).max(axis=1, keepdims=True)
    taste = np.clip(predicted.logits - favourite, _LOWEST_TASTE, 0)
    result = SearchResult(
        logits=proved_logits + taste,
        values=values_from_utilities(utilities),
        moves=np.where(proved_logits == 0, order, -math.inf).argmax(axis=1),
        proved=utilities.max(axis=1) != UNKNOWN,
    )
    if len(rest := (~result.proved).nonzero()[0]):
        for field, searched_rows in zip(result, search(rest), strict=True):
            field[rest] = searched_rows
    return result
