"""A line game as the tree search plays it: the plain rules, with a solver's knowledge added.

A position that the solver can prove counts as finished, and moves that lose by force are not
listed. So the search spends no network evaluations on results that are already certain.
"""

import math
from typing import NamedTuple

from c3d.games.base import exact_value, list_actions, play, position_key
from c3d.games.line_engine import CompiledLines
from c3d.jit.compiler import helper, implements, inline
from c3d.solvers.position import MOVER, OTHER, load, threats
from c3d.solvers.prover import Prover, prove
from c3d.solvers.threat_space import list_defences
from c3d.solvers.utility import UNKNOWN, utility_value
from c3d.utils.arrays import Array


class ProvingRules(NamedTuple):
    """Compiled rules that implement the four `@interface` functions of `games/base.py`."""

    prover: Prover


@inline
def _plain(rules: ProvingRules) -> CompiledLines:
    position = rules.prover.position
    return CompiledLines(position.table, position.zobrist_keys)


@implements(list_actions, ProvingRules)
@helper
def _list_actions(rules: ProvingRules, board: Array, actions: Array) -> int:
    position = rules.prover.position
    if position.table.first_line_wins:
        load(position, board)
        for player in (MOVER, OTHER):  # take a win, or else block the opponent's threat
            forced, cell = threats(position, player)
            if forced:
                actions[0] = cell
                return 1
        if not position.table.drop:
            defences = list_defences(position, rules.prover.memory.move_lists[0], actions)
            if defences:
                return defences
    return list_actions(_plain(rules), board, actions)


@implements(play, ProvingRules)
@inline
def _play(rules: ProvingRules, board: Array, action: int) -> bool:
    return play(_plain(rules), board, action)


@implements(exact_value, ProvingRules)
@inline
def _exact_value(rules: ProvingRules, board: Array, proof_nodes: int) -> float:
    load(rules.prover.position, board)
    utility = prove(rules.prover, MOVER, proof_nodes, False)
    return math.nan if utility == UNKNOWN else utility_value(utility)


@implements(position_key, ProvingRules)
@inline
def _position_key(rules: ProvingRules, board: Array) -> int:
    return position_key(_plain(rules), board)
